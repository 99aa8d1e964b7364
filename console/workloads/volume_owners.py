"""Keeps each volume's `apps` and `managed_by` in step with its PersistentVolume and its mounts, of any cluster."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from console.db.bulk import among, batches
from console.history import changes
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.kubernetes_objects import PersistentVolume
from console.models.mounts import Mount

_KEYS_PER_QUERY = 900
_OWNERSHIP = ("apps", "managed_by", "persistent_volume", "claim")


class _Owner(NamedTuple):
    mount_pk: int
    origin: str
    driver: str
    current: bool
    app_pk: int
    cluster_pk: int
    name: str
    gone_at: datetime | None


def store_owners(volume_pks: Collection[int]) -> bool:
    """Returns whether any volume changed. Call it inside `changes.writing`."""
    batch = changes.Batch()
    for pks in batches(sorted(volume_pks), _KEYS_PER_QUERY):
        owners: dict[int, list[_Owner]] = defaultdict(list)
        columns = ("pk", "origin", "driver", "current", "app", "app__cluster", "app__name", "app__gone_at")
        for volume_pk, *owner in Mount.objects.filter(volume__in=pks).order_by("pk").values_list("volume", *columns):
            owners[volume_pk].append(_Owner(*owner))
        former = []
        volumes = list(Volume.objects.filter(pk__in=pks).only("name", "volume_id", "cloud", *_OWNERSHIP))
        stored = PersistentVolume.objects.filter(volume_id__in=among([volume.volume_id for volume in volumes]))
        persistent = {each.volume_id: each for each in sorted(stored, key=lambda each: (each.is_bound, each.pk))}
        for volume in volumes:
            kept = _present(owners[volume.pk])
            former += [owner.mount_pk for owner in owners[volume.pk] if owner not in kept]
            # A claim's driver lets go with the PersistentVolume, whichever app last mounted the volume.
            driven = [owner for owner in kept if owner.driver and owner.origin != Mount.Origin.CLAIM]
            drivers = [owner.driver for owner in sorted(driven, key=lambda owner: not owner.current)]
            own = persistent.get(volume.volume_id)
            batch.update(
                volume,
                apps=sorted({owner.name for owner in kept}),
                managed_by=own.driver if own else next(iter(drivers), ""),
                persistent_volume=own.name if own else "",
                claim=own.claim if own and own.is_bound else "",
            )
        Mount.objects.filter(pk__in=former).delete()
    return bool(batch.flush())


def disown_volumes(cluster: Cluster) -> None:
    """Take its volumes from the apps of a cluster that is being removed. Call it inside `changes.writing`."""
    mounts = Mount.objects.filter(app__cluster=cluster)
    pks = set(mounts.exclude(volume=None).values_list("volume", flat=True))
    persistent = PersistentVolume.objects.filter(cluster=cluster)
    pks.update(Volume.objects.filter(volume_id__in=persistent.values("volume_id")).values_list("pk", flat=True))
    mounts.delete()
    persistent.delete()
    store_owners(pks)


def _present(owners: list[_Owner]) -> list[_Owner]:
    """A gone app gives way to any living one, and to a later one of its name, as each run of a batch framework is."""
    if living := [owner for owner in owners if not owner.gone_at]:
        return living
    newest = {(each.cluster_pk, each.name): each.app_pk for each in sorted(owners, key=lambda owner: owner.app_pk)}
    return [owner for owner in owners if owner.app_pk in newest.values()]
