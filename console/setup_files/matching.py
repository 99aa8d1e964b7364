"""Makes one stored row match one entry, inside the transaction of a whole run."""

import copy
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from console.db.validation import Invalid
from console.effects.base import Effect
from console.errors import Refused
from console.models.sources import Source
from console.rights import Actor
from console.setup_files.checking import Checker, closest
from console.setup_files.subjects import Secret, Subject, Values
from providers.errors import ConfigError
from providers.formats.setup_file.places import inside
from providers.formats.setup_file.reading import FILE_FIELDS


@dataclass
class Change:
    place: str
    subject: str
    """Such as "cluster prod"."""
    fields: dict[str, tuple[Any, Any]]
    """Each value before and after."""
    stored: Any
    """The row as it was, or None if it is new."""
    wanted: Any
    is_previewed: bool
    effects: list[Effect] = field(default_factory=list)


@dataclass
class Entry:
    subject: Subject
    place: str
    given: Values
    values: Values
    """Those that are right."""
    doubted: set[str]
    """The fields that are wrong, or that a wrong key may have meant."""

    @property
    def lacks_its_file(self) -> bool:
        """Whether a settings file was meant to give some of its fields, so that nobody can say which are missing."""
        return bool(self.doubted & {"config", "config_file", "files", "kubeconfig", "kubeconfig_file"})

    def answers_for(self, name: str) -> bool:
        """Whether a complaint about this field is news, and not the result of a mistake that has been named."""
        return name not in self.doubted and (name in self.values or not self.lacks_its_file)


class Run(Checker):
    """One pass over a set-up. It goes on after a mistake to find the others, and must then be rolled back."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor
        self.changes: list[Change] = []
        self.notes: list[str] = []
        self._seen: dict[Hashable, str] = {}

    def read(self, subject: Subject, place: str, given: Values, nested: Collection[str] = ()) -> Entry:
        """Check an entry's fields. Those named in `nested` are the caller's to read."""
        fields = self.fields(subject)
        names, resolved = [*fields, *nested], FILE_FIELDS.get(f"{subject.noun}s", ())
        own = {key: value for key, value in self.known(place, given, names, resolved).items() if key in fields}
        values = self.valid(subject, place, own)
        meant = {closest(key, [*names, *resolved]) for key in given if key not in names} - {""}
        return Entry(subject, place, given, values, (own.keys() | meant) - values.keys())

    def named(
        self, subject: Subject, section: str, given: Any, nested: Collection[str] = (), key: Callable[[str], str] = str
    ) -> Iterator[Entry]:
        """A section's entries. One with no usable name of its own gets a stand-in, so that the rest is checked."""
        for number, (place, fields) in enumerate(self.entries(section, given)):
            entry = self.read(subject, place, fields, nested)
            self.require(entry, "name")
            name = entry.values.get("name")
            if not (name and self.is_first(inside(place, "name"), (section, key(name)))):
                entry.values["name"] = f"{number}.unnamed"
                entry.doubted.add("name")
            yield entry

    def require(self, entry: Entry, *names: str) -> bool:
        """Whether it has a right value for each."""
        for name in names:
            if name not in entry.values and name not in entry.doubted:
                self.refuse(inside(entry.place, name), f"This is missing, and a new {entry.subject.noun} needs it.")
                entry.doubted.add(name)
        return all(name in entry.values for name in names)

    def is_first(self, place: str, key: Hashable) -> bool:
        if (first := self._seen.setdefault(key, place)) != place:
            self.refuse(place, f"This repeats {first}.")
        return first == place

    def match(self, entry: Entry, stored: Any, title: str) -> Any:
        """Add or edit the row, and return it. It is None if a new one was refused."""
        subject = entry.subject
        before = subject.settings(stored) if stored else {}
        if not before:
            self.require(entry, *(name for name, each in self.fields(subject).items() if each.required))
        # The API trims a text, though a command or a form may have stored it with a line end.
        values = {
            name: before[name] if isinstance(before.get(name), str) and before[name].strip() == value else value
            for name, value in entry.values.items()
        }
        # Most entries of most runs end here, which keeps the other writers' wait short.
        if before and all(name in before and _is_same(value, before[name]) for name, value in values.items()):
            return stored
        for _ in range(len(self.fields(subject))):
            if not before:
                values |= {name: value for name, value in subject.stand_ins.items() if name in entry.doubted}
            try:
                return self._save(entry, stored, values, before, title)
            except Invalid as error:
                problems = {name: text for name, text in error.problems.items() if entry.answers_for(name)}
                for name, text in problems.items():
                    self.refuse(inside(entry.place, name), text)
                if not problems.keys() & values.keys():
                    break
                entry.doubted |= problems.keys()
                values = {name: value for name, value in values.items() if name not in problems}
            except (Refused, ConfigError) as error:
                if not entry.lacks_its_file:
                    self.refuse(entry.place, error)
                break
        return stored

    def _save(self, entry: Entry, stored: Any, values: Values, before: Values, title: str) -> Any:
        subject = entry.subject
        with transaction.atomic():
            row = subject.save(copy.copy(stored), values, self.actor)
            row.refresh_from_db()
            after = subject.settings(row)
            if after == before:
                # A use case may audit, seal a secret afresh or restart a source, though nothing differs.
                transaction.set_rollback(True)
                return stored
        differing = {
            name: (before.get(name), after.get(name))
            for name in after | before
            if before.get(name) != after.get(name) and (before or _is_worth_showing(name, after[name], values))
        }
        self.changes.append(
            Change(entry.place, title, differing, stored if before else None, row, subject.is_previewed)
        )
        return row


def _is_same(given: Any, stored: Any) -> bool:
    if isinstance(given, list) and isinstance(stored, list):
        return len(given) == len(stored) and all(map(_is_same, given, stored))
    return stored in (given.name if isinstance(given, Source) else given, Secret(given))


def _is_worth_showing(name: str, value: Any, given: Values) -> bool:
    """Of a new row: not its name, which its title has, nor what is blank or merely the default."""
    is_default = name not in given and isinstance(value, int | float | list)
    return name != "name" and value not in (None, "", []) and not is_default
