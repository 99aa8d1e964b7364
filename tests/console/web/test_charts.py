import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from django.utils import timezone

from console.reports.app_history import Availability, Step
from console.web.charts import HEIGHT, chart, step_chart

END = datetime(2025, 3, 30, 12, 7, tzinfo=UTC)


def scale_of(most, span):
    return chart([(END - span, 0, most), (END, most / 2, most)], END).scale


@pytest.mark.parametrize(
    ("most", "labels"),
    [(184, "0 50 100 150 200"), (3, "0 1 2 3"), (0.7, "0 0.2 0.4 0.6 0.8"), (40_000, "0 10,000 20,000 30,000 40,000")],
)
def test_values_are_round_and_reach_the_top(most, labels):
    assert " ".join(tick.label for tick in scale_of(most, timedelta(hours=1)).values) == labels


def test_a_line_lies_where_the_scale_says():
    drawn = chart([(END - timedelta(minutes=1), 50, 184), (END, 50, 184)], END, " GB")
    assert drawn.used.startswith(f"M0.0,{HEIGHT * dict(drawn.scale.values)['50 GB'] / 100}")


def test_times_are_round_in_the_readers_zone_across_a_change_to_summer_time():
    with timezone.override("Europe/Berlin"):
        ticks = scale_of(1, timedelta(days=1)).times
    assert [tick.label for tick in ticks] == ["18:00", "Mar 30", "06:00", "12:00"]
    assert round((ticks[2].percent - ticks[1].percent) * 24 / 100) == 5


@pytest.mark.parametrize("seconds", [0, 1, 7, 200, 3600, 86_400 * 7, 86_400 * 31, 86_400 * 366])
def test_any_span_has_a_few_times(seconds):
    ticks = scale_of(1, timedelta(seconds=seconds)).times
    assert (2 if seconds else 1) <= len(ticks) <= 6
    assert all(0 <= tick.percent <= 100 for tick in ticks)


def test_a_time_with_no_instance_is_drawn_apart_from_one_with_too_few():
    times = [END + timedelta(minutes=n) for n in range(4)]
    steps = [Step(start, end, available, 2) for (start, end), available in zip(pairwise(times), (2, 1, 0), strict=True)]
    drawn = step_chart(Availability(times[0], times[-1], steps, ""))
    assert (drawn.shortfall.count("M"), drawn.outage) == (2, "M400.0,120.0V0.0H600.0V120.0Z")
    assert [tick.label for tick in drawn.scale.values] == ["0", "1", "2"]


def test_every_chart_is_drawn_on_the_frame_with_the_scale():
    templates = {path: path.read_text() for path in (Path(__file__).parents[3] / "templates").rglob("*.html")}
    drawing = [text for text in templates.values() if re.search("<(path|polyline) ", text)]
    assert len(drawing) >= 2
    assert all(text.startswith('{% extends "parts/plot.html" %}') for text in drawing)
