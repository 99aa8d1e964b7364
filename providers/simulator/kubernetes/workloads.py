"""The controllers of ReplicaSets, StatefulSets and DaemonSets, and what every workload's controller shares."""

import json
import zlib

from providers.simulator.kubernetes import scheduler
from providers.simulator.kubernetes.kinds import (
    BY_NAME,
    Object,
    condition,
    has_ended,
    is_available,
    is_leaving,
    merged,
    name_of,
)
from providers.simulator.kubernetes.matching import TAINT, share
from providers.simulator.kubernetes.store import Store

_REVISION = "controller-revision-hash"
_DAEMON_TOLERATIONS = [
    *({"key": TAINT + key, "operator": "Exists", "effect": "NoExecute"} for key in ("not-ready", "unreachable")),
    *(
        {"key": TAINT + key, "operator": "Exists", "effect": "NoSchedule"}
        for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
]


def template_hash(workload: Object) -> str:
    number = zlib.crc32(json.dumps(workload["spec"]["template"], sort_keys=True).encode())
    return "".join("456789bcdf"[int(digit)] for digit in str(number))


def add_pod(store: Store, owner: Object, change: Object | None = None) -> None:
    pod = merged(owner["spec"]["template"], {"metadata": {"generateName": f"{owner['metadata']['name']}-"}})
    store.create("pods", merged(pod, change or {}), owner)


def report(store: Store, workload: Object, always: Object, unless_zero: Object) -> None:
    """Write a status, leaving out the counts that Go does."""
    status = {"observedGeneration": workload["metadata"]["generation"], **always}
    status |= {key: value or None for key, value in unless_zero.items()}
    store.update(BY_NAME[workload["kind"]].plural, workload, {"status": status})


def run_replica_set(store: Store, replicas: Object) -> None:
    def active() -> list[Object]:
        return [pod for pod in store.owned("pods", replicas) if not is_leaving(pod) and not has_ended(pod)]

    pods, wanted = active(), replicas["spec"]["replicas"]
    for _ in range(wanted - len(pods)):
        add_pod(store, replicas)
    most_useful = sorted(pods, key=lambda pod: (not is_available(pod), "nodeName" not in pod["spec"]))
    for pod in most_useful[wanted:]:
        store.remove("pods", pod)
    pods = active()
    ready = sum(map(is_available, pods))
    counts = {"fullyLabeledReplicas": len(pods), "readyReplicas": ready, "availableReplicas": ready}
    report(store, replicas, {"replicas": len(pods)}, counts)


def run_stateful_set(store: Store, workload: Object) -> None:
    """It replaces no pod until the old one of that name is gone."""
    spec, name = workload["spec"], workload["metadata"]["name"]
    revision, wanted = f"{name}-{template_hash(workload)}", spec["replicas"]
    pods = {int(name_of(pod).rpartition("-")[2]): pod for pod in store.owned("pods", workload)}
    in_order, held_up = spec["podManagementPolicy"] == "OrderedReady", False
    for index in range(wanted):
        if index not in pods and not store.find("pods", f"{name_of(workload)}-{index}"):
            _add_member(store, workload, index, revision)
        elif index in pods and has_ended(pods[index]):
            store.remove("pods", pods[index])
        held_up |= index not in pods or not is_available(pods[index])
        if held_up and in_order:
            break
    spare = [pods[index] for index in sorted(pods, reverse=True) if index >= wanted]
    for pod in spare if not in_order else [] if held_up else spare[:1]:
        store.remove("pods", pod)
    if not held_up and not spare and spec["updateStrategy"]["type"] == "RollingUpdate":
        first = spec["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
        if outdated := [index for index, pod in pods.items() if index >= first and _revision(pod) != revision]:
            store.remove("pods", pods[max(outdated)])

    members = store.owned("pods", workload)
    revisions = [_revision(pod) for pod in members if not is_leaving(pod)]
    ready = sum(condition(pod, "Ready") == "True" for pod in members)
    rolled = revisions.count(revision) == ready == len(members) == wanted
    current = revision if rolled else workload["status"].get("currentRevision", revision)
    always = {"replicas": len(members), "availableReplicas": ready, "collisionCount": 0}
    counts = {"currentReplicas": revisions.count(current), "updatedReplicas": revisions.count(revision)}
    always_named = {"currentRevision": current, "updateRevision": revision}
    report(store, workload, always | always_named, counts | {"readyReplicas": ready})


def run_daemon_set(store: Store, workload: Object) -> None:
    template, revision = workload["spec"]["template"]["spec"], template_hash(workload)
    spec = template | {"tolerations": [*template.get("tolerations", ()), *_DAEMON_TOLERATIONS]}
    nodes = {name_of(node): node for node in store.every("nodes")}
    # A node that is tainted as unreachable keeps its pod, but no longer counts as wanting one.
    hosts = [name for name, node in nodes.items() if not scheduler.is_barred(spec, node)]
    pods = {_host(pod): pod for pod in store.owned("pods", workload)}
    for host in hosts:
        if host not in pods:
            only_there = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host]}]}
            affinity = {"nodeAffinity": {scheduler.REQUIRED: {"nodeSelectorTerms": [only_there]}}}
            change = {"affinity": affinity, "tolerations": spec["tolerations"]}
            add_pod(store, workload, {"metadata": {"labels": {_REVISION: revision}}, "spec": change})
    for host, pod in pods.items():
        if has_ended(pod) or host not in nodes or not scheduler.suits(spec, nodes[host]):
            store.remove("pods", pod)
    placed = [pods[host] for host in hosts if host in pods]
    ready = sum(map(is_available, placed))
    if (strategy := workload["spec"]["updateStrategy"])["type"] == "RollingUpdate":
        spare = share(strategy["rollingUpdate"]["maxUnavailable"], len(hosts)) - (len(hosts) - ready)
        for pod in (pod for pod in placed if _revision(pod) != revision):
            spare -= is_available(pod)
            if spare >= 0 or not is_available(pod):
                store.remove("pods", pod)
    always = {"currentNumberScheduled": len(placed), "numberMisscheduled": len(pods) - len(placed)}
    always |= {"desiredNumberScheduled": len(hosts), "numberReady": ready}
    counts = {"numberAvailable": ready, "numberUnavailable": len(hosts) - ready}
    report(store, workload, always, counts | {"updatedNumberScheduled": [*map(_revision, placed)].count(revision)})


