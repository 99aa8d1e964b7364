"""Small pieces of English."""

import re
from collections.abc import Sequence
from datetime import timedelta

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]{1,7}(?:\.[0-9]{1,3})?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b, c, d, e and 4 more`."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def amount(value: float) -> str:
    """With thousands separators and at most two decimals, as in 1,234 or 0.25."""
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def size_of(megabytes: float) -> str:
    size, unit = (2**20, "TB") if megabytes >= 2**20 else (2**10, "GB") if megabytes >= 2**10 else (1, "MB")
    return f"{amount(round(megabytes / size, 1))}\N{NO-BREAK SPACE}{unit}"


def read_duration(text: str) -> timedelta | None:
    """Such as 45m or 1h30m. A bare number is none, since it could mean seconds as well as hours."""
    text = " ".join(text.lower().split())
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        return None
    return timedelta(seconds=sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, text)))


def lasting(seconds: float) -> str:
    """A length of time in its two largest units, as in `2 h 5 min`."""
    rest, parts = round(seconds), list[str]()
    for name in ("d", "h", "min", "s"):
        count, rest = divmod(rest, _SECONDS[name[0]])
        if count or parts:
            parts.append(f"{count:,} {name}" if count else "")
    return " ".join(filter(None, parts[:2])) or "under 1 s"


def sentence(text: object) -> str:
    words = str(text).strip()
    return words[:1].upper() + words[1:] + ("" if words.endswith((".", "!", "?")) else ".")


def tally(counts: dict[str, int]) -> str:
    """`1 agent changed, 20 tasks added`, from a sync's counts, whose names are plural."""
    return ", ".join(f"{n:,} {what.replace('s ', ' ', 1) if n == 1 else what}" for what, n in counts.items())
