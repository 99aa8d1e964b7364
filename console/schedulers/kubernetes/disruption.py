"""What emptying a node would do to its pods, and what their budgets forbid. It reads only the mirror."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from console.db.bulk import among
from console.models.apps import NODE_BOUND_KINDS, App
from console.models.clusters import Cluster
from console.models.kubernetes_objects import DisruptionBudget
from console.models.mesos import Task
from console.routes.inputs import open_tasks
from console.schedulers.nodes import CONNECTED, TasksAtRisk
from console.words import counted, some_of
from console.workloads.budgets import Allowance, Budgets, Loss
from console.workloads.disruption import covering

_NEVER_BYPASSED = "Moorage never bypasses a budget"


class PodBudgets(Budgets):
    """A drain evicts no more of an app than it can spare, and the rest as their replacements become available."""

    # The control plane gives a silent kubelet 50 s.
    notices_within = timedelta(minutes=2)

    def __init__(
        self,
        cluster: Cluster,
        node_pks: Collection[int],
        settled_since: datetime | None = None,
        *,
        draining: bool = True,
        floors: Mapping[int, int] | None = None,
    ) -> None:
        super().__init__(cluster, node_pks, settled_since)
        self._node_pks, self._draining, self._floors = node_pks, draining, floors or {}
        if draining:  # a pod with no controller has a consent of its own
            bare = set(_on(cluster, node_pks).filter(controller="").values_list("app", flat=True))
            self._apps = [app for app in self._apps if app.name not in bare]

    def floor(self, app: App) -> int:
        return self._floors.get(app.pk, app.minimum or 0)

    def spare(self, loss: Loss) -> int:
        return loss.before - loss.leaving - loss.unsettled - self.floor(loss.app)

    def paced(self, loss: Loss) -> Loss:
        if not self._draining:
            return loss
        at_once = max(min(loss.ending, self.spare(loss), self._allowed.get(loss.app.name, loss.ending)), 1)
        return replace(loss, ending=at_once, later=loss.ending - at_once)

    def allowances(self) -> list[Allowance]:
        """One for each budget. One that spans apps goes by the name of the first."""
        apps, found = {app.name: app for app in self._apps}, dict[DisruptionBudget, Allowance]()
        for pod, (budget, *_) in self._covered:
            if pod.healthy and pod.app in apps:
                found.setdefault(budget, Allowance(apps[pod.app], budget.allowed, Counter())).by_node[pod.node_id] += 1
        return list(found.values())

    @cached_property
    def _allowed(self) -> dict[str, int]:
        return {pod.app: budgets[0].allowed for pod, budgets in self._covered}

    @cached_property
    def _covered(self) -> list[tuple[Any, list[DisruptionBudget]]]:
        return covered(self.cluster, self._node_pks)


def covered(cluster: Cluster, node_pks: Collection[int]) -> list[tuple[Any, list[DisruptionBudget]]]:
    """Each running pod that a drain would evict and that has a budget, with its budgets. A pending pod needs none."""
    pods = _evictable(cluster, node_pks).filter(state="TASK_RUNNING")
    budgets = covering(cluster.pk, pods)
    rows = pods.order_by("task_id").values_list("pk", "task_id", "app", "node_id", "healthy", named=True)
    return [(pod, budgets[pod.pk]) for pod in rows if pod.pk in budgets] if budgets else []


def barred_nodes(cluster: Cluster, node_pks: Collection[int]) -> dict[int, str]:
    """The nodes with a pod that its budgets would never let be evicted, however long a drain waited."""
    pods = covered(cluster, node_pks)
    wanted = dict(cluster.apps.filter(name__in=among({pod.app for pod, _ in pods})).values_list("name", "wanted"))
    said: dict[int, dict[str, str]] = defaultdict(dict)
    for pod, budgets in pods:
        budget, names = budgets[0], some_of([str(each) for each in budgets])
        # Kubernetes's own count dips while a pod is being replaced.
        full = max(budget.expected, wanted.get(pod.app) or 0)
        if len(budgets) > 1:
            why = f"The PodDisruptionBudgets {names} each cover {pod.task_id}, and Kubernetes evicts no such pod."
            said[pod.node_id].setdefault(names, f"{why} Make one budget cover it.")
        elif budget.desired >= full > 0 and (pod.healthy or not budget.evicts_unready):
            why = f"The PodDisruptionBudget {names} needs {budget.desired:,} ready of {counted(full, 'pod')}"
            cure = f"{_NEVER_BYPASSED}: scale {pod.app} up, or change the budget."
            said[pod.node_id].setdefault(names, f"{why}, so it can never let {pod.task_id} go. {cure}")
    return {node: " ".join(list(whys.values())[:3]) for node, whys in said.items()}


def barred_from_power(cluster: Cluster, node_pks: Collection[int], leaving: Collection[int]) -> dict[int, str]:
    """The nodes whose ready pods cannot all end at once. Cutting the power asks no budget, so this does."""
    if "poddisruptionbudgets" in cluster.unread_kinds:
        busy = _evictable(cluster, node_pks).filter(healthy=True).values_list("node", flat=True)
        why = "The PodDisruptionBudgets cannot be read, so it is not known what they allow. Drain the node first."
        return dict.fromkeys(busy, why)
    ready = [(pod.node_id, own) for pod, own in covered(cluster, {*node_pks, *leaving}) if pod.healthy]
    ending = Counter(budget for _, own in ready for budget in own)
    return {
        node: f"The PodDisruptionBudget {budget} allows {counted(budget.allowed, 'disruption')} now, and "
        f"{counted(ending[budget], 'ready pod')} would end. {_NEVER_BYPASSED}: drain the node first."
        for node, own in ready
        for budget in own
        if node in node_pks and ending[budget] > budget.allowed
    }


def pods_at_risk(cluster: Cluster, node_pks: Collection[int]) -> list[TasksAtRisk]:
    risky = _evictable(cluster, node_pks).filter(Q(controller="") | Q(empty_dirs__isnull=False))
    by_app = defaultdict(list)
    for pod in risky.exclude(state="TASK_KILLING").select_related("node").order_by("app", "task_id"):
        by_app[pod.app].append(pod)
    return [TasksAtRisk(app, pods, _warning(app, pods)) for app, pods in by_app.items()]


def what_is_lost(has_controller: bool) -> str:
    if has_controller:
        return "has an emptyDir, whose data would be lost for good"
    return "has no controller, so nothing would replace it"


def _warning(app: str, pods: list[Task]) -> str:
    hosts = some_of(sorted({str(pod.node) for pod in pods}))
    which = f"The pod {pods[0]}" if len(pods) == 1 else f"Each of the {len(pods):,} pods of {app}"
    return f"{which} on {hosts} {what_is_lost(bool(pods[0].controller))}."


def _on(cluster: Cluster, node_pks: Collection[int]) -> QuerySet[Task]:
    return open_tasks(cluster.pk).filter(node__in=set(node_pks))


def _evictable(cluster: Cluster, node_pks: Collection[int]) -> QuerySet[Task]:
    return _on(cluster, node_pks).filter(agent__state__in=CONNECTED).exclude(controller__in=NODE_BOUND_KINDS)
