"""The API server: from a request to its reply."""

import json
import re
from collections.abc import Callable

from providers.simulator.kubernetes import budgets, reports
from providers.simulator.kubernetes.access import ANONYMOUS, Access, Right
from providers.simulator.kubernetes.kinds import KINDS, Kind, Object, merged, name_of
from providers.simulator.kubernetes.kubelets import Kubelets
from providers.simulator.kubernetes.reading import Reading
from providers.simulator.kubernetes.refusals import Refusal, about, check_preconditions, not_found
from providers.simulator.kubernetes.store import Store
from providers.simulator.server import Reply, Request, json_reply

_PATH = re.compile(r"/apis?/((?:[^/]+/)?v\d)(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+)(?:/([a-z]+))?)?")
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_PATCHES = ("application/merge-patch+json", "application/strategic-merge-patch+json")
_VERSION = {"major": "1", "minor": "34", "gitVersion": reports.VERSION, "platform": "linux/amd64"}
_NO_SUCH_PATH = "the server could not find the requested resource"


class Api:
    def __init__(self, store: Store, kubelets: Kubelets, advance: Callable[[], None]) -> None:
        self.store, self.kubelets = store, kubelets
        self.access, self.reading = Access(store), Reading(store, advance)

    def answer(self, request: Request, user: str | None = None) -> Reply:
        try:
            return self._route(request, user or self.access.user_of(request.headers.get("Authorization", "")))
        except Refusal as refusal:
            return refusal.reply
        except json.JSONDecodeError as error:
            return Refusal(400, f"the body is not JSON: {error}").reply

    def _route(self, request: Request, user: str) -> Reply:
        if not re.search(r"json|\*/\*", request.headers.get("Accept") or "*/*"):
            raise Refusal(406, "only the following media types are accepted: application/json, application/yaml")
        if request.path == "/version":
            return json_reply(_VERSION)
        if request.path in ("/readyz", "/livez", "/healthz"):
            return Reply(200, b"ok", {"Content-Type": "text/plain; charset=utf-8"})
        if request.path == _REVIEWS and user != ANONYMOUS:
            spec = request.json()["spec"]
            review = {"kind": "SelfSubjectAccessReview", "apiVersion": "authorization.k8s.io/v1", "metadata": {}}
            status = self.access.review(user, spec.get("resourceAttributes", {}))
            return json_reply(review | {"spec": spec, "status": status}, 201)
        if request.path == _WHO_AM_I and user != ANONYMOUS:
            review = {"kind": "SelfSubjectReview", "apiVersion": "authentication.k8s.io/v1", "metadata": {}}
            return json_reply(review | {"status": {"userInfo": {"username": user}}}, 201)
        found = _PATH.fullmatch(request.path)
        version, namespace, plural, name, part = found.groups("") if found else [""] * 5
        if not (kind := KINDS.get(plural)) or kind.api_version != version:
            if user == ANONYMOUS:
                raise Refusal(403, f'forbidden: User "{user}" cannot {_VERBS[request.method]} path "{request.path}"')
            raise Refusal(404, _NO_SUCH_PATH)
        verb = _VERBS[request.method]
        if verb == "get" and not name:
            verb = "watch" if request.query.get("watch") in ("1", "true") else "list"
        whole_name = f"{namespace}/{name}" if kind.namespaced else name
        self.access.require(user, Right(verb, kind.group, f"{plural}/{part}".rstrip("/")), whole_name)
        if verb == "list":
            return json_reply(self.reading.page(kind, namespace, request.query))
        if verb == "watch":
            return Reply(200, self.reading.watch(kind, namespace, request.query), {"Content-Type": "application/json"})
        if verb == "create" and not name:
            return json_reply(self._create(kind, namespace, request.json()), 201)
        if not (current := self.store.find(plural, whole_name)):
            raise not_found(kind, name)
        return self._act(request, verb, kind, current, part)

    def _act(self, request: Request, verb: str, kind: Kind, current: Object, part: str) -> Reply:
        body, dry = request.json() or {}, "dryRun" in request.query
        if verb == "patch" and request.headers.get("Content-Type") not in _PATCHES:
            raise Refusal(415, f"the body of the request was in an unknown format - accepted: {', '.join(_PATCHES)}")
        match verb, kind.plural, part:
            case "get", _, "" | "status":
                return json_reply(current)
            case "patch" | "update", _, "" | "status":
                return json_reply(self._change(kind, current, body, verb == "update", part == "status", dry))
            case "delete", _, "":
                check_preconditions(kind, current, body.get("preconditions", {}))
                grace = body.get("gracePeriodSeconds", request.query.get("gracePeriodSeconds"))
                if not dry:
                    self.store.remove(kind.plural, current, force=grace in (0, "0"))
                return json_reply(self.store.find(kind.plural, name_of(current)) or current)
            case "get" | "patch" | "update", "deployments" | "statefulsets" | "replicasets", "scale":
                return json_reply(self._scale(kind, current, body, dry))
            case "create", "pods", "eviction":
                options = body.get("deleteOptions") or {}
                budgets.evict(self.store, current, options.get("preconditions", {}), dry or "dryRun" in options)
                done = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}
                return json_reply(done, 201)
            case "get", "pods", "log":
                return self.kubelets.log(current, request.query)
            case "create", "serviceaccounts", "token":
                return json_reply({"kind": "TokenRequest", **body, "status": self.access.issue(current)}, 201)
        raise Refusal(404, _NO_SUCH_PATH)

    def _create(self, kind: Kind, namespace: str, given: Object) -> Object:
        if kind.namespaced:
            if not self.store.find("namespaces", namespace):
                raise not_found(KINDS["namespaces"], namespace)
            given = given | {"metadata": given["metadata"] | {"namespace": namespace}}
        if "name" in given["metadata"] and self.store.find(kind.plural, name_of(given)):
            raise about(kind, name_of(given), 409, "{} already exists", "AlreadyExists")
        return self.store.create(kind.plural, given)

    def _change(self, kind: Kind, current: Object, body: Object, whole: bool, status: bool, dry: bool) -> Object:
        """A status is changed only through its own path, and nothing else is changed there."""
        check_preconditions(kind, current, body.get("metadata", {}))
        new: Object = body if whole else merged(current, body)
        if status:
            new = current | {"status": new["status"]}
        else:
            own = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp")
            new = merged(new, {"metadata": {key: current["metadata"].get(key) for key in own}})
            new |= {key: current[key] for key in ("kind", "apiVersion", "status") if key in current}
        if kind.plural == "nodes":  # Go leaves out what is false or empty
            new |= {"spec": {key: value for key, value in new["spec"].items() if value}}
            taints = [(taint["key"], taint["effect"]) for taint in new["spec"].get("taints", ())]
            if len(set(taints)) < len(taints):
                raise about(kind, name_of(new), 422, "{} is invalid: taints must be unique by key and effect pair")
        return new if dry else self.store.replace(kind.plural, new)

    def _scale(self, kind: Kind, workload: Object, body: Object, dry: bool) -> Object:
        check_preconditions(kind, workload, body.get("metadata", {}))
        wanted, name = body.get("spec", {}).get("replicas", workload["spec"]["replicas"]), workload["metadata"]["name"]
        if wanted < 0:
            why = f"Invalid value: {wanted}: must be greater than or equal to 0"
            causes = [{"reason": "FieldValueInvalid", "message": why, "field": "spec.replicas"}]
            message = f'Scale.autoscaling "{name}" is invalid: spec.replicas: {why}'
            raise Refusal(422, message, name=name, group="autoscaling", kind="Scale", causes=causes)
        if not dry:
            workload = self.store.update(kind.plural, workload, {"spec": {"replicas": wanted}})
        shown = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
        selector = ",".join(map("=".join, workload["spec"]["selector"].get("matchLabels", {}).items()))
        return {
            "kind": "Scale",
            "apiVersion": "autoscaling/v1",
            "metadata": {key: workload["metadata"][key] for key in shown},
            "spec": {"replicas": wanted} if wanted else {},
            "status": {"replicas": workload["status"].get("replicas", 0), "selector": selector},
        }
