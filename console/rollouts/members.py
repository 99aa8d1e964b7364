"""Keeps a rollout's rows in step with its operations, however those end, and says what it has left behind."""

from typing import Any

from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from console.history import changes
from console.mirror import schedule
from console.models.history import Event
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout, RolloutNode
from console.rollouts.progress import Progress
from console.words import counted, some_of

State = RolloutNode.State
UNPAUSED = {"pause_reason": "", "paused_by": "", "resumes_until": None}
_DID = {"drain": "Drained and put back", "reboot": "Rebooted", "hook": "Ran the hook on"}


def update(member: RolloutNode, **values: Any) -> None:
    """Call it inside `changes.writing`."""
    if changed := {name: value for name, value in values.items() if getattr(member, name) != value}:
        for name, value in changed.items():
            setattr(member, name, value)
        member.save(update_fields=changed)


def pause(rollout: Rollout, why: str, by: str = "") -> None:
    """Pause until a person resumes it. An earlier such pause keeps its reason. Call it inside `changes.writing`."""
    rollout.refresh_from_db()
    is_overridden = rollout.state == Rollout.State.PAUSED and (rollout.resumes_until or (rollout.paused_by and not by))
    if rollout.state == Rollout.State.RUNNING or is_overridden:
        values = {"pause_reason": why, "paused_by": by, "resumes_until": None}
        waiting_for = f"{why} Resume it to go on. {left_out_warning(rollout)}".strip()
        changes.update(rollout, state=Rollout.State.PAUSED, waiting_for=waiting_for, **values)


def left_out(rollout: Rollout) -> list[RolloutNode]:
    """The nodes that the rollout took out of service, is no longer working on, and has not seen back."""
    found = rollout.members.filter(left_out=True, node__gone_at=None).exclude(node=None)
    if not rollout.finished:
        found = found.exclude(state=State.WORKING)
    back = {"node__agent_state": "active", "finished_at__lt": F("rollout__cluster__last_success")}
    # If it has been back since, whoever took it out again had reasons of their own.
    later = Event.objects.filter(kind=Node.KIND, object_id=OuterRef("node"), at__gt=OuterRef("finished_at"))
    was_back = Exists(later.filter(changes__agent_state__1="active"))
    return list(found.exclude(**back).exclude(was_back).select_related("node").order_by("pk"))


def left_out_warning(rollout: Rollout) -> str:
    if names := [member.name for member in left_out(rollout)]:
        which, verb = "it" if len(names) == 1 else "each", rollout.cluster.words.say("Reactivate")
        return f"Still out of service: {some_of(names, 50)}. {verb} {which} when it is fit."
    return ""


def summary(rollout: Rollout) -> str:
    """What became of the nodes, in a few sentences."""
    names: dict[str, list[str]] = {state: [] for state in State}
    for state, name in rollout.members.order_by("pk").values_list("state", "name"):
        names[state].append(name)
    total = sum(map(len, names.values()))
    said = [f"{_DID[rollout.action]} {len(names[State.DONE]):,} of {counted(total, 'node')}."]
    for state, label in ((State.FAILED, "Failed"), (State.SKIPPED, "Skipped"), (State.WAITING, "Not done")):
        said += [f"{label}: {some_of(names[state])}."] if names[state] else []
    return " ".join(said)


def node_ended(operation: Operation) -> None:
    member = RolloutNode.objects.filter(operation=operation).select_related("rollout").first()
    if member is None:
        return
    progress = _record_progress(member, operation)
    if operation.state == Operation.State.SUCCEEDED:
        state = State.DONE
    elif operation.state == Operation.State.FAILED:
        state = State.FAILED
    else:
        # One that a person cancelled by itself would otherwise begin again at once.
        is_running = member.rollout.state == Rollout.State.RUNNING and not member.rollout.operation.finished
        state = State.SKIPPED if is_running and not progress.has_stood_back else State.WAITING
    update(member, state=state, note="" if state == State.DONE else operation.latest, finished_at=timezone.now())
    if member.left_out:
        changes.update(operation, result=f"{operation.result} {member} is left out of service.".strip())
        schedule.request_sync(member.rollout.cluster)  # or pages would show it in service until the next poll
    if state == State.FAILED:
        pause(member.rollout, f"{member} failed. {member.note}")


def rollout_ended(operation: Operation) -> None:
    rollout = Rollout.objects.filter(operation=operation).first()
    if rollout is None:
        return
    # Whoever resolves a rollout ends its nodes' operations next.
    for member in rollout.members.filter(state=State.WORKING).select_related("operation"):
        if member.operation:
            _record_progress(member, member.operation)
    state = Rollout.State.SUCCEEDED if operation.state == Operation.State.SUCCEEDED else Rollout.State.CANCELLED
    changes.update(rollout, state=state, waiting_for="", finished_at=timezone.now(), **UNPAUSED)
    if warning := left_out_warning(rollout):
        changes.update(operation, result=f"{operation.result} {warning}")


def _record_progress(member: RolloutNode, operation: Operation) -> Progress:
    progress = Progress(operation.steps)
    update(
        member,
        left_out=(member.left_out or progress.has_taken_out) and not progress.has_put_back,
        action_done=(member.action_done or progress.has_done_action) and not progress.has_missed_host,
    )
    return progress
