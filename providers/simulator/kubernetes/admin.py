"""What an administrator can do to a cluster through its API alone, and so to a simulated and a real one alike."""

import abc
import base64
import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.kinds import BY_NAME, KINDS, Object, condition, is_available, name_of
from providers.simulator.kubernetes.reports import STATE

T = TypeVar("T")
_ACCOUNTS = itertools.count(1)


class AdminError(OSError):
    """The API server refused."""


class Admin(abc.ABC):
    """Kinds are named in the plural, such as `pods`, and objects as NAME or NAMESPACE/NAME."""

    url: str
    ca_pem: str

    @abc.abstractmethod
    def send(self, method: str, path: str, body: object = None, token: str | None = None) -> tuple[int, Any]:
        """A reply's status and its JSON or text, as the admin or the holder of a token. A PATCH is a merge patch."""

    @abc.abstractmethod
    def wait(self, what: str, check: Callable[[], T]) -> T:
        """Let the cluster work until `check` gives something true, and return that."""

    @abc.abstractmethod
    def stop_kubelet(self, node: str) -> None:
        """Cut a node off, and return once it is `Ready=Unknown`. Its server runs on."""

    @abc.abstractmethod
    def start_kubelet(self, node: str) -> None: ...

    def call(self, method: str, path: str, body: object = None, allow: Sequence[int] = ()) -> Any:
        """The reply, or None for a refusal that is allowed."""
        status, reply = self.send(method, path, body)
        if status >= 300 and status not in allow:
            raise AdminError(f"{method} {path}: {status} {str(reply)[:600]}")
        return None if status >= 300 else reply

    def apply(self, *objects: Object) -> None:
        """Create each, and its namespace if need be, or else merge it into what is there."""
        for each in objects:
            kind, namespace = BY_NAME[each["kind"]], each["metadata"].get("namespace", "")
            if namespace and not self.get("namespaces", namespace):
                self.apply(manifests.manifest("Namespace", namespace))
            if self.call("POST", kind.path(namespace), each, allow=[409]) is None:
                self.patch(kind.plural, name_of(each), each)
            elif kind.name == "Namespace":  # no pod is admitted until its account is there
                self.apply(manifests.manifest("ServiceAccount", f"{name_of(each)}/default"))

    def get(self, plural: str, name: str) -> Any:
        return self.call("GET", KINDS[plural].path(name), allow=[404])

    def items(self, plural: str, namespace: str = "") -> list[Object]:
        return list(self.call("GET", KINDS[plural].path(namespace))["items"])

    def patch(self, plural: str, name: str, change: Object) -> Any:
        """`name` may end in a subresource, such as `/scale`."""
        return self.call("PATCH", KINDS[plural].path(name), change)

    def delete(self, plural: str, name: str, force: bool = False) -> None:
        options = {"propagationPolicy": "Background"} | ({"gracePeriodSeconds": 0} if force else {})
        self.call("DELETE", KINDS[plural].path(name), options, allow=[404])

    def pods(self, app: str) -> list[Object]:
        """Those of NAMESPACE/APP, by the label `app`."""
        namespace, _, name = app.partition("/")
        return [pod for pod in self.items("pods", namespace) if pod["metadata"].get("labels", {}).get("app") == name]

    def ready(self, app: str) -> int:
        return sum(map(is_available, self.pods(app)))

    def set_state(self, pod: str, state: str) -> None:
        """Tell its kubelet how a pod fares from now on: see `reports.STATE`."""
        self.patch("pods", pod, {"metadata": {"annotations": {STATE: state or None}}})

    def node_readiness(self, node: str) -> str:
        return condition(self.get("nodes", node), "Ready")

    def seed(self, volume_id: str | None = None) -> None:
        """Apply `manifests.shop`, and wait until it runs."""
        self.apply(*manifests.shop(volume_id))
        wanted = 4 + len(self.items("nodes")) + bool(volume_id)

        def runs() -> bool:
            running = sum(pod["status"]["phase"] == "Running" for pod in self.items("pods", "shop"))
            counted: int = self.get("poddisruptionbudgets", "shop/web")["status"]["currentHealthy"]
            return (running, counted) == (wanted, 3)

        self.wait("the shop's pods", runs)

    def token(self, rules: Sequence[Object] | None = None) -> str:
        """The token of a new account with these rules, by default `manifests.least_rights()`."""
        name, rules = f"tester-{next(_ACCOUNTS)}", manifests.least_rights() if rules is None else rules
        role = {"apiGroup": KINDS["clusterroles"].group, "kind": "ClusterRole", "name": name}
        subject = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
        self.apply(
            manifests.manifest("ServiceAccount", f"default/{name}"),
            manifests.manifest("ClusterRole", name, rules=list(rules)),
            manifests.manifest("ClusterRoleBinding", name, roleRef=role, subjects=[subject]),
        )
        path = KINDS["serviceaccounts"].path(f"default/{name}/token")
        token = str(self.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"])
        for rule in rules[:1]:  # a real server takes a moment to learn of a binding
            resource, _, part = rule["resources"][0].partition("/")
            right = {"verb": rule["verbs"][0], "group": rule["apiGroups"][0], "resource": resource, "subresource": part}
            self.wait("the account's rights", lambda: self.may(token, **right))  # noqa: B023
        return token

    def may(self, token: str, **attributes: str) -> bool:
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        status, reply = self.send("POST", path, {"spec": {"resourceAttributes": attributes}}, token)
        return status == 201 and bool(reply["status"]["allowed"])

    def kubeconfig(self, token: str | None = None) -> str:
        """For the holder of a token, by default a new one."""
        return self.kubeconfig_of({"token": token or self.token()})

    def kubeconfig_of(self, user: Object) -> str:
        authority = {"certificate-authority-data": base64.b64encode(self.ca_pem.encode()).decode()}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": self.url} | (authority if self.ca_pem else {})}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "tester"}}],
            "users": [{"name": "tester", "user": user}],
        }
        return json.dumps(config, indent=2)
