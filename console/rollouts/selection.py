"""Which nodes a person means."""

import re
from collections.abc import Collection, Iterable, Sequence

from django.db.models import QuerySet

from console.db.bulk import among
from console.errors import Conflict, NotFound, Refused
from console.kinds.base import Params
from console.kinds.known_values import require_sources
from console.kinds.nodes import NODES
from console.maintenance.naming import find_node
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout, RolloutNode
from console.rollouts.actions import MAX_NODES
from console.words import some_of
from providers.text import clean

_COLUMNS = ("cluster", "name", "zone", "agent_state", "server", "match_doubt", "excluded", "gone_at")
_RUN = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def matching(filters: Params) -> QuerySet[Node]:
    """Every node that the list of nodes has with these filters, on any of its pages."""
    return NODES.select(filters).select_related(None)


def load(nodes: QuerySet[Node]) -> list[Node]:
    """With only the columns that a rollout and its preview read, which halves the cost of thousands."""
    found = list(nodes.only(*_COLUMNS).order_by("name", "pk")[: MAX_NODES + 1])
    if len(found) > MAX_NODES:
        raise Refused(f"A rollout takes at most {MAX_NODES:,} nodes. Narrow the choice, as to one zone.")
    clusters = Cluster.objects.select_related("cloud").in_bulk({node.cluster_id for node in found})
    for node in found:
        node.cluster = clusters[node.cluster_id]
    return found


def by_filter(filters: Params, cluster: str = "") -> list[Node]:
    # A list ignores a blank value. Here a script's unset variable would then choose every node.
    if blank := [name for name, values in filters.items() if not values or not all(map(str.strip, values))]:
        raise Refused(f"The filter {blank[0][:60]!r} has no value.")
    if not filters:
        raise Refused("Name some nodes, or give a filter. For every node of a cluster, filter by cluster.")
    if found := load(_within(matching(filters), cluster)):
        return found
    raise NotFound("No node matches that filter.")


def by_id(pks: Collection[int], cluster: str = "") -> list[Node]:
    found = load(_within(Node.objects.filter(pk__in=pks), cluster))
    if missing := set(pks) - {node.pk for node in found}:
        raise NotFound(f"There is no node {min(missing)}{f' in {cluster}' if cluster else ''}.")
    return found


def by_name(texts: Sequence[str], cluster: str = "") -> list[Node]:
    """Whole names are looked up together, since there may be thousands. The rest are left to `find_node`."""
    whole: dict[str, Node | None] = {}
    for node in load(_within(Node.objects.filter(name__in=among([*map(clean, texts)]), gone_at=None), cluster)):
        whole[node.name] = None if node.name in whole else node
    return list(dict.fromkeys(whole.get(text) or find_node(text, cluster) for text in texts))


def cluster_of(nodes: Iterable[Node]) -> Cluster:
    clusters = {node.cluster_id: node for node in nodes}
    if len(clusters) != 1:
        names = some_of(sorted(node.cluster.name for node in clusters.values()))
        raise Refused(f"A rollout takes the nodes of one cluster, and these are of {names or 'none'}.")
    return clusters.popitem()[1].cluster


def find_member(rollout: Rollout, text: str) -> RolloutNode:
    """By the name that it had at the start, or else in any way that its node can be named."""
    members = rollout.members.select_related("operation", "node")
    found = members.filter(name__iexact=clean(text).strip()).first()
    if found := found or members.filter(node=find_node(text, rollout.cluster.name)).first():
        return found
    raise NotFound(f"{text!r} is not one of the nodes of rollout {rollout.pk}.")


def latest_try(member: RolloutNode) -> Operation:
    if member.operation is None:
        raise Conflict(f"Work on {member} has not begun.")
    return member.operation


def pack(pks: Iterable[int]) -> str:
    """Thousands of ids as one value of a form or an address, such as `1-500,502`."""
    runs: list[list[int]] = []
    for pk in sorted(pks):
        if runs and runs[-1][1] == pk - 1:
            runs[-1][1] = pk
        else:
            runs.append([pk, pk])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def unpack(text: str) -> list[int]:
    pks: list[int] = []
    for part in filter(None, text.split(",")):
        if not (run := _RUN.fullmatch(part)):
            raise Refused("Nodes are chosen by their numbers.")
        numbers = range(int(run[1]), int(run[2] or run[1]) + 1)
        if len(pks) + len(numbers) > MAX_NODES:
            raise Refused(f"A rollout takes at most {MAX_NODES:,} nodes.")
        pks += numbers
    return pks


def _within(nodes: QuerySet[Node], cluster: str) -> QuerySet[Node]:
    if not cluster:
        return nodes
    require_sources(Cluster, [cluster])
    return nodes.filter(cluster__name=cluster)
