"""How far the work on one node has got, read from its operation's steps, which are its only state."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from console.models.operations import Step
from console.schedulers.nodes import DEACTIVATE, DRAIN

CHECK, READY, REACTIVATE, STAND_BACK = "check", "ready", "reactivate", "stand"
"""The first words of the steps' keys."""
NEVER_RESTARTED = "never restarted"
_ACTIONS = ("reboot", "hook")


class Baseline(msgspec.Struct):
    """How things stood before the node was touched, and so must stand again."""

    in_service: list[str]
    """The ids of its agents that are to be active again."""
    had: dict[int, int]
    """For each of its apps that was well, by row: how many instances it had."""
    here: dict[int, int]
    """How many of those were on this node."""
    routes: list[int]
    registered: dict[str, float | str | None] = {}
    """Each agent's `LiveAgent.boot` as its server was about to be rebooted."""

    def store(self, step: Step) -> None:
        step.reference = msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class Progress:
    steps: Sequence[Step]

    @property
    def baseline(self) -> Baseline | None:
        stored = next((step.reference for step in self._named(CHECK) if step.state == "done"), None)
        return msgspec.json.decode(stored, type=Baseline) if stored else None

    @property
    def has_sent_drain(self) -> bool:
        return any(step.sent_at for step in self._named(DRAIN))

    @property
    def has_taken_out(self) -> bool:
        """Whether a request may have taken an agent out of service that was in it."""
        in_service = baseline.in_service if (baseline := self.baseline) else []
        return any(step.sent_at and step.key.split()[1] in in_service for step in self._named(DEACTIVATE, DRAIN))

    @property
    def found_out(self) -> list[str]:
        """The ids of the agents that somebody else had deactivated by the time that this came to do so."""
        return [step.key.split()[1] for step in self._named(DEACTIVATE) if step.state == "done" and not step.sent_at]

    @property
    def has_sent_action(self) -> bool:
        return any(step.sent_at for step in self._named(*_ACTIONS))

    @property
    def has_done_action(self) -> bool:
        return any(step.state == "done" for step in self._named(*_ACTIONS))

    @property
    def has_missed_host(self) -> bool:
        """Whether the cloud rebooted a server, and yet the node's agent ran on."""
        return any(step.reference == NEVER_RESTARTED for step in self._named(READY))

    @property
    def has_put_back(self) -> bool:
        return any(step.key == REACTIVATE and step.state == "done" for step in self.steps)

    @property
    def has_stood_back(self) -> bool:
        return bool(self._named(STAND_BACK))

    def _named(self, *names: str) -> list[Step]:
        return [step for step in self.steps if step.key.split()[0] in names]
