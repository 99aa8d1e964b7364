"""How a rule is written: a function that lists what is wrong with one cluster or cloud right now."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar

from console.discovery import modules_in
from console.kinds.finding_clues import Clues
from console.models.base import Tracked
from console.models.findings import Severity
from console.models.operations import OPERATION_FAILED
from console.models.sources import Source
from console.vocabulary import USUAL_WORDS, Vocabulary

AnySource = TypeVar("AnySource", bound=Source)


class Link(NamedTuple):
    label: str
    url: str


@dataclass(frozen=True)
class Problem:
    subject: Tracked
    severity: Severity
    message: str
    """Leave out what changes by the clock alone, such as "for 5 minutes": each new text is a write and an event."""
    action: Link | None = None
    """The page that mends it."""
    links: Sequence[Link] = ()
    name: str = ""
    """For a subject with no row of its own, such as an app, or with several problems of one kind. It is shown instead
    of the subject's name, and identifies the finding. The first link, if any, is then the subject's page."""
    node_id: int | None = None
    """The node whose page shows it, where that is not the subject's own."""
    undecided: bool = False
    """The rule cannot tell just now. An open finding stays as it is, with its acknowledgement, and none opens."""
    clues: Clues = field(default_factory=Clues)
    """What may cause it, and what it hurts."""


@dataclass(frozen=True)
class Rule:
    kind: str
    title: str
    explanation: str
    applies_to: type[Source]
    find: Callable[[Any], Iterable[Problem]]

    def title_in(self, words: Vocabulary) -> str:
        """Blank if that scheduler's clusters never have this problem."""
        return words.own("finding title", self.kind, self.title)

    def explanation_in(self, words: Vocabulary) -> str:
        """For pages. The API gives `explanation` itself, as released."""
        return words.own("finding explanation", self.kind, words.say(self.explanation))


def rule(
    kind: str, applies_to: type[AnySource], *, title: str, explanation: str
) -> Callable[[Callable[[AnySource], Iterable[Problem]]], Rule]:
    """A decorator that makes a finding rule of a function that lists a source's problems.

    Rules run after each sync and every few seconds. They only read the database, in a fixed number of queries.
    """
    return lambda find: Rule(kind, title, explanation, applies_to, find)


def undecided(subject: Tracked) -> Problem:
    return Problem(subject, Severity.LOW, "", undecided=True)


def link_to(row: Tracked) -> Link:
    return Link(str(row), row.get_absolute_url())


@cache
def all_rules() -> dict[str, Rule]:
    """The rules by their kind. They are plug-ins, found by their folder when first needed."""
    modules = modules_in("console.findings.rules")
    return {rule.kind: rule for module in modules for rule in vars(module).values() if isinstance(rule, Rule)}


def known_kinds(words: Vocabulary = USUAL_WORDS) -> dict[str, str]:
    """The kinds of problem that a channel or a silence can be limited to, with their titles.

    Given a scheduler's words, those that it never has are left out.
    """
    titles = {kind: rule.title_in(words) for kind, rule in all_rules().items()}
    return {kind: title for kind, title in titles.items() if title} | {OPERATION_FAILED: "An operation failed"}
