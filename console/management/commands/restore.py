from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from console.backups.reading import Backup
from console.backups.restoring import restore
from console.history.audit import shell_actor
from console.management.base import MoorageCommand
from console.models.operations import Operation
from console.words import counted


class Command(MoorageCommand):
    help = "Fill the database from a backup. Stop the console first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE")
        parser.add_argument("--replace", action="store_true", help="overwrite a database in use; a copy of it is kept")
        parser.add_argument(
            "--forget-credentials",
            action="store_true",
            help="leave out credentials that cannot be decrypted, if their key is lost",
        )
        parser.add_argument(
            "--release",
            action="store_true",
            help="skip the review, and resume operations and alerts at once; use this for a planned move",
        )

    def handle(self, *, file: str, replace: bool, forget_credentials: bool, release: bool = False, **_: Any) -> None:
        backup = Backup(Path(file).expanduser())
        kept = restore(backup, shell_actor(), replace=replace, forget_credentials=forget_credentials, release=release)
        self.stdout.write(f"Restored the backup made at {backup.made_at}.")
        if not release:
            self.stdout.write(
                "The console will mirror, but change and send nothing outside, and its tokens will not work, until an "
                "admin releases it. Review what is pending in the browser, or with `moorage release`."
            )
        elif count := Operation.objects.filter(finished_at=None).count():
            self.stdout.write(
                f"It holds {counted(count, 'unfinished operation')}, which will go on when the console starts. "
                "Look first with `moorage list operations finished=false`."
            )
        if kept:
            self.stdout.write(f"What it replaced is kept as {kept}")
