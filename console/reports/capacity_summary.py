"""What the capacity page shows. For a large cluster it is worked out each minute, since that reads every task."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from django.db.models import Count
from django.utils import timezone

from console.db import clock
from console.history import changes
from console.history.following import release
from console.models.clusters import Cluster
from console.models.usage import StoredCapacity
from console.reports import capacity
from console.reports.capacity import Amount

STORED_ABOVE_AGENTS = 500
USABLE_FOR = timedelta(minutes=2)
SHOWN_GROUPS = 200
SHOWN_AGENTS = 5


@dataclass(frozen=True)
class Question:
    label: str = capacity.ZONE
    """What to group the agents by."""
    size: Amount | None = Amount(1, 16 * 1024)  # noqa: RUF009 - a named tuple cannot change
    """Of a task that should fit."""
    role: str = capacity.ANY_ROLE


@dataclass(frozen=True)
class Place:
    """An agent, and what it has free to a role."""

    name: str
    url: str
    free: Amount


@dataclass(frozen=True)
class RoleLine:
    name: str
    reserved: Amount
    free: Amount
    most_memory: Place | None
    most_cpus: Place | None


@dataclass(frozen=True)
class GroupLine:
    name: str
    agents: int
    tasks: int
    size: Amount
    used: Amount
    free: Amount
    stranded: int | None
    """How many tasks would find no room if the group were lost. None where there are too many groups."""
    stranded_roles: list[str]


@dataclass(frozen=True)
class FitLine:
    copies: int
    agents: int
    first_agents: list[Place]
    blocked: dict[str, int]


@dataclass(frozen=True)
class Summary:
    agents: int
    unschedulable: int
    awaited: int
    roles: list[RoleLine]
    labels: list[str]
    label: str
    groups: list[GroupLine]
    more_groups: int
    fit: FitLine | None


def summarize(cluster: Cluster, question: Question) -> Summary:
    rooms = capacity.open_capacities(cluster)
    labels = sorted({label for room in rooms for label in room.labels} | {capacity.ZONE})
    label = question.label if question.label in labels else capacity.ZONE
    groups = capacity.by_label(rooms, label)
    return Summary(
        agents=len(rooms),
        unschedulable=sum(not (room.schedulable or room.awaited) for room in rooms),
        awaited=capacity.count_awaited(rooms),
        roles=[
            RoleLine(role.name, role.reserved, role.free, _place(role.most_memory), _place(role.most_cpus))
            for role in capacity.by_role(rooms)
        ],
        labels=labels,
        label=label,
        groups=[_group_line(group) for group in groups[:SHOWN_GROUPS]],
        more_groups=len(groups[SHOWN_GROUPS:]),
        fit=_fit_line(capacity.fit(rooms, question.size, question.role), question.role) if question.size else None,
    )


def stored_summary(cluster: Cluster) -> tuple[Summary, datetime] | None:
    """The answer to the usual question, and its time. None if it is old, or an agent has come, gone or shut since."""
    row = StoredCapacity.objects.filter(cluster=cluster).first()
    if row and clock.is_within(row.at, USABLE_FOR) and row.basis == _basis(cluster):
        return msgspec.json.decode(row.summary, type=Summary), row.at
    return None


def store_summaries() -> None:
    sizes = Cluster.objects.filter(agents__gone_at=None).annotate(size=Count("agents"))
    for cluster in sizes.filter(size__gt=STORED_ABOVE_AGENTS):
        values = {"at": timezone.now(), "basis": _basis(cluster)}
        values["summary"] = msgspec.json.encode(summarize(cluster, Question())).decode()
        with changes.writing():
            if Cluster.objects.filter(pk=cluster.pk).exists():
                StoredCapacity.objects.update_or_create(cluster=cluster, defaults=values)


def _basis(cluster: Cluster) -> str:
    agents = cluster.agents.filter(gone_at=None).annotate(tainted=capacity.TAINTED)
    counts = agents.values_list("state", "tainted").annotate(Count("pk")).order_by("state", "tainted")
    return f"{release()} {list(counts)}"


def _place(slot: capacity.Slot | None) -> Place | None:
    return Place(slot.room.name, slot.room.url, slot.size) if slot else None


def _group_line(group: capacity.Group) -> GroupLine:
    stranded = None if group.stranded is None else group.stranded_count
    return GroupLine(
        group.name, group.agents, group.tasks, group.size, group.used, group.free, stranded, group.stranded_roles
    )


def _fit_line(fit: capacity.Fit, role: str) -> FitLine:
    first = [Place(room.name, room.url, room.free_for(role)) for room in fit.rooms[:SHOWN_AGENTS]]
    return FitLine(fit.copies, len(fit.rooms), first, fit.blocked)
