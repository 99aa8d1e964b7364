"""Asks for maintenance of nodes: one operation each, of which a few run at a time."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.db.models import Prefetch, prefetch_related_objects

from console.errors import Conflict, Refused
from console.findings.silencing import store_holds
from console.history import audit
from console.maintenance import protection
from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.locations import locate
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Operation
from console.needs import require_right
from console.operations import lifecycle
from console.rights import Actor
from console.schedulers.nodes import CONNECTED
from console.schedulers.registry import scheduler_of
from console.vocabulary import Vocabulary
from console.volumes import eligibility, previews, volume_actions
from console.words import some_of
from console.workloads.derivation import refresh_apps

Kind = Operation.Kind
ACTIONS = (Kind.DEACTIVATE, Kind.DRAIN, Kind.EVACUATE, Kind.REACTIVATE, Kind.MARK_GONE)
HOLDABLE = (Kind.DEACTIVATE, Kind.DRAIN, Kind.EVACUATE)
MAX_NODES = 500
MAX_AT_ONCE = 50
USUAL_AT_ONCE = 2


def load_agents(nodes: Sequence[Node]) -> None:
    """Prefetch the nodes' clusters, servers and current agents, so that `agents_of` makes no query."""
    current = Agent.objects.filter(gone_at=None).exclude(state="gone").order_by("pk")
    prefetch_related_objects(list(nodes), "cluster", "server", Prefetch("agents", current, to_attr="current_agents"))


def agents_of(node: Node) -> list[Agent]:
    if not hasattr(node, "current_agents"):
        load_agents([node])
    found: list[Agent] = vars(node)["current_agents"]
    return found


def is_dead(node: Node) -> bool:
    """Whether none of the node's agents is in contact, so that nothing can say whether its tasks have ended."""
    return not (_is_in_contact(node) or why_unknown(node))


def why_unknown(node: Node) -> str:
    """Why a node with no agent in contact may be at work all the same, or blank."""
    cluster = node.cluster
    if not cluster.has_scheduler or _is_in_contact(node):
        return ""
    if "nodes" in cluster.unread_kinds:
        return f"Moorage cannot read the nodes of {cluster}, so it is not known what runs on {node}."
    if cluster.last_success is None and not agents_of(node):
        return f"{cluster} has never been synced, so it is not known what runs on {node}."
    return ""


def _is_in_contact(node: Node) -> bool:
    return any(agent.state in CONNECTED for agent in agents_of(node))


def require_valid(action: str, nodes: Sequence[Node]) -> None:
    if action not in ACTIONS:
        raise Refused(f"There is no such action. Known: {', '.join(ACTIONS)}.")
    if not 1 <= len(nodes) <= MAX_NODES:
        raise Refused(f"Choose from 1 to {MAX_NODES} nodes.")


def obstacle(action: str, node: Node) -> str:
    """Why the action cannot apply to a node, or blank if it can."""
    steps, words = scheduler_of(node.cluster).nodes, node.cluster.words
    if action in steps.lacks:
        return steps.lacks[action]
    if why := why_unknown(node):
        return why
    if action == Kind.EVACUATE and node.match_doubt:
        return f"{node} may not be the server {node.server}. {node.match_doubt} Have an admin pin the right one."
    if action == Kind.EVACUATE:
        return (
            "" if node.server or not is_dead(node) else f"{node} has neither {words.an_agent} in contact nor a server."
        )
    if not agents_of(node):
        return words.say("{} has no Mesos agent.").format(node)
    if action not in steps.without_contact and is_dead(node):
        return (
            f"{no_contact(node.cluster, node)}. {words.own('maintenance', 'if dead', 'Evacuate it, or mark it gone.')}"
        )
    return ""


def no_contact(cluster: Cluster, node: object) -> str:
    """A clause."""
    return cluster.words.own("maintenance", "no contact", "Mesos has no contact with {}").format(node)


def label_of(action: str, words: Vocabulary) -> str:
    return words.own("action", action, Operation(kind=action).get_kind_display())


def why_immovable(volume: Volume, node: Node, stopping: bool = False) -> str:
    """Why a volume could not leave a node's server as of the last sync, or blank. `stopping`: that is stopped first."""
    cured = stopping and node.server is not None and node.server.status == "ERROR"
    holders = [
        previews.Holder(
            at.name, at.server, at.node, at.device, at.root, [], 0, "" if cured and not at.root else at.obstacle
        )
        for at in locate(volume).places
        if at.server == node.server
    ]
    return previews.obstacle("move", volume, holders)


