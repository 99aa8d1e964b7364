"""Which PodDisruptionBudgets cover which pods, and the minimum that they give an app."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from django.db.models import QuerySet

from console.db.bulk import among
from console.models.apps import AppDefinition
from console.models.kubernetes_objects import DisruptionBudget
from console.models.mesos import Task
from providers.kubernetes.policies import pods_kept


def budgets_in(cluster_id: int, namespaces: Collection[str]) -> dict[str, list[DisruptionBudget]]:
    found = defaultdict(list)
    for budget in DisruptionBudget.objects.filter(cluster=cluster_id, namespace__in=among(namespaces)).order_by("name"):
        found[budget.namespace].append(budget)
    return found


def covering(cluster_id: int, tasks: QuerySet[Task]) -> dict[int, list[DisruptionBudget]]:
    """The budgets of each of these tasks that has any, by its row. Kubernetes evicts no pod that has several."""
    rows = list(tasks.values_list("pk", "framework__framework_id", "labels"))
    budgets = budgets_in(cluster_id, {namespace for _, namespace, _ in rows})
    found = {pk: [each for each in budgets[namespace] if each.covers(dict(labels))] for pk, namespace, labels in rows}
    return {pk: own for pk, own in found.items() if own}


def budget_minimums(cluster_id: int, apps: Mapping[str, Mapping[str, str]]) -> dict[str, int]:
    """How many pods its budgets keep for each of these apps that has any, given the labels of the apps' pods.

    Under a budget that spans apps, each must keep what the others do not provide at full strength.
    """
    if not apps:
        return {}
    near = [each for own in budgets_in(cluster_id, {name.partition("/")[0] for name in apps}).values() for each in own]
    budgets = [each for each, names in zip(near, DisruptionBudget.apps_covered(near, apps), strict=True) if names]
    if not budgets:
        return {}
    defined = AppDefinition.objects.filter(cluster=cluster_id, removed=False)
    defined = defined.filter(framework__framework_id__in=among({each.namespace for each in budgets}))
    rows = list(defined.values_list("name", "wanted", "pod_labels"))
    wanted, labels = {row[0]: row[1] for row in rows}, {**{row[0]: row[2] for row in rows}, **apps}
    found: dict[str, int] = {}
    for budget, names in zip(budgets, DisruptionBudget.apps_covered(budgets, labels), strict=True):
        total = sum(wanted.get(name, 0) for name in names)
        kept = pods_kept(budget.min_available, budget.max_unavailable, total)
        if any(name not in wanted for name in names):
            kept = max(kept, budget.desired)  # only Kubernetes can ask such a controller what it wants
        for name in names:
            found[name] = max(found.get(name, 0), kept - total + wanted.get(name, 0))
    return found
