"""Whose local data would be stranded or lost when nodes are taken out of service."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import prefetch_related_objects

from console.models.apps import App
from console.models.local_volumes import LocalVolume
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Operation
from console.schedulers.nodes import TasksAtRisk
from console.schedulers.registry import scheduler_of
from console.words import counted, size_of, some_of

RETIRE = "retire"


@dataclass(frozen=True)
class DataAtRisk:
    """One app's local volumes on the chosen nodes."""

    app: str
    """Blank if no app is known to have them."""
    volumes: list[LocalVolume]
    lost: bool
    """Whether Mesos gives them up for good, rather than until the node is back."""

    @property
    def needing_consent(self) -> list[int]:
        """The rows of those that would be worse off than now."""
        return [each.pk for each in self.volumes if self.lost or each.state != "stranded"]

    @property
    def subject(self) -> App | LocalVolume:
        return self.volumes[0].app or self.volumes[0]

    @property
    def warning(self) -> str:
        hosts = some_of(list(dict.fromkeys(str(each.node) for each in self.volumes)))
        amount = f"{counted(len(self.volumes), 'local volume')} ({size_of(sum(each.size for each in self.volumes))})"
        has = f"{self.app} has {amount} on {hosts}." if self.app else f"No app is known for {amount} on {hosts}."
        if self.lost:
            return f"{has} That data would be lost to Mesos for good, and a replacement task would start with none."
        return (
            f"{has} That data cannot move. It would be stranded, and what needs it stays down until the host is back."
        )


AtRisk = DataAtRisk | TasksAtRisk


def data_at_risk(action: str, nodes: Sequence[Node]) -> list[AtRisk]:
    """`action` is an operation's kind, or `RETIRE`. Load each node's cluster with it."""
    found: list[AtRisk] = [*volumes_at_risk(action, nodes)]
    # A reboot loses none: the tasks start again in place.
    if action in (Operation.Kind.DRAIN, Operation.Kind.EVACUATE, Operation.Kind.STOP):
        prefetch_related_objects(list(nodes), "cluster")
        for cluster in dict.fromkeys(node.cluster for node in nodes):
            own = [node.pk for node in nodes if node.cluster_id == cluster.pk]
            found += scheduler_of(cluster).nodes.tasks_at_risk(cluster, own)
    return found


def volumes_at_risk(action: str, nodes: Sequence[Node]) -> list[DataAtRisk]:
    if action not in (Operation.Kind.DRAIN, Operation.Kind.EVACUATE, Operation.Kind.MARK_GONE, RETIRE):
        return []
    marks_gone = {
        node.pk: action == Operation.Kind.MARK_GONE or (action == RETIRE and node.cluster.mark_retired_gone)
        for node in nodes
    }
    volumes = LocalVolume.objects.filter(node__in=marks_gone, gone_at=None).exclude(agent__state=Agent.State.GONE)
    groups = defaultdict(list)
    for volume in volumes.select_related("app", "node", "agent").order_by("node__name", "persistence_id"):
        name = str(volume.app or volume.named_app)
        groups[name, volume.cluster_id, marks_gone[volume.node_id or 0]].append(volume)
    return [DataAtRisk(app, groups[app, cluster, lost], lost) for app, cluster, lost in sorted(groups)]
