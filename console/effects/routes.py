"""Derives a cluster's routes under two sets of settings, and says how they differ."""

from console.effects.base import Effect, listed
from console.models.clusters import Cluster
from console.models.routes import Route
from console.routes.inputs import open_tasks, read_inputs
from providers.formats.traefik import records
from providers.formats.traefik.derive import derive

_Published = dict[str, tuple[str, list[str]]]
"""Each route's rule and backends, by its name."""


def effects_on_routes(stored: Cluster, wanted: Cluster) -> list[Effect]:
    if stored.route_settings == wanted.route_settings or not stored.publishes_routes:
        return []
    tasks = [each.record for each in read_inputs(open_tasks(stored.pk)).values()]
    before, after = _published(tasks, stored), _published(tasks, wanted)
    kept = before.keys() & after.keys()
    withdrawn = [f"{name}: {before[name][0]}" for name in before.keys() - kept]
    moved = [f"{name}: {before[name][0]} → {after[name][0]}" for name in kept if before[name][0] != after[name][0]]
    redirected = [
        f"{name}: {_some(before[name][1])} → {_some(after[name][1])}"
        for name in kept
        if before[name][1] != after[name][1]
    ]
    added = [f"{name}: {after[name][0]}" for name in after.keys() - kept]
    warnings = [warning for warning in wanted.route_warnings() if warning not in stored.route_warnings()]
    emptied = " No route is left." if not after else ""
    return [
        *(Effect("routes", warning, warning) for warning in warnings),
        *listed("routes", f"withdraw{emptied}", f"Traefik stops serving {{}}.{emptied}", "route", withdrawn),
        *listed("routes", "move", "Traefik serves {} at a new address, and no longer at the old.", "route", moved),
        *listed("routes", "redirect", "The backends of {} change.", "route", redirected),
        *listed("routes", "publish", "Traefik begins to serve {}.", "route", added),
    ]


def all_routes_withdrawn(cluster: Cluster) -> list[Effect]:
    serving = cluster.routes.filter(gone_at=None, state__in=Route.PUBLISHED, origin=Route.Origin.LABELS)
    items = [f"{name}: {rule}" for name, rule in serving.values_list("name", "rule")]
    return listed("routes", "withdraw all", "Traefik stops serving {}, which is all that it has now.", "route", items)


def _published(tasks: list[records.Task], cluster: Cluster) -> _Published:
    return {
        f"{route.app} ({route.segment})" if route.segment else route.app: (
            route.frontend.rule,
            [backend.url for backend in route.backends],
        )
        for route in derive(tasks, cluster.route_settings).routes
        if route.frontend and route.backends
    }


def _some(urls: list[str]) -> str:
    return urls[0] + (f" and {len(urls) - 1:,} more" if urls[1:] else "")
