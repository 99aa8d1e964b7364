"""Counts an app's instances from its tasks. Every page, finding and operation goes by this one rule of "available"."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Case, Exists, Max, OuterRef, Q, QuerySet, Sum, Value, When
from django.db.models.functions import Coalesce

from console.db.bulk import Joined, among
from console.db.once import read_once
from console.models.apps import JOB_KINDS, App, AppDefinition
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.routes.inputs import OUT_OF_CONTACT, open_tasks
from providers.mesos.records import LIVE_STATES

AppKey = tuple[int, str]
"""A framework's row and a name."""

_STARTING = ("TASK_STAGING", "TASK_STARTING")


class LostHosts(NamedTuple):
    """The nodes and agents on which nothing counts as available, whatever Mesos last said of it."""

    nodes: frozenset[int]
    agents: frozenset[int]

    def holds(self, node: int | None, agent: int | None) -> bool:
        return node in self.nodes or agent in self.agents


class OpenTask(NamedTuple):
    """The columns that say whether a task is available. A `Task` has them too."""

    pk: int
    framework_id: int
    app: str
    state: str
    healthy: bool | None
    has_health_check: bool
    node_id: int | None
    agent_id: int | None
    pod_labels: str
    executor_id: str
    cpus: float
    mem: float


_Alike = tuple[OpenTask, list[int | None]]
"""Tasks that count alike: the newest, with the resources of all, and the node of each."""


@dataclass
class Instances:
    """What an app's open tasks add up to."""

    tasks: int = 0
    running: int = 0
    unhealthy: int = 0
    starting: int = 0
    cut_off: int = 0
    """Unreachable, or on a lost host."""
    nodes: int = 0
    cpus: float = 0
    mem: float = 0
    has_health_check: bool = False
    newest_task_pk: int | None = None
    available_by_node: Counter[int | None] = field(default_factory=Counter)

    @property
    def available(self) -> int:
        return self.available_by_node.total()


class EndedTask(NamedTuple):
    at: datetime
    pk: int
    ending: str
    was_service: bool = False


@read_once
def lost_hosts(cluster_id: int) -> LostHosts:
    nodes = Node.objects.filter(cluster=cluster_id, ready__in=(Node.Ready.FALSE, Node.Ready.UNKNOWN), gone_at=None)
    agents = Agent.objects.filter(cluster=cluster_id, state__in=OUT_OF_CONTACT)
    hosts = list(nodes.values_list("pk", Value(True)).union(agents.values_list("pk", Value(False)), all=True))
    return LostHosts(
        frozenset(pk for pk, is_node in hosts if is_node), frozenset(pk for pk, is_node in hosts if not is_node)
    )


def is_available(task: Task | OpenTask, lost: LostHosts) -> bool:
    """Whether an open task runs on a ready node, and has passed its check if it has one."""
    passing = task.healthy or (task.healthy is None and not task.has_health_check)
    return task.state == "TASK_RUNNING" and passing and not lost.holds(task.node_id, task.agent_id)


def counted_tasks(cluster_id: int, names: Collection[str]) -> QuerySet[Task]:
    """The open tasks of these apps, less the pods of a job that only shares its name with a service."""
    services = AppDefinition.objects.filter(framework=OuterRef("framework"), name=OuterRef("app"))
    strays = Q(controller__in=JOB_KINDS) & Q(Exists(services.filter(is_job=False, removed=False)))
    return open_tasks(cluster_id).filter(~strays, app__in=among(names))


def read_instances(cluster_id: int, names: Collection[str], lost: LostHosts) -> dict[AppKey, Instances]:
    """The instances of every app of these names that has an open task."""
    groups = alike_tasks(counted_tasks(cluster_id, names), lost)
    tasks: dict[AppKey, list[_Alike]] = defaultdict(list)
    for *columns, newest, nodes in groups:
        task = OpenTask(newest, *columns)
        tasks[task.framework_id, task.app].append((task, [int(node) or None for node in nodes.split(",")]))
    return {key: _add_up(own, lost) for key, own in tasks.items()}


