"""Asks to start, stop or reboot a server. Where it is a node, its apps are protected as they are from a drain."""

from collections.abc import Sequence

from console.errors import Conflict, Refused
from console.history import audit
from console.maintenance import actions, protection
from console.models.apps import App
from console.models.clouds import Server
from console.models.nodes import Node
from console.models.operations import Operation
from console.needs import require_right
from console.operations import lifecycle
from console.rights import Actor
from console.schedulers.nodes import CONNECTED
from console.schedulers.registry import scheduler_of
from console.servers import power
from console.workloads.derivation import refresh_apps

Kind = Operation.Kind
ACTIONS = (Kind.START, Kind.STOP, Kind.REBOOT)


def node_of(server: Server) -> Node | None:
    """Even one whose match is in doubt: its apps may well be the ones that go down."""
    return Node.objects.filter(server=server, gone_at=None).select_related("cluster", "server").first()


def is_done(action: str, server: Server) -> bool:
    """Whether the last sync found the server as the action would leave it."""
    wanted = {Kind.START.value: ("ACTIVE",), Kind.STOP.value: power.POWERED_OFF}.get(action, ())
    return server.status in wanted and not (server.task_state or server.missing_since)


def ends_tasks(action: str, server: Server, node: Node | None) -> bool:
    return action != Kind.START and bool(node and node.cluster.has_scheduler) and not is_done(action, server)


def obstacle(action: str, server: Server, hard: bool = False) -> str:
    """Why the action cannot be done as of the last sync, or blank. For a busy server, the operation waits and sees."""
    if server.gone_at:
        return f"{server} no longer exists."
    if server.task_state or is_done(action, server):
        return ""
    if action == Kind.REBOOT:
        return power.why_not_reboot(server.status, hard)
    return (power.why_not_start if action == Kind.START else power.why_not_stop)(server.status)


def why_not_drain(server: Server, node: Node | None) -> str:
    if node is None:
        return f"{server} is no node, so there is nothing to drain."
    if node.match_doubt:
        return f"{node} may not be the server {server}. {node.match_doubt} Have an admin pin the right one."
    if actions.is_dead(node):
        return f"{actions.no_contact(node.cluster, node)}, so it cannot be drained."
    return actions.why_unknown(node)


def ask(
    actor: Actor,
    action: str,
    server: Server,
    *,
    hard: bool = False,
    drain_first: bool = False,
    accepted: Sequence[App] = (),
    accept_data_loss: bool = False,
    shown: protection.Consent | None = None,
    protect_apps: bool = True,
    reason: str = "",
    key: str = "",
) -> Operation:
    """Store the operation, or return the same one if it is unfinished.

    No app but those `accepted` may fall below its minimum; `shown` limits that consent to what a page said. Without
    `protect_apps` no minimum is checked, which is the way to reach a server while its cluster cannot be read. The
    scheduler's own budgets still hold for as long as they are known.
    """
    if action not in ACTIONS:
        raise Refused(f"There is no such action. Known: {', '.join(ACTIONS)}.")
    require_right(actor, action, server)
    if (hard and action != Kind.REBOOT) or (drain_first and action != Kind.STOP):
        raise Refused("Only a reboot can be hard, and only a stop drains first. A rollout drains and reboots.")
    if (node := node_of(server)) and ends_tasks(action, server, node):
        refresh_apps(node.cluster)
    with audit.acting(actor):
        if not Server.objects.filter(pk=server.pk).exists():
            raise Conflict(f"The cloud of {server} has just been removed.")
        server.refresh_from_db()
        node = node_of(server)
        draft = _draft(action, server, node, hard, drain_first, reason)
        consent = protection.consent_to(action, [node] if node else [], accepted, accept_data_loss, shown)
        evicts = bool(node and scheduler_of(node.cluster).nodes.evicts)
        judged = protect_apps or (evicts and drain_first)
        if node and judged and not protect_apps:
            consent = protection.with_no_minimums(consent, [node])
        if action != Kind.START and judged:
            draft.params[protection.PARAM] = consent.stored()
        if (operation := lifecycle.submit(actor, draft, key)) is not draft:
            return operation
        # A refusal takes the operation back, with the rest of the transaction.
        if why := obstacle(action, server, hard) or (drain_first and why_not_drain(server, node)):
            raise Conflict(why)
        if node and ends_tasks(action, server, node):
            if judged:
                _require_spared(actor, operation, node, consent, accepted)
            elif evicts:
                _require_unbarred(operation, node)
            if not protect_apps:
                audit.record(actor, "ignore apps", node, f"For operation {operation.pk} ({operation}).")
    return operation


def _draft(action: str, server: Server, node: Node | None, hard: bool, drain_first: bool, reason: str) -> Operation:
    verb = "Hard reboot" if hard else "Drain and stop" if drain_first else action.capitalize()
    drained = actions.agents_of(node) if node and drain_first else []
    return Operation(
        kind=action,
        title=f"{verb} {server}",
        reason=reason,
        cloud=server.cloud,
        source=server,
        cluster=node.cluster if node else None,
        node=node,
        params={
            "server_id": server.server_id,
            "hard": hard,
            "agents": [agent.agent_id for agent in drained if agent.state in CONNECTED],
            "dead_agents": [],
        },
    )


def _require_unbarred(operation: Operation, node: Node) -> None:
    if why := protection.why_barred(operation, node):
        raise Conflict(f"{why} Nothing was begun.")


def _require_spared(
    actor: Actor, operation: Operation, node: Node, consent: protection.Consent, accepted: Sequence[App]
) -> None:
    verdict = protection.judge(
        operation.kind, [node], [node], consent, [operation.pk], bool(operation.params["agents"])
    )
    if refusal := protection.refusal(verdict):
        raise refusal
    actions.record_consent(actor, verdict, accepted, [operation])
