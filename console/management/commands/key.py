from typing import Any

from django.core.management import CommandParser

from console.backups import database, keys
from console.crypto import sealing
from console.history.audit import shell_actor
from console.management.base import MoorageCommand
from console.words import counted


class Command(MoorageCommand):
    help = "Make or rotate the key that encrypts stored credentials."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("new", help="print a new key, for MOORAGE_ENCRYPTION_KEYS")
        verbs.add_parser("rotate", help="encrypt every credential again, under a new key")
        forget = verbs.add_parser("forget", help="if a key is lost: erase the credentials that cannot be decrypted")
        forget.add_argument(
            "--confirm", action="store_true", required=True, help="confirm the erasure, which cannot be undone"
        )

    def handle(self, *, verb: str, **_: Any) -> None:
        if verb == "new":
            self.stdout.write(sealing.new_key())
            return
        database.prepare(check_key=False)
        if verb == "forget":
            names = keys.forget_unreadable(shell_actor())
            self.stdout.write(f"Enter the credentials again for: {', '.join(names)}." if names else "Nothing is lost.")
            return
        count = keys.rotate(shell_actor())
        self.stdout.write(f"Encrypted {counted(count, 'value')} again, with the first key in {sealing.key_source()}.")
        if len(sealing.keys()) > 1:
            self.stdout.write("Keep a copy of it. The other keys are needed only for older backups.")
        else:
            self.stdout.write("That is the same key as before. To change it, put one from `moorage key new` before it.")
