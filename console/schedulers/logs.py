"""The logs of the scheduler protocol. Reading one calls the cluster, and checks no right: the caller does that."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from console.models.mesos import Task
from providers.mesos.sandbox import Sandbox

USUAL_LINES, MOST_LINES = 200, 10_000


@dataclass(frozen=True)
class Wanted:
    container: str = ""
    """Which of the task's logs. Blank is its main one."""
    previous: bool = False
    """The run before the container's last restart."""
    lines: int = USUAL_LINES
    since: datetime | None = None
    timestamps: bool = False


class Tail(NamedTuple):
    container: str
    text: str
    is_live: bool
    """Whether more may come."""
    note: str = ""
    """What a reader must know of the text, such as that it was cut."""


class Whole(NamedTuple):
    container: str
    length: int | None
    chunks: Iterator[bytes]


class Logs(Protocol):
    """Each read raises `Refused` or `ProviderError`, with a message that says why there is no log."""

    has_sandboxes: bool
    """Whether a task's logs are files in a folder that can be browsed."""

    def sandbox(self, task: Task) -> Sandbox: ...

    def containers(self, task: Task) -> Sequence[str]:
        """The names of its logs, as of the last sync."""

    def crashed(self, task: Task) -> str:
        """The container, if there is one, whose previous run says why the task is unwell now."""

    def tail(self, task: Task, wanted: Wanted) -> Tail: ...

    def whole(self, task: Task, wanted: Wanted) -> AbstractContextManager[Whole]:
        """All of a log, whatever `wanted.lines` says."""
