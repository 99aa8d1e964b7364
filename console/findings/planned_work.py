"""The drains, rollouts, stops and reboots that are going well or have just ended well, and how long each may show."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.models.findings import Finding
from console.models.nodes import Node
from console.models.operations import UNFINISHED, Operation
from console.workloads.budgets import MESOS_NOTICES_WITHIN

Kind, State = Operation.Kind, Operation.State

BOOT_TIME = timedelta(minutes=15)
FORGOTTEN_AFTER = timedelta(hours=4)
"""For how long a node may stay drained, or its server stopped, without a hold."""
TAKES_OUT = (Kind.DEACTIVATE, Kind.DRAIN, Kind.EVACUATE, Kind.STOP)
# Each change to an agent asks for a sync at once.
_SEEN_WITHIN = timedelta(minutes=1)
_POWER = (Kind.STOP, Kind.START, Kind.REBOOT)
_ON_AGENTS = (Kind.DEACTIVATE, Kind.DRAIN, Kind.EVACUATE, Kind.REACTIVATE)


@dataclass(frozen=True)
class Outage:
    """A host that is meant to be down."""

    operation: Operation
    since: datetime
    until: datetime


class PlannedWork:
    def __init__(self, clusters: Collection[int], clouds: Collection[int]) -> None:
        self.now = timezone.now()
        self._settling = max(settings.DEPLOYMENT_DEADLINE + settings.APP_GRACE, MESOS_NOTICES_WITHIN)
        lately = self.now - self._settling - MESOS_NOTICES_WITHIN
        # A rollout of thousands of nodes leaves an operation for each, so those are read for no longer than they count.
        of_rollouts = Q(kind__in=(Kind.ROLLOUT, Kind.ROLLOUT_NODE)) & _since(lately)
        others = Q(kind__in=_POWER + _ON_AGENTS) & _since(min(lately, self.now - FORGOTTEN_AFTER - BOOT_TIME))
        rows = Operation.objects.filter(of_rollouts | others, Q(cluster__in=clusters) | Q(cloud__in=clouds))
        acted = rows.filter(Q(acted_at__isnull=False) | Q(kind=Kind.ROLLOUT))
        self.operations = list(acted.select_related("node").order_by("pk"))

    def shown_by(self, operation: Operation) -> datetime:
        """What begins later than this is not the operation's doing."""
        if operation.finished_at is None:
            return self.now
        if operation.kind == Kind.ROLLOUT_NODE and operation.state == State.SUCCEEDED:
            return operation.finished_at  # it has seen its node and apps well
        return operation.finished_at + (MESOS_NOTICES_WITHIN if operation.kind in _POWER else _SEEN_WITHIN)

    @cached_property
    def current(self) -> list[Operation]:
        """Those whose apps may still be finding their feet, the newest first."""
        well = filter(goes_well, reversed(self.operations))
        return [each for each in well if self.now <= self.shown_by(each) + self._settling]

    @cached_property
    def outages(self) -> dict[int, Outage]:
        """By server or, for a host that has none, by the negative of its node's row."""
        found: dict[int, Outage] = {}
        for operation in self.operations:
            if operation.acted_at is None or (until := self._down_until(operation)) is None:
                continue
            earlier = found.pop(_host(operation), None)
            # A start goes on from the stop, and a hard reboot from the soft one.
            goes_on = earlier and earlier.until > operation.acted_at and earlier.operation.kind in _POWER
            if goes_well(operation):
                found[_host(operation)] = Outage(
                    operation, earlier.since if earlier and goes_on else operation.acted_at, until
                )
        return {host: each for host, each in found.items() if self.now <= each.until and self._still_holds(each)}

    @cached_property
    def outages_by_node(self) -> dict[int | None, Outage]:
        return {each.operation.node_id: each for each in self.outages.values() if each.operation.node_id}

    def _down_until(self, operation: Operation) -> datetime | None:
        """None for one that switches nothing off or on."""
        if operation.kind == Kind.ROLLOUT_NODE:
            if not any(step.key in ("reboot", "hook") and step.sent_at for step in operation.steps):
                return None
        elif operation.kind not in _POWER:
            return None
        return (operation.finished_at or self.now) + (FORGOTTEN_AFTER if operation.kind == Kind.STOP else BOOT_TIME)

    def _still_holds(self, outage: Outage) -> bool:
        """Not for a host that was down before, or that has come back and gone down again."""
        operation, node = outage.operation, outage.operation.node
        if node is None or node.ready == Node.Ready.TRUE or node.ready_since is None:
            return True
        if operation.kind == Kind.ROLLOUT_NODE:
            has_been_back = any(step.key == "ready" and step.state == "done" for step in operation.steps)
        else:
            has_been_back = operation.pk in self._seen_back
        return not has_been_back and outage.since <= node.ready_since <= self.shown_by(operation)

    @cached_property
    def _seen_back(self) -> set[int]:
        power = [each.pk for each in self.operations if each.kind in _POWER]
        over = Finding.objects.filter(planned_by__in=power, kind="node_not_ready").exclude(gone_at=None)
        return set(over.values_list("planned_by", flat=True))


def goes_well(operation: Operation) -> bool:
    """A rollout's node that is put back because of a pause ends as cancelled, and has done no harm."""
    return operation.state not in (State.FAILED, State.NEEDS_ATTENTION)


def _since(moment: datetime) -> Q:
    return Q(state__in=UNFINISHED) | Q(finished_at__gte=moment)


def _host(operation: Operation) -> int:
    return operation.source_id or -(operation.node_id or 0)
