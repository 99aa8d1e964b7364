"""What a command on another machine and the console say to each other.

The console runs the command until it must wait: for an answer, a sync or an operation. It replies with what there is to
print, and with a `state` that comes back in the next request. So it remembers nothing, and any web process can go on.
"""

from typing import Literal

import msgspec

from console.errors import Conflict, NotFound, Refused

PATH = "api/v1/commands/"
PROTOCOL = 1
REFUSALS: dict[str, type[Refused]] = {"not_found": NotFound, "conflict": Conflict}

Stream = Literal["stdout", "stderr", "data"]
"""`data` is standard output that a program reads, which must stay as it is."""


class Question(msgspec.Struct):
    prompt: str = ""
    """Blank for "Go ahead?". Only a yes is sent back: after a no, the console hears nothing more."""


class Turn(msgspec.Struct, omit_defaults=True):
    """One line of a reply. Only the last has a `status` or a `state`."""

    output: list[tuple[Stream, str]] = []
    status: int | None = None
    """The exit status, once the command has ended."""
    refusal: str = ""
    code: str = ""
    """Of the refusal, as in the API's errors."""
    state: str = ""
    question: Question | None = None
    waits: bool = False
    """Whether to pause before the next request. That one only looks, and changes nothing."""
    going_on: str = ""
    """What the command has set going, and how to follow it."""

    @property
    def is_last(self) -> bool:
        return self.status is not None or bool(self.state)
