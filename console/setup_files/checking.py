"""Checks an entry's fields with the API's serializer, and names the place of every mistake."""

import math
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from django.core import exceptions as django_errors
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from console.errors import Refused
from console.serializers.fields import Named
from console.setup_files.subjects import Subject, Values
from console.words import sentence
from providers.errors import ConfigError
from providers.formats.setup_file.places import MAX_MISTAKES, Mistake, inside

MAX_ENTRIES = 2000
MAX_ITEMS = 200


class TooMuch(Exception):
    """There are so many entries or mistakes that checking stops."""


class Checker:
    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []
        self._entries = 0
        self._bodies: dict[str, serializers.Serializer[Any]] = {}

    def refuse(self, place: str, message: object) -> None:
        text = sentence(message) if isinstance(message, ConfigError) else str(message).strip()
        self.mistakes.append(Mistake(place, text[:2000]))
        if len(self.mistakes) == MAX_MISTAKES:
            raise TooMuch

    def entries(self, place: str, given: Any) -> list[tuple[str, Values]]:
        """A list's mappings, each with its place."""
        if not isinstance(given, list | None):
            self.refuse(place, "This takes a list. Begin each entry with a dash.")
            return []
        self._entries += len(given or [])
        if self._entries > MAX_ENTRIES:
            self.refuse(place, f"A set-up has at most {MAX_ENTRIES:,} entries, grants and balancers included.")
            raise TooMuch
        placed = [(inside(place, index), entry) for index, entry in enumerate(given or [])]
        return [(at, entry) for at, entry in placed if self.is_mapping(at, entry)]

    def is_mapping(self, place: str, given: Any) -> bool:
        if not isinstance(given, dict):
            self.refuse(place, "This takes fields, each as `field: value`.")
        return isinstance(given, dict)

    def known(self, place: str, given: Values, names: Collection[str], resolved: Collection[str] = ()) -> Values:
        """Without the keys that mean nothing here. The `resolved` ones are the command's, and never arrive."""
        for key in (key for key in given if key not in names):
            if key.endswith("_file") and key[:-5] in names:
                advice = f" Give the text itself, as {key[:-5]}."
            else:
                advice = did_you_mean(key, [*names, *resolved]) or f" Known: {', '.join([*names, *resolved])}."
            self.refuse(inside(place, key), f"There is no such {'field' if place else 'section'}.{advice}")
        return {key: value for key, value in given.items() if key in names}

    def fields(self, subject: Subject) -> dict[str, Any]:
        return dict(self._body(subject).fields)

    def valid(self, subject: Subject, place: str, given: Values) -> Values:
        """The values that are right, as the API's handlers get them."""
        body = self._body(subject)
        waiting = {name: _with_blank(body.fields[name], value) for name, value in given.items()}
        for name, value in list(waiting.items()):
            if isinstance(value, list | dict) and len(value) > MAX_ITEMS:
                self.refuse(inside(place, name), f"This takes at most {MAX_ITEMS} items.")
                del waiting[name]
        while True:
            try:
                values = dict(body.run_validation(waiting))
                break
            except ValidationError as error:
                errors: Values = serializers.as_serializer_error(error)
            for name in errors.keys() & waiting.keys():
                for at, message in _explained(inside(place, name), body.fields[name], waiting[name], errors[name]):
                    self.refuse(at, message)
            if not errors.keys() & waiting.keys():
                self.refuse(place, " ".join(str(text) for texts in errors.values() for text in texts))
                return {}
            waiting = {name: value for name, value in waiting.items() if name not in errors}
        return {name: value for name, value in values.items() if self._passes(subject, place, name, value)}

    def _passes(self, subject: Subject, place: str, name: str, value: Any) -> bool:
        at, passes = inside(place, name), True
        items = [(inside(at, n), item) for n, item in enumerate(value)] if isinstance(value, list) else [(at, value)]
        for where, item in items:
            try:
                if isinstance(item, float) and not math.isfinite(item):
                    raise Refused("Enter a number.")
                if name in subject.checks:
                    subject.checks[name](item)
            except (Refused, ConfigError, django_errors.ValidationError) as error:
                self.refuse(where, " ".join(error.messages) if hasattr(error, "messages") else error)
                passes = False
        return passes

    def _body(self, subject: Subject) -> serializers.Serializer[Any]:
        # Building a serializer's fields takes longer than using them.
        if subject.noun not in self._bodies:
            self._bodies[subject.noun] = subject.body(partial=True)
        return self._bodies[subject.noun]


def closest(text: object, known: Iterable[str]) -> str:
    spellings = {name.lower(): name for name in known}
    found = get_close_matches(str(text)[:100].lower().replace("-", "_"), spellings, 1, 0.65)
    return spellings[found[0]] if found else ""


def did_you_mean(text: object, known: Iterable[str]) -> str:
    return f" Did you mean {meant}?" if (meant := closest(text, known)) else ""


def _with_blank(field: Any, value: Any) -> Any:
    """`domain:` with nothing after it is null to YAML, and blank to its writer."""
    if value is not None or field.allow_null:
        return value
    return [] if isinstance(field, serializers.ListField) else "" if getattr(field, "allow_blank", False) else None


def _explained(place: str, field: Any, value: Any, errors: Any) -> Iterator[tuple[str, str]]:
    if isinstance(errors, dict):
        for key, inner in errors.items():
            item = value[key] if isinstance(value, list | dict) else value
            yield from _explained(inside(place, key), field.child, item, inner)
    elif value is None:
        yield place, "This has no value. If it is a text such as null, or begins with # or &, put it in quotes."
    elif errors[0].code == "not_a_list":
        yield place, "This takes a list, such as [a, b]."
    elif isinstance(value, list | dict) and not hasattr(field, "child"):
        kind = "list" if isinstance(value, list) else "mapping"
        yield place, f"This takes one value, not a {kind}. {field.help_text or ''}"
    elif isinstance(field, serializers.ChoiceField):
        choices = [str(choice) for choice in field.choices]
        yield place, f"This must be one of {', '.join(choices)}.{did_you_mean(value, choices)}"
    elif isinstance(field, serializers.BooleanField):
        yield place, "This must be true or false."
    elif isinstance(field, Named):
        names = field.model._default_manager.values_list(field.column, flat=True)
        yield place, f"{errors[0]}{did_you_mean(value, names)}"
    else:
        yield place, " ".join(errors)
