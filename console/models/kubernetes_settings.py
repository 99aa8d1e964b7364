from django.db import models

from console.models.base import SealedField


class KubernetesSettings(models.Model):
    """How to reach a cluster's Kubernetes API server, and what it last refused to show."""

    kubernetes_url = models.CharField(
        "API server", max_length=2000, blank=True, help_text="Its URL, such as https://k8s.example:6443."
    )
    kubernetes_server_name = models.CharField(
        "TLS server name",
        max_length=255,
        blank=True,
        help_text="The name in the API server's certificate, if that is not the URL's host.",
    )
    # {"token": ...} or {"client_certificate": ..., "client_key": ...}
    kubernetes_credentials = SealedField()

    kubernetes_version = models.CharField(max_length=255, blank=True, editable=False)
    # The kinds that the last sync could not read, as {"ingresses": why not}. They are unknown, and not empty.
    unread_kinds = models.JSONField(default=dict, editable=False)

    class Meta:
        abstract = True
