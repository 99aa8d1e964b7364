"""Nodes that are lost together have one cause, which is seldom in any of them."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Count

from console.findings.lost_nodes import MANY, LostNode, lost_together, recovered_nodes
from console.kinds.finding_clues import Clues, suspect, thing
from console.kinds.finding_rule import Link, Problem, rule
from console.links import list_url, row_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.nodes import Node
from console.nodes.retirement import looks_dead
from console.words import counted, some_of

_ADVICE = (
    "Look at the network, the power and the cloud's status first. The hosts may be running and only cut off, and then "
    "they come back by themselves. Recover only those whose apps cannot wait."
)


@rule(
    "zone_lost",
    Cluster,
    title="Zone lost",
    explanation=f"Most of a zone's nodes stopped being ready at about the same time. {_ADVICE}",
)
def zone_lost(cluster: Cluster) -> Iterator[Problem]:
    if not (groups := lost_together(cluster)):
        return
    sizes, recovered = _zone_sizes(cluster), recovered_nodes()
    for zone, nodes in _lost_zones(cluster, groups, sizes).items():
        message = f"The zone {zone} has lost {len(nodes):,} of its {counted(sizes[zone], 'node')}: {_names(nodes)}."
        page = list_url(Node.KIND, cluster=cluster.name, zone=zone)
        yield from _problem(cluster, nodes, recovered, message, page, zone)


@rule(
    "nodes_lost",
    Cluster,
    title="Many nodes lost at once",
    explanation=f"At least {MANY} nodes, or most of the cluster, stopped being ready at about the same time. {_ADVICE}",
)
def nodes_lost(cluster: Cluster) -> Iterator[Problem]:
    if not (groups := lost_together(cluster)):
        return
    sizes = _zone_sizes(cluster)
    zones, size = _lost_zones(cluster, groups, sizes), sum(sizes.values())
    many = [group for group in groups if len(group) >= MANY or looks_dead(len(group), size)]
    # A loss that grows to a whole zone is the same problem, and must not be called over.
    known = cluster.findings.filter(kind=nodes_lost.kind, gone_at=None).values_list("clues", flat=True)
    reported = {about for clues in known for about in clues.get("covers", ())}
    nodes = [
        node
        for group in many
        if any(thing(Node, each.pk) in reported for each in group)
        or not any({*group} <= {*each} for each in zones.values())
        for node in group
    ]
    if nodes:
        named = sorted({node.zone for node in nodes} - {""})
        where = f", in the zone{'s' * (len(named) > 1)} {some_of(named)}" if named else ""
        message = f"{cluster} has lost {len(nodes):,} of its {counted(size, 'node')}{where}: {_names(nodes)}."
        page = f"{list_url(Node.KIND, cluster=cluster.name, ready='false')}&ready=unknown"
        yield from _problem(cluster, nodes, recovered_nodes(), message, page)


def _zone_sizes(cluster: Cluster) -> dict[str, int]:
    return dict(cluster.nodes.filter(gone_at=None).values_list("zone").annotate(Count("pk")))


def _lost_zones(cluster: Cluster, groups: list[list[LostNode]], sizes: dict[str, int]) -> dict[str, list[LostNode]]:
    if len(sizes) < 2:
        return {}
    # A zone comes back node by node, and what is left of its loss is no new problem.
    known = set(cluster.findings.filter(kind=zone_lost.kind, gone_at=None).values_list("subject", flat=True))
    in_zone: dict[str, list[LostNode]] = defaultdict(list)
    for group in groups:
        for node in group:
            in_zone[node.zone].append(node)
    return {
        zone: nodes
        for zone, nodes in in_zone.items()
        if zone and len(nodes) > 1
        if looks_dead(len(nodes), sizes.get(zone, 0)) or (zone in known and len(nodes) >= MANY)
    }


def _names(nodes: list[LostNode]) -> str:
    return some_of(sorted(node.name for node in nodes))


def _problem(
    cluster: Cluster, nodes: list[LostNode], recovered: set[int], message: str, page: str, zone: str = ""
) -> Iterator[Problem]:
    if not (left := [node for node in nodes if node.pk not in recovered]):
        return
    clues = Clues(
        reasons=[[suspect("nodes_lost", thing(Node, left[0].pk))]] if zone else [],
        explains_after=min(node.last_ready_at for node in nodes),
        covers=[thing(Node, node.pk) for node in left],
        sums_up="node_not_ready",
    )
    links = [Link("The nodes", page), *(Link(node.name, row_url(Node.KIND, node.pk)) for node in left)]
    yield Problem(cluster, Severity.HIGH, message, Link("See the nodes", page), links, name=zone, clues=clues)
