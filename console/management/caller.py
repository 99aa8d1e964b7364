"""Whoever runs a command, as the command sees them. `remote.visit` has the caller on another machine."""

import sys
from collections.abc import Iterable
from functools import cached_property
from typing import Protocol, TextIO

from django.core.management.base import OutputWrapper

from console.errors import Refused
from console.history import audit
from console.models.sources import Source, SyncRun
from console.refresh import runner
from console.rights import Actor
from providers.text import for_terminal


class Watch(Protocol):
    """The progress of something that goes on after it was asked for."""

    def drive(self, out: OutputWrapper, actor: Actor) -> None:
        """See it through with no worker, printing its progress. Raise `Refused` unless it ends as wanted."""


class Caller:
    """A person or script at this machine's shell."""

    is_local = True

    @cached_property
    def actor(self) -> Actor:
        return audit.shell_actor()

    @property
    def at_terminal(self) -> bool:
        """Whether there is anybody to ask."""
        return sys.stdin.isatty()

    def ask(self, prompt: str) -> str:
        """A line that they type. For a yes or a no, use `go_ahead`."""
        try:
            return input(for_terminal(prompt))
        except EOFError:
            return ""

    def go_ahead(self, unshown: str = "") -> None:
        """Raise `Refused` unless they agree to what was printed. `unshown` is whatever else the yes depends on."""
        if self.ask("Go ahead? [y/N] ").strip().lower() not in ("y", "yes"):
            raise Refused("Nothing was changed.")

    def sync(self, source: Source) -> SyncRun:
        """Sync because they asked for just that. It is audited."""
        audit.record(self.actor, "sync", source)
        return runner.sync_now(source)

    def freshen(self, source: Source) -> str:
        """Sync on the way to something else, since no worker may have. Returns the error, if it failed."""
        return runner.sync_now(source).error

    def follow(self, watch: Watch, out: OutputWrapper) -> None:
        """Print its progress until it ends. This is the last thing that a command does."""
        watch.drive(out, self.actor)

    def send(self, chunks: Iterable[str], to: TextIO) -> None:
        """Print data of any length: exactly, unless `to` is a terminal. This is the last thing that a command does."""
        is_terminal = to.isatty()
        for chunk in chunks:
            to.write(for_terminal(chunk.replace("\r\n", "\n")) if is_terminal else chunk)
