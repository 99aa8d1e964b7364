"""The sums of time, against a reference that looks at every second."""

from datetime import UTC, datetime, timedelta
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.reports.period.intervals import Level, Watch, gaps_in, shortfall_of

ZERO = datetime(2025, 3, 1, tzinfo=UTC)
stretches = st.lists(st.tuples(st.integers(-5, 45), st.integers(-5, 45)), max_size=6)
levels = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.none() | st.integers(0, 3)), max_size=8)


def at(second):
    return ZERO + timedelta(seconds=second)


def seconds_of(found):
    return [second for start, end in found for second in range((start - ZERO).seconds, (end - ZERO).seconds)]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(stretches, st.integers(0, 40), st.integers(0, 40))
def test_the_gaps_are_the_seconds_that_nothing_covers(covered, start, end):
    gaps = list(gaps_in([(at(a), at(b)) for a, b in covered], at(start), at(end)))
    assert seconds_of(gaps) == [s for s in range(start, end) if not any(a <= s < b for a, b in covered)]
    assert all(first < last for first, last in gaps)


@pytest.mark.slow
@settings(max_examples=500, derandomize=True, deadline=None)
@given(levels, stretches)
def test_a_shortfall_is_the_sum_of_its_seconds(steps, blind):
    each_second, made = [], []
    for length, available, minimum in steps:
        made.append(Level(at(len(each_second)), at(len(each_second) + length), available, minimum))
        each_second += [(available, minimum)] * length
    watch = Watch(list(gaps_in([(at(a), at(b)) for a, b in blind], at(0), at(50))))
    is_short = [minimum is not None and (available < minimum or not available) for available, minimum in each_second]
    short = {second: each_second[second] for second, holds in enumerate(is_short) if holds}
    seen = [level for second, level in short.items() if not any(a <= second < b for a, b in blind)]

    found = shortfall_of(made, watch)
    if not short:
        assert found is None
        return
    assert found.below.total_seconds() == sum(available < minimum for available, minimum in seen)
    assert found.at_zero.total_seconds() == sum(available == 0 for available, _ in seen)
    assert found.unknown.total_seconds() == len(short) - len(seen)
    assert (found.first_at, found.last_at) == (at(min(short)), at(max(short) + 1))
    assert found.times == sum(holds for holds, _ in groupby(is_short))
    assert (found.worst.available, found.worst.minimum) == min(short.values(), key=lambda level: level[0])
