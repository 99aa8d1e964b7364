"""Judges whether a node is ready, and whether its source has confirmed that it is gone."""

from datetime import datetime, timedelta

from console.models.mesos import Agent
from console.models.nodes import Node
from console.nodes.node_plan import CONNECTED, NodePlan
from console.vocabulary import VOCABULARIES

TRUE, FALSE, UNKNOWN = Node.Ready.values
STARTING = "It is new, and has not reported yet."
NO_AGENT = "No Mesos agent has registered from it."
NO_AGENT_IN_ANY_WORDS = sorted({words.say(NO_AGENT) for words in VOCABULARIES.values()})
UNREAD = "The cluster's nodes cannot be read."
HEARD = "It sends heartbeats."
SILENT = "Its heartbeats have stopped."
STOPPED_STATUSES = ("SHUTOFF", "SUSPENDED", "PAUSED", "SHELVED", "SHELVED_OFFLOADED", "ERROR", "SOFT_DELETED")
LOST_AGENT = {
    "disconnected": "Its agent has disconnected from Mesos.",
    "unreachable": "Mesos cannot reach its agent.",
    "gone": "Mesos no longer has an agent on it.",
}


def judge(picture: NodePlan, node: Node, listening_since: datetime, polled_at: datetime | None) -> None:
    """Set a node's readiness in the plan, and its reason to be retired if it has one.

    `polled_at` is the start of the last poll before the one that is being judged.
    """
    if verdict := _verdict(picture, node, listening_since):
        was_ready = node.ready == TRUE
        node.ready, node.ready_reason = verdict[0], verdict[1][:255]
        if node.ready_since is None or was_ready != (node.ready == TRUE):
            node.ready_since = picture.now
        if was_ready and node.ready != TRUE:
            node.last_ready_at = polled_at if picture.agents_of(node) else node.heartbeat_at
    node.retire_reason = "" if node.ready == TRUE else _proof_of_absence(picture, node)[:255]
    node.retirement_approved = node.retirement_approved and bool(node.retire_reason)


def _verdict(picture: NodePlan, node: Node, listening_since: datetime) -> tuple[str, str] | None:
    """A node's readiness and the reason for it, going by its agent, heartbeats and server.

    None leaves the last verdict standing, because it is the console that cannot know.
    """
    cluster = picture.cluster
    agents = picture.agents_of(node) if cluster.has_scheduler else []
    state = agents[0].state if agents else ""
    heard = picture.heard_from(node)
    if heard and node.report and node.report["problem"]:
        return FALSE, f"The host reports: {node.report['problem']}"
    if "nodes" in cluster.unread_kinds and not heard:
        return None if state and node.ready_reason else (UNKNOWN, UNREAD)
    if state in CONNECTED:
        return TRUE, cluster.words.say("Its agent is {state}.").format(state=cluster.words.state(state))
    if state in LOST_AGENT:
        said = f" {agents[0].state_reason.rstrip('.')}." if agents[0].state_reason else ""
        lost = cluster.words.lost_agent.get(state, LOST_AGENT[state])
        return FALSE, lost + said + (" The host still sends heartbeats." if heard else "")
    if heard:
        return TRUE, HEARD
    if state == Agent.State.AWAITED:
        return None if node.ready_reason else (UNKNOWN, "A new Mesos leader is waiting for its agent.")

    server = picture.trusted_server(node)
    if server and server.gone_at:
        return FALSE, "Its server was deleted."
    if server and server.status in STOPPED_STATUSES:
        return FALSE, f"Its server is {server.status}."
    if node.heartbeat_at:
        could_have_heard = picture.now - listening_since > timedelta(seconds=cluster.heartbeat_grace)
        return (UNKNOWN, SILENT) if could_have_heard or not node.ready_reason else None
    # A server that was there long before its node has had its time to start.
    made = server.created_at if server and cluster.has_scheduler and not node.registered_name else None
    if picture.now - min(node.created_at, made or node.created_at) <= timedelta(seconds=cluster.startup_grace):
        return UNKNOWN, STARTING
    if cluster.has_scheduler and not node.registered_name:
        return (UNKNOWN, cluster.words.say(NO_AGENT)) if cluster.last_success else (UNKNOWN, STARTING)
    return UNKNOWN, "It has never sent a heartbeat."


def holding_source(picture: NodePlan, node: Node) -> str:
    """Why the node would come straight back if it were retired, or ""."""
    server = picture.servers.get(node.server_id)
    if picture.is_alive(node):
        return picture.cluster.words.say("it is alive: Mesos lists its agent, or it sends heartbeats")
    if node.static_name in picture.static:
        return "it is in the cluster's static list"
    if node.from_cloud and server and not server.gone_at:
        return f"its server {server.label} exists, and matches the cluster's name pattern"
    return ""


def _proof_of_absence(picture: NodePlan, node: Node) -> str:
    """The evidence that a node's host has gone, as a sentence, or blank.

    Only a positive statement counts. Being missing from a list, for however long, does not.
    """
    if holding_source(picture, node):
        return ""
    server, agents = picture.trusted_server(node), picture.agents_of(node)
    if server and server.gone_at:
        return f"The cloud answered 404 for its server, {server.label}."
    if agents and max(agents, key=lambda agent: agent.pk).gone_reason == Agent.GoneReason.MARKED_GONE:
        return "Its agent was marked gone in Mesos."
    if agents and agents[0].gone_reason == Agent.GoneReason.DELETED:
        return "Its node was deleted from Kubernetes."
    if node.static_name:
        return "It was removed from the static list."
    return ""
