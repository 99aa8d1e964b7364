"""Follows an operation to its end, and prints its progress. On the console's machine it needs no worker."""

from collections.abc import Iterable
from datetime import timedelta

import msgspec
from django.core.management.base import OutputWrapper
from django.utils import timezone

from console.db import clock
from console.errors import NotFound, Refused
from console.kinds.belonging import placed
from console.management.base import MoorageCommand
from console.models.operations import Operation
from console.models.sources import Source
from console.operations import engine, lifecycle
from console.recovery.progress import progress
from console.refresh import runner
from console.rights import Actor

State = Operation.State
# So that the next command sees what this one did, it waits this long for a worker's sync after the end.
_LAST_SYNC = timedelta(seconds=10)


def sync_first(command: MoorageCommand, sources: Iterable[Source], out: OutputWrapper | None = None) -> None:
    """Sync these, since no worker may have. A failure only warns: the use case says whether it matters."""
    for source in sources:
        if error := command.caller.freshen(source):
            (out or command.stdout).write(f"Warning: {source} could not be synced just now: {error}")


def run_to_end(command: MoorageCommand, operation: Operation, held: str, *, only_looks: bool = False) -> None:
    """Raise `Refused` unless it succeeds. `held` is what it claims, such as "the volume"."""
    command.stdout.write(f"Operation {operation.pk}: {placed(operation)}")
    command.caller.follow(OperationWatch(operation.pk, held, only_looks), command.stdout)


def find_operation(pk: int) -> Operation:
    if operation := Operation.objects.filter(pk=pk).first():
        return operation
    raise NotFound(f"There is no operation {pk}.")


def may_be_outdated(operation: Operation, turns: set[str]) -> bool:
    """Whether its state may be from before the command woke it, since a worker has yet to give it a whole turn.

    `turns` is the watch's own, and collects the times at which they were due.
    """
    due = operation.next_step_at
    if len(turns) > 2:  # the turn under way at the start, and one more
        return False
    turns.add(str(due))
    return operation.lease_until is not None or (due is not None and due <= timezone.now())


class OperationWatch(msgspec.Struct, tag=True):
    pk: int
    held: str
    only_looks: bool
    """Whether Ctrl-C leaves it alone even if it has not acted yet."""
    shown: dict[str, str] = {}
    turns: set[str] = set()

    def operation(self) -> Operation:
        return find_operation(self.pk)

    def __str__(self) -> str:
        return f"Operation {self.pk} goes on. To follow it: `moorage operation follow {self.pk}`."

    def drive(self, out: OutputWrapper, actor: Actor) -> None:
        operation = self.operation()
        try:
            for current in engine.follow(operation):
                self._show(current, out)
                # The syncs that it asks for would otherwise wait for a worker.
                for source in _to_be_synced(current):
                    runner.sync_if_due(source)
        except KeyboardInterrupt:
            raise Refused(self._interrupted(operation, actor)) from None
        self._conclude(operation, out)

    def look(self, operation: Operation, out: OutputWrapper) -> bool:
        """Print the news of what workers drive, and say whether it is over. It ends as `drive` does."""
        self._show(operation, out)
        if operation.finished:
            is_over = not (_to_be_synced(operation) and clock.is_within(operation.finished_at, _LAST_SYNC))
        else:
            is_over = not may_be_outdated(operation, self.turns) and operation.state == State.NEEDS_ATTENTION
        if is_over:
            self._conclude(operation, out)
        return is_over

    def _show(self, operation: Operation, out: OutputWrapper) -> None:
        for step in operation.steps:
            if step.note and step.state != "failed" and self.shown.get(step.key) != step.note:
                self.shown[step.key] = step.note
                out.write(f"  {step.label}: {step.note}")
                out.flush()

    def _conclude(self, operation: Operation, out: OutputWrapper) -> None:
        if operation.state == State.NEEDS_ATTENTION:
            raise Refused(
                f"Operation {self.pk} needs attention. {operation.error} {operation.advice} "
                f"It keeps hold of {self.held}. A running console, or this same command, goes on watching it; "
                f"`moorage operation resolve {self.pk} --note TEXT` lets go."
            )
        if operation.state == State.SUCCEEDED:
            out.write(f"Done. {operation.result}")
        if operation.kind == Operation.Kind.RECOVER and operation.state != State.CANCELLED:
            for line in progress(operation).apps:
                out.write(f"  {line.order.name}: {line.downtime}")
        if operation.state != State.SUCCEEDED:
            raise Refused(" ".join(filter(None, [operation.error, operation.result])))

    def _interrupted(self, operation: Operation, actor: Actor) -> str:
        """With no worker, one that has not acted would lie in wait for the next console that starts."""
        try:
            if not self.only_looks:
                lifecycle.cancel(actor, operation)
                left = operation.result if operation.acted_at else "Nothing was changed."
                return f"Operation {self.pk} was cancelled. {left}"
        except Refused:
            pass
        return (
            f"Operation {self.pk} goes on. A running console finishes it, as does "
            f"`moorage operation follow {self.pk}`.{lifecycle.way_out(operation)}"
        )


def _to_be_synced(operation: Operation) -> list[Source]:
    return [source for source in (operation.cloud, operation.cluster) if source and source.requested_at]
