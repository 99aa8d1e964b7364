"""Findings by cause: those that are open now, and those that were at some time in a period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Left

from console.kinds.findings import of_clusters
from console.links import row_url
from console.models.findings import KEEP_CLOSED, Finding, Severity
from console.models.history import Event
from console.reports import problems
from console.reports.period.scope import ReportScope
from console.reports.period.shapes import Part, ReportCause, ReportFinding, ReportLimit

MOST_FINDINGS = 50_000
MOST_CHANGES = 200_000
MOST_EFFECTS = 100
_LONGEST_MESSAGE = 400
_COLUMNS = (
    *("pk", "kind", "key", "title", "subject", "rank", "harm", "cause_id", "opened_at", "gone_at", "state"),
    *("handled_by", "handled_at", "note", "snoozed_until", "silence_id", "planned_by_id"),
    *("cluster_name", "cloud_name", "said"),
)
Row = Any
"""A named tuple of those."""


def open_problems(scope: ReportScope) -> list[ReportCause]:
    """In the overview's order: what calls for action, and of that what hurts most, comes first."""
    rows = _read(scope, "inherited", Q(gone_at=None), problems.PRESSING_FIRST)
    causes = _by_cause(scope, rows, {row.pk: row.cause_id for row in rows}, {})
    return scope.first(causes, "inherited", "the {} most pressing problems")


def problems_in_period(scope: ReportScope) -> list[ReportCause]:
    """Oldest first. A finding that came back is a row of its own each time, and so is counted each time."""
    scope.kept_from(scope.now - KEEP_CLOSED, "problems", "Problems that closed before {} are no longer kept.")
    scope.kept_from(
        scope.events_from,
        "problems",
        "Before {}, a problem has only its last cause and severity: one that outlasted its cause stands alone.",
    )
    if scope.start == scope.end:
        return []
    overlapping = Q(opened_at__lt=scope.end) & (Q(gone_at=None) | Q(gone_at__gt=scope.start))
    rows = _read(scope, "problems", overlapping, ("rank", "-pk"))
    held = _held_in_period(scope)
    # A row forgets its cause when that closes first, and a cause its severity when its effects do.
    cause_of = {row.pk: next(filter(None, held.get((row.pk, "cause_id"), [row.cause_id])[::-1]), None) for row in rows}
    ranks = {pk: min(values) for (pk, column), values in held.items() if column == "rank"}
    causes = _by_cause(scope, rows, cause_of, ranks)
    causes.sort(key=lambda each: (Severity.values.index(each.severity), -sum(each.effect_counts.values())))
    worst = scope.first(causes, "problems", "the {} most severe problems")
    return sorted(worst, key=lambda each: (each.opened_at, each.id))


def _read(scope: ReportScope, part: Part, which: Q, order: Sequence[str]) -> list[Row]:
    findings: QuerySet[Any] = Finding.objects.annotate(
        **problems.annotations(), cloud_name=F("cloud__name"), said=Left("message", _LONGEST_MESSAGE)
    )
    findings = findings.filter(which, of_clusters(scope.chosen) if scope.chosen else Q())
    # Causes first, so that a cut takes only effects.
    ordered = findings.alias(is_effect=Q(cause__isnull=False)).order_by("is_effect", *order)
    rows = list(ordered.values_list(*_COLUMNS, named=True)[: MOST_FINDINGS + 1])
    return scope.first(rows, part, "{} findings, causes before effects,", MOST_FINDINGS)


def _held_in_period(scope: ReportScope) -> dict[tuple[int, str], list[Any]]:
    """The causes and ranks that each finding had in the period, in order, where they have changed since its start."""
    columns = ("cause_id", "rank")
    events = Event.objects.filter(kind=Finding.KIND, type=Event.Type.MODIFIED, at__gte=scope.start)
    changed = events.filter(changes__has_any_keys=columns).order_by("pk")
    rows = list(changed.values_list("object_id", "at", "changes")[:MOST_CHANGES])
    if len(rows) == MOST_CHANGES:
        text = f"A problem whose cause or severity changed only after {scope.time(rows[-1][1])} has its latest."
        scope.limits.append(ReportLimit("problems", "cut", text))
    held: dict[tuple[int, str], list[Any]] = {}
    for pk, at, changes in rows:
        for column in changes.keys() & columns:
            values = held.setdefault((pk, column), [changes[column][0]])
            if at < scope.end:
                values.append(changes[column][1])
    return held


def _by_cause(
    scope: ReportScope, rows: Sequence[Row], cause_of: dict[int, int | None], ranks: dict[int, int]
) -> list[ReportCause]:
    effects: dict[int, list[Row]] = defaultdict(list)
    roots = _roots(cause_of)
    seen, occurrence = Counter[tuple[str, str]](), {}
    for row in sorted(rows, key=lambda row: row.pk):
        seen[row.kind, row.key] += 1
        occurrence[row.pk] = seen[row.kind, row.key]
        if roots[row.pk] != row.pk:
            effects[roots[row.pk]].append(row)

    def rank(row: Row) -> int:
        return int(ranks.get(row.pk, row.rank))

    def values(row: Row, worst: int) -> dict[str, Any]:
        return _values(row, scope.now) | {"severity": Severity.values[worst], "occurrence": occurrence[row.pk]}

    causes = []
    for row in (row for row in rows if roots[row.pk] == row.pk):
        # What a person has written on, and then what hurts a service, must not be among those that are cut.
        own = sorted(effects[row.pk], key=lambda each: (not each.handled_by, -each.harm, rank(each), each.pk))
        causes.append(
            ReportCause(
                **values(row, min(map(rank, (row, *own)))),
                effects=[ReportFinding(**values(each, rank(each))) for each in own[:MOST_EFFECTS]],
                effect_counts=dict(Counter(each.title for each in own).most_common()),
            )
        )
    return causes


def _roots(cause_of: dict[int, int | None]) -> dict[int, int]:
    """The far end of each finding's chain. Over time a cause may come to have one of its own, even its effect."""
    roots: dict[int, int] = {}
    for first in sorted(cause_of):
        chain, last = {first}, first
        while last not in roots and (cause := cause_of[last]) in cause_of and cause and cause not in chain:
            chain.add(last := cause)
        roots |= dict.fromkeys(chain, roots.get(last, last))
    return roots


def _values(row: Row, now: datetime) -> dict[str, Any]:
    # A finding that was reopened or has closed still names whoever touched it last.
    is_set_aside = row.state in (Finding.State.ACKNOWLEDGED, Finding.State.SNOOZED)
    return {
        **{name: getattr(row, name) for name in ("kind", "title", "subject", "opened_at", "state", "note")},
        "id": row.pk,
        "where": row.cluster_name or row.cloud_name or "",
        "url": row_url(Finding.KIND, row.pk),
        "message": row.said[:-1] + "…" if len(row.said) == _LONGEST_MESSAGE else row.said,
        "closed_at": row.gone_at,
        "seconds": max(((row.gone_at or now) - row.opened_at).total_seconds(), 0),
        "handled_by": row.handled_by if is_set_aside else "",
        "handled_at": row.handled_at if is_set_aside else None,
        "snoozed_until": row.snoozed_until if is_set_aside else None,
        "silence": None if row.gone_at else row.silence_id,
        "planned_by": row.planned_by_id,
    }
