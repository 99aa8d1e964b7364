"""Folds the events of tasks into one line for each app and ten minutes.

Those are ten minutes by the clock, so a fold is the same whichever page asks, and stands at its newest event. The tasks
that a very large sync adds, as a first one does, make a single fold: counting them by app would be slow and say little.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Case, Count, F, Max, Min, OuterRef, Q, QuerySet, Subquery, TextField, Value, When, Window
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, NullIf, RowNumber, Substr

from console.models.history import Event
from console.models.mesos import Task
from console.models.sources import SyncRun
from console.reports.sentences import Sentence, about
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.words import counted, some_of

SPAN = timedelta(minutes=10)
MOST_APPS = 8
"""Among other kinds' lines, a cluster has this many folds in one span. The last then stands for all its other apps."""
SHOWN_INSIDE = 10
# One page reaches back over this many events, and on to the start of their span.
_EVENTS_PER_PAGE = 10_000
_LARGE_SYNC_EVENTS = 10_000
_NAMELESS = "(no name)"

LOST_STATES = ("TASK_LOST", "TASK_DROPPED", "TASK_GONE", "TASK_GONE_BY_OPERATOR", "TASK_UNREACHABLE", "TASK_UNKNOWN")
# Each outcome's words for several tasks, the worst first, and the events that count as it.
_OUTCOMES = {
    "failed": Q(changes__state__1__in=("TASK_FAILED", "TASK_ERROR")),
    "were lost": Q(changes__state__1__in=LOST_STATES),
    "restarted": Q(changes__has_key="restarts"),
    "turned unhealthy": Q(changes__healthy__1=False),
    "were killed": Q(changes__state__1="TASK_KILLED") | Q(changes__status__1="Deleted"),
    "finished": Q(changes__state__1="TASK_FINISHED"),
    "started running": Q(changes__state__1="TASK_RUNNING"),
}
_TROUBLES = ("failed", "were lost", "restarted", "turned unhealthy")
_ORDER = (*_OUTCOMES, "appeared")
TROUBLE = _OUTCOMES["failed"] | _OUTCOMES["were lost"] | _OUTCOMES["restarted"] | _OUTCOMES["turned unhealthy"]


@dataclass
class Fold:
    start: datetime
    cluster_id: int | None
    app: str
    """Blank for one that stands for a `sync`, or for several apps, whose own folds are its `parts`."""
    oldest: int
    newest: int
    at: datetime
    events: int = 0
    tasks: Counter[str] = field(default_factory=Counter)
    """How many had each outcome."""
    parts: list["Fold"] = field(default_factory=list)
    sync: int | None = None

    def add(self, other: "Fold") -> None:
        self.oldest, self.newest = min(self.oldest, other.oldest), max(self.newest, other.newest)
        self.at, self.events = max(self.at, other.at), self.events + other.events
        self.tasks.update(other.tasks)

    @property
    def sentence(self) -> Sentence:
        """Such as "3 tasks of the app web failed, 1 was killed and 4 appeared"."""
        return self.sentence_in(USUAL_WORDS)

    def sentence_in(self, words: Vocabulary) -> Sentence:
        counts = [(self.tasks[each], words.tell(each)) for each in _ORDER if self.tasks[each]]
        counts = counts or [(self.tasks[""], "changed")]
        (first, verb), *others = [(n, outcome.replace("were", "was") if n == 1 else outcome) for n, outcome in counts]
        what = some_of([verb, *(f"{n:,} {outcome}" for n, outcome in others)], len(_ORDER))
        if self.sync:
            return Sentence(f"One sync found {counted(first, f'new {words.task}')}")
        if self.parts:
            return Sentence(f"In {len(self.parts):,} other apps, {counted(first, words.task)} {what}")
        return about("apps", self.app, "{tasks} of {it} {what}", tasks=counted(first, words.task), what=what)


def with_app(events: QuerySet[Event]) -> QuerySet[Any]:
    """Adds `app` to events of tasks. That of a task that has been pruned is in its last event."""
    stored = Task._base_manager.filter(pk=OuterRef("object_id")).values("app")
    last = Event.objects.filter(kind=Task.KIND, object_id=OuterRef("object_id"), type=Event.Type.DELETED)
    app = Coalesce(Subquery(stored), Subquery(last.values(app=KT("changes__app__0"))[:1]), output_field=TextField())
    return events.annotate(app=Coalesce(NullIf(app, Value("")), Value(_NAMELESS), output_field=TextField()))


