"""What Marathon would do if it scaled or restarted an app, or killed a task."""

from collections.abc import Iterator

from console.errors import Conflict
from console.models.apps import App, AppDefinition
from console.models.mesos import Task
from console.schedulers.apps import Emptied, Forecast, Remark, Room, below_minimum, standing
from console.schedulers.sightings import app_tasks, open_pks
from console.words import some_of
from console.workloads.instances import count_instances, lost_hosts

_CAVEAT = "Constraints, ports or disk can still leave one without a place."


def of_scaling(app: App, definition: AppDefinition, count: int) -> Forecast:
    change = count - definition.wanted
    if change > 0:
        plan = f"Marathon starts {change:,} more, to make {count:,}."
    elif change < 0:
        plan = f"Marathon kills {-change:,} of its choosing, to leave {count:,}." if count else "Marathon kills all."
    else:
        plan = "It wants that many already, so Moorage only waits until they are available."
    effects: Forecast = [Remark(f"{standing(app)} {plan}")]
    if change < 0 and count == 0:
        effects.append(Remark(f"This stops {app}. Nothing of it runs until somebody scales it up again.", "stops"))
        effects.append(Emptied(open_pks(app), "would have no backend."))
    elif change < 0:
        effects += below_minimum(app, count)
    if change > 0:
        effects.append(Room(change, _CAVEAT, one_on_each_host=_is_unique(definition)))
    if change > 0 and count > 1 and definition.volumes:
        why = "A volume has one host, so Marathon refuses more than one instance, or the others fail to start."
        effects.append(Remark(f"It mounts {_volumes(definition)}. {why}", "volume"))
    if change > 0 and definition.resident:
        effects.append(Remark("It keeps data on its hosts. An instance that finds no volume of its own starts empty."))
    if change < 0 and definition.resident:
        kept = "What the killed instances hold stays there, out of use. Nothing is wiped."
        effects.append(Remark(f"It keeps data on its hosts. {kept}", "resident"))
    return [*effects, *_deployment(definition, refuses=bool(change)), *_doubt(app)]


def of_restart(app: App, definition: AppDefinition) -> Forecast:
    plan = "Marathon replaces every task, at the pace of the app's upgrade strategy, which may go below that minimum."
    effects: Forecast = [Remark(f"{standing(app)} {plan}")]
    if definition.volumes or definition.resident:
        held = f"mounts {_volumes(definition)}" if definition.volumes else "keeps data on its hosts"
        cost = f"{app} is down meanwhile" if definition.wanted == 1 else "it runs short meanwhile"
        effects.append(Remark(f"It {held}, so each task must end before its replacement starts: {cost}.", "gap"))
        if definition.wanted == 1:
            effects.append(Emptied(open_pks(app), "would have no backend meanwhile."))
    else:
        waits = "If Marathon starts a new task before it ends an old one, that waits."
        effects.append(Room(1, _CAVEAT, waits, _is_unique(definition)))
    if app.available < definition.wanted:
        effects.append(Remark("It is short already. The restart ends only when all it wants are available.", "short"))
    return [*effects, *_deployment(definition, refuses=True), *_doubt(app)]


def of_killing(app: App, task: Task) -> Forecast:
    if (definition := app.definition()) is None:
        raise Conflict(f"Marathon does not list {app}.")
    tasks, lost = app_tasks(app), lost_hosts(app.cluster_id)
    pod = (task.node_id, task.executor_id) if task.pod_labels else None
    ending = {each.pk for each in tasks if each.pk == task.pk or (each.node_id, each.executor_id) == pod}
    left = count_instances([each for each in tasks if each.pk not in ending], lost).available
    counts = left < count_instances(tasks, lost).available
    leaves = "leaves"
    if counts and app.unpassed:
        # Marathon's counts do not say which tasks pass its check, so take it that this one does.
        leaves, counts, left = "may leave", app.available > 0, max(app.available - 1, 0)
    no_loss = "This task is not available, so nothing is lost before"
    loss = f"This {leaves} {left or 'none'} until" if counts else no_loss
    which = f"Marathon kills {task.task_id} on {task.node or 'an unknown node'}, in {app.cluster}."
    effects: Forecast = [
        Remark(f"{which} {standing(app)} {loss} Marathon replaces it." if definition.wanted else which)
    ]
    if counts and definition.wanted and not left:
        verb = "may be" if app.unpassed else "is"
        effects.append(Remark(f"This {verb} the last available task: {app} is down until another starts.", "last"))
    elif counts and left < (app.minimum or 0):
        effects.append(Remark(f"That takes {app} below its minimum of {app.minimum:,}.", f"below {left}"))
    effects.append(Emptied(ending, "would have no backend meanwhile."))
    if len(ending) > 1:
        effects.append(Remark(f"It is part of a pod, so all {len(ending)} tasks of its instance end.", "pod"))
    if not definition.wanted:
        effects.append(Remark(f"{app} is stopped, so nothing replaces this task."))
    if definition.volumes:
        effects.append(Remark(f"It mounts {_volumes(definition)}, which must be free before its replacement starts."))
    if definition.resident:
        effects.append(
            Remark("It keeps data on its host. That is not wiped, and its replacement can start only there.")
        )
    if task.node and task.node.agent_state in ("deactivated", "draining", "drained") and definition.resident:
        effects.append(Remark(f"{task.node} is {task.node.agent_state}, so nothing can start there.", "stranded"))
    return [*effects, *_deployment(definition, refuses=False), *_doubt(app)]


def _volumes(definition: AppDefinition) -> str:
    names = [name for name, *_ in definition.volumes]
    return f"the volume{'s' * (len(names) > 1)} {some_of(names)}"


def _is_unique(definition: AppDefinition) -> bool:
    return any(rule[0] in ("hostname", "@hostname") and rule[1] == "UNIQUE" for rule in definition.constraints)


def _deployment(definition: AppDefinition, refuses: bool) -> Iterator[Remark]:
    if definition.deployment_id:
        outcome = " Marathon refuses this while that lasts, and Moorage never forces it." if refuses else ""
        yield Remark(f"Marathon's deployment {definition.deployment_id} is changing it.{outcome}", "deployment")


def _doubt(app: App) -> Iterator[Remark]:
    cluster = app.cluster
    if cluster.marathon_stale:
        why = cluster.last_error or cluster.marathon_error or f"{cluster} has not been synced lately."
        yield Remark(f"These figures may be out of date. {why}", "stale")
