"""Keeps what a node has allocated equal to the requests of its pods that have not ended, as the scheduler does."""

from collections.abc import Collection, Sequence

from django.db.models import Sum

from console.db import bulk
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task

RESOURCES = ("cpus", "mem", "disk", "gpus")
_USED = tuple(f"used_{name}" for name in RESOURCES)
_PLACES = 6


class Hosts:
    """Some nodes' rows, and what a batch of pods changes on them. Use it inside one `changes.writing`."""

    def __init__(self, cluster: Cluster, names: Collection[str]) -> None:
        rows = cluster.agents.filter(agent_id__in=bulk.among(names))
        self.links: dict[str, tuple[int | None, int | None]] = {}
        """The agent's row and the node's, by name."""
        self.lost: set[str] = set()
        self._used: dict[int | None, Sequence[float]] = {}
        self._changed: set[int] = set()
        for name, pk, node, state, *used in rows.values_list("agent_id", "pk", "node_id", "state", *_USED):
            self.links[name], self._used[pk] = (pk, node), used
            if state in ("unreachable", "gone"):
                self.lost.add(name)

    def add(self, agent: int | None, requests: Sequence[float]) -> None:
        if agent and (used := self._used.get(agent)):
            self._used[agent] = [a + b for a, b in zip(used, requests, strict=True)]
            self._changed.add(agent)

    def release(self, row: Task) -> None:
        if not (row.ended_at or row.gone_at):
            self.add(row.agent_id, [-getattr(row, name) for name in RESOURCES])

    def flush(self) -> None:
        bulk.overwrite(Agent, _USED, [(*_rounded(self._used[pk]), pk) for pk in self._changed])


def recount(cluster: Cluster, names: Collection[str]) -> None:
    """Add up these nodes' pods afresh, which mends what a retirement or a late link left out."""
    stored = {pk: used for pk, *used in cluster.agents.filter(agent_id__in=bulk.among(names)).values_list("pk", *_USED)}
    pods = Task.objects.filter(agent__in=stored, ended_at=None, gone_at=None)
    totals = pods.values_list("agent").annotate(*(Sum(name) for name in RESOURCES))
    sums = {pk: _rounded(used) for pk, *used in totals}
    wanted = {pk: sums.get(pk, [0.0] * len(RESOURCES)) for pk in stored}
    bulk.overwrite(Agent, _USED, [(*used, pk) for pk, used in wanted.items() if used != stored[pk]])


def _rounded(used: Sequence[float]) -> list[float]:
    return [round(each, _PLACES) if each > 0.00001 else 0.0 for each in used]
