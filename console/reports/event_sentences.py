"""Puts an event into a sentence, and says which events are worth one."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from django.db import models
from django.db.models import Q

from console.history.subjects import tracked_models
from console.models.history import Event
from console.reports.descriptions import FieldChange, describe, is_sentence, label_of, value_words
from console.reports.event_wording import WORDING, Wording
from console.reports.sentences import Sentence, about
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.words import counted, some_of

# What a new state brings with it, and so need not be listed after it.
_STATE_COLUMNS = ("gone_at", "excluded", "state", "status", "attached_to")
_FOLLOWING = (*_STATE_COLUMNS, "cordoned", "not_routed", "step", "task_state", "waiting_for", "backends", "last_ending")


class Told(NamedTuple):
    sentence: Sentence
    facts: list[FieldChange]
    """What else changed."""
    detail: str


@cache
def _fields(kind: str) -> "dict[str, models.Field[Any, Any]]":
    model = tracked_models().get(kind)
    return {field.attname: field for field in model._meta.concrete_fields} if model else {}


@cache
def bookkeeping_of(kind: str) -> frozenset[str]:
    wording, model = WORDING.get(kind, Wording()), tracked_models().get(kind)
    times = {column for column, field in _fields(kind).items() if isinstance(field, models.DateTimeField)}
    quiet = model.QUIET if model else ()
    return frozenset({"id", *quiet, *wording.bookkeeping.split(), *times - wording.phrases.keys()})


def worth_telling(kind: str, *, asides: bool) -> Q:
    """Selects the events that change more than bookkeeping, of one kind or, with none, of any."""
    kinds = [kind] if kind else list(tracked_models())
    told = ~Q(type=Event.Type.MODIFIED) | ~Q(kind__in=kinds)
    for each in kinds:
        left_out = bookkeeping_of(each) | set(() if asides else WORDING.get(each, Wording()).asides.split())
        told |= Q(kind=each, changes__has_any_keys=sorted(_fields(each).keys() - left_out))
    return told


def holders_in(event: Event) -> set[str]:
    """The cloud's ids of the servers that a volume's event names."""
    return {held["server_id"] for side in event.changes.get("attached_to") or () for held in side or ()}


def tell_event(event: Event, servers: Mapping[str, str], *, own: bool = False, words: Vocabulary = USUAL_WORDS) -> Told:
    """`servers` has the names of its `holders_in`. `words` are those of its cluster."""
    wording = WORDING.get(event.kind, Wording())

    def said(pattern: str, **values: str) -> Sentence:
        return about(event.kind, event.name, words.tell(pattern), own=own, words=words, **values)

    if event.type != Event.Type.MODIFIED:
        deleted = wording.deleted or "{it} was dropped from the console's records"
        return Told(said(wording.added if event.type == Event.Type.ADDED else deleted), [], "")
    changes = {column: values for column, values in event.changes.items() if column not in bookkeeping_of(event.kind)}
    if not changes:
        return Told(said("The console updated its records of {it}"), *describe(event, words))
    for column, phrases in wording.phrases.items():
        if column not in changes:
            continue
        # An opaque column says only that it changed.
        old, new = changes[column] or (True, True)
        if pattern := (isinstance(new, str) and phrases.get(new)) or phrases.get(bool(new)):
            facts, detail = other_changes(
                event.kind, changes, column, *(_FOLLOWING if column in _STATE_COLUMNS else ()), words=words
            )
            if (
                isinstance(new, str)
                and "{new}" not in pattern
                and (is_sentence(new) or column.endswith(("error", "message")))
            ):
                detail = f"{new} {detail}".strip()
            return Told(said(pattern, **_values(event.kind, column, old, new, servers, words)), facts, detail)
    facts, detail = other_changes(event.kind, changes, words=words)
    if wording.has_settings:
        return Told(said("The settings of {it} changed"), facts, detail)
    what = some_of([words.tell(label_of(_fields(event.kind).get(column), column)) for column in changes], 3)
    if len(changes) == len(facts) == 1 and facts[0].after:
        how = f"from {facts[0].before} to {facts[0].after}" if facts[0].before else f"to {facts[0].after}"
        return Told(said("The {what} of {it} changed {how}", what=what, how=how), [], detail)
    return Told(said("The {what} of {it} changed", what=what), [fact for fact in facts if fact.after], detail)


def other_changes(
    kind: str, changes: dict[str, Any], *said: str, words: Vocabulary = USUAL_WORDS
) -> tuple[list[FieldChange], str]:
    """What an event changed, less its bookkeeping and the columns that were said already."""
    rest = {column: values for column, values in changes.items() if column not in {*said, *bookkeeping_of(kind)}}
    # However short, a message is a remark, and the one before it is of no interest.
    message = (rest.pop("message", None) or ("", ""))[1]
    facts, detail = describe(Event(type=Event.Type.MODIFIED, kind=kind, changes=rest), words)
    return facts, f"{message} {detail}".strip()


def _values(
    kind: str, column: str, old: Any, new: Any, servers: Mapping[str, str], words: Vocabulary
) -> dict[str, str]:
    field = _fields(kind).get(column)
    values = {"old": value_words(field, old, words) or "none", "new": value_words(field, new, words) or "none"}
    if column == "wanted":
        wanted = "an unknown number of instances" if new is None else counted(new, "instance")
        values["new"] = wanted if old is None else f"{wanted} instead of {old:,}"
    if column == "attached_to":
        names = [servers.get(held["server_id"]) or held["server_id"] for held in new or old or ()]
        values["holders"] = f" {'to' if new else 'from'} {some_of(names)}" if names else ""
    return values
