"""The tables that a backup holds, as they were at a given release."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader

FORMAT = "moorage backup 1"
# They speak of processes that a restored installation does not have, or of an earlier restore.
LEFT_OUT = ("heartbeat", "probe", "restorehold")
AUDIT_TABLE = "console_auditentry"


def models_at(migrations: Sequence[str]) -> dict[str, Any]:
    """The models as they were after these migrations, by table name.

    A backup is often made just before an upgrade, and restored after one.
    """
    state = MigrationLoader(None).project_state([("console", name) for name in migrations])
    models = state.apps.get_app_config("console").get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.model_name not in LEFT_OUT}


def last_id(model: Any) -> int | None:
    """The highest id ever given out. History outlives its rows, so no id may come round again."""
    if model._meta.auto_field is None:
        return None
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(query, [table, model._meta.pk.column])
        found: int | None = cursor.fetchone()[0]
    return found or None


def set_last_id(model: Any, last: int) -> None:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, model._meta.pk.column, last])
