"""What a binding wants of its cluster's nodes."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from console.models.balancers import Balancer
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.nodes import Node

OUT_OF_SERVICE = ("deactivated", "draining", "drained")
# Kubernetes's own balancers leave out a node with this label, as a control plane's has.
_KEEP_OUT = "node.kubernetes.io/exclude-from-external-load-balancers"


class Candidate(NamedTuple):
    node_id: int
    serves: bool


def candidates(balancer: Balancer, planned: Sequence[Node] | None = None) -> dict[str, Candidate]:
    """The cluster's nodes, or the `planned` ones, by the address that the balancer would use.

    A node without one is left out.
    """
    column = "address" if balancer.address_kind == Balancer.AddressKind.INTERNAL else "external_address"
    columns = (column, "pk", "ready", "agent_state")
    rows: Iterable[tuple[Any, ...]]
    if planned is None:
        rows = Node.objects.filter(cluster=balancer.cluster_id, gone_at=None).values_list(*columns)
    else:
        rows = [attrgetter(*columns)(node) for node in planned if not node.gone_at]
    labelled = Agent.objects.filter(cluster=balancer.cluster_id, gone_at=None, attributes__has_key=_KEEP_OUT)
    kept_out = set(labelled.exclude(node=None).values_list("node", flat=True))
    found: dict[str, Candidate] = {}
    for address, pk, ready, agent_state in rows:
        if address and (address not in found or not found[address].serves):
            in_service = ready == Node.Ready.TRUE and agent_state not in OUT_OF_SERVICE
            found[address] = Candidate(pk, in_service and pk not in kept_out)
    return found


def doubt_about(cluster: Cluster) -> str:
    """Why a node that looks dead may not be, or nothing."""
    if cluster.brake_since:
        return f"so much of {cluster.name} looks dead that its brake is on"
    if cluster.recovering:
        return f"{cluster.name} has a new leader"
    if cluster.has_scheduler and cluster.stale:
        return f"what we know of {cluster.name} is out of date"
    if "nodes" in cluster.unread_kinds:
        return f"the nodes of {cluster.name} cannot be read"
    return ""
