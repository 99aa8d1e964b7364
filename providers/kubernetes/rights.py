"""The rights that the console needs, what is lost without each, and which of them a login lacks."""

from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files

import msgspec

from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Uncertain
from providers.net.deadline import race

_READ = ("get", "list", "watch")


@dataclass(frozen=True)
class Right:
    group: str
    resource: str
    """With its subresource, as in `pods/log`."""
    verbs: tuple[str, ...]
    loss: str
    """A sentence that says what cannot be done without it."""

    def __str__(self) -> str:
        return f"{', '.join(self.verbs)} {self.resource}"


READING = (
    Right("", "nodes", _READ, "Nodes are unknown, so none can be joined to its server, drained or recovered."),
    Right("", "pods", _READ, "Pods are unknown, so no app's health is known and no node can be drained."),
    Right("", "namespaces", _READ, "Namespaces are known only by what is in them."),
    Right("apps", "deployments", _READ, "Deployments are unknown, with how many pods they want."),
    Right("apps", "replicasets", _READ, "Pods cannot be traced with certainty to their Deployments."),
    Right("apps", "statefulsets", _READ, "StatefulSets are unknown, with how many pods they want."),
    Right("apps", "daemonsets", _READ, "DaemonSets are unknown, with how many pods they want."),
    Right("batch", "jobs", _READ, "Jobs are unknown, and pods cannot be traced to their CronJobs."),
    Right("batch", "cronjobs", _READ, "CronJobs are unknown."),
    Right("policy", "poddisruptionbudgets", _READ, "Budgets are unknown, though Kubernetes still enforces them."),
    Right("autoscaling", "horizontalpodautoscalers", _READ, "Nothing warns that an autoscaler would undo a scale."),
    Right("", "persistentvolumeclaims", _READ, "Pods cannot be traced to their Cinder volumes."),
    Right("", "persistentvolumes", _READ, "Claims cannot be traced to their Cinder volumes."),
    Right("storage.k8s.io", "volumeattachments", _READ, "Where the driver has attached each volume is unknown."),
    Right("networking.k8s.io", "ingresses", _READ, "Routes are unknown."),
    Right("", "services", _READ, "Routes cannot be traced to their Services."),
    Right("discovery.k8s.io", "endpointslices", _READ, "Which pods serve a route is unknown."),
    Right("", "pods/log", ("get",), "Logs cannot be shown."),
)
ACTING = (
    Right("", "nodes", ("patch",), "No node can be cordoned, uncordoned, drained or recovered."),
    Right("", "pods/eviction", ("create",), "No pod can be evicted, so no node can be drained."),
    Right("apps", "deployments/scale", ("patch",), "Deployments cannot be scaled."),
    Right("apps", "statefulsets/scale", ("patch",), "StatefulSets cannot be scaled."),
    Right("apps", "deployments", ("patch",), "Deployments cannot be restarted."),
    Right("apps", "statefulsets", ("patch",), "StatefulSets cannot be restarted."),
    Right("apps", "daemonsets", ("patch",), "DaemonSets cannot be restarted."),
)
_PARTIAL_LOSSES = {
    "watch": "Their changes show only with the next poll.",
    "get": "An action that looks at one of them afresh fails.",
}


class _Verdict(msgspec.Struct):
    allowed: bool


class _Review(msgspec.Struct):
    status: _Verdict


def manifests(*, acting: bool) -> str:
    """For `kubectl apply`: an account, its token, and the rights to read and perhaps to act."""
    names = ["reading", "acting"] if acting else ["reading"]
    return "---\n".join((files("providers.kubernetes") / "rbac" / f"{name}.yaml").read_text() for name in names)


def is_allowed(client: KubernetesClient, verb: str, group: str, resource: str) -> bool:
    """Whether the login may do this in every namespace. Any login may ask, and nothing is stored."""
    resource, _, subresource = resource.partition("/")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    }
    reply = client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body=review, limit=2**20)
    try:
        return msgspec.json.decode(reply, type=_Review).status.allowed
    except (ValueError, RecursionError):
        raise Uncertain("what answers there is not a Kubernetes API server") from None


def missing_rights(client: KubernetesClient, rights: tuple[Right, ...]) -> list[Right]:
    """Those that the login lacks, each with only the verbs that it lacks."""
    seconds = client.connection.timeout
    answers = dict(race(partial(_lacking_verbs, client), rights, seconds))
    missing = []
    for right in rights:
        verbs = answers.get(right, Uncertain(f"the API server did not list the login's rights within {seconds:g} s"))
        if isinstance(verbs, Exception):
            raise verbs
        if verbs:
            is_whole = verbs == right.verbs or "list" in verbs
            loss = right.loss if is_whole else " ".join(_PARTIAL_LOSSES[verb] for verb in verbs)
            missing.append(replace(right, verbs=verbs, loss=loss))
    return missing


def _lacking_verbs(client: KubernetesClient, right: Right) -> tuple[str, ...]:
    return tuple(verb for verb in right.verbs if not is_allowed(client, verb, right.group, right.resource))
