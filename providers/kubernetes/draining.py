"""Reads one node and its pods as they are now, and cordons or uncordons it."""

from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

import msgspec

from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Missing, Uncertain
from providers.kubernetes.selectors import tolerates
from providers.kubernetes.wire import Condition, Object, Wire, condition, holds
from providers.text import clean

_T = TypeVar("_T")
_CORDON = ("node.kubernetes.io/unschedulable", "", "NoSchedule")


@dataclass(frozen=True)
class LiveNode:
    cordoned: bool
    ready: bool | None
    """None if its kubelet has stopped reporting."""
    boot: str
    """Its boot id, and since when it has been ready or not. A reboot changes at least one."""


@dataclass(frozen=True)
class PodOnNode:
    namespace: str
    name: str
    uid: str
    owner: str
    """Its controller, as KIND/NAMESPACE/NAME. Blank if nothing would replace it."""
    ready: bool
    terminating: bool
    grace: int
    """The seconds that it was given to end, once it is terminating."""
    has_empty_dir: bool
    tolerates_cordon: bool

    def __str__(self) -> str:
        return clean(f"{self.namespace}/{self.name}")


class _NodeInfo(Wire, frozen=True):
    boot_id: str = msgspec.field(default="", name="bootID")


class _NodeSpec(Wire, frozen=True):
    unschedulable: bool = False


class _Status(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] | None = None
    node_info: _NodeInfo = _NodeInfo()


class _Node(Object, frozen=True):
    spec: _NodeSpec = _NodeSpec()
    status: _Status = _Status()


class _Volume(Wire, frozen=True):
    empty_dir: Wire | None = None


class _Toleration(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class _PodSpec(Wire, frozen=True):
    node_name: str = ""
    volumes: tuple[_Volume, ...] | None = None
    tolerations: tuple[_Toleration, ...] | None = None


class _Pod(Object, frozen=True):
    spec: _PodSpec = _PodSpec()
    status: _Status = _Status()


class _Pods(Wire, frozen=True):
    items: list[_Pod] | None


def read_node(client: KubernetesClient, name: str) -> LiveNode | None:
    try:
        node = _decode(client.request("GET", _node_path(name)), _Node, "a node")
    except Missing as error:
        if error.reason != "NotFound":  # a proxy's 404 says nothing of the node
            raise
        return None
    ready = condition(node.status.conditions, "Ready") or Condition()
    boot = clean(f"{node.status.node_info.boot_id} {ready.last_transition_time}")
    return LiveNode(node.spec.unschedulable, {"True": True, "False": False}.get(ready.status), boot)


def set_cordoned(client: KubernetesClient, name: str, cordoned: bool) -> None:
    body = {"spec": {"unschedulable": cordoned}}
    client.request("PATCH", _node_path(name), body=body, content_type="application/merge-patch+json")


def pods_to_evict(client: KubernetesClient, node: str) -> list[PodOnNode]:
    """All that a drain must see gone: not a DaemonSet's pods, static pods, or those that have finished."""
    body = client.request("GET", "/api/v1/pods", query={"fieldSelector": f"spec.nodeName={node}"})
    pods = _decode(body, _Pods, "a list of pods").items or []
    return [_record(pod) for pod in pods if pod.spec.node_name == node and _must_leave(pod)]


def _must_leave(pod: _Pod) -> bool:
    meta = pod.metadata
    is_static = meta.annotations is not None and meta.annotations.mirror is not None
    is_daemon = meta.controller is not None and meta.controller.kind == "DaemonSet"
    return not (is_static or is_daemon or pod.status.phase in ("Succeeded", "Failed"))


def _record(pod: _Pod) -> PodOnNode:
    meta, owner = pod.metadata, pod.metadata.controller
    return PodOnNode(
        meta.namespace,
        meta.name,
        meta.uid,
        owner=f"{owner.kind}/{meta.namespace}/{owner.name}" if owner else "",
        ready=holds(pod.status.conditions, "Ready"),
        terminating=meta.deletion_timestamp is not None,
        grace=meta.deletion_grace_period_seconds,
        has_empty_dir=any(volume.empty_dir is not None for volume in pod.spec.volumes or ()),
        tolerates_cordon=tolerates(map(msgspec.structs.astuple, pod.spec.tolerations or ()), _CORDON),
    )


def _node_path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"


def _decode(body: bytes, shape: type[_T], what: str) -> _T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError):
        raise Uncertain(f"the API server's reply is not {what}") from None
