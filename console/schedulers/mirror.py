"""The part that reads a scheduler, in step 2 and 3 of a sync."""

from collections.abc import Callable
from typing import Protocol

from console.mirror.run import Run
from console.models.clusters import Cluster
from console.nodes.node_plan import NodePlan

Look = Callable[[NodePlan], None]
"""For a preview: lays the agents that the scheduler lists at this moment over a plan, and stores nothing."""
NEWEST = 2**63
"""Stands for the row of an agent that a `Look` adds."""


class Mirror(Protocol):
    def __call__(self, cluster: Cluster, run: Run) -> None:
        """Bring the cluster's rows into line with the scheduler, writing only inside `run.writing`.

        It raises `SyncFailed` or a provider's error if it gets no usable answer, and has then retired nothing for being
        absent. It also retires what an earlier scheduler of the cluster left behind.
        """
