"""How an operation is stored, finished, cancelled and resolved. Nothing here calls the outside."""

import hashlib
import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from console.errors import Conflict, Refused
from console.history import audit, changes
from console.models.operations import UNFINISHED, Operation
from console.models.restores import NOT_HELD, require_released
from console.needs import require_right
from console.operations import claims
from console.operations.registry import all_procedures
from console.operations.timing import TIMING
from console.queue import broker
from console.rights import Actor, require
from console.vocabulary import USUAL_WORDS
from providers.text import clean

log = logging.getLogger(__name__)
State = Operation.State
JOB = "moorage.operation"
MAX_TEXT = 2000


def unfinished() -> QuerySet[Operation]:
    return Operation.objects.filter(state__in=UNFINISHED)


def submit(actor: Actor, draft: Operation, key: str = "") -> Operation:
    """Store a request with its audit entry, and wake a worker.

    The same request while the first is unfinished, or with the same `key` at any time, returns the first.
    """
    _require_role(actor, draft)
    with audit.acting(actor):
        if earlier := replayed(actor, key):
            if not _same_request(earlier[0], draft):
                raise Conflict(f"That idempotency key was already used for another request: {earlier[0]}.")
            return earlier[0]
        return join_or_store(actor, draft, key)


def join_or_store(actor: Actor, draft: Operation, key: str = "", wait_for_turn: bool = False) -> Operation:
    """Store an operation with its claims, or return the unfinished one that was asked the same.

    Call it inside `audit.acting`, which lets only one of two rivals look and write at a time.
    """
    _require_role(actor, draft)
    if actor != audit.SYSTEM:  # the console's own wait, and are reviewed with the rest
        require_released()
    for source in filter(None, (draft.cluster, draft.cloud)):
        if not type(source)._default_manager.filter(pk=source.pk).exists():
            raise Conflict(f"{source} has just been removed.")
    wanted = all_procedures()[draft.kind].holds(draft)
    if held := claims.rival(wanted, draft.parent):
        rival = held.operation
        # An evacuation's moves are its own: nobody else joins one, and it takes over nobody else's.
        if _same_request(rival, draft) and rival.parent_id == draft.parent_id:
            return rival
        status = "needs attention" if rival.state == State.NEEDS_ATTENTION else "has not finished"
        holding = f"{held} is held by operation {rival.pk} ({rival}, by {rival.requested_by}), which {status}."
        raise Conflict(holding + way_out(rival))
    draft.title, draft.reason = clean(draft.title), clean(draft.reason.strip(), MAX_TEXT)
    draft.requested_by, draft.idempotency_key = clean(actor.name, 150), _digest(actor, key)
    if not wait_for_turn:
        draft.next_step_at = draft.queued_at = timezone.now()
    changes.create(draft)
    claims.take(draft, wanted)
    _log_on_commit(draft, f"was asked for by {actor.name}")
    detail = ". ".join(filter(None, [f"Operation {draft.pk}: {draft}", draft.reason]))
    subject = draft.volume or draft.snapshot or draft.node or draft.app or draft.source or draft
    verb = draft.verb(draft.cluster.words if draft.cluster else USUAL_WORDS)
    audit.record(actor, verb, subject, detail, values=_asked_values(draft), within=draft)
    if not wait_for_turn:
        broker.wake(JOB, draft.pk)
    return draft


def _asked_values(draft: Operation) -> changes.Diff:
    """For the audit: the number that is asked for, beside the present one. Other requests say it all in their title."""
    if draft.kind == Operation.Kind.SCALE and draft.app:
        return {"instances": [draft.app.wanted, draft.params["count"]]}
    if draft.kind == Operation.Kind.EXTEND and draft.volume:
        return {"size": [draft.volume.size, draft.params["size"]]}
    return {}


def replayed(actor: Actor, key: str) -> Sequence[Operation]:
    """What this actor's key has already started."""
    return list(Operation.objects.filter(idempotency_key=_digest(actor, key)).order_by("pk")) if key else []


