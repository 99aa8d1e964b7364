"""Reads a backup file, and says plainly when it is not one or not whole."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from django.core.exceptions import FieldDoesNotExist

from console.backups import database, tables
from console.crypto import sealing
from console.errors import Refused
from console.models.base import SealedField


@dataclass(frozen=True)
class Table:
    model: Any
    fields: list[Any]
    last_id: int | None


class Backup:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            header = next(self._values(), None)
        except OSError as error:
            raise Refused(f"{path} cannot be read: {error.strerror}.") from None
        if not (isinstance(header, dict) and str(header.get("format")).startswith("moorage backup")):
            raise Refused(f"{path} is not a Moorage backup.")
        if header["format"] != tables.FORMAT:
            raise Refused(f"{path} was made by a newer release of Moorage. Install that release.")
        try:
            self.migrations: list[str] = msgspec.convert(
                header["migrations"], Annotated[list[str], msgspec.Meta(min_length=1)]
            )
            self.made_at: str = header["at"]
            datetime.fromisoformat(self.made_at)
        except (KeyError, TypeError, ValueError, msgspec.ValidationError):
            raise self._damaged() from None
        self.has_checksum = "has_checksum" in header
        """False for a backup of release 1."""
        database.require_known(self.migrations, "The backup")
        self.models = tables.models_at(self.migrations)

    def verify(self, check_key: bool) -> None:
        """Read it all, so that a fault shows before anything is touched."""
        for table, rows in self.batches():
            sealed = [index for index, field in enumerate(table.fields) if isinstance(field, SealedField)]
            if check_key and not all(sealing.opens(row[index]) for row in rows for index in sealed):
                raise sealing.WrongKey("The backup's credentials")

    def batches(self) -> Iterator[tuple[Table, list[list[Any]]]]:
        """Yield the backup's rows in batches, each with its table.

        Each table comes at least once, first with no rows.
        """
        values, ended, checked = self._values(), False, False
        next(values)
        table = None
        try:
            for value in values:
                if isinstance(value, list) and table and all(len(row) == len(table.fields) for row in value):
                    checked = ended = False
                    yield table, value
                elif not (ended := value == {"end": True}):
                    model = self.models[value["table"]]
                    table = Table(model, [model._meta.get_field(name) for name in value["columns"]], value["last_id"])
                    checked = "sha256" in value
                    yield table, []
        except (LookupError, TypeError, FieldDoesNotExist):
            ended = False
        if not ended:
            raise self._damaged()
        if self.has_checksum and not checked:
            raise self._altered()

    def _values(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            # A browser may have unpacked it on the way.
            lines = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            try:
                if lines.peek(1).startswith(b"{"):
                    checksum = hashlib.sha256()
                    for line in lines:
                        value = msgspec.json.decode(line)
                        if isinstance(value, dict) and value.get("sha256", actual := checksum.hexdigest()) != actual:
                            raise self._altered()
                        checksum.update(line)
                        yield value
            except (EOFError, gzip.BadGzipFile, zlib.error, ValueError, RecursionError):
                raise self._damaged() from None

    def _damaged(self) -> Refused:
        return Refused(f"{self.path} is damaged, cut short, or not a Moorage backup. Nothing was changed.")

    def _altered(self) -> Refused:
        return Refused(
            f"{self.path} was altered after it was written: its checksum does not match. Nothing was changed."
        )
