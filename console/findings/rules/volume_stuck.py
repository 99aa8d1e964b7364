from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from console.findings.app_reasons import volume_reason
from console.kinds.finding_clues import Clues, stale
from console.kinds.finding_rule import Link, Problem, rule
from console.models.clouds import Cloud
from console.models.findings import Severity
from console.models.locations import locate

PASSING_STATUSES = ("creating", "reserved", "attaching", "detaching", "deleting", "extending")


@rule(
    "volume_stuck",
    Cloud,
    title="Volume stuck",
    explanation="This status should pass in seconds. The volume's page sets Nova's view beside Cinder's, and names the "
    "safe next step. Do not reset its status blindly: the disk may still be in use.",
)
def volume_stuck(cloud: Cloud) -> Iterator[Problem]:
    patience = timedelta(seconds=settings.OPERATION_TIMEOUT)
    stuck = cloud.volumes.filter(status__in=PASSING_STATUSES, status_since__lt=timezone.now() - patience, gone_at=None)
    for volume in stuck:
        location = locate(volume)
        if location.state == "shelved":  # it rests in `reserved`
            continue
        message = f"{volume} has been {volume.status} since {volume.status_since:%Y-%m-%d %H:%M} UTC."
        node_id = next((place.node.pk for place in location.places if place.node), None)
        # While the cloud cannot be read, a status lasts only in the mirror.
        reason = [*volume_reason(volume.pk, behind="volume_stuck"), *stale(cloud)]
        clues = Clues(reasons=[reason], since=volume.status_since and volume.status_since + patience)
        action = Link("Diagnose", volume.get_absolute_url())
        yield Problem(volume, Severity.HIGH, message, action, node_id=node_id, clues=clues)
