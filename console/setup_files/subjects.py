"""What applying and exporting need to know of each thing that a set-up describes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rest_framework.serializers import Serializer

from console.rights import Actor

Values = dict[str, Any]

NOWHERE = "https://stand-in.invalid"


@dataclass(frozen=True)
class Secret:
    """It can be compared, and not printed."""

    value: str = field(repr=False)


@dataclass(frozen=True)
class Subject:
    noun: str
    body: type[Serializer[Any]]
    """The API's, so that a set-up takes whatever fields the API does."""
    settings: Callable[[Any], Values]
    """A stored row, in the body's fields. An export writes these, and a plan is their difference."""
    save: Callable[[Any, Values, Actor], Any]
    """Calls the use cases, with the stored row or None, and returns the row."""
    checks: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    """A use case stops at its first complaint, and may name no field. These let each field be judged alone."""
    stand_ins: Mapping[str, Any] = field(default_factory=dict)
    """Replaces a new entry's wrong or missing value, so that the rest can be judged. It is never kept or called."""
    is_previewed: bool = False
    """Whether `console.effects` knows what saving it does."""


def columns(row: Any, names: Iterable[str]) -> Values:
    return {name: getattr(row, name) for name in names}


def secrets(values: Mapping[str, str], prefix: str = "") -> Values:
    return {prefix + name: Secret(value) for name, value in sorted(values.items())}
