from datetime import datetime

from console.kinds.base import VERSION, Field, Kind, MenuEntry
from console.kinds.filters import contains
from console.models.notifications import Channel, Delivery

CHANNELS = Kind(
    "channels",
    Channel,
    fields=[
        Field("name"),
        Field("service"),
        Field("state", get=lambda channel: channel.state),
        Field("findings"),
        Field("operations", bool),
        Field("enabled", bool),
        Field("last_sent_at", datetime, null=True),
        Field("last_error", null=True, get=lambda channel: channel.problem or None),
        Field("id", int),
        VERSION,
        Field("clusters", list, get=lambda channel: channel.shown_clusters),
        Field("clouds", list, get=lambda channel: channel.shown_clouds),
        Field("kinds", list),
        Field("send_resolved", bool),
        Field("fold_effects", bool),
    ],
    filters=[contains("q", "name", "service")],
    order=["name"],
    prefetch=["clusters", "clouds"],
    role="admin",
    menu=MenuEntry("Admin", "Notifications", 20),
)

DELIVERIES = Kind(
    "deliveries",
    Delivery,
    fields=[
        Field("id", int),
        Field("channel", path="channel__name"),
        Field("at", datetime),
        Field("title"),
        Field("error", null=True),
        Field("body"),
    ],
    filters=[contains("q", "title", "body")],
    order=["-pk"],
    role="admin",
)
