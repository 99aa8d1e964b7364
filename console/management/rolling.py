"""Follows a rollout in the foreground, driving it if no worker does, and prints its progress."""

import time

from django.core.management.base import OutputWrapper

from console.errors import Refused
from console.models.operations import Operation
from console.models.rollouts import Rollout, RolloutNode
from console.operations import engine
from console.refresh import runner
from console.rollouts import picture
from console.rollouts.conditions import sources_of
from console.rollouts.hooks import awaits_answer
from console.rollouts.members import left_out_warning

State = RolloutNode.State
_STUCK = Operation.State.NEEDS_ATTENTION


class _Progress:
    """Prints each line of news once."""

    def __init__(self, rollout: Rollout, out: OutputWrapper) -> None:
        self.rollout, self.out, self.total = rollout, out, rollout.members.count()
        self.over = rollout.members.filter(state__in=(State.DONE, State.SKIPPED))
        self.ended = set(self.over.values_list("pk", flat=True))
        self.shown: dict[int | None, str] = {}

    def show(self, in_hand: list[RolloutNode]) -> None:
        if self.over.count() != len(self.ended):
            for pk, name, state, note in self.over.order_by("finished_at").values_list("pk", "name", "state", "note"):
                if pk not in self.ended:
                    self.ended.add(pk)
                    self._say(pk, f"{name}: {state} ({len(self.ended):,} of {self.total:,}). {note}".strip())
        for member in in_hand:
            if member.state == State.FAILED or (member.operation and member.operation.progress):
                self._say(member.pk, f"{member}: {'failed. ' * (member.state == State.FAILED)}{picture.latest(member)}")
        # While it runs with nodes in hand, their own lines say what it waits for.
        if self.rollout.state != Rollout.State.RUNNING or not in_hand:
            self._say(None, self.rollout.waiting_for)

    def _say(self, key: int | None, line: str) -> None:
        if line and self.shown.get(key) != line:
            self.shown[key] = line
            self.out.write(f"  {line}")
            self.out.flush()


def follow_rollout(rollout: Rollout, out: OutputWrapper, wanted: str) -> None:
    """Raise `Refused`, saying how to go on, unless it ends in the state `wanted`."""
    command = f"moorage rollout {{}} {rollout.pk}".format
    try:
        _drive(rollout, _Progress(rollout, out))
    except KeyboardInterrupt:
        raise Refused(
            f"{rollout} goes on while a console is running, or with `{command('follow')}`. "
            f"To stop it, use `{command('pause')}` or `{command('cancel')}`."
        ) from None
    rollout.refresh_from_db()
    if rollout.state == wanted:
        out.write(f"Done. {rollout.operation.result}")
        return
    if rollout.finished:
        raise Refused(f"{rollout} ended as {rollout.state}. {rollout.operation.latest}")
    at_hook = [each for each in picture.in_hand(rollout) if each.operation and awaits_answer(each.operation)]
    said = [
        f"{rollout} is paused." if rollout.state == Rollout.State.PAUSED else f"{rollout} needs attention.",
        why := rollout.operation.error or rollout.waiting_for,
        "" if (warning := left_out_warning(rollout)) in why else warning,
        *(f"If the hook's work is done, say so with `{command('done')} {member}`." for member in at_hook[:1]),
        f"Go on with `{command('resume')}`, which also takes --accept-downtime APP;",
        f"leave a node out with `{command('skip')} NODE`; or end it with `{command('cancel')}`.",
    ]
    raise Refused(" ".join(filter(None, said)))


def _drive(rollout: Rollout, progress: _Progress) -> None:
    """Return when it ends, or when nothing more will happen until a person acts."""
    was_stopped = False
    while True:
        for operation in engine.follow(rollout.operation):
            rollout.refresh_from_db(fields=["state", "waiting_for", "resumes_until"])
            progress.show(in_hand := picture.in_hand(rollout))
            if operation.finished:
                return
            is_paused = rollout.state == Rollout.State.PAUSED and not rollout.resumes_until
            # The nodes in hand are seen through first, since with no worker they would stay drained.
            working = (each.operation for each in in_hand if each.state == State.WORKING)
            is_moving = any(each and each.state != _STUCK for each in working) or operation.lease_until is not None
            is_stopped = (is_paused or operation.state == _STUCK) and not is_moving
            # Twice running, since the first may be the word of a turn from before a person resumed it.
            if is_stopped and was_stopped:
                return
            was_stopped = is_stopped
            # With no worker, nothing else keeps the mirror fresh.
            for source in sources_of(operation.cluster, rollout.action) if operation.cluster else ():
                runner.sync_if_due(source)
        time.sleep(0.1)
