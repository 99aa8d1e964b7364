"""PostgreSQL's quickest ways to write many rows, for `console.db.bulk`."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, models

MANY_ROWS = 100

Field = models.Field[Any, Any]
Columns = Sequence[Sequence[Any]]
"""The values of some rows, field by field."""


def copy_rows(model: type[models.Model], fields: Sequence[Field], parts: Iterable[Columns]) -> None:
    """Insert rows with COPY, from parts that each hold a list of values for every column.

    It uses the text format, so that the server stores each part while the next is being made. In binary it would wait
    for 1,000 rows first.
    """
    types, count = [_unsized(field) for field in fields], 0
    statement = f"COPY {model._meta.db_table} ({_names(fields)}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        copy.set_types(["text" if name == "jsonb" else name for name in types])
        for columns in parts:
            count += len(columns[0])
            for row in zip(*columns, strict=True):
                copy.write_row(row)
    if count >= MANY_ROWS:
        _refresh_statistics(model)
        _reveal_new_parent(model, fields, columns)


def update_rows(model: type[models.Model], fields: Sequence[Field], columns: Columns) -> None:
    """Update many rows in one statement. The last field is the primary key."""
    table = model._meta.db_table
    *assignments, condition = (
        f"{_names([field])} = (new->>{place})::{_unsized(field)}" for place, field in enumerate(fields)
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} SET {', '.join(assignments)} FROM jsonb_array_elements(%s::jsonb) new WHERE {condition}",
            [json.dumps(list(zip(*columns, strict=True)), default=str)],
        )


def _unsized(field: Field) -> str:
    """The field's column type without its length, since a cast to `varchar(45)` would cut a text silently."""
    return str(field.db_type(connection)).partition("(")[0]


def _names(fields: Sequence[Field]) -> str:
    return ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)


def _refresh_statistics(model: type[models.Model]) -> None:
    """Run a quick ANALYZE if the table has more than tripled in size since its statistics were taken.

    The planner takes a table to be small until autovacuum has analysed it, and so would scan it for each batch.
    """
    table, pages = model._meta.db_table, "pg_relation_size(oid) / current_setting('block_size')::int"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {pages} > 3 * relpages FROM pg_class WHERE oid = %s::regclass", [table])
        if cursor.fetchone()[0]:
            _analyze(model, [one for one in model._meta.concrete_fields if not isinstance(one, models.JSONField)])


def _reveal_new_parent(model: type[models.Model], fields: Sequence[Field], columns: Columns) -> None:
    """Run a quick ANALYZE if these rows share a parent, such as a cluster, that the planner thinks has far fewer.

    It takes a second cluster to have one row, and so would compare each of its rows with each name of a batch.
    """
    field, values = next((pair for pair in zip(fields, columns, strict=True) if pair[0].is_relation), (None, ()))
    if field is None or len(set(values)) != 1 or values[0] is None:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            f"EXPLAIN (FORMAT JSON) SELECT FROM {model._meta.db_table} WHERE {_names([field])} = %s", [values[0]]
        )
        expected = cursor.fetchone()[0][0]["Plan"]["Plan Rows"]
    if expected < len(values) / 2:
        _analyze(model, [field])


def _analyze(model: type[models.Model], fields: Sequence[Field]) -> None:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        # A small sample. Naming the columns leaves autovacuum's thorough look still due.
        cursor.execute(f"SET LOCAL default_statistics_target = 10; ANALYZE (SKIP_LOCKED) {table} ({_names(fields)})")
