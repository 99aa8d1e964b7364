"""Stores workloads, their autoscalers and their budgets, and keeps each app's definition in step with them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.conf import settings
from django.utils import timezone

from console.db import bulk
from console.mirror.kubernetes import listed
from console.mirror.kubernetes.kind import Gone, Kind
from console.mirror.kubernetes.namespaces import namespace_keys
from console.models.apps import App, AppDefinition
from console.models.clusters import Cluster
from console.models.kubernetes_objects import DisruptionBudget, Ingredient, Outdated
from providers.kubernetes import policies, workloads
from providers.kubernetes.listing import Resource
from providers.kubernetes.policies import Scaling
from providers.kubernetes.workloads import Workload
from providers.mesos.masking import mask_message

# Of several workloads that share a name, the first in this order speaks for the app.
RESOURCES: tuple[Resource[Any], ...] = (
    workloads.DEPLOYMENTS,
    workloads.STATEFULSETS,
    workloads.DAEMONSETS,
    workloads.CRONJOBS,
    workloads.JOBS,
)
_KINDS = [resource.name for resource in RESOURCES]
_FIRST_START = "first start"
_REMOVED: dict[str, Any] = {
    "removed": True,
    "deployment_id": "",
    "deployment_since": None,
    "waiting_for": "",
    "stalled": "",
}
_MOST_WANTED = 2**31 - 1


def _kind(resource: Resource[Any]) -> Kind[Any]:
    def store(cluster: Cluster, items: Sequence[Any], gone: Sequence[Gone[Any]]) -> Counter[str]:
        found = [(item, item.metadata.name, record) for item in items if (record := item.workload())]
        return _define(cluster, listed.write_ingredients(cluster, resource.name, found, gone))

    return Kind(resource, store)


def _store_autoscalers(
    cluster: Cluster, items: Sequence[policies.Autoscaler], gone: Sequence[Gone[policies.Autoscaler]]
) -> Counter[str]:
    found = [(item, item.spec.scale_target_ref.name[:255], item.scaling()) for item in items]
    return _define(cluster, listed.write_ingredients(cluster, policies.AUTOSCALERS.name, found, gone))


def _store_budgets(cluster: Cluster, items: Sequence[policies.Budget], gone: Sequence[Gone[policies.Budget]]) -> None:
    found = {
        item.metadata.key: {
            "selector": item.spec.selector and _plain(item.spec.selector.requirements()),
            "min_available": str(item.spec.min_available)[:16],
            "max_unavailable": str(item.spec.max_unavailable)[:16],
            "evicts_unready": item.spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            "allowed": item.allowed,
            "healthy": max(item.status.current_healthy, 0),
            "desired": max(item.status.desired_healthy, 0),
            "expected": max(item.status.expected_pods, 0),
        }
        for item in items
    }
    changed = listed.write(DisruptionBudget, cluster, found, (each.key for each in gone))
    # What it allows changes with every pod, and moves no minimum.
    news = [row for old, new in changed if _terms(old) != _terms(new) for row in (old, new) if row]
    _review_covered(cluster, news)


DEPLOYMENTS, STATEFULSETS, DAEMONSETS, CRONJOBS, JOBS = map(_kind, RESOURCES)
AUTOSCALERS = Kind(policies.AUTOSCALERS, _store_autoscalers)
BUDGETS = Kind(policies.BUDGETS, _store_budgets)


def _terms(budget: DisruptionBudget | None) -> object:
    return budget and (budget.selector, budget.min_available, budget.max_unavailable, budget.desired)


def _review_covered(cluster: Cluster, budgets: Collection[DisruptionBudget]) -> None:
    """Have the apps derived again whose minimum may come from these budgets."""
    if not budgets:
        return
    within = {"cluster": cluster, "framework__framework_id__in": bulk.among({each.namespace for each in budgets})}
    defined = AppDefinition.objects.filter(removed=False, **within)
    labels = dict(defined.filter(derived=True).values_list("name", "pod_labels"))
    names = {name for covered in DisruptionBudget.apps_covered(budgets, labels) for name in covered}
    defined.filter(name__in=bulk.among(names)).update(derived=False)
    # Only their pods know the labels of those that no workload defines.
    App.objects.filter(scheduler_id="", gone_at=None, **within).update(review_at=timezone.now())


def _define(cluster: Cluster, names: Collection[str]) -> Counter[str]:
    """Put the definitions of these apps together again."""
    if not names:
        return Counter()
    parts: dict[str, dict[str, Workload]] = defaultdict(dict)
    scalings: dict[str, list[Scaling]] = defaultdict(list)
    for kind, name, text in Ingredient.about(cluster.pk, [*_KINDS, policies.AUTOSCALERS.name], names):
        if kind in _KINDS:
            parts[name][kind] = msgspec.json.decode(text, type=Workload)
        else:
            scalings[name].append(msgspec.json.decode(text, type=Scaling))
    stored = {row.name: row for row in cluster.app_definitions.filter(name__in=bulk.among([*map(_cut, names)]))}
    frameworks = namespace_keys(cluster, {name.partition("/")[0] for name in parts})
    added: list[dict[str, Any]] = []
    updated: dict[tuple[str, ...], list[AppDefinition]] = defaultdict(list)
    resized: list[tuple[str, dict[str, str]]] = []
    for name in sorted(names):
        row, own = stored.get(_cut(name)), [parts[name][kind] for kind in _KINDS if kind in parts[name]]
        values = _columns(row, name, own, scalings[name]) if own else _REMOVED
        if row is None and own:
            framework = frameworks[name.partition("/")[0]]
            added.append({"cluster_id": cluster.pk, "framework_id": framework, "name": _cut(name), **values})
            resized.append((name, values["pod_labels"]))
        elif row and (differing := {key: value for key, value in values.items() if getattr(row, key) != value}):
            if differing.keys() & {"wanted", "pod_labels", "removed"}:
                resized += [(name, row.pod_labels), (name, values.get("pod_labels", row.pod_labels))]
            vars(row).update(differing, derived=False)
            updated[(*differing, "derived")].append(row)
    bulk.insert(AppDefinition, added, lambda values: values)
    for columns, rows in updated.items():
        bulk.update(rows, columns)
    _follow_sizes(cluster, resized)
    return +Counter({"definitions added": len(added), "definitions changed": sum(map(len, updated.values()))})


def _follow_sizes(cluster: Cluster, resized: Sequence[tuple[str, dict[str, str]]]) -> None:
    """An app's count bears on the others under its budget, and on whether its routes are meant to be down."""
    if not resized:
        return
    namespaces = {name.partition("/")[0] for name, _ in resized}
    budgets = list(DisruptionBudget.objects.filter(cluster=cluster, namespace__in=bulk.among(namespaces)))
    labels = {f"{name}/{place}": own for place, (name, own) in enumerate(resized)}
    covered = zip(budgets, DisruptionBudget.apps_covered(budgets, labels), strict=True)
    _review_covered(cluster, [budget for budget, names in covered if names])
    listed.note_outdated(cluster, Outdated.What.APP, {_cut(name) for name, _ in resized})