def start(
    actor: Actor,
    action: str,
    nodes: Sequence[Node],
    *,
    reason: str,
    at_once: int = USUAL_AT_ONCE,
    moves: Mapping[Volume, Server] | None = None,
    stop_dead_servers: bool = False,
    protect_apps: bool = False,
    accepted: Sequence[App] = (),
    accept_data_loss: bool = False,
    shown: protection.Consent | None = None,
    key: str = "",
    hold_for: timedelta | None = None,
) -> list[Operation]:
    """Store a maintenance operation for each node, and let the first `at_once` start. Returns the operations.

    If any node is refused, none is stored. `moves` and `stop_dead_servers` are for an evacuation; volumes that are not
    in `moves` stay where they are.

    With `protect_apps`, no app but those `accepted` may fall below its minimum, and local data stays within reach
    unless `accept_data_loss`. If the consent answers a page, `shown` limits it to what that page said. A drain
    that evicts protects data and budgets in any case.

    With `hold_for`, the nodes are also held out of service for that long, counted from now.
    """
    nodes, moves = list(dict.fromkeys(nodes)), dict(moves or {})
    require_valid(action, nodes)
    require_right(actor, action, *nodes)
    if moves:
        require_right(actor, Kind.MOVE, *moves)
    load_agents(nodes)
    evicting = [node for node in nodes if scheduler_of(node.cluster).nodes.evicts]
    if (accepted or (accept_data_loss and not evicting)) and not protect_apps:
        raise Refused("Accepting downtime or the loss of data needs protect_apps. Without it, no app is protected.")
    if hold_for is not None and action not in HOLDABLE:
        raise Refused("Only a node that is drained, deactivated or evacuated can be held.")
    protected = set(nodes if protect_apps else evicting) if action in protection.PROTECTED else set()
    for cluster in {node.cluster for node in protected}:
        refresh_apps(cluster)
    with audit.acting(actor):
        if earlier := lifecycle.replayed(actor, key):
            if not {(one.kind, one.node_id) for one in earlier} <= {(action, node.pk) for node in nodes}:
                raise Conflict(f"That idempotency key was already used for another request: {earlier[0]}.")
            return list(earlier)
        _check(action, nodes, reason, at_once, moves, stop_dead_servers)
        consent = protection.consent_to(action, nodes, accepted, accept_data_loss, shown)
        if protected and not protect_apps:
            consent = protection.with_no_minimums(consent, evicting)
        batch, started, new = uuid.uuid4().hex if len(nodes) > 1 else "", [], []
        for node in nodes:
            own = {volume: target for volume, target in moves.items() if _holder(volume, nodes) == node}
            draft = _draft(action, node, reason, own, stop_dead_servers)
            draft.batch, draft.params["at_once"] = batch, at_once
            if node in protected:
                draft.params[protection.PARAM] = consent.stored()
            operation = lifecycle.join_or_store(actor, draft, key, wait_for_turn=True)
            if operation is draft:
                _hold_volumes(actor, operation, node, own)
                new.append(operation)
            started.append(operation)
        if judged := [each for each in new if each.node in protected]:
            _require_spared(actor, judged, consent, accepted)
        if hold_for is not None:
            store_holds(actor, nodes, hold_for, reason)
        for operation in new[:at_once]:
            lifecycle.let_start(operation)
    return started


def mark_retired_node_gone(node: Node) -> Operation | None:
    """Tell Mesos about a node that was retired. None if it has no agent left to tell about."""
    agent_ids = list(node.agents.exclude(state="gone").order_by("pk").values_list("agent_id", flat=True))
    can_be_told = node.cluster.has_scheduler and Kind.MARK_GONE not in scheduler_of(node.cluster).nodes.lacks
    if not (agent_ids and can_be_told):
        return None
    with audit.acting(audit.SYSTEM):
        if earlier := lifecycle.unfinished().filter(node=node, kind=Kind.MARK_GONE).first():
            return earlier
        draft = Operation(
            kind=Kind.MARK_GONE,
            title=f"Mark {node} gone",
            reason="The node was retired.",
            cluster=node.cluster,
            node=node,
            params={"agents": agent_ids, "dead_agents": agent_ids},
        )
        return lifecycle.submit(audit.SYSTEM, draft)


