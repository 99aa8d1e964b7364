"""What scaling or restarting an app, killing a task, or setting a minimum would do, as of the last sync."""

from collections.abc import Collection, Sequence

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
from console.schedulers.apps import Emptied, Forecast, Room
from console.schedulers.registry import scheduler_of
from console.schedulers.sightings import app_tasks
from console.words import amount, counted, size_of

Kind = Operation.Kind
_SHOWN_NOTES = 20
_AGENTS_TRIED_FIRST = 100


def of_scaling(app: App, count: int) -> list[Effect]:
    check_count(count)
    definition, steps = _offered(Kind.SCALE, app), scheduler_of(app.cluster).apps
    return _effects(app, steps.of_scaling(app, definition, count), steps.losses_by_scaling(app, count))


def of_restart(app: App) -> list[Effect]:
    return _effects(app, scheduler_of(app.cluster).apps.of_restart(app, _offered(Kind.RESTART, app)))


def of_killing(task: Task) -> list[Effect]:
    app = offers.app_of(task)
    if why := offers.obstacle(Kind.KILL, app, task):
        raise Conflict(why)
    steps = scheduler_of(app.cluster).apps
    return _effects(app, steps.of_killing(app, task), steps.losses_by_killing(task))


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


def _offered(kind: str, app: App) -> AppDefinition:
    definition = app.definition()
    if (why := offers.obstacle(kind, app)) or definition is None:
        raise Conflict(why)
    return definition


def _effects(app: App, forecast: Forecast, losses: Sequence[str] = ()) -> list[Effect]:
    effects: list[Effect] = []
    for each in forecast:
        if isinstance(each, Emptied):
            effects += _emptied_routes(app, each.task_pks, each.outcome)
        elif isinstance(each, Room):
            effects += _room(app, each)
        else:
            effects.append(_warning(each.warning, each.text) if each.warning else _fact(each.text))
    return effects + [_warning(loss, loss) for loss in losses]


def _emptied_routes(app: App, ending: Collection[int], outcome: str) -> list[Effect]:
    routes = Route.objects.filter(cluster=app.cluster_id, app=app.name, gone_at=None, state__in=Route.PUBLISHED)
    # The Service of an Ingress may lead to other apps' pods too.
    own = [each for each in routes if each.origin == Route.Origin.LABELS or len(each.own_members) == each.backend_count]
    emptied = [str(route) for route in own if all(member.task_pk in ending for member in route.own_members)]
    return listed("routes", "routes", f"{{}} {outcome}", "route", emptied)


def _room(app: App, asked: Room) -> list[Effect]:
    definition = app.definition()
    size = capacity.Amount(definition.cpus, definition.mem) if definition else capacity.Amount(0, 0)
    if not any(size):
        return []
    role = app.tasks().order_by("-pk").values_list("role", flat=True).first() or capacity.ANY_ROLE
    each, bound, taken = f"{amount(size.cpus)} CPUs and {size_of(size.mem)}", "", None
    if asked.one_on_each_host:
        bound, taken = ", at one on each host", {task.node_id for task in app_tasks(app)}
    # In a large cluster a few agents mostly settle it.
    for emptiest in (_AGENTS_TRIED_FIRST, None):
        rooms = capacity.agent_capacities(app.cluster, emptiest=emptiest)
        fit, saw_all = capacity.fit(rooms, size, role), len(rooms) != emptiest
        copies = fit.copies if taken is None else sum(room.node_id not in taken for room in fit.rooms)
        if copies >= asked.more:
            count = f"{copies:,}" if saw_all else f"at least {copies:,}"
            return [_fact(f"There is room for {count} more of {each}{bound}. {asked.caveat}")]
        if saw_all:
            break
    if awaited := capacity.count_awaited(rooms):
        return [_warning("room", f"Whether there is room is not known: Mesos awaits {counted(awaited, 'agent')}.")]
    room = f"room for only {copies:,} more" if copies else "no room for another instance"
    return [_warning("room", f"There is {room} of {each}{bound}. {asked.consequence}")]
