"""One tile for each node, coloured by state or by load."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Greatest

from console.models.mesos import Agent
from console.models.nodes import Node
from console.tones import tone_of

MAX_TILES = 500
LOAD_STEPS = (0.25, 0.5, 0.75, 0.9)
OUT_OF_SERVICE = (Agent.State.DEACTIVATED, Agent.State.DRAINING, Agent.State.DRAINED)


class Tile(NamedTuple):
    cluster: str
    name: str
    pk: int
    tone: str
    condition: str
    load: float | None
    """The greater of its shares of CPUs and of memory in use."""

    @property
    def load_step(self) -> int:
        return sum((self.load or 0) >= step for step in LOAD_STEPS)


@dataclass(frozen=True)
class NodeMap:
    tiles: list[Tile]
    left_out: int


def node_map(by_load: bool, clusters: Collection[str] = ()) -> NodeMap:
    """The map of nodes, with a tile for each, and a count of those that did not fit.

    Where there are too many nodes, those in trouble are shown, and then the busiest or the first by name.
    """
    within = Q(cluster__name__in=clusters) if clusters else Q()
    nodes = Node.objects.filter(within, gone_at=None)
    loads = _loads(within) if by_load else {}
    troubled = nodes.exclude(Q(ready="true") & ~Q(agent_state__in=OUT_OF_SERVICE))
    tiles = _tiles(troubled.order_by("ready")[:MAX_TILES], loads)
    room = MAX_TILES - len(tiles)
    well = nodes.filter(ready="true").exclude(agent_state__in=OUT_OF_SERVICE)
    if len(loads) == MAX_TILES:
        tiles += sorted(_tiles(well.filter(pk__in=loads), loads), key=lambda tile: -(tile.load or 0))[:room]
    else:
        tiles += _tiles(well.order_by("name")[:room], loads)
    return NodeMap(sorted(tiles), nodes.count() - len(tiles))


def _tiles(nodes: QuerySet[Node], loads: dict[int, float]) -> list[Tile]:
    rows = nodes.values_list("cluster__name", "name", "pk", "ready", "agent_state")
    return [Tile(cluster, name, pk, *_condition(*states), loads.get(pk)) for cluster, name, pk, *states in rows]


def _condition(ready: str, agent_state: str) -> tuple[str, str]:
    word = agent_state if ready == "true" and agent_state in OUT_OF_SERVICE else Node.Ready(ready).label
    return tone_of(word), word


def _loads(within: Q) -> dict[int, float]:
    """The busiest nodes' loads by node key: the share of CPUs or of memory in use, whichever is higher."""
    agents = Agent.objects.filter(within, gone_at=None, node__isnull=False).exclude(state=Agent.State.UNREACHABLE)
    load = Greatest(*(Sum(f"used_{name}") / Greatest(Sum(name), 0.001) for name in ("cpus", "mem")))
    return dict(agents.values_list("node_id").annotate(load=load).order_by("-load", "node_id")[:MAX_TILES])
