"""How many instances an app has had available, and wanted, over time. Its events tell, as far back as they go."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from console.models.apps import App
from console.models.history import Event
from console.reports.usage import spacing_at

MOST_EVENTS = 1000
SPANS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}


class Step(NamedTuple):
    """What held between two times."""

    start: datetime
    end: datetime
    available: int
    wanted: int | None


@dataclass(frozen=True)
class Availability:
    start: datetime
    end: datetime
    steps: list[Step]
    """Oldest first. Where there is none, nothing is known."""
    why_no_earlier: str
    """Why it begins later than was asked. Blank if it does not."""


def availability_of(app: App, span: timedelta) -> Availability:
    now = timezone.now()
    start, why, steps, seen = _undo_events(app, now - span, now)
    cluster = app.cluster
    # Samples of a cluster's use are taken only while its data is fresh, so they show when the console was watching.
    seen += cluster.usage_samples.filter(at__gte=start - 3 * spacing_at(span)).values_list("at", flat=True)
    seen += filter(None, [cluster.last_success, None if cluster.tasks_in_doubt else now])
    return Availability(start, now, _within(steps, watched_stretches(seen, now)), why)


def _undo_events(app: App, start: datetime, now: datetime) -> tuple[datetime, str, list[Step], list[datetime]]:
    """Where the record begins and why, the steps since, and the times at which the app was seen to change."""
    own = Event.objects.filter(kind=App.KIND, object_id=app.pk).order_by("-pk")
    # Each failed start changes its sums twice, which would soon crowd out the steps.
    own = own.filter(Q(type=Event.Type.ADDED) | Q(changes__has_any_keys=("available", "wanted")))
    events = list(own.values_list("at", "type", "changes")[:MOST_EVENTS])
    if events and events[-1][1] == Event.Type.ADDED:
        began, why = events[-1][0], "That is when the console first saw it."
    elif len(events) == MOST_EVENTS:
        began, why = events[-1][0], f"Only its last {MOST_EVENTS:,} changes are drawn."
    else:
        oldest = Event.objects.order_by("pk").values_list("at", flat=True).first()
        began, why = oldest or start, "Earlier changes are no longer kept."
    start, why = (min(began, now), why) if began > start else (start, "")

    steps, end, available, wanted = [], now, app.available, app.wanted
    for at, _, changes in events:
        if at <= start:
            break
        if "available" in changes or "wanted" in changes:
            # A clock that was set back leaves events out of order.
            at = min(at, end)
            steps.append(Step(at, end, available, wanted))
            end, available, wanted = at, changes.get("available", [available])[0], changes.get("wanted", [wanted])[0]
    steps.append(Step(start, end, available, wanted))
    return start, why, steps[::-1], [at for at, _, _ in events]


def watched_stretches(seen: list[datetime], now: datetime) -> list[tuple[datetime, datetime]]:
    """The stretches that these times cover with no long gap."""
    stretches: list[tuple[datetime, datetime]] = []
    for before, after in pairwise(sorted(at for at in seen if at <= now)):
        if after - before <= 2.5 * spacing_at(now - before):
            stretches.append((stretches.pop()[0] if stretches and stretches[-1][1] == before else before, after))
    return stretches


def _within(steps: list[Step], stretches: list[tuple[datetime, datetime]]) -> list[Step]:
    return [
        step._replace(start=max(step.start, start), end=min(step.end, end))
        for start, end in stretches
        for step in steps
        if step.start <= end and step.end >= start
    ]
