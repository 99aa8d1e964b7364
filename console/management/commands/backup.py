import shutil
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import Error as DatabaseFailure
from django.utils import timezone

from console.backups import database
from console.backups.writing import write_backup
from console.crypto import sealing
from console.db import failures
from console.errors import Refused
from console.management.base import MoorageCommand
from console.models.heartbeats import BACKUP, beat_heart


class Command(MoorageCommand):
    help = "Write the database to one file, which SQLite or PostgreSQL can restore."

    def add_arguments(self, parser: CommandParser) -> None:
        where = "a new file, a folder, or - for standard output; default: ."
        parser.add_argument("file", nargs="?", default=".", metavar="FILE", help=where)

    def handle(self, *, file: str, **_: Any) -> None:
        if file == "-" and self.raw_stdout.isatty():
            raise Refused("A backup is not text. Send it to a pipe or a file, or name a file in place of -.")
        with database.migrating():
            if not database.has_tables():
                raise Refused("There is nothing to back up: the database is new. Check MOORAGE_HOME and its URL.")
        messages = self.stderr if file == "-" else self.stdout
        messages.write(self._to_stdout() if file == "-" else _to_file(file))
        messages.write(f"Its credentials are encrypted. Keep a copy of {sealing.key_source()} too, somewhere else.")
        try:
            beat_heart(BACKUP)
        except DatabaseFailure as error:  # a full or read-only database is just when a backup must work
            self.stderr.write(f"The backup is whole, but /metrics will not know of it. {failures.explain(error)}")

    def _to_stdout(self) -> str:
        # Through a file, so that a slow reader does not keep the database's snapshot open.
        with tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".backup-") as folder:
            count = write_backup(path := Path(folder, "backup.gz"))
            with path.open("rb") as backup:
                shutil.copyfileobj(backup, self.raw_stdout.buffer)
        self.raw_stdout.flush()
        return f"Wrote {count:,} rows to standard output"


def _to_file(file: str) -> str:
    path = Path(file).expanduser()
    if path.is_dir() or file.endswith("/"):
        path /= f"moorage-{timezone.now():%Y%m%dT%H%M%S}.backup.gz"
    return f"Wrote {write_backup(path):,} rows to {path}"
