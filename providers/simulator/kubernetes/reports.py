"""What a kubelet reports of its node and its pods. The lab's stand-in kubelets report the same."""

import zlib
from collections.abc import Mapping

from providers.simulator.kubernetes.kinds import Object, timestamp

VERSION = "v1.34.3"
DRIVER = "cinder.csi.openstack.org"
ATTACHER_FINALIZER = "external-attacher/cinder-csi-openstack-org"
NODE_ID = "csi.alpha.kubernetes.io/node-id"
LOG_LINES = 500

STATE = "lab/state"
"""The annotation that says how a pod fares: `unready`, `crash`, `no-image`, `done`, `failed`, or `lingering`, which
is well but does not end when it is deleted. Without it a pod is ready."""

_WAITING = {"unmounted": "ContainerCreating", "crash": "CrashLoopBackOff", "no-image": "ImagePullBackOff"}
_PHASES = {"unmounted": "Pending", "no-image": "Pending", "done": "Succeeded", "failed": "Failed"}


def node(name: str, address: str, server_id: str | None, boot_id: str, zone: str = "nova", port: int = 10250) -> Object:
    size = {"cpu": "4", "memory": "8148384Ki", "pods": "110", "ephemeral-storage": "40470732Ki"}
    times = {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp()}
    conditions = [
        {"type": f"{short}Pressure", "status": "False", "reason": f"KubeletHasNo{short}Pressure", **times}
        for short in ("Memory", "Disk", "PID")
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "topology.kubernetes.io/zone": zone,
            },
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
        },
        "spec": {"providerID": f"openstack:///{server_id}"} if server_id else {},
        "status": {
            "capacity": size,
            "allocatable": size | {"cpu": "3900m", "memory": "7521696Ki"},
            "conditions": [*conditions, {"type": "Ready", "status": "True", "reason": "KubeletReady", **times}],
            "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "nodeInfo": {
                **dict.fromkeys(("machineID", "kernelVersion", "osImage", "containerRuntimeVersion"), ""),
                "kubeProxyVersion": "",
                "kubeletVersion": VERSION,
                "operatingSystem": "linux",
                "architecture": "amd64",
                "systemUUID": server_id or "",
                "bootID": boot_id,
            },
        },
    }


def state_of(pod: Object) -> str:
    return str(pod["metadata"].get("annotations", {}).get(STATE, ""))


def pod_status(pod: Object, host: str, mounted: bool = True) -> Object:
    state, started = state_of(pod) if mounted else "unmounted", pod["metadata"]["creationTimestamp"]
    ready, phase = state in ("", "lingering"), _PHASES.get(state, "Running")
    truths = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    status: Object = {
        "phase": phase,
        "hostIP": host,
        "hostIPs": [{"ip": host}],
        "startTime": started,
        "conditions": [
            {"type": kind, "status": str(value), "lastProbeTime": None, "lastTransitionTime": timestamp()}
            for kind, value in truths.items()
        ],
        "containerStatuses": [_container(each, state, ready, started) for each in pod["spec"]["containers"]],
    }
    for each in pod["spec"].get("initContainers", ()):
        runs_on = each.get("restartPolicy") == "Always" and phase in ("Pending", "Running")
        its_state = "unmounted" if not mounted else "" if runs_on else "done"
        status.setdefault("initContainerStatuses", []).append(_container(each, its_state, mounted, started))
    if mounted:
        number = zlib.crc32(pod["metadata"]["uid"].encode())
        address = f"198.{18 + number % 2}.{number >> 8 & 255}.{1 + (number >> 16) % 254}"
        status |= {"podIP": address, "podIPs": [{"ip": address}]}
    return status


def gist(status: Object) -> object:
    """What must differ for a kubelet to report again."""
    ready = [each["status"] for each in status.get("conditions", ()) if each["type"] == "Ready"]
    return status.get("phase"), ready, [each["state"] for each in status.get("containerStatuses", ())]


def claims_of(pod: Object) -> list[str]:
    """As NAMESPACE/NAME."""
    sources = [each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes") or ()]
    return [f"{pod['metadata']['namespace']}/{source['claimName']}" for source in sources if source]


def volume_name(handle: str) -> str:
    """As a node's `volumesAttached` and `volumesInUse` name a Cinder volume."""
    return f"kubernetes.io/csi/{DRIVER}^{handle}"


def why_no_log(pod: Object, container: str, query: Mapping[str, str]) -> str:
    statuses = [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
    status: Object = next((each for each in statuses if each["name"] == container), {})
    named = f'container "{container}" in pod "{pod["metadata"]["name"]}"'
    if status.get("lastState"):
        return ""
    if query.get("previous") == "true":
        return f"previous terminated {named} not found"
    waiting = status["state"].get("waiting") if status else {"reason": "ContainerCreating"}
    return f"{named} is waiting to start: {waiting['reason']}" if waiting else ""


def log(container: str, query: Mapping[str, str], written: str | None = None) -> bytes:
    """The part that was asked for of the log of NAMESPACE/POD/CONTAINER, by default numbered lines."""
    run = "previous" if query.get("previous") == "true" else "current"
    if written is None:
        written = "".join(f"{container} {run} run, line {number + 1}\n" for number in range(LOG_LINES))
    lines = written.encode().splitlines(keepends=True)
    lines = lines[max(0, len(lines) - int(query.get("tailLines", len(lines)))) :]
    stamp = f"{timestamp()[:-1]}.000000000Z ".encode() if query.get("timestamps") == "true" else b""
    return b"".join(stamp + line for line in lines)[: int(query.get("limitBytes", 2**40))]


def _container(container: Object, state: str, ready: bool, started: str) -> Object:
    def ended(code: int, reason: str) -> Object:
        return {"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": started}}

    now: Object = {"running": {"startedAt": started}}
    if state in _WAITING:
        now = {"waiting": {"reason": _WAITING[state]}}
    elif state in _PHASES:
        now = ended(0, "Completed") if state == "done" else ended(1, "Error")
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": ready,
        "started": "running" in now,
        "restartCount": 7 if state == "crash" else 0,
        "state": now,
        "lastState": ended(137, "OOMKilled") if state == "crash" else {},
    }
