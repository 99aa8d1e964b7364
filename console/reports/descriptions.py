"""Lists what an event changed. Exports give these very words, so they stay as released."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from django.db import models

from console.history.subjects import tracked_models
from console.models.history import Event
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.words import size_of

VALUE_LENGTH = 60
SENTENCE_WORDS = 4
HEADLINES = ("state", "status", "ready")
# Columns that hold a constant, such as SHELVED_OFFLOADED, though they declare no choices.
CONSTANTS = ("state", "status", "task_state", "agent_state", "reason", "not_routed")
_SCHEDULER_STATES = (("Task", "state"), ("Agent", "state"), ("Node", "agent_state"))
_LABELS = {
    "cpus": "CPUs",
    "gpus": "GPUs",
    "mem": "memory",
    "agent_state": "agent",
    "has_kubelet": "kubelet",
    "match": "matched by",
    "match_doubt": "doubt about its server",
    "dns_address": "address in DNS",
    "recorded_server_id": "reported server id",
    "action_label": "suggested action",
    "task_state": "activity",
    "minimum_source": "source of its minimum",
    "risk_instances": "instances at risk",
}
_APP_COLUMNS = {
    "state": "state",
    "wanted": "wanted",
    "available": "available",
    "minimum": "minimum",
    "minimum_setting": "operator's minimum",
    "scheduler_id": "id in Marathon",
    "volumes": "volumes",
}
APP_NEWS = (*_APP_COLUMNS, "gone_at", "last_ending", "risk_place")
"""The columns of an app that people are told of. The rest are mostly sums, which change with each failed start."""
_ENDINGS = {"killed": "was killed", "lost": "was lost", "unknown": "was forgotten by Mesos"}
_MEGABYTES = ("mem", "default_mem")
# A node's columns that each say whether one source lists it.
_SOURCES = {
    "from_mesos": "Mesos",
    "from_cloud": "the name pattern",
    "static_name": "the static list",
    "registered_name": "its own registration",
}
# These only repeat, for the console's own use, what another column says.
_UNSAID = ("action_url", "subject_url", "subject_kind", "subject_id", "rank", "key")

Column: TypeAlias = "models.Field[Any, Any] | None"
"""None for a column of an earlier release."""


@dataclass(frozen=True)
class FieldChange:
    what: str
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.what}: {' -> '.join(filter(None, [self.before, self.after]))}" if self.after else self.what


def describe(event: Event, words: Vocabulary = USUAL_WORDS) -> tuple[list[FieldChange], str]:
    """What changed, and any new sentences, such as a reason or a message."""
    appeared, gone = ("opened", "closed") if event.kind == "findings" else ("appeared", "gone")
    if event.type != Event.Type.MODIFIED:
        return [FieldChange(appeared if event.type == Event.Type.ADDED else "removed")], ""
    if event.kind == "apps" and (said := _app_changes(event.changes, words)):
        return said, ""
    model = tracked_models().get(event.kind)
    fields = {field.attname: field for field in model._meta.concrete_fields} if model else {}
    plain: list[FieldChange] = []
    minor, sentences = [], []
    for column, values in event.changes.items():
        field = fields.get(column)
        label = words.tell(label_of(field, column))
        if event.kind == "findings" and column in _UNSAID:
            minor.append(FieldChange("details changed"))
        elif event.kind == "nodes" and column in _SOURCES:
            plain.append(
                FieldChange(f"{'listed' if values[1] else 'no longer listed'} by {words.say(_SOURCES[column])}")
            )
        elif column == "gone_at":
            plain.insert(0, FieldChange(gone if values[1] else "came back"))
        elif values is None or _is_bulky(field, values) or _follows_state(column, event):
            minor.append(FieldChange(f"{label} changed"))
        elif field and field.is_relation:
            plain.append(FieldChange(f"{label} {'unlinked' if values[1] is None else 'linked'}"))
        elif is_sentence(values[1]):
            sentences.append(values[1])
        elif is_sentence(values[0]):
            minor.append(FieldChange(f"{label} {'changed' if values[1] else 'cleared'}"))
        elif values[1] != gone:
            before, after = (value_words(field, value, words) for value in values)
            # A size of nothing is one that was not known yet.
            before = "" if _is_size(field) and not values[0] else before
            change = FieldChange(label, before, after or "none")
            plain.insert(0 if column in HEADLINES else len(plain), change)
    # Times and bulky columns mostly follow from another change, which says more.
    return plain or ([] if sentences else list(dict.fromkeys(minor))), " ".join(sentences)


def label_of(field: Column, column: str) -> str:
    return _LABELS.get(column) or (str(field.verbose_name) if field else column.replace("_", " "))


def _app_changes(changes: dict[str, Any], words: Vocabulary) -> list[FieldChange]:
    """What matters in a change to an app. The sums of its tasks are worth saying only when they are all there is."""
    said = []
    if "gone_at" in changes:
        said.append(FieldChange("gone" if changes["gone_at"][1] else "came back"))
    for column, label in _APP_COLUMNS.items():
        if column in changes:
            before, after = (value_words(None, value) for value in changes[column])
            said.append(
                FieldChange(words.tell(label), before, after or ("not known" if column == "wanted" else "none"))
            )
    if ending := changes.get("last_ending", ("", ""))[1]:
        said.append(FieldChange(words.tell(f"a task {_ENDINGS.get(ending, ending)}")))
    if place := changes.get("risk_place"):
        said.append(FieldChange("at risk in", after=place[1]) if place[1] else FieldChange("no longer at risk"))
    return said


def _is_bulky(field: Column, values: list[Any]) -> bool:
    """A time, or a structure other than a list of words."""
    parts = (part for value in values for part in (value if isinstance(value, list) else [value]))
    return isinstance(field, models.DateTimeField) or any(isinstance(part, dict | list) for part in parts)


def _follows_state(column: str, event: Event) -> bool:
    return column == "not_routed" and "state" in event.changes


def _is_size(field: Column) -> bool:
    return field is not None and field.name in ("cpus", "mem", "disk", "gpus")


def is_sentence(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) >= SENTENCE_WORDS


def value_words(field: Column, value: Any, words: Vocabulary = USUAL_WORDS) -> str:
    if value is None:
        return ""
    if field and (field.model.__name__, field.name) in _SCHEDULER_STATES and value in words.states:
        return words.state(value)
    # A pod's status or reason, such as CrashLoopBackOff, is known by its spelling.
    if field and field.model.__name__ == "Task" and field.name in CONSTANTS and re.match("[A-Z]+[a-z]", str(value)):
        return str(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if field and isinstance(value, int | float) and (field.name in _MEGABYTES or field.name == "disk"):
        # Nova gives a flavor's disk in GB.
        text = size_of(value * 1024 if field.name == "disk" and isinstance(field, models.IntegerField) else value)
    elif isinstance(value, float):
        text = text.removesuffix(".0")
    elif field and (field.choices or field.name in CONSTANTS):
        text = text.removeprefix("TASK_").removeprefix("REASON_").replace("_", " ").lower()
        text = {"true": "yes", "false": "no"}.get(text, text)
    return text if len(text) <= VALUE_LENGTH else text[: VALUE_LENGTH - 1] + "…"
