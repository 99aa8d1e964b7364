from collections.abc import Collection, Iterable, Iterator

from django.conf import settings
from django.db.models import QuerySet

from console.db.bulk import among
from console.findings.lost_nodes import NODE_FOLLOWS_TASKS, ahead_of_their_nodes, next_poll_within, node_reason
from console.kinds.finding_clues import LONGEST_EXPECTED, Clues, Expected, app_named, suspect
from console.kinds.finding_rule import Link, Problem, rule, undecided
from console.links import row_url
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.routes import Route
from console.routes import doubts, fetches, ingresses
from console.words import counted, some_of

MOST_SENTENCES = 3


def _faulty(cluster: Cluster, origin: str = Route.Origin.LABELS) -> QuerySet[Route]:
    return Route.objects.filter(cluster=cluster, faulty=True, origin=origin).defer("backends", "left_out")


def _unknown(cluster: Cluster) -> Iterator[Problem]:
    """What was wrong with an Ingress is not mended by our losing sight of its backends."""
    if not cluster.unread_kinds.keys().isdisjoint(ingresses.KINDS):
        yield from map(undecided, cluster.routes.filter(state=Route.State.UNKNOWN, gone_at=None))


def _why_empty(route: Route) -> str:
    if not route.is_ingress:
        return "Its last task was stopped." if route.stopped else "Its tasks have failed or vanished."
    return f"{route.app} is scaled to 0." if route.stopped else f"The Service {route.service} lists no pod."


def _see(route: Route) -> Link:
    return Link("See the route", route.get_absolute_url())


def _apps_about_to_be_down(cluster: Cluster, names: Collection[str]) -> dict[str, Expected]:
    """Those that have no instance, and are within a grace that is short enough to wait for."""
    wait = settings.APP_GRACE + next_poll_within(cluster)
    if not names or wait > LONGEST_EXPECTED:
        return {}
    apps = cluster.apps.filter(name__in=among(names), state__in=(App.State.OK, App.State.DEGRADED), gone_at=None)
    empty = apps.order_by("pk").values_list("name", "none_since")
    return {name: Expected("app_down", since + wait) for name, since in empty if since}


def _outage(route: Route, hosts: Iterable[int], is_ahead: bool, expected: Expected | None = None) -> Clues:
    """A route fails at once, and its app has a finding only after the grace. Until then its hosts explain it."""
    down, looping = (suspect(kind, app_named(route.cluster_id, route.app)) for kind in ("app_down", "crash_loop"))
    unstarted = [
        suspect(kind, app_named(route.cluster_id, route.app)) for kind in ("framework_gone", "deployment_stuck")
    ]
    reasons = [[down, *node_reason(pk), looping] for pk in hosts]
    return Clues(
        reasons=reasons or [[down, looping, *unstarted]],
        cause_due=NODE_FOLLOWS_TASKS if is_ahead else 0,
        expected=expected,
        down=[route.app] if route.app and (reasons or not route.stopped) else [],
    )


@rule(
    "route_down",
    Cluster,
    title="Route has no backends",
    explanation="The app has no healthy task left for this route, so Traefik answers 404. If the app was removed "
    "on purpose there is nothing to do: the route is given up an hour after its last task was stopped, or a day after "
    "it failed.",
)
def route_down(cluster: Cluster) -> Iterator[Problem]:
    routes = list(Route.objects.filter(cluster=cluster, state=Route.State.DOWN, gone_at=None))
    yield from _unknown(cluster)
    lost_hosts = doubts.lost_hosts(routes)
    apps = {route.app for route in routes}
    early, expected = ahead_of_their_nodes(cluster, apps), _apps_about_to_be_down(cluster, apps)
    for route in routes:
        members, hosts = route.left_out_members, lost_hosts[route.pk]
        if members:
            reasons = sorted({member.sentence or "" for member in members})[:MOST_SENTENCES]
            cause = f"{counted(len(members), cluster.words.task)} left out. {' '.join(reasons)}"
        else:
            cause = "" if hosts else _why_empty(route)
        links = [Link(host.name, host.get_absolute_url()) for host in hosts]
        links += [Link(member.task_id, row_url("tasks", member.task_pk)) for member in members if member.task_pk]
        severity = Severity.MEDIUM if route.stopped and not hosts else Severity.HIGH
        message = " ".join(filter(None, [f"Nothing serves {route.rule[:200]}.", doubts.lost_with(hosts), cause]))
        yield Problem(
            route,
            severity,
            message,
            _see(route),
            links,
            clues=_outage(route, (host.pk for host in hosts), route.app in early, expected.get(route.app)),
        )


