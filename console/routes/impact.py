"""Which routes depend on a task or on nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Q, QuerySet

from console.db.bulk import among
from console.db.once import read_once
from console.models.held_tasks import HELD
from console.models.held_tasks import LOST_WITH_NODE as LOST_WITH_NODE
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.routes import Route


def routes_of_task(task: Task) -> list[Route]:
    """Its app's routes, whether or not it serves them, and the other routes that it serves through a pool."""
    if not task.discovery_name:
        return [] if task.cluster.publishes_routes else list(routes_of_apps(task.cluster_id, [task.app]))
    routes = Route.objects.filter(cluster_id=task.cluster_id, gone_at=None).order_by("name")
    own = list(routes.filter(app=task.discovery_name))
    pools = {pool for route in own for pool in route.pools}
    pooled = routes.filter(pooled=True, pool__in=pools).exclude(app=task.discovery_name).prefetch_related("shared_pool")
    return own + [route for route in pooled if any(member.task_pk == task.pk for member in route.serving_members)]


def routes_of_apps(cluster_id: int, names: Collection[str]) -> QuerySet[Route]:
    """Their own, and those of Ingresses whose Service they share with other apps."""
    return Route.objects.filter(_of_apps(cluster_id, names), gone_at=None).order_by("name", "pk")


def _of_apps(cluster_id: int, names: Collection[str]) -> Q:
    shared = Route.objects.filter(cluster=cluster_id, origin=Route.Origin.INGRESS, pooled=True)
    # Only a pod's app has a namespace in its name, and so only that costs the query.
    rows = shared.values_list("pk", "pools") if any("/" in name for name in names) else ()
    sharing = [pk for pk, apps in rows if any(app in names for app in apps)]
    return Q(cluster_id=cluster_id, app__in=among(names)) | Q(pk__in=sharing)


def routes_emptied_by(node_pks: Iterable[int]) -> list[Route]:
    """The routes that would be withdrawn if these nodes' tasks ended before any replacement started."""
    nodes = set(node_pks)
    tasks = Task.objects.filter(node_id__in=nodes, ended_at=None, gone_at=None, not_routed="")
    return [
        route
        for route in _routes_of(tasks).filter(state__in=Route.PUBLISHED)
        # A pool does not keep up the route of an app that has no task of its own.
        if all(member.node_pk in nodes for member in (route.serving_members if route.is_ingress else route.own_members))
    ]


@read_once
def routes_that_used(node: Node) -> list[Route]:
    """The routes with a task on this node now or, if the node is not ready, when it went down."""
    return list(_routes_of(Task.objects.filter(HELD, node=node)))


def _routes_of(tasks: QuerySet[Task]) -> QuerySet[Route]:
    apps: dict[int, set[str]] = defaultdict(set)
    for cluster_id, app in tasks.filter(~Q(discovery_name="") | Q(containers__isnull=False)).values_list(
        "cluster_id", "app"
    ):
        apps[cluster_id].add(app)
    wanted = Q(pk__in=[])
    for cluster_id, names in apps.items():
        wanted |= _of_apps(cluster_id, names)
    return Route.objects.filter(wanted, gone_at=None).order_by("backend_count", "name")
