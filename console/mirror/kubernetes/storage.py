"""Stores PersistentVolumes, their claims and their attachments. `console.workloads.claims` joins them to the cloud."""

from collections.abc import Sequence

import msgspec
from django.utils import timezone

from console.db.bulk import among
from console.mirror.kubernetes import listed
from console.mirror.kubernetes.kind import Gone, Kind
from console.models.clusters import Cluster
from console.models.kubernetes_objects import Outdated, PersistentVolume, VolumeAttachment, VolumeClaim
from providers.kubernetes import storage
from providers.mesos.masking import mask_message
from providers.text import clean


def _store_volumes(cluster: Cluster, items: Sequence[storage.Volume], gone: Sequence[Gone[storage.Volume]]) -> None:
    found = {}
    for item in items:
        reach = item.spec.node_affinity.required
        found[item.metadata.key] = {
            "driver": clean(item.driver),
            "volume_id": clean(item.cinder_id),
            "claim": clean(item.spec.claim_ref.key, 511),
            "phase": clean(item.status.phase, 16),
            "reclaim_policy": clean(item.spec.persistent_volume_reclaim_policy, 16),
            "node_terms": msgspec.json.decode(msgspec.json.encode(reach.terms() if reach else ())),
        }
    changed = listed.write(PersistentVolume, cluster, found, (each.key for each in gone))
    rows = [row for pair in changed for row in pair if row and row.volume_id]
    listed.note_outdated(cluster, Outdated.What.VOLUME, {row.volume_id for row in rows})
    listed.note_outdated(cluster, Outdated.What.CLAIM, {row.claim for row in rows})


def _store_claims(cluster: Cluster, items: Sequence[storage.Claim], gone: Sequence[Gone[storage.Claim]]) -> None:
    found = {
        item.metadata.key: {"volume_name": clean(item.spec.volume_name), "phase": clean(item.status.phase, 16)}
        for item in items
    }
    listed.write(VolumeClaim, cluster, found, (each.key for each in gone))


def _store_attachments(
    cluster: Cluster, items: Sequence[storage.Attachment], gone: Sequence[Gone[storage.Attachment]]
) -> None:
    now, names = timezone.now(), among([item.metadata.name for item in items])
    stored = VolumeAttachment.objects.filter(cluster=cluster, name__in=names)
    since = {row[:3]: row[3] for row in stored.values_list("name", "attached", "leaving", "since")}
    found = {}
    for item in items:
        status, leaving = item.status, item.metadata.deletion_timestamp is not None
        errors = {"attach_error": status.attach_error, "detach_error": status.detach_error}
        found[item.metadata.key] = {
            "volume_name": clean(item.spec.source.persistent_volume_name),
            "node_name": clean(item.spec.node_name),
            "attached": status.attached,
            "leaving": leaving,
            "since": since.get((item.metadata.name, status.attached, leaving), now),
            **{column: _worded(error.message) if error else "" for column, error in errors.items()},
        }
    changed = listed.write(VolumeAttachment, cluster, found, (each.key for each in gone))
    moved = {row.volume_name for old, new in changed for row in (old, new) if row and not _is_same_wish(old, new)}
    PersistentVolume.objects.filter(cluster=cluster, name__in=among(moved)).update(moved_at=now)


def _is_same_wish(old: VolumeAttachment | None, new: VolumeAttachment | None) -> bool:
    return old is not None and new is not None and old.since == new.since


def _worded(message: str) -> str:
    return mask_message(clean(message, 1000)) or "The driver gave no reason."


VOLUMES = Kind(storage.VOLUMES, _store_volumes)
CLAIMS = Kind(storage.CLAIMS, _store_claims)
ATTACHMENTS = Kind(storage.ATTACHMENTS, _store_attachments)
