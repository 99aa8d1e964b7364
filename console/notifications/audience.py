"""Which findings and operations a channel hears of, and the labels by which a receiver tells them apart."""

from collections.abc import Callable, Collection
from typing import Any

from django.db.models import Q, QuerySet

from console.models.apps import App
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.findings import CAUSES_FIRST, NOT_SILENT, Finding, Severity
from console.models.mounts import Mount
from console.models.nodes import Node
from console.models.notifications import Channel
from console.models.operations import Operation


def heard_findings(channel: Channel) -> QuerySet[Finding]:
    """The unclosed findings within a channel's limits, acknowledged and snoozed ones too, causes first.

    Those that are silent, or that await their cause, are left out.
    """
    return covered_findings(channel).filter(NOT_SILENT, awaits_cause=False)


def covered_findings(channel: Channel) -> QuerySet[Finding]:
    """The unclosed findings of a channel's severities, kinds, clusters and clouds, silent or not."""
    if channel.findings == Channel.Findings.NONE:
        return Finding.objects.none()
    rows = Finding.objects.filter(gone_at=None, rank__lte=Severity.values.index(channel.findings))
    if channel.kinds:
        rows = rows.filter(kind__in=channel.kinds)
    return rows.filter(_within(channel, _findings_of)).order_by(*CAUSES_FIRST)


def covered_operations(channel: Channel) -> QuerySet[Operation]:
    """The operations of a channel's clusters and clouds, in any state."""
    return Operation.objects.filter(_within(channel, _operations_of))


def labels_of(finding: Finding) -> dict[str, str]:
    """`alertname`, `severity`, `subject`, and `cluster` or `cloud`. Select those two with the finding."""
    source = {"cluster" if finding.cluster_id else "cloud": str(finding.source)}
    return {"alertname": finding.kind, "severity": finding.severity, "subject": finding.subject, **source}


def clusters_concerned(channel: Channel, rows: Collection[Finding] | Collection[Operation]) -> dict[int, str]:
    """For each of a cloud's findings or operations, the name of a cluster of the channel's that it concerns."""
    of_clouds = [row for row in rows if row.cluster_id is None and row.cloud_id]
    if not of_clouds:
        return {}
    model, concerning = (Finding, _findings_of) if isinstance(of_clouds[0], Finding) else (Operation, _operations_of)
    clusters = channel.clusters.all() or Cluster.objects.filter(cloud__in={row.cloud_id for row in of_clouds})
    recent = model.objects.filter(pk__gte=min(row.pk for row in of_clouds))
    return {
        pk: cluster.name
        for cluster in clusters
        for pk in recent.filter(concerning(Q(cluster=cluster))).values_list("pk", flat=True)
    }


def _within(channel: Channel, concerning: Callable[[Q], Q]) -> Q:
    """The rows of a channel's clusters and clouds. One that names clusters hears nothing of others on its cloud."""
    clusters, clouds = [each.pk for each in channel.clusters.all()], [each.pk for each in channel.clouds.all()]
    of_clouds = Q(cluster=None, cloud__in=clouds)
    if clusters or channel.cluster_names:
        ours = Q(cluster__in=clusters)
        return ours | concerning(ours) | (of_clouds & ~concerning(~ours))
    return of_clouds if clouds or channel.cloud_names else Q()


def _findings_of(clusters: Q) -> Q:
    """The clouds' findings that concern a node or an app of these clusters."""
    operations = Operation.objects.filter(_operations_of(clusters)).values("pk")
    return Q(cluster=None) & (
        Q(node__in=Node.objects.filter(clusters).values("pk"))
        | Q(subject_kind=Volume.KIND, subject_id__in=_volumes_of(clusters))
        | Q(subject_kind=Operation.KIND, subject_id__in=operations)
    )


def _operations_of(clusters: Q) -> Q:
    """The clouds' operations that concern a node or an app of these clusters."""
    nodes = Node.objects.filter(clusters)
    servers = nodes.exclude(server=None).values("server")
    return Q(cluster=None) & (
        Q(node__in=nodes.values("pk"))
        | Q(source__in=servers)
        | Q(target__in=servers)
        | Q(volume__in=_volumes_of(clusters))
    )


def _volumes_of(clusters: Q) -> QuerySet[Mount, Any]:
    return Mount.objects.filter(app__in=App.objects.filter(clusters)).exclude(volume=None).values("volume")
