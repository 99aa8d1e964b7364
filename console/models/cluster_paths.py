"""The paths that lead to the clusters of a row that names none itself."""

from django.db.models import Model

from console.models.clouds import Server, Volume
from console.models.findings import Finding
from console.models.operations import Operation
from console.models.snapshots import Snapshot

_OF_VOLUME = ("mounts__app__cluster", "attachments__server__node__cluster")
USED_THROUGH: dict[type[Model], tuple[str, ...]] = {
    Server: ("node__cluster",),
    Volume: _OF_VOLUME,
    Snapshot: tuple(f"volume__{path}" for path in _OF_VOLUME),
    Operation: (
        "node__cluster",
        "target__node__cluster",
        *(f"{link}__{path}" for link in ("volume", "snapshot__volume") for path in _OF_VOLUME),
    ),
    Finding: ("node__cluster",),
}
