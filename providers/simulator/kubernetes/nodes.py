"""The controllers that notice silent nodes, act on taints, and clear away what has lost its owner or its node."""

from collections.abc import Mapping

from providers.simulator.kubernetes.kinds import (
    BY_NAME,
    KINDS,
    Object,
    condition,
    controller_of,
    is_leaving,
    name_of,
    timestamp,
    with_conditions,
)
from providers.simulator.kubernetes.kubelets import Kubelet
from providers.simulator.kubernetes.matching import TAINT, is_out_of_service, taints_of, tolerates
from providers.simulator.kubernetes.store import Store

_SILENT = {"status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
_TROUBLES = {"Unknown": TAINT + "unreachable", "False": TAINT + "not-ready"}
_CORDONED = TAINT + "unschedulable"
_ORPHAN_SECONDS = 40


def monitor(store: Store, kubelets: Mapping[str, Kubelet]) -> None:
    """A node that has no kubelet here was applied by a test, and keeps the status that it was given."""
    for node in store.every("nodes"):
        kubelet = kubelets.get(name_of(node))
        if kubelet and not kubelet.alive and condition(node, "Ready") != "Unknown":
            kinds = dict.fromkeys([*(each["type"] for each in node["status"].get("conditions") or ()), "Ready"])
            silent = with_conditions(node, *({"type": kind} | _SILENT for kind in kinds))
            node = store.update("nodes", node, {"status": {"conditions": silent}})
        trouble = _TROUBLES.get(condition(node, "Ready"))
        wanted = [(_CORDONED, "NoSchedule")] if node["spec"].get("unschedulable") else []
        wanted += [(trouble, "NoSchedule"), (trouble, "NoExecute")] if trouble else []
        has = {(taint["key"], taint["effect"]): taint for taint in taints_of(node)}
        kept = [
            taint for pair, taint in has.items() if pair in wanted or pair[0] not in (_CORDONED, *_TROUBLES.values())
        ]
        added = [
            {"key": key, "effect": effect, "timeAdded": timestamp()}
            for key, effect in wanted
            if (key, effect) not in has
        ]
        store.update("nodes", node, {"spec": {"taints": kept + added or None}})


def tend_pods(store: Store) -> None:
    for pod in store.every("pods"):
        if not (host := pod["spec"].get("nodeName")):
            continue
        if not (node := store.find("nodes", host)):
            if store.waited(_ORPHAN_SECONDS, "orphan", host):
                store.remove("pods", pod, force=True)
            continue
        is_down = condition(node, "Ready") != "True"
        if is_down and condition(pod, "Ready") == "True":
            unready = {"type": "Ready", "status": "False", "lastProbeTime": None}
            store.update("pods", pod, {"status": {"conditions": with_conditions(pod, unready)}})
        if is_down and is_leaving(pod) and is_out_of_service(node):
            store.remove("pods", pod, force=True)
        elif any(_drives_away(store, taint, pod) for taint in taints_of(node) if taint["effect"] == "NoExecute"):
            store.remove("pods", pod)


def collect_garbage(store: Store) -> None:
    for plural in (plural for plural, kind in KINDS.items() if kind.namespaced):
        for each in store.every(plural):
            namespace, owner = each["metadata"]["namespace"], controller_of(each)
            kind = BY_NAME.get(owner.get("kind", ""))
            found = kind and store.find(
                kind.plural, f"{namespace}/{owner['name']}" if kind.namespaced else owner["name"]
            )
            orphaned = kind and not (found and found["metadata"]["uid"] == owner["uid"])
            if orphaned or not store.find("namespaces", namespace):
                store.remove(plural, each)


def _drives_away(store: Store, taint: Object, pod: Object) -> bool:
    if not (toleration := tolerates(pod["spec"], taint)):
        return True
    patience = toleration.get("tolerationSeconds")
    return patience is not None and store.waited(patience, taint["key"], pod["metadata"]["uid"])
