"""The app steps of the scheduler protocol: scaling and restarting an app, and ending one of its tasks."""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

from console.models.apps import App, AppDefinition
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.operations.turns import Turn


class Remark(NamedTuple):
    text: str
    warning: str = ""
    """Set for what a person must agree to. It names that, with no figure that moves with a busy cluster."""


class Emptied(NamedTuple):
    """Stands for the routes whose every backend is among these tasks."""

    task_pks: Collection[int]
    outcome: str


class Room(NamedTuple):
    """Stands for whether the cluster has room for `more` instances."""

    more: int
    caveat: str
    consequence: str = "The rest would wait."
    one_on_each_host: bool = False


Forecast = list[Remark | Emptied | Room]
"""What a request would do, as of the last sync."""


class AppSteps(Protocol):
    """Only `scale`, `restart` and `kill` call the scheduler. Each takes one turn, and ends once the result is seen."""

    turning_back: str
    """How a person ends a scaling or a restart that has begun, in a sentence."""

    def missing_part(self, cluster: Cluster) -> str:
        """The name of what the cluster's settings lack before any app can be acted on, or blank."""

    def obstacle(self, kind: str, app: App, task: Task | None) -> str:
        """Why an operation of this kind cannot be asked for, or blank. Neither the app nor the task has ended."""

    def params(self, app: App, task: Task | None) -> dict[str, Any]:
        """What an operation must remember, to name its subject to the scheduler."""

    def losses_by_scaling(self, app: App, count: int) -> list[str]:
        """What would be lost for good, a sentence each. Any of these needs a person's consent."""

    def losses_by_killing(self, task: Task) -> list[str]: ...

    def of_scaling(self, app: App, definition: AppDefinition, count: int) -> Forecast: ...

    def of_restart(self, app: App, definition: AppDefinition) -> Forecast: ...

    def of_killing(self, app: App, task: Task) -> Forecast: ...

    def scale(self, turn: Turn) -> str: ...

    def restart(self, turn: Turn) -> str: ...

    def kill(self, turn: Turn) -> str: ...


def standing(app: App) -> str:
    if not app.wanted:
        return f"{app} is stopped."
    return f"{app} has {app.available:,} of {app.wanted:,} available, and a minimum of {app.minimum or 0:,}."


def below_minimum(app: App, count: int) -> Forecast:
    """The warning for scaling down to `count`, if it needs one."""
    if count >= (app.minimum or 0):
        return []
    follows = f" The minimum then becomes {max(count - 1, 1):,}." if app.minimum_source == "wanted" else ""
    return [Remark(f"{count:,} is below its minimum of {app.minimum:,}.{follows}", f"below {count}")]
