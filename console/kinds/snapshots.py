from datetime import datetime

from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.belonging import cluster_filter
from console.kinds.filters import contains, present
from console.models.snapshots import Snapshot

SNAPSHOTS = Kind(
    "snapshots",
    Snapshot,
    fields=[
        Field("id", int),
        Field("cloud", path="cloud__name"),
        Field("snapshot_id"),
        Field("name"),
        Field("volume", path="volume__name", null=True),
        Field("status"),
        Field("size", int),
        Field("volume_id", path="volume_ref", null=True),
        Field("description", null=True),
        Field("status_since", datetime, null=True),
        Field("created_at", datetime, null=True),
        Field("missing_since", datetime, null=True),
        Field("gone_at", datetime, null=True),
    ],
    filters=[
        contains("q", "name", "snapshot_id", "description"),
        present("missing", "missing_since"),
        cluster_filter(Snapshot, "Those of its volumes"),
    ],
    order=["-created_at", "-pk"],
    search=Search(
        ("name", "snapshot_id"),
        lambda snapshot: (snapshot.status, f"{snapshot.size} GB · {snapshot.snapshot_id}"),
        source="cloud",
        rank=45,
    ),
    menu=MenuEntry("Machines", "Snapshots", 45),
)
