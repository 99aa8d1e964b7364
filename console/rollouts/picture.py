"""How a rollout stands, for its page, the API and the command. The number of queries does not grow with its nodes."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from console.models.mesos import Task
from console.models.rollouts import Rollout, RolloutNode

State = RolloutNode.State


class Tile(NamedTuple):
    name: str
    zone: str
    state: str
    note: str
    node_id: int | None
    operation_id: int | None
    started_at: datetime | None
    finished_at: datetime | None


class Standing(NamedTuple):
    """One app against its minimum."""

    pk: int
    name: str
    wanted: int | None
    available: int
    minimum: int
    accepted: bool

    @property
    def spare(self) -> int:
        return self.available - self.minimum

    @property
    def full(self) -> int:
        return max(self.wanted or 0, self.available, self.minimum)


def tiles(rollout: Rollout) -> list[Tile]:
    """In the order of their turns."""
    return [*map(Tile._make, rollout.members.order_by("pk").values_list(*Tile._fields))]


def by_zone(every: Sequence[Tile]) -> list[tuple[str, list[Tile], int]]:
    """Each zone, its tiles, and how many of those are done."""
    zones = defaultdict(list)
    for tile in every:
        zones[tile.zone].append(tile)
    return [(zone, own, sum(tile.state == State.DONE for tile in own)) for zone, own in zones.items()]


def seconds_left(every: Sequence[Tile]) -> float | None:
    """The working time that is left at the pace of the nodes done so far, or None if they do not tell.

    Time in which none of them was being worked on, such as a pause, is no part of that pace.
    """
    spans = sorted(
        (tile.started_at.timestamp(), tile.finished_at.timestamp())
        for tile in every
        if tile.state == State.DONE and tile.started_at and tile.finished_at and tile.finished_at > tile.started_at
    )
    if not spans:
        return None
    busy = reached = 0.0
    for start, end in spans:
        busy += max(end - max(start, reached), 0)
        reached = max(reached, end)
    lengths = [end - start for start, end in spans]
    usual, together, now = statistics.median(lengths), sum(lengths) / busy, timezone.now()
    left = [usual for tile in every if tile.state in (State.WAITING, State.FAILED)]
    working = (tile.started_at or now for tile in every if tile.state == State.WORKING)
    left += [max(usual - (now - began).total_seconds(), 0) for began in working]
    # Nothing says when the last nodes will end once they have taken longer than usual.
    return max(sum(left) / together, *left) if any(left) else None


def in_hand(rollout: Rollout) -> list[RolloutNode]:
    """The nodes that are being worked on, and those that have failed."""
    return list(members(rollout).filter(state__in=(State.WORKING, State.FAILED)))


def members(rollout: Rollout) -> QuerySet[RolloutNode]:
    return rollout.members.select_related("operation").order_by("pk")


def latest(member: RolloutNode) -> str:
    """Where one node stands, in a sentence or two. Blank if it only awaits its turn."""
    if member.operation and (member.state == State.WORKING or (member.state != State.WAITING and not member.note)):
        return member.operation.latest
    return member.note


def standings(rollout: Rollout) -> list[Standing]:
    """The apps with a minimum that run on its nodes, or did while it ran. Those in most trouble come first."""
    ran = Q(ended_at=None, gone_at=None) | Q(ended_at__gte=rollout.created_at)
    tasks = Task.objects.filter(ran, node__in=rollout.members.values("node"))
    if rollout.finished_at:
        tasks = tasks.exclude(started_at__gt=rollout.finished_at)
    apps = rollout.cluster.apps.filter(gone_at=None, minimum__isnull=False, name__in=tasks.values("app"))
    accepted = {app.pk for app in rollout.accepted.all()}
    found = [Standing._make((*row, row[0] in accepted)) for row in apps.values_list(*Standing._fields[:-1])]
    return sorted(found, key=lambda each: (each.spare >= 0, each.available >= each.full, each.spare, each.name))
