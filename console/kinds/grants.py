from datetime import datetime

from console.kinds.base import Field, Kind, MenuEntry
from console.kinds.filters import contains
from console.models.grants import StoredGrant

GRANTS = Kind(
    "grants",
    StoredGrant,
    fields=[
        Field("id", int),
        Field("user", path="user__username", null=True),
        Field("group", null=True),
        Field("role"),
        Field("cluster", path="cluster__name", null=True),
        Field("cloud", path="cloud__name", null=True),
        Field("granted_by"),
        Field("created_at", datetime),
    ],
    filters=[contains("q", "user__username", "group", "cluster__name", "cloud__name")],
    role="admin",
    menu=MenuEntry("Admin", "Grants", 11),
)
