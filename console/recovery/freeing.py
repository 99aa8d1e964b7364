"""Takes the volumes from a fenced server. Each snapshot, release and move is an operation of its own."""

import math
from collections.abc import Callable
from dataclasses import replace

from console.errors import Refused
from console.history import audit
from console.models.clouds import Server, Volume
from console.models.operations import Operation, Step
from console.operations import lifecycle
from console.operations.turns import Failed, Overdue, RemoteChange, Turn, Wait
from console.recovery.fencing import require_fenced
from console.schedulers.recovery_orders import Orders, VolumeOrder
from console.snapshots.actions import draft_snapshot
from console.volumes import volume_actions

Kind, State = Operation.Kind, Operation.State


def step_key(order: VolumeOrder) -> str:
    return f"free {order.pk}"


def take_snapshots(turn: Turn, orders: Orders) -> None:
    """Raise `Failed` at the first that fails, while every volume is still in its place."""

    def draft(volume: Volume, reason: str) -> Operation:
        return draft_snapshot(volume, f"{str(volume)[:200]}-before-recovery-{turn.operation.pk}", reason)

    for order in orders.leaving:
        try:
            turn.perform(_Child(turn, f"snapshot {order.pk}", f"Snapshot {order.name}", order, [Kind.SNAPSHOT], draft))
        except Failed as failure:
            raise Failed(f"The snapshot of {order.name} failed, so no volume has left the server. {failure}") from None


def free_volume(turn: Turn, order: VolumeOrder) -> str:
    def draft(volume: Volume, reason: str) -> Operation:
        if order.target_pk is None:
            return volume_actions.draft_detach(volume, turn.operation.source, reason)
        if (target := Server.objects.filter(pk=order.target_pk, gone_at=None).first()) is None:
            raise Failed(f"The server of {order.target} no longer exists.")
        return volume_actions.draft_move(volume, target, turn.operation.source, reason)

    label = f"Move {order.name} to {order.target}" if order.target_pk else f"Release {order.name}"
    return turn.perform(_Child(turn, step_key(order), label, order, [Kind.DETACH, Kind.MOVE], draft))


class _Child(RemoteChange):
    """Asks for one operation on a volume, and waits for its end.

    The recovery holds the volume from the start. It asks for each child only in its turn, since two children cannot
    both hold one volume.
    """

    must_happen = shows_at_once = True

    def __init__(
        self,
        turn: Turn,
        key: str,
        label: str,
        order: VolumeOrder,
        kinds: list[str],
        draft: Callable[[Volume, str], Operation],
    ) -> None:
        self.turn, self.key, self.label, self._order, self._draft = turn, key, label, order, draft
        self._children = turn.operation.children.filter(volume=order.pk, kind__in=kinds)

    def prepare(self, step: Step) -> None:
        require_fenced(self.turn)

    def send(self, step: Step) -> None:
        parent = self.turn.operation
        volume = Volume.objects.filter(pk=self._order.pk, gone_at=None).first()
        if volume is None:
            raise Failed("The volume no longer exists.")
        actor = replace(audit.SYSTEM, name=parent.requested_by)
        try:
            with audit.acting(actor), self.turn.writing():
                child = self._draft(volume, parent.reason or parent.title)
                child.parent = parent
                lifecycle.join_or_store(actor, child)
        except Refused as refusal:
            raise Failed(str(refusal)) from None

    def confirm(self, step: Step) -> str | None:
        child = self._children.order_by("pk").last()
        if child is None:
            return None
        self.deadline_factor = math.inf  # the child has a deadline of its own
        if child.state == State.SUCCEEDED:
            step.made = str(child.pk) if child.acted_at else ""
            return child.result or "Done."
        if child.finished:
            raise Failed(child.latest)
        if child.state == State.NEEDS_ATTENTION:
            raise Overdue(
                f"{child} needs attention. {child.error}", f"See operation {child.pk}. This one waits for it."
            )
        raise Wait(child.latest)
