"""Whether an app can be scaled or restarted, or a task killed, as of the last sync. If not, why."""

from console.errors import Conflict
from console.models.apps import App
from console.models.mesos import Task
from console.models.operations import Operation
from console.operations import claims
from console.schedulers.registry import scheduler_of


def obstacle(kind: str, app: App, task: Task | None = None) -> str:
    """Why an operation of this kind cannot be asked for, or blank. A kill names its `task`."""
    if task and (task.ended_at or task.gone_at):
        return f"{task} has already ended."
    if app.gone_at:
        return f"{app} no longer exists."
    return scheduler_of(app.cluster).apps.obstacle(kind, app, task)


def app_of(task: Task) -> App:
    apps = App.objects.select_related("cluster", "framework")
    if app := apps.filter(framework=task.framework_id, name=task.app).first():
        return app
    raise Conflict(f"Moorage has not worked out the app of {task} yet. Try again after the next sync.")


def holder(app: App) -> Operation | None:
    """The unfinished operation that holds the app."""
    claim = claims.rival(claims.exclusive(app))
    return claim.operation if claim else None


def losses(app: App, task: Task | None = None, count: int | None = None) -> list[str]:
    """What killing the task, or scaling the app to `count`, would lose for good."""
    steps = scheduler_of(app.cluster).apps
    if task:
        return steps.losses_by_killing(task)
    return [] if count is None else steps.losses_by_scaling(app, count)


def require_consent(lost: list[str], accepted: bool) -> None:
    if lost and not accepted:
        how = "tick its box on the page, give --accept-data-loss, or send `accept_data_loss`"
        raise Conflict(f"{' '.join(lost)} To accept that, {how}.")
