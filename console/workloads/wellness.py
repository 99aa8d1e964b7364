"""Whether the apps and routes that a repair disturbed are well again. A repair ends on this, not on a moved disk."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime

from console.models.apps import App
from console.models.clusters import Cluster
from console.models.routes import Route
from console.workloads.budgets import unsettled_instances
from console.workloads.causes import causes_of
from console.workloads.instances import lost_hosts


def unwell(
    cluster: Cluster,
    had: Mapping[int, int],
    route_pks: Collection[int] = (),
    *,
    settled_since: datetime | None = None,
    excused: Mapping[int, int] | None = None,
) -> dict[App, str]:
    """Each of these apps that is not well, and why, in sentences. Call `refresh_apps` first.

    `had` gives, by an app's row, how many instances it had before the trouble. That is its due unless its scheduler
    says what it wants. `excused` gives how many of those another repair answers for. `route_pks` must serve too.
    """
    apps = [app for app in cluster.apps.filter(pk__in=had).order_by("name", "pk") if _due(app, had[app.pk])]
    names = {app.name for app in apps}
    new = unsettled_instances(cluster, names, lost_hosts(cluster.pk), settled_since) if settled_since else {}
    silent = defaultdict(list)
    for route in cluster.routes.filter(pk__in=route_pks).only("app", "name", "state", "gone_at", "cluster"):
        if route.gone_at or route.state != Route.State.SERVING:
            silent[route.app].append(route.name)
    short, found = [], {}
    for app in apps:
        due, spared = _due(app, had[app.pk]), (excused or {}).get(app.pk, 0)
        too_new = sum(new.get((app.framework_id, app.name), {}).values())
        if app.available + spared < due:
            short.append(app)
            found[app] = f"{app} has {app.available:,} of {due:,} available."
        elif app.available + spared - too_new < due:
            found[app] = f"{app} has {app.available:,} available, but {too_new:,} not yet for long enough to count."
        elif silent[app.name] and app.available:
            found[app] = f"{app} is available, but its route {silent[app.name][0]} does not serve."
    causes = causes_of(cluster, short)
    for app in short:
        found[app] = " ".join([found[app], *(cause.text for cause in causes.get(app.pk, []))])
    return found


def _due(app: App, had: int) -> int:
    """With no scheduler's word, an app that we killed looks stopped, so it is not let off for that."""
    if app.gone_at or app.state == App.State.JOB or app.is_node_bound:
        return 0
    return had if app.wanted is None else app.wanted
