from typing import Any

from rest_framework import serializers

from console.db.validation import Invalid
from console.errors import Refused
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.serializers.fields import Named, SourceBody, secret_field
from console.sources.clusters import kubernetes, marathon, setup
from providers.errors import ConfigError
from providers.formats.kubeconfig import read_kubeconfig
from providers.formats.mesos_config import read_cloud_config
from providers.textfile import decode


class IpSources(serializers.ListField):
    def to_internal_value(self, data: Any) -> Any:
        """Accept a single text as well as a list, since Traefik 1.x wrote the sources comma-separated."""
        return super().to_internal_value([data] if isinstance(data, str) else data)


class ClusterBody(SourceBody):
    cloud = Named(Cloud, required=False, allow_null=True, allow_blank=True, help_text="The cloud's name.")
    ip_sources = IpSources(
        child=serializers.CharField(allow_blank=True, max_length=255),
        required=False,
        help_text="Where a task's address comes from, tried in order: host, netinfo, docker, mesos.",
    )
    password = secret_field("With `username`. Never shown again.")
    zookeeper_login = secret_field("As user:password. It may be written in the endpoint instead.")
    marathon_password = secret_field("With `marathon_username`. Never shown again.")
    marathon_token = secret_field("A DC/OS token, or `Bearer TOKEN`. Never shown again.")
    forget_marathon_token = serializers.BooleanField(required=False, write_only=True)
    config = secret_field("The text of a [mesos-cloud] file. Other fields override what it says.")
    kubernetes_token = secret_field("A bearer token. It replaces the stored login, and is never shown again.")
    kubernetes_client_certificate = secret_field("PEM, with `kubernetes_client_key`. Never shown again.")
    kubernetes_client_key = secret_field("PEM, with no passphrase. Never shown again.")
    kubeconfig = secret_field("The text of a kubeconfig that names no file or command. Other fields override it.")
    context = serializers.CharField(  # type: ignore[assignment]  # a declared field is no attribute of the class
        required=False,
        write_only=True,
        max_length=1000,
        help_text="The kubeconfig's context to use. The default is its current context.",
    )
    scheduler = serializers.ChoiceField(
        ["mesos", "kubernetes", "none"], required=False, help_text="It follows from the URLs, and is only checked."
    )

    class Meta:
        model = Cluster
        fields = [
            *setup.EDITABLE,
            *setup.SECRETS,
            marathon.FORGET_TOKEN,
            "config",
            "kubeconfig",
            "context",
            "scheduler",
        ]
        # A list shows these as null when they are blank, so they can be sent back that way.
        extra_kwargs = {
            name: {"allow_null": True}
            for name in (
                "endpoint",
                *kubernetes.COLUMNS,
                "username",
                "token_file",
                "marathon_urls",
                "marathon_username",
                "marathon_token_file",
            )
        }


def cluster_values(data: dict[str, Any]) -> dict[str, Any]:
    """What the use cases take, from a valid `ClusterBody`."""
    values = {name: "" if value is None and name != "cloud" else value for name, value in data.items()}
    try:
        from_file = setup.values_of(read_cloud_config(decode(data["config"].encode()))) if "config" in data else {}
    except ConfigError as error:
        raise Refused(f"config: {error}.") from None
    return from_file | _from_kubeconfig(values) | values


def _from_kubeconfig(values: dict[str, Any]) -> dict[str, str]:
    if "kubeconfig" not in values:
        if "context" in values:
            raise Invalid({"context": "This picks a context from a kubeconfig, and none is given."})
        return {}
    try:
        text = decode(values["kubeconfig"].encode())
        config = read_kubeconfig(text, values.get("context", ""), values)
    except ConfigError as error:
        raise Refused(f"kubeconfig: {error}.") from None
    return config.cluster_fields()
