"""Makes routes of a cluster's Ingresses, through their Services to the pods. They are shown, and never published."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec
from django.db.models import Q, QuerySet
from django.utils import timezone

from console.db.bulk import among, batches
from console.history import changes
from console.models.clusters import Cluster
from console.models.kubernetes_objects import Ingredient, Outdated
from console.models.mesos import Task
from console.models.routes import Member, Route
from console.routes.inputs import OUT_OF_CONTACT
from console.words import some_of
from providers.kubernetes.ingresses import INGRESSES, SERVICES, SLICES, Endpoint, Endpoints, Ports, Rule, Rules, behind

KINDS = (INGRESSES.name, SERVICES.name, SLICES.name)
_AT_ONCE = 200
_What = Outdated.What
_Record = TypeVar("_Record")
_EMPTY: dict[str, Any] = {
    "backends": [], "backend_count": 0, "left_out": [], "left_out_count": 0, "doubtful_count": 0, "problems": [],
    "faulty": False, "pools": [], "pooled": False,
}  # fmt: skip


def refresh_ingresses(cluster: Cluster, apps: Collection[str] | None) -> bool:
    """Derive again the Ingresses that are noted as outdated, and those of these apps or, with None, of all.

    Returns whether any route changed.
    """
    if apps is None:
        names = set(Ingredient.objects.filter(cluster=cluster, kind=INGRESSES.name).values_list("subject", flat=True))
        names.update(_routes(cluster).values_list("ingress", flat=True))
    else:
        names = _leading_to(cluster, apps, ())
    changed = False
    for some in batches(sorted(names), _AT_ONCE):
        with changes.writing():
            changed |= _derive(cluster, some)
    while Outdated.objects.filter(cluster=cluster, what__in=(_What.INGRESS, _What.SERVICE, _What.APP)).exists():
        with changes.writing():
            ingresses, services, resized = (
                Outdated.take(cluster.pk, what, _AT_ONCE) for what in (_What.INGRESS, _What.SERVICE, _What.APP)
            )
            changed |= _derive(cluster, ingresses | _leading_to(cluster, resized, services))
    return changed


def rule_of(matchers: list[list[Any]]) -> Rule:
    """From a route's `matchers`."""
    return Rule(*matchers[0])


def _routes(cluster: Cluster) -> QuerySet[Route]:
    return cluster.routes.filter(origin=Route.Origin.INGRESS, gone_at=None)


def _leading_to(cluster: Cluster, apps: Collection[str], services: Collection[str]) -> set[str]:
    """The Ingresses that lead to these apps or Services, or may."""
    names = set(_routes(cluster).filter(service__in=among(services)).values_list("ingress", flat=True))
    if apps:
        namespaces = {app.partition("/")[0] for app in apps}
        near = _routes(cluster).filter(Q(app__in=among(apps)) | Q(pooled=True)).values_list("ingress", flat=True)
        names.update(name for name in near if name.partition("/")[0] in namespaces)
    return names


def _derive(cluster: Cluster, names: Collection[str]) -> bool:
    if not names:
        return False
    ingresses = {name: own[0] for name, own in _records(cluster, INGRESSES.name, names, Rules).items()}
    wanted = {_service_of(name, rule) for name, ingress in ingresses.items() for rule in ingress.rules}
    backing = _Backing(cluster, wanted - {""})
    stored = cluster.routes.filter(origin=Route.Origin.INGRESS, ingress__in=among(names))
    rows, batch, now = {row.router: row for row in stored}, changes.Batch(), timezone.now()
    for name, ingress in ingresses.items():
        # Of two rules for the same requests, the first counts.
        rules = {_key(name, rule): rule for rule in reversed(ingress.rules)}
        for key, rule in rules.items():
            row = rows.pop(key, None)
            values = _rule_columns(name, ingress, rule, alone=len(rules) == 1)
            values |= backing.columns(values["service"], rule.port, row) | {"gone_at": None}
            if row is None or row.gone_at or row.state != values["state"]:
                values["state_since"] = now
            if row:
                batch.update(row, **values)
            else:
                identity = {"origin": Route.Origin.INGRESS.value, "ingress": name, "router": key, "segment": key}
                batch.add(Route(cluster=cluster, **identity, **values))
    for row in rows.values():
        if not row.gone_at:
            batch.update(row, **_EMPTY, state=Route.State.UNROUTED.value, state_since=now, gone_at=now)
    return bool(batch.flush())


def _records(cluster: Cluster, kind: str, subjects: Collection[str], type_: type[_Record]) -> dict[str, list[_Record]]:
    found = defaultdict(list)
    for _, subject, text in Ingredient.about(cluster.pk, [kind], subjects):
        found[subject].append(msgspec.json.decode(text, type=type_))
    return found


def _key(ingress: str, rule: Rule) -> str:
    return hashlib.blake2b(ascii((ingress, rule.host, rule.path, rule.path_type)).encode(), digest_size=12).hexdigest()


def _service_of(ingress: str, rule: Rule) -> str:
    return rule.service and f"{ingress.partition('/')[0]}/{rule.service}"


def _rule_columns(name: str, ingress: Rules, rule: Rule, *, alone: bool) -> dict[str, Any]:
    return {
        "name": (name if alone else f"{name} ({rule})")[:255],
        "rule": str(rule),
        "hosts": f" {rule.host} " if rule.host and not rule.host.startswith("*") else "",
        "priority": rule.rank,
        "matchers": [[rule.host, rule.path, rule.path_type]],
        "entry_points": [ingress.ingress_class] if ingress.ingress_class else [],
        "service": _service_of(name, rule),
        "service_port": str(rule.port or "")[:64],
    }


