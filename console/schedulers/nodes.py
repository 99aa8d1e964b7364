"""What a scheduler does for the maintenance of a node: take it out of service, empty it, and put it back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.operations import Operation, Step
from console.operations.turns import RemoteChange, Turn
from console.workloads.budgets import Budgets
from console.workloads.instances import AppKey

CONNECTED = ("active", "deactivated", "draining", "drained")
"""The states of an agent that its scheduler is in contact with."""
# A host may take a minute to shut down, and Mesos 75 s more to drop an agent that never closed its connection.
SECONDS_TO_NOTICE = 150
DEACTIVATE, DRAIN = "deactivate", "drain"
"""The first words of those steps' keys, in a rollout or where a drain is several steps."""

Guard = Callable[[Step], None]
"""Called last before a request that would end tasks. It raises if that must not be sent."""
Fields = Mapping[str, Any]
"""What a scheduler's rules of placement can see of one agent."""


@dataclass(frozen=True)
class LiveAgent:
    """An agent as its scheduler has it now."""

    agent_id: str
    state: str
    boot: float | str | None
    """Differs once the agent has come back from a restart."""


@dataclass(frozen=True)
class DrainTerms:
    guard: Guard
    key: str = ""
    """For the step that ends the tasks, if not the scheduler's own."""
    skip_if_dead: bool = False
    """Whether there is nothing to do for an agent that was out of contact when this was asked for, and still is."""
    # The rest is for a drain that evicts, and so decides task by task.
    floors: Mapping[int, int] = field(default_factory=dict)
    """For the row of each app whose downtime is accepted, the fewest available instances that were agreed to."""
    may_lose: Callable[[Task], bool] = lambda task: False
    """Whether somebody has accepted the loss of this task's data."""
    settled_since: datetime | None = None
    await_volumes: bool = False
    """Whether it ends only once the driver has detached the tasks' volumes, which a host that is off would keep."""
    go_on: Callable[[], None] = lambda: None
    """Called before each round of evictions. It raises to stop the drain."""


@dataclass(frozen=True)
class TasksAtRisk:
    """One app's tasks that would not come back as they were, if their nodes were emptied."""

    app: str
    tasks: list[Task]
    warning: str
    lost = True
    volumes = ()

    @property
    def needing_consent(self) -> list[int]:
        return [consent_number(task) for task in self.tasks]

    @property
    def subject(self) -> Task:
        return self.tasks[0]


def consent_number(task: Task) -> int:
    """Negative, so that one consent can list tasks beside the rows of local volumes."""
    return -task.pk


class PlacementRule(Protocol):
    """One rule of one app, which counts the instances placed so far. Its text names it."""

    @property
    def is_understood(self) -> bool: ...

    @property
    def can_reopen(self) -> bool:
        """Whether placing an instance elsewhere can make it allow an agent that it did not."""

    def allows(self, agent: Fields) -> bool: ...

    def place(self, agent: Fields) -> None: ...


Peers = Callable[[Collection[AppKey]], Mapping[AppKey, Sequence[Fields]]]
"""Finds the agent of each instance of some apps that stays where it is."""


class NodeSteps(Protocol):
    """Every change is harmless to repeat, and is done only once the scheduler shows it."""

    evicts: bool
    """Whether a drain ends tasks a few at a time, as their apps can spare them, and so can be stopped halfway."""
    without_contact: Collection[str]
    """The kinds of operation that work on an agent that is out of contact."""
    lacks: Mapping[str, str]
    """The kinds of operation that it has no counterpart of, each with what to do instead."""

    def look(self, turn: Turn, agent_id: str) -> LiveAgent | None:
        """None if the scheduler does not list it."""

    def deactivate(self, turn: Turn, agent_id: str) -> RemoteChange:
        """No new task starts there. Those that run stay."""

    def reactivate(self, turn: Turn, agent_id: str) -> RemoteChange: ...

    def mark_gone(self, turn: Turn, agent_id: str, guard: Guard) -> RemoteChange: ...

    def drain(self, turn: Turn, agent_id: str, terms: DrainTerms) -> str:
        """Perform the steps that deactivate the agent and end its tasks, and return the last one's note."""

    def require_drained(self, turn: Turn, agent_id: str) -> LiveAgent:
        """Raise `Failed` or `Wait` unless the agent is still as a drain left it."""

    def why_not_back(self, turn: Turn, agent_id: str, waited: float) -> str:
        """Why an agent that is listed as connected may yet be down, or blank. `waited` is in seconds."""

    # These read only the database.

    def left_as(self, operation: Operation) -> str:
        """How a drain that did not succeed has left its node, if its own words do not say."""

    def budgets(
        self,
        cluster: Cluster,
        node_pks: Collection[int],
        settled_since: datetime | None = None,
        *,
        draining: bool = True,
        floors: Mapping[int, int] | None = None,
    ) -> Budgets:
        """What the nodes' apps can spare, if the nodes are drained or else simply switched off."""

    def barred(
        self, cluster: Cluster, node_pks: Collection[int], *, draining: bool = True, leaving: Collection[int] = ()
    ) -> dict[int, str]:
        """By node: why the scheduler's own rules forbid that, whatever a person accepts."""

    def tasks_at_risk(self, cluster: Cluster, node_pks: Collection[int]) -> list[TasksAtRisk]: ...

    def fields_of(self, agent: Any) -> Fields:
        """`agent` is a row with an agent's hostname, region, zone, attributes and taints."""

    def placement_rules(
        self, cluster: Cluster, apps: Collection[AppKey], peers: Peers
    ) -> Mapping[AppKey, Sequence[PlacementRule]]: ...

    def task_rules(self, cluster: Cluster, node_pks: Collection[int]) -> Mapping[int, tuple[PlacementRule, ...]]:
        """By the row of a task on these nodes: what binds its replacement, besides the rules of its app."""
