"""A pod's logs, through the API server. Kubernetes goes by the name, so each read checks the uid before and after."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from console.errors import Conflict, NotFound
from console.models.mesos import Task
from console.schedulers.logs import Tail, Wanted, Whole
from console.words import some_of
from console.workloads.instances import lost_hosts
from providers.errors import ProviderError
from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Forbidden, KubernetesError, Rejected
from providers.kubernetes.one_pod import Container, LivePod, read_log, read_pod
from providers.mesos.sandbox import Sandbox

_MB = 2**20
_SECONDS, _DOWNLOAD_SECONDS = 10, 60
_SHOWN_MB, _READ_MB, _DOWNLOAD_MB = 1, 8, 50


class PodLogs:
    has_sandboxes = False

    def sandbox(self, task: Task) -> Sandbox:
        raise Conflict(f"A pod has no sandbox. Its log is at {task.get_absolute_url()}log/.")

    def containers(self, task: Task) -> Sequence[str]:
        return [name for name, *_ in task.containers or ()]

    def crashed(self, task: Task) -> str:
        if task.ended_at or task.gone_at:
            return ""
        sick = [each for each in task.containers or () if each[2] and not each[1] and each[3] != "Completed"]
        return str(max(sick, key=lambda each: (each[3] == "CrashLoopBackOff", each[2]))[0]) if sick else ""

    def tail(self, task: Task, wanted: Wanted) -> Tail:
        pod, container, data = _fetch(task, wanted, wanted.lines, _READ_MB * _MB, _SECONDS)
        notes = []
        if container.waits_for and not wanted.previous:
            notes.append(f"It is not running now ({container.waits_for}), so this is its last run.")
        if len(data) == _READ_MB * _MB:
            notes.append(f"These lines are over {_READ_MB} MB, so the newest are missing. Ask for fewer.")
        if len(data) > _SHOWN_MB * _MB:
            data = data[-_SHOWN_MB * _MB :]
            data = data.partition(b"\n")[2] or data
            notes.append(f"The text is cut to its last {_SHOWN_MB} MB.")
        is_live = not (wanted.previous or pod.has_ended)
        return Tail(container.name, data.decode(errors="replace"), is_live, " ".join(notes))

    @contextmanager
    def whole(self, task: Task, wanted: Wanted) -> Iterator[Whole]:
        _, container, data = _fetch(task, wanted, None, _DOWNLOAD_MB * _MB, _DOWNLOAD_SECONDS)
        cut = f"\n[Moorage cut the log here, at {_DOWNLOAD_MB} MB.]\n".encode() * (len(data) == _DOWNLOAD_MB * _MB)
        yield Whole(container.name, len(data) + len(cut), iter([data, cut]))


def _fetch(
    task: Task, wanted: Wanted, lines: int | None, most_bytes: int, seconds: float
) -> tuple[LivePod, Container, bytes]:
    connection = task.cluster.kubernetes_client().connection
    client = KubernetesClient(replace(connection, timeout=min(connection.timeout, _SECONDS)))
    namespace, _, name = task.task_id.partition("/")
    pod = _own_pod(client, task)
    container = _container(task, pod, wanted)
    try:
        data = read_log(
            client,
            namespace,
            name,
            container.name,
            most_bytes=most_bytes,
            previous=wanted.previous,
            lines=lines,
            since=wanted.since,
            timestamps=wanted.timestamps,
            timeout=seconds,
        )
    except KubernetesError as error:
        if error.status == 404:
            _own_pod(client, task)
        raise _explained(task, pod, error) from None
    _own_pod(client, task)
    return pod, container, data


def _own_pod(client: KubernetesClient, task: Task) -> LivePod:
    namespace, _, name = task.task_id.partition("/")
    pod = read_pod(client, namespace, name)
    if pod is None:
        raise NotFound(f"{task} has been deleted, and Kubernetes keeps no log of a deleted pod.")
    if pod.uid != task.uid:
        raise NotFound(f"This pod has been deleted, and its log with it. The name {task} now belongs to a newer pod.")
    return pod


def _container(task: Task, pod: LivePod, wanted: Wanted) -> Container:
    by_name = {each.name: each for each in pod.containers}
    container = by_name.get(wanted.container or _most_telling(pod, wanted.previous))
    if container is None:
        raise NotFound(f"{task} has no container of that name. It has {some_of(list(by_name), 20)}.")
    if not pod.node:
        raise Conflict(f"{task} has not been scheduled to a node, so it has no log yet.")
    if wanted.previous and not container.has_previous_run:
        raise Conflict(f"The container {container.name} has no previous run: it has not been restarted in this pod.")
    if not container.has_run:
        why = f" ({container.waits_for})" if container.waits_for else ""
        raise Conflict(f"The container {container.name} has not started{why}, so it has no log.")
    return container


def _most_telling(pod: LivePod, previous: bool) -> str:
    """The main container, unless another is the one that crashed, or an init container holds the pod up."""
    if previous and (restarted := [each for each in pod.containers if each.has_previous_run]):
        return max(restarted, key=lambda each: (bool(each.waits_for), each.name == pod.default_container)).name
    begun = [each.name for each in pod.containers if each.has_run]
    return begun[-1] if begun and pod.default_container not in begun else pod.default_container


def _explained(task: Task, pod: LivePod, error: KubernetesError) -> Exception:
    # The same status comes when a kubelet turns the API server away.
    if isinstance(error, Forbidden) and "pods/log" in error.message:
        return Conflict(f"The login of {task.cluster} may not read logs. Give it the right to get pods/log.")
    if not isinstance(error, Rejected) and lost_hosts(task.cluster_id).holds(task.node_id, task.agent_id):
        return Conflict(f"The log is kept on {pod.node}, which is not ready, and did not answer.")
    return ProviderError(f"the log could not be fetched from {pod.node}: {error}")
