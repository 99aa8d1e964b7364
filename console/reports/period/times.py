"""Reads a period's ends as people type them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone

from console.errors import Refused
from console.words import read_duration

SHIFT = timedelta(hours=12)
TIME_HELP = "Such as 2025-03-01T02:40, 2025-03-01T02:40+01:00, 02:40, yesterday 22:00, or 12h for 12 hours ago."
_DAY = timedelta(days=1)
_CLOCK = re.compile(r"(?:(today|yesterday) ?)?(?:([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?)?")
_YEARS = range(1971, 9000)


class Period(NamedTuple):
    """It has its start, and not its end, so that one shift's report meets the next one's."""

    start: datetime
    end: datetime


def read_period(start: str, end: str, zone: tzinfo) -> Period:
    """With no end it lasts until now, and with no start for a shift.

    A bare time of day is its last occurrence or, as the end of a period that has a start, the first after that.
    """
    now = timezone.now()
    first = _read(start, zone, now) if start.strip() else None
    last = _read(end, zone, now, is_end=True, after=first) if end.strip() else now
    first = first or last - SHIFT
    if first >= last:
        begins, ends = (f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}" for moment in (first, last))
        raise Refused(f"The period must begin before it ends, and this one runs from {begins} to {ends}.")
    return Period(first, last)


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Refused(f"{name[:64]!r} is not a time zone. Use a name such as Europe/Berlin.") from None


def is_relative(text: str) -> bool:
    """Whether it counts back from now, and so means the same in every time zone."""
    return _ago(text) is not None


def _ago(text: str) -> timedelta | None:
    text = text.strip().lower()
    return timedelta(0) if text in ("", "now") else read_duration(text.removeprefix("-").removesuffix("ago"))


def _read(text: str, zone: tzinfo, now: datetime, *, is_end: bool = False, after: datetime | None = None) -> datetime:
    words = " ".join(text.lower().split())
    if in_utc := re.fullmatch(r"(.*[0-9]) ?(?:utc|z)", words):
        words, zone = in_utc[1], UTC
    try:
        if (ago := _ago(words)) is not None:
            moment = now - ago
        elif found := _CLOCK.fullmatch(words):
            moment = _by_the_clock(found, now.astimezone(zone), is_end, after)
        else:
            moment = _with_a_date(words.upper(), zone, is_end)
        if moment.year in _YEARS:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Refused(f"{text[:60]!r} is not a time that a report can use. {TIME_HELP}")


def _by_the_clock(found: re.Match[str], now: datetime, is_end: bool, after: datetime | None) -> datetime:
    day, hour, minute, second = found.groups()
    clock = time(int(hour or 0), int(minute or 0), int(second or 0), tzinfo=now.tzinfo)
    if day:
        moment = datetime.combine(now.date(), clock) - _DAY * (day == "yesterday")
        return moment + _DAY if is_end and not hour else moment
    near = (after or now).astimezone(now.tzinfo).date()
    # In UTC, since times of one zone are compared by the wall clock, which repeats an hour each autumn.
    around = [datetime.combine(near + days * _DAY, clock).astimezone(UTC) for days in (-1, 0, 1)]
    return min(each for each in around if each > after) if after else max(each for each in around if each <= now)


def _with_a_date(text: str, zone: tzinfo, is_end: bool) -> datetime:
    if len(text) <= len("2025-03-01"):
        # "To 1 March" takes in that day.
        return datetime.combine(date.fromisoformat(text) + _DAY * is_end, time(tzinfo=zone))
    # Pages write a time with its zone's short name, which also tells the two halves of a repeated hour apart.
    stamp, name = found.groups() if (found := re.fullmatch(r"(.*:[0-9]{2}) ([A-Z]{3,5})", text)) else (text, "")
    moment = datetime.fromisoformat(stamp)
    if moment.tzinfo and not name:
        return moment
    for fold in (0, 1):
        local = moment.replace(tzinfo=zone, fold=fold)
        if not moment.tzinfo and name in ("", (local.tzname() or "").upper()):
            return local
    raise ValueError(name)