def cancel(actor: Actor, operation: Operation) -> None:
    require_right(actor, "steer", operation)
    _require_role(actor, operation)
    with audit.acting(actor):
        operation.refresh_from_db()
        if operation.state == State.CANCELLED:
            return
        if operation.finished:
            raise Conflict(f"Operation {operation.pk} has already {operation.state}.")
        if not operation.cancellable:
            sent = f"Operation {operation.pk} has already sent its request, which cannot be taken back."
            raise Conflict(sent + way_out(operation))
        left = "What it had done stays done." if operation.acted_at else "Nothing was changed."
        finish(operation, State.CANCELLED, result=f"Cancelled by {actor.name}. {left}")
        audit.record(actor, "cancel operation", operation)


def cancel_batch(actor: Actor, batch: str) -> int:
    """Cancel those of a batch that have not acted yet, and count them. If any is refused, none is cancelled."""
    with audit.acting(actor):
        # The last first, so that cancelling one does not give its turn to the next.
        waiting = list(unfinished().filter(batch=batch, acted_at=None).exclude(batch="").order_by("-pk"))
        if waiting:
            require_right(actor, "steer", *waiting)
        for operation in waiting:
            cancel(actor, operation)
    return len(waiting)


def resolve(actor: Actor, operation: Operation, note: str) -> None:
    """End an operation that a person takes over: one that needs attention, or only watches.

    It fails, since only the remote system's word makes a success.
    """
    require_right(actor, "steer", operation)
    _require_role(actor, operation)
    note = clean(note.strip(), MAX_TEXT)
    with audit.acting(actor):
        operation.refresh_from_db()
        if operation.only_watches:
            _stop_waiting(actor, operation, note)
            return
        if operation.state != State.NEEDS_ATTENTION:
            raise Conflict(
                "Only an operation that needs attention can be resolved, or one on an app whose request step is done. "
                f"This one's state is {operation.get_state_display().lower()}."
            )
        if not note:
            raise Refused("Say what you found or did, for whoever reads this next.")
        # The steps that it has set going end with it, or they would work against the person.
        for each in [operation, *unfinished().filter(parent=operation).exclude(acted_at=None)]:
            finish(each, State.FAILED, resolved_by=actor.name, result=f"Resolved by {actor.name}: {note}")
            audit.record(actor, "resolve operation", each, note)


def way_out(operation: Operation) -> str:
    """What to add to a refusal if the person need not wait for this operation."""
    if not operation.only_watches:
        return ""
    held = "node" if operation.kind == Operation.Kind.RECOVER else "app"
    tasks = operation.cluster.words.tasks if operation.cluster else "tasks"
    return (
        f" It only watches the {tasks} now. To free the {held}, choose Stop waiting on its page, run "
        f"`moorage operation resolve {operation.pk}`, or POST to /api/v1/operations/{operation.pk}/resolve/."
    )


def _stop_waiting(actor: Actor, operation: Operation, note: str) -> None:
    request, *waits = operation.steps
    said = [f"{actor.name} stopped waiting, which undoes nothing.", request.note]
    said += [f"At the last look: {step.note}" for step in waits if step.note]
    # A kill's request is done only once Mesos shows that the task has ended.
    state = State.SUCCEEDED if operation.kind == Operation.Kind.KILL else State.FAILED
    if operation.kind == Operation.Kind.RECOVER:
        said[1:] = [step.note for step in waits[:-1]] + [f"At the last look: {waits[-1].note}"]
    elif state == State.FAILED:
        words = operation.cluster.words if operation.cluster else USUAL_WORDS
        said.append(words.say("It counts as failed only because the result was not seen: Marathon carries on."))
        if not operation.cluster or operation.cluster.marathon_urls:
            definition = operation.app.definition() if operation.app else None
            known = definition and definition.deployment_id
            lock = f"As of the last sync, its deployment {known}" if known else "Any deployment still under way"
            said.append(
                f"{lock} locks the app against scaling and restarting, until it ends or is cancelled in Marathon."
            )
    result = " ".join([*said, f"Note: {note}"] if note else said)
    finish(operation, state, resolved_by=actor.name, result=result, error="")
    audit.record(actor, "resolve operation", operation, ". ".join(filter(None, ["Stopped waiting", note])))


