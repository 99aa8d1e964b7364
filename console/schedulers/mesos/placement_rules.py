"""Marathon's constraints: whether one more instance of an app may go on an agent, given where the others are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from console.schedulers.nodes import Fields

_MOST_REPEATS = 3
_MOST_CHOICES = 6


def fields_of(agent: Any) -> Fields:
    """An agent's attributes, with `hostname`, `@hostname`, `@region` and `@zone`."""
    own = {"hostname": agent.hostname, "@hostname": agent.hostname, "@region": agent.region, "@zone": agent.zone}
    attributes = {name: _text(value) for name, value in agent.attributes.items()}
    return attributes | {name: value for name, value in own.items() if value}


def _text(value: object) -> str:
    return f"{value:.3f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


class Rule:
    """One constraint of one app. It counts the instances placed so far, by their agents' values."""

    def __init__(self, constraint: Sequence[str], peers: Iterable[Fields]) -> None:
        self.field, self.operator, self.value = (*constraint, "")[:3]
        self._counts = Counter(peer[self.field] for peer in peers if self.field in peer)
        self._number = int(self.value) if re.fullmatch("[0-9]{1,9}", self.value) else None
        self._pattern = _compile(self.value) if self.operator in ("LIKE", "UNLIKE") else None

    def __str__(self) -> str:
        return ":".join(filter(None, (self.field, self.operator, self.value)))[:100]

    @property
    def is_understood(self) -> bool:
        if self.operator == "MAX_PER":
            return self._number is not None
        return self._pattern is not None or self.operator in ("UNIQUE", "CLUSTER", "GROUP_BY", "IS")

    @property
    def can_reopen(self) -> bool:
        return self.operator == "GROUP_BY"

    def allows(self, agent: Fields) -> bool:
        if (own := agent.get(self.field)) is None:
            return self.operator == "UNLIKE"
        if self._pattern:
            return bool(self._pattern.fullmatch(own[:255])) == (self.operator == "LIKE")
        if self.operator == "IS" or (self.operator == "CLUSTER" and self.value):
            return bool(own == self.value)
        if self.operator == "CLUSTER":
            return self._counts.keys() <= {own}
        if own not in self._counts:
            return self.operator != "MAX_PER" or bool(self._number)
        if self.operator == "GROUP_BY":
            # Until it has seen as many values as it was told of, Marathon holds out for a new one.
            return len(self._counts) >= (self._number or 0) and self._counts[own] == min(self._counts.values())
        return self.operator == "MAX_PER" and self._counts[own] < (self._number or 0)

    def place(self, agent: Fields) -> None:
        if self.field in agent:
            self._counts[agent[self.field]] += 1


def _compile(pattern: str) -> re.Pattern[str] | None:
    """None for one that Python cannot read, or that could take very long to match: it comes from outside."""
    repeats, choices = sum(map(pattern.count, "*+{")), sum(map(pattern.count, "(?"))
    if repeats > _MOST_REPEATS or choices > _MOST_CHOICES or re.search(r"\)[*+{]|\(\?|\[\[|&&", pattern):
        return None
    try:
        return re.compile(pattern)
    except (re.error, OverflowError):
        return None
