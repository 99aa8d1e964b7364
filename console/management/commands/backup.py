import shutil
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import Error as DatabaseFailure
from django.utils import timezone

from console.backups import database
from console.backups.auditing import record_backup
from console.backups.reading import Backup
from console.backups.verifying import verify_backup
from console.backups.writing import write_backup
from console.crypto import sealing
from console.db import failures
from console.errors import Conflict, Refused
from console.management.base import MoorageCommand
from console.models.heartbeats import BACKUP, beat_heart
from console.words import counted


class Command(MoorageCommand):
    help = "Write the database to one file, which SQLite or PostgreSQL can restore."

    def add_arguments(self, parser: CommandParser) -> None:
        where = "a new file, a folder, or - for standard output; default: ."
        parser.add_argument("file", nargs="?", default=".", metavar="FILE", help=where)
        check = parser.add_mutually_exclusive_group()
        check.add_argument(
            "--verify", action="store_true", help="also check the backup, by restoring it into a temporary database"
        )
        check.add_argument(
            "--verify-only", action="store_true", help="check the existing backup FILE instead of writing a new one"
        )

    def handle(self, *, file: str, verify: bool = False, verify_only: bool = False, **_: Any) -> None:
        path = Path(file).expanduser()
        if verify_only:
            if file == "-" or path.is_dir():
                raise Refused("Name the backup's file: moorage backup --verify-only FILE.")
            self.stdout.write(_verified(path))
            return
        if verify and path.is_file() and file != "-":
            # Checking it instead would let a nightly job succeed without making a backup.
            raise Conflict(f"{path} already exists. Choose another name, or check that file with --verify-only.")
        if file == "-" and self.raw_stdout.isatty():
            raise Refused("A backup is not text. Send it to a pipe or a file, or name a file in place of -.")
        with database.migrating():
            if not database.has_tables():
                raise Refused("There is nothing to back up: the database is new. Check MOORAGE_HOME and its URL.")
        if file == "-":
            # Through a file, so that a slow reader does not keep the database's snapshot open.
            with tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".backup-") as folder:
                self._back_up(Path(folder, "backup.gz"), verify, piped=True)
            return
        if path.is_dir() or file.endswith("/"):
            path /= f"moorage-{timezone.now():%Y%m%dT%H%M%S}.backup.gz"
        self._back_up(path, verify, piped=False)

    def _back_up(self, path: Path, verify: bool, piped: bool) -> None:
        count, messages = write_backup(path), self.stderr if piped else self.stdout
        if piped:
            with path.open("rb") as backup:
                shutil.copyfileobj(backup, self.raw_stdout.buffer)
            self.raw_stdout.flush()
        messages.write(f"Wrote {count:,} rows to {'standard output' if piped else path}")
        messages.write(f"Its credentials are encrypted. Keep a copy of {sealing.key_source()} too, somewhere else.")
        is_good = not verify
        try:
            if verify:
                messages.write(_verified(path))
                is_good = True
        finally:
            outcome = "" if not verify else " It was verified." if is_good else " It did not pass verification."
            self._note("standard output" if piped else str(path.absolute()), f"{count:,} rows.{outcome}", is_good)

    def _note(self, where: str, detail: str, is_good: bool) -> None:
        try:
            record_backup(self.actor, where, detail)
            if is_good:
                beat_heart(BACKUP)
        except DatabaseFailure as error:  # a full or read-only database is just when a backup must work
            why = failures.explain(error)
            self.stderr.write(f"The backup is whole, but /metrics will not know of it, nor will the audit. {why}")


def _verified(path: Path) -> str:
    backup = Backup(path)
    found = verify_backup(backup)
    upgrade = f"took {counted(found.migrations, 'migration')} to reach" if found.migrations else "is at"
    lines = [
        f"Verified the backup made at {backup.made_at}, by restoring it into a throw-away SQLite database:",
        "- its checksum matches" if backup.has_checksum else "- it has no checksum, so an edited value would pass",
        f"- {counted(found.rows, 'row')} in {found.tables} tables came back as the file has them",
        f"- it {upgrade} this release",
        f"- {counted(found.secrets, 'secret')} opened with {sealing.key_source()}"
        if found.secrets
        else "- it holds no secret, so no key was tried",
    ]
    return "\n".join(lines)
