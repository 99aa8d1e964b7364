"""Asks for the recovery of a dead node. Pages, the API, admin actions and commands all come through here."""

from collections.abc import Mapping

from django.utils import timezone

from console.errors import Conflict, Refused
from console.history import audit, changes
from console.models.clouds import Server, Volume
from console.models.nodes import Node
from console.models.operations import Operation
from console.needs import require_right
from console.operations import lifecycle
from console.recovery import fencing
from console.recovery.plan import Plan, plan
from console.rights import Actor
from console.schedulers.recovery_orders import Attestation, orders_of
from providers.text import clean

Moves = Mapping[Volume, Server | None]


def under_way(node: Node) -> Operation | None:
    return lifecycle.unfinished().filter(kind=Operation.Kind.RECOVER, node=node).first()


def latest(node: Node) -> Operation | None:
    """The last recovery since the node stopped being ready."""
    this_time = node.operations.filter(kind=Operation.Kind.RECOVER, created_at__gte=node.ready_since or node.created_at)
    return this_time.order_by("pk").last()


def start(
    actor: Actor,
    node: Node,
    *,
    reason: str = "",
    snapshot: bool = False,
    accept_data_loss: bool = False,
    moves: Moves | None = None,
    shown: str = "",
    key: str = "",
) -> Operation:
    """Store a recovery, or return the unfinished one that was asked the same.

    `moves` says where volumes that people attach go, or with None that they stay. The others go as proposed.
    `shown` is the `digest` of the plan that the person agreed to.
    """
    require_right(actor, Operation.Kind.RECOVER, node)
    with audit.acting(actor):
        if earlier := lifecycle.replayed(actor, key):
            if (earlier[0].kind, earlier[0].node_id) != (Operation.Kind.RECOVER, node.pk):
                raise Conflict(f"That idempotency key was already used for another request: {earlier[0]}.")
            return earlier[0]
        if running := under_way(node):
            _require_same(running, snapshot, accept_data_loss, moves or {})
            return running
        found = plan(node, moves)
        found.require_possible(snapshot)
        found.require_consent(accept_data_loss)
        if leaving := [held.volume for held in found.leaving]:  # another cluster's app may mount one
            require_right(actor, Operation.Kind.DETACH, *leaving)
        if shown not in ("", found.digest):
            raise Conflict("Its server or its volumes have changed since you were shown the plan. Check it again.")
        draft = _draft(found, reason, snapshot, accept_data_loss)
        lifecycle.join_or_store(actor, draft, key)
        if accept_data_loss and found.local_data:
            audit.record(actor, "accept data loss", node, f"Operation {draft.pk}. {found.local_data}")
        return draft


def attest(actor: Actor, operation: Operation, note: str) -> None:
    """Record a person's word that the host is off, which lets its recovery go on without the cloud's."""
    require_right(actor, "steer", operation)
    note = clean(note.strip(), lifecycle.MAX_TEXT)
    with audit.acting(actor):
        operation.refresh_from_db()
        if operation.kind != Operation.Kind.RECOVER:
            raise Conflict(f"Operation {operation.pk} is no recovery.")
        orders = orders_of(operation)
        if operation.finished:
            raise Conflict(f"Operation {operation.pk} has ended.")
        if orders.attestation:
            raise Conflict(f"{orders.attestation.by} has already attested that the host is off.")
        if not fencing.awaits_attestation(operation):
            raise Conflict(f"Operation {operation.pk} does not wait for anyone's word. {operation.latest}")
        if not note:
            raise Refused("Say how you know that the host is off, for whoever reads this next.")
        orders.attestation = Attestation(clean(actor.name, 150), timezone.now(), note)
        changes.update(operation, params=orders.as_params())
        audit.record(actor, "attest host is off", operation.node or operation, f"Operation {operation.pk}. {note}")
        lifecycle.hasten(Operation.objects.filter(pk=operation.pk))


def _draft(found: Plan, reason: str, snapshot: bool, accept_data_loss: bool) -> Operation:
    node, server = found.node, found.node.trusted_server
    return Operation(
        kind=Operation.Kind.RECOVER,
        title=f"Recover {node}",
        reason=reason,
        cluster=node.cluster,
        cloud_id=server.cloud_id if server else node.cluster.cloud_id if found.leaving else None,
        node=node,
        source=server,
        params=found.orders(snapshot, accept_data_loss).as_params(),
    )


def _require_same(running: Operation, snapshot: bool, accept_data_loss: bool, moves: Moves) -> None:
    orders = orders_of(running)
    targets = {volume.pk: volume.target_pk for volume in orders.volumes}
    asked = {volume.pk: target.pk if target else None for volume, target in moves.items()}
    if (orders.snapshot, orders.accept_data_loss) != (snapshot, accept_data_loss) or asked.items() - targets.items():
        raise Conflict(
            f"{running.node} is being recovered already, with other choices: operation {running.pk}, "
            f"by {running.requested_by}."
        )
