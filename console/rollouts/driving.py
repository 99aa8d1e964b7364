"""One turn of a whole rollout: pause it if need be, begin what may begin, and say what it is waiting for."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from console.history import changes
from console.mirror import schedule
from console.models.operations import Operation, Step
from console.models.rollouts import Rollout, RolloutNode
from console.operations.timing import TIMING
from console.operations.turns import Overdue, Turn, Wait, WaitForSync, Withdrawn, since
from console.operations.watching import REST_PER_SYNC, ask_for_sync
from console.rollouts import members
from console.rollouts.admission import admit
from console.rollouts.conditions import Hindrance, sources_of, stale_source, unrest
from console.words import counted, sentence

State = Rollout.State
RESUMES_WITHIN = timedelta(minutes=5)
"""A source that is fresh again this soon has only hiccuped, and the rollout goes on by itself."""
_NAMED = 3
_IDLE_SECONDS = 5


def drive(turn: Turn, step: Step) -> str:
    rollout = Rollout.objects.select_related("cluster__cloud", "operation").get(operation=turn.operation)
    with turn.writing():
        _pause_or_resume(rollout)
    if rollout.resumes_until:
        _sync_again(rollout)
    disturbed = unrest(rollout.cluster)
    hindered = admit(turn, step, rollout) if rollout.state == State.RUNNING and not disturbed else {}
    with turn.writing():
        rollout.refresh_from_db(fields=["state", "pause_reason", "paused_by", "resumes_until"])
        working = _working(rollout)
        left = rollout.members.filter(state__in=(RolloutNode.State.WAITING, RolloutNode.State.FAILED))
        if not working and not left.exists():
            return members.summary(rollout)
        if not working and rollout.state == State.CANCELLING:
            raise Withdrawn(f"{rollout.pause_reason} {members.summary(rollout)}")
        changes.update(rollout, waiting_for=_waiting_for(rollout, working, hindered, disturbed))
    if hindered or (disturbed and rollout.state == State.RUNNING):
        ask_for_sync(rollout.cluster, step, REST_PER_SYNC)
    raise _wait(step, rollout, working, hindered)


def _working(rollout: Rollout) -> list[Operation]:
    working = rollout.members.filter(state=RolloutNode.State.WORKING).select_related("operation__node").order_by("pk")
    return [member.operation for member in working if member.operation]


def _stuck(working: Sequence[Operation]) -> list[Operation]:
    return [each for each in working if each.state == Operation.State.NEEDS_ATTENTION]


def _needs_attention(operation: Operation) -> str:
    return f"{operation.node or operation} needs attention. {operation.error}"


def _pause_or_resume(rollout: Rollout) -> None:
    cluster = rollout.cluster
    rollout.refresh_from_db(fields=["state", "pause_reason", "paused_by", "resumes_until"])
    if stuck := _stuck(_working(rollout)):
        members.pause(rollout, _needs_attention(stuck[0]))
    stale, now = stale_source(cluster, rollout.action), timezone.now()
    if stale and rollout.state == State.RUNNING:
        changes.update(rollout, state=State.PAUSED, pause_reason=stale, resumes_until=now + RESUMES_WITHIN)
    elif rollout.resumes_until and not now < rollout.resumes_until <= now + 2 * RESUMES_WITHIN:
        members.pause(rollout, stale or rollout.pause_reason)
    elif rollout.resumes_until and not stale:
        changes.update(rollout, state=State.RUNNING, pause_reason="", resumes_until=None)


def _sync_again(rollout: Rollout) -> None:
    """A failing source is tried ever more seldom, and might not be tried again in time."""
    for source in sources_of(rollout.cluster, rollout.action):
        last = source.runs().first()
        if not (source.requested_at or source.syncing or (last and since(last.started_at) < TIMING.longest_poll)):
            schedule.request_sync(source)


def _waiting_for(
    rollout: Rollout, working: Sequence[Operation], hindered: Mapping[str, Hindrance], disturbed: str
) -> str:
    stuck, said = _stuck(working), []
    if rollout.state == State.CANCELLING:
        said.append("It ends once the nodes in progress are back in service.")
    elif rollout.state == State.PAUSED and not stuck:  # or else it cannot be resumed yet
        said.append(_why_paused(rollout))
    elif disturbed:
        said.append(disturbed)
    going = [f"{each.node or each}: {each.latest}" for each in working if each not in stuck]
    said += [*map(_needs_attention, stuck), *going][:_NAMED]
    said += [f"{counted(len(working) - _NAMED, 'more node')} in progress."] * (len(working) > _NAMED)
    # What will pass by itself is what the next node waits for.
    held = sorted(hindered.items(), key=lambda each: each[1].is_lasting)
    said += [f"{name} waits: {hindrance.why}" for name, hindrance in held[: 1 if working else _NAMED]]
    said += [f"{len(held):,} nodes wait in all."] * (len(held) > _NAMED)
    return " ".join(filter(None, [*said, members.left_out_warning(rollout)])) or "Waiting for the next node's turn."


def _why_paused(rollout: Rollout) -> str:
    """The cause may be over by now, as when a late callback came, and is then not told as if it still held."""
    if rollout.resumes_until:
        return f"{rollout.pause_reason} It goes on if that is fixed within minutes."
    if rollout.paused_by or _has_failed_node(rollout):
        return f"{rollout.pause_reason} Resume it to go on."
    if stale := stale_source(rollout.cluster, rollout.action):
        return f"{sentence(stale)} Resume it once that is fixed."
    return f"What paused it is over, so resume it to go on. It was this: {rollout.pause_reason}"


def _has_failed_node(rollout: Rollout) -> bool:
    return rollout.members.filter(state=RolloutNode.State.FAILED).exists()


def _wait(step: Step, rollout: Rollout, working: Sequence[Operation], hindered: Mapping[str, Hindrance]) -> Wait:
    """How to wait. It is `Overdue` when the rollout will not get on without a person, who is then told."""
    note, is_idle = rollout.waiting_for, rollout.state == State.RUNNING and not working
    step.reference = (step.reference or timezone.now().isoformat()) if is_idle else ""
    if stuck := _stuck(working):
        return Overdue(note, f"{stuck[0].advice} Or skip the node.".strip(), _IDLE_SECONDS)
    if rollout.state == State.PAUSED and not (rollout.paused_by or rollout.resumes_until):
        retry = "Mend the cause, then resume the rollout, which tries a failed node again. Or skip the node, or cancel."
        return Overdue(note, retry if _has_failed_node(rollout) else "Only a person can resume it.", _IDLE_SECONDS)
    if not is_idle:
        return Wait(note, seconds=None if working else _IDLE_SECONDS)
    patience = (settings.DEPLOYMENT_DEADLINE + settings.APP_GRACE).total_seconds()
    is_lasting = bool(hindered) and all(each.is_lasting for each in hindered.values())
    if is_lasting or since(datetime.fromisoformat(step.reference)) > patience:
        ways = dict.fromkeys(each.advice for each in hindered.values())
        advice = " ".join([*ways, "Or skip the nodes."] if ways else ["See the cluster's page."])
        return Overdue(note, f"{advice} It goes on as soon as it can.", _IDLE_SECONDS)
    return WaitForSync(note)
