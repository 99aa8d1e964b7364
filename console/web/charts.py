"""Works out the lines of a chart, for capacity/chart.html and apps/chart.html to draw in SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone
from django.utils.dateformat import format as date_format

from console.reports.app_history import Availability
from console.reports.usage import spacing_at
from console.words import amount

WIDTH, HEIGHT = 600, 120
_MOST_TICKS = 5
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 3, 6, 12)),
    *(86_400 * days for days in (1, 2, 7, 14, 30, 60, 91)),
)
Point = tuple[datetime, float, float]
"""When, how much was used, and how much there was."""


class Tick(NamedTuple):
    label: str
    percent: float
    """From the left, or from the top."""


@dataclass(frozen=True)
class Scale:
    """What parts/plot.html writes beside and below a chart."""

    ceiling: float
    """The value at the top."""
    values: list[Tick]
    times: list[Tick]


def _scale(most: float, start: datetime, end: datetime, unit: str = "", least_step: float = 0.01) -> Scale:
    """Round values from zero to at least `most`, and round times in the reader's zone."""
    power = 10 ** math.floor(math.log10(most / _MOST_TICKS))
    step = max(next(each * power for each in (1, 2, 5, 10) if each * power * _MOST_TICKS >= most), least_step)
    count = max(math.ceil(round(most / step, 6)), 1)
    values = [Tick(f"{amount(n * step)}{unit}", round(100 * (1 - n / count), 2)) for n in range(count + 1)]
    return Scale(count * step, values, _times(start, end))


def _times(start: datetime, end: datetime) -> list[Tick]:
    seconds = end.timestamp() - start.timestamp()
    step = next((each for each in _TIME_STEPS if each * _MOST_TICKS >= seconds), _TIME_STEPS[-1])
    # Counted on the wall clock, so that the times stay round across a change to summer time.
    wall = timezone.localtime(start).replace(hour=0, minute=0, second=0, microsecond=0)
    wall += timedelta(seconds=(timezone.localtime(start) - wall).total_seconds() // step * step)
    ticks: dict[float, str] = {}
    while wall.timestamp() <= end.timestamp():
        if wall.timestamp() >= start.timestamp():
            is_midnight = wall.time() == time()
            label = date_format(wall, "M j" if is_midnight else "H:i" if step >= 60 else "H:i:s")
            ticks[round(100 * (wall.timestamp() - start.timestamp()) / (seconds or 1), 2)] = label
        wall += timedelta(seconds=step)
    return [Tick(label, at) for at, label in ticks.items()] or [Tick(f"{timezone.localtime(start):%H:%M:%S}", 0)]


@dataclass(frozen=True)
class Chart:
    start: datetime
    end: datetime
    top: float
    peak: float
    area: str
    used: str
    available: str
    scale: Scale | None = None


def chart(points: Sequence[Point], end: datetime, unit: str = "") -> Chart | None:
    """Lay out an SVG chart of use and capacity over time, or return None if there are fewer than two points.

    `points` must be in order of time. Where samples are missing, the lines break.
    """
    if len(points) < 2:
        return None
    start, top = points[0][0], max(max(used, size) for _, used, size in points) or 1
    scale = _scale(top, start, end, unit)
    stretches: list[list[tuple[float, float, float]]] = []
    previous = None
    for at, used, size in points:
        if previous is None or at - previous > 2.5 * spacing_at(end - previous):
            stretches.append([])
        x = WIDTH * (at - start).total_seconds() / max((end - start).total_seconds(), 1)
        used_y, size_y = (round(HEIGHT * (1 - value / scale.ceiling), 1) for value in (used, size))
        stretches[-1].append((round(x, 1), used_y, size_y))
        previous = at

    def line(stretch: list[tuple[float, float, float]], column: int) -> str:
        return " ".join(f"{point[0]},{point[column]}" for point in stretch)

    return Chart(
        start,
        end,
        top,
        peak=max(used for _, used, _ in points),
        area="".join(f"M{one[0][0]},{HEIGHT} {line(one, 1)} V{HEIGHT}Z" for one in stretches),
        used="".join(f"M{line(one, 1)}h0" for one in stretches),
        available="".join(f"M{line(one, 2)}h0" for one in stretches),
        scale=scale,
    )


@dataclass(frozen=True)
class StepChart:
    top: int
    least: int
    most: int
    """The fewest and the most that were available."""
    short_seconds: float
    available: str
    area: str
    wanted: str
    shortfall: str
    unknown: str
    outage: str
    """The part of `shortfall` in which none was available."""
    scale: Scale


def step_chart(history: Availability) -> StepChart | None:
    """Lay out an SVG chart of an app's instances, or return None if nothing is known of that time."""
    if not (steps := history.steps):
        return None
    top = max(max(step.available, step.wanted or 0) for step in steps) or 1
    scale = _scale(top, history.start, history.end, least_step=1)
    seconds = (history.end - history.start).total_seconds()
    available, area, wanted, shortfall, unknown = [], [], [], [], []
    outage: list[str] = []
    reached, before = 0.0, None

    def x(at: datetime, otherwise: int) -> float:
        return round(WIDTH * (at - history.start).total_seconds() / seconds, 1) if seconds else otherwise

    def y(count: int) -> float:
        return round(HEIGHT * (1 - count / scale.ceiling), 1)

    for step in steps:
        left, right = x(step.start, 0), x(step.end, WIDTH)
        if left > reached:
            unknown.append(f"M{reached},0H{left}V{HEIGHT}H{reached}Z")
            before = None
        available.append(f"{'L' if before else 'M'}{left},{y(step.available)}H{right}")
        area.append(f"M{left},{HEIGHT}V{y(step.available)}H{right}V{HEIGHT}Z")
        if step.wanted is not None:
            wanted.append(f"{'L' if before and before.wanted is not None else 'M'}{left},{y(step.wanted)}H{right}")
            if step.available < step.wanted:
                shortfall.append(f"M{left},{y(step.available)}V{y(step.wanted)}H{right}V{y(step.available)}Z")
                outage += [] if step.available else shortfall[-1:]
        reached, before = right, step
    if reached < WIDTH:
        unknown.append(f"M{reached},0H{WIDTH}V{HEIGHT}H{reached}Z")
    counts = [step.available for step in steps]
    short = sum((step.end - step.start).total_seconds() for step in steps if step.available < (step.wanted or 0))
    drawn = {"available": available, "area": area, "wanted": wanted, "shortfall": shortfall, "unknown": unknown}
    paths = {name: "".join(parts) for name, parts in drawn.items()}
    return StepChart(top, min(counts), max(counts), short, outage="".join(outage), scale=scale, **paths)
