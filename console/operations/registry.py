"""The record that describes each kind of operation. A package registers its own, in its `procedures.py`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from console.discovery import modules_named
from console.models.operations import Claim, Operation
from console.models.users import Role
from console.operations.turns import Turn

Run = TypeVar("Run", bound=Callable[[Turn], str])
Holds = Callable[[Operation], list[Claim]]


@dataclass(frozen=True)
class Procedure:
    kind: str
    run: Callable[[Turn], str]
    """Takes one turn, and returns the sentence that ends the operation."""
    holds: Holds
    """What an operation claims from the moment it is asked for. Its main subject comes first."""
    effect: str
    """What it will do, in a sentence or two for whoever is about to ask for it."""
    role: Role
    """Who may ask for it, cancel it and resolve it."""
    ended: Callable[[Operation], None] | None = None
    """Called in the transaction that ends an operation, whoever ends it."""
    brisk: bool = False
    """Much waits on each of its steps, so they are checked on every second or so, however long they take."""
    before_detach: Callable[[Turn], None] | None = None
    """Called last before a child takes a volume from a server, with a turn that can only look. It raises to forbid."""

    @property
    def label(self) -> str:
        return Operation(kind=self.kind).get_kind_display()


_registered: dict[str, Procedure] = {}


def procedure(
    *,
    holds: Holds,
    effect: str,
    role: Role = Role.OPERATOR,
    ended: Callable[[Operation], None] | None = None,
    brisk: bool = False,
    before_detach: Callable[[Turn], None] | None = None,
) -> Callable[[Run], Run]:
    """Register a function as the procedure of the operations whose kind is its name."""

    def register(run: Run) -> Run:
        assert run.__name__ not in _registered, f"Two procedures are named {run.__name__}."
        _registered[run.__name__] = Procedure(run.__name__, run, holds, effect, role, ended, brisk, before_detach)
        return run

    return register


@cache
def all_procedures() -> Mapping[str, Procedure]:
    modules_named("procedures")
    return _registered
