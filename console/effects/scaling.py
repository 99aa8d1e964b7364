"""What scaling or restarting an app, killing a task, or setting a minimum would do, as of the last sync."""

from collections.abc import Collection, Iterator

from console.effects.base import Effect, listed
from console.errors import Conflict
from console.models.apps import App, AppDefinition
from console.models.base import Tracked
from console.models.history import Note
from console.models.mesos import Task
from console.models.operations import Operation
from console.models.routes import Route
from console.reports import capacity
from console.scaling import offers
from console.scaling.app_actions import check_count
from console.scaling.sightings import app_tasks
from console.words import amount, counted, size_of, some_of
from console.workloads.instances import count_instances, lost_hosts

Kind = Operation.Kind
_SHOWN_NOTES = 20
_AGENTS_TRIED_FIRST = 100


def of_scaling(app: App, count: int) -> list[Effect]:
    check_count(count)
    definition = _require_offered(Kind.SCALE, app)
    change = count - definition.wanted
    if change > 0:
        plan = f"Marathon starts {change:,} more, to make {count:,}."
    elif change < 0:
        plan = f"Marathon kills {-change:,} of its choosing, to leave {count:,}." if count else "Marathon kills all."
    else:
        plan = "It wants that many already, so Moorage only waits until they are available."
    effects = [_fact(f"{_standing(app)} {plan}")]
    if change < 0 and count == 0:
        effects.append(_warning("stops", f"This stops {app}. Nothing of it runs until somebody scales it up again."))
        effects += _emptied_routes(app, _open_pks(app), "would have no backend.")
    elif change < 0 and count < (app.minimum or 0):
        follows = f" The minimum then becomes {max(count - 1, 1):,}." if app.minimum_source == "wanted" else ""
        effects.append(_warning(f"below {count}", f"{count:,} is below its minimum of {app.minimum:,}.{follows}"))
    if change > 0:
        effects += _room(app, definition, change)
    if change > 0 and count > 1 and definition.volumes:
        why = "A volume has one host, so Marathon refuses more than one instance, or the others fail to start."
        effects.append(_warning("volume", f"It mounts {_volumes(definition)}. {why}"))
    if change > 0 and definition.resident:
        effects.append(_fact("It keeps data on its hosts. An instance that finds no volume of its own starts empty."))
    if change < 0 and definition.resident:
        kept = "What the killed instances hold stays there, out of use. Nothing is wiped."
        effects.append(_warning("resident", f"It keeps data on its hosts. {kept}"))
    return [*effects, *_deployment(definition, refuses=bool(change)), *_doubt(app)]


def of_restart(app: App) -> list[Effect]:
    definition = _require_offered(Kind.RESTART, app)
    plan = "Marathon replaces every task, at the pace of the app's upgrade strategy, which may go below that minimum."
    effects = [_fact(f"{_standing(app)} {plan}")]
    if definition.volumes or definition.resident:
        held = f"mounts {_volumes(definition)}" if definition.volumes else "keeps data on its hosts"
        cost = f"{app} is down meanwhile" if definition.wanted == 1 else "it runs short meanwhile"
        effects.append(_warning("gap", f"It {held}, so each task must end before its replacement starts: {cost}."))
        if definition.wanted == 1:
            effects += _emptied_routes(app, _open_pks(app), "would have no backend meanwhile.")
    else:
        effects += _room(app, definition, 1, "If Marathon starts a new task before it ends an old one, that waits.")
    if app.available < definition.wanted:
        effects.append(_warning("short", "It is short already. The restart ends only when all it wants are available."))
    return [*effects, *_deployment(definition, refuses=True), *_doubt(app)]


def of_killing(task: Task) -> list[Effect]:
    app = offers.app_of(task)
    definition = _require_offered(Kind.KILL, app, task)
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
    effects = [_fact(f"{which} {_standing(app)} {loss} Marathon replaces it." if definition.wanted else which)]
    if counts and definition.wanted and not left:
        verb = "may be" if app.unpassed else "is"
        effects.append(_warning("last", f"This {verb} the last available task: {app} is down until another starts."))
    elif counts and left < (app.minimum or 0):
        effects.append(_warning(f"below {left}", f"That takes {app} below its minimum of {app.minimum:,}."))
    effects += _emptied_routes(app, ending, "would have no backend meanwhile.")
    if len(ending) > 1:
        effects.append(_warning("pod", f"It is part of a pod, so all {len(ending)} tasks of its instance end."))
    if not definition.wanted:
        effects.append(_fact(f"{app} is stopped, so nothing replaces this task."))
    if definition.volumes:
        effects.append(_fact(f"It mounts {_volumes(definition)}, which must be free before its replacement starts."))
    if definition.resident:
        effects.append(_fact("It keeps data on its host. That is not wiped, and its replacement can start only there."))
    if task.node and task.node.agent_state in ("deactivated", "draining", "drained") and definition.resident:
        effects.append(_warning("stranded", f"{task.node} is {task.node.agent_state}, so nothing can start there."))
    return [*effects, *_deployment(definition, refuses=False), *_doubt(app)]


