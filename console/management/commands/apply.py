import os
from contextlib import suppress
from typing import Any

import msgspec
from django.core.management import CommandParser

from console.errors import Refused
from console.management.base import MoorageCommand
from console.models.users import Role
from console.setup_files.applying import API_RESOURCES, Outcome, apply_setup, tally
from console.setup_files.matching import Change
from console.setup_files.wording import plan_lines
from console.words import counted
from providers.formats.setup_file.places import MAX_MISTAKES
from providers.formats.setup_file.reading import SetupFile, read_setup_file

SOMETHING_TO_CHANGE = 3
"""The exit status of `--check`. A mistake gives 1, and a wrong argument 2."""


class Command(MoorageCommand):
    help = "Make clouds, clusters, users, grants and channels match a YAML file. It removes nothing."
    remote_role = Role.ADMIN

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="a set-up file, such as the output of `moorage export`")
        parser.add_argument(
            "--check", action="store_true", help=f"only print the plan; exit with {SOMETHING_TO_CHANGE} if there is one"
        )
        parser.add_argument("--reason", default="", help="your reason, for the audit log")
        parser.add_argument("--yes", action="store_true", help="do not ask for confirmation")

    def read_local(self, options: dict[str, Any]) -> Any:
        return read_setup_file(str(options["file"]), os.environ).as_json()

    def only_reads(self, options: dict[str, Any]) -> bool:
        return bool(options["check"])

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return list(API_RESOURCES)

    def handle(self, *, check: bool, reason: str, yes: bool, **_: Any) -> None:
        file, self._printed = self._file(), list[str]()
        for warning in file.warnings:
            self.stderr.write(f"warning: {file.say(warning)}")
        outcome = Outcome()
        if file.document.data is not None:
            # With mistakes of its own it is only checked for more, and nobody is called with half a login.
            is_flawed = bool(file.document.mistakes)
            agree = self._ask if self.caller.at_terminal and not yes else None
            outcome = apply_setup(
                file.document.data, self.actor, check=check or is_flawed, offline=is_flawed, reason=reason, agree=agree
            )
        if mistakes := file.with_own(outcome.mistakes)[:MAX_MISTAKES]:
            self.stderr.write("\n".join(map(file.say, mistakes)))
            how_many = counted(len(mistakes), "mistake") + " or more" * (len(mistakes) == MAX_MISTAKES)
            raise Refused(f"{file.name} has {how_many}. Nothing was changed.")
        self._print_plan(outcome.changes)
        for note in outcome.notes:
            self.stdout.write(f"note: {note}")
        if not outcome.changes:
            self.stdout.write("Nothing to change.")
        elif check:
            self.stdout.write(f"Would be applied: {tally(outcome.changes)}. Nothing was changed.")
            raise SystemExit(SOMETHING_TO_CHANGE)
        else:
            self.stdout.write(f"Applied: {tally(outcome.changes)}.")

    def _file(self) -> SetupFile:
        with suppress(msgspec.ValidationError):
            file = msgspec.convert(self.local_input, SetupFile)
            if isinstance(file.document.data, dict) or (file.document.data is None and file.document.mistakes):
                return file
        raise Refused("The request holds no set-up, as `moorage apply` sends one.")

    def _ask(self, changes: list[Change]) -> None:
        if any(effect.harmful for change in changes for effect in change.effects):
            self._print_plan(changes)
            self.caller.go_ahead()

    def _print_plan(self, changes: list[Change]) -> None:
        if (lines := list(plan_lines(changes))) != self._printed:
            self.stdout.write("\n".join(lines))
            self._printed = lines
