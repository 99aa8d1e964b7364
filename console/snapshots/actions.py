"""Asks for snapshot operations. Pages, the API, admin actions and commands all come through here."""

from console.errors import Refused
from console.models.clouds import Volume
from console.models.operations import Operation
from console.models.snapshots import Snapshot
from console.needs import require_right
from console.rights import Actor
from console.snapshots import previews
from console.snapshots.previews import why_no_snapshot
from console.volumes.volume_actions import submit_unless, valid_name, valid_size
from providers.rackspace.client import RackspaceClient

__all__ = ["delete", "draft_snapshot", "restore", "take", "why_no_snapshot"]

Kind = Operation.Kind


def take(actor: Actor, volume: Volume, name: str, *, reason: str = "", key: str = "") -> Operation:
    require_right(actor, Kind.SNAPSHOT, volume)
    draft = draft_snapshot(volume, name, reason)
    return submit_unless(lambda: previews.why_not_take(volume, draft.params["name"]), actor, draft, key)


def draft_snapshot(volume: Volume, name: str, reason: str) -> Operation:
    name = valid_name(name, "snapshot")
    return Operation(
        kind=Kind.SNAPSHOT,
        title=f"Snapshot {volume} as {name}",
        reason=reason,
        params={"volume_id": volume.volume_id, "name": name},
        cloud_id=volume.cloud_id,
        volume=volume,
    )


def restore(
    actor: Actor, snapshot: Snapshot, name: str, size: int | None = None, *, reason: str = "", key: str = ""
) -> Operation:
    """Submit an operation that makes a new volume from the snapshot, of its size unless a larger one is given."""
    require_right(actor, Kind.RESTORE, snapshot)
    name, size = valid_name(name), valid_size(snapshot.size if size is None else size)
    # Cinder keeps the type by itself, and advises against naming it. Rackspace would make it SATA.
    is_legacy = snapshot.cloud.dialect == RackspaceClient.dialect
    volume_type = snapshot.volume.volume_type if snapshot.volume and is_legacy else ""
    draft = Operation(
        kind=Kind.RESTORE,
        title=f"Restore {snapshot} to {name} ({size:,} GB)",
        reason=reason,
        params={
            "snapshot_id": snapshot.snapshot_id,
            "name": name,
            "size": size,
            "volume_type": volume_type,
            "zone": "",
        },
        cloud_id=snapshot.cloud_id,
        snapshot=snapshot,
    )

    def obstacle() -> str:
        if snapshot.cloud.volumes.filter(name__iexact=name, gone_at=None, missing_since=None).exists():
            return f"A volume is already named {name}. A restore makes a new volume, so choose another name."
        return previews.why_not_restore(snapshot, size)

    return submit_unless(obstacle, actor, draft, key)


def delete(actor: Actor, snapshot: Snapshot, confirm: str, *, reason: str = "", key: str = "") -> Operation:
    """Submit an operation that deletes the snapshot. `confirm` must be its name, or its id if it has none."""
    require_right(actor, Kind.DELETE_SNAPSHOT, snapshot)
    if confirm.strip() != str(snapshot).strip():
        raise Refused(f"To delete this snapshot, confirm with its {'name' if snapshot.name else 'id'}: {snapshot}")
    draft = Operation(
        kind=Kind.DELETE_SNAPSHOT,
        title=f"Delete snapshot {snapshot}" + (f" of {snapshot.volume}" if snapshot.volume else ""),
        reason=reason,
        params={"snapshot_id": snapshot.snapshot_id, "confirmed_name": str(snapshot)},
        cloud_id=snapshot.cloud_id,
        snapshot=snapshot,
    )
    return submit_unless(lambda: "" if snapshot.gone_at else previews.why_not_delete(snapshot), actor, draft, key)
