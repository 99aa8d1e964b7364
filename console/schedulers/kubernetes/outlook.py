"""What the out-of-service taint would do to a dead node's pods and volumes, from the mirror."""

from collections.abc import Collection, Iterable

from django.db.models import Q, QuerySet

from console.db.once import read_once
from console.models.clouds import Attachment
from console.models.kubernetes_objects import PersistentVolume, VolumeAttachment
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.nodes.node_contents import tasks_held
from console.schedulers.fencing import Loss, Outlook, OwnVolume
from console.words import sentence, some_of
from providers.kubernetes.node_wire import server_id_in
from providers.kubernetes.selectors import NODE_NAME, fits_node, tolerates
from providers.kubernetes.taints import OUT_OF_SERVICE

OF_THE_NODE = ("DaemonSet", "Node")
"""The controllers whose pods belong to their node, and come back with it."""

_NEEDED = ("nodes", "pods", "persistentvolumes")
_HOST_KEYS = (NODE_NAME, "kubernetes.io/hostname")


def outlook(node: Node) -> Outlook:
    cluster, agents = node.cluster, agents_of(node)
    if unread := [kind for kind in _NEEDED if kind in cluster.unread_kinds]:
        why = sentence(cluster.unread_kinds[unread[0]])
        return Outlook(
            f"Moorage cannot read the {some_of(unread)} of {cluster}, so it cannot tell what is there. {why}"
        )
    pods = list(tasks_held().filter(node=node).order_by("task_id", "pk"))
    handles = set(attachments_on(node).values_list("volume_name", flat=True))
    on_server = Attachment.objects.filter(server=node.server_id or 0).values("volume__volume_id")
    claims = {claim for pod in pods for claim in claims_of(pod)}
    wanted = Q(name__in=handles) | Q(claim__in=claims) | Q(volume_id__in=on_server)
    volumes = list(PersistentVolume.objects.filter(wanted, cluster=cluster).order_by("name"))
    others = cluster.agents.filter(gone_at=None).exclude(node=node)
    # Most pods can go anywhere, and then the other nodes need not be read.
    hosts = list(others.values_list("agent_id", "attributes")) if any(each.node_terms for each in volumes) else []
    unreachable = {each.claim: each for each in volumes if _fits_none(each, hosts)}
    staying = _tolerating(node, pods)
    nowhere = dict.fromkeys(staying, "Its pods tolerate the out-of-service taint, so Kubernetes leaves this one there.")
    losses = []
    for pod in (pod for pod in pods if pod.controller not in OF_THE_NODE and pod.app not in staying):
        tied = [unreachable[claim] for claim in claims_of(pod) if claim in unreachable]
        if tied:
            nowhere[pod.app] = f"No other node can reach its volume {tied[0].name}."
        if not (pod.ended_at or pod.gone_at) and (why := _why_lost(pod, tied)):
            losses.append(Loss(pod, why))
    held = {claim for pod in pods if pod.app in staying for claim in claims_of(pod)}
    own = {
        each.volume_id: OwnVolume(each.driver, each.name, _why_left(each, held, claims, handles, cluster.unread_kinds))
        for each in volumes
        if each.volume_id
    }
    obstacle, warnings = _of_its_server(node, agents, [each for each in volumes if each.name in handles])
    if "volumeattachments" in cluster.unread_kinds:
        warnings.append("Moorage cannot read VolumeAttachments, so it cannot show why an attach or a detach fails.")
    if all(agent.gone_at for agent in agents):
        warnings.append(
            "Kubernetes has no such node, so there is none to taint. It deletes that node's pods by itself, and "
            "detaches their volumes about 6 minutes later."
        )
    unreplaced = frozenset(pod.app for pod in pods if pod.controller in ("", *OF_THE_NODE))
    failing = frozenset(pod.app for pod in pods if any(word.endswith("BackOff") for *_, word in pod.containers or ()))
    return Outlook(obstacle, warnings, losses, own, unreplaced, nowhere, failing)


@read_once
def agents_of(node: Node) -> list[Agent]:
    """Those that Kubernetes has, or else the last that it had."""
    agents = list(node.agents.order_by("pk"))
    return [agent for agent in agents if not agent.gone_at] or agents[-1:]


def names_of(node: Node) -> list[str]:
    return [agent.agent_id for agent in agents_of(node)] or [node.name]


def attachments_on(node: Node) -> QuerySet[VolumeAttachment]:
    return VolumeAttachment.objects.filter(cluster=node.cluster_id, node_name__in=names_of(node))


