"""How long each app had too few instances in a period. Undoing its events gives what it had and needed at any time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Min, Q, QuerySet, TextField
from django.db.models.functions import Cast

from console.links import row_url
from console.models.apps import App
from console.models.findings import Finding
from console.models.history import Event
from console.models.usage import UsageSample
from console.reports.app_history import watched_stretches
from console.reports.period.intervals import Level, Stretch, Watch, gaps_in, shortfall_of
from console.reports.period.scope import ReportScope
from console.reports.period.shapes import ReportApp, ReportGap, ReportLimit
from console.reports.usage import spacing_at
from console.words import counted, lasting, some_of

MOST_APPS = 5000
MOST_CHANGES = 200_000
_COLUMNS = ("available", "minimum", "gone_at")
_BLIND_KINDS = ("stale_source", "source_paused")
# Shorter gaps lie between a cluster's being added and its first sync, or are a poll that failed once.
_WORTH_A_WORD = timedelta(minutes=1)


class _Diff(msgspec.Struct):
    """The columns that matter, each as its values before and after."""

    available: tuple[Any, Any] | None = None
    minimum: tuple[Any, Any] | None = None
    gone_at: tuple[Any, Any] | None = None


_read_diff = msgspec.json.Decoder(_Diff).decode


@dataclass
class _Past:
    """One app, as it was at the oldest event undone so far, and its levels since then, newest first."""

    name: str
    cluster_id: int
    until: datetime
    available: int = 0
    minimum: int | None = None
    gone_at: object = None
    exists: bool = True
    levels: list[Level] = field(default_factory=list)

    def reach(self, moment: datetime) -> None:
        # A clock that was set back leaves events out of order.
        if moment < self.until:
            if self.exists and not self.gone_at:
                self.levels.append(Level(moment, self.until, self.available, self.minimum))
            self.until = moment

    def undo(self, at: datetime, type_: str, diff: _Diff) -> None:
        self.reach(at)
        self.exists = type_ != Event.Type.ADDED
        for column in _COLUMNS:
            if values := getattr(diff, column):
                setattr(self, column, values[0])


def shortfalls(scope: ReportScope) -> tuple[list[ReportApp], list[ReportGap]]:
    """The apps that were short, the worst first, and the times at which nobody can say."""
    scope.kept_from(scope.events_from, "apps", "Changes before {} are no longer kept, so only the time since counts.")
    start, end = max(scope.start, scope.events_from), scope.end
    if start >= end:
        return [], []
    names = {cluster.pk: cluster.name for cluster in scope.clusters}
    # Rows before events: a change made in between is then undone, and not missed.
    rows = list(App.objects.filter(cluster__in=names).values_list("pk", "name", "cluster_id", *_COLUMNS))
    events = Event.objects.filter(kind=App.KIND, cluster_id__in=names)
    during = _read(_telling(events.filter(at__gte=start, at__lt=end)), MOST_CHANGES + 1)
    after = Q(at__gte=end)
    if len(during) > MOST_CHANGES:
        version, end = during[-1][:2]
        after |= Q(pk__gte=version)
        text = f"Only the first {MOST_CHANGES:,} changes of apps are counted, up to {scope.time(end)}."
        scope.limits.append(ReportLimit("apps", "cut", f"{text} Begin another report there."))
    later = _read(_first_of_each(events.filter(after)))

    pasts = {pk: _Past(name, cluster, end, *values) for pk, name, cluster, *values in rows}
    seen: dict[int, set[datetime]] = defaultdict(set)
    for _, at, type_, pk, name, cluster, text in reversed([*during[:MOST_CHANGES], *later]):
        past = pasts.get(pk) or pasts.setdefault(pk, _Past(name, cluster, end, exists=False))
        past.undo(at, type_, diff := _read_diff(text))
        # A person can change a minimum while the cluster cannot be seen.
        if type_ == Event.Type.ADDED or (diff.available and type_ == Event.Type.MODIFIED):
            seen[cluster].add(at)

    gaps = _gaps(scope, start, end, seen)
    watches = {pk: Watch(list(gaps_in(own, start, end))) for pk, own in gaps.items()}
    gone_at, apps = {row[0]: row[-1] for row in rows}, []
    for pk, past in pasts.items():
        past.reach(start)
        if found := shortfall_of(reversed(past.levels), watches[past.cluster_id]):
            apps.append(
                ReportApp(
                    id=pk,
                    name=past.name or "(no name)",
                    cluster=names[past.cluster_id],
                    url=row_url(App.KIND, pk) if pk in gone_at else "",
                    gone=bool(gone_at.get(pk, True)),
                    seconds_below_minimum=found.below.total_seconds(),
                    seconds_at_zero=found.at_zero.total_seconds(),
                    seconds_unknown=found.unknown.total_seconds(),
                    times=found.times,
                    first_at=found.first_at,
                    last_at=found.last_at,
                    short_at_end=found.last_at == scope.end,
                    fewest=found.worst.available,
                    minimum=found.worst.minimum or 0,
                )
            )
    apps.sort(key=lambda app: (-app.seconds_at_zero, -app.seconds_below_minimum, -app.seconds_unknown, app.id))
    return scope.first(apps, "apps", "the {} worst apps", MOST_APPS), _not_watched(scope, gaps)


def _telling(events: QuerySet[Event]) -> QuerySet[Event]:
    return events.filter(Q(type=Event.Type.ADDED) | Q(changes__has_any_keys=_COLUMNS))


def _first_of_each(events: QuerySet[Event]) -> QuerySet[Event]:
    """Each app's first change to each column. Undoing those alone has the effect of undoing them all."""
    tests = (Q(type=Event.Type.ADDED), *(Q(changes__has_key=column) for column in _COLUMNS))
    firsts = (events.filter(test).values("object_id").annotate(first=Min("pk")).values("first") for test in tests)
    return Event.objects.filter(Q(*(Q(pk__in=each) for each in firsts), _connector=Q.OR))


