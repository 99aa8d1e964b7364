"""The parts of nodes and namespaces that are read."""

import re

from msgspec import field

from providers.kubernetes.listing import Resource
from providers.kubernetes.resources import ResourceList
from providers.kubernetes.wire import Condition, Object, Wire

_OPENSTACK = re.compile(r"openstack://(?:[^/]*/)?([^/]+)")


class Taint(Wire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Wire, frozen=True):
    provider_id: str = field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[Taint, ...] | None = None


class NodeAddress(Wire, frozen=True):
    type: str = ""
    address: str = ""


class NodeInfo(Wire, frozen=True):
    kubelet_version: str = ""


class NodeStatus(Wire, frozen=True):
    allocatable: ResourceList | None = None
    conditions: tuple[Condition, ...] | None = None
    addresses: tuple[NodeAddress, ...] | None = None
    node_info: NodeInfo = NodeInfo()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


NODES = Resource("/api/v1/nodes", Node)
NAMESPACES = Resource("/api/v1/namespaces", Object)


def server_id_in(provider_id: str) -> str:
    """Nova's id, from openstack:///ID, openstack://REGION/ID or openstack://ID. Blank for any other provider."""
    found = _OPENSTACK.fullmatch(provider_id)
    return found[1].lower() if found else ""
