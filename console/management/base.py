"""What the commands share."""

import argparse
import io
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TextIO, TypeVar

from django.core.management import BaseCommand, CommandParser
from django.core.management.base import OutputWrapper
from django.db.models import Model

from console.errors import Refused
from console.kinds.belonging import placed
from console.management.caller import Caller
from console.models.base import Tracked
from console.models.users import Role
from console.needs import require_right
from console.rights import Actor
from providers.text import for_terminal
from providers.textfile import MAX_BYTES, decode

_Row = TypeVar("_Row", bound=Tracked)

DJANGO_OPTIONS = (
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
)


class SafeOutput(io.TextIOBase):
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

    remote_role: str | None = None
    """The least role that may run it from another machine. With None it runs only on the console's own."""
    local_input: Any = None
    """What `read_local` returned. From another machine it is any JSON, and must be checked."""

    @cached_property
    def caller(self) -> Caller:
        return Caller()

    @property
    def actor(self) -> Actor:
        """Whoever runs it: the shell's user or, from another machine, the token's."""
        return self.caller.actor

    def read_local(self, options: dict[str, Any]) -> Any:
        """Read the caller's files, stdin and environment, as JSON. It runs on their machine, with no database."""

    def only_reads(self, options: dict[str, Any]) -> bool:
        """Whether it is safe to do twice. Then the console keeps no copy of its output for a repeated request."""
        return False

    def role_for(self, options: dict[str, Any]) -> str:
        """The role that a token needs somewhere, or it is turned away at once. The use cases check the rows."""
        return self.remote_role or Role.ADMIN

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        """It is not run from another machine if MOORAGE_API_DISABLED names one of these."""
        return [f"{self.__module__.rpartition('.')[2]}s"]

    def permitted(self, row: _Row, action: str) -> _Row:
        """The row, if the actor may do this to it, so that nobody is asked about what would be refused."""
        require_right(self.actor, action, row)
        return row

    def known(self, find: Callable[[], _Row], action: str) -> _Row | None:
        """The same before a sync, which a refusal spares. None if it takes one to find the row."""
        try:
            row = find()
        except Refused:
            return None
        return self.permitted(row, action)

    def send(self, chunks: Iterable[str]) -> None:
        """Print data that a program may read, of any length. This is the last thing that a command does."""
        self.caller.send(chunks, self.raw_stdout)

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        return super().create_parser(prog_name, subcommand, allow_abbrev=False, **options)

    def execute(self, *args: Any, **options: Any) -> Any:
        out, err = options.get("stdout") or sys.stdout, options.get("stderr") or sys.stderr
        self.raw_stdout: TextIO = options.pop("raw_stdout", out)
        """For data that a program reads, which must stay as it is."""
        if self.caller.is_local:
            self.local_input = self.read_local(options)
        return super().execute(*args, **options | {"stdout": SafeOutput(out), "stderr": SafeOutput(err)})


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