def _read(events: QuerySet[Event], most: int | None = None) -> list[tuple[Any, ...]]:
    # As text, since decoding only three keys of it is many times quicker.
    rows = events.annotate(text=Cast("changes", TextField())).order_by("pk")
    return list(rows.values_list("pk", "at", "type", "object_id", "name", "cluster_id", "text")[:most])


def _gaps(
    scope: ReportScope, start: datetime, end: datetime, seen: dict[int, set[datetime]]
) -> dict[int, list[Stretch]]:
    """When each cluster was not watched: nothing shows that it was, or a finding says that it was not."""
    margin = 3 * spacing_at(scope.now - start)
    samples = UsageSample.objects.filter(cluster__in=scope.clusters, at__range=(start - margin, end + margin))
    for pk, at in samples.values_list("cluster", "at"):
        seen[pk].add(at)
    findings = Finding.objects.filter(kind__in=_BLIND_KINDS, cluster__in=scope.clusters, opened_at__lt=end)
    blind: dict[int | None, list[Stretch]] = defaultdict(list)
    for owner, opened_at, gone_at in findings.exclude(gone_at__lt=start).values_list("cluster", "opened_at", "gone_at"):
        blind[owner].append((opened_at, gone_at or end))
    gaps = {}
    for cluster in scope.clusters:
        times = [
            *seen[cluster.pk],
            *filter(None, [cluster.last_success, None if cluster.tasks_in_doubt else scope.now]),
        ]
        unseen = gaps_in(watched_stretches(times, scope.now), start, end)
        gaps[cluster.pk] = list(_merged([*unseen, *blind[cluster.pk]], start, end))
    return gaps


def _merged(stretches: Iterable[Stretch], start: datetime, end: datetime) -> Iterator[Stretch]:
    return gaps_in(gaps_in(stretches, start, end), start, end)


def _not_watched(scope: ReportScope, gaps: dict[int, list[Stretch]]) -> list[ReportGap]:
    found = [ReportGap(each.name, *gap) for each in scope.clusters if each.has_scheduler for gap in gaps[each.pk]]
    blind = [each for each in scope.clusters if each.has_scheduler and _total(gaps[each.pk]) >= _WORTH_A_WORD]
    for cluster in blind:
        own = gaps[cluster.pk]
        longest = sorted(sorted(own, key=lambda gap: gap[0] - gap[1])[:3])
        times = [f"from {scope.time(first)} to {scope.time(last)}" for first, last in longest]
        times += [counted(len(own) - 3, "shorter time")] if len(own) > 3 else []
        text = f"{cluster} was not watched for {lasting(_total(own).total_seconds())}: {some_of(times)}."
        scope.limits.append(ReportLimit("apps", "not_watched", f"{text} What happened there then is unknown."))
    if blind:
        names = some_of([each.name for each in blind])
        text = f"Nothing was seen of {names} for some of the period, so problems may be missing, or timed late."
        scope.limits.append(ReportLimit("problems", "not_watched", text))
    return scope.first(found, "apps", "the first {} times without fresh data")


def _total(stretches: Sequence[Stretch]) -> timedelta:
    return sum((end - start for start, end in stretches), timedelta(0))
