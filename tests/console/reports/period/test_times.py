from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from console.errors import Refused
from console.reports.period.times import read_period
from console.words import lasting

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture(autouse=True, scope="module")
def _four_in_the_morning():
    with time_machine.travel(datetime(2025, 3, 10, 3, tzinfo=UTC), tick=False):
        yield


def read(start, end=""):
    return tuple(f"{moment:%m-%d %H:%M}" for moment in read_period(start, end, BERLIN))


def test_times_are_read_as_people_type_them():
    expected = {
        ("", ""): ("03-09 15:00", "03-10 03:00"),
        ("1h30m", "now"): ("03-10 01:30", "03-10 03:00"),
        ("2 days ago", "-12h"): ("03-08 03:00", "03-09 15:00"),
        ("02:40", "3:10"): ("03-10 01:40", "03-10 02:10"),
        ("22:00", "06:00"): ("03-09 21:00", "03-10 05:00"),
        ("", "04:30"): ("03-08 15:30", "03-09 03:30"),
        ("02:40 UTC", ""): ("03-10 02:40", "03-10 03:00"),
        ("yesterday", "yesterday"): ("03-08 23:00", "03-09 23:00"),
        ("Yesterday 22:00", "today 01:00"): ("03-09 21:00", "03-10 00:00"),
        ("2025-03-01T02:40", "03:10"): ("03-01 01:40", "03-01 02:10"),
        ("2025-03-01", "2025-03-01"): ("02-28 23:00", "03-01 23:00"),
        ("2025-03-01 02:40:00.5Z", "2025-03-01T02:40-05:00"): ("03-01 02:40", "03-01 07:40"),
        ("2025-03-01 02:40:00 CET", "2025-03-01 02:40:00 UTC"): ("03-01 01:40", "03-01 02:40"),
        # The hour that the autumn repeats.
        ("2024-10-27 02:30 CEST", "2024-10-27 02:30 CET"): ("10-27 00:30", "10-27 01:30"),
    }
    assert {typed: read(*typed) for typed in expected} == expected


def test_what_is_no_time_or_no_period_is_refused():
    for text in ("12", "25:00", "soon", "2025-02-30", "2025-03-01 02:40 PST", "0001-01-01", "9999999w", "a\0"):
        with pytest.raises(Refused, match="is not a time that a report can use"):
            read(text)
    with pytest.raises(Refused, match="runs from 2025-03-10 03:00:00 CET to 2025-03-10 02:00:00 CET"):
        read("1h", "2h")


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None)
@given(*[st.text("0129:-+ TZhdw.", max_size=20) | st.datetimes().map(datetime.isoformat)] * 2)
def test_any_text_gives_a_period_or_a_refusal(start, end):
    try:
        period = read_period(start, end, BERLIN)
    except Refused:
        return
    assert period.start.astimezone(BERLIN) < period.end


def test_a_length_of_time_has_its_two_largest_units():
    lengths = [lasting(seconds) for seconds in (0.2, 59.6, 125, 3605, 7500, 90_000)]
    assert lengths == ["under 1 s", "1 min", "2 min 5 s", "1 h", "2 h 5 min", "1 d 1 h"]
