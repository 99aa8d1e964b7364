"""Writes and finds many rows at a fraction of the ORM's cost, which goes on checking each value.

Call the writers inside `changes.writing`, which keeps other writers from taking ids in between.
"""

import gc
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.db.models.expressions import RawSQL

from console.db.json_text import json_text
from console.db.postgresql import loading
from console.db.postgresql.loading import Columns, Field

T = TypeVar("T")

PART_SIZE = 150
_RARELY = 200_000  # new objects between garbage collections
SQLITE_VALUES = 999  # the most that every build takes in one statement
# Values of these types need no preparing for these columns.
_PLAIN = {"CharField": str, "TextField": str, "FloatField": float, "BooleanField": bool, "ForeignKey": int}


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def among(values: Collection[str]) -> RawSQL:
    """For `column__in=`: sends the texts as one parameter."""
    function = "json_array_elements_text(%s::json)" if connection.vendor == "postgresql" else "json_each(%s)"
    return RawSQL(f"SELECT value FROM {function}", [json.dumps(list(values))])


class Joined(models.Aggregate):
    """A group's values as one text, with commas between them."""

    function = "STRING_AGG"
    template = "%(function)s(%(expressions)s::text, ',')"
    output_field = models.TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="GROUP_CONCAT(%(expressions)s)", **context)


def append(model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Insert rows whose ids are not needed. Values must be as the database driver takes them, and JSON as text."""
    if rows:
        _append(
            model,
            [field_of(model, name) for name in names],
            (list(zip(*some, strict=True)) for some in batches(rows, PART_SIZE)),
        )


def insert(model: type[models.Model], items: Sequence[T], row_of: Callable[[T], Mapping[str, Any]]) -> list[int]:
    """Insert a row for each item, and return the new ids in order.

    `row_of` must make no query, and give the same keys each time, values of the right types, and times in UTC.
    """

    def columns(fields: Sequence[Field], some: Sequence[T]) -> Columns:
        rows = list(map(row_of, some))
        given = dict(zip(rows[0], zip(*map(itemgetter(*rows[0]), rows), strict=True), strict=True))
        return [_from_plain(field, given.get(field.attname) or [field.get_default()] * len(rows)) for field in fields]

    return _insert(model, items, columns) if items else []


def create(rows: Sequence[models.Model]) -> None:
    """Insert new rows of one model, and give each its id, as `bulk_create` does at a greater cost."""
    model = type(rows[0])
    for link in (field for field in model._meta.concrete_fields if isinstance(field, models.ForeignKey)):
        for row in rows:
            # The related row may have had no id yet when it was assigned.
            if getattr(row, link.attname) is None and (related := getattr(row, link.name)):
                setattr(row, link.name, related)
    pks = _insert(model, rows, lambda fields, some: [_from_models(field, some, adding=True) for field in fields])
    for row, pk in zip(rows, pks, strict=True):
        row.pk, row._state.adding, row._state.db = pk, False, DEFAULT_DB_ALIAS


def update(rows: Sequence[models.Model], names: Sequence[str]) -> None:
    """Write the named fields of many rows.

    It replaces Django's `bulk_update`, which builds a CASE for each column and costs many times as much.
    """
    model = type(rows[0])
    # A row that is listed twice is written as it last stood.
    rows = list({row.pk: row for row in rows}.values())
    fields = [field_of(model, name) for name in (*names, model._meta.pk.name)]
    _update(model, fields, [_from_models(field, rows, adding=False) for field in fields])


def overwrite(model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Write the named fields from rows of values, each with its id at the end. Values must be as for `append`."""
    if rows:
        _update(model, [field_of(model, name) for name in (*names, model._meta.pk.name)], list(zip(*rows, strict=True)))


def _update(model: type[models.Model], fields: Sequence[Field], columns: Columns) -> None:
    if connection.vendor == "postgresql":
        loading.update_rows(model, fields, columns)
        return
    *assignments, condition = (f'"{field.column}" = %s' for field in fields)
    with connection.cursor() as cursor:
        statement = f"UPDATE {model._meta.db_table} SET {', '.join(assignments)} WHERE {condition}"
        cursor.executemany(statement, list(zip(*columns, strict=True)))


@cache
def field_of(model: type[models.Model], name: str) -> Field:
    field = model._meta.get_field(name)
    assert isinstance(field, models.Field)
    return field


def _append(model: type[models.Model], fields: Sequence[Field], parts: Iterable[Columns]) -> None:
    if connection.vendor == "postgresql":
        loading.copy_rows(model, fields, parts)
        return
    names, marks = ", ".join(f'"{field.column}"' for field in fields), f"({', '.join(['%s'] * len(fields))})"
    values = list(chain.from_iterable(row for columns in parts for row in zip(*columns, strict=True)))
    with connection.cursor() as cursor:
        # Many rows to a statement share its cost. OR FAIL spares it a journal: the transaction undoes a failure.
        for count, statements in groupby(batches(values, SQLITE_VALUES // len(fields) * len(fields)), len):
            rows = ", ".join([marks] * (count // len(fields)))
            cursor.executemany(f"INSERT OR FAIL INTO {model._meta.db_table} ({names}) VALUES {rows}", list(statements))


def _insert(
    model: type[models.Model], items: Sequence[T], columns: Callable[[Sequence[Field], Sequence[T]], Columns]
) -> list[int]:
    fields, table = [field for field in model._meta.concrete_fields if not field.primary_key], model._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT COALESCE(MAX(id), 0) FROM {table}")
        (last,) = cursor.fetchone()
        _append(model, fields, (columns(fields, some) for some in batches(items, PART_SIZE)))
        cursor.execute(f"SELECT id FROM {table} WHERE id > %s ORDER BY id", [last])
        return [pk for (pk,) in cursor.fetchall()]


def _from_models(field: Field, rows: Sequence[models.Model], *, adding: bool) -> list[Any]:
    database, plain = connections[DEFAULT_DB_ALIAS], _PLAIN.get(field.get_internal_type())
    values = [field.pre_save(row, adding) for row in rows]
    if isinstance(field, models.JSONField):
        return [None if value is None else json_text(value) for value in values]
    return [v if v is None or type(v) is plain else field.get_db_prep_save(v, database) for v in values]


def _from_plain(field: Field, values: Sequence[Any]) -> Sequence[Any]:
    if isinstance(field, models.JSONField):
        # Many rows share one object, as an app's tasks do their labels.
        distinct = dict(zip(map(id, values), values, strict=True))
        texts = {key: None if value is None else json_text(value) for key, value in distinct.items()}
        return list(map(texts.__getitem__, map(id, values)))
    if isinstance(field, models.DateTimeField) and connection.vendor == "sqlite":
        return list(map(_sqlite_time, values))
    return values


def _sqlite_time(moment: datetime | None) -> str | None:
    return moment.isoformat(" ").removesuffix("+00:00") if moment else None


@contextmanager
def tuned() -> Iterator[None]:
    """Tune Python and SQLite for a job that makes many objects and rows.

    The garbage collector runs rarely, and SQLite gets a cache large enough to keep indexes in memory.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_RARELY, *thresholds[1:])
    try:
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA cache_size = -16384")  # in KiB, and taken only as needed
                cursor.execute("PRAGMA wal_autocheckpoint = 8000")  # in pages
        yield
    finally:
        if thresholds[0] != _RARELY:  # or another thread's job set it, and puts it back
            gc.set_threshold(*thresholds)
