from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Count

from console.db.bulk import among
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.routes import Route
from console.routes.clashes import MOST_RIVALS
from console.routes.ingresses import rule_of
from console.words import some_of


@rule(
    "ingress_clash",
    Cluster,
    title="Ingresses clash",
    explanation="Two Ingresses of one class claim the same host and path for different Services. Kubernetes accepts "
    "both, and the controller decides which gets the requests. Change or delete one. Annotations are not read, so if "
    "one is a canary on purpose, acknowledge this.",
)
def ingress_clash(cluster: Cluster) -> Iterator[Problem]:
    if cluster.publishes_routes:
        return
    for group in _claimants(cluster):
        for route in group:
            rivals = [each for each in group[: MOST_RIVALS + 1] if _backend(each) != _backend(route)]
            if "ingresses" in cluster.unread_kinds:
                yield undecided(route)
            elif rivals:
                names = some_of(sorted({each.ingress for each in rivals}))
                message = (
                    f"Requests for {route.rule[:200]} are also claimed by {names}. The controller may choose either."
                )
                see = Link("See the route", route.get_absolute_url())
                yield Problem(route, Severity.MEDIUM, message, see, list(map(link_to, rivals)))


def _claimants(cluster: Cluster) -> list[list[Route]]:
    """The groups of routes that one controller ranks alike for the same requests."""
    routes = cluster.routes.filter(origin=Route.Origin.INGRESS, gone_at=None)
    # The database finds the few hosts that are worth a closer look.
    shared = routes.values("hosts", "priority").annotate(owners=Count("ingress", distinct=True)).filter(owners__gt=1)
    if not (hosts := {row["hosts"] for row in shared}):
        return []
    groups = defaultdict(list)
    for route in routes.filter(hosts__in=among(hosts)).defer("backends", "left_out").order_by("pk"):
        own = rule_of(route.matchers)
        path = own.path if own.path_type == "Exact" else own.path.rstrip("/")
        groups[own.host, path, route.priority, *route.entry_points].append(route)
    return [group for group in groups.values() if len({route.ingress for route in group}) > 1]


def _backend(route: Route) -> tuple[str, str]:
    return route.service, route.service_port
