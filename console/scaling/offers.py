"""Whether an app can be scaled or restarted, or a task killed, as of the last sync. If not, why."""

from console.errors import Conflict
from console.models.apps import App, AppDefinition
from console.models.mesos import Task
from console.models.operations import Operation
from console.operations import claims
from console.workloads.instances import LostHosts, OpenTask, lost_hosts
from providers.mesos.records import LIVE_STATES


def _why_unmanaged(app: App, definition: AppDefinition | None) -> str:
    """Why no scheduler would take a request about this app, or blank if one would."""
    cluster = app.cluster
    if app.gone_at:
        return f"{app} no longer exists."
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


def obstacle(kind: str, app: App, task: Task | None = None) -> str:
    """Why an operation of this kind cannot be asked for, or blank. A kill names its `task`."""
    definition = app.definition()
    if task and (task.ended_at or task.gone_at):
        return f"{task} has already ended."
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


def is_in_reach(task: Task | OpenTask, lost: LostHosts) -> bool:
    """Whether Mesos can end an open task, and would hear of it."""
    return task.state in LIVE_STATES and not lost.holds(task.node_id, task.agent_id)


def app_of(task: Task) -> App:
    apps = App.objects.select_related("cluster", "framework")
    if app := apps.filter(framework=task.framework_id, name=task.app).first():
        return app
    raise Conflict(f"Moorage has not worked out the app of {task} yet. Try again after the next sync.")


def holder(app: App) -> Operation | None:
    """The unfinished operation that holds the app."""
    claim = claims.rival(claims.exclusive(app))
    return claim.operation if claim else None