class _Backing:
    """Some Services, with their endpoints and those endpoints' pods."""

    def __init__(self, cluster: Cluster, names: Collection[str]) -> None:
        self._unread = [kind for kind in (SERVICES.name, SLICES.name) if kind in cluster.unread_kinds]
        self._services = {name: own[0] for name, own in _records(cluster, SERVICES.name, names, Ports).items()}
        self._slices = _records(cluster, SLICES.name, names, Endpoints)
        listed = {each.pod[:255] for own in self._slices.values() for part in own for each in part.endpoints}
        columns = ("pk", "task_id", "app", "node_id", "node__name", "uid", "status", "agent__state", "cluster_id")
        # By name alone, so that the database uses that index.
        pods = Task.objects.filter(task_id__in=among(listed), ended_at=None, gone_at=None)
        self._pods = {pod.uid: pod for pod in pods.values_list(*columns, named=True) if pod.cluster_id == cluster.pk}
        empty = {name for name in self._services if not any(part.endpoints for part in self._slices[name])}
        within = among({name.partition("/")[0] for name in empty})
        defined = cluster.app_definitions.filter(framework__framework_id__in=within, removed=False, is_job=False)
        self._defined = list(defined.order_by("-wanted", "name").values_list("name", "wanted", "pod_labels"))

    def columns(self, name: str, port: int | str, row: Route | None) -> dict[str, Any]:
        """What follows from where a rule leads. `row` is its route so far."""
        app = row.app if row and row.service == name else ""
        values = {**_EMPTY, "app": app, "stopped": False}
        if self._unread or not name:
            why = f"Its backends are unknown, since Moorage cannot read {some_of(self._unread)}."
            why = why if name else "It leads to a resource that is no Service, which Moorage does not follow."
            return values | {"state": Route.State.UNKNOWN.value, "problems": [_problem(why, blocking=False)]}
        service = self._services.get(name)
        if service and service.external_name:
            outside = Member(0, service.external_name, "", None, None, None, f"{service.external_name}:{port}")
            return values | {"state": Route.State.SERVING.value, "backends": [list(outside)], "backend_count": 1}
        port_name = next((own for own, number in service.ports if port in (own, number)), None) if service else None
        if service is None or port_name is None:
            why = f"The Service {name} has no port {port}." if service else f"The Service {name} does not exist."
            return values | {"state": Route.State.UNROUTED.value, "problems": [_problem(why)], "faulty": True}
        members = [self._member(*pair) for pair in behind(port_name, self._slices[name])]
        return values | (self._with_members(members, app) if members else self._without_members(name, service, app))

    def _member(self, endpoint: Endpoint, port: int) -> Member:
        pod = self._pods.get(endpoint.uid) if endpoint.pod else None
        member = Member(0, endpoint.pod or endpoint.address, "", endpoint.ready, None, None)
        if pod:
            member = Member(pod.pk, pod.task_id, pod.app, endpoint.ready, pod.node_id, pod.node__name)
        cut_off = pod.agent__state if pod and pod.agent__state in OUT_OF_CONTACT else None
        if endpoint.ready:
            address = f"[{endpoint.address}]" if ":" in endpoint.address else endpoint.address
            return member._replace(url=f"{address}:{port}", agent_state=cut_off)
        if endpoint.terminating:
            return member._replace(reason="not_running", sentence="The pod is terminating.")
        if cut_off:
            return member._replace(reason="unhealthy", sentence="The pod's node is not ready.")
        status = f": {pod.status}" if pod and pod.status != "Running" else ""
        return member._replace(reason="unhealthy", sentence=f"The pod is not ready{status}.")

    @staticmethod
    def _with_members(members: list[Member], app: str) -> dict[str, Any]:
        ready, apps = [each for each in members if each.url], Counter(each.app for each in members)
        doubtful = sum(bool(each.agent_state) for each in ready)
        state = Route.State.DOWN if not ready else Route.State.DOUBTFUL if doubtful == len(ready) else "serving"
        known = sorted(apps.keys() - {""})
        return {
            "state": str(state),
            "app": app if app in known or not known else max(known, key=apps.__getitem__),
            "backends": [list(each) for each in ready],
            "backend_count": len(ready),
            "left_out": [list(each) for each in members if not each.url],
            "left_out_count": len(members) - len(ready),
            "doubtful_count": doubtful,
            # The pods of other apps bear on it too, and so may those that we have yet to hear of.
            "pools": known if len(known) > 1 else [],
            "pooled": len(apps) > 1 or not known,
        }

    def _without_members(self, name: str, service: Ports, app: str) -> dict[str, Any]:
        within, selector = f"{name.partition('/')[0]}/", service.selector.items()
        chosen = [row for row in self._defined if selector and row[0].startswith(within) and selector <= row[2].items()]
        return {
            "state": Route.State.DOWN.value,
            "app": chosen[0][0] if chosen else app,
            "stopped": bool(chosen) and not chosen[0][1],
            "pooled": len(chosen) != 1,
        }


def _problem(message: str, *, blocking: bool = True) -> dict[str, Any]:
    return {"label": "", "message": message, "blocking": blocking}
