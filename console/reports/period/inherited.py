"""What is still open, running, paused, drained, held or silenced, with who asked for it and why."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Max, OuterRef, Q, Subquery

from console.history.namesakes import Namesakes
from console.models.balancers import Balancer
from console.models.base import Tracked
from console.models.clouds import Cloud
from console.models.history import AuditEntry
from console.models.nodes import OUT_OF_SERVICE, Node
from console.models.notifications import Channel
from console.models.operations import UNFINISHED, Operation
from console.models.restores import RestoreHold
from console.models.rollouts import Rollout
from console.models.silences import Silence
from console.models.sources import Source
from console.reports import app_health
from console.reports.period.deeds import with_where
from console.reports.period.problems import open_problems
from console.reports.period.scope import ReportScope
from console.reports.period.shapes import MOST_ITEMS, ReportInherited, ReportLimit, ReportStanding

_Kind = Operation.Kind
_ON_AGENTS = (_Kind.DEACTIVATE, _Kind.DRAIN, _Kind.EVACUATE, _Kind.ROLLOUT_NODE, _Kind.REACTIVATE)


def inherited(scope: ReportScope, namesakes: Namesakes) -> ReportInherited:
    clouds = Cloud.objects.filter(Q(pk__in=[each.cloud_id for each in scope.clusters]) if scope.chosen else Q())
    sources: list[Source] = [*scope.clusters, *clouds.order_by("name")]
    _note_doubts(scope, sources)
    operations = _operations(scope)
    found = {
        "running": [each for each in operations if each.state != Rollout.State.PAUSED],
        "paused": [*(each for each in operations if each.state == Rollout.State.PAUSED), *_paused(scope, sources)],
        "drained": list(_drained(scope)),
        "held": [*_restore_hold(), *_silences(scope, hold=True)],
        "silenced": list(_silences(scope, hold=False)),
    }
    for each in (each for items in found.values() for each in items):
        each.by = namesakes.label(each.by, each.since or scope.now)
    lists = {name: scope.first(items, "inherited", f"{{}} of those {name}") for name, items in found.items()}
    return ReportInherited(open_problems(scope), **lists)


def _note_doubts(scope: ReportScope, sources: list[Source]) -> None:
    texts = [
        f"{each} is as it was at {scope.time(each.last_success)}." if each.last_success else f"{each} has never synced."
        for each in sources
        if each.freshness != "fresh"
    ]
    fresh = [each for each in scope.clusters if each.freshness == "fresh"]
    texts += [f"{doubt.cluster} {doubt.phrase}." for doubt in app_health.doubts(fresh)]
    scope.limits.extend(ReportLimit("inherited", "stale", f"{text} More may be wrong there.") for text in texts)


def _operations(scope: ReportScope) -> list[ReportStanding]:
    """A step of another operation has a line of its own only when it needs a person."""
    attention = Q(state=Operation.State.NEEDS_ATTENTION)
    rows = scope.rows(Operation).filter(Q(parent=None) | attention, state__in=UNFINISHED).select_related("rollout")
    ordered = with_where(rows).alias(needs_nobody=~attention).order_by("needs_nobody", "pk")
    return [_of_operation(each) for each in scope.first(list(ordered[: MOST_ITEMS + 1]), "inherited", "{} operations")]


def _of_operation(operation: Any) -> ReportStanding:
    rollout: Rollout | None = getattr(operation, "rollout", None)
    state, detail = operation.state, f"{operation.latest} {operation.advice}".strip()
    if rollout and rollout.state == Rollout.State.PAUSED:
        state, detail = rollout.state, f"Paused by {rollout.paused_by or 'itself'}. {rollout.pause_reason}".strip()
    elif rollout and state == Operation.State.RUNNING:
        state, detail = rollout.state, rollout.waiting_for
    row: Tracked = rollout or operation
    return ReportStanding(
        kind=row.KIND,
        id=row.pk,
        what=operation.title,
        where=operation.where or "",
        url=row.get_absolute_url(),
        state=state,
        by=operation.requested_by,
        reason=operation.reason,
        since=operation.created_at,
        detail=detail,
    )


def _paused(scope: ReportScope, sources: list[Source]) -> Iterator[ReportStanding]:
    rows: list[tuple[Tracked, str]] = [(each, "The syncs of") for each in sources if each.paused]
    rows += [(each, "The balancer") for each in scope.rows(Balancer).filter(paused=True).order_by("pk")]
    if Channel.KIND not in scope.hidden_kinds:
        rows += [(each, "The channel") for each in Channel.objects.filter(enabled=False).order_by("pk")]
    # A form's save pauses too, and its entry names what it changed.
    switching = Q(action__in=("pause", "resume")) | Q(changes__has_any_keys=("paused", "enabled"))
    entries = AuditEntry.objects.filter(
        switching, kind__in={row.KIND for row, _ in rows}, object_id__in={row.pk for row, _ in rows}
    )
    newest = entries.values("kind", "object_id").annotate(newest=Max("pk")).values("newest")
    last = {(each.kind, each.object_id): each for each in AuditEntry.objects.filter(pk__in=newest)}
    for row, noun in rows:
        found = ReportStanding(
            kind=row.KIND, id=row.pk, what=f"{noun} {row}", url=row.get_absolute_url(), state="paused"
        )
        if (entry := last.get((row.KIND, row.pk))) and entry.action != "resume":
            found.by, found.since = entry.actor, entry.at
        yield found


def _drained(scope: ReportScope) -> Iterator[ReportStanding]:
    """Those with no hold, which would say why they are out and until when."""
    holds = Silence.objects.filter(hold=True, gone_at=None, ends_at__gt=scope.now)
    nodes = scope.rows(Node).filter(agent_state__in=OUT_OF_SERVICE, gone_at=None).exclude(pk__in=holds.values("node"))
    acted = Operation.objects.filter(node=OuterRef("pk"), kind__in=_ON_AGENTS).exclude(acted_at=None).order_by("-pk")
    nodes = nodes.annotate(last=Subquery(acted.values("pk")[:1])).order_by("agent_state_since", "pk")[: MOST_ITEMS + 1]
    rows = list(nodes.select_related("cluster"))
    asked = Operation.objects.filter(pk__in=[node.last for node in rows if node.last]).select_related("parent__rollout")
    operations = {each.pk: each for each in asked}
    for node in rows:
        found = ReportStanding(
            kind=Node.KIND,
            id=node.pk,
            what=node.name,
            where=node.cluster.name,
            url=node.get_absolute_url(),
            state=node.cluster.words.state(node.agent_state),
            since=node.agent_state_since,
            detail="No operation of this console's is known to have taken it out.",
        )
        last = operations.get(node.last)
        if last and not _put_back(last):
            origin = last.parent or last
            found.by, found.reason = origin.requested_by, origin.reason
            found.detail = f"Last taken out by operation {origin.pk}, “{origin}”."
        yield found


def _put_back(operation: Operation) -> bool:
    rollout: Rollout | None = getattr(operation.parent, "rollout", None)
    is_whole_turn = rollout is not None and rollout.action != Rollout.Action.DRAIN
    return operation.kind == _Kind.REACTIVATE or (is_whole_turn and operation.state == Operation.State.SUCCEEDED)


def _silences(scope: ReportScope, *, hold: bool) -> Iterator[ReportStanding]:
    rows = scope.rows(Silence).filter(hold=hold, gone_at=None, ends_at__gt=scope.now).order_by("ends_at", "pk")
    for silence in rows.select_related("cluster", "cloud", "node", "app")[: MOST_ITEMS + 1]:
        yield ReportStanding(
            kind=Silence.KIND,
            id=silence.pk,
            what=str(silence.node) if hold else f"{silence}, of {silence.coverage}",
            where=str(silence.cluster or silence.cloud or ""),
            url=silence.get_absolute_url(),
            state="held" if hold else "silenced",
            by=silence.author,
            reason=silence.reason,
            since=silence.created_at,
            until=silence.ends_at,
        )


def _restore_hold() -> Iterator[ReportStanding]:
    for hold in RestoreHold.objects.all()[:1]:
        yield ReportStanding(
            kind="console",
            id=hold.pk,
            what="The whole console",
            url="/status/",
            state="held",
            since=hold.restored_at,
            detail="It was restored from a backup, and changes and sends nothing outside until an admin releases it.",
        )
