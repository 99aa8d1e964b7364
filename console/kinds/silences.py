from datetime import datetime

from django.db.models import Q

from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.filters import Filter, contains, follow
from console.kinds.finding_rule import known_kinds
from console.models.silences import Silence

SILENCES = Kind(
    "silences",
    Silence,
    fields=[
        Field("id", int),
        Field("cluster", path="cluster__name", null=True),
        Field("kind", null=True, choices=lambda: sorted(known_kinds())),
        Field("node", path="node__name", null=True),
        Field("app", path="app__name", null=True),
        Field("ends_at", datetime),
        Field("reason"),
        Field("author"),
        Field("cloud", path="cloud__name", null=True),
        Field("hold", bool),
        Field("created_at", datetime),
        Field("ended_by", null=True),
        Field("gone_at", datetime, null=True),
    ],
    filters=[
        contains("q", "reason", "author", "kind", "node__name", "app__name"),
        Filter(
            "cluster",
            lambda name: Q(cluster__name=name) | Q(cluster=None),
            lambda row, name: follow(row, "cluster__name") in (name, None),
            help="Those that name it, and those that name no cluster and so may cover its findings too.",
        ),
    ],
    order=["-pk"],
    search=Search(
        ("reason",), lambda silence: (silence.state, silence.reason), source="cluster", rank=69, order=("-pk",)
    ),
    menu=MenuEntry("", "Silences", 25),
)
