"""Checks and tries the settings of a Kubernetes cluster."""

import copy
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.utils import timezone

from console.crypto.sealing import WrongKey, seal, unseal
from console.db.validation import Invalid
from console.models.clusters import Cluster
from console.words import lasting, sentence
from providers.errors import ConfigError, ProviderError
from providers.kubernetes import identity, rights
from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.connection import parse_token, parse_url, present_certificate
from providers.kubernetes.errors import Forbidden, KubernetesError, Missing, Unauthorized
from providers.net.hostnames import as_address

TOKEN, CERTIFICATE, KEY = SECRETS = ("kubernetes_token", "kubernetes_client_certificate", "kubernetes_client_key")
COLUMNS = ("kubernetes_url", "kubernetes_server_name")
MESOS_ONLY = (
    *("endpoint", "username", "login_to_agents", "tls", "detection_timeout"),
    *("marathon_urls", "marathon_username", "marathon_token_file", "marathon_ca_certificate"),
)
_LONGEST_PEM = 100_000
_LONGEST_TEST_SECONDS = 20


def set_url_and_login(cluster: Cluster, values: Mapping[str, Any], stored: Cluster | None) -> None:
    """Put the URL in its stored form, and seal the login. With no new secret the stored login is kept."""
    _require_one_scheduler(cluster, stored)
    given = {name: text for name in SECRETS if (text := (values.get(name) or "").replace("\r\n", "\n").strip())}
    if not cluster.kubernetes_url:
        if given or cluster.kubernetes_server_name:
            raise Invalid({"kubernetes_url": "A login or a server name for Kubernetes needs its API server's URL."})
        return
    try:
        cluster.kubernetes_url = parse_url(cluster.kubernetes_url)
    except ConfigError as error:
        raise Invalid({"kubernetes_url": sentence(error)}) from None
    if not re.fullmatch(r"([\w:-]{1,63}(\.[\w-]{1,63})*)?", cluster.kubernetes_server_name, re.ASCII):
        raise Invalid({"kubernetes_server_name": "Give a host name alone, such as kubernetes.default."})
    if given and cluster.token_file:
        raise Invalid({"token_file": "Give one login: clear the token file to use a token or a client certificate."})
    kept = unseal(cluster.kubernetes_credentials)
    secrets = _checked(given) if given else {} if cluster.token_file else kept
    # Or whoever may edit a cluster could have its secrets sent to a server of their own.
    if stored and stored.kubernetes_url not in ("", cluster.kubernetes_url) and not given:
        if secrets:
            raise Invalid({TOKEN: "The API server has a new URL, so the login must be entered again."})
        if cluster.token_file and "token_file" not in values:
            raise Invalid({"token_file": "The API server has a new URL, so the token file must be named again."})
    # Only `kubectl proxy` and its like, which speak plain HTTP, add a login of their own.
    if not (secrets or cluster.token_file or cluster.kubernetes_url.startswith("http:")):
        raise Invalid({TOKEN: "Give a login: a token, a token file, or a client certificate with its key."})
    if secrets != kept:
        cluster.kubernetes_credentials = seal(secrets)


def _require_one_scheduler(cluster: Cluster, stored: Cluster | None) -> None:
    """What is stored of one scheduler means nothing to the other, so a cluster never passes between them."""
    if stored and stored.kubernetes_url and not cluster.kubernetes_url:
        problem = f"{stored} is a Kubernetes cluster, and stays one. Pause or remove it to stop following Kubernetes."
        raise Invalid({"kubernetes_url": problem})
    if not cluster.kubernetes_url:
        return
    if stored and not stored.kubernetes_url and (stored.endpoint or stored.agents.exists() or stored.tasks.exists()):
        problem = f"{stored} has followed Mesos, and cannot change its scheduler. Add Kubernetes as another cluster."
        raise Invalid({"kubernetes_url": problem})
    if stray := [name for name in MESOS_ONLY if isinstance(value := getattr(cluster, name), str) and value.strip()]:
        raise Invalid(dict.fromkeys(stray, "This is for Mesos, and a cluster has one scheduler: here, Kubernetes."))