def _check(
    action: str, nodes: list[Node], reason: str, at_once: int, moves: dict[Volume, Server], stop_dead_servers: bool
) -> None:
    if not reason.strip():
        raise Refused("Give a reason, for whoever finds the node like this.")
    if not 1 <= at_once <= MAX_AT_ONCE:
        raise Refused(f"From 1 to {MAX_AT_ONCE} nodes can be worked on at a time.")
    if action != Kind.EVACUATE and (moves or stop_dead_servers):
        raise Refused("Only an evacuation moves volumes or stops servers.")
    if obstacles := list(filter(None, (obstacle(action, node) for node in nodes))):
        raise Conflict(" ".join(obstacles[:10]))
    planned: Counter[Server] = Counter()
    for volume, target in moves.items():
        if (holder := _holder(volume, nodes)) is None:
            raise Conflict(f"{volume} is not attached to exactly one of the nodes being evacuated.")
        if why := why_immovable(volume, holder, stop_dead_servers and is_dead(holder)):
            raise Conflict(f"{volume} cannot be moved, so nothing was begun. {why}")
        if any(node.server_id == target.pk for node in nodes):
            raise Refused(f"{volume} cannot go to {target}, which is itself being evacuated.")
        # The move checks this too, but only after the drain, which cannot be taken back.
        if why := eligibility.why_not_take(target, volume, planned[target]):
            raise Conflict(f"{volume} cannot go to {target}, which {why}.")
        planned[target] += 1


def _require_spared(actor: Actor, new: list[Operation], consent: protection.Consent, accepted: Sequence[App]) -> None:
    """Judge the operations that were just stored. A refusal takes them back, with the rest of the transaction."""
    action, nodes = new[0].kind, [each.node for each in new if each.node]
    in_contact = [node for node in nodes if not is_dead(node)]
    verdict = protection.judge(action, nodes, in_contact, consent, [each.pk for each in new])
    if refusal := protection.refusal(verdict, suggest_rollout=action == Kind.DRAIN and len(nodes) > 1):
        raise refusal
    record_consent(actor, verdict, accepted, new)


def record_consent(actor: Actor, verdict: protection.Verdict, accepted: Sequence[App], new: list[Operation]) -> None:
    """Audit each consent on its app, where whoever asks why that was down will look."""
    asked = f"For {some_of([f'operation {each.pk} ({each})' for each in new])}."
    losses = {loss.app.pk: str(loss) for loss in verdict.losses}
    for app in accepted:
        if app.pk in verdict.consent.floors:
            audit.record(actor, "accept downtime", app, f"{asked} {losses.get(app.pk, '')}".strip())
    for each in verdict.data:
        if each.needing_consent:
            audit.record(actor, "accept data loss", each.subject, f"{asked} {each.warning}")


def _holder(volume: Volume, nodes: list[Node]) -> Node | None:
    prefetch_related_objects([volume], "attachments")
    server_pks = {attachment.server_id for attachment in volume.attachments.all()} - {None}
    holders = [node for node in nodes if node.server_id in server_pks]
    return holders[0] if len(holders) == 1 else None


def _draft(action: str, node: Node, reason: str, moves: dict[Volume, Server], stop_dead_servers: bool) -> Operation:
    agents = agents_of(node)
    if action != Kind.MARK_GONE and not is_dead(node):
        # A host that came back under a new agent id still has its old one, unreachable, for a while.
        agents = [agent for agent in agents if agent.state in CONNECTED]
    draft = Operation(
        kind=action,
        title=f"Mark {node} gone" if action == Kind.MARK_GONE else f"{label_of(action, node.cluster.words)} {node}",
        reason=reason,
        cluster=node.cluster,
        node=node,
        params={
            "agents": [agent.agent_id for agent in agents],
            "dead_agents": [agent.agent_id for agent in agents if agent.state not in CONNECTED],
        },
    )
    if action == Kind.EVACUATE:
        draft.source, draft.cloud_id = node.server, node.server.cloud_id if node.server else None
        draft.params |= {
            "server_id": node.server.server_id if node.server else "",
            "stop_server": bool(stop_dead_servers and node.server and is_dead(node)),
            "moves": {volume.volume_id: target.server_id for volume, target in moves.items()},
        }
        if is_dead(node) and not (moves or draft.params["stop_server"]):
            raise Refused(f"There is nothing to do for {node}: choose where a volume goes, or stop its server.")
    return draft


def _hold_volumes(actor: Actor, evacuation: Operation, node: Node, moves: dict[Volume, Server]) -> None:
    """Store an evacuation's volume moves as child operations that wait for their turn.

    They are stored at once, so that nobody takes a volume while the node drains.
    """
    for volume, target in moves.items():
        move = volume_actions.draft_move(volume, target, node.server, evacuation.reason)
        move.parent = evacuation
        lifecycle.join_or_store(actor, move, wait_for_turn=True)
