"""Writes namespaces, as frameworks."""

from collections import Counter
from collections.abc import Collection, Sequence

from django.utils import timezone

from console.db import bulk
from console.history import changes
from console.mirror.kubernetes.kind import Gone, Kind
from console.models.clusters import Cluster
from console.models.mesos import Framework
from providers.kubernetes.node_wire import NAMESPACES
from providers.kubernetes.wire import Object


def namespace_keys(cluster: Cluster, names: Collection[str]) -> dict[str, int]:
    """Rows by name, adding those that are missing: what is in a namespace can be known before it, or without it."""
    keys = dict(cluster.frameworks.filter(framework_id__in=bulk.among(names)).values_list("framework_id", "pk"))
    if added := [Framework(cluster=cluster, framework_id=name, name=name) for name in sorted(set(names) - keys.keys())]:
        batch = changes.Batch()
        for row in added:
            batch.add(row)
        batch.flush()
    return keys | {row.name: row.pk for row in added}


def _store(cluster: Cluster, changed: Sequence[Object], gone: Sequence[Gone[Object]]) -> Counter[str]:
    listed, batch = {each.metadata.name: each.metadata for each in changed}, changes.Batch()
    names = bulk.among([*listed, *(each.key for each in gone)])
    rows = {row.framework_id: row for row in cluster.frameworks.filter(framework_id__in=names)}
    for name in rows.keys() - listed.keys():
        batch.update(rows[name], state=Framework.State.COMPLETED.value, gone_at=rows[name].gone_at or timezone.now())
    for name, meta in listed.items():
        state = Framework.State.INACTIVE if meta.deletion_timestamp else Framework.State.ACTIVE
        values = {"name": name, "state": state.value, "registered_at": meta.creation_timestamp, "gone_at": None}
        if name in rows:
            batch.update(rows[name], **values)
        else:
            batch.add(Framework(cluster=cluster, framework_id=name, **values))
    return batch.flush()


KIND = Kind(NAMESPACES, _store)
