"""Keeps routes in step with tasks.

The event log says which apps changed. Events are written with their changes, and the version that we have reached is
stored last, so a crash at any point only repeats work. Each batch reads and writes in one transaction, so any number
of processes may do this at once.
"""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Count

from console.db.bulk import among, batches
from console.history import changes
from console.history.following import cluster_events, release
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.models.routes import Route, RoutingStatus
from console.routes import storage
from console.routes.clashes import refresh_clashes
from console.routes.ingresses import refresh_ingresses
from console.routes.inputs import OUT_OF_CONTACT, Input, open_tasks, read_inputs
from providers.formats.traefik.derive import derive

FOLLOWED_KINDS = (Task.KIND, Agent.KIND, Node.KIND, Cluster.KIND)
TASKS_PER_BATCH = 2000
KEYS_PER_QUERY = 900


class _Overtaken(Exception):
    """The cluster was edited or removed meanwhile. That change brings a derivation of its own."""


def refresh_routes(cluster: Cluster, at_most: int | None = None) -> bool:
    """Derive again the routes of the apps whose tasks have changed, or of all apps if need be.

    Returns whether any app was derived again. If more than `at_most` are due, they are left for another call.
    """
    current = Cluster.objects.filter(pk=cluster.pk).exclude(last_success=None).first()
    if current is None:
        return False
    status, version, basis = RoutingStatus.objects.filter(cluster=current), changes.latest_version(), _basis(current)
    reached = status.filter(basis=basis).values_list("version", flat=True).first()
    apps = None if reached is None else _changed_apps(current, reached, version)
    if at_most is not None and (apps is None or len(apps) > at_most):
        return False
    try:
        if not current.publishes_routes:
            changed = refresh_ingresses(current, apps)
            if version != reached:
                _record(current, version=version, basis=basis, ready=True)
            return changed
        if apps is None:
            _record(current, version=None, basis=basis)
            apps = set(open_tasks(current.pk).values_list("app", flat=True).distinct())
            apps |= set(current.routes.filter(gone_at=None).values_list("app", flat=True))
        for batch in _batches(current, apps):
            with changes.writing():
                _check_basis(current)
                _derive_apps(current, batch)
        if apps:
            refresh_clashes(current)
        if version != reached:
            _record(current, version=version, basis=basis, ready=True)
    except _Overtaken:
        pass
    return bool(apps)


def _basis(cluster: Cluster) -> str:
    return " ".join([release(), str(cluster.route_settings), *sorted(cluster.unread_kinds)])


def _check_basis(cluster: Cluster) -> None:
    stored = Cluster.objects.filter(pk=cluster.pk).first()
    if stored is None or stored.route_settings != cluster.route_settings:
        raise _Overtaken


def _record(cluster: Cluster, **values: object) -> None:
    with changes.writing():
        _check_basis(cluster)
        RoutingStatus.objects.update_or_create(cluster=cluster, defaults=values)


def _changed_apps(cluster: Cluster, after: int, through: int) -> set[str] | None:
    """The apps affected by the events between two versions, or None if the log cannot tell or there are too many."""
    rows = cluster_events(cluster.pk, after, through, ignored=["apps"])
    if rows is None:
        return None
    apps: set[str] = set()
    tasks, agents, nodes = set(), set(), set()
    for kind, pk, diff in rows:
        if kind == Task.KIND and diff.keys() != {"not_routed"}:
            tasks.add(pk)
            apps.update(filter(None, diff.get("app") or ()))
        elif kind == Agent.KIND and ("address" in diff or not OUT_OF_CONTACT.isdisjoint(diff.get("state") or ())):
            agents.add(pk)
        elif kind == Node.KIND and "name" in diff:
            nodes.add(pk)
    for column, keys in (("pk", tasks), ("agent_id", agents), ("node_id", nodes)):
        for chunk in batches(sorted(keys), KEYS_PER_QUERY):
            apps.update(Task.objects.filter(**{f"{column}__in": chunk}).values_list("app", flat=True))
    return apps


def _batches(cluster: Cluster, apps: set[str]) -> Iterator[set[str]]:
    """Split the apps into batches of about `TASKS_PER_BATCH` open tasks, so that other writers do not wait long.

    An app is never split.
    """
    for chunk in batches(sorted(apps), KEYS_PER_QUERY):
        sizes = dict(
            cluster.tasks.filter(app__in=among(chunk), ended_at=None).values_list("app").annotate(n=Count("*"))
        )
        batch: set[str] = set()
        size = 0
        for app in chunk:
            batch.add(app)
            size += sizes.get(app, 0)
            if size >= TASKS_PER_BATCH or app == chunk[-1]:
                yield batch
                batch, size = set(), 0


def _derive_apps(cluster: Cluster, apps: set[str]) -> None:
    inputs = _read(cluster, apps)
    derived = derive((each.record for each in inputs.values()), cluster.route_settings)
    if mates := _pool_mates(cluster, apps, {pool for route in derived.routes for pool in route.pools}):
        apps |= mates
        inputs |= _read(cluster, mates)
        derived = derive((each.record for each in inputs.values()), cluster.route_settings)
    storage.store(cluster, apps, inputs, derived)


def _read(cluster: Cluster, apps: set[str]) -> dict[int, Input]:
    return read_inputs(open_tasks(cluster.pk).filter(app__in=among(apps)))


def _pool_mates(cluster: Cluster, apps: set[str], joined: set[str]) -> set[str]:
    """The other apps in the pools that these have joined or left, and in those apps' other pools, and so on."""
    members, pools_of = defaultdict(set), defaultdict(set)
    for app, pools in Route.objects.filter(cluster=cluster, pooled=True).values_list("app", "pools"):
        pools_of[app].update(pools)
        for pool in pools:
            members[pool].add(app)
    found: set[str] = set()
    waiting = joined.union(*(pools_of[app] for app in apps))
    while waiting:
        for app in members.pop(waiting.pop(), set()) - found:
            found.add(app)
            waiting |= pools_of[app]
    return found - apps
