"""One turn at an operation: the lease that it runs under, and the pattern that every remote change follows.

A procedure is a plain function that is called from the top at every turn. Steps that have ended return or raise
what they did before, and a step that must wait raises `Wait`. So there is no state but the stored steps.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec
from django.utils import timezone

from console.history import changes
from console.models.operations import Operation, Step
from console.operations.timing import TIMING
from console.words import sentence
from providers.errors import ProviderError
from providers.openstack.errors import RateLimited, TimedOut

MOST_SENDS = 3


class Wait(Exception):
    """Nothing more can be done in this turn."""

    def __init__(self, note: str, advice: str = "", seconds: float | None = None) -> None:
        super().__init__(note)
        self.advice = advice
        """The safe next step for a person, should the wait outlast the deadline."""
        self.seconds = seconds


class Underway(Wait):
    """A wait for a change that has begun, whoever asked for it, and so is given the whole deadline."""


class WaitForSync(Wait):
    """A wait that the next sync of the operation's cluster may end, and so is cut short by it."""


class Overdue(Wait):
    """A wait that has outlasted its deadline, after something was or may have been changed."""


class Failed(Exception):
    """The step has certainly not happened, and will not."""


class Withdrawn(Exception):
    """The operation is no longer wanted, and has left nothing half done. It ends as cancelled."""


class NotSent(Exception):
    """The request certainly had no effect, and may be tried again."""

    def __init__(self, note: str, seconds: float | None = None) -> None:
        super().__init__(note)
        self.seconds = seconds


class LeaseLost(Exception):
    """The operation was cancelled or resolved, or another driver has it now."""


def since(moment: datetime) -> float:
    return (timezone.now() - moment).total_seconds()


class RemoteChange(ABC):
    """One request to a remote system. The methods return a note when the result is there to be seen.

    A step that only looks needs nothing but `prepare`.
    """

    key: str
    label: str
    must_happen = False
    """Rather than give up when it cannot even begin, call a person and keep trying."""
    deadline_factor = 1.0
    shows_at_once = False
    """The result is usually there when the request is answered, so it is looked for in the same turn."""

    @abstractmethod
    def prepare(self, step: Step) -> str | None:
        """Look at the live state. Return a note if there is nothing to do, or None to go ahead."""

    def send(self, step: Step) -> None:
        """Make the request. `Failed` and `NotSent` say that it had no effect; any other error leaves that open."""
        raise NotImplementedError

    def confirm(self, step: Step) -> str | None:
        """Look again. Return a note if it is done, or None if it left no trace and can safely be sent again."""
        raise NotImplementedError


class Turn:
    def __init__(self, operation: Operation, token: str) -> None:
        self.operation, self.token = operation, token
        self.params: dict[str, Any] = operation.params
        self.steps = operation.steps
        self.values: dict[str, Any] = {}
        """Columns to write at the next save."""
        self.resources = contextlib.ExitStack()
        self.clients: dict[str, Any] = {}
        self.current: Step | None = None
        self.began_at = timezone.now()
        self._late_by = max(since(operation.next_step_at), 0) if operation.next_step_at else 0

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with changes.writing():
            if not Operation.objects.filter(pk=self.operation.pk, lease_token=self.token).exists():
                raise LeaseLost
            yield

    def save(self, **values: Any) -> None:
        first_sent = min((step.sent_at for step in self.steps if step.sent_at), default=None)
        values = self.values | values | {"progress": msgspec.json.decode(msgspec.json.encode(self.steps))}
        label = self.steps[-1].label[:255] if self.steps else ""
        with self.writing():
            changes.update(self.operation, step=label, acted_at=first_sent, **values)
        self.values = {}

    def has_begun(self, key: str) -> bool:
        return any(step.key == key for step in self.steps)

    def stored_step(self, key: str) -> Step:
        return next(step for step in self.steps if step.key == key)

    def perform(self, change: RemoteChange) -> str:
        """Look, record the intent, act, and confirm."""
        return self.step(change.key, change.label, lambda step: self._within_deadline(change, step))

    def step(self, key: str, label: str, work: Callable[[Step], str]) -> str:
        """Do `work` unless it ended in an earlier turn, and return its note."""
        step = next((each for each in self.steps if each.key == key), None)
        if step is None:
            step = Step(key, label, timezone.now())
            self.steps.append(step)
        elif step.state == "running" and not step.sent_at:
            step.unattended += self._late_by
        if step.state == "running":
            self.current = step
            try:
                step.note, step.state = work(step), "done"
            except Wait as wait:
                step.note = str(wait)
                raise
            except Failed as failure:
                step.note, step.state = str(failure), "failed"
            step.finished_at = timezone.now()
        if step.state == "failed":
            raise Failed(step.note)
        return step.note

    def _within_deadline(self, change: RemoteChange, step: Step) -> str:
        sends = step.sends
        try:
            return self._carry_out(change, step)
        except Wait as raised:
            wait = raised
        except RateLimited as error:
            wait = Wait(sentence(error), "Wait: the cloud has asked for fewer requests.", error.retry_after)
        except ProviderError as error:
            self.values["views"] = {}  # an earlier look must not pass for the present
            wait = Wait(sentence(error), "Find out why the calls fail. Moorage carries on as soon as they work.")
        tried_for = since(step.started_at) - step.unattended
        if step.sent_at or change.must_happen or isinstance(wait, Underway):
            has_looked = step.sends == sends
            if has_looked and since(step.sent_at or step.started_at) > TIMING.deadline * change.deadline_factor:
                raise Overdue(str(wait), wait.advice, wait.seconds)
        elif (
            tried_for > (TIMING.deadline if wait.seconds else TIMING.patience) or (wait.seconds or 0) > TIMING.deadline
        ):
            raise Failed(f"{wait} Gave up without sending the request.")
        raise wait

    def _carry_out(self, change: RemoteChange, step: Step) -> str:
        if step.sent_at:
            if note := change.confirm(step):
                return note
            if step.sends >= MOST_SENDS:
                raise Failed(f"{step.sends} requests left no trace. {step.reply_error}".strip())
        if note := change.prepare(step):
            return note
        before = step.sent_at, step.sends, step.reply
        step.sent_at, step.sends, step.reply = timezone.now(), step.sends + 1, "none"
        step.note = "Sending the request."
        self.save(state=Operation.State.RUNNING, error="", advice="")
        try:
            change.send(step)
        except NotSent as error:
            step.sent_at, step.sends, step.reply = before
            raise Wait(str(error), "Find out why the request is not taken.", error.seconds) from None
        except Failed:
            step.sent_at, step.sends, step.reply = before
            # Whoever got in first may have done the very same thing.
            with contextlib.suppress(ProviderError, Wait):
                if note := change.prepare(step):
                    return note
            raise
        except ProviderError as error:
            step.reply, step.reply_error = "hung" if isinstance(error, TimedOut) else "lost", sentence(error)
            raise Wait(f"{step.reply_error} Looking at what came of the request.") from None
        step.reply = "accepted"
        if change.shows_at_once and (note := change.confirm(step)):
            return note
        raise Wait("The request was accepted. Waiting for the result.")
