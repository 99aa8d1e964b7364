"""Which cluster and cloud a row belongs to, also where no column says so.

What is in a cloud belongs to the clusters that use it. What none uses concerns every cluster on that cloud, so that
narrowing to a cluster never hides a spare volume or a stray server.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, Model, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from console.kinds.filters import Filter, follow
from console.models.clouds import Cloud
from console.models.cluster_paths import USED_THROUGH
from console.models.clusters import Cluster
from console.models.hiding import SOURCE_LINKS
from console.models.operations import Operation
from console.words import some_of


@dataclass(frozen=True)
class Sources:
    clusters: list[str] = field(default_factory=list)
    clouds: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.clusters or self.clouds)

    def __str__(self) -> str:
        """Such as "cluster west, cloud metro"."""
        groups = (("cluster", self.clusters), ("cloud", self.clouds))
        return ", ".join(f"{noun}{'s' * (len(names) > 1)} {some_of(names)}" for noun, names in groups if names)


def has_indirect_clusters(model: type[Model]) -> bool:
    return model in USED_THROUGH


def with_source_names(model: type[Model]) -> dict[str, Any]:
    """For a kind that is in a cloud, the annotations `cloud_name` and `cluster_name`: the first, if it has several."""
    if not has_indirect_clusters(model):
        return {}
    row = model._base_manager.filter(pk=OuterRef("pk"))
    paths = ["cluster"] * hasattr(model, "cluster") + [*USED_THROUGH[model]]
    firsts = (Subquery(_names(row, "cluster", path).values("source_name")[:1]) for path in paths)
    return {"cluster_name": Coalesce(*firsts, Value("")), "cloud_name": Coalesce("cloud__name", Value(""))}


def sources_by_row(model: type[Model], pks: Collection[int]) -> dict[int, Sources]:
    """The sources of each of these rows, in one query. A row with none gives an empty answer."""
    rows = model._base_manager.filter(pk__in=list(pks))
    parts = [_names(rows, link, link) for link in SOURCE_LINKS if hasattr(model, link)]
    parts += [_names(_with_no_cluster(rows), "cluster", path) for path in USED_THROUGH.get(model, ())]
    found: dict[int, Sources] = defaultdict(Sources)
    for pk, link, name in sorted(parts[0].union(*parts[1:])) if parts and pks else ():
        # A source that is being removed is stored as `ID~NAME`.
        getattr(found[pk], f"{link}s").append(name.rpartition("~")[2])
    return found


def sources_of(model: type[Model], pks: Collection[int]) -> Sources:
    """The sources of these rows, taken together."""
    found = sources_by_row(model, pks).values()
    clusters, clouds = {n for each in found for n in each.clusters}, {n for each in found for n in each.clouds}
    return Sources(sorted(clusters), sorted(clouds))


def placed(row: Model) -> str:
    """A row's name, with its sources wherever another could have a namesake: "data-01 (cluster west)"."""
    several = Cluster.objects.count() > 1 or Cloud.objects.count() > 1
    return f"{row} ({sources})" if several and (sources := sources_of(type(row), [row.pk])) else str(row)


def cluster_filter(model: type[Model], own: str) -> Filter:
    """The filter `cluster` of a kind that is in a cloud. `own` says which rows are a cluster's own."""
    help_text = f"{own}, and those of its cloud that belong to no cluster."
    if model is Operation:
        return Filter("cluster", lambda name: _concerning(model, name), _operation_concerns, help=help_text)
    return Filter("cluster", lambda name: _concerning(model, name), None, help=f"{help_text} A watch cannot use this.")


def _concerning(model: type[Model], name: str) -> Q:
    rows = _with_no_cluster(model._base_manager.all())
    on_its_cloud = rows.filter(cloud__in=Cluster.objects.filter(name=name).exclude(cloud=None).values("cloud"))
    own = Q(cluster__in=Cluster.objects.filter(name=name)) if hasattr(model, "cluster") else Q()
    unused = on_its_cloud
    for path in USED_THROUGH[model]:
        own |= Q(pk__in=rows.filter(**{f"{path}__name": name}).values("pk"))
        unused = unused.exclude(pk__in=on_its_cloud.filter(**{f"{path}__isnull": False}).values("pk"))
    return own | Q(pk__in=unused.values("pk"))


def _operation_concerns(operation: Operation, name: str) -> bool:
    """One that names no cluster is judged by who uses its node or volume now, since no event of its own says that."""
    if operation.cluster_id:
        return bool(follow(operation, "cluster__name") == name)
    if clusters := sources_of(Operation, [operation.pk]).clusters:
        return name in clusters
    return bool(operation.cloud_id) and Cluster.objects.filter(name=name, cloud=operation.cloud_id).exists()


def _with_no_cluster(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(cluster=None) if hasattr(rows.model, "cluster") else rows


def _names(rows: QuerySet[Any], link: str, path: str) -> QuerySet[Any, Any]:
    named = rows.annotate(link=Value(link), source_name=F(f"{path}__name")).filter(source_name__isnull=False)
    names: QuerySet[Any, Any] = named.order_by().values_list("pk", "link", "source_name")
    return names
