"""The maintenance operations, as sequences of steps. Each returns the sentence that ends it."""

from collections.abc import Callable
from functools import partial

from django.utils import timezone

from console.history import changes
from console.maintenance.bringing_back import bring_back
from console.maintenance.protection import PARAM, drain_terms, guard, why_barred
from console.maintenance.rehearsal import rehearse_moves
from console.mirror import schedule
from console.models.nodes import Node
from console.models.operations import Claim, Operation, Step
from console.operations import claims, lifecycle
from console.operations.registry import procedure
from console.operations.turns import Failed, Overdue, Turn, Wait
from console.operations.watching import cluster_of, require_sync
from console.schedulers.nodes import CONNECTED, Guard, NodeSteps
from console.schedulers.registry import scheduler_of
from console.servers import power
from console.vocabulary import USUAL_WORDS

State = Operation.State
MOVES = "moves"


def _node(operation: Operation) -> list[Claim]:
    return claims.exclusive(operation.node) + claims.shared(operation.source)


def _gone_mark(operation: Operation) -> list[Claim]:
    """The claim held while a node is marked gone.

    It is separate from the claim on the node, since marking it gone must not wait for a drain that can never end.
    """
    return claims.exclusive(operation.node, "gone")


def _say_how_left(operation: Operation) -> None:
    if operation.state == State.SUCCEEDED or not (operation.cluster and operation.params.get("agents")):
        return
    if said := scheduler_of(operation.cluster).nodes.left_as(operation):
        changes.update(operation, result=f"{operation.result} {said}".strip())
        schedule.request_sync(operation.cluster)


@procedure(
    holds=_node,
    ended=_say_how_left,
    effect="Mesos starts no new tasks on a deactivated node. Running tasks stay. Reactivating undoes it.",
)
def deactivate(turn: Turn) -> str:
    return _each_agent(turn, lambda steps, agent_id: turn.perform(steps.deactivate(turn, agent_id)))


@procedure(
    holds=_node,
    ended=_say_how_left,
    effect="Mesos kills the node's tasks and starts no new ones there. A drain cannot be cancelled once begun.",
)
def drain(turn: Turn) -> str:
    return _drain(turn, partial(guard, turn))


@procedure(holds=_node, effect="Mesos starts tasks on a reactivated node again.")
def reactivate(turn: Turn) -> str:
    def put_back() -> str:
        return _each_agent(turn, lambda steps, agent_id: turn.perform(steps.reactivate(turn, agent_id)))

    return bring_back(turn, put_back)


@procedure(
    holds=_gone_mark, effect="Mesos gives up on the node's tasks and never lets its agent back. This cannot be undone."
)
def mark_gone(turn: Turn) -> str:
    return _each_agent(
        turn, lambda steps, agent_id: turn.perform(steps.mark_gone(turn, agent_id, partial(guard, turn)))
    )


@procedure(
    holds=_node,
    ended=_say_how_left,
    effect="Mesos drains the node, killing its tasks. Once they have ended, its volumes move. "
    "A drain cannot be cancelled once begun.",
)
def evacuate(turn: Turn) -> str:
    """Drain a node's agents and then, if asked, stop its server and move its volumes.

    No volume moves until the tasks are known to have ended, unless the node was already dead when this was asked.
    """
    if not any(step.sent_at for step in turn.steps if step.key in (StopServer.key, MOVES)):
        _require_same_server(turn)
    rehearse_moves(turn)
    notes = [_drain(turn, partial(guard, turn), skip_if_dead=True)]
    if not any(step.key in (StopServer.key, MOVES) for step in turn.steps):
        _require_no_new_agent(turn)
    if turn.params["stop_server"]:
        notes.append(turn.perform(StopServer(turn)))
    if turn.params["moves"]:
        notes.append(turn.step(MOVES, "Move its volumes", lambda step: _await_moves(turn, step)))
    return " ".join(filter(None, notes))


def _server(operation: Operation) -> list[Claim]:
    return claims.exclusive(operation.source)


def _server_and_node(operation: Operation) -> list[Claim]:
    return _server(operation) + claims.exclusive(operation.node)


def _resync(operation: Operation) -> None:
    """Whether a node is ready follows from its server's status, but only at a sync."""
    if operation.acted_at and operation.cluster:
        schedule.request_sync(operation.cluster)
    _say_how_left(operation)


@procedure(
    holds=_server, ended=_resync, effect="The cloud powers the server on. What ran there before does not resume."
)
def start(turn: Turn) -> str:
    return bring_back(turn, lambda: turn.perform(power.StartServer(turn)))


