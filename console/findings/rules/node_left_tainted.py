from collections.abc import Iterator

from django.db.models import Q

from console.kinds.finding_rule import Link, Problem, rule
from console.links import maintenance_url, row_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.nodes import Node
from console.models.operations import UNFINISHED, Operation
from console.nodes import node_contents
from console.schedulers.registry import scheduler_of

Kind = Operation.Kind


@rule(
    "node_left_tainted",
    Cluster,
    title="Running node tainted out of service",
    explanation="The taint tells Kubernetes that the host is off. While it stays, no pod starts there, not even a "
    "DaemonSet's, and volumes are detached without asking the host. Uncordoning the node in Moorage removes it.",
)
def node_left_tainted(cluster: Cluster) -> Iterator[Problem]:
    if (mark := scheduler_of(cluster).fencing.mark) is None:
        return
    running = Q(ready=Node.Ready.TRUE) | Q(server__status="ACTIVE", server__gone_at=None, match_doubt="")
    marked = cluster.nodes.filter(running, pk__in=mark.bearers(cluster).values("node"), gone_at=None)
    # Each of these sees to the taint itself.
    in_hand = cluster.operations.filter(
        kind__in=(Kind.RECOVER, Kind.START, Kind.REBOOT, Kind.REACTIVATE), state__in=UNFINISHED, node__isnull=False
    )
    if not (nodes := list(marked.exclude(pk__in=in_hand.values("node")).order_by("name"))):
        return
    managed = node_contents.movable_attachments().filter(server__node__in=nodes).exclude(volume__managed_by="")
    holders = set(managed.values_list("server__node", flat=True))
    for node in nodes:
        is_ready = node.ready == Node.Ready.TRUE
        message = f"{node} {'is ready' if is_ready else 'has a running server'}, but still has the {mark.name}."
        action = Link("Remove the taint", maintenance_url(Kind.REACTIVATE, node.pk))
        if not is_ready:
            action = Link("Recover", row_url("nodes", node.pk, "recover"))
        if node.pk in holders:
            yield Problem(node, Severity.HIGH, f"{message} Its volumes can be detached while it writes.", action)
        elif is_ready:
            yield Problem(node, Severity.MEDIUM, f"{message} No pod starts there.", action)
