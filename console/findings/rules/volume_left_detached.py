from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.links import row_url
from console.models.clouds import Cloud
from console.models.findings import Severity
from console.models.history import Event
from console.models.locations import locate
from console.models.operations import Operation

# A request that was left in a queue may run after its move has ended, but a much later detach is somebody else's.
LATEST_EFFECT = timedelta(days=1)


@rule(
    "volume_left_detached",
    Cloud,
    title="A failed move left a volume attached nowhere",
    explanation="Its data is safe, but no task can use it. Attach it to a server. If it should stay as it is, "
    "acknowledge this with a note.",
)
def volume_left_detached(cloud: Cloud) -> Iterator[Problem]:
    failed = cloud.operations.filter(kind=Operation.Kind.MOVE, state=Operation.State.FAILED)
    if not failed.exists():
        return
    later = Operation.objects.filter(volume=OuterRef("volume"), pk__gt=OuterRef("pk"), state=Operation.State.SUCCEEDED)
    used_since = Event.objects.filter(
        kind="volumes", object_id=OuterRef("volume"), at__gt=OuterRef("finished_at"), changes__status__1="in-use"
    )
    moves = failed.filter(
        ~Exists(later),
        ~Exists(used_since),
        volume__status="available",
        volume__persistent_volume="",  # its driver attaches it when a pod needs it
        volume__status_since__lt=F("finished_at") + LATEST_EFFECT,
    )
    problems = {}
    for move in moves.select_related("volume", "source").order_by("pk"):
        assert move.volume is not None
        steps, location = {step.key: step for step in move.steps}, locate(move.volume)
        detached = "detach" in steps and steps["detach"].sent_at
        put_back = "put_back" in steps and steps["put_back"].state == "done"
        if detached and not put_back and location.state == "nowhere":
            if move.finished_at and move.finished_at < timezone.now() - settings.EVENT_RETENTION:
                # The event that would tell of its use since may have expired.
                problems[move.volume_id] = undecided(move.volume)
                continue
            problems[move.volume_id] = Problem(
                move.volume,
                Severity.HIGH,
                f"{location} “{move}” failed half way.",
                Link("Attach", row_url("volumes", move.volume.pk, "attach")),
                [link_to(row) for row in (move, move.source) if row],
                node_id=move.node_id,
            )
    yield from problems.values()
