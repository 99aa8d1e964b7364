"""When a failed operation is worth a message, and when it is over. It has no finding to say either."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import F

from console.findings.coverage import silenced_operations
from console.models.notifications import Channel
from console.models.operations import Operation
from console.notifications import audience

WATCHED_FOR = timedelta(hours=1)
"""What a failure leaves wrong for longer has a finding of its own."""
_FOLLOWS_ITS_STEP = timedelta(minutes=1)


def worth_telling(channel: Channel, failed: Collection[Operation]) -> list[Operation]:
    """Those that no silence covers and, if the channel folds effects, that did not fail with a step it hears of."""
    if not failed:
        return []
    steps = audience.covered_operations(channel).filter(
        state=Operation.State.FAILED,
        resolved_by="",
        parent__gte=min(each.pk for each in failed),
        finished_at__gte=F("parent__finished_at") - _FOLLOWS_ITS_STEP,
    )
    explained = set(steps.values_list("parent", flat=True)) if channel.fold_effects else set()
    left_out = explained | silenced_operations(failed)
    return [each for each in failed if each.pk not in left_out]


def successful_retries(failed: Collection[Operation]) -> dict[int, Operation]:
    """For each that has one, a later operation that did the same to the same thing, and succeeded."""
    if not failed:
        return {}
    later = Operation.objects.filter(
        state=Operation.State.SUCCEEDED, kind__in={each.kind for each in failed}, pk__gt=min(each.pk for each in failed)
    )
    last = {_aim(each): each for each in later.defer("params", "progress", "views").order_by("pk")}
    return {each.pk: retry for each in failed if (retry := last.get(_aim(each))) and retry.pk > each.pk}


def _aim(operation: Operation) -> tuple[object, ...]:
    links = ("volume_id", "snapshot_id", "app_id", "node_id", "source_id")
    subject = next(((link, pk) for link in links if (pk := getattr(operation, link))), operation.title)
    return operation.kind, operation.cluster_id, operation.cloud_id, subject
