"""Writes derived routes, and each task's reason, where they differ from what is stored."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.utils import timezone

from console.db import bulk
from console.history import changes
from console.models.base import Scope
from console.models.clusters import Cluster
from console.models.history import Event
from console.models.mesos import Framework, Task
from console.models.routes import Route
from console.routes import members
from console.routes.inputs import Input
from providers.formats.traefik import records
from providers.formats.traefik.derive import UNHEALTHY, Derived
from providers.formats.traefik.document import fragment, router_name
from providers.formats.traefik.masking import holds_secrets
from providers.formats.traefik.matching import claims, literal_hosts
from providers.formats.traefik.problems import Problem

# Mesos cannot tell us that an app was deleted, so a route with no task left is kept for a while.
EXPECT_BACK_AFTER_STOP = timedelta(hours=1)
EXPECT_BACK_AFTER_FAILURE = timedelta(hours=24)
MAX_PROBLEMS = 20

_COUNTS = ("backend_count", "left_out_count", "doubtful_count")
_NO_MEMBERS: dict[str, Any] = {
    "backends": [], "backend_count": 0, "left_out": [], "left_out_count": 0, "problems": [], "disputed": [],
    "clashes": [], "faulty": False, "pools": [], "pooled": False, "digest": None, "doubtful_count": 0,
    "frameworks": [], "shared_pool_id": None,
}  # fmt: skip


def store(cluster: Cluster, apps: set[str], inputs: Mapping[int, Input], derived: Derived) -> None:
    """Write these apps' derived routes, their parts of the Traefik documents, and why any task is not routed.

    Call it inside `changes.writing`, with all the open tasks of `apps`.
    """
    rows = {(row.app, row.segment): row for row in cluster.routes.filter(app__in=apps, origin=Route.Origin.LABELS)}
    shared_before = any(row.shared_pool_id for row in rows.values())
    pools = members.store_pools(cluster, derived.routes, inputs)
    out_of_contact = {pk for pk, each in inputs.items() if each.agent_state}
    batch, published, outdated, recounted = changes.Batch(), [], [], []
    for route in derived.routes:
        row = rows.pop((route.app, route.segment), None)
        values = _columns(route, inputs) | {"shared_pool_id": pools[route.shared.service] if route.shared else None}
        fragments = fragment(route, 2, with_pool=False), fragment(route, 3, with_pool=False)
        doubtful = sum(backend.task in out_of_contact for backend in route.backends) if out_of_contact else 0
        counts = dict(zip(_COUNTS, (len(route.backends), len(route.left_out), doubtful), strict=True))
        in_doubt = 0 < doubtful == len(route.backends)
        digest = hashlib.blake2b(msgspec.json.encode((values, fragments, in_doubt)), digest_size=7).digest()
        values |= counts | {"digest": int.from_bytes(digest)}
        if row and row.digest == values["digest"]:
            # Only another app of its pool has changed, and the event is on that app's route.
            if any(getattr(row, name) != count for name, count in counts.items()):
                vars(row).update(counts)
                recounted.append(row)
            continue
        sick = any(problem is UNHEALTHY or inputs[key].unreachable for key, problem in route.left_out.items())
        values |= _state(row, bool(route.backends), sick, in_doubt)
        values |= {"gone_at": None, "expires_at": None, "stopped": False}
        values["faulty"] = bool(
            values["problems"] or values["disputed"] or values["frameworks"] or (row and row.clashes)
        )
        router = router_name(route.app, route.segment)
        if row:
            batch.update(row, **{name: value for name, value in values.items() if getattr(row, name) != value})
        else:
            name = f"{route.app} ({route.segment})"[:255] if route.segment else route.app
            batch.add(Route(cluster=cluster, app=route.app, segment=route.segment, name=name, router=router, **values))
        if route.frontend and route.backends:
            published.append((cluster.pk, router, holds_secrets(route.frontend), *fragments))
        outdated.append(router)
    running_apps = {each.member[2] for each in inputs.values()}
    for row in rows.values():
        if not row.gone_at and (row.app in running_apps or not row.expires_at):
            batch.update(row, **_NO_MEMBERS, **_without_tasks(row, row.app in running_apps))
            outdated.append(row.router)
    batch.flush()
    if recounted:
        bulk.update(recounted, _COUNTS)
    members.publish(cluster, outdated, published)
    if shared_before:
        members.drop_unused_pools(cluster)
    _store_reasons(cluster, inputs, derived.not_routed)


def expire_routes() -> set[int]:
    """Give up on routes whose app has not come back, and forget long-gone ones. Returns the clusters concerned."""
    now = timezone.now()
    expired = Route.objects.filter(expires_at__lte=now)
    forgotten = Route.objects.filter(gone_at__lte=now - settings.TASK_RETENTION)
    if not (expired.exists() or forgotten.exists()):
        return set()
    with changes.writing():
        batch, rows = changes.Batch(), list(expired[:1000])
        for row in rows:
            batch.update(row, gone_at=now, expires_at=None)
        batch.flush()
        for row in forgotten[:200]:
            changes.delete(row)
    return {row.cluster_id for row in rows}


def _columns(route: records.Route, inputs: Mapping[int, Input]) -> dict[str, Any]:
    faults = [(problem, True) for problem in dict.fromkeys(route.left_out.values()) if problem.label]
    faults += [(warning, False) for warning in route.warnings]
    own = (
        [each for each in route.backends if inputs[each.task].record.app == route.app] if route.pool else route.backends
    )
    of_pool = route.shared.left_out if route.shared else {}
    values: dict[str, Any] = {
        "backends": members.backend_rows(own if route.shared else route.backends, inputs),
        "left_out": members.left_out_rows({k: v for k, v in route.left_out.items() if v is not of_pool.get(k)}, inputs),
        "frameworks": _rival_frameworks(route, [inputs[backend.task] for backend in own]),
        "problems": [
            {"label": problem.label, "message": problem.sentence, "blocking": blocking}
            for problem, blocking in faults[:MAX_PROBLEMS]
        ],
        "disputed": list(route.disputed[:MAX_PROBLEMS]),
        "pool": route.pool,
        "pools": list(route.pools),
        "pooled": bool(route.pools),
    }
    # Without a usable rule the last one stays, so that a search for the broken site still finds its route.
    if frontend := route.frontend:
        hosts = literal_hosts(frontend)
        values |= {
            "rule": frontend.rule,
            "hosts": f" {' '.join(hosts)} " if hosts else "",
            "priority": frontend.priority,
            "entry_points": list(frontend.entry_points),
            "pass_host_header": frontend.pass_host_header,
            "middlewares": [middleware.kind for middleware in frontend.middlewares],
            "matchers": [[matcher.kind, list(matcher.values), matcher.name] for matcher in frontend.matchers],
            "claims": " ".join(sorted(claims(frontend))),
        }
    return values


def _rival_frameworks(route: records.Route, backends: list[Input]) -> list[list[Any]]:
    """The frameworks of an app's backends, if there are several and the tasks do not all ask to be pooled."""
    keys = {each.framework for each in backends}
    if len(keys) < 2:
        return []
    if len(route.pools) == 1 and all(any(_names_pool(*label) for label in each.record.labels) for each in backends):
        return []
    return [[row.pk, str(row)] for row in Framework.objects.filter(pk__in=keys).order_by("pk")[:MAX_PROBLEMS]]


