"""The controller of Deployments, and an autoscaler that has no metrics and so only keeps to its bounds."""

from providers.simulator.kubernetes.kinds import BY_NAME, Object, merged, name_of, with_conditions
from providers.simulator.kubernetes.matching import share
from providers.simulator.kubernetes.store import Store
from providers.simulator.kubernetes.workloads import report, template_hash

AUTOSCALER_SECONDS = 15
_HASH, _REVISION = "pod-template-hash", "deployment.kubernetes.io/revision"


def run_deployment(store: Store, deployment: Object) -> None:
    spec, sets, digest = deployment["spec"], store.owned("replicasets", deployment), template_hash(deployment)
    new = next((each for each in sets if each["metadata"]["labels"][_HASH] == digest), None)
    old = [each for each in sets if each is not new]
    if spec.get("paused"):
        running = [each for each in sets if _size(each)] or sorted(sets, key=_revision)[-1:]
        if len(running) == 1:
            _resize(store, running[0], spec["replicas"])
    else:
        new = new or _add_set(store, deployment, digest, 1 + max(map(_revision, old), default=0))
        store.update("deployments", deployment, {"metadata": {"annotations": {_REVISION: str(_revision(new))}}})
        if spec["strategy"]["type"] == "Recreate":
            for each in old:
                _resize(store, each, 0)
            if not any(store.owned("pods", each) for each in old):
                _resize(store, new, spec["replicas"])
        else:
            _roll(store, spec, new, old)
    _report(store, deployment, new)


def run_autoscaler(store: Store, autoscaler: Object) -> None:
    spec, target = autoscaler["spec"], autoscaler["spec"]["scaleTargetRef"]
    kind = BY_NAME.get(target["kind"])
    workload = kind and store.find(kind.plural, f"{autoscaler['metadata']['namespace']}/{target['name']}")
    if kind and workload and (size := _size(workload)):
        bounded = min(max(size, spec["minReplicas"]), spec["maxReplicas"])
        if bounded != size and store.waited(AUTOSCALER_SECONDS, "autoscaler", name_of(autoscaler)):
            store.update(kind.plural, workload, {"spec": {"replicas": bounded}})


def _roll(store: Store, spec: Object, new: Object, old: list[Object]) -> None:
    wanted, (surge, unavailable) = spec["replicas"], _leeway(spec)
    total = _size(new) + sum(map(_size, old))
    size = min(wanted, _size(new) + max(0, wanted + surge - total))
    if size != _size(new):
        _resize(store, new, size)
        return
    least = wanted - unavailable
    removable = total - least - (size - _available(new))
    spare = _available(new) + sum(map(_available, old)) - least
    for each in old:  # what is not available goes first, since that costs nothing
        broken = max(0, min(removable, _size(each) - _available(each)))
        working = max(0, min(removable - broken, spare, _size(each) - broken))
        removable, spare = removable - broken - working, spare - working
        _resize(store, each, _size(each) - broken - working)


def _report(store: Store, deployment: Object, new: Object | None) -> None:
    spec, sets = deployment["spec"], store.owned("replicasets", deployment)
    total, available = sum(each["status"]["replicas"] for each in sets), sum(map(_available, sets))
    updated, name = (new["status"]["replicas"], new["metadata"]["name"]) if new else (0, "")
    was: Object = next(
        (each for each in deployment["status"].get("conditions", ()) if each["type"] == "Progressing"), {}
    )
    finished = ("True", "NewReplicaSetAvailable", f'ReplicaSet "{name}" has successfully progressed.')
    if spec.get("paused"):
        progress = ("Unknown", "DeploymentPaused", "Deployment is paused")
    elif total == updated and (available == total == spec["replicas"] or was.get("message") == finished[2]):
        progress = finished
    elif store.waited(spec["progressDeadlineSeconds"], name_of(deployment), name, total, updated, available):
        progress = ("False", "ProgressDeadlineExceeded", f'ReplicaSet "{name}" has timed out progressing.')
    else:
        progress = ("True", "ReplicaSetUpdated", f'ReplicaSet "{name}" is progressing.')
    if available >= spec["replicas"] - _leeway(spec)[1]:
        enough = ("True", "MinimumReplicasAvailable", "Deployment has minimum availability.")
    else:
        enough = ("False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
    conditions = [
        {"type": kind, "status": status, "reason": reason, "message": message}
        for kind, (status, reason, message) in (("Available", enough), ("Progressing", progress))
    ]
    dated = [each | {"lastUpdateTime": each["lastTransitionTime"]} for each in with_conditions(deployment, *conditions)]
    counts = {"replicas": total, "updatedReplicas": updated, "readyReplicas": available, "availableReplicas": available}
    counts["unavailableReplicas"] = max(0, sum(map(_size, sets)) - available)
    report(store, deployment, {"conditions": dated}, counts)


def _add_set(store: Store, deployment: Object, digest: str, revision: int) -> Object:
    template = merged(deployment["spec"]["template"], {"metadata": {"labels": {_HASH: digest}}})
    selector = merged(deployment["spec"]["selector"], {"matchLabels": {_HASH: digest}})
    metadata = {"name": f"{deployment['metadata']['name']}-{digest}", "labels": template["metadata"]["labels"]}
    metadata["annotations"] = {_REVISION: str(revision)}
    spec = {"replicas": 0, "selector": selector, "template": template}
    return store.create("replicasets", {"metadata": metadata, "spec": spec}, deployment)


def _leeway(spec: Object) -> tuple[int, int]:
    """How many pods there may be too many, and too few."""
    if spec["strategy"]["type"] == "Recreate":
        return 0, 0
    rolling = spec["strategy"]["rollingUpdate"]
    surge = share(rolling["maxSurge"], spec["replicas"])
    return surge, min(spec["replicas"], share(rolling["maxUnavailable"], spec["replicas"], up=False) or int(not surge))


def _resize(store: Store, replicas: Object, size: int) -> None:
    store.update("replicasets", replicas, {"spec": {"replicas": size}})


def _size(workload: Object) -> int:
    return int(workload["spec"]["replicas"])


def _available(replicas: Object) -> int:
    return int(replicas["status"].get("availableReplicas", 0))


def _revision(replicas: Object) -> int:
    return int(replicas["metadata"]["annotations"][_REVISION])
