"""What the commands share."""

import argparse
import io
import sys
from functools import cached_property
from typing import Any, TextIO

from django.core.management import BaseCommand, CommandParser
from django.core.management.base import OutputWrapper
from django.db.models import Model

from console.errors import Refused
from console.history import audit
from console.kinds.belonging import placed
from console.rights import Actor
from providers.text import for_terminal
from providers.textfile import MAX_BYTES, decode

DJANGO_OPTIONS = (
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
)


class _SafeOutput(io.TextIOBase):
    """Keeps names and errors from outside from steering the terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(for_terminal(text.replace("\r\n", "\n")))

    def flush(self) -> None:
        if not self._stream.closed:
            self._stream.flush()


class MoorageCommand(BaseCommand):
    """The base class of the `moorage` commands.

    To fail, raise `Refused`, `ConfigError` or `ProviderError`: `console.cli` prints it as one line and exits with 1.
    """

    # Django's checks would load every page and the whole API first.
    requires_system_checks = []
    suppressed_base_arguments = set(DJANGO_OPTIONS)

    @cached_property
    def actor(self) -> Actor:
        """Whoever runs it: the shell's user or, from another machine, the token's."""
        return audit.shell_actor()

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        return super().create_parser(prog_name, subcommand, allow_abbrev=False, **options)

    def execute(self, *args: Any, **options: Any) -> Any:
        self.raw_stdout: TextIO = options.get("stdout") or sys.stdout
        """For data that a program reads, which must stay as it is."""
        safe = {"stdout": _SafeOutput(self.raw_stdout), "stderr": _SafeOutput(options.get("stderr") or sys.stderr)}
        return super().execute(*args, **options | safe)


def say_whose(out: OutputWrapper, row: Model) -> None:
    """Name a row's cluster and cloud before anything is asked or done, where there are several."""
    if (name := placed(row)) != str(row):
        out.write(f"{name}:")


def piped_secret(option: str) -> str:
    """The first line of standard input, however an editor or a shell encoded it."""
    return piped_secrets(option)[0]


def piped_secrets(*options: str) -> list[str]:
    """One line of standard input for each option."""
    lines = decode(sys.stdin.buffer.read(MAX_BYTES + 1)).split("\n") + [""] * len(options)
    for option, line in zip(options, lines, strict=False):
        if not line:
            raise Refused(f"{option} was given, but stdin holds no password or key.")
    return lines[: len(options)]
