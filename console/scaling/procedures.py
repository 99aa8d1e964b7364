"""The operations on apps: the scheduler's request, and then the wait for the tasks to show it."""

from console.models.operations import Claim, Operation
from console.operations import claims
from console.operations.registry import procedure
from console.operations.turns import Turn
from console.operations.watching import cluster_of
from console.schedulers.registry import scheduler_of


def _app(operation: Operation) -> list[Claim]:
    """A kill holds the whole app too, or two that each respect its minimum could break it together."""
    return claims.exclusive(operation.app)


@procedure(holds=_app, effect="The scheduler starts or kills tasks until the app has that many instances.")
def scale(turn: Turn) -> str:
    return scheduler_of(cluster_of(turn)).apps.scale(turn)


@procedure(holds=_app, effect="The scheduler replaces each of the app's tasks with a new one.")
def restart(turn: Turn) -> str:
    return scheduler_of(cluster_of(turn)).apps.restart(turn)


@procedure(holds=_app, effect="The scheduler kills the task, and starts another in its place.")
def kill(turn: Turn) -> str:
    return scheduler_of(cluster_of(turn)).apps.kill(turn)