def _checked(given: dict[str, str]) -> dict[str, str]:
    at = TOKEN
    try:
        if TOKEN in given:
            given[TOKEN] = parse_token(given[TOKEN])
        if given.keys() - {TOKEN}:
            at, certificate, key = KEY, given.get(CERTIFICATE, ""), given.get(KEY, "")
            if len(certificate + key) > _LONGEST_PEM:
                raise ConfigError(f"the client certificate and key may have {_LONGEST_PEM:,} characters in all")
            if not (certificate and key):
                raise ConfigError("give both the client certificate and its key")
            present_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), certificate, key)
    except ConfigError as error:
        raise Invalid({at: sentence(error)}) from None
    return {name.removeprefix("kubernetes_"): secret for name, secret in given.items()}


@dataclass(frozen=True)
class Login:
    """As much of a stored login as may be shown."""

    noun: str
    expires_at: datetime | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


def stored_login(cluster: Cluster) -> Login | None:
    try:
        secrets = unseal(cluster.kubernetes_credentials)
    except WrongKey:
        return Login("login that was encrypted with another key")
    token, certificate = secrets.get("token", ""), secrets.get("client_certificate", "")
    noun = "client certificate" if certificate else "token"
    return Login(noun, identity.expiry(token, certificate)) if secrets else None


@dataclass(frozen=True)
class Trial:
    """What a test of a cluster's settings found."""

    summary: str
    warnings: list[str] = field(default_factory=list)
    missing: list[rights.Right] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [self.summary, *self.warnings, *(f"It may not {right}: {right.loss}" for right in self.missing)]


def trial_client(cluster: Cluster) -> KubernetesClient:
    """For a call that somebody waits for."""
    unsaved = copy.copy(cluster)
    unsaved.timeout = min(cluster.timeout, _LONGEST_TEST_SECONDS)
    return unsaved.kubernetes_client()


def try_kubernetes(cluster: Cluster) -> Trial:
    """Log in and ask for each right, storing and changing nothing. Raises a ProviderError if nothing could be read."""
    client, login = trial_client(cluster), stored_login(cluster)
    try:
        # Alone first, so that a wrong login is tried once.
        rights.is_allowed(client, "list", "", "nodes")
        missing = rights.missing_rights(client, rights.READING + rights.ACTING)
        version, user = identity.server_version(client), identity.user_name(client)
    except KubernetesError as error:
        raise ProviderError(f"{sentence(error)} {_advice(error, login)}".strip()) from None
    reached = " ".join(
        filter(None, ["Reached Kubernetes", version, f"at {cluster.kubernetes_url}", user and f"as {user}"])
    )
    unlisted = {right.resource for right in missing if "list" in right.verbs}
    if unlisted >= {right.resource for right in rights.READING if "list" in right.verbs}:
        raise ProviderError(
            f"{reached}, but it may list nothing across the cluster. `moorage cluster rbac` prints the rights to give."
        )
    return Trial(f"{reached}. {_verdict(missing)}", _warnings(cluster, login), missing)


def _verdict(missing: list[rights.Right]) -> str:
    if not missing:
        return "It has every right that Moorage needs, for reading and for acting."
    if missing == list(rights.ACTING):
        return "It has every right for reading, and none for acting."
    return f"It lacks {len(missing)} of the {len(rights.READING + rights.ACTING)} rights that Moorage needs."


def _advice(error: KubernetesError, login: Login | None) -> str:
    if isinstance(error, Unauthorized) and login and login.has_expired:
        return f"The {login.noun} expired on {login.expires_at:%Y-%m-%d at %H:%M} UTC."
    if isinstance(error, Forbidden):
        return "Any login may ask for its own rights, so the API server has seen none, or a proxy refused."
    if isinstance(error, Missing):
        return "Is that the URL of a Kubernetes API server, as `kubectl cluster-info` prints it?"
    if "mismatch" in str(error):
        return "Give a name that the certificate has as the TLS server name."
    return "Give the cluster's own CA certificate." if "is not trusted" in str(error) else ""


def _warnings(cluster: Cluster, login: Login | None) -> list[str]:
    found = []
    left = login.expires_at - timezone.now() if login and login.expires_at else None
    if login and left and 0 <= left.days < 30:
        found.append(f"The {login.noun} expires in {lasting(left.total_seconds())}, and syncs will then fail.")
    url = urlsplit(cluster.kubernetes_url)
    is_local = url.hostname in ("localhost", "::1") or as_address(url.hostname or "").startswith("127.")
    if url.scheme == "http" and not is_local:
        found.append("The URL is plain http, so anybody on the way can read the token and the replies.")
    return found
