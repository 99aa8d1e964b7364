from collections import defaultdict
from collections.abc import Iterator

from django.db.models import F, Q

from console.findings.app_reasons import hurt_within_grace
from console.findings.lost_nodes import MANY, lost_together, next_poll_within
from console.kinds.finding_clues import Clues, Expected, stale, suspect
from console.kinds.finding_rule import Link, Problem, rule
from console.links import list_url, maintenance_url, row_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.nodes import Node
from console.models.operations import Operation
from console.nodes import node_contents
from console.nodes.early_losses import unseen_agents
from console.nodes.node_plan import CONNECTED
from console.nodes.readiness import NO_AGENT_IN_ANY_WORDS, STARTING, UNREAD
from console.schedulers.registry import scheduler_of
from console.words import counted, some_of


@rule(
    "node_not_ready",
    Cluster,
    title="Node not ready",
    explanation="Mesos has lost the host's agent, or the host has stopped reporting. Its page shows what was on it, "
    "and where that runs now. If the host will not come back, move its volumes, then mark it gone or retire it.",
)
def node_not_ready(cluster: Cluster) -> Iterator[Problem]:
    not_ready = cluster.nodes.filter(ready__in=(Node.Ready.FALSE, Node.Ready.UNKNOWN), gone_at=None)
    unseen = {agent.server.pk: agent for agent in unseen_agents(cluster) if agent.server}
    judged = ~Q(ready_reason__in=("", STARTING, UNREAD)) & ~Q(ready="unknown", agent_state="awaited")
    nodes = list(not_ready.filter(judged | Q(server__in=unseen)))
    if not nodes:
        return
    apps, tasks, volumes = defaultdict(set), defaultdict(list), defaultdict(list)
    held = node_contents.tasks_held().filter(node__in=not_ready).order_by("task_id", "pk")
    for node_id, pk, task_id, name in held.values_list("node", "pk", "task_id", "name"):
        apps[node_id].add(name or task_id)
        tasks[node_id].append(Link(task_id, row_url("tasks", pk)))
    attached = node_contents.movable_attachments().filter(server__node__in=not_ready.filter(match_doubt=""))
    for node_id, pk, name, volume_id in attached.values_list(
        "server__node", "volume", "volume__name", "volume__volume_id"
    ):
        volumes[node_id].append(Link(name or volume_id, row_url("volumes", pk)))
    this_time = cluster.operations.filter(kind=Operation.Kind.RECOVER, created_at__gte=F("node__ready_since"))
    not_in_vain = this_time.exclude(state__in=(Operation.State.CANCELLED, Operation.State.FAILED))
    recoveries = {each.node_id: each for each in not_in_vain.only("cluster", "node", "state").order_by("pk")}
    hurt = hurt_within_grace(cluster, nodes)
    spreading = _may_be_spreading(cluster)

    for node in nodes:
        its_tasks, its_volumes, message = tasks[node.pk], volumes[node.pk], node.ready_reason
        has_worked = bool(node.from_mesos or node.heartbeat_at)
        if agent := unseen.get(node.server_id or 0):
            message = "Mesos had lost an agent before the first sync, whose tasks have this host's address."
            its_tasks = [Link(task.task_id, task.get_absolute_url()) for task in agent.tasks]
            apps[node.pk], has_worked = {task.name or task.task_id for task in agent.tasks}, True
        elif cluster.unreachable_strangers and not has_worked:
            message += " Mesos counts an unreachable agent that no sync has seen, which may be its own."
            has_worked = True
        if its_tasks:
            message += f" It had {counted(len(its_tasks), cluster.words.task)}: {some_of(sorted(apps[node.pk]))}."
        if its_volumes:
            message += f" It holds {counted(len(its_volumes), 'volume')}: {some_of([v.label for v in its_volumes])}."
        severity = Severity.HIGH if has_worked else Severity.MEDIUM if its_volumes else Severity.LOW
        recovery = recoveries.get(node.pk)
        if recovery and recovery.state == Operation.State.SUCCEEDED:
            severity, message = Severity.LOW, f"It has been recovered, and is still out of service. {message}"
        remedy = _remedy(node, bool(its_volumes or its_tasks), recovery)
        unread = stale(cluster) if node.ready_reason in NO_AGENT_IN_ANY_WORDS else []
        reason = [suspect("zone_lost", node), suspect("nodes_lost", node), *unread]
        clues = Clues(
            reasons=[reason],
            explains_after=node.last_ready_at,
            expected=spreading.get(node.pk),
            down=[app.name for app in hurt[node.pk] if app.none_since],
            degraded=[app.name for app in hurt[node.pk] if not app.none_since],
        )
        yield Problem(node, severity, message, remedy, its_volumes + its_tasks, clues=clues)


def _may_be_spreading(cluster: Cluster) -> dict[int, Expected]:
    """The hosts of one rack are missed some seconds apart, so the next poll may show that a few were the first of many.

    One that is down on purpose is no sign of that.
    """
    groups = [group for group in lost_together(cluster) if len(group) < MANY]
    planned = cluster.findings.filter(kind=node_not_ready.kind, gone_at=None).exclude(planned_by=None)
    on_purpose = set(planned.values_list("subject_id", flat=True)) if groups else set()
    return {
        node.pk: Expected("nodes_lost", group[-1].lost_at + next_poll_within(cluster))
        for group in groups
        if sum(node.pk not in on_purpose for node in group) > 1
        for node in group
    }


def _remedy(node: Node, held_anything: bool, recovery: Operation | None) -> Link:
    if recovery:
        return Link("Bring back or retire" if recovery.finished else "Follow recovery", recovery.get_absolute_url())
    if node.match_doubt:
        return Link("Pin its server", row_url("nodes", node.pk, "pin"))
    if held_anything and node.agent_state in CONNECTED:
        return Link("Evacuate", maintenance_url("evacuate", node.pk))
    if held_anything:
        return Link("Recover", row_url("nodes", node.pk, "recover"))
    if node.agent_state in ("disconnected", "unreachable", "awaited"):
        if "mark_gone" in scheduler_of(node.cluster).nodes.lacks:
            return Link("Recover", row_url("nodes", node.pk, "recover"))
        return Link("Mark gone", maintenance_url("mark_gone", node.pk))
    if not node.retire_reason and (node.static_name or node.from_cloud):
        return Link("Node settings", row_url("clusters", node.cluster.name, "nodes/settings"))
    return Link("Retire", list_url("nodes", "retire", node=node.pk))
