"""Reads one node, and sets or removes the taint which says that it is shut down."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from providers.kubernetes.client import MERGE_PATCH, KubernetesClient
from providers.kubernetes.errors import Missing, Uncertain
from providers.kubernetes.node_wire import NODES, Node
from providers.kubernetes.selectors import tolerates
from providers.kubernetes.wire import Object, Wire, holds

T = TypeVar("T")

KEY = "node.kubernetes.io/out-of-service"
OUT_OF_SERVICE = (KEY, "nodeshutdown", "NoExecute")


class _Taints(Wire, frozen=True):
    taints: tuple[dict[str, Any], ...] | None = None


class _TaintedNode(Wire, frozen=True):
    spec: _Taints = _Taints()


class _Toleration(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class _Tolerations(Wire, frozen=True):
    tolerations: tuple[_Toleration, ...] | None = None


class _Pod(Object, frozen=True):
    spec: _Tolerations = _Tolerations()


class _Pods(Wire, frozen=True):
    items: list[_Pod] | None


@dataclass(frozen=True)
class LiveNode:
    node: Node
    taints: tuple[dict[str, Any], ...]
    """Whole, since a patch replaces the list, and must give the others back as they were."""

    @property
    def is_ready(self) -> bool:
        return holds(self.node.status.conditions, "Ready")

    @property
    def is_marked(self) -> bool:
        """The key alone makes Kubernetes detach volumes, whatever its effect."""
        return any(taint.get("key") == KEY for taint in self.taints)

    @property
    def is_out_of_service(self) -> bool:
        return any((taint.get("key"), taint.get("effect")) == (KEY, "NoExecute") for taint in self.taints)


def read_node(client: KubernetesClient, name: str) -> LiveNode | None:
    """None if Kubernetes has no such node."""
    try:
        return _live(client.request("GET", _path(name)))
    except Missing as error:
        if error.reason != "NotFound":  # a proxy's 404 says nothing of the node
            raise
        return None


def add_taint(client: KubernetesClient, seen: LiveNode) -> None:
    """Raises `Conflict` if the node has changed since it was seen, as it does when it becomes ready."""
    added = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    taint = dict(zip(("key", "value", "effect"), OUT_OF_SERVICE, strict=True), timeAdded=added)
    _replace(client, seen, [*seen.taints, taint])


def remove_taint(client: KubernetesClient, seen: LiveNode) -> None:
    """Raises `Conflict` if the node has changed since it was seen."""
    _replace(client, seen, [taint for taint in seen.taints if taint.get("key") != KEY])


def staying_pods(client: KubernetesClient, name: str) -> set[str]:
    """The uids of a node's pods that tolerate the taint for ever, and that nobody has deleted."""
    body = client.request("GET", "/api/v1/pods", query={"fieldSelector": f"spec.nodeName={name}"})
    found = set()
    for pod in _decode(body, _Pods).items or ():
        lasting = [each for each in pod.spec.tolerations or () if each.toleration_seconds is None]
        tolerations = [(each.key, each.operator, each.value, each.effect) for each in lasting]
        if tolerates(tolerations, OUT_OF_SERVICE) and not pod.metadata.deletion_timestamp:
            found.add(pod.metadata.uid)
    return found


def _replace(client: KubernetesClient, seen: LiveNode, taints: list[dict[str, Any]]) -> None:
    meta = seen.node.metadata
    body = {"metadata": {"resourceVersion": meta.resource_version}, "spec": {"taints": taints or None}}
    client.request("PATCH", _path(meta.name), body=body, content_type=MERGE_PATCH)


def _live(body: bytes) -> LiveNode:
    node = _decode(body, Node)
    if not (node.metadata.name and node.metadata.resource_version):  # a patch with no version has no precondition
        raise Uncertain("the API server's reply is not a node")
    return LiveNode(node, _decode(body, _TaintedNode).spec.taints or ())


def _decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError):
        raise Uncertain("the API server's reply could not be read") from None


def _path(name: str) -> str:
    return f"{NODES.path}/{quote(name, safe='')}"
