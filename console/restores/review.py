"""Lists what a restored console would do once released, and releases it with an admin's choices."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import QuerySet

from console.accounts.tokens import revoke_token
from console.errors import Conflict, Refused
from console.history import audit, changes
from console.models.balancers import Balancer
from console.models.grants import StoredGrant, all_grants
from console.models.notifications import Channel
from console.models.operations import UNFINISHED, Operation
from console.models.restores import RestoreHold
from console.models.tokens import Token
from console.models.users import Role, User
from console.notifications.news import unsent
from console.operations import lifecycle
from console.rights import Actor, require
from console.words import counted


@dataclass(frozen=True)
class Pending:
    hold: RestoreHold
    operations: list[Operation]
    """Unfinished ones, but for those that are a step of another."""
    tokens: list[Token]
    alerts: dict[Channel, int]
    """How many problems each active channel has not been told of. An Alertmanager always gets what is open."""
    balancers: list[Balancer]
    users: list[User]
    grants: list[StoredGrant]
    """They apply already, though some may have been taken back since the backup."""


def pending(actor: Actor) -> Pending:
    require(actor, Role.ADMIN)
    if (hold := RestoreHold.objects.first()) is None:
        raise Conflict("This console is not held: it was not restored, or has already been released.")
    tokens = Token.objects.filter(pk__lte=hold.last_token_id).select_related("user", "cluster").order_by("pk")
    version = changes.latest_version()
    active = Channel.objects.filter(enabled=True).order_by("name")
    return Pending(
        hold,
        list(lifecycle.unfinished().exclude(parent__state__in=UNFINISHED).order_by("pk")),
        [token for token in tokens if token.state == "active"],
        {channel: len(unsent(channel, version)) for channel in active if not channel.is_alertmanager},
        list(Balancer.objects.filter(paused=False).select_related("cluster").order_by("pk")),
        list(User.objects.filter(is_active=True).order_by("username")),
        list(all_grants()),
    )


def release(actor: Actor, go_on: Collection[int] = (), revoke: Collection[int] = (), send_alerts: bool = False) -> str:
    """Let the console act outside again, and say what was done.

    Only the operations in `go_on` continue, since the others may have been cancelled or undone since the backup.
    """
    with audit.acting(actor):
        found = pending(actor)
        _require_among(go_on, found.operations, "unfinished operation")
        _require_among(revoke, found.tokens, "restored token")
        stopped = [operation for operation in found.operations if operation.pk not in go_on]
        # The last first, so that stopping one of a batch does not give its turn to another that is to be stopped.
        for operation in reversed(stopped):
            _stop(operation, actor)
        for token in found.tokens:
            if token.pk in revoke:
                revoke_token(token, actor)
        if not send_alerts:
            Channel.objects.update(version=changes.latest_version(), skips_open=True, has_more=True)
        found.hold.delete()
        summary = (
            f"{counted(len(set(go_on)), 'operation')} continued, {len(stopped)} stopped; "
            f"{counted(len(set(revoke)), 'token')} revoked; waiting alerts {'sent' if send_alerts else 'dropped'}."
        )
        audit.record(actor, "release after restore", detail=summary)
    return summary


def _require_among(pks: Collection[int], rows: Collection[Operation | Token], noun: str) -> None:
    if unknown := set(pks) - {row.pk for row in rows}:
        raise Refused(f"There is no {noun} {min(unknown)}. Nothing was released.")


def _stop(operation: Operation, actor: Actor) -> None:
    """End an operation and its steps. Whether it went on after the backup is unknown, so it is not called cancelled."""
    result = f"Stopped by {actor.name} after a restore. What became of it after the backup is not recorded here."
    steps: QuerySet[Operation] = lifecycle.unfinished().filter(parent=operation)
    for each in (*steps, operation):
        lifecycle.finish(each, Operation.State.FAILED, resolved_by=actor.name, result=result)
        audit.record(actor, "resolve operation", each, result)
