"""Marks a silence as gone when its time is up, and a hold also when its node is back in service."""

from collections.abc import Sequence

from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from console.findings.explaining import explain_findings
from console.findings.planned_work import TAKES_OUT
from console.history import audit, changes
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import Agent
from console.models.nodes import OUT_OF_SERVICE, Node
from console.models.operations import UNFINISHED, Operation
from console.models.silences import Silence
from console.workloads.budgets import MESOS_NOTICES_WITHIN

Kind = Operation.Kind
_SERVING_STATES = ("active", "")


def is_in_service(node: Node) -> bool:
    return node.ready == Node.Ready.TRUE and node.agent_state in _SERVING_STATES


def nodes_being_taken_out(nodes: Sequence[Node]) -> set[int]:
    """Those that may look in service only because an operation has not got there, or the mirror has not seen it."""
    unseen = Q(state__in=UNFINISHED) | Q(acted_at__isnull=False, finished_at__gte=F("cluster__last_success"))
    stopped = Q(kind=Kind.STOP, state=Operation.State.SUCCEEDED, acted_at__gte=F("node__ready_since"))
    unnoticed = stopped & Q(finished_at__gte=timezone.now() - MESOS_NOTICES_WITHIN)
    operations = Operation.objects.filter(unseen | unnoticed, node__in=nodes, kind__in=TAKES_OUT)
    # A sync writes agents before it derives their nodes.
    agents = Agent.objects.filter(node__in=nodes, state__in=OUT_OF_SERVICE, gone_at=None)
    return {*operations.values_list("node", flat=True), *agents.values_list("node", flat=True)}


def close(silence: Silence, by: str) -> None:
    now = timezone.now()
    changes.update(silence, ends_at=min(silence.ends_at, now), gone_at=now, ended_by=by)


def close_ended() -> list[Silence]:
    """Returns those that it closed."""
    if not _ended():
        return []
    with audit.acting(audit.SYSTEM):
        ended = _ended()
        for silence in ended:
            if silence.is_active and silence.node:
                why = "was retired" if silence.node.gone_at else "is back in service"
                audit.record(audit.SYSTEM, "end hold", silence, f"{silence.node} {why}.")
            close(silence, audit.SYSTEM.name if silence.is_active else "")
        apply_silences(ended)
    return ended


def apply_silences(changed: Sequence[Silence]) -> None:
    """Mark anew the findings that these silences may cover. It needs no sync, so it works on a paused source too."""
    clusters, clouds = Cluster.objects.all(), Cloud.objects.all()
    if all(each.cluster_id or each.cloud_id for each in changed):
        clusters = clusters.filter(pk__in={each.cluster_id for each in changed})
        clouds = clouds.filter(Q(pk__in={each.cloud_id for each in changed}) | Q(pk__in=clusters.values("cloud")))
    # A cloud's turn takes in all its clusters.
    for source in (*clouds, *clusters.filter(cloud=None)):
        explain_findings(source)


def _ended() -> list[Silence]:
    back = Q(node__ready=Node.Ready.TRUE, node__agent_state__in=_SERVING_STATES) | Q(node__gone_at__isnull=False)
    # What it covers may be open until the cloud's next poll, and would be sent for that moment.
    is_spent = ~Exists(Finding.objects.filter(silence=OuterRef("pk"), gone_at=None)) | Q(node__gone_at__isnull=False)
    due = Silence.objects.filter(Q(ends_at__lte=timezone.now()) | (Q(hold=True) & back & is_spent), gone_at=None)
    silences = list(due.select_related("node"))
    held = [each.node for each in silences if each.is_active and each.node and not each.node.gone_at]
    leaving = nodes_being_taken_out(held) if held else set()
    return [each for each in silences if not (each.is_active and each.node_id in leaving)]
