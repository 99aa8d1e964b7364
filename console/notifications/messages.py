"""Words a channel's news as one message that fits its service."""

import html
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from django.conf import settings

from console.words import counted
from providers.notify import Incident, Tone

Reason = Literal[
    "new", "already_open", "worse", "snooze_ended", "silence_ended", "outlived_cause", "over", "eased", "removed"
]

TONES: tuple[Tone, ...] = ("failure", "warning", "info")
LISTED = 10
# Characters left free for what a service adds to a message, such as a heading's marks.
_MARKUP = 30
# Bytes of a webhook's `problems`. nginx refuses a body of over 1 MB by default.
_FIELDS_ROOM, _BRIEF_FIELDS_ROOM = 500_000, 30_000
_EFFECTS_AS_FIELDS = 50
_PREFIXES: dict[Reason, str] = {
    "new": "",
    "already_open": "Open already: ",
    "worse": "Worse: ",
    "snooze_ended": "Still open after its snooze: ",
    "silence_ended": "Still open after its silence: ",
    "outlived_cause": "Still open after its cause: ",
    "over": "Over: ",
    "eased": "No longer urgent: ",
    "removed": "No longer watched: ",
}


@dataclass(frozen=True)
class Item:
    """One problem in a message."""

    at: datetime
    rank: int
    """0 for the most severe."""
    kind: str
    headline: str
    detail: str
    path: str
    reason: Reason = "new"
    key: str = ""
    """The same in every message about this problem, and in none about another."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """For programs: `object`, `id`, `cluster` and `labels`."""
    action_label: str = ""
    action_path: str = ""
    effects: Sequence["Item"] = ()
    version: int = 0
    """Of the last event that it takes into account."""
    waits: bool = False
    """It is not to be sent yet, since it may soon be folded under a cause, or follow one that has closed."""

    @property
    def is_over(self) -> bool:
        return self.reason in ("over", "eased", "removed")


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: Tone = "info"
    fields: Mapping[str, Any] = field(default_factory=dict)
    """What a webhook gets besides."""
    incident: Incident | None = None


def compose(items: list[Item], room: int = 32_000, site: str = "") -> Message:
    """One message for all the items. It says less, and keeps its link, to fit title and body in `room` characters.

    `site` is the console's address, with no slash at the end.
    """
    title = _headline(items[0], 200) if len(items) == 1 else f"{_count(items)}: {_lead(items)}, and more"
    room -= _MARKUP + _size(title)
    bodies = _bodies_of_one(items[0], room, site) if len(items) == 1 else _bodies_of_many(items, site)
    last_resort = link_to(site, items[0].path if len(items) == 1 else "/") or _count(items)
    body = next((body for body in bodies if 0 < _size(body) <= room), last_resort)
    return Message(title, body, _tone(items), _fields((_in_full(item, site) for item in items), items, _FIELDS_ROOM))


def briefly(items: list[Item], site: str = "") -> Message:
    """A message with no text from outside, for a service that has rejected the full one."""
    body = f"The full message was rejected. See the console. {link_to(site, '/')}".rstrip()
    return Message(_count(items), body, _tone(items), _fields(map(_identity, items), items, _BRIEF_FIELDS_ROOM))


def incident_of(item: Item, site: str) -> Incident:
    return Incident(item.key, item.is_over, link_to(site, item.path), item.fields.get("labels", {}))


def _count(items: list[Item]) -> str:
    """Such as "3 new problems", "2 open problems, 1 over" or "2 problems over"."""
    still_open = [item for item in items if not item.is_over]
    over = len(items) - len(still_open)
    if not still_open:
        reasons = {item.reason for item in items}
        ending = "over" if "over" in reasons else "no longer urgent" if "eased" in reasons else "no longer watched"
        return f"{counted(over, 'problem')} {ending}"
    noun = "new problem" if all(item.reason == "new" for item in still_open) else "open problem"
    return counted(len(still_open), noun) + (f", {over:,} over" if over else "")


def _lead(items: list[Item]) -> str:
    return plain(items[0].headline, 150)


def _tone(items: list[Item]) -> Tone:
    ranks = [item.rank for item in items if not item.is_over]
    return TONES[min(ranks)] if ranks else "success" if any(item.reason == "over" for item in items) else "info"


def _headline(item: Item, limit: int) -> str:
    return plain(_PREFIXES[item.reason] + item.headline, limit)


def _bodies_of_one(item: Item, room: int, site: str) -> Iterator[str]:
    """From the longest to the shortest. The action and the link are the last to go."""
    link, action = link_to(site, item.path), _action(item, site)
    for listed in range(min(len(item.effects), LISTED), 0, -1):
        effects = [f"- {_headline(effect, 150)}" for effect in item.effects[:listed]]
        more = f"And {len(item.effects) - listed:,} more." if len(item.effects) > listed else ""
        yield _lines(plain(item.detail, 1500), action, _explains(item), *effects, more, link)
    for rest in (_lines(action, _explains(item), link), _lines(action, link), link):
        left = min(room - _size(rest) - 1, 1500)
        yield from (_lines(plain(item.detail, left // part), rest) for part in (1, 2, 5) if left // part >= 20)


def _bodies_of_many(items: list[Item], site: str) -> Iterator[str]:
    """From the longest to the shortest."""
    kinds = _tally([item for item in items if not item.is_over])
    for listed in range(min(len(items), LISTED), 0, -1):
        more = f"And {len(items) - listed:,} more. {link_to(site, '/')}".rstrip() if len(items) > listed else ""
        yield f"{kinds}\n\n{_lines(*(_entry(item, site) for item in items[:listed]), more)}".strip()
    first = f"- {_headline(items[0], 150)}. {link_to(site, items[0].path)}".rstrip()
    yield _lines(first, _action(items[0], site), f"And {len(items) - 1:,} more. {link_to(site, '/')}".rstrip())


def _entry(item: Item, site: str) -> str:
    parts = (f"- {_headline(item, 150)}.", plain(item.detail, 150), link_to(site, item.path))
    beneath = (f"  {line}" for line in (_action(item, site), _explains(item)) if line)
    return _lines(" ".join(filter(None, parts)), *beneath)


def _action(item: Item, site: str) -> str:
    if not item.action_label:
        return ""
    return f"What to do: {plain(item.action_label, 100)}. {link_to(site, item.action_path)}".rstrip()


def _explains(item: Item) -> str:
    return f"It explains {counted(len(item.effects), 'other problem')}. {_tally(item.effects)}" if item.effects else ""


def _tally(items: Sequence[Item]) -> str:
    return ", ".join(f"{kind}: {count:,}" for kind, count in Counter(item.kind for item in items).most_common())


def _size(text: str) -> int:
    """Slack, and any service that takes HTML, counts a text as it is escaped."""
    return len(html.escape(text, quote=False))


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _fields(problems: Iterable[dict[str, Any]], items: list[Item], room: int) -> dict[str, Any]:
    kept = []
    for problem in problems:
        if (room := room - len(json.dumps(problem)) - 2) < 0:
            break
        kept.append(problem)
    return {"problems": kept, "problems_left_out": len(items) - len(kept)}


def _identity(item: Item) -> dict[str, Any]:
    ids = {name: item.fields.get(name) for name in ("object", "id")}
    return {**ids, "key": item.key, "status": "resolved" if item.is_over else "firing", "reason": item.reason}


def _in_full(item: Item, site: str) -> dict[str, Any]:
    action = {"label": item.action_label, "url": link_to(site, item.action_path) or None}
    return {
        **_identity(item),
        **item.fields,
        "title": item.headline,
        "url": link_to(site, item.path) or None,
        "action": action if item.action_label else None,
        "effect_count": len(item.effects),
        "effects": [dict(effect.fields) for effect in item.effects[:_EFFECTS_AS_FIELDS]],
    }


def link_to(site: str, path: str) -> str:
    site = site or settings.PUBLIC_URL
    return site + path if site and path.startswith("/") else ""


def plain(text: str, limit: int) -> str:
    """Make a text safe for a chat message: one line of at most `limit` characters, with mentions and links defused.

    Names come from outside. They must not start a line of their own, page a whole chat, or disguise a link.
    """
    text = re.sub(r"(?<!\w)@|<(?=[!@#]|\w+://)|\](?=\()", "\\g<0>\N{ZERO WIDTH SPACE}", " ".join(text.split()))
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