@rule(
    "route_in_doubt",
    Cluster,
    title="Route's hosts are out of contact",
    explanation="Mesos has lost contact with the agents of all this route's backends. If only an agent has restarted, "
    "its tasks still answer, so the route stays published. If the host has died, Mesos gives its tasks up after about "
    "75 seconds, and their scheduler may then replace them.",
)
def route_in_doubt(cluster: Cluster) -> Iterator[Problem]:
    routes = Route.objects.filter(cluster=cluster, state=Route.State.DOUBTFUL, gone_at=None)
    for route in routes.prefetch_related("shared_pool"):
        hosts = {each.node_pk: each.node or "" for each in route.serving_members if each.node_pk}
        links = [Link(name, row_url("nodes", pk)) for pk, name in hosts.items()]
        message = f"{route.rule[:200]} may be down. {doubts.contact_doubt(route)}"
        yield Problem(route, Severity.HIGH, message, _see(route), links, clues=_outage(route, hosts, bool(hosts)))


@rule(
    "traefik_not_fetching",
    Cluster,
    title="Traefik is not getting routes",
    explanation="Traefik goes on with the last routes that it fetched, so it misses new tasks and sends requests to "
    "ended ones. Give it a working token, or see why it cannot reach the console. If this cluster no longer has a "
    "Traefik, acknowledge this.",
)
def traefik_not_fetching(cluster: Cluster) -> Iterator[Problem]:
    if trouble := fetches.fetch_trouble(fetches.statuses().filter(cluster=cluster).first()):
        yield Problem(
            cluster, Severity.HIGH, trouble, Link("See the set-up", row_url("clusters", cluster.name, "routing"))
        )


@rule(
    "app_name_shared",
    Cluster,
    title="Two frameworks share a route",
    explanation="An app is all tasks with one discovery name, as it was for Traefik 1.x, so each of these frameworks "
    "gets a share of the route's requests. If they are different apps, rename one. If they are one app, give all its "
    "tasks the same traefik.backend label.",
)
def app_name_shared(cluster: Cluster) -> Iterator[Problem]:
    for route in _faulty(cluster):
        if route.frameworks:
            links = [Link(name, row_url("frameworks", pk)) for pk, name in route.frameworks]
            message = (
                f"{counted(len(links), 'framework')} ({some_of([link.label for link in links])}) each run an app named "
                f"{route.app}, and requests for {route.rule[:200]} are spread over them all."
            )
            yield Problem(route, Severity.MEDIUM, message, _see(route), links)


@rule(
    "bad_label",
    Cluster,
    title="Bad routing label",
    explanation="A traefik.* label cannot be used. It affects only its own app. Correct it in the app's definition, "
    "and deploy again.",
)
def bad_label(cluster: Cluster) -> Iterator[Problem]:
    for route in _faulty(cluster):
        if route.problems:
            severity = Severity.MEDIUM if any(problem["blocking"] for problem in route.problems) else Severity.LOW
            message = " ".join(problem["message"] for problem in route.problems[:MOST_SENTENCES])
            yield Problem(route, severity, message, _see(route))


@rule(
    "ingress_broken",
    Cluster,
    title="Ingress leads nowhere",
    explanation="The Ingress names a Service that does not exist, or a port that its Service does not have, so its "
    "requests get an error. Create the Service, or correct the Ingress.",
)
def ingress_broken(cluster: Cluster) -> Iterator[Problem]:
    if cluster.publishes_routes:
        return
    yield from _unknown(cluster)
    for route in _faulty(cluster, Route.Origin.INGRESS):
        message = f"Nothing serves {route.rule[:200]}. {route.problems[0]['message']}"
        yield Problem(route, Severity.HIGH, message, _see(route))


@rule(
    "route_clash",
    Cluster,
    title="Rules clash",
    explanation="Two apps ask for the same requests. The higher priority gets them; between equals, Traefik's choice "
    "can change at any reload. Change one rule, or give both the same traefik.backend to share the requests.",
)
def route_clash(cluster: Cluster) -> Iterator[Problem]:
    for route in _faulty(cluster):
        if not route.clashes:
            continue
        ties = [clash["name"] for clash in route.clashes if clash["tie"]]
        if ties:
            verdict = f"{some_of(ties)}, at the same priority. Traefik may choose either"
        else:
            verdict = f"{some_of([clash['name'] for clash in route.clashes])}, whose priority is higher"
        links = [Link(clash["name"], row_url("routes", clash["id"])) for clash in route.clashes]
        message = f"Requests for {route.rule[:200]} are also claimed by {verdict}."
        yield Problem(route, Severity.MEDIUM if ties else Severity.LOW, message, _see(route), links)


@rule(
    "tasks_disagree",
    Cluster,
    title="An app's tasks disagree",
    explanation="An app has one route, but its running tasks carry different labels for it. The oldest healthy task "
    "decides, except that every task's access control applies. This is normal during a rollout, and ends with it.",
)
def tasks_disagree(cluster: Cluster) -> Iterator[Problem]:
    for route in _faulty(cluster):
        if route.disputed:
            yield Problem(route, Severity.LOW, f"Its tasks differ in {some_of(route.disputed)}.", _see(route))
