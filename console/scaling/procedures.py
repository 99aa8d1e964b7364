"""The operations on apps: the scheduler's request, and then the wait for the tasks to show it."""

from functools import partial

from console.models.operations import Claim, Operation
from console.operations import claims
from console.operations.registry import procedure
from console.operations.turns import Turn
from console.scaling import marathon_steps, outcomes


def _app(operation: Operation) -> list[Claim]:
    """A kill holds the whole app too, or two that each respect its minimum could break it together."""
    return claims.exclusive(operation.app)


@procedure(holds=_app, effect="The scheduler starts or kills tasks until the app has that many instances.")
def scale(turn: Turn) -> str:
    turn.perform(marathon_steps.Scale(turn))
    return turn.perform(outcomes.Scaled(turn, partial(marathon_steps.read_intent, turn)))


@procedure(holds=_app, effect="The scheduler replaces each of the app's tasks with a new one.")
def restart(turn: Turn) -> str:
    turn.perform(marathon_steps.Restart(turn))
    return turn.perform(outcomes.Restarted(turn, partial(marathon_steps.read_intent, turn)))


@procedure(holds=_app, effect="The scheduler kills the task, and starts another in its place.")
def kill(turn: Turn) -> str:
    ending = turn.perform(marathon_steps.Kill(turn))
    return f"{ending} {turn.perform(outcomes.Replaced(turn))}"
