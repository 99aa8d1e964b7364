"""What stands in the way of a snapshot operation, from the mirror. The operation itself checks again with the cloud."""

from collections import defaultdict
from collections.abc import Iterable

from django.utils import timezone

from console.models.clouds import Cloud, Volume
from console.models.locations import locate
from console.models.snapshots import Snapshot
from console.volumes import quotas
from console.volumes.previews import why_not_at_rest
from console.volumes.volume_actions import MAX_NAME
from console.words import sentence

DELETABLE = ("available", "error")


def why_no_snapshot(volumes: Iterable[Volume]) -> str:
    """Why their clouds would not take one snapshot of each of these volumes, or blank."""
    by_cloud: dict[int, list[Volume]] = defaultdict(list)
    for volume in volumes:
        by_cloud[volume.cloud_id].append(volume)
    for group in by_cloud.values():
        cloud = group[0].cloud
        if cloud.snapshots_denied:
            return not_offered(cloud, cloud.snapshots_error)
        if reason := quotas.why_no_room(cloud, demand_to_take(group)):
            return reason
    return ""


def why_not_take(volume: Volume, name: str = "") -> str:
    if name and volume.snapshots.filter(name=name, gone_at=None, missing_since=None).exists():
        return name_taken(volume, name)
    return why_not_at_rest(volume) or why_no_snapshot([volume])


def why_not_restore(snapshot: Snapshot, size: int | None = None) -> str:
    if snapshot.gone_at:
        return f"{snapshot} no longer exists."
    if snapshot.status != "available":
        return f"Cinder says that {snapshot} is {snapshot.status}, so it cannot be restored."
    if size is not None and size < snapshot.size:
        return f"{snapshot} has {snapshot.size:,} GB, and the new volume cannot be smaller."
    return quotas.why_no_room(snapshot.cloud, demand_to_restore(snapshot, size))


def why_not_delete(snapshot: Snapshot) -> str:
    if snapshot.gone_at:
        return f"{snapshot} no longer exists."
    if snapshot.status not in DELETABLE:
        return f"Cinder says that {snapshot} is {snapshot.status}, and takes no such request in that status."
    return ""


def demand_to_take(volumes: list[Volume]) -> quotas.Demand:
    """For one snapshot of each of some volumes of one cloud."""
    return quotas.for_snapshots(volumes[0].cloud, [(volume.size, volume.volume_type) for volume in volumes])


def demand_to_restore(snapshot: Snapshot, size: int | None = None) -> quotas.Demand:
    volume_type = snapshot.volume.volume_type if snapshot.volume else ""
    return quotas.for_volume(snapshot.cloud, size or snapshot.size, volume_type)


def consistency_warning(volume: Volume) -> str:
    """What a snapshot of the volume would lack if it were taken now, or blank."""
    location = locate(volume)
    if not location.places:
        return ""
    return (
        f"{location} The snapshot will be only crash-consistent: it holds what a power cut would leave, without what "
        "the server has yet to write. For a clean one, stop what writes to it and unmount it first."
    )


def usual_name(original: Volume | Snapshot, word: str = "") -> str:
    """A name for a copy, such as `orders-20260131-0312`. The time is UTC."""
    suffix = f"-{word or format(timezone.now(), '%Y%m%d-%H%M')}"
    return str(original)[: MAX_NAME - len(suffix)] + suffix


def not_offered(cloud: Cloud, refusal: str) -> str:
    return f"{cloud} has no snapshots, or denies them to this account. {sentence(refusal)}"


def name_taken(volume: Volume, name: str) -> str:
    return f"{volume} already has a snapshot named {name}. Choose another name, or delete that one first."
