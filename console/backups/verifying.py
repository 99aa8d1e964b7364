"""Proves that a backup restores, by restoring it into a database that is then thrown away."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.loader import MigrationLoader
from django.db.utils import ConnectionHandler

from console.backups import database, keys, restoring, tables
from console.backups.reading import Backup, Table
from console.crypto import sealing
from console.errors import Refused, SettingError
from console.history.audit import SYSTEM

# SQLite keeps a database with no name in a private temporary file, which it unlinks at once. So even a kill leaves
# nothing behind.
_SCRATCH = {"ENGINE": "django.db.backends.sqlite3", "NAME": "file:", "OPTIONS": {"timeout": 5}}


@dataclass(frozen=True)
class Verified:
    rows: int
    tables: int
    secrets: int
    migrations: int
    """How many were needed to bring it up to this release."""


def verify_backup(backup: Backup) -> Verified:
    """Restore a backup, compare it, upgrade it and open its secrets. The console's own database is never opened."""
    backup.verify(check_key=False)
    with _scratch_database(), _naming_the_cause(backup):
        restoring.load_rows(backup)
        rows = _compare(backup)
        before = len(backup.migrations)
        database.run_migrations()
        connection.check_constraints()
        _read_every_row()
        secrets = _open_secrets()
        restoring.mark_restored(backup, SYSTEM, {}, release=False)
        migrations = len(database.applied_migrations(MigrationLoader(connection))) - before
    return Verified(rows, len(backup.models), secrets, migrations)


@contextmanager
def _scratch_database() -> Iterator[None]:
    """Stand in for the console's database, in this thread alone."""
    real = connections[DEFAULT_DB_ALIAS]
    scratch = connections[DEFAULT_DB_ALIAS] = ConnectionHandler({DEFAULT_DB_ALIAS: dict(_SCRATCH)})[DEFAULT_DB_ALIAS]
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = real
        scratch.close()


@contextmanager
def _naming_the_cause(backup: Backup) -> Iterator[None]:
    try:
        yield
    except (Refused, SettingError):
        raise
    except Exception as error:  # rows that were tampered with can fail in any way, in any migration
        cause = " ".join(str(error).split())[:300]
        if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise Refused(
                f"{backup.path} could not be tried: {cause}. Point TMPDIR at a folder with more room."
            ) from None
        raise Refused(f"{backup.path} does not restore: {type(error).__name__}: {cause}") from None


def _compare(backup: Backup) -> int:
    """Check that every value came back as the file has it, and no id counter lower. Returns the number of rows."""
    described: dict[str, Table] = {}
    sums: Counter[str] = Counter()
    count = 0
    for table, rows in backup.batches():
        described[name := table.model._meta.db_table] = table
        sums[name] += _sum_of(rows)
        count += len(rows)
    if missing := backup.models.keys() - described.keys():
        raise Refused(f"{backup.path} lacks the table {min(missing)}.")
    for name, table in described.items():
        stored = table.model._base_manager.values_list(*(field.attname for field in table.fields))
        if _sum_of(stored.iterator()) != sums[name] or (tables.last_id(table.model) or 0) < (table.last_id or 0):
            raise Refused(f"{backup.path} does not restore: the table {name} came back with other values.")
    return count


def _sum_of(rows: Iterable[Any]) -> int:
    """A digest that does not depend on the rows' order, which differs between databases."""
    return sum(int.from_bytes(hashlib.sha256(msgspec.json.encode(row)).digest()) for row in rows)


def _read_every_row() -> None:
    for model in apps.get_app_config("console").get_models():
        for _ in model._base_manager.values_list().iterator():
            pass


def _open_secrets() -> int:
    sealed = list(keys.sealed_values())
    # Asking for the keys would make a new file, which could then be taken for the lost one.
    if sealed and not (settings.ENCRYPTION_KEYS or settings.ENCRYPTION_KEY_FILE.exists()):
        raise SettingError(f"The backup's credentials need their key. Put it in {sealing.key_source()}.")
    if shut := [value for value in sealed if not sealing.opens(value.text)]:
        first = f"{shut[0].model._meta.verbose_name} {shut[0].model._base_manager.get(pk=shut[0].pk)}"
        raise sealing.WrongKey(f"{len(shut):,} of the backup's {len(sealed):,} secrets, such as that of the {first},")
    return len(sealed)
