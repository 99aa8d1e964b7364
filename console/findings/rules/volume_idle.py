from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from console.kinds.finding_rule import Link, Problem, rule
from console.links import row_url
from console.models.clouds import Cloud
from console.models.findings import Severity

IDLE_AFTER = timedelta(days=14)
_DRIVEN = ("persistent_volume", "claim")


@rule(
    "volume_idle",
    Cloud,
    title="Idle volume",
    explanation=f"The volume has been attached to nothing for over {IDLE_AFTER.days} days, and is still paid for. "
    "Delete it, or acknowledge this with a note that says why it is kept.",
)
def volume_idle(cloud: Cloud) -> Iterator[Problem]:
    idle = cloud.volumes.filter(status="available", status_since__lt=timezone.now() - IDLE_AFTER, gone_at=None)
    with_snapshots = set(cloud.snapshots.filter(volume__in=idle, gone_at=None).values_list("volume", flat=True))
    for volume in idle.only("name", "volume_id", "size", "status_since", "cloud", "apps", "protected", *_DRIVEN):
        message = f"{volume} ({volume.size:,} GB) has been attached to nothing since {volume.status_since:%Y-%m-%d}."
        # The data of an app that is only stopped is not to be deleted at a click, and the others cannot be.
        action = (
            Link("Review", volume.get_absolute_url())
            if volume.apps or volume.protected or volume.persistent_volume or volume.pk in with_snapshots
            else None
        )
        action = action or Link("Delete", row_url("volumes", volume.pk, "delete"))
        yield Problem(volume, Severity.LOW, " ".join(filter(None, (message, volume.whose, volume.kept_by))), action)
