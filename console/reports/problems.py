"""Findings as pages show them: causes first, each with its cluster, and with its effects beneath it."""

from typing import Any

from django.db.models import Case, Count, OuterRef, Prefetch, Q, QuerySet, Subquery, When, Window
from django.db.models.functions import RowNumber

from console.kinds.findings import cluster_name
from console.models.findings import NOT_SILENT, Finding

SHOWN_EFFECTS = 8
CALLS_FOR_ACTION = NOT_SILENT & Q(state=Finding.State.OPEN)
# Of two that hurt as much, a lost host goes first: it has a repair, and the other may well follow from it.
PRESSING_FIRST = ("standing", "-harm", "rank", "-is_host", "-pk")
EFFECTS_ORDER = ("-harm", "rank", "kind", "subject", "pk")
JOINED = ("cluster", "cloud", "silence", "planned_by")


def annotations() -> dict[str, Any]:
    """`cluster_name` is also that of a cloud's finding on a cluster's node or volume. `standing` orders by urgency."""
    return {
        "cluster_name": cluster_name(),
        "is_host": Case(When(kind="node_not_ready", then=1), default=0),
        "standing": Case(
            When(gone_at__isnull=False, then=3), When(CALLS_FOR_ACTION, then=0), When(NOT_SILENT, then=1), default=2
        ),
    }


def all_findings() -> QuerySet[Any]:
    return Finding.objects.annotate(**annotations()).select_related(*JOINED)


def leading(findings: QuerySet[Any]) -> QuerySet[Any]:
    """Those whose cause is not among them, so that none is folded out of sight."""
    return findings.filter(Q(cause=None) | ~Q(cause__in=findings.values("pk")))


def folded(findings: QuerySet[Any]) -> QuerySet[Any]:
    """The leading ones, each with the number of its effects as `effect_count`, and the first few as `folded`."""
    # Ranked by their keys alone, since there may be thousands and their joined rows are wide.
    place = Window(RowNumber(), partition_by="cause", order_by=EFFECTS_ORDER)
    first = findings.exclude(cause=None).annotate(place=place).filter(place__lte=SHOWN_EFFECTS).values("pk")
    effects = Prefetch("effects", findings.filter(pk__in=first).order_by(*EFFECTS_ORDER), to_attr="folded")
    counts = findings.filter(cause=OuterRef("pk")).values("cause").annotate(count=Count("pk")).values("count")
    causes: QuerySet[Any] = leading(findings).annotate(effect_count=Subquery(counts))
    return causes.prefetch_related(effects)
