"""Sums over stretches of time. It makes no query, and reads no clock."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

Stretch = tuple[datetime, datetime]


class Level(NamedTuple):
    """What an app had and needed between two times. It needs nothing as a job, when stopped, or once gone."""

    start: datetime
    end: datetime
    available: int
    minimum: int | None


def gaps_in(stretches: Iterable[Stretch], start: datetime, end: datetime) -> Iterator[Stretch]:
    """The times between `start` and `end` that none of the stretches covers, in order."""
    for first, last in sorted(stretches):
        if first < last and start < end:
            if start < first:
                yield start, min(first, end)
            start = max(start, last)
    if start < end:
        yield start, end


class Watch:
    """Says in one look-up how much of any time lies within some stretches, which are in order and do not overlap."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self._stretches = stretches
        self._starts = [start for start, _ in stretches]
        self._sums = list(accumulate((end - start for start, end in stretches), initial=timedelta(0)))

    def within(self, start: datetime, end: datetime) -> timedelta:
        return self._before(end) - self._before(start)

    def _before(self, moment: datetime) -> timedelta:
        begun = bisect_right(self._starts, moment)
        last_end = self._stretches[begun - 1][1] if begun else moment
        return self._sums[begun] - max(last_end - moment, timedelta(0))


@dataclass
class Shortfall:
    worst: Level
    first_at: datetime
    last_at: datetime
    times: int = 1
    below: timedelta = timedelta(0)
    at_zero: timedelta = timedelta(0)
    unknown: timedelta = timedelta(0)


def shortfall_of(levels: Iterable[Level], watch: Watch) -> Shortfall | None:
    """Sum up an app's levels, oldest first. None if it never had too few, which is none where its minimum is 0."""
    found = None
    for level in levels:
        start, end, available, minimum = level
        if minimum is None or available >= max(minimum, 1) or start >= end:
            continue
        if found is None:
            found = Shortfall(level, start, start)
        found.times += found.last_at != start
        found.last_at = end
        found.worst = level if available < found.worst.available else found.worst
        watched = watch.within(start, end)
        found.below += watched * (available < minimum)
        found.at_zero += watched * (available == 0)
        found.unknown += end - start - watched
    return found