def _add_member(store: Store, workload: Object, index: int, revision: str) -> None:
    spec, namespace = workload["spec"], workload["metadata"]["namespace"]
    name, volumes = f"{workload['metadata']['name']}-{index}", list(spec["template"]["spec"].get("volumes", ()))
    for template in spec.get("volumeClaimTemplates", ()):
        claim = f"{template['metadata']['name']}-{name}"
        volumes.append({"name": template["metadata"]["name"], "persistentVolumeClaim": {"claimName": claim}})
        if not store.find("persistentvolumeclaims", f"{namespace}/{claim}"):
            store.create("persistentvolumeclaims", template | {"metadata": {"name": claim, "namespace": namespace}})
    labels = {
        _REVISION: revision,
        "apps.kubernetes.io/pod-index": str(index),
        "statefulset.kubernetes.io/pod-name": name,
    }
    own = {"hostname": name, "subdomain": spec.get("serviceName"), "volumes": volumes or None}
    add_pod(store, workload, {"metadata": {"name": name, "labels": labels}, "spec": own})


def _revision(pod: Object) -> str:
    return str(pod["metadata"]["labels"].get(_REVISION))


def _host(daemon: Object) -> str:
    terms = daemon["spec"]["affinity"]["nodeAffinity"][scheduler.REQUIRED]["nodeSelectorTerms"]
    return str(terms[0]["matchFields"][0]["values"][0])
