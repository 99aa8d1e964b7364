"""A PersistentVolume is its driver's. This says what to do instead of each change by hand."""

from typing import NamedTuple

from console.errors import Conflict
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.kubernetes_objects import PersistentVolume, VolumeAttachment

_WHILE_CLAIMED = {
    "attach": "To attach it, run a pod that mounts its claim.",
    "detach": "To detach it, scale its app to 0.",
    "move": "To move it, evict its pod or drain the node, and the volume follows. If that node is dead, recover it.",
    "extend": "To extend it, raise spec.resources.requests.storage in its claim. That grows its file system too.",
    "delete": "To delete it, delete its claim. If the PersistentVolume stays, delete that, and then the volume here.",
}
_UNCLAIMED = "It has no claim. Bind one to it, or delete the PersistentVolume in Kubernetes to be free of the driver."


class Account(NamedTuple):
    """What Kubernetes says of a volume."""

    persistent: PersistentVolume
    attachments: list[VolumeAttachment] | None
    """None while they cannot be read."""
    advice: list[str]


def account_of(volume: Volume) -> Account | None:
    stored = PersistentVolume.objects.filter(volume_id=volume.volume_id, name=volume.persistent_volume)
    if not volume.persistent_volume or (persistent := stored.select_related("cluster").first()) is None:
        return None
    cluster, advice = persistent.cluster, list(_WHILE_CLAIMED.values()) if volume.claim else [_UNCLAIMED]
    attachments = VolumeAttachment.objects.filter(cluster=cluster, volume_name=persistent.name).order_by("since")
    return Account(persistent, None if "volumeattachments" in cluster.unread_kinds else list(attachments), advice)


def why_not_by_hand(volume: Volume, action: str) -> str:
    """Why a person must not attach, detach, move, extend or delete the volume, and what to do. Blank if one may."""
    if not volume.persistent_volume or volume.gone_at:
        return ""
    owner = f"the claim {volume.claim}" if volume.claim else f"the PersistentVolume {volume.persistent_volume}"
    instead = _WHILE_CLAIMED[action] if volume.claim else _UNCLAIMED
    return f"The driver {volume.managed_by} manages {volume} for {owner}, so Moorage does not {action} it. {instead}"


def require_by_hand(volume: Volume, action: str) -> None:
    """It goes by the stored row, since the caller's copy may be older than the PersistentVolume."""
    stored = Volume.objects.filter(pk=volume.pk).exclude(persistent_volume="").first()
    if stored and (reason := why_not_by_hand(stored, action)):
        raise Conflict(reason)


def doubt(volume: Volume) -> str:
    """Says that a volume may be a driver's, if a cluster on its cloud does not show its PersistentVolumes."""
    clusters = Cluster.objects.filter(cloud=volume.cloud_id, unread_kinds__has_key="persistentvolumes")
    if volume.persistent_volume or volume.gone_at or not (cluster := clusters.order_by("name").first()):
        return ""
    return (
        f"Moorage cannot read the PersistentVolumes of {cluster}, so it is unknown whether Kubernetes manages this "
        "volume. Check that before you change it by hand."
    )
