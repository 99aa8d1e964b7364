"""`/api/` and below: the groups, versions, resources and verbs that are served."""

from collections import defaultdict
from typing import Any

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request

from console.api import custom, switches
from console.api.access import require
from console.api.base import ApiView, reply, unknown_path
from console.api.describing import describe, type_name
from console.api.switches import CORE, STATUS
from console.api.views import all_endpoints, path_of
from console.models.resources import ResourceType
from console.models.users import Role

TAG = "discovery"


class ServedAction(serializers.Serializer[None]):
    name = serializers.CharField()
    method = serializers.CharField()
    path = serializers.CharField()
    role = serializers.CharField()


class ServedResource(serializers.Serializer[None]):
    name = serializers.CharField()
    kind = serializers.CharField()
    path = serializers.CharField()
    verbs = serializers.ListField(child=serializers.CharField())
    actions = ServedAction(many=True)


class ServedVersion(serializers.Serializer[None]):
    version = serializers.CharField()
    path = serializers.CharField()
    resources = ServedResource(many=True)


class ServedGroup(serializers.Serializer[None]):
    name = serializers.CharField()
    preferred_version = serializers.CharField()
    versions = ServedVersion(many=True)


class Discovery(serializers.Serializer[None]):
    groups = ServedGroup(many=True)


def served_groups() -> dict[str, dict[str, Any]]:
    """The API groups by name, each with its enabled resources. A group with none enabled is left out."""
    resources: dict[str, list[dict[str, Any]]] = defaultdict(list)
    resources[CORE] = _core_resources()
    for type_ in ResourceType.objects.defer("schema_text").order_by("group", "plural"):
        resources[type_.group].append(_resource(type_.plural, type_.kind, type_.api_path, custom.VERBS))
    groups = {}
    for name, known in resources.items():
        if served := [resource for resource in known if switches.enabled(name, resource["name"])]:
            version = {"version": "v1", "path": "/api/v1/" if name == CORE else f"/api/{name}/v1/", "resources": served}
            groups[name] = {"name": name, "preferred_version": "v1", "versions": [version]}
    return groups


def _core_resources() -> list[dict[str, Any]]:
    found = {STATUS: _resource(STATUS, "Component", f"/api/v1/{STATUS}/", ["list", "get"])}
    found |= {name: _resource(name, type_name(name), f"/api/v1/{name}/", ["get"]) for name in switches.DOCUMENTS}
    for endpoint in all_endpoints():
        name = endpoint.kind.name
        resource = found.setdefault(name, _resource(name, type_name(name), f"/api/v1/{name}/", []))
        if endpoint.suffix:
            path = "/" + path_of(endpoint).replace("<int:", "{").replace("<str:", "{").replace(">", "}")
            resource["actions"].append(
                {"name": endpoint.verb, "method": endpoint.method, "path": path, "role": endpoint.role}
            )
        else:
            resource["verbs"] += ["list", "watch"] if endpoint.verb == "list" else [endpoint.verb]
    return [found[name] for name in sorted(found)]


def _resource(name: str, kind: str, path: str, verbs: list[str]) -> dict[str, Any]:
    return {"name": name, "kind": kind, "path": path, "verbs": verbs, "actions": []}


class _DiscoveryView(ApiView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request)
        require(self.token, Role.VIEWER)

    def group(self, name: str) -> dict[str, Any]:
        if group := served_groups().get(name):
            return group
        raise unknown_path(self.request)


class Root(_DiscoveryView):
    @describe("discover", TAG, "Every group, version, resource and verb.", Role.VIEWER, {200: Discovery})
    def get(self, request: Request) -> HttpResponse:
        return reply({"groups": list(served_groups().values())})


class CoreVersion(_DiscoveryView):
    @describe("discover_core", TAG, "The built-in resources.", Role.VIEWER, {200: ServedVersion})
    def get(self, request: Request) -> HttpResponse:
        return reply(self.group(CORE)["versions"][0])


class Group(_DiscoveryView):
    @describe("discover_group", TAG, "One custom group.", Role.VIEWER, {200: ServedGroup})
    def get(self, request: Request, group: str) -> HttpResponse:
        return reply(self.group(group))


class GroupVersion(_DiscoveryView):
    @describe("discover_group_version", TAG, "A custom group's resources.", Role.VIEWER, {200: ServedVersion})
    def get(self, request: Request, group: str) -> HttpResponse:
        return reply(self.group(group)["versions"][0])
