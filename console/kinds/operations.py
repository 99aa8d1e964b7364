from datetime import datetime
from typing import Any

import msgspec

from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.belonging import cluster_filter
from console.kinds.filters import contains, present, time_range
from console.models.operations import Operation
from console.tones import work_word

PUBLIC_STEP_FIELDS = ("label", "state", "note", "started_at", "finished_at", "request_id")


def _steps(operation: Operation) -> list[dict[str, Any]]:
    return [
        {name: msgspec.to_builtins(getattr(step, name)) or None for name in PUBLIC_STEP_FIELDS}
        for step in operation.steps
    ]


OPERATIONS = Kind(
    "operations",
    Operation,
    fields=[
        Field("id", int),
        Field("kind", choices=lambda: Operation.Kind.values),
        Field("state"),
        Field("title"),
        Field("requested_by"),
        Field("created_at", datetime),
        Field("device", null=True),
        Field("error", null=True),
        Field("result", null=True),
        Field("advice", null=True),
        Field("reason", null=True),
        Field("cloud", path="cloud__name", null=True),
        Field("cluster", path="cluster__name", null=True),
        Field("volume", path="volume__name", null=True),
        Field("volume_id", path="volume__volume_id", null=True),
        Field("snapshot", path="snapshot__name", null=True),
        Field("snapshot_id", path="snapshot__snapshot_id", null=True),
        Field("node", path="node__name", null=True),
        Field("source", path="source__name", null=True),
        Field("target", path="target__name", null=True),
        Field("request_id", null=True),
        Field("parent", int, "parent_id", null=True),
        Field("batch", null=True),
        Field("cancellable", bool, get=lambda operation: operation.cancellable),
        Field("resolved_by", null=True),
        Field("finished_at", datetime, null=True),
        Field("step", null=True),
        Field("steps", list, get=_steps),
        Field("views", dict),
        Field("app", path="app__name", null=True),
        Field("app_id", int, null=True),
        Field("only_watches", bool, get=lambda operation: operation.only_watches),
    ],
    filters=[
        contains("q", "title", "reason", "request_id"),
        cluster_filter(Operation, "Those on its apps, nodes, servers and volumes"),
        present("finished", "finished_at"),
        *time_range("after", "before", "created_at"),
    ],
    order=["-pk"],
    search=Search(("request_id",), lambda operation: (work_word(operation.state), operation.request_id), rank=70),
    menu=MenuEntry("", "Operations", 30),
)
