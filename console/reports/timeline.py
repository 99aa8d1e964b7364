"""Observed changes and human actions, in one order."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from console.history.audit import SYSTEM
from console.history.namesakes import Namesakes
from console.history.subjects import tracked_models
from console.kinds import all_kinds
from console.models.apps import App
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.history import ACCESS_ACTIONS, AuditEntry, Event, Note
from console.models.mesos import Task
from console.models.sources import SyncRun
from console.reports import churn
from console.reports.descriptions import APP_NEWS, FieldChange, describe

_ROWS_PER_READ = 1000
# Among other kinds' events, an app's counts and endings only repeat what its tasks' say.
_APP_HEADLINES = ("state", "wanted", "minimum_setting", "risk_kind", "volumes", "gone_at")
# Findings say when an app falls ill, and their messages change with each of its failures.
_NEWS = (
    ~Q(kind__in=(App.KIND, Finding.KIND))
    | Q(kind=App.KIND, changes__has_key="wanted")
    | Q(kind=Finding.KIND) & (~Q(type=Event.Type.MODIFIED) | Q(changes__has_any_keys=("state", "severity")))
)
_HOSTS = Q(kind__in=("nodes", "agents", "servers", "rollouts"))
_EVENTS_OF_PRESET = {
    "problems": Q(kind__in=(Finding.KIND, "silences"))
    | Q(kind="operations", changes__state__1__in=("failed", "needs_attention"))
    | Q(kind__in=(Cluster.KIND, Cloud.KIND, "channels"), changes__has_any_keys=("last_error", "marathon_error"))
    | Q(kind=Task.KIND) & churn.TROUBLE,
    "hosts": _HOSTS | Q(kind="operations", node_id__isnull=False),
}
_ACTIONS_OF_PRESET = {
    "people": ~Q(via=SYSTEM.via) & ~Q(action="register node"),
    "problems": Q(kind__in=(Finding.KIND, "silences")) | Q(action__in=("resolve operation", "hook failed")),
    "hosts": _HOSTS | Q(action__in=("rollout", "confirm retirements", "hold node", "end hold")),
}


@dataclass(frozen=True)
class Selection:
    after: datetime | None = None
    before: datetime | None = None
    kind: str = ""
    object_id: int | None = None
    q: str = ""
    person: str = ""
    only: str = ""
    """`actions` or `changes`; or `no-workload`, which leaves out tasks and routes, whose churn drowns the rest, and
    has an app only when it is scaled; or `people`, `problems` or `hosts`."""
    node: int | None = None
    """Everything on a node, its agents and tasks included."""
    sync: int | None = None
    hidden_kinds: frozenset[str] = frozenset()
    # Where the page before ended.
    below_event: int | None = None
    below_action: int | None = None
    through_event: int | None = None
    """The newest version when the first page was read."""
    clusters: tuple[str, ...] = ()
    """By name. A cluster has what its lists have, its servers and volumes included, and the events of its cloud."""
    app: str = ""
    """The tasks of the apps with this name."""


@dataclass(frozen=True)
class Entry:
    pk: int
    is_action: bool
    at: datetime
    person: str
    via: str
    kind: str
    object_id: int | None
    name: str
    changes: list[FieldChange]
    detail: str = ""

    @property
    def url(self) -> str:
        return f"/go/{self.kind}/{self.object_id}/" if self.kind in tracked_models() else ""

    @property
    def noun(self) -> str:
        model = tracked_models().get(self.kind)
        return str(model._meta.verbose_name) if model else ""


def entries(selection: Selection, limit: int) -> list[Entry]:
    """Up to `limit` timeline entries for the selection, newest first."""
    return list(islice(stream(selection, limit), limit))


def stream(selection: Selection, limit: int | None = None) -> Iterator[Entry]:
    namesakes = Namesakes()
    whose = namesakes.acts_of(selection.person) if selection.person else Q()
    events = map(entry_of_event, _newest_first(events_of(selection).filter(whose), limit))
    actions = map(entry_of_action, _newest_first(actions_of(selection).filter(whose), limit))
    for entry in heapq.merge(events, actions, key=lambda entry: entry.at, reverse=True):
        person = namesakes.label(entry.person, entry.at)
        yield entry if person == entry.person else replace(entry, person=person)


def _newest_first(rows: QuerySet[Any], limit: int | None) -> Iterator[Any]:
    """Reads in short queries, so that no cursor stays open while a slow client takes an export."""
    rest = rows = rows.order_by("-pk")
    while True:
        some = list(rest[: limit or _ROWS_PER_READ])
        yield from some
        if limit or len(some) < _ROWS_PER_READ:
            return
        rest = rows.filter(pk__lt=some[-1].pk)


def events_of(selection: Selection) -> QuerySet[Event]:
    if selection.only in ("actions", "people"):
        return Event.objects.none()
    # A note shows as the action of writing it.
    events = Event.objects.filter(_common(selection, selection.below_event)).exclude(kind=Note.KIND)
    if selection.only == "no-workload":
        events = events.exclude(kind__in=("tasks", "routes")).filter(_NEWS)
    elif selection.sync is None and selection.kind in ("", App.KIND):
        told = APP_NEWS if selection.kind or selection.q else _APP_HEADLINES
        events = events.filter(~Q(kind=App.KIND, type=Event.Type.MODIFIED) | Q(changes__has_any_keys=told))
    events = events.filter(_EVENTS_OF_PRESET.get(selection.only, Q()))
    if selection.clusters:
        in_clouds = [kind for kind, model in tracked_models().items() if hasattr(model, "cloud") or model is Cloud]
        events = events.filter(
            Q(cluster_id__in=_keys(selection.clusters)) | Q(cluster_id=None) & _rows_of(selection.clusters, in_clouds)
        )
    if selection.app:
        events = churn.with_app(events.filter(kind=Task.KIND)).filter(app=selection.app)
    if selection.q:
        events = events.filter(name__fast_icontains=selection.q)
    if selection.node is not None:
        events = events.filter(node_id=selection.node)
    if selection.sync is not None:
        run = SyncRun.objects.filter(pk=selection.sync).first() or SyncRun()
        events = events.filter(sync_run_id=selection.sync, pk__gt=run.version_before)
        if run.version_after is not None:
            events = events.filter(pk__lte=run.version_after)
    return events


def actions_of(selection: Selection) -> QuerySet[AuditEntry]:
    if selection.only == "changes" or selection.sync is not None or selection.app:
        return AuditEntry.objects.none()
    actions = AuditEntry.objects.filter(_common(selection, selection.below_action))
    actions = actions.exclude(action__in=ACCESS_ACTIONS)
    actions = actions.filter(_ACTIONS_OF_PRESET.get(selection.only, Q()))
    if selection.clusters:
        # An entry of an earlier release names no cluster. If its subject has been deleted, only its events still do.
        events = Event.objects.filter(kind=OuterRef("kind"), object_id=OuterRef("object_id"))
        deleted = events.filter(type=Event.Type.DELETED, cluster_id__in=_keys(selection.clusters))
        own = Q(cluster_id__in=_keys(selection.clusters))
        actions = actions.filter(own | _rows_of(selection.clusters, list(tracked_models())) | Exists(deleted))
    if selection.q:
        actions = actions.filter(Q(name__fast_icontains=selection.q) | Q(detail__fast_icontains=selection.q))
    if selection.node is not None:
        actions = actions.filter(kind="nodes", object_id=selection.node)
    return actions


def _keys(clusters: Sequence[str]) -> QuerySet[Cluster, Any]:
    return Cluster.objects.filter(name__in=clusters).values("pk")


def _rows_of(clusters: Sequence[str], kinds: Sequence[str]) -> Q:
    """Selects the events or audit entries about these clusters' rows, by the filter that their lists use."""
    found = Q(kind=Cluster.KIND, object_id__in=_keys(clusters))
    found |= Q(kind=Cloud.KIND, object_id__in=Cluster.objects.filter(name__in=clusters).values("cloud"))
    for name, kind in all_kinds().items():
        if name in kinds and name != Cluster.KIND and (narrow := kind.all_filters.get("cluster")):
            rows = kind.model._default_manager.filter(reduce(or_, map(narrow.query, clusters)))
            found |= Q(kind=name, object_id__in=rows.values("pk"))
    return found


def _common(selection: Selection, below: int | None) -> Q:
    given = {
        "at__gte": selection.after,
        "at__lte": selection.before,
        "kind": selection.kind or None,
        "object_id": selection.object_id,
        "pk__lt": below,
    }
    return Q(**{lookup: value for lookup, value in given.items() if value is not None}) & ~Q(
        kind__in=selection.hidden_kinds
    )


def entry_of_action(action: AuditEntry) -> Entry:
    return Entry(
        pk=action.pk,
        is_action=True,
        at=action.at,
        person=action.actor,
        via="" if action.via == SYSTEM.via else action.via,
        kind=action.kind,
        object_id=action.object_id,
        name=action.name,
        changes=[FieldChange(action.action)],
        detail=action.detail,
    )


def entry_of_event(event: Event) -> Entry:
    return Entry(event.pk, False, event.at, event.actor, "", event.kind, event.object_id, event.name, *describe(event))
