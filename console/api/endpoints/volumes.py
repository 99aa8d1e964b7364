"""Volume operations. Each answers 202 with the operation, which says in time whether it succeeded."""

from typing import Any

from rest_framework import serializers

from console.api.registry import Call, action, creates, deletes, document
from console.errors import Conflict
from console.kinds.clouds import VOLUMES
from console.kinds.operations import OPERATIONS
from console.models.clouds import Server, Volume
from console.models.locations import locate
from console.models.operations import Operation
from console.models.users import Role
from console.operations import lifecycle
from console.snapshots.previews import consistency_warning, why_not_take
from console.volumes import naming, previews, volume_actions

LISTED_TARGETS = 100
SERVER_HELP = "A node, or a server by name, id or address."
STARTS: dict[str, Any] = {"status": 202, "returns": OPERATIONS}


class VolumeReason(serializers.Serializer[Any]):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=lifecycle.MAX_TEXT, help_text="Kept in the audit log."
    )


class VolumeAttach(VolumeReason):
    target = serializers.CharField(max_length=255, help_text=SERVER_HELP)


class VolumeDetach(VolumeReason):
    holder = serializers.CharField(
        required=False,
        max_length=255,
        help_text=f"{SERVER_HELP} If another holds the volume, the operation fails. A multiattach volume needs it.",
    )


class VolumeMove(VolumeAttach, VolumeDetach):
    pass


class VolumeCreate(VolumeReason):
    cloud = serializers.CharField(default="", max_length=255, help_text="May be left out if there is only one.")
    name = serializers.CharField(max_length=volume_actions.MAX_NAME)
    size = serializers.IntegerField(min_value=1, max_value=volume_actions.MAX_SIZE, help_text="In GB.")
    volume_type = serializers.CharField(default="", allow_blank=True, max_length=255)
    zone = serializers.CharField(default="", allow_blank=True, max_length=255)


class VolumeExtend(VolumeReason):
    size = serializers.IntegerField(
        min_value=1, max_value=volume_actions.MAX_SIZE, help_text="The new total size, in GB."
    )


class VolumeDelete(VolumeReason):
    confirm = serializers.CharField(help_text="The volume's name, or its id if it has none.")


class VolumePreviewQuery(serializers.Serializer[Any]):
    q = serializers.CharField(default="", allow_blank=True, max_length=255, help_text="Narrows the targets.")


class VolumeHolder(serializers.Serializer[Any]):
    name = serializers.CharField()
    device = serializers.CharField(allow_blank=True)
    is_root = serializers.BooleanField()
    task_count = serializers.IntegerField()
    tasks = serializers.ListField(child=serializers.CharField(), help_text="The ids of the first few.")
    warning = serializers.CharField(allow_null=True)
    app_warning = serializers.CharField(allow_null=True, help_text="Names the app that uses it there, and its driver.")
    obstacle = serializers.CharField(allow_null=True, help_text="Why the volume cannot be detached from it.")


class VolumeTarget(serializers.Serializer[Any]):
    server_id = serializers.CharField()
    name = serializers.CharField(allow_blank=True)
    node = serializers.CharField(allow_null=True)
    in_doubt = serializers.BooleanField(help_text="It is in another zone, which the cloud may refuse.")


class VolumePreview(serializers.Serializer[Any]):
    location = serializers.CharField(help_text="Where the volume is, in a sentence.")
    holders = VolumeHolder(many=True)
    targets = VolumeTarget(many=True, help_text=f"At most {LISTED_TARGETS}, the likeliest first.")
    target_count = serializers.IntegerField()
    snapshot_warning = serializers.CharField(allow_null=True, help_text="What a snapshot taken now would lack.")
    snapshot_obstacle = serializers.CharField(allow_null=True, help_text="Why none can be taken, such as a quota.")
    extend_obstacle = serializers.CharField(allow_null=True, help_text="Why it cannot be extended, whatever the size.")
    delete_obstacle = serializers.CharField(allow_null=True)


def _volume(call: Call) -> Volume:
    volume: Volume = call.row
    if volume.gone_at:
        raise Conflict(f"{volume} no longer exists.")
    return volume


