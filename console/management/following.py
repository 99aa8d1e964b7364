"""Runs an operation to its end in the foreground, with no worker, and prints its progress."""

from collections.abc import Iterable

from django.core.management.base import OutputWrapper

from console.errors import Refused
from console.history import audit
from console.kinds.belonging import placed
from console.models.operations import Operation
from console.models.sources import Source
from console.operations import engine, lifecycle
from console.refresh import runner


def sync_first(sources: Iterable[Source], out: OutputWrapper) -> None:
    """Sync these, since no worker may have. A failure only warns: the use case says whether it matters."""
    for source in sources:
        if error := runner.sync_now(source).error:
            out.write(f"Warning: {source} could not be synced just now: {error}")


def run_to_end(operation: Operation, out: OutputWrapper, held: str) -> None:
    """Raise `Refused` unless it succeeds. `held` is what it claims, such as "the volume"."""
    out.write(f"Operation {operation.pk}: {placed(operation)}")
    try:
        _show_progress(operation, out)
    except KeyboardInterrupt:
        raise Refused(_interrupted(operation)) from None
    if operation.state == Operation.State.NEEDS_ATTENTION:
        raise Refused(
            f"Operation {operation.pk} needs attention. {operation.error} {operation.advice} "
            f"It keeps hold of {held}. A running console, or this same command, goes on watching it; "
            f"`moorage operation resolve {operation.pk} --note TEXT` lets go."
        )
    if operation.state != Operation.State.SUCCEEDED:
        raise Refused(" ".join(filter(None, [operation.error, operation.result])))
    out.write(f"Done. {operation.result}")


def _show_progress(operation: Operation, out: OutputWrapper) -> None:
    shown: dict[str, str] = {}
    for current in engine.follow(operation):
        for step in current.steps:
            if step.note and step.state != "failed" and shown.get(step.key) != step.note:
                shown[step.key] = step.note
                out.write(f"  {step.label}: {step.note}")
                out.flush()
        # The syncs that it asks for would otherwise wait for a worker.
        for source in (current.cloud, current.cluster):
            if source and source.requested_at:
                runner.sync_if_due(source)


def _interrupted(operation: Operation) -> str:
    try:
        lifecycle.cancel(audit.shell_actor(), operation)
    except Refused:
        way_out = lifecycle.way_out(operation)
        return f"Operation {operation.pk} goes on. A running console finishes it, as does this same command.{way_out}"
    return f"Operation {operation.pk} was cancelled. Nothing was changed."