@procedure(
    holds=_server_and_node,
    ended=_resync,
    effect="The cloud powers the server off, which ends all that runs there. Its disks and addresses stay.",
)
def stop(turn: Turn) -> str:
    drained = _drain(turn, partial(_guard_server, turn, drains_first=True))
    words = turn.operation.cluster.words if turn.operation.cluster else USUAL_WORDS
    stays = (
        words.own("maintenance", "stays drained", " The node stays drained until it is reactivated.") if drained else ""
    )
    try:
        stopped = turn.perform(power.StopServer(turn, partial(_guard_server, turn)))
    except Failed as failure:
        raise Failed(f"{failure}{stays}") from None
    return f"{drained} {stopped}{stays}".strip()


@procedure(
    holds=_server_and_node, ended=_resync, effect="The cloud reboots the server, which ends all that runs there."
)
def reboot(turn: Turn) -> str:
    change = power.RebootServer(turn, turn.params["hard"], partial(_guard_server, turn))
    return bring_back(turn, lambda: turn.perform(change))


def _guard_server(turn: Turn, step: Step, drains_first: bool = False) -> None:
    node = Node.objects.filter(server=turn.operation.source_id, gone_at=None).select_related("cluster").first()
    node = node if node and node.cluster.has_scheduler else None
    if PARAM not in turn.params:
        if node and scheduler_of(node.cluster).nodes.evicts and (why := why_barred(turn.operation, node)):
            raise Failed(f"Things have changed since this was asked for, so the request was not sent. {why}")
        return
    if node and node.pk != turn.operation.node_id:
        raise Failed(f"The server has been matched to the node {node} since this was asked for. Ask again.")
    if node and not drains_first and (steps := scheduler_of(node.cluster).nodes).evicts:
        for agent_id in turn.params["agents"]:
            # The drain had a consent to less than a stop takes, so the stop is judged on what the drain left.
            require_sync(node.cluster, step, step.started_at)
            steps.require_drained(turn, agent_id)
    if node:
        guard(turn, step, drains_first)
    if turn.params["agents"]:
        _require_no_new_agent(turn, "Ask again.")


def _drain(turn: Turn, last_look: Guard, skip_if_dead: bool = False) -> str:
    terms = drain_terms(turn, last_look, skip_if_dead)
    return _each_agent(turn, lambda steps, agent_id: steps.drain(turn, agent_id, terms))


def _each_agent(turn: Turn, change: Callable[[NodeSteps, str], str]) -> str:
    def ended() -> int:
        return sum(step.state != "running" for step in turn.steps)

    before = ended()
    try:
        notes = (change(scheduler_of(cluster_of(turn)).nodes, agent_id) for agent_id in turn.params["agents"])
        return " ".join(dict.fromkeys(notes))
    finally:
        # Mesos sends no event when an agent changes, so only a poll brings the pages up to date.
        if ended() > before and turn.operation.cluster:
            schedule.request_sync(turn.operation.cluster)


def _require_same_server(turn: Turn) -> None:
    """Fail the evacuation if the server that it would stop, or take volumes from, is no longer surely the node's."""
    node = turn.operation.node
    if node and (turn.params["stop_server"] or turn.params["moves"]):
        server = node.trusted_server
        if server is None or server.server_id != turn.params["server_id"]:
            raise Failed(
                f"{node} is no longer surely the server {turn.operation.source}, which was left alone. "
                f"{node.match_doubt or node.match_reason}".strip()
            )


def _require_no_new_agent(turn: Turn, advice: str = "Evacuate it again.") -> None:
    """Fail the evacuation if the node has a connected agent that it did not have when this was asked.

    A host that was wiped comes back under a new agent id, and may do so while its evacuation waits for its turn.
    """
    node, known = turn.operation.node, turn.params["agents"]
    if node and node.agents.filter(gone_at=None, state__in=CONNECTED).exclude(agent_id__in=known).exists():
        raise Failed(f"{node} has joined Mesos under a new agent id, and may be running tasks. {advice}")


def _await_moves(turn: Turn, step: Step) -> str:
    moves = list(turn.operation.children.order_by("pk"))
    if not step.sent_at:
        with turn.writing():
            step.sent_at = timezone.now()
            turn.save()
            for move in moves:
                lifecycle.let_start(move)
    if stuck := [move for move in moves if move.state == State.NEEDS_ATTENTION]:
        raise Overdue(f"{stuck[0]} needs attention.", f"See operation {stuck[0].pk}. This one ends when that does.")
    if left := [move for move in moves if not move.finished]:
        raise Wait(f"{len(moves) - len(left)} of {len(moves)} finished.")
    if unmoved := [move for move in moves if move.state != State.SUCCEEDED]:
        raise Failed(" ".join(f"{move}: {move.error or move.result}" for move in unmoved))
    return f"Moved {len(moves)} volume{'s' * (len(moves) != 1)}."


class StopServer(power.StopServer):
    """Evacuation's stop. Its volumes are detached next, so a server that is only asleep will do: Nova stops none."""

    failure = "The server did not stop, so no volume was moved."
    good_enough = power.POWERED_OFF + power.ASLEEP
