from datetime import datetime
from typing import Any

from django.db.models import Count, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.filters import contains, present, time_range
from console.models.rollouts import Rollout, RolloutNode
from console.tones import work_word

_COUNTED = {"nodes": Q()} | {f"nodes_{state}": Q(state=state) for state in RolloutNode.State.values}


def _counts() -> dict[str, Any]:
    members = RolloutNode.objects.filter(rollout=OuterRef("pk")).values("rollout")
    return {
        name: Coalesce(Subquery(members.filter(which).annotate(count=Count("pk")).values("count")), 0)
        for name, which in _COUNTED.items()
    }


def _count_field(name: str) -> Field:
    """It is no filter, since a watch could not replay it: a rollout's nodes have no events."""
    return Field(name, int, get=lambda rollout: getattr(rollout, name, 0))


def _by_number(text: str, is_address: bool) -> Q:
    word, _, digits = text.lower().partition(" ")
    return Q(pk=digits) if word == "rollout" and digits.isascii() and digits.isdecimal() and len(digits) < 19 else Q()


ROLLOUTS = Kind(
    "rollouts",
    Rollout,
    fields=[
        Field("id", int),
        Field("cluster", path="cluster__name"),
        Field("action"),
        Field("state"),
        Field("waiting_for", null=True),
        Field("pause_reason", null=True),
        Field("paused_by", null=True),
        Field("resumes_until", datetime, null=True),
        Field("at_once", int),
        *map(_count_field, _COUNTED),
        Field("accepted", list, get=lambda rollout: sorted(app.name for app in rollout.accepted.all())),
        Field("operation", int, "operation_id"),
        Field("requested_by", path="operation__requested_by"),
        Field("reason", path="operation__reason", null=True),
        Field("result", path="operation__result", null=True),
        Field("created_at", datetime),
        Field("finished_at", datetime, null=True),
    ],
    filters=[
        contains("q", "operation__reason", "operation__title"),
        present("finished", "finished_at"),
        *time_range("after", "before", "created_at"),
    ],
    order=["-pk"],
    prefetch=["accepted"],
    computed=_counts,
    search=Search(
        ("operation__reason",),
        lambda rollout: (work_word(rollout.state), rollout.operation.reason or rollout.operation.title),
        source="cluster",
        also=_by_number,
        rank=68,
        order=("-pk",),
        join=("operation",),
    ),
    menu=MenuEntry("", "Rollouts", 35),
)
