"""Remembers what a use case writes to each row, so that its audit entry can say so without being told."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db.models import Model

Columns = dict[str, tuple[Any, Any]]
"""Each column's value before and after. A row that is added has None before, and one that is deleted None after."""


class Journal:
    def __init__(self) -> None:
        self.rows: dict[tuple[type[Model], int], Columns] = {}

    def add(self, key: tuple[type[Model], int], columns: Columns) -> None:
        known = self.rows.setdefault(key, {})
        known.update({name: (known.get(name, pair)[0], pair[1]) for name, pair in columns.items()})


_current: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def keeping() -> Iterator[Journal]:
    """Note the writes inside. What nobody takes out passes to the journal around it, unless the block fails."""
    outer, journal = _current.get(), Journal()
    token = _current.set(journal)
    try:
        yield journal
    finally:
        _current.reset(token)
    if outer:
        for key, columns in journal.rows.items():
            outer.add(key, columns)


def note_changed(row: Model, columns: Columns) -> None:
    if columns and (journal := _current.get()):
        journal.add((type(row), row.pk), columns)


def note_added(row: Model) -> None:
    if _current.get():
        note_changed(row, {name: (None, value) for name, value in _values(row)})


def note_deleted(row: Model) -> None:
    if _current.get():
        note_changed(row, {name: (value, None) for name, value in _values(row)})


def _values(row: Model) -> Iterator[tuple[str, Any]]:
    """The columns that hold something."""
    for field in row._meta.concrete_fields:
        if (value := getattr(row, field.attname)) not in (None, "", [], {}) and not field.primary_key:
            yield field.attname, value
