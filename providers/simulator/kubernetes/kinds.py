"""The kinds of object that the simulated API server holds, and where each is served."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Object = dict[str, Any]
"""An object of Kubernetes, as its JSON."""


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    group: str = ""
    namespaced: bool = True
    version: str = "v1"

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")

    @property
    def title(self) -> str:
        """As messages name it: `pods`, or `deployments.apps`."""
        return f"{self.plural}.{self.group}".rstrip(".")

    def path(self, name: str = "") -> str:
        """The path of NAME or NAMESPACE/NAME, of the list in `NAMESPACE/`, or with no name of the whole list."""
        namespace, _, rest = name.partition("/") if self.namespaced else ("", "", name)
        within = f"/namespaces/{namespace}" if namespace else ""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}{within}/{self.plural}/{rest}".rstrip("/")


KINDS = {
    kind.plural: kind
    for kind in (
        Kind("Namespace", "namespaces", namespaced=False),
        Kind("Node", "nodes", namespaced=False),
        Kind("CronJob", "cronjobs", "batch"),
        Kind("Job", "jobs", "batch"),
        Kind("HorizontalPodAutoscaler", "horizontalpodautoscalers", "autoscaling", version="v2"),
        Kind("Deployment", "deployments", "apps"),
        Kind("ReplicaSet", "replicasets", "apps"),
        Kind("StatefulSet", "statefulsets", "apps"),
        Kind("DaemonSet", "daemonsets", "apps"),
        Kind("Pod", "pods"),
        Kind("PodDisruptionBudget", "poddisruptionbudgets", "policy"),
        Kind("Ingress", "ingresses", "networking.k8s.io"),
        Kind("Service", "services"),
        Kind("EndpointSlice", "endpointslices", "discovery.k8s.io"),
        Kind("PersistentVolumeClaim", "persistentvolumeclaims"),
        Kind("PersistentVolume", "persistentvolumes", namespaced=False),
        Kind("VolumeAttachment", "volumeattachments", "storage.k8s.io", namespaced=False),
        Kind("Event", "events"),
        Kind("ServiceAccount", "serviceaccounts"),
        Kind("Secret", "secrets"),
        Kind("ClusterRole", "clusterroles", "rbac.authorization.k8s.io", namespaced=False),
        Kind("ClusterRoleBinding", "clusterrolebindings", "rbac.authorization.k8s.io", namespaced=False),
    )
}
BY_NAME = {kind.name: kind for kind in KINDS.values()}
SYSTEM_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")


def name_of(each: Object) -> str:
    """NAME, or NAMESPACE/NAME."""
    return f"{each['metadata'].get('namespace', '')}/{each['metadata']['name']}".lstrip("/")


def is_leaving(each: Object) -> bool:
    return "deletionTimestamp" in each["metadata"]


def condition(each: Object, kind: str) -> str:
    """True, False or Unknown, or blank if it has no such condition."""
    return next((c["status"] for c in each.get("status", {}).get("conditions", ()) if c["type"] == kind), "")


def has_ended(pod: Object) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_available(pod: Object) -> bool:
    return condition(pod, "Ready") == "True" and not is_leaving(pod)


def timestamp(seconds_from_now: float = 0) -> str:
    return datetime.fromtimestamp(datetime.now(UTC).timestamp() + seconds_from_now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def merged(old: Any, patch: Any) -> Any:
    """A JSON merge patch's result. It shares what did not change, and alters neither argument."""
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = merged(new.get(key), value)
    return new


def controller_of(each: Object) -> Object:
    """Its reference to the owner that controls it, or an empty one."""
    return next((owner for owner in each["metadata"].get("ownerReferences", ()) if owner.get("controller")), {})


def with_conditions(each: Object, *wanted: Object) -> list[Object]:
    """Its conditions with these among them. One that says nothing new keeps its times."""
    conditions = {old["type"]: old for old in each["status"].get("conditions", ())}
    for new in wanted:
        if not new.items() <= conditions.get(new["type"], {}).items():
            conditions[new["type"]] = new | {"lastTransitionTime": timestamp()}
    return list(conditions.values())
