"""Hands each kind what is new to it, for lists and watches alike. Either can be behind the other."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from console.db import bulk
from console.mirror.kubernetes import owners
from console.mirror.kubernetes.kind import Gone, Kind
from console.models.clusters import Cluster
from console.models.listings import Listing, SeenObject
from providers.kubernetes.listing import Change

_COLUMNS = ("uid", "version", "owner", "deleted")


class _Seen(NamedTuple):
    pk: int
    uid: str
    version: int
    deleted: bool


def store_changes(cluster: Cluster, kind: Kind[Any], listing: Listing, found: Sequence[Change[Any]]) -> Counter[str]:
    """Store those that are newer than what we have, in order. Call it inside `changes.writing`."""
    rounds: dict[int, dict[str, Change[Any]]] = defaultdict(dict)
    for change in found:
        if change.item:
            key, number = change.item.metadata.key, 0
            while key in rounds[number]:
                number += 1
            rounds[number][key] = change
    return sum((_store_round(cluster, kind, listing, some) for some in rounds.values()), Counter())


def _store_round(cluster: Cluster, kind: Kind[Any], listing: Listing, found: dict[str, Change[Any]]) -> Counter[str]:
    rows = listing.seen.filter(key__in=bulk.among(found)).values_list("key", *_Seen._fields)
    stored = {key: _Seen(*rest) for key, *rest in rows}
    is_owner = kind.name in owners.KINDS.values()
    changed, gone, added, updated = [], list[Gone[Any]](), [], []
    for key, (version, item, deleted) in found.items():
        assert item is not None
        seen, uid = stored.get(key), item.metadata.uid
        if seen and seen.version >= version:
            continue
        if seen and seen.uid != uid and not seen.deleted:
            gone.append(Gone(key, seen.uid))
        if deleted:
            gone.append(Gone(key, uid, item))
        else:
            changed.append(item)
        values = (uid, version, owners.owner_text(item.metadata) if is_owner else "", deleted)
        if seen:
            updated.append((*values, seen.pk))
        else:
            added.append((*values, key, listing.pk))
    bulk.append(SeenObject, (*_COLUMNS, "key", "listing"), added)
    bulk.overwrite(SeenObject, _COLUMNS, updated)
    if is_owner:
        owners.follow_owners(cluster, kind.name, changed)
    return (kind.store(cluster, changed, gone) if changed or gone else None) or Counter()


def store_absences(
    cluster: Cluster, kind: Kind[Any], listing: Listing, keys: Sequence[str], version: int
) -> Counter[str]:
    """Retire objects that a whole list of this version left out. Call it inside `changes.writing`."""
    rows = listing.seen.filter(key__in=bulk.among(keys), version__lte=version)
    gone: list[Gone[Any]] = [Gone(key, uid) for key, uid in rows.filter(deleted=False).values_list("key", "uid")]
    rows.delete()
    return (kind.store(cluster, [], gone) if gone else None) or Counter()
