"""Writes a change and its event together. Every write to a `Tracked` row goes through here."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import Max
from django.utils import timezone

from console.db import bulk
from console.history import journal
from console.models.base import Scope, SealedField, Tracked
from console.models.history import Event
from console.models.retention import expired_through

Row = TypeVar("Row", bound=Tracked)
Diff = dict[str, list[Any] | None]
EventRow = tuple[str, str, int, str, Diff, Scope]
"""Type, kind, object id, name, changes and scope."""

EVENT_ORDER_LOCK = 0x6D6F6F72

current_sync_run: ContextVar[int | None] = ContextVar("current_sync_run", default=None)
current_actor: ContextVar[str] = ContextVar("current_actor", default="")


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that may write events. Keep it short, and call no provider inside it.

    Only one is open at a time. SQLite sees to that itself. On PostgreSQL the lock makes versions commit in order,
    and taking it before any row's lock rules out deadlocks.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                # The timeout keeps a frozen process from holding the one lock for ever.
                cursor.execute(
                    "SELECT set_config('idle_in_transaction_session_timeout', '120s', true), pg_advisory_xact_lock(%s)",
                    [EVENT_ORDER_LOCK],
                )
        yield


def latest_version() -> int:
    return Event.objects.aggregate(latest=Max("version"))["latest"] or expired_through()


def any_since(version: int, kinds: Sequence[str]) -> bool:
    return Event.objects.filter(version__gt=version, kind__in=kinds).exists()


def create(row: Row) -> Row:
    with writing():
        row.save(force_insert=True)
        journal.note_added(row)
        log_events([_event(Event.Type.ADDED, row, {})])
    return row


def update(row: Tracked, **values: Any) -> bool:
    """Set the values, and write those that differ from the stored row. Returns whether any did."""
    with writing():
        # The caller's copy may be older than the row, and an event must say what was really replaced.
        stored = type(row)._default_manager.filter(pk=row.pk).first()
        if stored is None:
            return False
        batch = Batch()
        changed = batch.update(stored, **values)
        batch.flush()
    for name, value in values.items():
        setattr(row, name, value)
    return changed


def delete(row: Tracked) -> None:
    """Remove a row for good. What has merely gone from its source gets `gone_at` instead."""
    with writing():
        log_events([deletion_event(row)])
        row.delete()


def deletion_event(row: Tracked) -> EventRow:
    journal.note_deleted(row)
    columns = [field.attname for field in row._meta.concrete_fields]
    return _event(Event.Type.DELETED, row, _diff(row, {name: (getattr(row, name), None) for name in columns}))


class Batch:
    """Collects many changes, to be written in a few statements. Use it inside `writing`, on rows read there."""

    def __init__(self) -> None:
        self._added: dict[type[Tracked], list[Tracked]] = defaultdict(list)
        self._updated: dict[tuple[type[Tracked], tuple[str, ...]], list[Tracked]] = defaultdict(list)
        self._events: list[EventRow] = []

    def add(self, row: Tracked) -> None:
        self._added[type(row)].append(row)

    def update(self, row: Tracked, **values: Any) -> bool:
        changed = {}
        for name, value in values.items():
            column = bulk.field_of(type(row), name).attname
            before = getattr(row, column)
            setattr(row, name, value)
            if (after := getattr(row, column)) != before:
                changed[column] = (before, after)
        if changed:
            self._updated[type(row), tuple(changed)].append(row)
            journal.note_changed(row, changed)
        if diff := _diff(row, changed):
            self._events.append(_event(Event.Type.MODIFIED, row, diff))
        return bool(changed)

    def flush(self) -> Counter[str]:
        """Write what was collected, and count it as "tasks added", "nodes changed", "volumes gone" and so on."""
        added = []
        for rows in self._added.values():
            bulk.create(rows)
            added += [_event(Event.Type.ADDED, row, {}) for row in rows]
        for (_, columns), rows in self._updated.items():
            bulk.update(rows, columns)
        events = added + self._events
        log_events(events)
        self._added.clear()
        self._updated.clear()
        self._events = []
        return Counter(f"{kind} {_verb(type_, diff)}" for type_, kind, _, _, diff, _ in events)


def log_events(events: Sequence[EventRow]) -> None:
    """For writers that make their own SQL. Call it inside `writing`, with the change."""
    if not events:
        return
    assert connection.in_atomic_block, "events are written inside changes.writing()"
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    common = (now, current_actor.get(), current_sync_run.get())
    bulk.append(
        Event,
        ("at", "actor", "sync_run_id", "type", "kind", "object_id", "name", "changes", *Scope._fields),
        [
            (*common, str(type_), kind, pk, name[:255], json.dumps(diff, default=str) if diff else "{}", *scope)
            for type_, kind, pk, name, diff, scope in events
        ],
    )


def _event(type_: str, row: Tracked, diff: Diff) -> EventRow:
    return type_, row.KIND, row.pk, str(row), diff, row.scope()


def _diff(row: Tracked, changed: dict[str, tuple[Any, Any]]) -> Diff:
    return {
        column: None if _is_opaque(row, column) else list(values)
        for column, values in changed.items()
        if column not in row.QUIET
    }


def _is_opaque(row: Tracked, column: str) -> bool:
    return column in row.OPAQUE or isinstance(bulk.field_of(type(row), column), SealedField)


def _verb(type_: str, diff: Diff) -> str:
    if type_ == Event.Type.ADDED:
        return "added"
    gone = diff.get("gone_at")
    return "gone" if gone and gone[1] else "changed"
