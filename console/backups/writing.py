"""Writes a backup of one moment, while the console goes on running."""

import gzip
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from console import VERSION
from console.backups import database, tables
from console.errors import Conflict, Refused

ROWS_PER_LINE = 500


def write_backup(path: Path) -> int:
    """Write a compressed backup of the database to `path`, and return the number of rows.

    The file appears whole or not at all, readable by its owner alone.
    """
    _require_free(path)
    if not path.parent.is_dir():
        raise Refused(f"There is no folder {path.parent}.")
    count = 0
    # It is renamed into place, since the shares that backups go to often have no hard links.
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".moorage-backup-")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=draft) as packed, _one_moment():
                checksum = hashlib.sha256()
                for value in _contents(checksum.hexdigest):
                    packed.write(line := msgspec.json.encode(value) + b"\n")
                    checksum.update(line)
                    count += len(value) if isinstance(value, list) else 0
            draft.flush()
            os.fsync(descriptor)
        _require_free(path)
        Path(name).rename(path)
    finally:
        Path(name).unlink(missing_ok=True)
    return count


def _require_free(path: Path) -> None:
    if path.exists():
        raise Conflict(f"{path} already exists. Choose another name.")


@contextmanager
def _one_moment() -> Iterator[None]:
    """Read from one consistent snapshot of the database.

    It does not use `atomic`, which on SQLite would keep every writer waiting.
    """
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _contents(checksum_so_far: Callable[[], str]) -> Iterator[Any]:
    migrations = database.applied_migrations(MigrationLoader(connection))
    database.require_known(migrations, "The database")
    header = {"format": tables.FORMAT, "release": VERSION, "at": timezone.now(), "migrations": migrations}
    yield header | {"has_checksum": True}
    described = {}
    for table, model in tables.models_at(migrations).items():
        columns = [field.attname for field in model._meta.concrete_fields]
        described[table] = {"table": table, "columns": columns, "last_id": tables.last_id(model)}
        yield described[table]
        key = columns.index(model._meta.pk.attname)
        rows = rest = model._base_manager.order_by("pk").values_list(*columns)
        while some := list(rest[:ROWS_PER_LINE]):
            yield some
            rest = rows.filter(pk__gt=some[-1][key])
    # It rides on a repeated description, which release 1 passes over: that must still read a backup made to go back.
    yield described[tables.AUDIT_TABLE] | {"sha256": checksum_so_far()}
    yield {"end": True}
