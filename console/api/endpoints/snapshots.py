"""Snapshot operations. Each answers 202 with the operation, which says in time whether it succeeded."""

from typing import Any

from rest_framework import serializers

from console.api.endpoints.volumes import STARTS, VolumeReason
from console.api.registry import Call, action, deletes, document
from console.kinds.clouds import VOLUMES
from console.kinds.snapshots import SNAPSHOTS
from console.models.operations import Operation
from console.models.users import Role
from console.snapshots import actions, previews
from console.volumes.volume_actions import MAX_NAME, MAX_SIZE


class SnapshotTake(VolumeReason):
    name = serializers.CharField(
        max_length=MAX_NAME, help_text="The snapshot's name, which must be unique for this volume."
    )


class SnapshotRestore(VolumeReason):
    name = serializers.CharField(max_length=MAX_NAME, help_text="The name of the new volume.")
    size = serializers.IntegerField(
        required=False, min_value=1, max_value=MAX_SIZE, help_text="In GB, if it is to be larger than the snapshot."
    )


class SnapshotDelete(VolumeReason):
    confirm = serializers.CharField(help_text="The snapshot's name, or its id if it has none.")


class SnapshotPreview(serializers.Serializer[Any]):
    restore_obstacle = serializers.CharField(allow_null=True, help_text="Why it cannot be restored, such as a quota.")
    delete_obstacle = serializers.CharField(allow_null=True)


@action(VOLUMES, "snapshot", Role.OPERATOR, body=SnapshotTake, **STARTS)
def take(call: Call) -> Operation:
    """Take a snapshot of the volume. That of an attached one is only crash-consistent."""
    return actions.take(call.actor, call.row, **call.data)


@action(SNAPSHOTS, "restore", Role.OPERATOR, body=SnapshotRestore, **STARTS)
def restore(call: Call) -> Operation:
    """Make a new volume from the snapshot. The volume that it was taken of is not touched."""
    return actions.restore(call.actor, call.row, **call.data)


@deletes(SNAPSHOTS, Role.OPERATOR, query=SnapshotDelete, **STARTS)
def delete(call: Call) -> Operation:
    """Delete the snapshot from the cloud."""
    return actions.delete(call.actor, call.row, **call.data)


@document(SNAPSHOTS, "preview", Role.VIEWER, returns=SnapshotPreview)
def preview(call: Call) -> dict[str, Any]:
    """What is ruled out for the snapshot, as of the last sync."""
    return {
        "restore_obstacle": previews.why_not_restore(call.row) or None,
        "delete_obstacle": previews.why_not_delete(call.row) or None,
    }
