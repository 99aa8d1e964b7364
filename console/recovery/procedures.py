"""The recovery of a dead node: fence it, free its volumes, have its tasks replaced, and wait for its apps."""

from contextlib import suppress
from functools import partial

from console.history import changes
from console.mirror import schedule
from console.models.clouds import Server, Volume
from console.models.operations import Claim, Operation
from console.operations import claims
from console.operations.registry import procedure
from console.operations.turns import Failed, Turn, Withdrawn
from console.operations.watching import cluster_of
from console.recovery import awaiting, following, freeing
from console.recovery.downtime import outages
from console.recovery.fencing import fence, node_of, require_fenced
from console.schedulers.fencing import LeftAlone
from console.schedulers.recovery_orders import Orders, VolumeOrder, orders_of
from console.schedulers.registry import scheduler_of
from console.words import counted, some_of
from console.workloads.volume_places import tasks_phrase, uses_of_apps

_STRANDED = "Its data is on the dead host's own disk. Bring the host back, or recover it again and accept the loss."


def _node_and_volumes(operation: Operation) -> list[Claim]:
    """The volumes are held in common, which keeps others away and lets each child hold its own alone."""
    leaving = orders_of(operation).leaving
    volumes = Volume.objects.filter(pk__in=[each.pk for each in leaving])
    targets = Server.objects.filter(pk__in=[each.target_pk for each in leaving if each.target_pk])
    return claims.exclusive(operation.node) + claims.exclusive(operation.source) + claims.shared(*volumes, *targets)


def _keep_outages(operation: Operation) -> None:
    orders = orders_of(Operation.objects.get(pk=operation.pk))
    orders.outages = outages(operation)
    changes.update(operation, params=orders.as_params())
    # A driver has attached what was released, and no finding should go on saying otherwise.
    if operation.cloud and operation.acted_at:
        schedule.request_sync(operation.cloud)


def _allow_detach(turn: Turn) -> None:
    try:
        require_fenced(turn)
    except LeftAlone as reason:
        raise Failed(str(reason)) from None


@procedure(
    holds=_node_and_volumes,
    effect="The node's server is stopped, and only then are its volumes freed. Its tasks are replaced elsewhere. "
    "A node that has come back is left alone.",
    ended=_keep_outages,
    before_detach=_allow_detach,
)
def recover(turn: Turn) -> str:
    orders, said = orders_of(turn.operation), []
    try:
        said.append(fence(turn))
        part = scheduler_of(cluster_of(turn)).fencing
        if orders.snapshot:
            freeing.take_snapshots(turn, orders)
        for order in orders.freed:
            with suppress(Failed):  # the other volumes' apps need not suffer for it
                freeing.free_volume(turn, order)
        hopeless = _hopeless(turn, orders)
        gave_up, remark = part.have_replaced(turn, node_of(turn), orders, hopeless, partial(require_fenced, turn))
        said.append(remark)
        if part.mark:
            following.await_emptied(turn, orders, part.mark)
        stranded = {app.pk: _STRANDED for app in orders.apps if app.has_local_data and not gave_up}
        said.append(awaiting.await_apps(turn, orders, stranded | hopeless))
        if troubles := _volume_troubles(turn, orders):
            raise Failed(" ".join(troubles))
    except (Failed, LeftAlone) as ending:
        if isinstance(ending, LeftAlone):
            if turn.current and turn.current.state == "running":
                turn.current.note = str(ending)
            if not any(step.sent_at for step in turn.steps):
                raise Withdrawn(f"{ending} Nothing was changed.") from None
        turn.values["result"] = _account(turn, orders, said) if said else ""
        raise Failed(str(ending)) from None
    return _account(turn, orders, said)


def _outcome(turn: Turn, order: VolumeOrder) -> tuple[bool, str]:
    """Whether a volume has left the server, and a sentence that says what became of it."""
    if order.leaves and order.handle:
        if order.arrived_at:
            return True, f"The driver moved {order.name} to {order.arrived_at}, as the cloud confirms."
        return order.has_left, f"{order.name} has {'left' if order.has_left else 'not been seen to leave'} the server."
    step = next((each for each in turn.steps if each.key == freeing.step_key(order)), None)
    if step and step.state == "done" and not step.made:
        return True, f"{order.name} had left the server already."
    if step and step.state == "done":
        moved = f"Moved {order.name} to {order.target}, where nothing has mounted it."
        return True, moved if order.target_pk else f"Released {order.name}, for {order.driver} to attach."
    if step and step.state == "failed":
        return False, f"{order.name} could not be {'moved' if order.target_pk else 'released'}. {step.note}"
    return False, f"Left {order.name} attached. {order.why_left}".strip()


def _account(turn: Turn, orders: Orders, said: list[str]) -> str:
    """All that was done and left, in order."""
    fenced, *later = said
    taken = turn.operation.children.filter(kind=Operation.Kind.SNAPSHOT, state=Operation.State.SUCCEEDED)
    names = [each.params["name"] for each in taken.order_by("pk")]
    snapshots = f"Took {counted(len(names), 'snapshot')}: {some_of(names)}." if names else ""
    volumes = [_outcome(turn, order)[1] for order in orders.volumes if order not in orders.followed]
    followed = [_outcome(turn, order)[1] for order in orders.followed]
    unwell = some_of([app.name for app in orders.apps if not app.awaited])
    aside = f"Not waited for, being unwell before the node was lost: {unwell}." if unwell else ""
    return " ".join(filter(None, [fenced, snapshots, *volumes, *later[:1], *followed, *later[1:], aside]))


def _hopeless(turn: Turn, orders: Orders) -> dict[int, str]:
    """By an app's row, why it cannot be well on another node."""
    found = {app.pk: app.nowhere for app in orders.apps if app.nowhere}
    for order in orders.volumes:
        if order not in orders.followed and not _outcome(turn, order)[0]:
            stuck = dict.fromkeys(order.needed_by, f"Its volume {order.name} has not reached another server.")
            # A volume that follows its task stays because the task does, which is the better reason.
            found = stuck | found if order.handle else found | stuck
    return found


def _volume_troubles(turn: Turn, orders: Orders) -> list[str]:
    """An app can be available without a volume that people attach, and is not well then."""
    names, found = {app.pk: app.name for app in orders.apps}, []
    for order in orders.volumes:
        if not _outcome(turn, order)[0] and (order.needed_by or order.leaves):
            whose = f", and {some_of([names[pk] for pk in order.needed_by])} needs it" if order.needed_by else ""
            found.append(f"The volume {order.name} was not freed{whose}.")
    moved = {order.pk: order for order in orders.leaving if order.target_pk and _outcome(turn, order)[0]}
    users = frozenset(names[pk] for order in moved.values() for pk in order.needed_by)
    for use in uses_of_apps(cluster_of(turn).pk, users) if users else ():
        if (went := moved.get(use.mount.volume_id or 0)) and use.without:
            found.append(
                f"{use.mount.app} {tasks_phrase(use.without)}, but its volume {went.name} is on {went.target}. "
                "Move the volume, or the app."
            )
    return list(dict.fromkeys(found))
