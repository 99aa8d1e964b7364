"""Follows a rollout, and prints its progress. On the console's machine it drives it, if no worker does."""

import time

import msgspec
from django.core.management.base import OutputWrapper

from console.errors import NotFound, Refused
from console.management.base import MoorageCommand
from console.management.following import may_be_outdated
from console.models.operations import Operation
from console.models.rollouts import Rollout, RolloutNode
from console.operations import engine
from console.refresh import runner
from console.rights import Actor
from console.rollouts import picture
from console.rollouts.conditions import sources_of
from console.rollouts.hooks import awaits_answer
from console.rollouts.members import left_out_warning
from console.rollouts.preview import data_in_the_way

State = RolloutNode.State
_STUCK = Operation.State.NEEDS_ATTENTION
_OVER = (State.DONE, State.SKIPPED)
_WHOLE = 0
"""Stands for the rollout itself among its nodes' ids."""


def follow_rollout(command: MoorageCommand, rollout: Rollout, wanted: str) -> None:
    """Raise `Refused`, saying how to go on, unless it ends in the state `wanted`."""
    ended = set(rollout.members.filter(state__in=_OVER).values_list("pk", flat=True))
    watch = RolloutWatch(rollout.pk, str(rollout), str(wanted), rollout.members.count(), ended)
    command.caller.follow(watch, command.stdout)


class RolloutWatch(msgspec.Struct, tag=True):
    """Prints each line of news once."""

    pk: int
    name: str
    wanted: str
    total: int
    ended: set[int]
    shown: dict[int, str] = {}
    turns: set[str] = set()
    was_stopped: bool = False

    def operation(self) -> Operation:
        if operation := Operation.objects.select_related("rollout").filter(rollout=self.pk).first():
            return operation
        raise NotFound(f"{self.name} was removed.")

    def __str__(self) -> str:
        return (
            f"{self.name} goes on while a console is running, or with `{self._command('follow')}`. "
            f"To stop it, use `{self._command('pause')}` or `{self._command('cancel')}`."
        )

    def drive(self, out: OutputWrapper, actor: Actor) -> None:
        rollout = self.operation().rollout
        try:
            self._drive(rollout, out)
        except KeyboardInterrupt:
            raise Refused(str(self)) from None
        self._conclude(rollout, out)

    def look(self, operation: Operation, out: OutputWrapper) -> bool:
        """Print the news of what workers drive, and say whether it is over. It ends as `drive` does."""
        if is_over := self._show(operation.rollout, operation, out, may_be_outdated(operation, self.turns)):
            self._conclude(operation.rollout, out)
        return is_over

    def _drive(self, rollout: Rollout, out: OutputWrapper) -> None:
        while True:
            for operation in engine.follow(rollout.operation):
                rollout.refresh_from_db(fields=["state", "waiting_for", "resumes_until"])
                if self._show(rollout, operation, out, operation.lease_until is not None):
                    return
                # With no worker, nothing else keeps the mirror fresh.
                for source in sources_of(operation.cluster, rollout.action) if operation.cluster else ():
                    runner.sync_if_due(source)
            time.sleep(0.1)

    def _show(self, rollout: Rollout, operation: Operation, out: OutputWrapper, in_turn: bool) -> bool:
        """True when it has ended, or when nothing more will happen until a person acts."""
        self._show_nodes(rollout, in_hand := picture.in_hand(rollout), out)
        is_paused = rollout.state == Rollout.State.PAUSED and not rollout.resumes_until
        # The nodes in progress are seen through first, since with no worker they would stay drained.
        working = (each.operation for each in in_hand if each.state == State.WORKING)
        is_moving = any(each and each.state != _STUCK for each in working) or in_turn
        is_stopped = (is_paused or operation.state == _STUCK) and not is_moving
        # Twice running, since the first may be the word of a turn from before a person resumed it.
        is_over, self.was_stopped = operation.finished or (is_stopped and self.was_stopped), is_stopped
        return is_over

    def _show_nodes(self, rollout: Rollout, in_hand: list[RolloutNode], out: OutputWrapper) -> None:
        def say(key: int, line: str) -> None:
            if line and self.shown.get(key) != line:
                self.shown[key] = line
                out.write(f"  {line}")
                out.flush()

        if (over := rollout.members.filter(state__in=_OVER)).count() != len(self.ended):
            for pk, name, state, note in over.order_by("finished_at").values_list("pk", "name", "state", "note"):
                if pk not in self.ended:
                    self.ended.add(pk)
                    say(pk, f"{name}: {state} ({len(self.ended):,} of {self.total:,}). {note}".strip())
                    del self.shown[pk]
        for member in in_hand:
            if member.state == State.FAILED or (member.operation and member.operation.progress):
                say(member.pk, f"{member}: {'failed. ' * (member.state == State.FAILED)}{picture.latest(member)}")
        # While it runs with nodes in progress, their own lines say what it waits for.
        if rollout.state != Rollout.State.RUNNING or not in_hand:
            say(_WHOLE, rollout.waiting_for)

    def _conclude(self, rollout: Rollout, out: OutputWrapper) -> None:
        rollout.refresh_from_db()
        if rollout.state == self.wanted:
            out.write(f"Done. {rollout.operation.result}")
            return
        if rollout.finished:
            raise Refused(f"{rollout} ended as {rollout.state}. {rollout.operation.latest}")
        at_hook = [each for each in picture.in_hand(rollout) if each.operation and awaits_answer(each.operation)]
        command, or_data = self._command, " and --accept-data-loss" * bool(data_in_the_way(rollout))
        said = [
            f"{rollout} is paused." if rollout.state == Rollout.State.PAUSED else f"{rollout} needs attention.",
            why := rollout.operation.error or rollout.waiting_for,
            "" if (warning := left_out_warning(rollout)) in why else warning,
            *(f"If the hook's work is done, say so with `{command('done')} {member}`." for member in at_hook[:1]),
            f"Go on with `{command('resume')}`, which also takes --accept-downtime APP{or_data};",
            f"leave a node out with `{command('skip')} NODE`; or end it with `{command('cancel')}`.",
        ]
        raise Refused(" ".join(filter(None, said)))

    def _command(self, verb: str) -> str:
        return f"moorage rollout {verb} {self.pk}"
