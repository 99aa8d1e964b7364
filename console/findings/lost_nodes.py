"""What several rules need to know of the nodes that are lost."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, Q
from django.utils import timezone

from console.kinds.finding_clues import Reason, suspect, thing
from console.models.clusters import Cluster
from console.models.held_tasks import LOST_WITH_NODE
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.operations import Operation
from console.routes.inputs import OUT_OF_CONTACT

MANY = 5
"""So many nodes that are lost together are one problem."""
NODE_FOLLOWS_TASKS = 30
"""Seconds. The event stream tells of lost tasks at once, and of their host only at the next poll."""
NODE_FOLLOWS_SERVER = 120
"""Seconds. Mesos misses the agent of a stopped server after about 75, and is then polled."""

_GIVEN_UP = ("TASK_UNREACHABLE", "TASK_LOST", "TASK_GONE", "TASK_GONE_BY_OPERATOR")


class LostNode(NamedTuple):
    pk: int
    name: str
    zone: str
    lost_at: datetime
    last_ready_at: datetime


def node_reason(node_id: int | None) -> Reason:
    return [suspect("node_not_ready", thing(Node, node_id))] if node_id else []


def next_poll_within(cluster: Cluster) -> timedelta:
    """How long to wait for what the next poll may show. One that is over a minute away is not worth it."""
    return timedelta(seconds=min(cluster.interval, 60) + 10)


def recovered_nodes() -> set[int]:
    """Those that are still down, but fenced, and whose apps were well again when their recovery ended."""
    done = Operation.objects.filter(kind=Operation.Kind.RECOVER, state=Operation.State.SUCCEEDED)
    this_time = done.filter(created_at__gte=F("node__ready_since")).exclude(node__ready=Node.Ready.TRUE)
    return set(this_time.values_list("node", flat=True))


def lost_together(cluster: Cluster) -> list[list[LostNode]]:
    """The groups of several nodes that were seen to go, each soon after the one before."""
    lost = cluster.nodes.filter(
        ready__in=(Node.Ready.FALSE, Node.Ready.UNKNOWN), last_ready_at__isnull=False, gone_at=None
    )
    groups: list[list[LostNode]] = []
    for row in lost.order_by("ready_since", "name").values_list("pk", "name", "zone", "ready_since", "last_ready_at"):
        node = LostNode._make(row)
        if not groups or node.lost_at - groups[-1][-1].lost_at > LOST_WITH_NODE:
            groups.append([])
        groups[-1].append(node)
    return [group for group in groups if len(group) > 1]


def ahead_of_their_nodes(cluster: Cluster, app_names: Collection[str]) -> set[str]:
    """Those of the apps that Mesos has just lost a task of, on a node that is not yet known to be lost."""
    if not app_names:
        return set()
    # Each part has an index that reaches few tasks, which the cluster's and the names' do not.
    tasks = Task.objects.alias(owner=F("cluster") + 0).filter(owner=cluster.pk, node__ready=Node.Ready.TRUE)
    agents = cluster.agents.filter(state__in=OUT_OF_CONTACT, node__ready=Node.Ready.TRUE, gone_at=None)
    is_open, just_ended = Q(ended_at=None, gone_at=None), Q(ended_at__gte=timezone.now() - LOST_WITH_NODE)
    given_up = tasks.filter(is_open | just_ended, state__in=_GIVEN_UP).values_list("app", flat=True)
    cut_off = tasks.filter(is_open, agent__in=agents).values_list("app", flat=True)
    return set(given_up.union(cut_off)).intersection(app_names)
