"""Thin wrappers for released names whose job has gone, or whose arguments were renamed.

Only `providers.compat.table` leads here. Nothing in the console imports this.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Count, Q, Sum
from django.utils import timezone

from console.maintenance.actions import ACTIONS
from console.mirror.mesos.task_rows import TaskRowWriter
from console.mirror.mesos.tasks import ListedTask
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.mesos import FAILED_STATES, Task, app_url
from console.models.operations import Operation
from console.operations.registry import all_procedures
from console.reports.apps import RECENT
from console.reports.search import searched_kinds
from console.rights import Actor
from console.sources.removal import continue_removals, remove_source
from console.web.lists import Control
from console.web.navigation import menu_for
from providers.mesos import records

OperationKind = Operation.Kind
PROCEDURES = {kind: procedure.run for kind, procedure in all_procedures().items()}
EFFECTS = {kind: all_procedures()[kind].effect for kind in ACTIONS}
SECTIONS = menu_for("viewer")
ADMIN_SECTION = menu_for("admin")["Admin"]
EXCLUSIVE_NODE_KINDS = ("deactivate", "drain", "reactivate", "evacuate")


def cluster_control() -> Control:
    return Control("cluster", "Cluster", Cluster.objects.order_by("name").values_list("name", flat=True))


class TaskWriter(TaskRowWriter):
    def add(self, record: records.Task, *, shelved: bool = False, **marks: Any) -> None:
        super().add(record, completed=shelved, **marks)

    def replace(self, row: Task, record: records.Task, *, shelved: bool = False, **marks: Any) -> None:
        super().replace(row, record, completed=shelved, **marks)


class Found(NamedTuple):
    digest: int
    record: records.Task
    shelved: bool

    @property
    def is_open(self) -> bool:
        return ListedTask(*self).is_open


@dataclass(frozen=True)
class Subject:
    """A kind's `Search`, with its model."""

    model: Any
    names: tuple[str, ...]
    addresses: tuple[str, ...] = ()
    source: str = "cluster"
    describe: Callable[[Any], tuple[str, str]] = lambda row: (row.state, "")


SUBJECTS = tuple(
    Subject(kind.model, how.names, how.addresses, how.source, how.describe)
    for kind in searched_kinds()
    if (how := kind.search) and kind.name not in ("routes", "apps")
)


def remove_cluster(cluster: Cluster, confirmation: str, actor: Actor) -> None:
    """Remove a cluster, and wait until all its rows are deleted."""
    remove_source(cluster, confirmation, actor)
    continue_removals(math.inf)


def remove_cloud(cloud: Cloud, confirmation: str, actor: Actor) -> None:
    """Remove a cloud, and wait until all its rows are deleted."""
    remove_source(cloud, confirmation, actor)
    continue_removals(math.inf)


@dataclass
class TaskGroup:
    """All of a cluster's tasks of one app name, in whatever framework."""

    cluster_id: int
    cluster: str
    name: str
    failures: int = 0
    """In the last day."""
    running: int = 0
    unhealthy: int = 0
    nodes: int = 0
    cpus: float = 0
    mem: float = 0

    @property
    def pk(self) -> str:
        return f"{self.cluster_id}-{self.name}"

    def __str__(self) -> str:
        return self.name or "(no name)"

    def get_absolute_url(self) -> str:
        return app_url(self.cluster, self.name)


def find_apps(cluster: str = "", text: str = "", among: Q | None = None) -> list[TaskGroup]:
    """Every app with a stored task, or one `among` a few, those that fail most first. `measure` fills in the rest."""
    clusters = dict((Cluster.objects.filter(name=cluster) if cluster else Cluster.objects).values_list("pk", "name"))
    # These two read only an index, or only recent rows, however many tasks there are.
    stored = Task.objects.filter(among or Q()).values_list("cluster_id", "app").distinct()
    recent = Task.objects.filter(ended_at__gte=timezone.now() - RECENT).values_list("cluster_id", "app", "state")
    names = [
        (cluster_id, name) for cluster_id, name in stored if cluster_id in clusters and text.lower() in name.lower()
    ]
    if not names:
        return []
    failures = Counter((cluster_id, app) for cluster_id, app, state in recent if state in FAILED_STATES)
    apps = [TaskGroup(cluster_id, clusters[cluster_id], name, failures[cluster_id, name]) for cluster_id, name in names]
    return sorted(apps, key=lambda app: (-app.failures, app.name, app.cluster))


def measure(apps: Sequence[TaskGroup]) -> Sequence[TaskGroup]:
    by_key = {(app.cluster_id, app.name): app for app in apps}
    tasks = Task.objects.filter(cluster__in={app.cluster_id for app in apps}, app__in={app.name for app in apps})
    live, running = Q(gone_at=None, state__in=records.LIVE_STATES), Q(gone_at=None, state="TASK_RUNNING")
    for cluster_id, name, *figures in tasks.values_list("cluster_id", "app").annotate(
        running_count=Count("pk", filter=running),
        unhealthy_count=Count("pk", filter=running & Q(healthy=False)),
        node_count=Count("node", filter=live, distinct=True),
        total_cpus=Sum("cpus", filter=live, default=0),
        total_mem=Sum("mem", filter=live, default=0),
    ):
        if app := by_key.get((cluster_id, name)):
            app.running, app.unhealthy, app.nodes, app.cpus, app.mem = figures
    return apps