def _server(call: Call, field: str) -> Server:
    return naming.find_server(call.data[field], call.row.cloud)


def _holder(call: Call) -> Server | None:
    return naming.find_holder(call.data["holder"], call.row.cloud) if "holder" in call.data else None


@action(VOLUMES, "attach", Role.OPERATOR, body=VolumeAttach, **STARTS)
def attach(call: Call) -> Operation:
    """Attach the volume to a server. It succeeds if that server has it already, and fails if another does."""
    return volume_actions.attach(call.actor, _volume(call), _server(call, "target"), reason=call.data["reason"])


@action(VOLUMES, "detach", Role.OPERATOR, body=VolumeDetach, **STARTS)
def detach(call: Call) -> Operation:
    """Detach the volume. It succeeds if the volume is free already."""
    return volume_actions.detach(call.actor, _volume(call), _holder(call), reason=call.data["reason"])


@action(VOLUMES, "move", Role.OPERATOR, body=VolumeMove, **STARTS)
def move(call: Call) -> Operation:
    """Detach the volume and attach it to another server. If the attach fails, it is put back."""
    return volume_actions.move(
        call.actor, _volume(call), _server(call, "target"), _holder(call), reason=call.data["reason"]
    )


@creates(VOLUMES, Role.OPERATOR, VolumeCreate, **STARTS)
def create(call: Call) -> Operation:
    """Create a volume. Repeating the request makes no second one."""
    return volume_actions.create(call.actor, **{**call.data, "cloud": naming.find_cloud(call.data["cloud"])})


@action(VOLUMES, "extend", Role.OPERATOR, body=VolumeExtend, **STARTS)
def extend(call: Call) -> Operation:
    """Make the volume larger. Its file system must still be grown. It succeeds if it has that size already."""
    return volume_actions.extend(call.actor, call.row, **call.data)


@action(VOLUMES, "protect", Role.OPERATOR, body=VolumeReason)
def protect(call: Call) -> None:
    """Keep the volume from being deleted through Moorage. A delete that has sent nothing yet is cancelled."""
    volume_actions.protect(call.actor, call.row, **call.data)


@action(VOLUMES, "unprotect", Role.OPERATOR, body=VolumeReason)
def unprotect(call: Call) -> None:
    """Undo `protect`."""
    volume_actions.unprotect(call.actor, call.row, **call.data)


@deletes(VOLUMES, Role.OPERATOR, query=VolumeDelete, **STARTS)
def delete(call: Call) -> Operation:
    """Delete the volume and its data from the cloud. Refused if it is protected, or has snapshots."""
    return volume_actions.delete(call.actor, call.row, **call.data)


@document(VOLUMES, "preview", Role.VIEWER, returns=VolumePreview, query=VolumePreviewQuery)
def preview(call: Call) -> dict[str, Any]:
    """Who may still be writing to the volume, which servers could take it, and what is ruled out, as last synced."""
    targets = previews.targets_for(call.row, call.data["q"])
    columns = ["server_id", "name", "node__name", "in_doubt"]
    listed = targets.values_list(*columns)[:LISTED_TARGETS]
    holders = previews.holders_of(call.row)
    return {
        "location": str(locate(call.row)),
        "holders": [
            {
                "name": holder.name,
                "device": holder.device,
                "is_root": holder.root,
                "task_count": holder.task_count,
                "tasks": [task.task_id for task in holder.tasks],
                "warning": holder.warning or None,
                "app_warning": holder.app_warning or None,
                "obstacle": holder.obstacle or None,
            }
            for holder in holders
        ],
        "targets": [dict(zip(("server_id", "name", "node", "in_doubt"), row, strict=True)) for row in listed],
        "target_count": targets.count(),
        "snapshot_warning": consistency_warning(call.row) or None,
        "snapshot_obstacle": why_not_take(call.row) or None,
        "extend_obstacle": previews.why_not_extend(call.row) or None,
        "delete_obstacle": previews.obstacle("delete", call.row, holders) or None,
    }