def _names_pool(key: str, value: str) -> bool:
    return bool(value) and key.startswith("traefik.") and key.endswith(".backend")


def _state(row: Route | None, serving: bool, sick: bool = False, in_doubt: bool = False) -> dict[str, Any]:
    """The columns to set if a route's state has changed, or else none.

    Tasks that are all unhealthy or unreachable are an outage, even if it began before we first looked.
    """
    was = row.state if row and not row.gone_at else None
    if serving:
        state = Route.State.DOUBTFUL if in_doubt else Route.State.SERVING
    else:
        state = Route.State.DOWN if sick or was not in (None, Route.State.UNROUTED) else Route.State.UNROUTED
    return {} if state == was else {"state": state.value, "state_since": timezone.now()}


def _without_tasks(row: Route, app_runs: bool) -> dict[str, Any]:
    """The columns to set on a route that no open task asks for any more.

    It goes at once if it was unrouted or its app still runs. Otherwise it is kept a while for the app to come back.
    """
    now, state = timezone.now(), _state(row, serving=False)
    if app_runs or row.state == Route.State.UNROUTED:
        return state | {"gone_at": now, "expires_at": None}
    last = (
        Task.objects.filter(cluster_id=row.cluster_id, app=row.app).order_by("-pk").values("state", "healthy").first()
    )
    # A scheduler also kills a task for failing its health check.
    stopped = bool(last and last["state"] in ("TASK_KILLED", "TASK_FINISHED") and last["healthy"] is not False)
    wait = EXPECT_BACK_AFTER_STOP if stopped else EXPECT_BACK_AFTER_FAILURE
    return state | {"stopped": stopped, "expires_at": now + wait}


def _store_reasons(cluster: Cluster, inputs: Mapping[int, Input], problems: Mapping[int, Problem]) -> None:
    changed: dict[str, list[int]] = defaultdict(list)
    events: list[changes.EventRow] = []
    for pk, each in inputs.items():
        reason = problems[pk].reason.value if pk in problems else ""
        if reason != each.not_routed:
            changed[reason].append(pk)
            diff: changes.Diff = {"not_routed": [each.not_routed, reason]}
            scope = Scope(cluster_id=cluster.pk, node_id=each.member[4])
            events.append((Event.Type.MODIFIED, Task.KIND, pk, each.member[1], diff, scope))
    for reason, pks in changed.items():
        for some in bulk.batches(pks, 5000):
            Task.objects.filter(pk__in=some).update(not_routed=reason)
    changes.log_events(events)