def _columns(row: AppDefinition | None, name: str, own: list[Workload], scalings: list[Scaling]) -> dict[str, Any]:
    first, placement = own[0], own[0].placement
    scaling = next((each for each in scalings if each.kind == first.kind), None)
    refusal, stalled = (
        next(filter(None, (getattr(each, part) for each in own)), "") for part in ("refusal", "stalled")
    )
    # A webhook may quote any value of the pod, but a quota gives only amounts.
    refusal = refusal if "exceeded quota" in refusal else mask_message(refusal)
    deployment_id, since = next(filter(None, (_deployment(row, each) for each in own)), ("", None))
    return {
        "scheduler_id": _cut(name),
        "namesakes": [f"{each.kind} {name}" for each in own[1:]],
        "workload_kind": first.kind,
        "is_job": first.is_job,
        "wanted": min(sum(max(each.wanted, 0) for each in own), _MOST_WANTED),
        "paused": first.paused,
        "update_strategy": first.strategy[:32],
        "partition": min(max(first.partition, 0), _MOST_WANTED),
        "deletes_claims": first.deletes_claims,
        "autoscaler": scaling and {"name": scaling.name, "least": scaling.least, "most": scaling.most},
        "cpus": first.cpus,
        "mem": first.mem,
        "labels": {} if first.minimum is None else {workloads.MINIMUM: first.minimum},
        "pod_labels": first.pod_labels,
        "volumes": [[claim, ""] for claim in sorted({claim for each in own for claim in each.claims})],
        **{column: _plain(getattr(placement, column)) for column in placement.__struct_fields__},
        "stalled": stalled and f"Its rollout has passed its deadline, and is not undone: {stalled.rstrip('.')}.",
        "waiting_for": refusal and f"Kubernetes cannot create its pods: {refusal.rstrip('.')}.",
        "deployment_id": deployment_id,
        "deployment_since": since,
        "removed": False,
    }


def _deployment(row: AppDefinition | None, workload: Workload) -> tuple[str, datetime] | None:
    """The change that holds it, and when that last got further. So a slow rollout that moves has no deadline."""
    now, known = timezone.now(), row if row and not row.removed else None
    if workload.rolling:
        seen = known.deployment_since if known and known.deployment_id == workload.rolling else None
        return workload.rolling, min(workload.progressed_at or seen or now, now)
    if created := workload.incomplete_since:
        is_new = known is None and created > now - settings.DEPLOYMENT_DEADLINE
        if is_new or (known and known.deployment_id == _FIRST_START):
            return _FIRST_START, min(created, now)
    return None


def _cut(name: str) -> str:
    """As a pod's `app` has it."""
    return name[:255]


def _plain(value: object) -> Any:
    """With lists for tuples, as it comes back from its column."""
    return msgspec.json.decode(msgspec.json.encode(value))
