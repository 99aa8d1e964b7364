from datetime import datetime
from typing import Any

from django.db.models import Q

from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.filters import Filter, contains
from console.models.routes import Member, Route


def _members(members: list[Member], *details: str) -> list[dict[str, Any]]:
    return [
        {"task": member.task_pk or None}
        | {name: getattr(member, name) for name in ("task_id", "node", "healthy", *details)}
        | ({"agent_state": member.agent_state} if member.agent_state else {})
        for member in members
    ]


ROUTES = Kind(
    "routes",
    Route,
    fields=[
        Field("cluster", path="cluster__name"),
        Field("name"),
        Field("rule", null=True),
        Field("state"),
        Field("backend_count", int),
        Field("left_out_count", int),
        Field("priority", int, null=True),
        Field("state_since", datetime),
        Field("id", int),
        Field("app"),
        Field("segment", null=True),
        Field("router"),
        Field("hosts", list, get=lambda route: route.hosts.split()),
        Field("entry_points", list),
        Field("pass_host_header", bool),
        Field("middlewares", list),
        Field("pool", null=True),
        Field("backends", list, get=lambda route: _members(route.serving_members, "url", "weight")),
        Field("left_out", list, get=lambda route: _members(route.left_out_members, "reason", "sentence")),
        Field("faulty", bool),
        Field("problems", list),
        Field("disputed", list),
        Field("clashes", list),
        Field("doubtful_count", int),
        Field("frameworks", list, get=lambda route: [{"id": pk, "name": name} for pk, name in route.frameworks]),
        Field("origin"),
        Field("ingress", null=True),
        Field("service", null=True),
        Field("service_port", null=True),
        Field("gone_at", datetime, null=True),
    ],
    filters=[
        contains("q", "name", "rule", "router"),
        Filter(
            "host",
            lambda host: Q(hosts__contains=f" {host} "),
            lambda route, host: f" {host} " in route.hosts,
            lambda text: text.strip().lower(),
            "A host that the rule names.",
        ),
    ],
    order=["name"],
    prefetch=["shared_pool"],
    search=Search(("name", "router", "hosts"), lambda route: (route.condition, route.rule), source="cluster"),
    menu=MenuEntry("Workload", "Routes", 10),
)
