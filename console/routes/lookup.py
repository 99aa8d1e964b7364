"""What serves this URL?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q
from django.db.models.lookups import Exact

from console.models.clusters import Cluster
from console.models.routes import Route
from console.routes.ingresses import rule_of
from providers.errors import ConfigError
from providers.formats.traefik.matching import Request, read_request, unmet
from providers.formats.traefik.records import Frontend, Matcher

MOST_MATCHES = 50


@dataclass(frozen=True)
class Match:
    route: Route
    serves: bool
    why: str
    meant: bool = False
    """Whether the URL is this route's: Traefik chooses it, or would if it had a backend."""


def serving(text: str, cluster: Cluster | None = None) -> list[Match]:
    """The routes that match a URL or host name typed in the search box.

    Any other text gives no matches, rather than an error.
    """
    try:
        request = read_request(text)
    except ConfigError:
        return []
    # A rule without a host matches every word that anyone might search for.
    return look_up(request, cluster) if "." in request.host or "://" in text else []


def read_headers(lines: list[str]) -> Mapping[str, str]:
    pairs = [line.partition(":") for line in lines if line.strip()]
    if not all(name.strip() and colon for name, colon, _ in pairs):
        raise ConfigError("Write each header as Name: value.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def look_up(request: Request, cluster: Cluster | None = None) -> list[Match]:
    """The route that each cluster's Traefik would choose, then those that come close, each with the reason."""
    routes = Route.objects.filter(Q(hosts__contains=f" {request.host} ") | Q(hosts=""), gone_at=None).exclude(rule="")
    columns = ("pk", "cluster_id", "state", "priority", "hosts", "matchers", "entry_points")
    routes = routes.filter(cluster=cluster) if cluster else routes
    rows = list(routes.order_by("-priority", Exact(F("backend_count"), 0), "pk").values_list("origin", *columns))
    winners: dict[int, int] = {}
    outranking: dict[int, int] = {}
    verdicts = _by_ingress(request, [row[1:] for row in rows if row[0] == Route.Origin.INGRESS])
    for origin, pk, cluster_id, state, priority, hosts, matchers, entry_points in rows:
        if origin == Route.Origin.INGRESS:
            continue
        parts = tuple(Matcher(kind, tuple(values), name) for kind, values, name in matchers)
        if missed := unmet(Frontend("", parts, priority or 0, tuple(entry_points)), request):
            if "host" not in missed and (hosts or any(part.kind == "HostRegexp" for part in parts)):
                verdicts[pk] = False, f"The host matches, but not the {' or the '.join(missed)}.", False
            continue
        first = outranking.setdefault(cluster_id, priority or 0) == (priority or 0)
        if state not in Route.PUBLISHED:
            # At the same priority as one that serves, it is only the idle half of a pair.
            meant = first and cluster_id not in winners
            verdicts[pk] = False, "Its rule matches, but it has no backends, so Traefik does not know it.", meant
        elif cluster_id not in winners:
            winners[cluster_id] = priority or 0
            why = "and has the highest priority." if first else "and it gets the request only while another is down."
            verdicts[pk] = True, f"Its rule matches, {why}", first
        elif winners[cluster_id] == priority:
            verdicts[pk] = True, "Its rule matches too, with the same priority, so Traefik may choose either.", first
        else:
            verdicts[pk] = False, "Its rule matches, but another has a higher priority.", False
    shown = sorted(verdicts, key=lambda pk: (not verdicts[pk][0], not verdicts[pk][2]))[:MOST_MATCHES]
    loaded = Route.objects.select_related("cluster").prefetch_related("shared_pool").in_bulk(shown)
    return [Match(loaded[pk], *verdicts[pk]) for pk in shown if pk in loaded]


def _by_ingress(request: Request, rows: list[tuple[Any, ...]]) -> dict[int, tuple[bool, str, bool]]:
    """Unlike Traefik's routes, an Ingress with no backend keeps its requests. Each class has its own controller."""
    best: dict[tuple[object, ...], int] = {}
    verdicts = {}
    for pk, cluster_id, state, priority, _, matchers, classes in rows:
        rule, controller = rule_of(matchers), (cluster_id, *classes)
        if not rule.takes_host(request.host):
            continue
        if not rule.takes_path(request.path):
            if rule.host:
                verdicts[pk] = False, "The host matches, but not the path.", False
            continue
        is_first = controller not in best
        if best.setdefault(controller, priority) > priority:
            verdicts[pk] = False, "Its rule matches, but another matches more closely.", False
        elif state == Route.State.UNKNOWN:
            verdicts[pk] = False, "Its rule matches, but its backends are unknown.", True
        elif state not in Route.PUBLISHED:
            verdicts[pk] = False, "Its rule matches, but it has no ready backend.", True
        elif is_first:
            verdicts[pk] = True, "Its rule matches most closely.", True
        else:
            verdicts[pk] = True, "Its rule matches as closely as another, so the controller may choose either.", True
    return verdicts
