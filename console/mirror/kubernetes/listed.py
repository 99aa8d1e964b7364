"""Writes the rows of the kinds that have no page, and notes what must be derived again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from console.db import bulk
from console.mirror.kubernetes.kind import Gone
from console.models.clusters import Cluster
from console.models.kubernetes_objects import Ingredient, Listed, Outdated
from providers.kubernetes.wire import Object

Row = TypeVar("Row", bound=Listed)
Columns = dict[str, Any]


def write(
    model: type[Row], cluster: Cluster, found: Mapping[str, Columns], gone: Iterable[str], **scope: str
) -> list[tuple[Row | None, Row | None]]:
    """Store the columns of each object by its key, and delete those that have gone.

    Returns each row that changed as it was and as it is, with None for no row.
    """
    keys = {*found, *gone}
    namespaces, names = ({key.rpartition("/")[part] for key in keys} for part in (0, 2))
    near = model._default_manager.filter(cluster=cluster, name__in=bulk.among(names), **scope)
    stored = {str(row): row for row in near.filter(namespace__in=bulk.among(namespaces))}
    changed: list[tuple[Row | None, Row | None]] = []
    updated = defaultdict(list)
    for key in sorted(keys):
        old, values = stored.get(key), found.get(key)
        if values is None:
            changed += [(old, None)] if old else []
        elif old is None or any(getattr(old, column) != value for column, value in values.items()):
            namespace, _, name = key.rpartition("/")
            new = model(pk=old and old.pk, cluster_id=cluster.pk, namespace=namespace, name=name, **scope, **values)
            changed.append((old, new))
            updated[tuple(values) if old else ()].append(new)
    for some in bulk.batches([old.pk for old, new in changed if old and not new], 900):
        model._default_manager.filter(pk__in=some).delete()
    for columns, rows in updated.items():
        bulk.update(rows, columns) if columns else bulk.create(rows)
    return changed


def write_ingredients(
    cluster: Cluster, kind: str, found: Iterable[tuple[Object, str, object]], gone: Sequence[Gone[Any]]
) -> set[str]:
    """Store each object's record under the name of what it is about. Returns the subjects of those that changed."""
    columns = {
        item.metadata.key: {
            "subject": f"{item.metadata.namespace}/{about}",
            "record": msgspec.json.encode(record).decode(),
        }
        for item, about, record in found
    }
    changed = write(Ingredient, cluster, columns, (each.key for each in gone), kind=kind)
    return {row.subject for pair in changed for row in pair if row}


def note_outdated(cluster: Cluster, what: Outdated.What, keys: Collection[str]) -> None:
    rows = [Outdated(cluster_id=cluster.pk, what=what, key=key) for key in keys if key]
    Outdated.objects.bulk_create(rows, ignore_conflicts=True)
