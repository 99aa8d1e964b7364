"""Replaces the database's contents with a backup's: wholly, or not at all."""

import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Max
from django.utils import timezone

from console.backups import database, keys, tables
from console.backups.reading import Backup, Table
from console.backups.writing import write_backup
from console.errors import Conflict, SettingError
from console.history import audit, changes
from console.models.heartbeats import BACKUP, BEAT_EVERY, Heartbeat
from console.models.restores import RestoreHold
from console.models.tokens import Token
from console.models.users import Role
from console.rights import Actor, require
from providers.text import clean


def restore(
    backup: Backup, actor: Actor, *, replace: bool = False, forget_credentials: bool = False, release: bool = False
) -> Path | None:
    """Load a backup into the database. Unless `release` is given, the console is then held: see `RestoreHold`.

    Returns the path of a copy of the data that it replaced, or None if the database was empty.
    """
    require(actor, Role.ADMIN)
    backup.verify(check_key=not forget_credentials)
    with database.migrating(), _stopped():
        in_use = _in_use()
        if in_use and not replace:
            raise Conflict("The database is not empty. Add --replace to overwrite it; a copy of it is kept.")
        revoked = _revoked_tokens() if in_use else {}
        kept: Path = settings.HOME / f"before-restore-{timezone.now():%Y%m%dT%H%M%S.%f}"
        if connection.vendor == "sqlite":
            kept = Path(f"{kept}.sqlite3")
            target = _new_sqlite_file(kept if in_use else None)
        else:
            kept = Path(f"{kept}.backup.gz")
            target = _emptied_postgresql(kept if in_use else None)
        with target:
            load_rows(backup)
            database.run_migrations()
            if forget_credentials:
                keys.forget_unreadable(actor)
            mark_restored(backup, actor, revoked, release=release)
    return kept if in_use else None


def mark_restored(backup: Backup, actor: Actor, revoked: dict[str, datetime | None], *, release: bool) -> None:
    """Audit the restore, revoke again the tokens with these digests and, without `release`, hold the console."""
    with audit.acting(actor):
        detail = f"From a backup made at {backup.made_at}.{' Released at once.' if release else ''}"
        audit.record(actor, "restore", detail=detail, values={"file": [None, clean(str(backup.path.absolute()), 1000)]})
        for token in Token.objects.filter(revoked_at=None):
            changes.update(token, revoked_at=revoked.get(token.digest))
        if not release:
            last_token_id = Token.objects.aggregate(last=Max("pk"))["last"] or 0
            RestoreHold.objects.create(backup_made_at=backup.made_at, last_token_id=last_token_id)


@contextmanager
def _stopped() -> Iterator[None]:
    with (settings.HOME / "up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Moorage is running from {settings.HOME}. Stop it first.") from None
        # Parts that were started one by one hold no lock.
        if alive := _living_parts():
            raise Conflict(f"Moorage is using this database ({', '.join(alive)}). Stop it first.")
        yield


def _living_parts() -> list[str]:
    """The names of the console's processes that are still running, going by their heartbeats.

    One that was stopped a moment ago looks alive too, so this waits to see whether it beats again.
    """
    parts = Heartbeat.objects.exclude(component=BACKUP)
    try:
        newest = parts.aggregate(at=Max("seen_at"))["at"]
    except DatabaseError:  # new, or damaged
        return []
    if newest is None:
        return []
    time.sleep(2 * BEAT_EVERY.seconds - min(max((timezone.now() - newest).total_seconds(), 0), 2 * BEAT_EVERY.seconds))
    return list(parts.filter(seen_at__gt=newest).values_list("component", flat=True))


def _revoked_tokens() -> dict[str, datetime | None]:
    """When each token was revoked, by its digest, as far as the database that is being replaced can still tell."""
    try:
        return dict(Token.objects.exclude(revoked_at=None).values_list("digest", "revoked_at"))
    except DatabaseError:
        return {}


def _in_use() -> bool:
    try:
        migrations = database.applied_migrations(MigrationLoader(connection))
        database.require_known(migrations, "The database")
        return bool(migrations) and any(model._base_manager.exists() for model in tables.models_at(migrations).values())
    except (DatabaseError, SettingError):
        # A damaged or newer SQLite file is just what a restore is for, and can be set aside unread.
        if connection.vendor == "sqlite":
            return True
        raise


@contextmanager
def _new_sqlite_file(kept: Path | None) -> Iterator[None]:
    """Work in a file beside the real one, and swap them at the end."""
    name = connection.settings_dict["NAME"]
    real = Path(name).resolve()
    with tempfile.TemporaryDirectory(dir=real.parent, prefix=".restoring-") as folder:
        draft = Path(folder, "draft.sqlite3")
        draft.touch(0o600)
        connection.close()
        connection.settings_dict["NAME"] = draft
        try:
            database.ready_sqlite()
            yield
        finally:
            connection.close()
            connection.settings_dict["NAME"] = name
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                if kept:
                    shutil.move(f"{real}{ending}", f"{kept}{ending}")
                else:
                    Path(f"{real}{ending}").unlink()
        draft.replace(real)


@contextmanager
def _emptied_postgresql(kept: Path | None) -> Iterator[None]:
    if kept:
        write_backup(kept)
    ours = {*connection.introspection.django_table_names(), "django_migrations"}
    with transaction.atomic():
        with connection.cursor() as cursor:
            for table in connection.introspection.table_names():
                if table in ours or table.startswith("console_"):
                    cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)} CASCADE")
        yield


def load_rows(backup: Backup) -> None:
    """Fill an empty database, which is then as it was in the backup's release."""
    database.run_migrations("console", backup.migrations[-1])
    last_ids = {}
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:  # migrating in this transaction made some immediate
                cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for table, rows in backup.batches():
            last_ids[table.model] = table.last_id
            _insert(table, rows)
        for model, last in last_ids.items():
            if last:
                tables.set_last_id(model, last)
        connection.check_constraints()


def _insert(table: Table, rows: list[list[Any]]) -> None:
    target = connections[DEFAULT_DB_ALIAS]
    quote = target.ops.quote_name
    columns = ", ".join(quote(field.column) for field in table.fields)
    marks = ", ".join(["%s"] * len(table.fields))
    values = [
        [field.get_db_prep_save(field.to_python(value), target) for field, value in zip(table.fields, row, strict=True)]
        for row in rows
    ]
    if values:
        with target.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {quote(table.model._meta.db_table)} ({columns}) VALUES ({marks})", values)
