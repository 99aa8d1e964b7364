from collections.abc import Iterator

from console.kinds.finding_clues import Clues, suspect
from console.kinds.finding_rule import Link, Problem, link_to, rule
from console.links import row_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.nodes import retirement
from console.words import counted


@rule(
    "brake_engaged",
    Cluster,
    title="Retirement halted",
    explanation="When most of a cluster looks dead, a fault in the network or in a setting is likelier than a real "
    "loss, so no node is retired. Check that the hosts really are gone, and then confirm.",
)
def brake_engaged(cluster: Cluster) -> Iterator[Problem]:
    if not cluster.brake_since:
        return
    not_ready, size = retirement.count_not_ready(cluster)
    held = list(retirement.confirmed_gone(cluster).filter(retirement_approved=False))
    only_node = [suspect("node_not_ready", node) for node in cluster.nodes.filter(gone_at=None)] if size == 1 else []
    yield Problem(
        cluster,
        Severity.HIGH,
        f"Not ready: {not_ready:,} of {counted(size, 'node')}. Waiting for an admin to confirm "
        f"{counted(len(held), 'retirement')}.",
        Link("Review", row_url("clusters", cluster.name, "nodes")),
        [link_to(node) for node in held],
        clues=Clues(reasons=[[suspect("nodes_lost", cluster), suspect("zone_lost", cluster), *only_node]]),
    )
