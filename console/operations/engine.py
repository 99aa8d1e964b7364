"""Gives operations their turns, in a worker or in the foreground."""

import logging
import time
import uuid
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from console.config import logs
from console.history import future_times
from console.models.operations import Operation
from console.models.restores import require_released
from console.operations import lifecycle
from console.operations.registry import all_procedures
from console.operations.timing import TIMING
from console.operations.turns import Failed, LeaseLost, Overdue, Turn, Wait, WaitForSync, Withdrawn, since

log = logging.getLogger(__name__)
State = Operation.State
# A brisk operation still keeps a worker busy for at most one part in this many.
_REST_PER_TURN = 10


def advance(pk: int) -> bool:
    """Take one turn, if the operation is due and nobody else is taking one. It never waits for a remote change."""
    token, until = uuid.uuid4().hex, timezone.now() + timedelta(seconds=TIMING.lease)
    if not lifecycle.due().filter(pk=pk).update(lease_token=token, lease_until=until, queued_at=None):
        return False
    turn = Turn(Operation.objects.select_related("cloud", "cluster").get(pk=pk), token)
    try:
        with logs.tagged(operation_id=pk), turn.resources:
            _take(turn)
    except LeaseLost:
        log.info("Operation %s was taken out of this driver's hands.", pk)
    finally:
        # A message that came during the turn found the lease taken, so beat must not count on it.
        Operation.objects.filter(pk=pk, lease_token=token).update(lease_token="", lease_until=None, queued_at=None)
    return True


def follow(operation: Operation) -> Iterator[Operation]:
    """Drive an operation and its children without a worker, yielding it until it ends or needs attention."""
    if not operation.finished:
        require_released()
    lifecycle.look_again(operation)
    while True:
        future_times.mend_now_and_then()
        for child in list(lifecycle.due().filter(parent=operation).values_list("pk", flat=True)):
            advance(child)
        advance(operation.pk)
        operation.refresh_from_db()
        yield operation
        if operation.finished or operation.state == State.NEEDS_ATTENTION:
            return
        time.sleep(0.1)


def _take(turn: Turn) -> None:
    operation = turn.operation
    try:
        result = all_procedures()[operation.kind].run(turn)
    except Wait as wait:
        _pause(turn, wait)
    except Failed as failure:
        _end(turn, State.FAILED, error=str(failure))
    except Withdrawn as withdrawal:
        _end(turn, State.CANCELLED, result=str(withdrawal), error="")
    except LeaseLost:
        raise
    except Exception as error:
        # Whatever broke, a request may be out there, so the operation must neither vanish nor spin.
        log.exception("Operation %s met an unexpected error.", operation.pk)
        note = f"Moorage met an unexpected error ({type(error).__name__}); its log has the details."
        waited = since(turn.current.started_at if turn.current else operation.created_at)
        _pause(turn, (Overdue if waited > TIMING.patience else Wait)(note, "Read Moorage's log."))
    else:
        _end(turn, State.SUCCEEDED, result=result, error="")


def _pause(turn: Turn, wait: Wait) -> None:
    step = turn.current
    age = since(step.sent_at or step.started_at) if step else 0
    poll = TIMING.poll(age)
    if all_procedures()[turn.operation.kind].brisk and not isinstance(wait, Overdue):
        poll = min(poll, max(TIMING.shortest_poll, _REST_PER_TURN * since(turn.began_at)))
    # A time further off than that is taken for the mark of a clock that was set back.
    seconds = min(wait.seconds or poll, settings.OPERATION_TIMEOUT)
    turn.values["awaits_sync"] = isinstance(wait, WaitForSync)
    next_step_at = timezone.now() + timedelta(seconds=seconds)
    if isinstance(wait, Overdue):
        turn.save(state=State.NEEDS_ATTENTION, error=str(wait), advice=wait.advice, next_step_at=next_step_at)
    else:
        turn.save(state=State.RUNNING, error="", advice="", next_step_at=next_step_at)


def _end(turn: Turn, state: str, **values: str) -> None:
    with turn.writing():
        turn.save()
        lifecycle.finish(turn.operation, state, **values)