def volumes_to_leave(node: Node, staying: Iterable[Task]) -> tuple[dict[str, str], frozenset[str]]:
    """The PersistentVolumes that the driver has yet to detach, each with its complaint, and those that pods keep."""
    volumes = PersistentVolume.objects.filter(cluster=node.cluster_id)
    claims = [claim for pod in staying for claim in claims_of(pod)]
    kept = frozenset(volumes.filter(claim__in=claims).values_list("name", flat=True))
    if "volumeattachments" in node.cluster.unread_kinds:
        on_server = Attachment.objects.filter(server=node.server_id or 0).values("volume__volume_id")
        held = dict.fromkeys(volumes.filter(volume_id__in=on_server).values_list("name", flat=True), "")
    else:
        held = dict(attachments_on(node).order_by("volume_name").values_list("volume_name", "detach_error"))
    return {name: why for name, why in held.items() if name not in kept}, kept


def claims_of(pod: Task) -> list[str]:
    """As NAMESPACE/NAME."""
    return [f"{pod.task_id.partition('/')[0]}/{claim}" for claim in pod.claims or ()]


def why_other_server(node: Node, provider_id: str, server_id: str) -> str:
    named = server_id_in(provider_id)
    if not (named and server_id) or named == server_id.lower():
        return ""
    return f"Kubernetes says that {node} is the server {named}, and not {node.server}. Have an admin correct the match."


def _of_its_server(node: Node, agents: list[Agent], attached: list[PersistentVolume]) -> tuple[str, list[str]]:
    """An obstacle and warnings, where stopping the matched server may not stop the host.

    With no provider id the match rests on a name or an address, so the volumes have to bear it out.
    """
    server = node.trusted_server
    for agent in agents if server else ():
        if why := why_other_server(node, agent.provider_id, server.server_id if server else ""):
            return why, []
    if server and any(server_id_in(agent.provider_id) for agent in agents):
        return "", []
    held = Attachment.objects.filter(
        volume__cloud=node.cluster.cloud_id or 0,
        volume__volume_id__in=[each.volume_id for each in attached],
        volume__multiattach=False,
        volume__gone_at=None,
    )
    for each in held.select_related("volume", "server").order_by("pk"):
        if each.server != server or server is None:
            if each.server and each.server.is_off:
                continue
            holder = each.server or f"the server {each.server_ref}"
            said = f"Kubernetes has {each.volume} on {node}, and the cloud has it on {holder}, which is not off."
            if server:
                return f"{said} So {server} may not be this host. Have an admin pin the right server.", []
            return "", [f"{said} That is probably this host: make sure of it before you attest anything."]
    return "", []


def _tolerating(node: Node, pods: Collection[Task]) -> set[str]:
    """The names of the apps that the taint will not move. A pod that is terminating has been told to go already."""
    names = {pod.app for pod in pods if pod.state != "TASK_KILLING" and not (pod.ended_at or pod.gone_at)}
    defined = node.cluster.app_definitions.filter(name__in=names, removed=False).values_list("name", "tolerations")
    return {name for name, tolerations in defined if tolerates(tolerations, OUT_OF_SERVICE)}


def _fits_none(volume: PersistentVolume, hosts: Iterable[tuple[str, dict[str, str]]]) -> bool:
    return bool(volume.node_terms) and not any(fits_node(volume.node_terms, *host) for host in hosts)


def _why_lost(pod: Task, tied: list[PersistentVolume]) -> str:
    said = [] if pod.controller else ["It has no controller, so nothing replaces it."]
    if pod.empty_dirs:
        said.append(f"Its data in the emptyDir {some_of(pod.empty_dirs)} is lost.")
    for volume in tied:
        is_local = any(key in _HOST_KEYS for term in volume.node_terms for key, _, _ in term)
        where = "is on this host's own disk" if is_local else "is out of every other node's reach"
        said.append(f"Its volume {volume.name} {where}, so it stays Pending until the host is back.")
    return " ".join(said)


def _why_left(
    volume: PersistentVolume, held: set[str], claims: set[str], handles: set[str], unread: Collection[str]
) -> str:
    if volume.claim in held:
        return "Its pod tolerates the out-of-service taint, and keeps it."
    if volume.claim in claims or volume.name in handles or "volumeattachments" in unread:
        return ""
    return "Kubernetes manages it, but does not know that it is attached here, so the driver will not move it."
