"""Which PodDisruptionBudgets cover which pods."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import QuerySet

from console.db.bulk import among
from console.models.kubernetes_objects import DisruptionBudget
from console.models.mesos import Task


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
