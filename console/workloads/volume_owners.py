"""Keeps each volume's `apps` and `managed_by` in step with its mounts, which may be those of several clusters."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from console.db.bulk import batches
from console.history import changes
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.mounts import Mount

_KEYS_PER_QUERY = 900


class _Owner(NamedTuple):
    mount_pk: int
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
        columns = ("pk", "driver", "current", "app", "app__cluster", "app__name", "app__gone_at")
        for volume_pk, *owner in Mount.objects.filter(volume__in=pks).order_by("pk").values_list("volume", *columns):
            owners[volume_pk].append(_Owner(*owner))
        former = []
        for volume in Volume.objects.filter(pk__in=pks).only("name", "volume_id", "cloud", "apps", "managed_by"):
            kept = _present(owners[volume.pk])
            former += [owner.mount_pk for owner in owners[volume.pk] if owner not in kept]
            drivers = [owner.driver for owner in sorted(kept, key=lambda owner: not owner.current) if owner.driver]
            batch.update(volume, apps=sorted({owner.name for owner in kept}), managed_by=next(iter(drivers), ""))
        Mount.objects.filter(pk__in=former).delete()
    return bool(batch.flush())


def disown_volumes(cluster: Cluster) -> None:
    """Take its volumes from the apps of a cluster that is being removed. Call it inside `changes.writing`."""
    mounts = Mount.objects.filter(app__cluster=cluster)
    pks = set(mounts.exclude(volume=None).values_list("volume", flat=True))
    mounts.delete()
    store_owners(pks)


def _present(owners: list[_Owner]) -> list[_Owner]:
    """A gone app gives way to any living one, and to a later one of its name, as each run of a batch framework is."""
    if living := [owner for owner in owners if not owner.gone_at]:
        return living
    newest = {(each.cluster_pk, each.name): each.app_pk for each in sorted(owners, key=lambda owner: owner.app_pk)}
    return [owner for owner in owners if owner.app_pk in newest.values()]