def of_minimum(app: App, minimum: int | None) -> list[Effect]:
    check_count(minimum or 0)
    has = app.available if app.wanted is None else app.wanted
    if minimum and app.minimum is not None and minimum > has:
        verb = "has" if app.wanted is None else "wants"
        return [_warning(f"above {minimum}", f"{app} {verb} only {has:,}, so it would be below its minimum at once.")]
    return []


def notes_on(*rows: Tracked) -> list[Effect]:
    """Operators' notes, for the API and commands. Pages draw them with `notes_warning`."""
    return [
        _warning(f"note {note.pk}", f"Note on {row} by {note.author}: {note.text}")
        for row in rows
        for note in Note.objects.filter(kind=row.KIND, object_id=row.pk).order_by("-pk")[:_SHOWN_NOTES]
    ]


def _fact(summary: str) -> Effect:
    return Effect("other", "", summary, harmful=False)


def _warning(key: str, summary: str) -> Effect:
    return Effect("other", key, summary)


def _require_offered(kind: str, app: App, task: Task | None = None) -> AppDefinition:
    definition = app.definition()
    if (why := offers.obstacle(kind, app, task)) or definition is None:
        raise Conflict(why)
    return definition


def _standing(app: App) -> str:
    if not app.wanted:
        return f"{app} is stopped."
    return f"{app} has {app.available:,} of {app.wanted:,} available, and a minimum of {app.minimum or 0:,}."


def _volumes(definition: AppDefinition) -> str:
    names = [name for name, *_ in definition.volumes]
    return f"the volume{'s' * (len(names) > 1)} {some_of(names)}"


def _open_pks(app: App) -> set[int]:
    return {task.pk for task in app_tasks(app)}


def _emptied_routes(app: App, ending: Collection[int], outcome: str) -> list[Effect]:
    routes = Route.objects.filter(cluster=app.cluster_id, app=app.name, gone_at=None, state__in=Route.PUBLISHED)
    emptied = [str(route) for route in routes if all(member.task_pk in ending for member in route.own_members)]
    return listed("routes", "routes", f"{{}} {outcome}", "route", emptied)


def _room(app: App, definition: AppDefinition, more: int, consequence: str = "The rest would wait.") -> list[Effect]:
    size = capacity.Amount(definition.cpus, definition.mem)
    if not any(size):
        return []
    role = app.tasks().order_by("-pk").values_list("role", flat=True).first() or capacity.ANY_ROLE
    each, bound, taken = f"{amount(size.cpus)} CPUs and {size_of(size.mem)}", "", None
    if any(rule[0] in ("hostname", "@hostname") and rule[1] == "UNIQUE" for rule in definition.constraints):
        bound, taken = ", at one on each host", {task.node_id for task in app_tasks(app)}
    # In a large cluster a few agents mostly settle it.
    for emptiest in (_AGENTS_TRIED_FIRST, None):
        rooms = capacity.agent_capacities(app.cluster, emptiest=emptiest)
        fit, saw_all = capacity.fit(rooms, size, role), len(rooms) != emptiest
        copies = fit.copies if taken is None else sum(room.node_id not in taken for room in fit.rooms)
        if copies >= more:
            caveat = "Constraints, ports or disk can still leave one without a place."
            count = f"{copies:,}" if saw_all else f"at least {copies:,}"
            return [_fact(f"There is room for {count} more of {each}{bound}. {caveat}")]
        if saw_all:
            break
    if awaited := capacity.count_awaited(rooms):
        return [_warning("room", f"Whether there is room is not known: Mesos awaits {counted(awaited, 'agent')}.")]
    room = f"room for only {copies:,} more" if copies else "no room for another instance"
    return [_warning("room", f"There is {room} of {each}{bound}. {consequence}")]


def _deployment(definition: AppDefinition, refuses: bool) -> Iterator[Effect]:
    if definition.deployment_id:
        outcome = " Marathon refuses this while that lasts, and Moorage never forces it." if refuses else ""
        yield _warning("deployment", f"Marathon's deployment {definition.deployment_id} is changing it.{outcome}")


def _doubt(app: App) -> Iterator[Effect]:
    cluster = app.cluster
    if cluster.marathon_stale:
        why = cluster.last_error or cluster.marathon_error or f"{cluster} has not been synced lately."
        yield _warning("stale", f"These figures may be out of date. {why}")
