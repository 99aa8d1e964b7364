"""The timeline as people read it: a sentence for each deed or change, with the churn of tasks folded.

The timeline's page, the History cards, a sync's page and the overview all show these. Exports have every entry.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any, NamedTuple

from django.db.models import Case, Exists, JSONField, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Trim
from django.db.models.lookups import Exact

from console.history import changes
from console.history.namesakes import Namesakes
from console.history.subjects import tracked_models
from console.kinds.belonging import Sources, has_indirect_clusters, sources_by_row
from console.links import list_url
from console.models.apps import App
from console.models.clouds import Cloud, Server
from console.models.clusters import Cluster, words_of
from console.models.history import AuditEntry, Event
from console.models.mesos import Task
from console.models.operations import Operation
from console.reports import churn, timeline
from console.reports.action_sentences import EDITS, tell_action
from console.reports.churn import Fold
from console.reports.descriptions import FieldChange
from console.reports.event_sentences import holders_in, other_changes, tell_event, worth_telling
from console.reports.event_wording import WORDING
from console.reports.sentences import Sentence
from console.reports.timeline import Entry, Selection

# An audit entry and its events are written in one transaction, and nothing else links them.
_ONE_DEED = timedelta(seconds=2)
_SOURCE_KINDS = (Cluster.KIND, Cloud.KIND)


@dataclass(frozen=True, kw_only=True)
class Line(Entry):
    sentence: Sentence
    facts: list[FieldChange] = field(default_factory=list)
    remark: str = ""
    operation: int | None = None
    cluster_id: int | None = None
    cloud_id: int | None = None
    where: str = ""
    """Its cluster or cloud, where there are several."""
    fold: Fold | None = None
    inside: Sequence["Line"] = ()
    unfolded_url: str = ""

    @property
    def key(self) -> str:
        """It stays the same while a fold grows, so that one that was opened stays open."""
        return f"fold-{self.fold.oldest}" if self.fold else f"{'action' if self.is_action else 'event'}-{self.pk}"

    @property
    def link(self) -> str:
        return self.url if self.object_id else ""


@dataclass(frozen=True)
class Page:
    lines: list[Line]
    older: dict[str, int]
    """The cursors of the next page, or nothing if this is the last."""


def page_of_lines(
    selection: Selection,
    limit: int,
    *,
    own: bool = False,
    name_sources: bool = False,
    clusters: Iterable[Cluster] | None = None,
) -> Page:
    """Up to `limit` lines, newest first. `own` is for the page of the one object that is selected.

    Each line is in its cluster's words. A caller that has all `clusters` at hand saves a query.
    """
    namesakes = Namesakes()
    whose = namesakes.acts_of(selection.person) if selection.person else Q()
    unpaged = replace(selection, below_event=None, below_action=None)
    events = _told(timeline.events_of(unpaged).filter(whose), selection)
    through = selection.below_event and selection.through_event
    is_folded = selection.kind in ("", Task.KIND) and selection.only not in (
        "actions",
        "people",
        "hosts",
        "no-workload",
    )
    is_folded &= not (selection.object_id or selection.q or selection.app)
    if is_folded and not through:
        # Later pages leave out what has happened since, which would move a fold to a page that was already read.
        through = changes.latest_version()
    # As an expression, the kind keeps SQLite from its index, through which it would read and sort every such event.
    tasks = events.filter(Exact(Trim("kind"), Task.KIND), pk__lte=through or 0)
    others = _without_echoes(Event.objects.exclude(kind=Task.KIND) & events if is_folded else events, unpaged, whose)
    if selection.below_event is not None:
        others = others.filter(pk__lt=selection.below_event)

    singles = list(others.order_by("-pk")[: limit + 1])
    actions = list(_with_edits(timeline.actions_of(selection).filter(whose)).order_by("-pk")[: limit + 1])
    folds: list[Fold] = []
    beyond = None
    if is_folded:
        above = singles[-1].pk if len(singles) > limit else 0
        below = (through or 0) + 1 if selection.below_event is None else selection.below_event
        folds, beyond = churn.folds(tasks, above, below, every_app=bool(selection.kind))
        if beyond and not folds:  # earlier pages had all that stands there
            folds, beyond = churn.folds(tasks, above, beyond.pk + 1, every_app=bool(selection.kind))

    observed: list[Event | Fold] = [*singles, *folds, *([beyond] if beyond else [])]
    observed.sort(key=_version, reverse=True)
    merged = heapq.merge(observed, actions, key=lambda item: item.at, reverse=True)
    found: list[Any] = list(islice(takewhile(lambda item: item is not beyond, merged), limit + 1))
    shown = found[:limit]
    inside = churn.newest_inside(events.filter(kind=Task.KIND), [item for item in shown if isinstance(item, Fold)])
    holders = {each for item in shown if isinstance(item, Event) for each in holders_in(item)}
    servers = dict(Server.objects.filter(server_id__in=holders).values_list("server_id", "name"))
    clusters = list(Cluster.objects.all() if clusters is None else clusters)
    lines = [_line(item, _Telling(namesakes, own, inside, servers, clusters)) for item in shown]
    if any(line.fold for line in lines):
        lines = _with_fold_links(lines, selection)
    if name_sources:
        lines = _with_sources(lines)

    older = {"below_action" if line.is_action else "below_event": line.pk for line in lines}
    if len(found) <= limit:
        older = older | {"below_event": beyond.pk + 1} if beyond else {}
    kept = {
        "below_event": selection.below_event or (through and through + 1),
        "below_action": selection.below_action,
        "through_event": through,
    }
    return Page(lines, older and {name: value for name, value in (kept | older).items() if value})


def _version(item: Event | Fold) -> int:
    return item.newest if isinstance(item, Fold) else item.pk


def _told(events: QuerySet[Event], selection: Selection) -> QuerySet[Event]:
    if selection.sync is not None:
        return events
    is_focused = bool(selection.kind or selection.q)
    events = events.filter(worth_telling(selection.kind, asides=is_focused))
    if not selection.object_id:
        by_people = [kind for kind, wording in WORDING.items() if wording.deleted]
        events = events.filter(~Q(type=Event.Type.DELETED) | Q(kind__in=by_people))
    if is_focused:
        return events
    # A request, or a change of members, is followed by its outcome alone, and a rollout's outcome is its operation's.
    return events.filter(
        ~Q(kind__in=(Operation.KIND, "rollouts", "balancers"), type=Event.Type.MODIFIED)
        | Q(kind=Operation.KIND, changes__state__1__in=("succeeded", "failed", "needs_attention", "cancelled"))
        | Q(kind="rollouts", changes__state__1__in=("paused", "running"))
        | Q(kind="balancers", changes__state__1__in=("in_step", "blocked", "failing"))
        | Q(kind="balancers") & ~Q(changes__has_key="state")
    )


def _without_echoes(events: QuerySet[Event], selection: Selection, whose: Q) -> QuerySet[Event]:
    """Leaves out the events of a deed whose audit entry is among the same lines."""
    if selection.only == "changes" or selection.sync is not None:
        return events
    actions = timeline.actions_of(replace(selection, clusters=())).filter(whose)
    near = actions.filter(at__gte=OuterRef("at") - _ONE_DEED, at__lte=OuterRef("at") + _ONE_DEED)
    same_object = Q(kind=OuterRef("kind"), object_id=OuterRef("object_id"))
    # Many hosts register under one name, each for itself.
    by_them = near.filter(~Q(action="register node") | same_object, actor=OuterRef("actor"))
    return events.filter(
        Q(actor="") | ~Exists(by_them),
        # The console retires a node under no name, and a removed source is deleted some time later.
        ~Q(kind="nodes", changes__has_key="gone_at") | ~Exists(near.filter(same_object, action="retire node")),
        ~Q(kind__in=_SOURCE_KINDS, type=Event.Type.DELETED),
    )


def _with_edits(actions: QuerySet[AuditEntry]) -> QuerySet[Any]:
    written = Event.objects.filter(
        kind=OuterRef("kind"),
        object_id=OuterRef("object_id"),
        actor=OuterRef("actor"),
        type=Event.Type.MODIFIED,
        at__gte=OuterRef("at") - _ONE_DEED,
        at__lte=OuterRef("at"),
    )
    edit = Subquery(written.order_by("-pk").values("changes")[:1])
    return actions.annotate(edit=Case(When(action__in=EDITS, then=edit), output_field=JSONField()))


class _Telling(NamedTuple):
    namesakes: Namesakes
    own: bool
    inside: dict[int, list[Event]]
    servers: dict[str, str]
    clusters: list[Cluster]


def _line(item: Event | AuditEntry | Fold, telling: _Telling) -> Line:
    namesakes, own, inside, servers, clusters = telling
    words = words_of(item.cluster_id, clusters)
    if isinstance(item, Fold):
        within: Sequence[Event | Fold] = item.parts[: churn.SHOWN_INSIDE] or inside.get(item.newest, [])
        parts = [_line(each, telling._replace(inside={})) for each in within]
        if item.events == 1 and parts:
            return parts[0]
        changed = [FieldChange(f"{words.tasks} changed")]
        entry = Entry(item.newest, False, item.at, "", "", App.KIND, None, item.app, changed)
        return Line(
            **vars(entry), sentence=item.sentence_in(words), cluster_id=item.cluster_id, fold=item, inside=parts
        )
    person = namesakes.label(item.actor, item.at)
    if isinstance(item, Event):
        sentence, facts, remark = tell_event(item, servers, own=own, words=words)
        entry = replace(timeline.entry_of_event(item), person=person)
        scope: dict[str, Any] = {"cluster_id": item.cluster_id, "cloud_id": item.cloud_id}
        return Line(**vars(entry), sentence=sentence, facts=facts, remark=remark, **scope)
    sentence, remark, operation = tell_action(item, person, own=own, words=words)
    # Once the event has expired, the entry's own values stand in.
    edit = getattr(item, "edit", None) or (item.changes if item.action in EDITS else {})
    facts, more = other_changes(item.kind, edit, words=words)
    # Any other entry only names the columns that its event shows. The console's own says why.
    remark = more if facts and item.via != "system" and item.action != "edit channel" else remark
    entry = replace(timeline.entry_of_action(item), person=person)
    return Line(**vars(entry), sentence=sentence, facts=facts, remark=remark, operation=operation)


def _with_fold_links(lines: list[Line], selection: Selection) -> list[Line]:
    """Links each fold to its app, and to all that it stands for."""
    names = {each.name for line in lines for each in (line, *line.inside) if each.fold}
    rows = App.objects.filter(name__in=names).order_by("pk").values_list("cluster_id", "name", "pk", "gone_at")
    # Of namesakes in several frameworks, one that is still there.
    apps = {(cluster, name): pk for cluster, name, pk, _ in sorted(rows, key=lambda row: row[3] is None)}
    clusters = dict(Cluster.objects.values_list("pk", "name"))

    def linked(line: Line) -> Line:
        if not (fold := line.fold):
            return line
        end = fold.start + churn.SPAN - timedelta(microseconds=1)
        query = {
            "kind": Task.KIND,
            "cluster": clusters.get(fold.cluster_id or 0),
            "app": fold.app,
            "after": _in_url(max(fold.start, selection.after or fold.start)),
            "before": _in_url(min(end, selection.before or end)),
            **{name: getattr(selection, name) for name in ("only", "person", "node", "sync")},
        }
        if fold.sync:
            query |= {"sync": fold.sync, "after": "", "before": ""}
        url = list_url("events", **{name: value for name, value in query.items() if value})
        app = apps.get((fold.cluster_id or 0, fold.app))
        return replace(line, object_id=app, unfolded_url=url, inside=[linked(each) for each in line.inside])

    return [linked(line) for line in lines]


def _in_url(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _with_sources(lines: list[Line]) -> list[Line]:
    """An event names its source. An audit entry does not, nor does what is in a cloud name its cluster: rows do."""
    asked: dict[str, set[int]] = defaultdict(set)
    for line in lines:
        model = tracked_models().get(line.kind)
        if model and line.object_id and not line.cluster_id and (line.is_action or has_indirect_clusters(model)):
            asked[line.kind].add(line.object_id)
    of_rows = {kind: sources_by_row(tracked_models()[kind], pks) for kind, pks in asked.items()}
    clusters, clouds = (dict(model.objects.values_list("pk", "name")) for model in (Cluster, Cloud))

    def where(line: Line) -> str:
        if line.kind in _SOURCE_KINDS:
            return line.name
        if line.cluster_id:
            return str(clusters.get(line.cluster_id, "a removed cluster"))
        found = of_rows.get(line.kind, {}).get(line.object_id or 0) or Sources()
        cloud = clouds.get(line.cloud_id, "a removed cloud") if line.cloud_id else ""
        return ", ".join(found.clusters + found.clouds) or str(cloud)

    return [replace(line, where=where(line)) for line in lines]
