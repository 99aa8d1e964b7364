"""The apps and routes that a dead node took with it, and which of them were well until then."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.models.apps import App, AppDefinition
from console.models.held_tasks import LOST_WITH_NODE
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.routes import Route
from console.nodes.early_losses import unseen_agents
from console.nodes.node_contents import tasks_held
from console.recovery.downtime import availability
from console.recovery.places import Places
from console.schedulers.fencing import Outlook
from console.workloads.instances import AppKey


@dataclass
class LostApp:
    app: App
    definition: AppDefinition | None
    lost: int
    """How many of its instances were on the node."""
    had: int
    has_local_data: bool
    nowhere: str
    was_well: bool = True
    no_room: str = ""
    """Why no other node could take it just now, or blank."""

    @property
    def due(self) -> int:
        return self.had if self.app.wanted is None else self.app.wanted

    @property
    def is_back(self) -> bool:
        return self.app.available >= self.due


def lost_at(node: Node) -> datetime:
    return node.last_ready_at or node.ready_since or node.created_at


def lost_apps(
    node: Node, others: Collection[App], keepers: Collection[int | None], places: Places, outlook: Outlook
) -> list[LostApp]:
    """The services that had a task on the node, and these `others`. `keepers` have a local volume there."""
    tasks = _tasks_lost(node)
    keys = {*tasks, *((app.framework_id, app.name) for app in others)}
    names, cluster = {name for _, name in keys}, node.cluster
    present = cluster.apps.filter(Q(name__in=names) | Q(pk__in=keepers), gone_at=None).order_by("name", "pk")
    apps = [
        app
        for app in present.exclude(state__in=(App.State.JOB, App.State.STOPPED))
        if ((app.framework_id, app.name) in keys or app.pk in keepers) and app.name not in outlook.unreplaced
    ]
    defined = cluster.app_definitions.filter(name__in={app.name for app in apps}, removed=False)
    definitions = {(each.framework_id, each.name): each for each in defined}
    unsized = [app for app in apps if app.wanted is None]
    finished = Task.objects.filter(framework__in={app.framework_id for app in unsized}, state="TASK_FINISHED")
    ran_jobs = set(finished.values_list("framework", flat=True).distinct())
    started = cluster.tasks.filter(app__in={app.name for app in unsized}, started_at__gte=lost_at(node))
    replacements = _by_app(started.filter(state="TASK_RUNNING", gone_at=None).exclude(node=node))
    found, nowhere = [], places.nowhere(definitions.values())
    for app in apps:
        key = app.framework_id, app.name
        own, definition = tasks[key], definitions.get(key)
        if app.wanted is None and app.framework_id in ran_jobs and not _looks_like_a_service(app, own, keepers):
            continue
        lost = _instances(own)
        found.append(
            LostApp(
                app,
                definition,
                lost,
                had=app.wanted or max(app.available + max(lost - _instances(replacements[key]), 0), 1),
                has_local_data=app.pk in keepers or bool(own and definition and definition.resident),
                nowhere=outlook.nowhere.get(app.name) or nowhere.get(key, ""),
            )
        )
    history = availability([each.app.pk for each in found], lost_at(node) - LOST_WITH_NODE)
    for each in found:
        own = tasks[each.app.framework_id, each.app.name]
        each.was_well = each.app.name not in outlook.unwell and _was_well(each, own, node, history[each.app.pk])
    return sorted(found, key=lambda each: (each.app.available > 0, each.is_back))


def lost_routes(node: Node, apps: Collection[LostApp]) -> list[Route]:
    """These apps' routes, less those that did not serve before the trouble."""
    routes = node.cluster.routes.filter(app__in={each.app.name for each in apps if each.was_well}, gone_at=None)
    fell_with_it = Q(state=Route.State.DOWN, state_since__gte=lost_at(node) - LOST_WITH_NODE)
    return list(routes.filter(Q(state__in=Route.PUBLISHED) | fell_with_it).order_by("name", "pk"))


def _tasks_lost(node: Node) -> dict[AppKey, list[Task]]:
    tasks = list(tasks_held().filter(node=node))
    if node.trusted_server and not node.from_mesos:
        tasks += [task for agent in unseen_agents(node.cluster) if agent.server == node.server for task in agent.tasks]
    return _by_app(tasks)


def _by_app(tasks: Iterable[Task]) -> dict[AppKey, list[Task]]:
    found = defaultdict(list)
    for task in tasks:
        found[task.framework_id, task.app].append(task)
    return found


def _instances(tasks: Collection[Task]) -> int:
    return len({(task.agent_id, task.executor_id) if task.pod_labels else task.pk for task in tasks})


def _looks_like_a_service(app: App, tasks: Collection[Task], keepers: Collection[int | None]) -> bool:
    """A job that was lost in its first run has never finished, so its state does not say that it is one."""
    return bool(app.volumes) or app.pk in keepers or any(task.has_health_check or task.host_ports for task in tasks)


def _was_well(lost: LostApp, tasks: Collection[Task], node: Node, counts: list[tuple[datetime, int]]) -> bool:
    """Whether it had all its instances when the node was last seen well."""
    short_since, last_well = lost.app.short_since, node.last_ready_at
    if short_since is None or last_well is None or short_since > last_well:
        return True
    if last_well < timezone.now() - settings.EVENT_RETENTION:
        return short_since > last_well - LOST_WITH_NODE
    # A check that Marathon runs itself fails, and a task may be given up, before Mesos misses the host.
    had_warning = (lost.definition and lost.definition.healthy is not None) or any(task.ended_at for task in tasks)
    # `short_since` is dated back to the last poll that was sure of the tasks, so the log has to say.
    cutoff = last_well - LOST_WITH_NODE if had_warning else last_well
    return any(count >= lost.due for until, count in counts if until > cutoff)
