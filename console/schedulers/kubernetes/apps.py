"""Scaling and restarting workloads, and evicting one pod."""

from typing import Any

from console.models.apps import App
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.operations import Operation
from console.operations.turns import Turn
from console.schedulers.kubernetes import app_forecasts, pod_steps, workload_steps
from providers.kubernetes.scaling import PLURALS


class KubernetesApps:
    turning_back = "Kubernetes rolls nothing back by itself."

    losses_by_scaling = staticmethod(app_forecasts.losses_by_scaling)
    losses_by_killing = staticmethod(app_forecasts.losses_by_eviction)
    of_scaling = staticmethod(app_forecasts.of_scaling)
    of_restart = staticmethod(app_forecasts.of_restart)
    of_killing = staticmethod(app_forecasts.of_eviction)

    def missing_part(self, cluster: Cluster) -> str:
        return ""

    def obstacle(self, kind: str, app: App, task: Task | None) -> str:
        if task:
            return _why_no_eviction(task)
        if (known := app.definition()) is None:
            unread = [plural for plural in PLURALS.values() if plural in app.cluster.unread_kinds]
            if unread:
                return f"Moorage cannot read the {unread[0]} of {app.cluster}, so it does not know what {app} is."
            return f"{app} is no Deployment, StatefulSet or DaemonSet, and Moorage scales or restarts only those."
        if known.namesakes:
            return f"Several workloads have the name {app}, so Moorage cannot tell which is meant."
        if known.workload_kind not in PLURALS:
            why = "runs to an end" if known.is_job else "Moorage neither scales nor restarts"
            return f"{app} is a {known.workload_kind}, which {why}. Its pods can be evicted one by one."
        if kind == Operation.Kind.RESTART:
            return workload_steps.why_no_restart(
                app.name, known.wanted, known.paused, known.update_strategy, known.partition
            )
        if known.workload_kind == "DaemonSet":
            return f"{app} is a DaemonSet, which has no count: it runs one pod on each node that fits it."
        return ""

    def params(self, app: App, task: Task | None) -> dict[str, Any]:
        if task:
            return {"uid": task.uid, "controller": task.controller}
        known = app.definition()
        kind, strategy = (known.workload_kind, known.update_strategy) if known else ("", "")
        return {"workload": app.name, "workload_kind": kind, "strategy": strategy}

    def scale(self, turn: Turn) -> str:
        turn.perform(workload_steps.Scale(turn))
        return turn.perform(workload_steps.Scaled(turn))

    def restart(self, turn: Turn) -> str:
        turn.perform(workload_steps.Restart(turn))
        return turn.perform(workload_steps.Restarted(turn))

    def kill(self, turn: Turn) -> str:
        ending = turn.perform(pod_steps.Evict(turn))
        return f"{ending} {turn.perform(pod_steps.Replaced(turn))}"


def _why_no_eviction(task: Task) -> str:
    if why := pod_steps.why_frees_nothing(task):
        return why
    if task.controller == "Node":
        return f"{task} is a static pod, which its kubelet runs from a file. An eviction would not stop it."
    return f"{task} is Terminating already." if task.state == "TASK_KILLING" else ""
