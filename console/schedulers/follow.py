"""The part that hears of a scheduler's changes between syncs, for `moorage stream`."""

import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from console.models.clusters import Cluster


class Follower(Protocol):
    """Reads one cluster in threads of its own, which never touch the database. One thread calls its methods."""

    cluster_id: int

    def store(self, cluster: Cluster, some: Sequence[Any]) -> bool:
        """Write some of its news and `stream_error`, inside `changes.writing`. Returns whether a sync is wanted."""

    def tend(self, cluster: Cluster) -> None:
        """Called about twice a second."""

    def stop(self) -> None: ...


@dataclass(frozen=True)
class Follow:
    start: Callable[[Cluster, "queue.Queue[Any]"], Follower]
    """The follower puts its news in the queue, each with itself as `follower`."""
    settings: Callable[[Cluster], object]
    """What a follower depends on. It is replaced when that changes."""
