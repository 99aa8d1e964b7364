"""The out-of-service taint: the steps that set and remove it, and what it has yet to move."""

from collections.abc import Callable

from django.db.models import QuerySet

from console.mirror.kubernetes import nodes
from console.mirror.kubernetes.storing import store_changes
from console.models.clusters import Cluster
from console.models.kubernetes_objects import PersistentVolume, VolumeAttachment
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, RemoteChange, Turn
from console.operations.watching import cluster_of
from console.routes.inputs import open_tasks
from console.schedulers.fencing import Destination, LeftAlone, Remains
from console.schedulers.kubernetes.app_calls import client_of
from console.schedulers.kubernetes.outlook import OF_THE_NODE, names_of, volumes_to_leave
from console.schedulers.recovery_orders import VolumeOrder
from console.words import sentence
from providers.kubernetes import taints
from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Conflict, Missing, Rejected, Throttled, Unauthorized, Unavailable
from providers.kubernetes.listing import Change, version_number
from providers.kubernetes.taints import LiveNode


def read_node(turn: Turn, name: str) -> LiveNode | None:
    """It also brings the mirror up to date, so that pages and later operations never lag behind this one."""
    cluster = cluster_of(turn)
    live = taints.read_node(client_of(turn), name)
    if live and (listing := cluster.listings.filter(kind=nodes.KIND.name).first()):
        change = Change(version_number(live.node.metadata.resource_version), live.node)
        with turn.writing():
            store_changes(cluster, nodes.KIND, listing, [change])
    return live


class _TaintChange(RemoteChange):
    """A patch holds only for the version that was looked at. So one that is late or repeated changes nothing."""

    must_happen = shows_at_once = True

    def __init__(self, turn: Turn, node: Node) -> None:
        self._turn, self._node = turn, node
        self._due: list[LiveNode] = []

    def read(self) -> list[LiveNode]:
        return [live for name in names_of(self._node) if (live := read_node(self._turn, name))]

    def patch(self, client: KubernetesClient, seen: LiveNode) -> None:
        raise NotImplementedError

    def send(self, step: Step) -> None:
        try:
            # One at a time, so that each has its own look, and an error is about all that was sent.
            self.patch(client_of(self._turn), self._due[0])
        except (Conflict, Missing):
            raise NotSent(f"{self._node} changed meanwhile. Looking again.", TIMING.shortest_poll) from None
        except (Unavailable, Throttled, Unauthorized) as error:
            raise NotSent(sentence(error), error.retry_after or None) from None
        except Rejected as error:
            raise Failed(sentence(f"Kubernetes refused: {error}")) from None


class SetTaint(_TaintChange):
    key, label = "taint", "Taint it out of service"
    patch = staticmethod(taints.add_taint)

    def __init__(self, turn: Turn, node: Node, guard: Callable[[], None]) -> None:
        super().__init__(turn, node)
        self._guard = guard

    def prepare(self, step: Step) -> str | None:
        self._guard()
        found = self.read()
        if any(live.is_ready for live in found):
            raise LeftAlone(f"{self._node} has come back, so it was left alone.")
        return self._verdict(step, found)

    def confirm(self, step: Step) -> str | None:
        return self._verdict(step, self.read())

    def _verdict(self, step: Step, found: list[LiveNode]) -> str | None:
        self._due = [live for live in found if not live.is_out_of_service]
        if self._due:
            return None
        if not found:
            return "Kubernetes no longer has the node, so there was none to taint."
        return "Tainted it out of service." if step.sent_at else "It was tainted out of service already."


class RemoveTaint(_TaintChange):
    key, label = "untaint", "Remove its out-of-service taint"
    patch = staticmethod(taints.remove_taint)

    def prepare(self, step: Step) -> str | None:
        self._due = [live for live in self.read() if live.is_marked]
        if self._due:
            return None
        return "Removed its out-of-service taint." if step.sent_at else "It has no out-of-service taint now."

    def confirm(self, step: Step) -> str | None:
        return self.prepare(step)


class OutOfService:
    name = "out-of-service taint"

    def bearers(self, cluster: Cluster) -> QuerySet[Agent]:
        return cluster.agents.filter(gone_at=None, taints__icontains=f'"{taints.KEY}"')

    def remove(self, turn: Turn, node: Node) -> RemoteChange:
        return RemoveTaint(turn, node)

    def by_hand(self, node: Node) -> str:
        return f"kubectl taint node {' '.join(names_of(node))} {taints.KEY}-"

    def remains(self, turn: Turn, node: Node) -> Remains:
        """From the mirror, which can only be behind: nothing new comes to a node that has the taint."""
        cluster = cluster_of(turn)
        pods = list(open_tasks(cluster.pk).filter(node=node).order_by("task_id"))
        leaving = [pod for pod in pods if pod.controller not in OF_THE_NODE or pod.state == "TASK_KILLING"]
        if any(pod.state != "TASK_KILLING" for pod in leaving):
            staying = {uid for name in names_of(node) for uid in taints.staying_pods(client_of(turn), name)}
            leaving = [pod for pod in leaving if pod.uid not in staying]
        held, kept = volumes_to_leave(node, [pod for pod in pods if pod not in leaving])
        return Remains([pod.task_id for pod in leaving], held, kept)

    def destinations(self, node: Node, volume: VolumeOrder) -> list[Destination]:
        bound = PersistentVolume.objects.filter(cluster=node.cluster_id, name=volume.handle).first()
        if bound is None or not bound.claim:
            return []
        namespace, _, claim = bound.claim.partition("/")
        pods = open_tasks(node.cluster_id).filter(framework__framework_id=namespace, claims__fast_icontains=claim)
        attachments = VolumeAttachment.objects.filter(cluster=node.cluster_id, volume_name=volume.handle)
        errors = dict(attachments.values_list("node_name", "attach_error"))
        return [
            Destination(pod, errors.get(pod.mesos_agent_id, ""))
            for pod in pods.select_related("node__server").order_by("task_id")
            if claim in pod.claims and pod.node_id != node.pk and pod.state != "TASK_KILLING"
        ]
