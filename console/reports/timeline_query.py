"""Reads the timeline's filters, for its page and the API alike."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from console.errors import Refused
from console.history.subjects import tracked_models
from console.kinds import kinds_hidden_from
from console.kinds.filters import equals, parse_integer, parse_time
from console.reports.timeline import Selection

PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("after", "before"), parse_time),
    **dict.fromkeys(("kind", "q", "person", "only", "last", "app", "cluster"), str.strip),
    **dict.fromkeys(("object_id", "node", "sync", "below_event", "below_action", "through_event"), parse_integer),
}
CURSORS = ("below_event", "below_action", "through_event")
SPANS = {
    "15m": ("15 minutes", timedelta(minutes=15)),
    "1h": ("hour", timedelta(hours=1)),
    "6h": ("6 hours", timedelta(hours=6)),
    "24h": ("24 hours", timedelta(days=1)),
}
ONLY = [
    ("", "everything"),
    ("people", "what people did"),
    ("problems", "problems"),
    ("hosts", "hosts"),
    ("no-workload", "all but tasks and routes"),
    ("actions", "actions, Moorage's too"),
    ("changes", "observed changes"),
]


def read_selection(query: Mapping[str, Any], role: str, clusters: Sequence[str]) -> Selection:
    """What a query asks for, less what the role may not read. The caller has checked that the clusters exist."""
    texts = {name: text for name in PARSERS if (text := query.get(name))}
    values = {name: equals(name, name, PARSERS[name]).read(text) for name, text in texts.items()}
    choices = {"only": [value for value, _ in ONLY if value], "kind": sorted(tracked_models()), "last": list(SPANS)}
    for name, known in choices.items():
        if values.get(name, known[0]) not in known:
            raise Refused(f"The filter {name} takes one of {', '.join(known)}, not {values[name][:60]!r}.")
    if len(texts.get("before", "")) == len("2025-03-01T03:10") and values["before"].year < 9999:
        # "To 03:10" includes the whole of that minute.
        values["before"] += timedelta(minutes=1, microseconds=-1)
    if last := values.pop("last", ""):
        start = timezone.now() - SPANS[last][1]
        values["after"] = max(start, values.get("after", start))
    values.pop("cluster", None)
    return Selection(**values, clusters=tuple(clusters), hidden_kinds=kinds_hidden_from(role))
