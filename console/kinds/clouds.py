from datetime import datetime

from django.db.models import Q

from console.kinds.base import VERSION, Field, Kind, MenuEntry, Search
from console.kinds.belonging import cluster_filter
from console.kinds.filters import Filter, contains, follow, lists, parse_flag, present
from console.models.clouds import Attachment, Cloud, Server, Volume
from console.models.locations import locate

CLOUDS = Kind(
    "clouds",
    Cloud,
    fields=[
        Field("id", int),
        Field("name"),
        Field("auth_url"),
        Field("region", null=True),
        Field("dialect", null=True),
        Field("paused", bool),
        Field("last_success", datetime, null=True),
        Field("last_error", null=True),
        Field("freshness", get=lambda cloud: cloud.freshness),
        Field("username", null=True),
        Field("user_id", null=True),
        Field("application_credential_id", null=True),
        Field("application_credential_name", null=True),
        Field("project_name", null=True),
        Field("project_id", null=True),
        Field("user_domain_name", null=True),
        Field("user_domain_id", null=True),
        Field("project_domain_name", null=True),
        Field("project_domain_id", null=True),
        Field("interface"),
        Field("verify_tls", bool),
        Field("interval", int),
        Field("timeout", float),
        Field("subnet_id", null=True),
        Field("create_monitor", bool),
        Field("monitor_delay", float, null=True),
        Field("monitor_timeout", float, null=True),
        Field("monitor_max_retries", int, null=True),
        Field("volume_types", list),
        Field("held", dict),
        Field("cross_zone_attach", bool, null=True),
        Field("volume_limit", int, null=True),
        Field("volume_zones", list, null=True),
        Field("extends_attached", bool, null=True),
        Field("quotas", dict),
        Field("quotas_error", null=True),
        Field("snapshots_error", null=True),
        VERSION,
    ],
    filters=[contains("q", "name", "auth_url", "region", "project_name")],
    order=["name"],
    search=Search(("name",), lambda cloud: (cloud.freshness, cloud.auth_url), rank=90),
    menu=MenuEntry("Set-up", "Clouds", 20),
)


def _has_node(server: Server) -> bool:
    return follow(server, "node") is not None and follow(server, "node__gone_at") is None


_LIVE_NODE = Q(node__isnull=False, node__gone_at=None)

SERVERS = Kind(
    "servers",
    Server,
    fields=[
        Field("id", int),
        Field("cloud", path="cloud__name"),
        Field("server_id"),
        Field("name"),
        Field("status"),
        Field("address", null=True),
        Field("node", path="node__name", null=True),
        Field("flavor", null=True),
        Field("region", path="cloud__catalog_region", null=True),
        Field("zone", null=True),
        Field("public_address", null=True),
        Field("addresses", list),
        Field("cpus", int, null=True),
        Field("mem", int, null=True),
        Field("disk", int, null=True),
        Field("task_state", null=True),
        Field("locked", bool),
        Field("fault", null=True),
        Field("status_since", datetime, null=True),
        Field("created_at", datetime, null=True),
        Field("missing_since", datetime, null=True),
        Field("gone_at", datetime, null=True),
    ],
    filters=[
        contains("q", "name", "server_id", "address", "public_address"),
        cluster_filter(Server, "Those of its nodes"),
        present("missing", "missing_since"),
        Filter(
            "has_node",
            lambda wanted: _LIVE_NODE if wanted else ~_LIVE_NODE,
            lambda server, wanted: _has_node(server) == wanted,
            parse_flag,
            "Whether it is a node of some cluster.",
        ),
    ],
    order=["name"],
    search=Search(
        ("name", "server_id"),
        lambda server: (server.status, f"{server.address} · {server.server_id}"),
        addresses=("address", "public_address"),
        source="cloud",
        also=lambda text, is_address: Q(addresses__fast_icontains=f'"{text}"') if is_address else Q(),
        rank=30,
    ),
    menu=MenuEntry("Machines", "Servers", 30),
)

_ATTACHED = Q(pk__in=Attachment.objects.values("volume")) | Q(status="in-use")
_HAS_APP = Q(apps__fast_icontains='"')

VOLUMES = Kind(
    "volumes",
    Volume,
    fields=[
        Field("id", int),
        Field("cloud", path="cloud__name"),
        Field("volume_id"),
        Field("name"),
        Field("size", int),
        Field("status"),
        Field("attachments", list, "attached_to"),
        Field("volume_type", null=True),
        Field("zone", null=True),
        Field("status_since", datetime, null=True),
        Field("description", null=True),
        Field("bootable", bool),
        Field("multiattach", bool),
        Field("encrypted", bool),
        Field("location", get=lambda volume: locate(volume).state),
        Field("other_holders", list),
        Field("created_at", datetime, null=True),
        Field("missing_since", datetime, null=True),
        Field("gone_at", datetime, null=True),
        Field("apps", list),
        Field("managed_by", null=True),
        Field("persistent_volume", null=True),
        Field("claim", null=True),
        Field("protected", bool),
    ],
    filters=[
        contains("q", "name", "volume_id", "description"),
        cluster_filter(Volume, "Those that its apps mount or its nodes hold"),
        lists("app", "apps", "The name of an app that mounts it, or last did."),
        Filter(
            "has_app",
            lambda wanted: _HAS_APP if wanted else ~_HAS_APP,
            lambda volume, wanted: bool(volume.apps) == wanted,
            parse_flag,
            "Whether any app mounts it, or last did.",
        ),
        present("missing", "missing_since"),
        Filter(
            "attached",
            lambda wanted: _ATTACHED if wanted else ~_ATTACHED,
            lambda volume, wanted: bool(volume.attached_to or volume.status == "in-use") == wanted,
            parse_flag,
            "Whether anything holds it.",
        ),
        Filter(
            "server_id",
            lambda server_id: Q(pk__in=Attachment.objects.filter(server_ref=server_id).values("volume")),
            lambda volume, server_id: any(held["server_id"] == server_id for held in volume.attached_to),
            help="The cloud's id of a server that holds it.",
        ),
    ],
    order=["name"],
    search=Search(
        ("name", "volume_id"),
        lambda volume: (volume.status, f"{volume.size} GB · {volume.volume_id}"),
        source="cloud",
        rank=40,
    ),
    menu=MenuEntry("Machines", "Volumes", 40),
)
