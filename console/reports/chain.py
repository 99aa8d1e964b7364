"""An object's place in route -> app -> task -> node -> server, with the volumes that belong there.

Each column follows from the one before it: the nodes shown are those of the tasks shown. Volumes hang off the app,
since one that merely shares a task's host is not that task's.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet

from console.db.bulk import among
from console.db.once import read_once
from console.kinds.apps import URGENCY
from console.links import list_url
from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.local_volumes import LocalVolume
from console.models.locations import locate
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.models.routes import Route
from console.nodes.node_contents import tasks_held, tasks_held_url
from console.reports import chain_volumes
from console.reports.app_places import placement_of
from console.reports.chain_volumes import Shelf
from console.routes.impact import routes_of_task, routes_that_used
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.workloads.owners import mounters_of, owners_of

SHOWN = 2
# A volume's chain follows this many of its tasks. It bounds the queries, and is far more than anyone reads.
MAX_FOLLOWED = 5000


@dataclass(frozen=True)
class Stage:
    name: str
    rows: list[Any]
    more: int
    more_url: str
    current: bool
    empty: str = "none"
    """What stands in place of no rows."""
    title: str = ""
    """For the volumes, which are drawn beneath the other stages: whose they are."""
    notes: dict[Any, str] = field(default_factory=dict)
    words: Vocabulary = USUAL_WORDS

    @property
    def lines(self) -> list[tuple[Any, tuple[str, str] | None, str]]:
        """Each row with its trouble, as a word and a tone, and its note."""
        # The rest of a note has names in it.
        away = chain_volumes.NOT_ITS_SERVER, self.words.say(chain_volumes.NOT_ITS_SERVER)
        return [(row, _trouble(row, self.words), self.notes.get(row, "").replace(*away)) for row in self.rows]


def chain_of(subject: object, words: Vocabulary = USUAL_WORDS) -> list[Stage]:
    match subject:
        case Route():
            stages = _from_route(subject)
        case App():
            stages = _from_app(subject)
        case Task():
            stages = _from_task(subject)
        case Node():
            stages = _from_host(subject, subject.server)
        case Agent():
            stages = _from_host(subject.node, subject.node.server if subject.node else None)
        case Server():
            stages = _from_host(getattr(subject, "node", None), subject)
        case Volume():
            stages = _from_volume(subject)
        case LocalVolume():
            stages = _from_local_volume(subject)
        case _:
            return []
    here = subject.get_absolute_url()
    return [
        replace(
            stage,
            current=stage.rows == [subject],
            more_url="" if stage.more_url == here else stage.more_url,
            words=words,
        )
        for stage in stages
    ]


def _from_route(route: Route) -> list[Stage]:
    members = [member for member in (*route.serving_members, *route.left_out_members) if member.task_pk]
    names = {route.app, *(member.app for member in members)}
    apps = list(App.objects.filter(cluster=route.cluster_id, name__in=names, gone_at=None).order_by("name", "pk"))
    apps.sort(key=lambda app: app.name != route.app)
    # The members say enough to count and to choose, so of thousands of tasks only those shown are read.
    first = heapq.nsmallest(SHOWN, members, key=lambda member: (not member.agent_state, member.task_pk))
    nodes = {member.node_pk for member in members} - {None}
    serverless = Node.objects.filter(cluster=route.cluster_id, server=None).values_list("pk", flat=True)
    totals = {"tasks": len(members), "nodes": len(nodes), "servers": len(nodes.difference(serverless))}
    work = _work(Task.objects.filter(pk__in=[member.task_pk for member in first]), apps, totals=totals)
    shelf = chain_volumes.of_apps(apps[:SHOWN])
    return [_stage("Route", [route]), _stage("App", apps), *work, _volumes(shelf)]


def _from_app(app: App) -> list[Stage]:
    placement = placement_of(app)
    totals = {"tasks": placement.task_count, "nodes": placement.known_nodes, "servers": placement.servers}
    work = _work(app.tasks().filter(ended_at=None, gone_at=None), [app], totals=totals)
    return [_routes([app]), _stage("App", [app]), *work, _volumes(chain_volumes.of_apps([app]))]


def _from_task(task: Task) -> list[Stage]:
    apps = list(App.objects.filter(framework=task.framework_id, name=task.app))
    return [
        _stage("Route", routes_of_task(task)),
        _stage("App", apps),
        _stage("Task", [task]),
        *_machines([task.node]),
        _volumes(chain_volumes.of_task(task, apps[0]) if apps else Shelf()),
    ]


@read_once
def apps_on(node: Node) -> list[App]:
    """The apps of the tasks that a node holds, those that need a person first."""
    keys = {run[:2] for run in _runs_on(node)}
    near = node.cluster.apps.filter(framework__in={key[0] for key in keys}, name__in=among({key[1] for key in keys}))
    return [app for app in near.order_by(URGENCY, "name", "pk") if (app.framework_id, app.name) in keys]


@read_once
def _runs_on(node: Node) -> list[tuple[int, str, int]]:
    return list(tasks_held().filter(node=node).values_list("framework", "app", "pk"))


def _from_host(node: Node | None, server: Server | None) -> list[Stage]:
    apps = apps_on(node) if node else []
    # The tasks of the apps that are shown, side by side.
    rank = {(app.framework_id, app.name): place for place, app in enumerate(apps)}
    runs = sorted(_runs_on(node) if node else (), key=lambda run: (rank.get(run[:2], len(rank)), run[2]))
    tasks = Task.objects.in_bulk([run[2] for run in runs[:SHOWN]])
    url = node.get_absolute_url() if node else ""
    return [
        _stage("Route", routes_that_used(node) if node else [], url),
        _stage("App", apps, list_url("apps", cluster=node.cluster.name, node=node.name) if node else ""),
        _stage(
            "Task", [tasks[run[2]] for run in runs if run[2] in tasks], tasks_held_url(node) if node else "", len(runs)
        ),
        _stage("Node", [node] if node else []),
        _stage("Server", [server] if server else []),
        _volumes(chain_volumes.of_host(node, server)),
    ]


def _from_volume(volume: Volume) -> list[Stage]:
    owners, location = owners_of([volume])[volume.pk], locate(volume)
    if owners:
        mounters = mounters_of([owners])[volume.pk][:MAX_FOLLOWED]
        idle = [app for app in owners.apps if not app.running]
        work = _work(Task.objects.filter(pk__in=[task.pk for task in mounters]), idle or owners.apps, lost=bool(idle))
        shelf = chain_volumes.beside(location, work[1].rows, all_shown=not work[1].more)
        return [_routes(owners.apps), _stage("App", owners.apps), *work, _volumes(shelf)]
    # With no app to lead to them, the node and the server are those that hold it.
    servers = [place.server for place in location.places if place.server]
    unseen = "not known" if location.state not in ("nowhere", "deleted") and not servers else "none"
    return [
        *(replace(_stage(name, []), empty="none known") for name in ("Route", "App", "Task")),
        replace(_stage("Node", [place.node for place in location.places if place.node]), empty=unseen),
        replace(_stage("Server", servers), empty=unseen),
        _volumes(chain_volumes.beside(location, [], all_shown=False)),
    ]


def _from_local_volume(volume: LocalVolume) -> list[Stage]:
    apps = [volume.app] if volume.app else []
    tasks = chain_volumes.tasks_beside(volume)
    stages = [_routes(apps), _stage("App", apps), _stage("Task", tasks)]
    return [
        *(stage if apps else replace(stage, empty="none known") for stage in stages),
        *_machines([volume.node]),
        _volumes(chain_volumes.of_local(volume, tasks)),
    ]


def _routes(apps: Sequence[App]) -> Stage:
    wanted = {(app.cluster_id, app.name) for app in apps}
    near = Route.objects.filter(
        cluster__in={key[0] for key in wanted}, app__in={key[1] for key in wanted}, gone_at=None
    )
    routes = [
        each for each in near.defer("backends", "left_out").order_by("name") if (each.cluster_id, each.app) in wanted
    ]
    return _stage("Route", routes, apps[0].get_absolute_url() if len(apps) == 1 else "")


def _work(
    tasks: QuerySet[Task], apps: Sequence[App], lost: bool = True, totals: dict[str, int] | None = None
) -> list[Stage]:
    """Tasks, with their nodes and servers. Where there are none, the tasks that these apps lost with their hosts."""
    totals = totals or _totals(tasks)
    if lost and not totals["tasks"]:
        down = [app for app in apps if app.last_ending == App.Ending.LOST and app.state != App.State.STOPPED]
        tasks = Task.objects.filter(pk__in=[app.last_task_pk for app in down])
        totals = _totals(tasks)
    # Those on a host in trouble come first.
    well = Exists(Node.objects.filter(pk=OuterRef("node"), ready=Node.Ready.TRUE))
    first = Task.objects.filter(pk__in=tasks.order_by(well, "pk").values("pk")[:SHOWN]).order_by(well, "pk")
    shown = list(first.select_related("node__server")) if totals["tasks"] else []
    url = apps[0].get_absolute_url() if len(apps) == 1 else ""
    return [
        _stage("Task", shown, url, totals["tasks"]),
        *_machines([task.node for task in shown], url, totals["nodes"], totals["servers"]),
    ]


def _totals(tasks: QuerySet[Task]) -> dict[str, int]:
    return tasks.aggregate(
        tasks=Count("pk"), nodes=Count("node", distinct=True), servers=Count("node__server", distinct=True)
    )


def _machines(hosts: Sequence[Node | None], url: str = "", nodes: int = 0, servers: int = 0) -> list[Stage]:
    known = [node for node in dict.fromkeys(hosts) if node]
    return [
        _stage("Node", known, url, nodes),
        _stage("Server", [node.server for node in known if node.server], url, servers),
    ]


def _stage(name: str, rows: Sequence[Any], url: str = "", total: int = 0) -> Stage:
    """`total` counts the stage's objects, where `rows` are only the first of them."""
    shown = list(rows[:SHOWN])
    more = max(total, len(rows)) - len(shown)
    return Stage(name, shown, more, url if more else "", current=False)


def _volumes(shelf: Shelf) -> Stage:
    rows = list(shelf.notes)[: chain_volumes.SHOWN]
    more = len(shelf.notes) - len(rows)
    return Stage("Volume", rows, more, shelf.url if more else "", False, title=shelf.title, notes=shelf.notes)


def _trouble(row: object, words: Vocabulary) -> tuple[str, str] | None:
    """So that the chain shows where it is broken. What has gone says so in its link."""
    if getattr(row, "gone_at", None):
        return None
    match row:
        case Route() if row.tone != "good":
            return row.condition, row.tone
        case App() if row.tone != "good":
            return row.condition, row.tone
        case Task() if row.state != "TASK_RUNNING" or row.healthy is False:
            return (words.unhealthy if row.seems_to_run else row.shown_state), ""
        case Node() if row.condition != "ready":
            return words.state(row.condition), ""
        case Server() if row.status != "ACTIVE":
            return row.status, ""
        case LocalVolume() if row.tone in ("warn", "bad"):
            return row.state, row.tone
    return None
