"""Puts an audit entry into words, for its list and its page."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django import template

from console.history.namesakes import Namesakes
from console.history.subjects import tracked_models
from console.models.clusters import Cluster, words_of
from console.models.history import FAILED_SIGN_IN, AuditEntry
from console.reports.action_sentences import EDITS, tell_action
from console.reports.descriptions import label_of
from console.reports.sentences import Sentence

register = template.Library()


@dataclass(frozen=True)
class _Value:
    label: str
    before: str = ""
    after: str = ""
    is_secret: bool = False


@dataclass(frozen=True)
class _Told:
    person: str
    sentence: Sentence
    remark: str
    operation: int | None
    link: str
    values: list[_Value]
    is_edit: bool
    """Whether its values replace others, rather than describe what was added, removed or tried."""
    only_names_values: bool


@register.filter
@register.simple_tag
def told(entry: AuditEntry, namesakes: Namesakes, clusters: Iterable[Cluster] = ()) -> _Told:
    person = namesakes.label(entry.actor, entry.at)
    sentence, remark, operation = tell_action(entry, person, words=words_of(entry.cluster_id, clusters))
    model = tracked_models().get(entry.kind)
    fields = {field.name: field for field in model._meta.concrete_fields} if model else {}
    values = [
        _Value(label_of(fields.get(name), name), _words(pair and pair[0]), _words(pair and pair[1]), pair is None)
        for name, pair in sorted(entry.changes.items())
    ]
    whole = entry.action.split()[0] in ("add", "create", "bind", "hold", "register", "remove", "delete", "unbind")
    link = f"/go/{entry.kind}/{entry.object_id}/" if model and entry.object_id else ""
    is_edit = not whole and entry.action != FAILED_SIGN_IN
    repeats = bool(values) and entry.action in (*EDITS, "change role") and entry.via != "system"
    return _Told(person, sentence, remark, operation, link, values, is_edit, repeats)


def _words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
