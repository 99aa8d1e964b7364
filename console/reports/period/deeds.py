"""Who did what in a period, why, and how each operation ended."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db.models import Min, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils.text import Truncator

from console.history.audit import SYSTEM
from console.history.namesakes import Namesakes
from console.history.subjects import tracked_models
from console.models.clusters import Cluster, words_of
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.reports import timeline
from console.reports.action_sentences import EDITS, REQUESTS, tell_action
from console.reports.period.scope import ReportScope
from console.reports.period.shapes import MOST_ITEMS, ReportAction, ReportOutcome

ABOUT_ACCESS = Q(kind__in=("users", "tokens", "grants"))
_LONGEST_VALUE = 100
# Hosts and the console do these by the thousand, and nobody decided any of them.
_ROUTINE = Q(action="register node") | Q(via=SYSTEM.via, action__in=("add balancer members", "remove balancer members"))


def actions_in_period(scope: ReportScope, namesakes: Namesakes) -> list[ReportAction]:
    """Oldest first. The steps of a recovery, an evacuation or a rollout are left to the operation that they serve."""
    if scope.start == scope.end:
        return []
    expired = scope.now - settings.GONE_RETENTION
    scope.kept_from(expired, "actions", "Operations that ended before {} are known only by their requests.")
    ran = scope.rows(Operation).filter(parent=None, created_at__lt=scope.end).exclude(finished_at__lt=scope.start)
    operations = list(with_where(ran).order_by("-pk")[: MOST_ITEMS + 1])

    oldest = Operation.objects.aggregate(at=Min("created_at"))["at"] or scope.now
    has_its_operation = Q(action__in=REQUESTS, detail__startswith="Operation ", at__gte=max(expired, oldest))
    # The timeline's, so that the reader gets what they would there.
    selection = timeline.Selection(after=scope.start, hidden_kinds=scope.hidden_kinds, clusters=tuple(scope.chosen))
    logged = timeline.actions_of(selection).filter(at__lt=scope.end).order_by("-pk")
    entries = logged.exclude(ABOUT_ACCESS | _ROUTINE | has_its_operation)[: MOST_ITEMS + 1]
    told = {each.pk for each in operations}
    actions = [_of_operation(each, namesakes, scope.clusters) for each in operations]
    actions += [
        of_entry(each, namesakes, scope.clusters) for each in entries if tell_action(each, "").operation not in told
    ]
    actions.sort(key=lambda action: action.at, reverse=True)
    return scope.first(actions, "actions", "the {} newest actions")[::-1]


def with_where(operations: QuerySet[Operation]) -> QuerySet[Any]:
    where = Coalesce("cluster__name", "node__cluster__name", "cloud__name")
    return operations.defer("params", "views").annotate(where=where)


def of_entry(entry: AuditEntry, namesakes: Namesakes, clusters: Iterable[Cluster] = ()) -> ReportAction:
    person = namesakes.label(entry.actor, entry.at)
    sentence, detail, _ = tell_action(entry, person, words=words_of(entry.cluster_id, clusters))
    if entry.action in EDITS and entry.changes:
        detail = "; ".join(_changed(name, values) for name, values in sorted(entry.changes.items()))
    has_page = entry.kind in tracked_models() and entry.object_id
    return ReportAction(
        at=entry.at,
        by=person,
        action=entry.action,
        text=f"{sentence}.",
        subject=sentence.name,
        where="" if entry.kind in ("clusters", "clouds", "grants") else entry.cluster or entry.cloud,
        url=f"/go/{entry.kind}/{entry.object_id}/" if has_page else "",
        reason=detail,
    )


def _changed(name: str, values: list[Any] | None) -> str:
    """A secret has no values."""
    shown = [Truncator("none" if value in (None, "") else str(value)).chars(_LONGEST_VALUE) for value in values or ()]
    return f"{name}: {' → '.join(shown) or 'changed'}"


def _of_operation(operation: Any, namesakes: Namesakes, clusters: Iterable[Cluster]) -> ReportAction:
    person = namesakes.label(operation.requested_by, operation.created_at)
    return ReportAction(
        at=operation.created_at,
        by=person,
        action=operation.verb(words_of(operation.cluster_id, clusters)),
        text=f"{person} asked for “{operation.title}”.",
        subject=operation.title,
        where=operation.where or "",
        url=operation.get_absolute_url(),
        reason=operation.reason,
        operation=ReportOutcome(operation.pk, operation.state, operation.latest, operation.finished_at),
    )
