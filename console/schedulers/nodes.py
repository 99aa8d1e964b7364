"""What a scheduler does for the maintenance of a node: take it out of service, empty it, and put it back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from console.models.operations import Step
from console.operations.turns import RemoteChange, Turn

CONNECTED = ("active", "deactivated", "draining", "drained")
"""The states of an agent that its scheduler is in contact with."""
# A host may take a minute to shut down, and Mesos 75 s more to drop an agent that never closed its connection.
SECONDS_TO_NOTICE = 150

Guard = Callable[[Step], None]
"""Called last before a request that would end tasks. It raises if that must not be sent."""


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


class NodeSteps(Protocol):
    """Every change is harmless to repeat, and is done only once the scheduler shows it."""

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
