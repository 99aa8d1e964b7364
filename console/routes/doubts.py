"""What may keep a request from an answer though a route takes it, and which hosts a route was lost with."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max, Q
from django.db.models.functions import Coalesce

from console.db.bulk import among
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.routes import Route
from console.routes.inputs import OUT_OF_CONTACT
from console.words import counted, some_of

# Tasks that ended this shortly before their app's last one are part of the same outage.
SAME_OUTAGE = timedelta(minutes=2)

_LOST_STATES = ("TASK_UNREACHABLE", "TASK_UNKNOWN", "TASK_LOST", "TASK_GONE", "TASK_GONE_BY_OPERATOR")
_GATES = {
    "ipAllowList": "Only listed addresses are let in; others get 403.",
    "basicAuth": "It asks for a password; without one the answer is 401.",
    "rateLimit": "It has a rate limit; beyond that the answer is 429.",
    "redirectScheme": "It may answer with a redirect.",
    "redirectRegex": "It may answer with a redirect.",
}


def contact_doubt(route: Route) -> str:
    """Says which of a route's backends are on hosts that Mesos has lost contact with, or ""."""
    if not route.doubtful_count:
        return ""
    hosts = some_of(sorted({each.node or "an unknown host" for each in route.serving_members if each.agent_state}))
    if route.state == Route.State.DOUBTFUL:
        which, result = "its only backend" if route.backend_count == 1 else "all its backends", "every request gets"
    else:
        which, result = f"{route.doubtful_count} of its {route.backend_count} backends", "some requests get"
    if route.is_ingress:
        return f"Kubernetes has lost contact with {hosts}, home to {which}, but its Service still sends requests there."
    return (
        f"Mesos has lost contact with {hosts}, home to {which}. Traefik is still told to send requests there: "
        f"if the host is down, {result} 502 or 504."
    )


def caveats(route: Route) -> list[str]:
    """What a request to a published route may meet instead of the app's answer, the likeliest first."""
    if route.is_ingress:
        return list(filter(None, [contact_doubt(route)]))
    found = [contact_doubt(route), *(_GATES.get(kind, "") for kind in route.middlewares)]
    if unchecked := sum(member.healthy is None for member in route.serving_members):
        some = f"{counted(unchecked, 'backend')} passed no"
        which = "No backend has passed a" if unchecked == route.backend_count else some
        found.append(f"{which} health check, so we cannot tell whether the app answers. If not, the answer is 502.")
    if route.entry_points:
        found.append(f"It takes only requests that arrive at Traefik on {some_of(route.entry_points)}.")
    if route.cluster.recovering:
        found.append("Mesos is recovering from a failover, so its backends are as last seen.")
    return list(dict.fromkeys(filter(None, found)))


def lost_hosts(routes: Sequence[Route]) -> dict[int, list[Node]]:
    """For each route that is down, the hosts that its app's last tasks were lost with and that have not returned."""
    down = [route for route in routes if route.state == Route.State.DOWN]
    if not down:
        return {}
    tasks = Task.objects.filter(cluster__in={route.cluster_id for route in down}, app__in=among({r.app for r in down}))
    tasks = tasks.annotate(closed_at=Coalesce("ended_at", "gone_at"))
    last = {(cluster, app): at for cluster, app, at in tasks.values_list("cluster", "app").annotate(Max("closed_at"))}
    # A pod on a dead node still counts as running.
    held = Q(containers__isnull=False, ended_at=None)
    lost = tasks.filter(Q(state__in=_LOST_STATES) | Q(gone_at__isnull=False) | held, node__isnull=False)
    lost = lost.filter(agent__state__in=OUT_OF_CONTACT).exclude(node__ready=Node.Ready.TRUE)
    keys: dict[tuple[int, str], set[int]] = defaultdict(set)
    for cluster, app, node, closed_at in lost.values_list("cluster", "app", "node", "closed_at"):
        if closed_at is None or closed_at >= (last.get((cluster, app)) or closed_at) - SAME_OUTAGE:
            keys[cluster, app].add(node)
    nodes = Node.objects.in_bulk(set().union(*keys.values()))
    return {route.pk: [nodes[pk] for pk in sorted(keys[route.cluster_id, route.app] & nodes.keys())] for route in down}


def lost_with(hosts: Sequence[Node]) -> str:
    if not hosts:
        return ""
    return f"It was lost with the host{'s' * (len(hosts) > 1)} {some_of([host.name for host in hosts])}."
