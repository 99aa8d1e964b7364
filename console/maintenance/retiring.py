"""Retires nodes that are confirmed gone: slowly, and not at all while too much of the cluster looks dead."""

from django.utils import timezone

from console.history import audit, changes
from console.history.audit import SYSTEM
from console.maintenance.actions import mark_retired_node_gone
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.nodes import Node
from console.nodes import timers
from console.nodes.planning import update_nodes
from console.nodes.retirement import SPACING, confirmed_gone, count_not_ready, due_at, looks_dead
from console.rights import Actor


def retire_due_nodes(cluster: Cluster) -> None:
    if _next_to_retire(cluster) is None:
        return
    with changes.writing():
        # The host may have come back since the last look.
        if current := Cluster.objects.select_related("cloud").filter(pk=cluster.pk).first():
            update_nodes(current)
            if node := _next_to_retire(current):
                retire(current, node, node.retire_reason, SYSTEM)


def retire(cluster: Cluster, node: Node, reason: str, actor: Actor) -> None:
    """Mark a node and its open tasks as gone and, if the cluster is set to, have Mesos told.

    Call it inside `changes.writing`.
    """
    now = timezone.now()
    with audit.with_values():
        changes.update(
            node, gone_at=now, gone_reason=reason[:255], static_name="", retire_reason="", retirement_approved=False
        )
        audit.record(actor, "retire node", node, reason)
    batch = changes.Batch()
    for task in Task.objects.filter(node=node, ended_at=None, gone_at=None):
        batch.update(task, gone_at=now, not_routed="not_running")
    batch.flush()
    if cluster.mark_retired_gone:
        mark_retired_node_gone(node)


def _next_to_retire(cluster: Cluster) -> Node | None:
    """The next node that is due for automatic retirement, or None.

    It also engages and releases the brake, which holds retirements back while too many nodes are not ready.
    """
    now = timezone.now()
    in_touch_since = timers.note_contact(cluster)
    if in_touch_since is None:
        return None
    waiting = list(confirmed_gone(cluster))
    due = [node for node in waiting if due_at(cluster, node, in_touch_since) < now]
    unapproved = [node for node in (waiting if cluster.brake_since else due) if not node.retirement_approved]
    if unapproved and looks_dead(*count_not_ready(cluster)):
        if not cluster.brake_since:
            changes.update(cluster, brake_since=now)
        due = [node for node in due if node.retirement_approved]
    elif cluster.brake_since:
        changes.update(cluster, brake_since=None)
        # Hosts are coming back. Give the rest the time to do so too.
        timers.restart_retirement_timers(cluster)
        return None
    if not due or cluster.nodes.filter(gone_at__gt=now - SPACING, gone_at__lt=now + SPACING, excluded=False).exists():
        return None
    return due[0]
