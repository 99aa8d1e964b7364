"""Recovering a dead node."""

from typing import Any

from rest_framework import serializers

from console.api.registry import Call, action, document, previews
from console.effects.base import Effect
from console.effects.recovery import of_recovery
from console.errors import NotFound
from console.kinds.nodes import NODES
from console.kinds.operations import OPERATIONS
from console.models.operations import Operation
from console.models.users import Role
from console.needs import require_right
from console.operations import lifecycle
from console.recovery import actions
from console.recovery.held_volumes import HeldVolume, find_moves
from console.recovery.plan import plan
from console.recovery.progress import progress


class Recovery(serializers.Serializer[Any]):
    reason = serializers.CharField(default="", allow_blank=True, max_length=lifecycle.MAX_TEXT)
    snapshot = serializers.BooleanField(default=False, help_text="Snapshot each volume before it leaves.")
    accept_data_loss = serializers.BooleanField(
        default=False,
        help_text="Give up the node's local volumes, so that their apps start elsewhere with no data. A recovery "
        "whose preview has `losses` is refused without it.",
    )
    moves = serializers.DictField(
        child=serializers.CharField(max_length=255, allow_null=True),
        default=dict,
        help_text="Targets by volume, each named as on the command line; null leaves one. Others go as proposed.",
    )


class RecoveryPreview(serializers.Serializer[Any]):
    obstacle = serializers.CharField(allow_null=True, help_text="Why a recovery would be refused now.")
    warnings = serializers.ListField(child=serializers.CharField())
    fence = serializers.CharField(help_text="How the host would be made safe.")
    volumes = serializers.ListField(
        child=serializers.DictField(),
        help_text="volume_id, name, apps, managed_by, action (release, move, follow or leave), target, why",
    )
    apps = serializers.ListField(
        child=serializers.DictField(),
        help_text="id, name, lost, available, due, awaited, has_local_data, nowhere, no_room",
    )
    losses = serializers.ListField(
        child=serializers.DictField(), help_text="The pods that would not come back as before: task_id, why"
    )
    routes = serializers.ListField(child=serializers.CharField(), help_text="Those that must serve again.")
    local_data = serializers.CharField(allow_null=True, help_text="What `accept_data_loss` would give up.")
    no_snapshot = serializers.CharField(allow_null=True, help_text="Why `snapshot` would be refused.")


class HostIsOff(serializers.Serializer[Any]):
    note = serializers.CharField(max_length=lifecycle.MAX_TEXT, help_text="How you know. Kept in the audit log.")


class RecoveryProgress(serializers.Serializer[Any]):
    awaits_attestation = serializers.BooleanField()
    attested_by = serializers.CharField(allow_null=True)
    marked_gone = serializers.BooleanField()
    apps = serializers.ListField(
        child=serializers.DictField(), help_text="id, name, awaited, is_back, seconds_down, seconds_short"
    )
    volumes = serializers.ListField(child=serializers.DictField(), help_text="name, state, target, why_left, news")


@action(NODES, "recover", Role.OPERATOR, Recovery, status=202, returns=OPERATIONS)
def recover(call: Call) -> Operation:
    """Recover a dead node: stop its server, free its volumes, have its tasks replaced, and wait for its apps."""
    return actions.start(call.actor, call.row, **{**call.data, "moves": _moves(call)})


@previews(recover, checks_rights=True)
def _preview_choices(call: Call) -> list[Effect]:
    require_right(call.actor, Operation.Kind.RECOVER, call.row)
    found = plan(call.row, _moves(call))
    found.require_possible(call.data["snapshot"])
    return of_recovery(found, call.data["snapshot"], call.data["accept_data_loss"])


def _moves(call: Call) -> actions.Moves:
    return find_moves(call.row, [(volume, target or "") for volume, target in call.data["moves"].items()])


@document(NODES, "recovery-preview", Role.OPERATOR, returns=RecoveryPreview)
def preview_recovery(call: Call) -> dict[str, Any]:
    """What recovering the node would do, as of the last sync. It changes nothing."""
    require_right(call.actor, Operation.Kind.RECOVER, call.row)
    found = plan(call.row)
    return {
        "obstacle": found.obstacle or None,
        "warnings": found.warnings,
        "fence": found.fence,
        "volumes": [
            {
                "volume_id": held.volume.volume_id,
                "name": held.volume.name,
                "apps": [app.name for app in held.owners.apps],
                "managed_by": held.driver or None,
                "action": _action(held),
                "target": held.target and held.target.server_id,
                "why": held.why,
            }
            for held in found.volumes
        ],
        "apps": [
            {
                "id": each.app.pk,
                "name": each.app.name,
                "lost": each.lost,
                "available": each.app.available,
                "due": each.due,
                "awaited": each.was_well,
                "has_local_data": each.has_local_data,
                "nowhere": each.nowhere or None,
                "no_room": each.no_room or None,
            }
            for each in found.apps
        ],
        "losses": [{"task_id": loss.task.task_id, "why": loss.why} for loss in found.outlook.losses],
        "routes": [str(route) for route in found.routes],
        "local_data": found.local_data or None,
        "no_snapshot": found.no_snapshot or None,
    }


def _action(held: HeldVolume) -> str:
    return "move" if held.target else "follow" if held.is_followed else "release" if held.released else "leave"


@action(OPERATIONS, "attest", Role.OPERATOR, HostIsOff)
def attest(call: Call) -> None:
    """Attest that a recovery's host is off, where the cloud cannot confirm it. If it is not, data may be corrupted."""
    actions.attest(call.actor, call.row, call.data["note"])


@document(OPERATIONS, "recovery", Role.VIEWER, returns=RecoveryProgress)
def recovery_progress(call: Call) -> dict[str, Any]:
    """How long each app of a recovery was down, and what became of each volume."""
    if call.row.kind != Operation.Kind.RECOVER:
        raise NotFound(f"Operation {call.row.pk} is no recovery.")
    found = progress(call.row)
    return {
        "awaits_attestation": found.awaits_attestation,
        "attested_by": found.attestation and found.attestation.by,
        "marked_gone": found.marked_gone,
        "apps": [
            {
                "id": line.order.pk,
                "name": line.order.name,
                "awaited": line.order.awaited,
                "is_back": line.outage.is_over,
                "seconds_down": round(line.outage.down, 1),
                "seconds_short": round(line.outage.short, 1),
            }
            for line in found.apps
        ],
        "volumes": [
            {
                "name": line.order.name,
                "state": line.state,
                "target": line.order.target or line.order.arrived_at or None,
                "why_left": line.order.why_left or None,
                "news": line.order.news or None,
            }
            for line in found.volumes
        ],
    }
