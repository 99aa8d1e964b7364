"""Objects to apply to a simulated or a real cluster. A name is NAMESPACE/NAME, and `spec` adds to the object's own."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import yaml

from providers.kubernetes import rights
from providers.simulator.kubernetes.kinds import BY_NAME, KINDS, Object
from providers.simulator.kubernetes.reports import DRIVER, STATE

PLANTED_SECRET = "planted-lab-secret"
"""In the environment of every pod made here, so that a test can look for it where it must not be."""

_UNREAD = ("events", "serviceaccounts", "secrets", "clusterroles", "clusterrolebindings")
READ_KINDS = tuple(plural for plural in KINDS if plural not in _UNREAD)


def manifest(kind: str, name: str, **fields: Any) -> Object:
    namespace, _, name = name.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": BY_NAME[kind].api_version, "kind": kind, "metadata": metadata, **fields}


def template(
    app: str, state: str = "", claim: str = "", cpu: str = "250m", memory: str = "256Mi", **spec: Any
) -> Object:
    """A pod's template, with the label `app`. `state` tells the kubelet how it fares: see `reports.STATE`."""
    container = {
        "name": app,
        "image": f"registry.example/{app}:1.4",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "DB_PASSWORD", "value": PLANTED_SECRET}],
        "resources": {"requests": {"cpu": cpu, "memory": memory}},
    }
    volumes = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]} if claim else {}
    metadata = {"labels": {"app": app}} | ({"annotations": {STATE: state}} if state else {})
    return {"metadata": metadata, "spec": {"containers": [container], **volumes, **spec}}


def pod(name: str, **options: Any) -> Object:
    """A pod with no controller. The options are those of `template`."""
    made, runs = manifest("Pod", name), template(_short(name), **options)
    return made | {"metadata": made["metadata"] | runs["metadata"], "spec": runs["spec"]}


def deployment(name: str, replicas: int = 1, spec: Object | None = None, **options: Any) -> Object:
    return _workload("Deployment", name, {"replicas": replicas, **(spec or {})}, options)


def stateful_set(name: str, replicas: int = 1, spec: Object | None = None, **options: Any) -> Object:
    return _workload("StatefulSet", name, {"replicas": replicas, "serviceName": _short(name), **(spec or {})}, options)


def daemon_set(name: str, spec: Object | None = None, **options: Any) -> Object:
    return _workload("DaemonSet", name, spec or {}, options)


def job(name: str, spec: Object | None = None, **options: Any) -> Object:
    runs = template(_short(name), restartPolicy="Never", **options)
    return manifest("Job", name, spec={"template": runs, **(spec or {})})


def cron_job(name: str, schedule: str = "0 3 * * *", spec: Object | None = None, **options: Any) -> Object:
    runs = {"spec": job(name, **options)["spec"]}
    return manifest("CronJob", name, spec={"schedule": schedule, "jobTemplate": runs, **(spec or {})})


def budget(name: str, **spec: Any) -> Object:
    """A budget for the app of that name, such as `budget("shop/web", minAvailable=2)`."""
    return manifest("PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": _short(name)}}, **spec})


def autoscaler(name: str, least: int, most: int) -> Object:
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": _short(name)}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return manifest("HorizontalPodAutoscaler", name, spec=spec)


def service(name: str, **spec: Any) -> Object:
    ports = [{"name": "http", "port": 80, "targetPort": "http"}]
    return manifest("Service", name, spec={"selector": {"app": _short(name)}, "ports": ports, **spec})


def ingress(name: str, host: str, path: str = "/", **spec: Any) -> Object:
    backend = {"service": {"name": _short(name), "port": {"name": "http"}}}
    rule = {"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}}
    return manifest("Ingress", name, spec={"rules": [rule], **spec})


def cinder_claim(name: str, volume_id: str, size: str = "1Gi") -> list[Object]:
    """A claim, and a persistent volume of the same name that stands for a Cinder volume."""
    shape = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    held = {"capacity": {"storage": size}, "csi": {"driver": DRIVER, "volumeHandle": volume_id}}
    asked = {"volumeName": _short(name), "resources": {"requests": {"storage": size}}}
    return [
        manifest("PersistentVolume", _short(name), spec=shape | held),
        manifest("PersistentVolumeClaim", name, spec=shape | asked),
    ]


def shop(volume_id: str | None = None) -> list[Object]:
    """The namespace `shop`: web (3, of which 2 must stay), flaky (crashing), agent (on each node) and perhaps db."""
    objects = [deployment("shop/web", 3), deployment("shop/flaky", state="crash"), daemon_set("shop/agent")]
    objects.append(budget("shop/web", minAvailable=2))
    for app in ("web", "flaky"):
        objects += [service(f"shop/{app}"), ingress(f"shop/{app}", f"{app}.shop.example")]
    if volume_id:
        objects += [*cinder_claim("shop/db-data", volume_id), stateful_set("shop/db", claim="db-data")]
    return objects


def least_rights(act: bool = True, without: Sequence[str] = ()) -> list[Object]:
    """The rules of the ClusterRoles that we ship, less those for some resources, such as `ingresses` or `pods/log`."""
    return [
        {"apiGroups": list(rule["apiGroups"]), "resources": [resource], "verbs": list(rule["verbs"])}
        for rule in _shipped_rules(act)
        for resource in rule["resources"]
        if resource not in without
    ]


@cache
def _shipped_rules(act: bool) -> list[Object]:
    shipped = yaml.safe_load_all(rights.manifests(acting=act))
    return [rule for each in shipped if each["kind"] == "ClusterRole" for rule in each["rules"]]


def _short(name: str) -> str:
    return name.rpartition("/")[2]


def _workload(kind: str, name: str, spec: Object, options: Object) -> Object:
    runs = {"selector": {"matchLabels": {"app": _short(name)}}, "template": template(_short(name), **options)}
    return manifest(kind, name, spec=runs | spec)
