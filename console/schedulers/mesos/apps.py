"""Mesos itself changes no app, so these steps go through the cluster's Marathon."""

from functools import partial
from typing import Any

from console.models.apps import App, AppDefinition
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.operations import Operation
from console.operations.turns import Turn
from console.schedulers.mesos import app_forecasts, app_outcomes, marathon_steps
from console.schedulers.sightings import is_in_reach
from console.workloads.instances import lost_hosts


class MarathonApps:
    turning_back = "Rolling its deployment back in Marathon ends it too."

    of_scaling = staticmethod(app_forecasts.of_scaling)
    of_restart = staticmethod(app_forecasts.of_restart)
    of_killing = staticmethod(app_forecasts.of_killing)

    def missing_part(self, cluster: Cluster) -> str:
        return "" if cluster.marathon_urls else "Marathon"

    def obstacle(self, kind: str, app: App, task: Task | None) -> str:
        definition = app.definition()
        if why := _why_unmanaged(app, definition):
            return why
        if kind != Operation.Kind.KILL and definition and definition.is_pod:
            return f"{app} is a pod, which Marathon scales or restarts only when it is given a whole new definition."
        if kind == Operation.Kind.RESTART and definition and not definition.wanted:
            return f"{app} is stopped, so there is nothing to restart. Scale it up to start it."
        if task and not is_in_reach(task, lost_hosts(app.cluster_id)):
            return (
                f"Mesos cannot reach {task}, so a kill would not end it, and its replacement might run beside it. "
                "Only stopping its server is sure to end it."
            )
        return ""

    def params(self, app: App, task: Task | None) -> dict[str, Any]:
        definition = app.definition()
        return {"is_pod": bool(definition and definition.is_pod)}

    def losses_by_scaling(self, app: App, count: int) -> list[str]:
        return []  # no request wipes a volume

    def losses_by_killing(self, task: Task) -> list[str]:
        return []

    def scale(self, turn: Turn) -> str:
        turn.perform(marathon_steps.Scale(turn))
        return turn.perform(app_outcomes.Scaled(turn, partial(marathon_steps.read_intent, turn)))

    def restart(self, turn: Turn) -> str:
        turn.perform(marathon_steps.Restart(turn))
        return turn.perform(app_outcomes.Restarted(turn, partial(marathon_steps.read_intent, turn)))

    def kill(self, turn: Turn) -> str:
        ending = turn.perform(marathon_steps.Kill(turn))
        return f"{ending} {turn.perform(app_outcomes.Replaced(turn))}"


def _why_unmanaged(app: App, definition: AppDefinition | None) -> str:
    """Why Marathon would take no request about this app, or blank if it would."""
    cluster = app.cluster
    if not cluster.marathon_urls:
        return (
            f"Mesos cannot scale or restart an app, or kill a task: only its scheduler can, and {cluster} has no "
            "Marathon in its settings."
        )
    if not cluster.marathon_framework_id:
        return f"The Marathon of {cluster} has not answered yet. {cluster.marathon_error}".strip()
    if app.framework.framework_id != cluster.marathon_framework_id:
        return f"{app} belongs to the framework {app.framework}, and Moorage acts only through the cluster's Marathon."
    if definition is None:
        return f"Marathon does not list {app}."
    if definition.namesakes:
        ids = " and ".join([definition.scheduler_id, *definition.namesakes])
        return f"Marathon's {ids} share the name {app} in Mesos, so Moorage cannot tell which is meant."
    return ""
