"""Finds a pod's workload: its controller, or the controller of its ReplicaSet or Job."""

from collections.abc import Sequence

from console.db import bulk
from console.history import changes
from console.kinds import task_index
from console.mirror.kubernetes.kind import Kind
from console.models.clusters import Cluster
from console.models.listings import SeenObject
from providers.kubernetes.listing import Resource
from providers.kubernetes.wire import Meta, Object
from providers.text import clean

KINDS = {"ReplicaSet": "replicasets", "Job": "jobs"}
"""The controllers that may have one of their own."""

# Each object's version is stored with its controller, and nothing more is needed of a ReplicaSet.
REPLICA_SETS = Kind(Resource("/apis/apps/v1/replicasets", Object), lambda *_: None)


def owner_text(meta: Meta) -> str:
    owner = meta.controller
    return f"{clean(owner.kind, 64)}/{clean(owner.name)}" if owner else ""


class Workloads:
    """The workloads of some pods."""

    def __init__(self, cluster: Cluster, pods: Sequence[Object]) -> None:
        owners = ((pod.metadata.namespace, pod.metadata.controller) for pod in pods)
        keys = {f"{namespace}/{clean(owner.name)}" for namespace, owner in owners if owner and owner.kind in KINDS}
        listings = cluster.listings.filter(kind__in=KINDS.values()).values("pk")
        rows = SeenObject.objects.filter(listing__in=listings, key__in=bulk.among(keys))
        found = rows.values_list("listing__kind", "key", "owner") if keys else ()
        self._owners = {(kind, key): owner for kind, key, owner in found}

    def of(self, meta: Meta) -> tuple[str, str, bool]:
        """A pod's app, its workload's kind, and whether those are certain. A pod with no workload is its own app."""
        owner, namespace = meta.controller, meta.namespace
        if meta.annotations and meta.annotations.mirror is not None:
            # Each node's copy of a static pod has the node's name at the end of its own.
            name = meta.name.removesuffix(f"-{owner.name}") if owner else meta.name
            return f"{namespace}/{name}", "Node", True
        if owner is None:
            return meta.key, "", True
        key = f"{namespace}/{clean(owner.name)}"
        above = self._owners.get((KINDS[owner.kind], key)) if owner.kind in KINDS else ""
        if above:
            kind, _, name = above.partition("/")
            return f"{namespace}/{name}", kind, True
        if above is None and owner.kind == "ReplicaSet":
            # A Deployment names its ReplicaSet after itself and this label.
            suffix = f"-{(meta.labels or {}).get('pod-template-hash')}"
            if key.endswith(suffix):
                return key.removesuffix(suffix), "Deployment", False
        return key, clean(owner.kind, 64), above is not None


def follow_owners(cluster: Cluster, kind: str, found: Sequence[Object]) -> None:
    """Move to their workload the pods that arrived before their ReplicaSet or Job did."""
    above = {each.metadata.key: each.metadata for each in found if each.metadata.controller}
    controller = next(name for name, plural in KINDS.items() if plural == kind)
    rows = list(cluster.tasks.filter(app__in=bulk.among(above), controller=controller)) if above else []
    batch = changes.Batch()
    for row in rows:
        meta = above[row.app]
        workload_kind, _, name = owner_text(meta).partition("/")
        batch.update(row, app=f"{meta.namespace}/{name}"[:255], controller=workload_kind)
    batch.flush()
    task_index.mark_stale(row.pk for row in rows)
