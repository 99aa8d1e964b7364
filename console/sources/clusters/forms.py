"""A cluster's form, for its page and for the Django admin. Secrets go in and never come out."""

from contextlib import suppress
from typing import Any

from django import forms
from django.http import QueryDict

from console.db.validation import Invalid
from console.errors import Refused
from console.models.clusters import Cluster
from console.sources.clusters import setup
from providers.errors import ConfigError
from providers.marathon.connection import parse_urls
from providers.mesos.endpoint import parse_endpoint


def _secret(label: str, help_text: str) -> forms.CharField:
    widget = forms.PasswordInput(attrs={"autocomplete": "new-password"})
    return forms.CharField(label=label, required=False, strip=False, widget=widget, help_text=help_text)


class _SecretLines(forms.PasswordInput):
    """Like any password, it is never drawn with its value."""

    template_name = "django/forms/widgets/textarea.html"


def secret_lines(label: str, help_text: str) -> forms.CharField:
    widget = _SecretLines(attrs={"rows": 3, "class": "mono", "spellcheck": "false", "autocomplete": "off"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def move_login_out_of_endpoint(data: QueryDict) -> None:
    """Move a login typed inside the endpoint to the form's own login fields.

    A form that is shown again would otherwise reveal it. The same goes for Marathon's URLs.
    """
    with suppress(ConfigError):
        urls, login = parse_urls(data.get("marathon_urls", ""))
        if login:
            data["marathon_urls"] = ",".join(urls)
            data["marathon_username"], _, data["marathon_password"] = login.partition(":")
    try:
        endpoint = parse_endpoint(data.get("endpoint", ""))
    except ConfigError:
        return
    data["endpoint"] = endpoint.public
    if endpoint.login and endpoint.zookeepers:
        data["zookeeper_login"] = endpoint.login
    elif endpoint.login:
        data["username"], _, data["password"] = endpoint.login.partition(":")


class EndpointInput(forms.TextInput):
    def format_value(self, value: Any) -> str | None:
        """The endpoint to show, less any login before an `@`, which one that could not be parsed may still hold."""
        before, at, after = str(value or "").rpartition("@")
        scheme, separator, _ = before.partition("://")
        return (f"{scheme if separator else ''}{separator}{after}" if at else after) or None


class _SettingsForm(forms.ModelForm[Cluster]):
    """The form for adding or editing a cluster.

    Save it with `setup.add_cluster` or `setup.edit_cluster`, from `cleaned_data`.
    """

    class Meta:
        model = Cluster
        fields = [name for name in setup.EDITABLE if name != "paused"]
        widgets = {
            "endpoint": EndpointInput(attrs={"class": "mono", "spellcheck": "false"}),
            "kubernetes_url": EndpointInput(attrs={"class": "mono", "spellcheck": "false"}),
            "ca_certificate": forms.Textarea(attrs={"rows": 4, "class": "mono"}),
            "marathon_urls": EndpointInput(attrs={"class": "mono", "spellcheck": "false"}),
            "marathon_ca_certificate": forms.Textarea(attrs={"rows": 4, "class": "mono"}),
        }

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.errors:
            try:
                self.draft = setup.draft(self.cleaned_data, self.instance if self.instance.pk else None)
            except Invalid as invalid:
                for name, problem in invalid.problems.items():
                    self.add_error(name if name in self.fields else None, problem)
            except Refused as refusal:
                self.add_error("name", str(refusal))
        return self.cleaned_data


class ClusterForm(_SettingsForm):
    """With the secrets of Mesos and Marathon."""

    password = _secret("Password", "")
    zookeeper_login = _secret("ZooKeeper login", "As user:password. Few ensembles need one for reading.")
    marathon_password = _secret("Marathon password", "")
    marathon_token = _secret("Marathon token", "A DC/OS token, or “Bearer” and a token. In place of a user name.")
    forget_marathon_token = forms.BooleanField(label="Forget the Marathon token", required=False)


class KubernetesForm(_SettingsForm):
    """With the secrets of Kubernetes."""

    kubernetes_token = _secret("Token", "A ServiceAccount's, or any other bearer token.")
    kubernetes_client_certificate = secret_lines("Client certificate", "PEM. With its key, in place of a token.")
    kubernetes_client_key = secret_lines("Client key", "PEM, with no passphrase.")
