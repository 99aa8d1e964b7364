"""Which server answers, whom it takes us for, and until when."""

import base64
from datetime import UTC, datetime
from typing import Any

import msgspec
from cryptography import x509

from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Rejected, Uncertain
from providers.text import clean

_SAMPLE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class _Metadata(msgspec.Struct):
    name: str = ""
    uid: str = ""


class _Item(msgspec.Struct):
    metadata: _Metadata


class _List(msgspec.Struct):
    items: list[_Item] | None = None


def server_version(client: KubernetesClient) -> str:
    """Such as v1.34.3, or blank if it does not say. An answer proves no login, since anybody may ask."""
    return _said(client, "GET", "/version", None, "gitVersion")


def user_name(client: KubernetesClient) -> str:
    """Blank before Kubernetes 1.28, which cannot say."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return _said(client, "POST", path, review, "status", "userInfo", "username")


def _said(client: KubernetesClient, method: str, path: str, body: object, *keys: str) -> str:
    try:
        found: Any = msgspec.json.decode(client.request(method, path, body=body, limit=2**20))
        for key in keys:
            found = found[key]
    except (Rejected, ValueError, RecursionError, LookupError, TypeError):
        return ""
    return clean(found) if isinstance(found, str) else ""


def some_objects(client: KubernetesClient, resource: str) -> dict[str, str]:
    """The first few hundred nodes or pods, as their names by uid: enough to tell one cluster from another."""
    reply = client.request("GET", f"/api/v1/{resource}", query={"limit": _SAMPLE}, accept=_METADATA_ONLY)
    try:
        items = msgspec.json.decode(reply, type=_List).items or []
    except (ValueError, RecursionError):
        raise Uncertain("what answers there is not a Kubernetes API server") from None
    return {clean(item.metadata.uid): clean(item.metadata.name) for item in items}


def expiry(token: str, client_certificate: str) -> datetime | None:
    """When a login ends by its own account, if it says. Nothing here is verified, so it is only for people to read."""
    try:
        if client_certificate:
            return x509.load_pem_x509_certificate(client_certificate.encode()).not_valid_after_utc
        claims = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return datetime.fromtimestamp(claims["exp"], UTC)
    except (ValueError, RecursionError, LookupError, TypeError, OverflowError, OSError):
        return None