def alike_tasks(tasks: QuerySet[Task], lost: LostHosts, *also: str) -> "QuerySet[Task, tuple[Any, ...]]":
    """Has the database add up the tasks that count alike.

    A row has an `OpenTask`'s columns after its key, then the newest key, then the tasks' nodes, such as "7,7,0".
    Any columns in `also` keep tasks apart too, and come first.
    """
    # Where a task runs matters only in a pod, or on a lost host.
    in_pod = ~Q(pod_labels="")
    apart = in_pod | Q(node__in=lost.nodes) | Q(agent__in=lost.agents)
    alike = (*also, "framework_id", "app", "state", "healthy", "has_health_check")
    return (
        tasks.annotate(
            own_node=Case(When(apart, "node_id")),
            own_agent=Case(When(apart, "agent_id")),
            own_executor=Case(When(in_pod, "executor_id"), default=Value("")),
        )
        .values_list(*alike, "own_node", "own_agent", "pod_labels", "own_executor")
        .annotate(Sum("cpus"), Sum("mem"), Max("pk"), on_nodes=Joined(Coalesce("node_id", 0)))
    )


def count_instances(tasks: Collection[OpenTask], lost: LostHosts) -> Instances:
    return _add_up([(task, [task.node_id]) for task in tasks], lost)


def _add_up(groups: Collection[_Alike], lost: LostHosts) -> Instances:
    """A pod is one instance, which is available when all its containers are."""
    found = Instances(newest_task_pk=max((task.pk for task, _ in groups), default=None))
    pods: dict[tuple[int | None, str], bool] = {}
    live_nodes: set[int | None] = set()
    for task, nodes in groups:
        found.tasks += len(nodes)
        available, on_lost_host = is_available(task, lost), lost.holds(task.node_id, task.agent_id)
        found.cut_off += len(nodes) if on_lost_host or task.state not in LIVE_STATES else 0
        if task.pod_labels:
            pod = task.node_id, task.executor_id
            pods[pod] = available and pods.get(pod, True)
        elif available:
            found.available_by_node.update(nodes)
        if task.state in LIVE_STATES:
            live_nodes.update(nodes)
            found.cpus += task.cpus
            found.mem += task.mem
            found.has_health_check |= task.has_health_check
            if task.state == "TASK_RUNNING":
                found.running += len(nodes)
                found.unhealthy += len(nodes) if task.healthy is False else 0
            elif task.state in _STARTING and not on_lost_host:
                found.starting += len(nodes)
    if pods:
        found.available_by_node.update(node for (node, _), available in pods.items() if available)
    found.nodes = len(live_nodes - {None})
    return found


def read_endings(task_pks: Collection[int], lost: LostHosts) -> dict[AppKey, EndedTask]:
    columns = ("framework_id", "app", "state", "healthy", "statuses", "node_id", "agent_id", "ended_at", "gone_at")
    tasks = Task.objects.filter(pk__in=task_pks).values_list(
        "pk", "has_health_check", "host_ports", "containers", *columns, named=True
    )
    return {
        (task.framework_id, task.app): EndedTask(
            at, task.pk, _ending(task, lost), task.has_health_check or bool(task.host_ports)
        )
        for task in tasks
        if (at := task.ended_at or task.gone_at)
    }


def _ending(task: Any, lost: LostHosts) -> str:
    if task.state == "TASK_FINISHED":
        return App.Ending.FINISHED
    if task.state in ("TASK_FAILED", "TASK_ERROR"):
        return App.Ending.FAILED
    if task.state == "TASK_KILLED":
        # Mesos kills a task that fails its check, and a framework kills one that it could not reach.
        before = next(
            (entry for entry in reversed(task.statuses) if entry[0] not in (task.state, "TASK_KILLING")), None
        )
        if before and before[0] == "TASK_UNREACHABLE":
            return App.Ending.LOST
        # Containers that fail are restarted in place, so whoever ends their pod means to.
        return App.Ending.FAILED if task.healthy is False and task.containers is None else App.Ending.KILLED
    if task.state in LIVE_STATES and not lost.holds(task.node_id, task.agent_id):
        return App.Ending.UNKNOWN
    return App.Ending.LOST
