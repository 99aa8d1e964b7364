"""Which of an app's tasks need which of its volumes, and on which servers they are."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from console.models.mesos import Task
from console.models.mounts import Mount
from console.workloads.instances import AppKey, LostHosts
from providers.mesos.records import LIVE_STATES


class Mounter(NamedTuple):
    """The columns of a task that say what it mounts, and where."""

    pk: int
    framework_id: int
    app: str
    state: str
    started_at: datetime | None
    node_id: int | None
    agent_id: int | None
    named_volumes: list[list[str]] | None
    volumes: list[str]
    node: str | None
    matched_server_id: str | None
    match_doubt: str | None

    @property
    def server_id(self) -> str:
        """The cloud's id of its server. Blank if there is none, or the match is in doubt."""
        return "" if self.match_doubt else self.matched_server_id or ""

    def names(self, name: str) -> bool:
        return any(name == own for own, _ in self.named_volumes or ())

    def is_alive(self, lost: LostHosts) -> bool:
        """Whether it runs or is being started, on a host that is in touch."""
        return self.state in LIVE_STATES and not lost.holds(self.node_id, self.agent_id)


def read_mounters(tasks: QuerySet[Task]) -> dict[AppKey, list[Mounter]]:
    found = defaultdict(list)
    for row in tasks.values_list(*Mounter._fields[:-3], "node__name", "node__server__server_id", "node__match_doubt"):
        found[row[1:3]].append(Mounter._make(row))
    return defaultdict(list, {key: sorted(own) for key, own in found.items()})


def needing(mount: Mount, tasks: Sequence[Mounter]) -> Sequence[Mounter]:
    """The tasks that name a mount. One that only the app's definition or an operator names is for all."""
    naming = [task for task in tasks if task.names(mount.name)]
    is_for_all = mount.deployed if mount.is_a_tasks_own else mount.current
    return tasks if is_for_all and not naming else naming
