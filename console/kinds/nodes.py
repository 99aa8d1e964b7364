from collections.abc import Callable
from datetime import datetime

from django.db.models import Q
from django.db.models.expressions import RawSQL

from console.kinds import filters
from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.filters import Filter
from console.models.nodes import Node
from providers.net.hostnames import name_matcher, node_name

SOURCES = {
    "mesos": Q(from_mesos=True, cluster__kubernetes_url=""),
    "kubernetes": Q(from_mesos=True, cluster__kubernetes_url__gt=""),
    "cloud": Q(from_cloud=True),
    "static": ~Q(static_name=""),
    "registration": ~Q(registered_name=""),
}


def _sources(node: Node) -> list[str]:
    """`from_mesos` is set for a node of either scheduler."""
    return [node.cluster.scheduler if each == "mesos" and node.cluster.has_scheduler else each for each in node.sources]


def _parse_source(text: str) -> str:
    if text not in SOURCES:
        raise ValueError(f"one of {', '.join(SOURCES)}")
    return text


def _names_that(match: Callable[[str], bool]) -> Q:
    """A condition for the nodes whose name passes `match`.

    Names are matched in Python, because the databases' own regular expressions can be made to run for ever.
    """
    keys = [pk for pk, name in Node.objects.values_list("pk", "name") if match(name)]
    # Written out, since there can be more keys than a statement may have parameters.
    return Q(pk__in=RawSQL(",".join(f"{pk:d}" for pk in keys or [0]), []))


def _by_short_or_full_name(text: str, is_address: bool) -> Q:
    return Q() if is_address else Q(name=text.partition(".")[0].lower()) | Q(name__istartswith=f"{text}.")


NODES = Kind(
    "nodes",
    Node,
    [
        Field("id", int),
        Field("cluster", path="cluster__name"),
        Field("name"),
        Field("address", null=True),
        Field("ready"),
        Field("agent_state", null=True),
        Field("server", path="server__name", null=True),
        Field("has_kubelet", bool),
        Field("ready_reason"),
        Field("ready_since", datetime, null=True),
        Field("external_address", null=True),
        Field("zone", null=True),
        Field("cpus", float),
        Field("mem", float),
        Field("sources", list, get=_sources),
        Field("server_id", path="server__server_id", null=True),
        Field("server_status", path="server__status", null=True),
        Field("match", null=True),
        Field("match_reason", null=True),
        Field("match_doubt", null=True),
        Field("heartbeat_at", datetime, null=True),
        Field("created_at", datetime),
        Field("gone_at", datetime, null=True),
        Field("gone_reason", null=True),
    ],
    [
        filters.contains("q", "name", "address", "external_address", "server__name"),
        filters.equals("name", "name", node_name),
        filters.equals("ready", "ready", str.lower),
        filters.present("has_server", "server"),
        Filter(
            "pattern",
            _names_that,
            lambda node, match: bool(match(node.name)),
            name_matcher,
            "A regular expression (RE2) that the whole name must match.",
        ),
        Filter(
            "source",
            SOURCES.__getitem__,
            lambda node, source: source in _sources(node),
            _parse_source,
            "Where it comes from: mesos, kubernetes, cloud, static or registration.",
        ),
    ],
    order=("name",),
    search=Search(
        ("name",),
        lambda node: (node.cluster.words.state(node.condition), node.address),
        addresses=("address", "external_address"),
        source="cluster",
        also=_by_short_or_full_name,
        rank=20,
    ),
    menu=MenuEntry("Machines", "Nodes", 10),
)
