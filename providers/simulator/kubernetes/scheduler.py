"""Places each new pod, or says why it fits nowhere."""

from collections import Counter

from providers.simulator.kubernetes import reports, volumes
from providers.simulator.kubernetes.kinds import Object, controller_of, has_ended, name_of, with_conditions
from providers.simulator.kubernetes.matching import TAINT, quantity, selects, taints_of, tolerates
from providers.simulator.kubernetes.store import Store

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def schedule(store: Store) -> None:
    for pod in store.every("pods"):
        if not pod["spec"].get("nodeName"):
            _place(store, pod)


def is_barred(spec: Object, node: Object) -> str:
    """Why a pod with this spec may not go there, however much room there is."""
    cordon = {"key": TAINT + "unschedulable", "effect": "NoSchedule"}
    if node["spec"].get("unschedulable") and not tolerates(spec, cordon):
        return "node(s) were unschedulable"
    for taint in taints_of(node):
        if taint["effect"] != "PreferNoSchedule" and not tolerates(spec, taint):
            return f"node(s) had untolerated taint {{{taint['key']}: {taint.get('value', '')}}}"
    return "" if suits(spec, node) else "node(s) didn't match Pod's node affinity/selector"


def suits(spec: Object, node: Object) -> bool:
    affinity = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    return selects({"matchLabels": spec.get("nodeSelector", {})}, node) and _meets(affinity, node)


def request(pod: Object, resource: str) -> float:
    def asked(container: Object) -> float:
        return quantity(container.get("resources", {}).get("requests", {}).get(resource, "0"))

    spec, sidecars, at_start = pod["spec"], 0.0, 0.0
    for container in spec.get("initContainers", ()):
        at_start = max(at_start, sidecars + asked(container))
        sidecars += asked(container) if container.get("restartPolicy") == "Always" else 0
    most = asked(spec) or max(at_start, sidecars + sum(map(asked, spec["containers"])))
    return most + quantity(spec.get("overhead", {}).get(resource, "0"))


def _place(store: Store, pod: Object) -> None:
    nodes = store.every("nodes")
    hosted: dict[str, list[Object]] = {name_of(node): [] for node in nodes}
    for other in store.every("pods"):
        if other["spec"].get("nodeName") in hosted and not has_ended(other):
            hosted[other["spec"]["nodeName"]].append(other)
    unbound = any(not volumes.volume_of(store, claim) for claim in reports.claims_of(pod))
    refusals = {name_of(node): _refusal(store, pod, node, hosted[name_of(node)]) for node in nodes}
    fitting = [] if unbound else [name for name, why in refusals.items() if not why]
    scheduled: Object = {"type": "PodScheduled", "status": str(bool(fitting)), "lastProbeTime": None}

    def crowding(name: str) -> tuple[int, float]:
        siblings = sum(controller_of(other) == controller_of(pod) for other in hosted[name])
        return siblings, sum(request(other, "cpu") for other in hosted[name])

    if not fitting:
        counted = ", ".join(sorted(f"{count} {why}" for why, count in Counter(refusals.values()).items()))
        why = "pod has unbound immediate PersistentVolumeClaims" if unbound else counted
        scheduled |= {"reason": "Unschedulable", "message": f"0/{len(nodes)} nodes are available: {why}."}
    placed = {"nodeName": min(fitting, key=crowding, default=None)}
    store.update("pods", pod, {"spec": placed, "status": {"conditions": with_conditions(pod, scheduled)}})


def _refusal(store: Store, pod: Object, node: Object, others: list[Object]) -> str:
    if why := is_barred(pod["spec"], node):
        return why
    room = node["status"].get("allocatable", {})
    if len(others) >= quantity(room.get("pods", "0")):
        return "Too many pods"
    for resource in ("cpu", "memory"):
        if sum(request(each, resource) for each in (pod, *others)) > quantity(room.get(resource, "0")) + 1e-6:
            return f"Insufficient {resource}"
    for volume in filter(None, (volumes.volume_of(store, claim) for claim in reports.claims_of(pod))):
        if not _meets(volume["spec"].get("nodeAffinity", {}).get("required"), node):
            return "node(s) didn't match PersistentVolume's node affinity"
    # Whatever its topology key, a rule is taken to be about one node.
    for rule in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
        if any(selects(rule.get("labelSelector"), other) for other in others):
            return "node(s) didn't match pod anti-affinity rules"
    return ""


def _meets(affinity: Object | None, node: Object) -> bool:
    return not affinity or any(selects(term, node) for term in affinity["nodeSelectorTerms"])
