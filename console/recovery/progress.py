"""Where a recovery stands, app by app and volume by volume, for its page, the API and the command."""

from dataclasses import dataclass

from console.models.apps import App
from console.models.clouds import Volume
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Operation
from console.recovery import fencing
from console.recovery.downtime import duration, outages
from console.recovery.freeing import step_key
from console.schedulers.recovery_orders import AppOrder, Attestation, Outage, VolumeOrder, orders_of
from console.schedulers.registry import scheduler_of


@dataclass(frozen=True)
class AppLine:
    order: AppOrder
    app: App | None
    outage: Outage
    has_ended: bool
    """Whether the recovery has, after which nothing more is counted."""

    @property
    def downtime(self) -> str:
        """Such as "down for 1 min 40 s"."""
        down, short = self.outage.down, self.outage.short
        if not short:
            return "never short"
        words = f"down for {duration(down)}" if down else f"short for {duration(short)}, never down"
        if down and round(short) > round(down):
            words += f", short for {duration(short)} in all"
        return words if self.outage.is_over else f"{words} ({'when this ended' if self.has_ended else 'so far'})"


@dataclass(frozen=True)
class VolumeLine:
    order: VolumeOrder
    volume: Volume | None
    state: str
    """ "waiting", "under way", "released", "moved", "failed" or "left"."""

    @property
    def condition(self) -> str:
        return "left behind" if self.state == "left" and self.order.needed_by else self.state


@dataclass(frozen=True)
class Progress:
    apps: list[AppLine]
    volumes: list[VolumeLine]
    awaits_attestation: bool
    attestation: Attestation | None
    is_left_out: bool
    """Whether the recovery has ended with the host fenced, and nobody has brought it back or retired it since."""
    marked_gone: bool
    on_return: str
    """What the scheduler does if the host is brought back."""


def progress(operation: Operation) -> Progress:
    orders, times, node = orders_of(operation), outages(operation), operation.node
    apps = App.objects.select_related("cluster").in_bulk([app.pk for app in orders.apps])
    volumes = Volume.objects.in_bulk([volume.pk for volume in orders.volumes])
    is_still_dead = node is not None and not node.gone_at and node.ready != Node.Ready.TRUE
    has_not_been_back = node is not None and (node.ready_since or node.created_at) <= operation.created_at
    gone = Agent.objects.filter(cluster=operation.cluster_id or 0, gone_reason=Agent.GoneReason.MARKED_GONE)
    return Progress(
        [AppLine(app, apps.get(app.pk), times[app.pk], operation.finished) for app in orders.apps if app.pk in times],
        [VolumeLine(each, volumes.get(each.pk), _state(operation, each)) for each in orders.volumes],
        fencing.awaits_attestation(operation),
        orders.attestation,
        operation.finished and is_still_dead and has_not_been_back and fencing.was_fenced(operation),
        gone.filter(agent_id__in=orders.dead_agents).exists(),
        scheduler_of(node.cluster).fencing.wording.on_return if node and node.from_mesos else "",
    )


def _state(operation: Operation, order: VolumeOrder) -> str:
    if order.leaves and order.handle:
        if order.arrived_at or order.has_left:
            return "moved" if order.arrived_at else "released"
        return "left" if operation.finished else "under way" if order.news else "waiting"
    state = next((step.state for step in operation.steps if step.key == step_key(order)), None)
    if state is None:
        return "waiting" if order.leaves and not operation.finished else "left"
    return {"done": "moved" if order.target_pk else "released", "running": "under way"}.get(state, state)
