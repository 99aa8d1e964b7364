"""Disruption budgets, and the evictions that they allow."""

from providers.simulator.kubernetes.kinds import (
    BY_NAME,
    KINDS,
    Object,
    condition,
    controller_of,
    is_available,
    is_leaving,
    name_of,
    timestamp,
    with_conditions,
)
from providers.simulator.kubernetes.matching import selects, share
from providers.simulator.kubernetes.refusals import Refusal, check_preconditions
from providers.simulator.kubernetes.store import Store

_BUDGETS = "poddisruptionbudgets"
_EVICTION_SECONDS = 120
"""How long a pod counts as evicted though it was not then deleted."""


def count(store: Store) -> None:
    for budget in store.every(_BUDGETS):
        spec, generation = budget["spec"], budget["metadata"]["generation"]
        within = store.every("pods", budget["metadata"]["namespace"])
        pods = {pod["metadata"]["name"]: pod for pod in within if selects(spec.get("selector"), pod)}
        disrupted = {
            name: None if name not in pods or is_leaving(pods[name]) or _has_lapsed(store, pods[name]) else since
            for name, since in budget["status"].get("disruptedPods", {}).items()
        }
        healthy = sum(is_available(pod) and not disrupted.get(name) for name, pod in pods.items())
        least = spec.get("minAvailable")
        expected = len(pods) if isinstance(least, int) else _wanted(store, list(pods.values()))
        if "maxUnavailable" in spec:
            desired = max(0, expected - share(spec["maxUnavailable"], expected))
        else:
            desired = share(least or 0, expected)
        allowed = max(0, healthy - desired) if expected else 0
        verdict = {"type": "DisruptionAllowed", "status": str(allowed > 0), "observedGeneration": generation}
        verdict |= {"reason": "SufficientPods" if allowed else "InsufficientPods", "message": ""}
        status = {
            "observedGeneration": generation,
            "disruptedPods": disrupted if any(disrupted.values()) else None,
            "disruptionsAllowed": allowed,
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "expectedPods": expected,
            "conditions": with_conditions(budget, verdict),
        }
        store.update(_BUDGETS, budget, {"status": status})


def see_evictions(store: Store) -> None:
    """The real controller sees an evicted pod terminating, before a StatefulSet has given its name to another."""
    if any(budget["status"].get("disruptedPods") for budget in store.every(_BUDGETS)):
        count(store)


def evict(store: Store, pod: Object, preconditions: Object, dry: bool) -> None:
    """As the real server does, it spends the budget before it looks at the preconditions."""
    if pod["status"]["phase"] == "Running" and not is_leaving(pod):
        within = store.every(_BUDGETS, pod["metadata"]["namespace"])
        budgets = [budget for budget in within if selects(budget["spec"].get("selector"), pod)]
        if len(budgets) > 1:
            raise Refusal(
                500, "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
            )
        if budgets and not _may_go_freely(pod, budgets[0]):
            _spend(store, budgets[0], pod, dry)
    check_preconditions(KINDS["pods"], pod, preconditions)
    if not dry:
        target = {"type": "DisruptionTarget", "status": "True", "lastProbeTime": None}
        target |= {"reason": "EvictionByEvictionAPI", "message": "Eviction API: evicting"}
        store.update("pods", pod, {"status": {"conditions": with_conditions(pod, target)}})
        store.remove("pods", pod)


def _may_go_freely(pod: Object, budget: Object) -> bool:
    whole = budget["status"]["currentHealthy"] >= budget["status"]["desiredHealthy"] > 0
    always = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return condition(pod, "Ready") != "True" and (always or whole)


def _spend(store: Store, budget: Object, pod: Object, dry: bool) -> None:
    status, why = budget["status"], ""
    if status.get("observedGeneration", 0) < budget["metadata"]["generation"]:
        why = "is still being processed by the server."
    elif not status["disruptionsAllowed"]:
        why = f"needs {status['desiredHealthy']} healthy pods and has {status['currentHealthy']} currently"
    if why:
        cause = {"reason": "DisruptionBudget", "message": f"The disruption budget {budget['metadata']['name']} {why}"}
        raise Refusal(429, "Cannot evict pod as it would violate the pod's disruption budget.", causes=[cause])
    if not dry:
        left, spent_on = status["disruptionsAllowed"] - 1, {pod["metadata"]["name"]: timestamp()}
        store.update(_BUDGETS, budget, {"status": {"disruptionsAllowed": left, "disruptedPods": spent_on}})


def _has_lapsed(store: Store, pod: Object) -> bool:
    return store.waited(_EVICTION_SECONDS, "eviction", name_of(pod))


def _wanted(store: Store, pods: list[Object]) -> int:
    """The sum of the scales of their workloads. One with no scale makes the real controller allow nothing."""
    scales = {}
    for pod in filter(controller_of, pods):
        workload = pod
        while (owner := controller_of(workload)) and owner["kind"] in BY_NAME:
            found = store.find(BY_NAME[owner["kind"]].plural, f"{pod['metadata']['namespace']}/{owner['name']}")
            if not found:
                break
            workload = found
        if "replicas" not in workload["spec"]:
            return 0
        scales[workload["metadata"]["uid"]] = workload["spec"]["replicas"]
    return sum(scales.values())
