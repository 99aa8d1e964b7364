from collections.abc import Iterator

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from console.kinds.finding_clues import Clues, Reason, stale, suspect, thing
from console.kinds.finding_rule import Link, Problem, link_to, rule
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.operations import Operation


def _problems(operations: QuerySet[Operation], unread: Reason) -> Iterator[Problem]:
    stuck = operations.filter(state=Operation.State.NEEDS_ATTENTION).prefetch_related("volume", "node", "app")
    for operation in stuck.annotate(concerned=Coalesce("node", "source__node", "target__node")):
        links = [link_to(row) for row in (operation.volume, operation.node, operation.app) if row]
        action = Link("Diagnose", operation.get_absolute_url())
        clues = _clues(operation, unread)
        yield Problem(
            operation, Severity.HIGH, operation.error, action, links, node_id=operation.concerned, clues=clues
        )


def _clues(operation: Operation, unread: Reason) -> Clues:
    """It is stuck because a step of it is, or because a source that it needs does not answer."""
    steps = [suspect(kind, f"steps/{operation.pk}") for kind in ("volume_operation_stuck", "maintenance_stuck")]
    cloud = [suspect("stale_source", thing(Cloud, operation.cloud_id))] if operation.cloud_id else []
    covers = [f"steps/{operation.parent_id}"] if operation.parent_id else []
    covers += [thing(Volume, operation.volume_id)] if operation.volume_id else []
    return Clues(reasons=[[*steps, *unread, *cloud]], covers=covers)


@rule(
    "volume_operation_stuck",
    Cloud,
    title="A volume operation needs attention",
    explanation="The cloud has not finished a change in time, or its services disagree. The operation holds its "
    "volume, and is watched until the cloud settles or a person resolves it.",
)
def volume_operation_stuck(cloud: Cloud) -> Iterator[Problem]:
    return _problems(cloud.operations.filter(cluster=None), [])


@rule(
    "maintenance_stuck",
    Cluster,
    title="Maintenance needs attention",
    explanation="A step has not finished in time. It keeps its turn, so other nodes of the same selection may be "
    "waiting, and is watched until it ends or a person resolves it.",
)
def maintenance_stuck(cluster: Cluster) -> Iterator[Problem]:
    return _problems(cluster.operations.filter(app=None), stale(cluster))


@rule(
    "app_operation_stuck",
    Cluster,
    title="An operation on an app needs attention",
    explanation="The tasks have not shown the result of a scaling, a restart or a kill in time. The operation holds "
    "its app, and is watched until they do or a person resolves it.",
)
def app_operation_stuck(cluster: Cluster) -> Iterator[Problem]:
    return _problems(cluster.operations.exclude(app=None), [*stale(cluster), suspect("stale_marathon", cluster)])
