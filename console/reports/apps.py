"""How often an app's tasks fail, why and where."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Count, F, Max, Min, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from console.links import row_url
from console.models.mesos import FAILED_STATES, Task
from console.vocabulary import USUAL_WORDS, Vocabulary

RECENT = timedelta(hours=24)
SHOWN_GROUPS = 10
# An app's page looks at this many of its newest runs.
MAX_EXAMINED = 10_000


@dataclass(frozen=True)
class FailureGroup:
    label: str
    url: str
    count: int
    first: datetime
    last: datetime


def recent_failures() -> Coalesce:
    """For a query of apps: how many of each one's tasks have failed lately."""
    # The sum keeps the database from using the framework's index, which would visit all of its tasks.
    own = Task.objects.alias(owner=F("framework") + 0).filter(
        cluster=OuterRef("cluster"), app=OuterRef("name"), owner=OuterRef("framework")
    )
    ended = own.filter(ended_at__gte=timezone.now() - RECENT).values("app")
    return Coalesce(Subquery(ended.annotate(n=Count("pk", filter=Q(state__in=FAILED_STATES))).values("n")), 0)


def examined_failures(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """The failures among the runs of one app that ended last."""
    newest = tasks.filter(ended_at__isnull=False).order_by("-ended_at").values("ended_at")
    oldest = Coalesce(Subquery(newest[MAX_EXAMINED - 1 : MAX_EXAMINED]), datetime.fromtimestamp(0, UTC))
    ended = tasks.filter(ended_at__gte=oldest)
    # As an expression, or the database might go through every failed task that it has.
    return ended.alias(ending=Cast("state", TextField())).filter(ending__in=FAILED_STATES)


def failures_by_reason(failed: QuerySet[Task], words: Vocabulary = USUAL_WORDS) -> list[FailureGroup]:
    return [
        FailureGroup(_reason(state, reason, message, words), "", *figures)
        for state, reason, message, *figures in _grouped(failed, "state", "reason", "message")
    ]


def failures_by_node(failed: QuerySet[Task]) -> list[FailureGroup]:
    return [
        FailureGroup(name or "An unknown node", row_url("nodes", pk) if pk else "", *figures)
        for pk, name, *figures in _grouped(failed, "node_id", "node__name")
    ]


def _grouped(failed: QuerySet[Task], *columns: str) -> "QuerySet[Task, tuple[Any, ...]]":
    groups = failed.values_list(*columns).annotate(count=Count("pk"), first=Min("ended_at"), last=Max("ended_at"))
    return groups.order_by("-count", *columns)[:SHOWN_GROUPS]


def _reason(state: str, reason: str, message: str, words: Vocabulary) -> str:
    # Kubernetes's reasons, such as OOMKilled, are words already.
    text = (reason or state).partition("_")[2].replace("_", " ").capitalize() or reason
    if not (reason or message):
        return text + words.own("failure", "no reason", " (Mesos gives reasons only to a console that is watching)")
    return f"{text}: {message}" if message else text
