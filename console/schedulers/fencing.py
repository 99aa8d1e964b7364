"""What a scheduler does for the recovery of a dead node: say whether it lives, and let go of what ran there."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

from django.db.models import QuerySet

from console.models.apps import App
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.models.operations import Step
from console.operations.turns import RemoteChange, Turn, WaitForSync
from console.operations.watching import cluster_of, keep_watching, require_recent, require_sync
from console.schedulers.recovery_orders import AppOrder, Orders, VolumeOrder
from console.workloads.derivation import refresh_apps
from console.workloads.wellness import unwell

# More than this are a sync's to derive.
_MOST_APPS = 200


class LeftAlone(Exception):
    """The host may be alive, or is not the one that was meant. Nothing more is done to it."""


@dataclass(frozen=True)
class Wording:
    """The sentences of a recovery that differ in more than their nouns."""

    still_dead: str
    slow_to_notice: str
    may_be_passing: str
    """For an agent that is `disconnected`."""
    freeing: str
    """The heading over what becomes of the volumes."""
    method: str
    """What the scheduler is asked, that cannot be undone."""
    consent: str
    consent_help: str
    if_given_up: str
    if_kept: str
    on_return: str


@dataclass(frozen=True)
class Loss:
    """A task that a recovery would end, and that would not come back as it was."""

    task: Task
    why: str


@dataclass(frozen=True)
class OwnVolume:
    """A cloud volume that only the scheduler's driver may move."""

    driver: str
    handle: str
    """What the scheduler calls it."""
    why_left: str = ""
    """Why the driver will not move it, or blank."""


@dataclass(frozen=True)
class Outlook:
    """What only the scheduler knows of how a recovery would go."""

    obstacle: str = ""
    warnings: list[str] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    """There is no recovery without them, so they need consent."""
    volumes: dict[str, OwnVolume] = field(default_factory=dict)
    """By the cloud's id. They need not be on the node's server any more."""
    unreplaced: frozenset[str] = frozenset()
    """The names of the apps whose tasks there are not meant to start elsewhere, and so are not waited for."""
    nowhere: dict[str, str] = field(default_factory=dict)
    """By an app's name, why no other node could run it."""
    unwell: frozenset[str] = frozenset()
    """The names of the apps whose tasks there were failing at the node's last report, which no sync need have seen."""


@dataclass(frozen=True)
class Remains:
    """What a marked node has yet to give up."""

    tasks: list[str]
    volumes: dict[str, str]
    """By its handle, the driver's complaint, or blank."""
    kept: frozenset[str] = frozenset()
    """The handles of the volumes that stay for good, with a task that the mark does not move."""

    def __bool__(self) -> bool:
        return bool(self.tasks or self.volumes)


@dataclass(frozen=True)
class Destination:
    """A task on another node, or on none yet, that asks for a volume."""

    task: Task
    complaint: str
    """Why the driver has not attached it there, if it says."""


class Mark(Protocol):
    """Tells a scheduler that a host is off, so that it takes tasks and volumes from it without asking it.

    It stays when the host returns. Only `remove` changes anything.
    """

    @property
    def name(self) -> str: ...

    def bearers(self, cluster: Cluster) -> QuerySet[Agent]:
        """The agents that have it, as of the mirror."""

    def remains(self, turn: Turn, node: Node) -> Remains: ...

    def destinations(self, node: Node, volume: VolumeOrder) -> list[Destination]: ...

    def remove(self, turn: Turn, node: Node) -> RemoteChange: ...

    def by_hand(self, node: Node) -> str:
        """The command that removes it without the console."""


class Fencing(Protocol):
    @property
    def wording(self) -> Wording: ...

    @property
    def mark(self) -> Mark | None:
        """What `have_replaced` leaves on the node, if anything."""

    @property
    def places_as_we_reckon(self) -> bool:
        """Whether a plan can say that a task will find no room. A framework may have rules that nobody tells us."""

    def why_not_yet(self, node: Node, states: list[str], is_off: bool) -> str:
        """Why a node with agents in these connected states cannot be recovered. `is_off` is said of its server."""

    def outlook(self, node: Node) -> Outlook:
        """From the mirror."""

    def sign_of_life(self, turn: Turn, node: Node) -> str:
        """Ask now. Returns words such as "has come back", or blank if it is still dead. It raises `Wait` in doubt."""

    def rehearse(self, turn: Turn, step: Step, node: Node) -> None:
        """Raise `Failed` if the scheduler's part could not be done. It is called before any server is stopped."""

    def have_replaced(
        self, turn: Turn, node: Node, orders: Orders, hopeless: Collection[int], guard: Callable[[], None]
    ) -> tuple[bool, str]:
        """Have it let go of the fenced node's tasks. `guard` comes last before each request that cannot be undone.

        Returns whether their local data was given up, and a sentence if there is anything to say. Nothing is given up
        for the sake of the `hopeless` apps alone.
        """

    def hurry(self, turn: Turn, step: Step, short: Collection[App]) -> object:
        """Cut short whatever makes it wait before it starts these apps again."""


class AppWatch(RemoteChange):
    """A step of a recovery that sends nothing, and watches its apps."""

    must_happen = True
    deadline_factor = 2

    def __init__(self, turn: Turn, orders: Orders) -> None:
        self.turn, self.orders, self.cluster = turn, orders, cluster_of(turn)

    def confirm(self, step: Step) -> str | None:
        return self.prepare(step)

    def look(self, step: Step, apps: Collection[AppOrder], routes: Collection[int] = ()) -> dict[App, str]:
        require_sync(self.cluster, step, step.started_at)
        if self.cluster.tasks_in_doubt:
            require_recent(self.cluster, step)
        refresh_apps(self.cluster, _MOST_APPS)
        return unwell(self.cluster, {app.pk: app.had for app in apps}, routes)

    def wait(self, step: Step, note: str) -> WaitForSync:
        keep_watching(self.cluster, step)
        return WaitForSync(note)
