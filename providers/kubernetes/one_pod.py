"""Reads one pod as it is now, and its containers' logs."""

from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Missing, Uncertain
from providers.kubernetes.eviction import pod_path
from providers.text import clean


@dataclass(frozen=True)
class Container:
    name: str
    has_run: bool
    waits_for: str
    """Kubernetes's reason, such as CrashLoopBackOff, while it waits to start."""
    has_previous_run: bool


@dataclass(frozen=True)
class LivePod:
    uid: str
    node: str
    is_terminating: bool
    has_ended: bool
    has_controller: bool
    containers: tuple[Container, ...]
    """Init containers first."""
    default_container: str


class _Owner(msgspec.Struct):
    controller: bool | None = None


class _Annotations(msgspec.Struct):
    default_container: str = msgspec.field(default="", name="kubectl.kubernetes.io/default-container")


class _Metadata(msgspec.Struct, rename="camel"):
    uid: str
    deletion_timestamp: str | None = None
    owner_references: list[_Owner] | None = None
    annotations: _Annotations | None = None


class _Named(msgspec.Struct):
    name: str


class _Spec(msgspec.Struct, rename="camel"):
    containers: list[_Named]
    init_containers: list[_Named] | None = None
    node_name: str = ""


class _Phase(msgspec.Struct):
    reason: str = ""


class _State(msgspec.Struct):
    waiting: _Phase | None = None
    running: _Phase | None = None
    terminated: _Phase | None = None


class _ContainerStatus(msgspec.Struct, rename="camel"):
    name: str = ""
    state: _State = msgspec.field(default_factory=_State)
    last_state: _State = msgspec.field(default_factory=_State)


class _Status(msgspec.Struct, rename="camel"):
    phase: str = ""
    container_statuses: list[_ContainerStatus] | None = None
    init_container_statuses: list[_ContainerStatus] | None = None


class _Pod(msgspec.Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)


def read_pod(client: KubernetesClient, namespace: str, name: str) -> LivePod | None:
    """The pod that has this name now, which may be the successor of the one that is meant. None if there is none."""
    try:
        pod = msgspec.json.decode(client.request("GET", pod_path(namespace, name)), type=_Pod)
    except Missing as error:
        if error.reason != "NotFound":  # a proxy's 404 says nothing of the pod
            raise
        return None
    except (ValueError, RecursionError):
        raise Uncertain("the API server's reply is not a pod") from None
    meta, names = pod.metadata, [each.name for each in pod.spec.containers]
    told = [*(pod.status.init_container_statuses or []), *(pod.status.container_statuses or [])]
    statuses = {each.name: each for each in told}
    preferred = (meta.annotations or _Annotations()).default_container
    return LivePod(
        uid=meta.uid,
        node=clean(pod.spec.node_name),
        is_terminating=meta.deletion_timestamp is not None,
        has_ended=pod.status.phase in ("Succeeded", "Failed"),
        has_controller=any(owner.controller for owner in meta.owner_references or []),
        containers=tuple(
            _container(each.name, statuses.get(each.name, _ContainerStatus()))
            for each in [*(pod.spec.init_containers or []), *pod.spec.containers]
        ),
        default_container=clean(preferred if preferred in names else next(iter(names), "")),
    )


def _container(name: str, status: _ContainerStatus) -> Container:
    state, ran_before = status.state, status.last_state.terminated is not None
    has_run = ran_before or state.running is not None or state.terminated is not None
    return Container(clean(name), has_run, clean(state.waiting.reason) if state.waiting else "", ran_before)


def read_log(
    client: KubernetesClient,
    namespace: str,
    name: str,
    container: str,
    *,
    most_bytes: int,
    previous: bool = False,
    lines: int | None = None,
    since: datetime | None = None,
    timestamps: bool = False,
    timeout: float | None = None,
) -> bytes:
    """The first `most_bytes` of the log, or of its last `lines`. It goes by name alone, so check the uid afterwards."""
    query: dict[str, str | int] = {"container": container, "limitBytes": most_bytes}
    query |= {"previous": "true"} if previous else {}
    query |= {"timestamps": "true"} if timestamps else {}
    query |= {"tailLines": lines} if lines else {}
    query |= {"sinceTime": since.astimezone(UTC).isoformat(timespec="seconds")} if since else {}
    # Asking for text/plain is refused, and a kubelet may send a little more than the limit.
    path = f"{pod_path(namespace, name)}/log"
    return client.request("GET", path, query=query, accept="*/*", timeout=timeout, limit=2 * most_bytes)[:most_bytes]
