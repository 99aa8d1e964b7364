"""Writes rows as JSON, CSV or a table, a piece at a time."""

import csv
import io
import json
import re
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from django.db.models import QuerySet

from console.db.bulk import batches
from console.kinds.base import Kind

Record = Mapping[str, Any]

CHUNK_ROWS = 1000
TABLE_COLUMNS = 8
TABLE_CELL_WIDTH = 60
_TABLE_IN_MEMORY = 2**20
# Spreadsheets run a cell that begins with one of these, even after white space.
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def field_names(kind: Kind) -> list[str]:
    return [field.name for field in kind.fields]


def records(kind: Kind, rows: QuerySet[Any]) -> Iterator[Record]:
    """The rows in their order, each as it is when its turn comes.

    They are read in short queries. A cursor left open for a slow reader would keep SQLite's log from being emptied.
    """
    ids = array("q", rows.prefetch_related(None).values_list("pk", flat=True).iterator(CHUNK_ROWS))
    for some in batches(ids, CHUNK_ROWS):
        by_id = {row.pk: row for row in rows.order_by().filter(pk__in=list(some))}
        yield from (kind.represent(by_id[pk]) for pk in some if pk in by_id)


def as_json(names: Sequence[str], rows: Iterable[Record]) -> Iterator[str]:
    yield "["
    for number, row in enumerate(rows):
        yield (",\n" if number else "\n") + json.dumps({name: row[name] for name in names})
    yield "\n]\n"


def as_csv(names: Sequence[str], rows: Iterable[Record]) -> Iterator[str]:
    yield _csv_line(names)
    for row in rows:
        yield _csv_line([_inert(row[name]) for name in names])


def as_table(names: Sequence[str], rows: Iterable[Record]) -> Iterator[str]:
    """Yield the lines of an aligned text table of the first few fields, for a terminal.

    The widths are known only at the end. Until then the rows wait in a file, and it yields "" for each.
    """
    names = names[:TABLE_COLUMNS]
    widths = [0] * len(names)
    lines = chain([[name.upper() for name in names]], ([_printable(row[name]) for name in names] for row in rows))
    with tempfile.SpooledTemporaryFile(_TABLE_IN_MEMORY, "w+", encoding="utf-8", newline="\n") as waiting:
        for cells in lines:
            widths = [max(width, min(len(cell), TABLE_CELL_WIDTH)) for width, cell in zip(widths, cells, strict=True)]
            waiting.write("\t".join(cells) + "\n")
            yield ""
        waiting.seek(0)
        for line in waiting:
            yield "  ".join(map(str.ljust, line[:-1].split("\t"), widths)).rstrip() + "\n"


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _inert(value: Any) -> str:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else _text(value)


def _printable(value: Any) -> str:
    """A value as text with `?` for each unprintable character, since control characters must not reach a terminal."""
    return "".join(character if character.isprintable() else "?" for character in _text(value)) or "-"


def _csv_line(cells: Sequence[str]) -> str:
    line = io.StringIO()
    # Quoted throughout: where the separator is a semicolon, a bare cell could be split into a formula.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()
