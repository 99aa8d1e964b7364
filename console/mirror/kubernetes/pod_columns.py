"""A pod as the columns of a task. It makes no query."""

import functools
import hashlib
from datetime import datetime
from typing import Any

from providers.formats.traefik.masking import mask_label
from providers.kubernetes.pod_status import (
    ENDED_PHASES,
    containers_of,
    finished_at,
    requests_of,
    status_of,
    trouble_of,
    was_stopped,
)
from providers.kubernetes.pod_wire import Pod
from providers.kubernetes.wire import holds
from providers.text import clean

_STATES = {"Running": "TASK_RUNNING", "Succeeded": "TASK_FINISHED", "Failed": "TASK_FAILED", "Unknown": "TASK_UNKNOWN"}


def columns_of(pod: Pod, now: datetime) -> dict[str, Any]:
    """Those that follow from the pod alone. Pods share some of the lists, so never change them."""
    meta, spec, status = pod.metadata, pod.spec, pod.status
    state, ended = state_of(pod), status.phase in ENDED_PHASES
    word, restarts = status_of(pod)
    ready = holds(status.conditions, "Ready")
    reason, message = ("", "") if ready and not meta.deletion_timestamp else trouble_of(pod)
    cpus, mem, disk, gpus = requests_of(pod).in_units()
    claims, empty_dirs = [], []
    for volume in spec.volumes or ():
        if volume.persistent_volume_claim:
            claims.append(clean(volume.persistent_volume_claim.claim_name))
        elif volume.ephemeral:
            claims.append(f"{meta.name}-{volume.name}")
        elif volume.empty_dir:
            empty_dirs.append(volume.name)
    more = status.pod_ips[1:] if status.pod_ips else ()
    return {
        "task_id": task_id_of(meta.key),
        "uid": meta.uid,
        "name": meta.name,
        "mesos_agent_id": spec.node_name,
        "image": clean(spec.containers[0].image) if spec.containers else "",
        "state": state,
        "status": clean(word, 64),
        "restarts": min(max(restarts, 0), 2**31 - 1),
        "containers": _containers(containers_of(pod)),
        # Kubernetes judges the readiness of every pod, whether or not it has a probe.
        "has_health_check": True,
        "healthy": None if ended else ready,
        "reason": reason and clean(reason),
        "message": message and clean(message, 2000),
        "address": status.pod_ip[:45],
        "more_addresses": "\n".join(each.ip for each in more) if more else "",
        "cpus": cpus,
        "mem": mem,
        "disk": disk,
        "gpus": gpus,
        "labels": _labels(tuple(meta.labels.items()) if meta.labels else ()),
        "claims": claims or None,
        "empty_dirs": empty_dirs or None,
        "started_at": status.start_time or meta.creation_timestamp,
        "ended_at": min(finished_at(pod) or now, now) if ended else None,
        "gone_at": None,
    }


def task_id_of(key: str) -> str:
    """NAMESPACE/POD. One that is too long for its column ends in a digest, so that it is still the only one."""
    return key if len(key) <= 255 else f"{key[:238]}~{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def state_of(pod: Pod) -> str:
    if was_stopped(pod):
        return "TASK_KILLED" if pod.status.phase in ENDED_PHASES else "TASK_KILLING"
    return _STATES.get(pod.status.phase) or ("TASK_STARTING" if pod.spec.node_name else "TASK_STAGING")


@functools.lru_cache(maxsize=1024)
def _labels(labels: tuple[tuple[str, str], ...]) -> list[list[str]]:
    return [[key, mask_label(key, value)] for key, value in sorted(labels)]


@functools.lru_cache(maxsize=1024)
def _containers(containers: tuple[tuple[str, bool, int, str], ...]) -> list[list[Any]]:
    return [[name, ready, restarts, clean(word, 64)] for name, ready, restarts, word in containers]
