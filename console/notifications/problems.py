"""Describes findings and operations as the items of a message."""

from collections.abc import Collection
from datetime import datetime

import msgspec
from django.utils import timezone

from console.db import clock
from console.kinds.finding_clues import LONGEST_EXPECTED, Expected
from console.models.findings import Finding, Severity
from console.models.notifications import Channel
from console.models.operations import Operation
from console.notifications import audience
from console.notifications.messages import Item

FAILURE_KEYS = "moorage-failed-operation-"
"""How the key of a failed operation begins."""


def of_findings(channel: Channel, findings: Collection[Finding]) -> dict[int, Item]:
    concerned = audience.clusters_concerned(channel, findings)
    return {
        row.pk: _of_finding(channel, row, row.cluster.name if row.cluster else concerned.get(row.pk))
        for row in findings
    }


def of_operations(channel: Channel, operations: Collection[Operation]) -> dict[int, Item]:
    concerned = audience.clusters_concerned(channel, operations)
    return {
        row.pk: _of_operation(row, row.cluster.name if row.cluster else concerned.get(row.pk)) for row in operations
    }


def _of_finding(channel: Channel, finding: Finding, cluster: str | None) -> Item:
    return Item(
        finding.opened_at,
        finding.rank,
        finding.title,
        f"{finding} ({_place(finding, cluster)}, {finding.severity})",
        finding.message,
        finding.get_absolute_url(),
        key=_key("finding", finding.pk, finding.opened_at),
        fields={"object": finding.KIND, "id": finding.pk, "cluster": cluster, "labels": audience.labels_of(finding)},
        action_label=finding.action_label,
        action_path=finding.action_url,
        waits=channel.fold_effects and _may_yet_be_folded(channel, finding),
    )


def _may_yet_be_folded(channel: Channel, finding: Finding) -> bool:
    """Whether its rule expects a cause to open, of a kind that the channel would hear of in its place."""
    if finding.cause_id or "expected" not in finding.clues or not clock.is_within(finding.opened_at, LONGEST_EXPECTED):
        return False
    expected = msgspec.convert(finding.clues["expected"], Expected)
    return timezone.now() < expected.by and (not channel.kinds or expected.kind in channel.kinds)


def _of_operation(operation: Operation, cluster: str | None) -> Item:
    failed = operation.state == Operation.State.FAILED
    kind = "Operation failed" if failed else "Operation needs attention"
    cloud = f"In the cloud {operation.cloud}." if operation.cloud and not cluster else ""
    labels = {"alertname": operation.problem_kind, "severity": Severity.HIGH.value, "subject": operation.title}
    if source := operation.cluster or operation.cloud:
        labels["cluster" if operation.cluster else "cloud"] = source.name
    return Item(
        min(operation.created_at, timezone.now()),
        0,
        kind,
        f"{kind}: {operation.title}" + (f" ({_place(operation, cluster)})" if cluster else ""),
        " ".join(filter(None, [cloud, operation.error, f"Asked for by {operation.requested_by}.", operation.advice])),
        operation.get_absolute_url(),
        key=_key("failed-operation" if failed else "stuck-operation", operation.pk, operation.created_at),
        fields={"object": operation.KIND, "id": operation.pk, "cluster": cluster, "labels": labels},
    )


def _place(row: Finding | Operation, cluster: str | None) -> str:
    cloud = row.cloud.name if row.cloud and not row.cluster_id else None
    return " on ".join(filter(None, [cluster, cloud]))


def _key(noun: str, pk: int, began: datetime) -> str:
    """The time keeps it from fitting a problem of another console, or of a restored database."""
    return f"moorage-{noun}-{pk}-{began:%Y%m%dT%H%M%S.%f}"
