"""Pods in odd conditions, each with the STATUS and RESTARTS that kubectl prints for it."""


def waiting(reason, **more):
    return {"state": {"waiting": {"reason": reason}}, **more}


def ended(code, reason="", signal=0, **more):
    return {"state": {"terminated": {"exitCode": code, "reason": reason, "signal": signal}}, **more}


def running(ready=True, **more):
    return {"state": {"running": {}}, "ready": ready, "started": True, **more}


def pod(phase, main=(), init=(), sidecars=(), true=(), deleted=False, **status):
    """`main` and `init` are containers' statuses, `sidecars` places in `init`, and `true` the conditions that hold."""

    def containers(prefix, count, always=()):
        policy = {number: {"restartPolicy": "Always"} for number in always}
        return [{"name": f"{prefix}{number}", "image": "i", **policy.get(number, {})} for number in range(count)]

    def statuses(prefix, given):
        return [{"name": f"{prefix}{number}", "image": "i", **each} for number, each in enumerate(given)]

    return {
        "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"} if deleted else {},
        "spec": {"containers": containers("c", len(main) or 1), "initContainers": containers("i", len(init), sidecars)},
        "status": {
            "phase": phase,
            "conditions": [{"type": name, "status": "True"} for name in true],
            "containerStatuses": statuses("c", main),
            "initContainerStatuses": statuses("i", init),
            **status,
        },
    }


_GATED = [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]
_STARTING = [waiting("PodInitializing")]
_DONE = ended(0, "Completed", restartCount=2)

PRINTED = [
    (pod("Pending"), "Pending", 0),
    (pod("Pending", conditions=_GATED), "SchedulingGated", 0),
    (pod("Running", [running(restartCount=1), running(restartCount=2)]), "Running", 3),
    (pod("Running", [running(), waiting("CrashLoopBackOff", restartCount=5)]), "CrashLoopBackOff", 5),
    (pod("Pending", [waiting("ErrImagePull"), waiting("ContainerCreating")]), "ErrImagePull", 0),
    (pod("Running", [ended(137, "OOMKilled")]), "OOMKilled", 0),
    (pod("Failed", [ended(3)]), "ExitCode:3", 0),
    (pod("Failed", [ended(137, signal=9)]), "Signal:9", 0),
    (pod("Failed", reason="Evicted"), "Evicted", 0),
    (pod("Succeeded", [_DONE]), "Completed", 2),
    (pod("Running", [_DONE, running()], true=["Ready"]), "Running", 2),
    (pod("Running", [_DONE, running()]), "NotReady", 2),
    (pod("Failed", [_DONE, ended(1, "Error")]), "Completed", 2),
    (pod("Running", [_DONE, running(), ended(1, "Error")]), "NotReady", 2),
    (pod("Pending", _STARTING, [_DONE, running(False)]), "Init:1/2", 2),
    (pod("Pending", _STARTING, [waiting("CrashLoopBackOff", restartCount=4)]), "Init:CrashLoopBackOff", 4),
    (pod("Pending", _STARTING, [ended(2)]), "Init:ExitCode:2", 0),
    (pod("Pending", _STARTING, [running(), waiting("PodInitializing")], sidecars=[0]), "Init:1/2", 0),
    (pod("Running", [running()], [_DONE, running(restartCount=1)], [1], ["Initialized", "Ready"]), "Running", 1),
    (pod("Running", [running()], [waiting("CrashLoopBackOff")], [0], ["Initialized"]), "Init:CrashLoopBackOff", 0),
    (pod("Running", [running()], deleted=True), "Terminating", 0),
    (pod("Succeeded", [_DONE], deleted=True), "Completed", 2),
    (pod("Running", [running()], deleted=True, reason="NodeLost"), "Unknown", 0),
]