def finish(operation: Operation, state: str, **values: Any) -> None:
    """End an operation, and free what it held. Call it inside `changes.writing`.

    Dropping the lease stops a driver in mid-turn from writing or acting.
    """
    now, steps = timezone.now(), operation.steps
    for step in steps:
        if step.state == "running":
            step.state, step.finished_at = "done" if state == State.SUCCEEDED else "failed", now
    values |= {"progress": msgspec.json.decode(msgspec.json.encode(steps)), "advice": "", "finished_at": now}
    changes.update(operation, state=state, next_step_at=None, lease_token="", lease_until=None, **values)
    claims.release()
    _log_on_commit(operation, f"ended as {state}. {operation.latest}")
    for child in unfinished().filter(parent=operation, acted_at=None):
        finish(child, State.CANCELLED, result=f"Not started, since operation {operation.pk} ended first.")
    if operation.batch:
        _fill_batch(operation)
    if (procedure := all_procedures().get(operation.kind)) and procedure.ended:
        procedure.ended(operation)
    if operation.parent_id:
        hasten(Operation.objects.filter(pk=operation.parent_id))


def hasten(operations: QuerySet[Operation]) -> None:
    """Give these their next turn now, since what they wait for may have happened."""
    now = timezone.now()
    for pk in list(operations.exclude(next_step_at=None).values_list("pk", flat=True)):
        if Operation.objects.filter(pk=pk).exclude(next_step_at=None).update(next_step_at=now, queued_at=now):
            broker.wake(JOB, pk, expires=TIMING.lease)


def let_start(operation: Operation) -> None:
    now = timezone.now()
    if unfinished().filter(pk=operation.pk, next_step_at=None).update(next_step_at=now, queued_at=now):
        broker.wake(JOB, operation.pk)


def look_again(operation: Operation) -> None:
    """Make the next turn due now, since an operation that needs attention gets one only now and then."""
    Operation.objects.filter(pk=operation.pk, state=State.NEEDS_ATTENTION).update(next_step_at=timezone.now())


def queue_due_operations() -> None:
    """Wake a worker for each operation whose next step is due. This is what makes a lost message harmless."""
    now = timezone.now()
    waiting = due().filter(Q(queued_at=None) | Q(queued_at__lte=now - timedelta(seconds=TIMING.requeue)))
    for pk in list(waiting.values_list("pk", flat=True)):
        if waiting.filter(pk=pk).update(queued_at=now):
            broker.wake(JOB, pk, expires=TIMING.lease)


def due() -> QuerySet[Operation]:
    now = timezone.now()
    return Operation.objects.filter(NOT_HELD, Q(lease_until=None) | Q(lease_until__lte=now), next_step_at__lte=now)


def _fill_batch(operation: Operation) -> None:
    members = unfinished().filter(batch=operation.batch)
    free = operation.params["at_once"] - members.exclude(next_step_at=None).count()
    for waiting in members.filter(next_step_at=None).order_by("pk")[: max(free, 0)]:
        let_start(waiting)


def _require_role(actor: Actor, operation: Operation) -> None:
    require(actor, all_procedures()[operation.kind].role, operation)


def _same_request(earlier: Operation, draft: Operation) -> bool:
    def asked(operation: Operation) -> tuple[Any, ...]:
        params = {name: value for name, value in operation.params.items() if name not in ("at_once", "consent")}
        return operation.kind, operation.cloud_id, operation.cluster_id, params

    return asked(earlier) == asked(draft)


def _log_on_commit(operation: Operation, news: str) -> None:
    fields = {"operation_id": operation.pk}
    transaction.on_commit(lambda: log.info("%s %s", operation, news, extra={"fields": fields}))


def _digest(actor: Actor, key: str) -> str:
    return hashlib.sha256(f"{actor.name}\n{key}".encode(errors="replace")).hexdigest() if key else ""
