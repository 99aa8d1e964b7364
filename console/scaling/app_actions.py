"""The use cases that pages, the API and commands share."""

from typing import Any

from console.errors import Conflict, Refused
from console.findings.engine import refresh_findings
from console.history import audit, changes
from console.models.apps import App
from console.models.mesos import Task
from console.models.operations import Operation
from console.models.users import Role
from console.needs import require_right
from console.operations import lifecycle
from console.rights import Actor, require
from console.scaling import offers
from console.schedulers.registry import scheduler_of
from console.words import counted
from console.workloads.derivation import refresh_apps, review_soon

Kind = Operation.Kind
MAX_COUNT = 100_000


def scale(
    actor: Actor,
    app: App,
    count: int,
    *,
    expected: int | None = None,
    accept_data_loss: bool = False,
    reason: str = "",
    key: str = "",
) -> Operation:
    """Ask for `count` instances. With `expected`, nothing is sent if the app wants another number than that."""
    require_right(actor, Kind.SCALE, app)
    check_count(count)
    draft = _draft(Kind.SCALE, f"Scale {app} to {count:,}", app, reason, count=count, expected=expected)
    with audit.acting(actor):
        # The same request, made again once the first has taken effect, expects another number.
        if (first := offers.holder(app)) and first.params.get("count") == count:
            draft.params["expected"] = first.params["expected"]
        return _submit(actor, draft, app, key, accept_data_loss=accept_data_loss)


def restart(actor: Actor, app: App, *, reason: str = "", key: str = "") -> Operation:
    require_right(actor, Kind.RESTART, app)
    return _submit(actor, _draft(Kind.RESTART, f"Restart {app}", app, reason), app, key)


def kill(actor: Actor, task: Task, *, accept_data_loss: bool = False, reason: str = "", key: str = "") -> Operation:
    require_right(actor, Kind.KILL, task)
    app, title = offers.app_of(task), f"{task.cluster.words.kill.capitalize()} {task}"
    draft = _draft(Kind.KILL, title, app, reason, task, task_id=task.task_id, task_pk=task.pk)
    return _submit(actor, draft, app, key, task, accept_data_loss)


def set_minimum(actor: Actor, app: App, minimum: int | None, *, reason: str = "") -> None:
    """Set the fewest instances that the app may have or, with None, clear the setting."""
    require(actor, Role.OPERATOR, app)
    check_count(minimum or 0)
    with audit.acting(actor):
        app.refresh_from_db()
        if app.gone_at:
            raise Conflict(f"{app} no longer exists.")
        before = app.minimum_setting
        if not changes.update(app, minimum_setting=minimum):
            return
        change = f"Minimum from {_setting(before)} to {_setting(minimum)}"
        audit.record(actor, "change minimum", app, ". ".join(filter(None, [change, reason.strip()])))
        review_soon([app])
    refresh_apps(app.cluster)
    refresh_findings(app.cluster)
    app.refresh_from_db()


def describe_minimum(app: App) -> str:
    if app.minimum is not None:
        return f"The minimum of {app} is {counted(app.minimum, 'instance')}: {app.get_minimum_source_display()}."
    later = "" if app.minimum_setting is None else f" The setting of {app.minimum_setting:,} is kept for later."
    return f"{app} has no minimum while it is {'a job' if app.state == App.State.JOB else 'stopped'}.{later}"


def check_count(count: int) -> None:
    if not 0 <= count <= MAX_COUNT:
        raise Refused(f"Give a number of instances from 0 to {MAX_COUNT:,}.")


def _setting(minimum: int | None) -> str:
    return "not set" if minimum is None else f"{minimum:,}"


def _draft(kind: str, title: str, app: App, reason: str, task: Task | None = None, **params: Any) -> Operation:
    params |= {"scheduler_id": app.scheduler_id, **scheduler_of(app.cluster).apps.params(app, task)}
    return Operation(kind=kind, title=title, reason=reason, cluster=app.cluster, app=app, params=params)


def _submit(
    actor: Actor, draft: Operation, app: App, key: str, task: Task | None = None, accept_data_loss: bool = False
) -> Operation:
    with audit.acting(actor):
        # A repeat is answered with the first operation, whatever that has changed by now.
        is_new = not (lifecycle.replayed(actor, key) or offers.holder(app))
        if is_new:
            if why := offers.obstacle(draft.kind, app, task):
                raise Conflict(why)
            offers.require_consent(offers.losses(app, task, draft.params.get("count")), accept_data_loss)
        if accept_data_loss:
            draft.params["consent"] = True
            draft.title += ", accepting data loss"
        return lifecycle.submit(actor, draft, key)
