"""What must hold before a rollout ends any task. Its start, each node's turn and each drain ask the same questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from console.maintenance.actions import no_contact
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.models.sources import Source
from console.operations import lifecycle
from console.rollouts.hooks import has_hook
from console.schedulers.nodes import CONNECTED
from console.schedulers.registry import scheduler_of
from console.words import some_of
from console.workloads.budgets import Loss


@dataclass(frozen=True)
class Hindrance:
    """Why a node's turn cannot begin."""

    why: str
    is_lasting: bool = False
    """Whether it is unlikely to pass unless a person does something."""
    advice: str = "See to what keeps each node back."


def sources_of(cluster: Cluster, action: str) -> list[Source]:
    """The sources that a rollout relies on. The cloud is one if it reboots servers, or keeps the nodes' balancers."""
    needs_cloud = action == Rollout.Action.REBOOT or cluster.balancers.filter(paused=False).exists()
    return [cluster, cluster.cloud] if cluster.cloud and needs_cloud else [cluster]


def stale_source(cluster: Cluster, action: str) -> str:
    """Which source's data is out of date, in a sentence or two, or blank."""
    for source in sources_of(cluster, action):
        if source.stale:
            return f"What Moorage knows of {source} is out of date. {source.last_error}".strip()
    if unread := [kind for kind in ("nodes", "pods") if kind in cluster.unread_kinds]:
        return f"Moorage cannot read the {some_of(unread)} of {cluster}."
    if cluster.marathon_stale:
        return f"What Moorage knows of the Marathon of {cluster} is out of date. {cluster.marathon_error}".strip()
    return ""


def why_not_start(cluster: Cluster, action: str) -> str:
    """What refuses a rollout now, whichever nodes are chosen, or blank."""
    if action == Rollout.Action.HOOK and not has_hook(cluster):
        return f"{cluster} has no hook. Have an admin set its URL."
    return stale_source(cluster, action)


def unrest(cluster: Cluster) -> str:
    """Why the cluster, though freshly synced, is in no state to lose a node, or blank."""
    if cluster.recovering:
        return f"{cluster} has a new leader, which has not heard from all its agents yet."
    if cluster.brake_since:
        return f"So much of {cluster} looks dead that its brake is engaged."
    return ""


def obstacles(cluster: Cluster, action: str, nodes: Sequence[Node]) -> dict[int, str]:
    """Why some of these nodes cannot take part, by their rows."""
    barred = scheduler_of(cluster).nodes.barred(cluster, [node.pk for node in nodes])
    found = ((node, obstacle(cluster, action, node) or barred.get(node.pk)) for node in nodes)
    return {node.pk: why for node, why in found if why}


def held_nodes(rollout: Rollout, node_pks: Collection[int]) -> dict[int, Hindrance]:
    """Those that cannot be drained however many instances their apps have."""
    steps = scheduler_of(rollout.cluster).nodes
    found: dict[int, Hindrance] = {}
    for risk in steps.tasks_at_risk(rollout.cluster, node_pks):
        if risk.app not in rollout.may_lose_data:
            hindrance = Hindrance(risk.warning, True, "Accept the loss of that data, when you resume the rollout.")
            found |= {task.node_id or 0: hindrance for task in risk.tasks}
    return found | {pk: Hindrance(why, True) for pk, why in steps.barred(rollout.cluster, node_pks).items()}


def open_nodes(cluster: Cluster) -> set[int]:
    """Where drains wait for replacements: the nodes that take new tasks, of which a rollout leaves one open."""
    if not scheduler_of(cluster).nodes.evicts:
        return set()
    return set(cluster.nodes.filter(agent_state="active", gone_at=None).values_list("pk", flat=True))


def changing_apps(cluster: Cluster) -> set[int]:
    """The apps that an operation is scaling or restarting, though their scheduler may not show it yet."""
    kinds = (Operation.Kind.SCALE, Operation.Kind.RESTART)
    return set(lifecycle.unfinished().filter(cluster=cluster, kind__in=kinds).values_list("app", flat=True))


def app_hindrance(losses: Sequence[Loss], changing: Collection[int]) -> Hindrance | None:
    """Why a node's apps cannot spare it now, if they cannot."""
    if short := [loss for loss in losses if loss.forbids]:
        lasting = [loss for loss in short if loss.is_lasting]
        advice = "Give the apps more instances, or accept their downtime."
        return Hindrance(" ".join(map(str, (lasting or short)[:3])), bool(lasting), advice)
    for loss in losses:
        # A deployment ends tasks of its own, up to what it takes the app to be able to spare.
        if not loss.accepted and (loss.app.state == App.State.DEPLOYING or loss.app.pk in changing):
            return Hindrance(f"{loss.app} is being deployed.")
    return None


def obstacle(cluster: Cluster, action: str, node: Node) -> str:
    """It makes no query."""
    if node.gone_at:
        return f"{node} has been {node.condition}."
    if not node.agent_state:
        return cluster.words.say("{} has no Mesos agent.").format(node)
    if node.agent_state not in CONNECTED:
        return f"{no_contact(cluster, node)}."
    if action == Rollout.Action.REBOOT and node.server_id is None:
        return f"{node} has no server to reboot."
    if action == Rollout.Action.REBOOT and node.match_doubt:
        return f"{node} may not be the server that it is matched to. {node.match_doubt}"
    return ""
