"""What kubectl says of a pod, and what the scheduler counts for it."""

import functools
from datetime import datetime, timedelta

from providers.kubernetes.pod_wire import Container, ContainerStatus, Pod, Requirements, Terminated
from providers.kubernetes.resources import Amounts, ResourceList, amounts
from providers.kubernetes.wire import condition, holds

ENDED_PHASES = ("Succeeded", "Failed")
# For other reasons the runtime's message can quote the command.
_SAFELY_EXPLAINED = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


def status_of(pod: Pod) -> tuple[str, int]:
    """The STATUS and RESTARTS of `kubectl get pods`."""
    status = pod.status
    word, restarts, initializing = status.reason or status.phase, 0, False
    if status.phase == "Pending" and (scheduled := condition(status.conditions, "PodScheduled")):
        word = "SchedulingGated" if scheduled.reason == "SchedulingGated" else word
    if status.init_container_statuses:
        sidecars = {each.name for each in pod.spec.init_containers or () if each.restart_policy == "Always"}
        of_all = of_sidecars = 0
        for done, each in enumerate(status.init_container_statuses):
            of_all += each.restart_count
            of_sidecars += each.restart_count if each.name in sidecars else 0
            ended, waiting = each.state.terminated, each.state.waiting
            if (ended and not ended.exit_code) or (each.name in sidecars and each.started):
                continue
            if ended:
                word = f"Init:{_ending(ended)}"
            elif waiting and waiting.reason not in ("", "PodInitializing"):
                word = f"Init:{waiting.reason}"
            else:
                word = f"Init:{done}/{len(pod.spec.init_containers or ())}"
            initializing = not holds(status.conditions, "Initialized")
            break
        restarts = of_all if initializing else of_sidecars
    if not initializing:
        word, more = _from_containers(pod, word)
        restarts += more
    if pod.metadata.deletion_timestamp:
        word = "Unknown" if status.reason == "NodeLost" else word if status.phase in ENDED_PHASES else "Terminating"
    return word, restarts


def _from_containers(pod: Pod, word: str) -> tuple[str, int]:
    restarts, running = 0, False
    for each in reversed(pod.status.container_statuses or ()):
        restarts += each.restart_count
        state = each.state
        if state.waiting and state.waiting.reason:
            word = state.waiting.reason
        elif state.terminated:
            word = _ending(state.terminated)
        elif each.ready and state.running:
            running = True
    if word == "Completed" and running:
        word = "Running" if holds(pod.status.conditions, "Ready") else "NotReady"
    return word, restarts


def _ending(ended: Terminated) -> str:
    return ended.reason or (f"Signal:{ended.signal}" if ended.signal else f"ExitCode:{ended.exit_code}")


def containers_of(pod: Pod) -> tuple[tuple[str, bool, int, str], ...]:
    """Each container's name, readiness, restarts and state or reason. Init containers come first."""
    statuses = {each.name: each for each in _statuses(pod)}
    found = []
    for container in (pod.spec.init_containers or ()) + (pod.spec.containers or ()):
        if each := statuses.get(container.name):
            state = each.state
            word = "Running" if state.running else _ending(state.terminated) if state.terminated else ""
            word = word or (state.waiting and state.waiting.reason) or "Waiting"
            found.append((container.name, each.ready, each.restart_count, word))
        else:
            found.append((container.name, False, 0, "Waiting"))
    return tuple(found)


def trouble_of(pod: Pod) -> tuple[str, str]:
    """Kubernetes's reason and message for a pod that is not ready, as far as it gives them."""
    status = pod.status
    if status.reason:
        return status.reason, status.message
    if pod.metadata.deletion_timestamp:
        disruption = condition(status.conditions, "DisruptionTarget")
        return (disruption.reason, disruption.message) if disruption and disruption.status == "True" else ("", "")
    if (scheduled := condition(status.conditions, "PodScheduled")) and scheduled.status == "False":
        return scheduled.reason, scheduled.message
    for each in _statuses(pod):
        if (waiting := each.state.waiting) and waiting.reason in _SAFELY_EXPLAINED:
            return waiting.reason, waiting.message
        ended = each.state.terminated or (waiting and each.last_state.terminated)
        if ended and ended.exit_code:
            return _ending(ended), f"The container {each.name} ended with exit code {ended.exit_code}."
    return "", ""


def finished_at(pod: Pod) -> datetime | None:
    """When the last of its containers to end did so."""
    endings = (each.state.terminated for each in _statuses(pod))
    return max((ended.finished_at for ended in endings if ended and ended.finished_at), default=None)


def was_stopped(pod: Pod) -> bool:
    """Whether its deletion ended it. The kubelet then says Succeeded or Failed, as for a pod that ended by itself."""
    if not (due := pod.metadata.deletion_timestamp):
        return False
    finished = finished_at(pod) if pod.status.phase in ENDED_PHASES else None
    if finished is None:
        return not (pod.status.phase == "Failed" and pod.status.reason)
    return due - finished <= timedelta(seconds=min(pod.metadata.deletion_grace_period_seconds, 2**31))


def requests_of(pod: Pod) -> Amounts:
    """What the scheduler sets aside for it on its node."""
    spec = pod.spec
    held = tuple([(each.name, each.resources) for each in _statuses(pod) if each.resources])
    resize = condition(pod.status.conditions, "PodResizePending") if held else None
    refused = resize is not None and resize.reason == "Infeasible"
    return _requests(spec.containers or (), spec.init_containers or (), spec.resources, spec.overhead, held, refused)


@functools.lru_cache(maxsize=1024)
def _requests(
    containers: tuple[Container, ...],
    init_containers: tuple[Container, ...],
    own: Requirements | None,
    overhead: ResourceList | None,
    held: tuple[tuple[str, Requirements], ...],
    resize_refused: bool,
) -> Amounts:
    has = dict(held)

    def of_running(container: Container) -> Amounts:
        wanted = amounts(container.resources.requests)
        if container.name not in has:
            return wanted
        actual = amounts(has[container.name].requests)
        return actual if resize_refused else actual.at_least(wanted)

    total = peak = Amounts()
    for each in init_containers:
        if each.restart_policy == "Always":
            total = total.plus(of_running(each))
        else:
            peak = peak.at_least(total.plus(amounts(each.resources.requests)))
    for each in containers:
        total = total.plus(of_running(each))
    total = total.at_least(peak)
    if own and own.requests:
        whole = amounts(own.requests)
        total = total._replace(
            cpu=whole.cpu if own.requests.cpu else total.cpu,
            memory=whole.memory if own.requests.memory else total.memory,
        )
    return total.plus(amounts(overhead))


def _statuses(pod: Pod) -> tuple[ContainerStatus, ...]:
    return (pod.status.init_container_statuses or ()) + (pod.status.container_statuses or ())
