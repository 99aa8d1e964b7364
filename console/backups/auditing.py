"""Audits a backup, which is often made just before an upgrade, and so on the tables of an earlier release."""

from django.db import connection
from django.db.migrations.loader import MigrationLoader

from console.backups import database, tables
from console.history import audit, changes
from console.rights import Actor
from providers.text import clean


def record_backup(actor: Actor, where: str, detail: str) -> None:
    if not database.pending_migrations():
        audit.record(actor, "backup", detail=detail, values={"file": [None, clean(where, 1000)]})
        return
    entries = tables.models_at(database.applied_migrations(MigrationLoader(connection)))[tables.AUDIT_TABLE]
    with changes.writing():
        entries._base_manager.create(actor=clean(actor.name, 150), via=actor.via, action="backup", detail=detail)