def folds(events: QuerySet[Event], above: int, below: int, *, every_app: bool) -> tuple[list[Fold], Event | None]:
    """The folds that stand below a version, newest first, and the newest event that they did not reach, if any.

    Versions up to `above` are of no interest, since other lines fill the page before them.
    """
    syncs = [] if every_app else _large_syncs()
    # The cheap test comes first, since it rules out most rows.
    rest = Event.objects.exclude(sync_run_id__in=[pk for pk, _, _ in syncs], type=Event.Type.ADDED) & events
    wanted = rest.filter(pk__gt=above, pk__lt=below).order_by("-pk")
    reach = wanted.values("at")[:_EVENTS_PER_PAGE].aggregate(first=Min("at"), last=Max("at"))
    found, beyond = [], None
    if reach["first"] is not None:
        within = Q(at__gte=_start_of_span(reach["first"]), at__lt=_start_of_span(reach["last"]) + SPAN)
        for apps in _by_span_and_cluster(rest.filter(within)):
            apps.sort(key=lambda fold: (-sum(fold.tasks[words] for words in _TROUBLES), -fold.events, fold.app))
            are_few = every_app or len(apps) <= MOST_APPS
            found += apps if are_few else [*apps[: MOST_APPS - 1], _joined(apps[MOST_APPS - 1 :])]
        beyond = wanted.exclude(within).first()
    above = beyond.pk if beyond else above
    for pk, after, through in syncs:
        found += _added_by(events, pk, after, through) if after < below and through > above else []
    return sorted((fold for fold in found if above < fold.newest < below), key=lambda fold: -fold.newest), beyond


def _large_syncs() -> list[tuple[int, int, int]]:
    """The id of each cluster sync during which very many events were written, and the versions that it lay between."""
    latest = Subquery(Event.objects.order_by("-pk").values("pk")[:1])
    runs = SyncRun._base_manager.exclude(cluster=None).annotate(
        end=Case(When(finished_at=None, then=latest), default=F("version_after"))
    )
    return list(
        runs.filter(end__gte=F("version_before") + _LARGE_SYNC_EVENTS).values_list("pk", "version_before", "end")
    )


def _added_by(events: QuerySet[Event], sync: int, after: int, through: int) -> list[Fold]:
    """The fold of the tasks that a sync added, if it added any."""
    added = events.filter(pk__gt=after, pk__lte=through, sync_run_id=sync, type=Event.Type.ADDED)
    ends = added.order_by("pk").values_list("pk", "at", "cluster_id")
    if not ((first := ends.first()) and (last := ends.last())):
        return []
    (oldest, began, cluster_id), (newest, at, _), count = first, last, added.count()
    return [Fold(began, cluster_id, "", oldest, newest, at, count, Counter(appeared=count), sync=sync)]


def newest_inside(events: QuerySet[Event], shown: Sequence[Fold]) -> dict[int, list[Event]]:
    """The last few events of each app's fold, by the fold's newest version."""
    by_key = {(fold.start, fold.cluster_id, fold.app): fold for fold in shown if fold.app}
    inside: dict[int, list[Event]] = defaultdict(list)
    if by_key:
        versions = min(fold.oldest for fold in by_key.values()), max(fold.newest for fold in by_key.values())
        apps = {app for _, _, app in by_key}
        tasks = _tasks_of({cluster_id for _, cluster_id, _ in by_key}, apps, since=versions[0])
        rows = with_app(events.filter(pk__range=versions, object_id__in=tasks)).filter(app__in=apps)
        place = Window(RowNumber(), partition_by=[_span(), F("cluster_id"), F("app")], order_by="-version")
        for event in rows.annotate(place=place).filter(place__lte=SHOWN_INSIDE).order_by("-version"):
            if fold := by_key.get((_start_of_span(event.at), event.cluster_id, event.app)):
                inside[fold.newest].append(event)
    return inside


def _tasks_of(clusters: set[int | None], apps: set[str], since: int) -> QuerySet[Any]:
    """The ids of these apps' tasks, and of all that were pruned since a version. It spares a look at every event."""
    stored = Task._base_manager.filter(cluster__in=clusters, app__in={"" if app == _NAMELESS else app for app in apps})
    pruned = Event.objects.filter(pk__gte=since, type=Event.Type.DELETED)
    return stored.values("pk").union(pruned.values("object_id"), all=True)


def _by_span_and_cluster(events: QuerySet[Event]) -> list[list[Fold]]:
    outcome = Case(
        When(type=Event.Type.ADDED, then=Value("appeared")),
        *(When(test, then=Value(words)) for words, test in _OUTCOMES.items()),
        default=Value(""),
    )
    rows = with_app(events).annotate(span=_span(), outcome=outcome).values_list("span", "cluster_id", "app", "outcome")
    sums = Min("version"), Max("version"), Max("at"), Count("version"), Count("object_id", distinct=True)
    groups: dict[tuple[str, int], dict[str, Fold]] = defaultdict(dict)
    for span, cluster_id, app, words, oldest, newest, at, count, tasks in rows.annotate(*sums).order_by():
        fold = Fold(_start_of_span(at), cluster_id, app, oldest, newest, at, count, Counter({words: tasks}))
        if (first := groups[span, cluster_id].setdefault(app, fold)) is not fold:
            first.add(fold)
    return [list(apps.values()) for apps in groups.values()]


def _joined(parts: list[Fold]) -> Fold:
    first = parts[0]
    joined = Fold(first.start, first.cluster_id, "", first.oldest, first.newest, first.at, parts=parts)
    for part in parts:
        joined.add(part)
    return joined


def _span() -> Substr:
    """As in "2025-03-01 03:1". Django's own truncation would call Python for each of SQLite's rows."""
    return Substr(Cast("at", TextField()), 1, 15)


def _start_of_span(at: datetime) -> datetime:
    at = at.astimezone(UTC)
    return at.replace(minute=at.minute // 10 * 10, second=0, microsecond=0)
