"""Makes sure that a dead host writes nothing: the cloud confirms that its server is off, or a person attests it.

No scheduler can tell a dead host from one that is cut off, and either may return at any moment. So each step that
acts asks again.
"""

from contextlib import suppress

from console.mirror import schedule
from console.models.clouds import Server
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, Overdue, RemoteChange, Turn, Wait, WaitForSync, since
from console.operations.watching import cluster_of
from console.recovery.plan import hindrance, is_powered_off, sources_of, why_no_server
from console.schedulers.fencing import Fencing, LeftAlone
from console.schedulers.recovery_orders import orders_of
from console.schedulers.registry import scheduler_of
from console.servers.power import StopServer
from console.words import sentence
from providers.errors import ProviderError

_STOP, _FENCE = "stop", "fence"
_ATTEST = (
    "Make sure by other means that the host is off, and then attest it: on this operation's page, or with "
    "`moorage node attest NODE --note TEXT`."
)


def fence(turn: Turn) -> str:
    """Returns once the host is known to be off, with a sentence that says how."""
    orders = orders_of(turn.operation)
    turn.perform(_Look(turn))
    if orders.server_id and not turn.has_begun(_FENCE):
        # A stop that failed is for the next step to report, since a person can still make up for it.
        with suppress(Failed):
            _stop(turn, is_attested=orders.attestation is not None)
    return turn.perform(_ConfirmOff(turn))


def require_fenced(turn: Turn) -> None:
    """Raise unless the fence still holds. Call it last before a volume leaves, or the scheduler gives the node up."""
    _require_silent(turn, require_still_off(turn))
    _require_no_hindrance(turn)


def require_still_off(turn: Turn) -> Server | None:
    """Ask the cloud alone, and return the server as it has it. What a person attested needs no word from it."""
    server = _read_server(turn)
    if not turn.stored_step(_FENCE).reference and not is_powered_off(server):
        if server and server.status == "ACTIVE":
            raise LeftAlone(f"Somebody has started the server {server} again, and it may be writing.")
        raise Wait(f"The cloud no longer says that {server} is off.", "Look at the server, and stop it if it runs.")
    return server


def was_fenced(operation: Operation) -> bool:
    return any(step.key == _FENCE and step.state == "done" for step in operation.steps)


def awaits_attestation(operation: Operation) -> bool:
    """Whether a recovery has tried to fence its host, and has no confirmation."""
    if operation.finished or orders_of(operation).attestation or is_powered_off(operation.source):
        return False
    stuck = operation.state == Operation.State.NEEDS_ATTENTION
    return any(
        step.state == "running" and (stuck or (step.sent_at is not None and since(step.sent_at) > TIMING.patience))
        for step in operation.steps
        if step.key in (_STOP, _FENCE)
    )


def _stop(turn: Turn, is_attested: bool) -> None:
    def guard(step: Step) -> None:
        if turn.params["was_off"]:
            raise LeftAlone(f"Somebody has started the server {turn.operation.source} since this was asked for.")
        _require_dead(turn)

    def give_up(step: Step) -> str:
        raise Failed(f"The cloud has not confirmed it. {step.note}")

    stop = StopServer(turn, guard=guard)
    try:
        if is_attested:
            turn.step(stop.key, stop.label, give_up)
        else:
            turn.perform(stop)
    except Overdue as overdue:
        try:
            _require_silent(turn, None)
        except LeftAlone as reason:
            raise LeftAlone(f"{reason} But Nova has been asked to stop its server, and may yet do so.") from None
        except Wait:
            pass
        raise Overdue(str(overdue), f"{overdue.advice} Or: {_ATTEST}") from None


class _Look(RemoteChange):
    key, label = "look", "Check that it is still dead"

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    def prepare(self, step: Step) -> str:
        _require_dead(self.turn)
        _part(self.turn).rehearse(self.turn, step, node_of(self.turn))
        return _part(self.turn).wording.still_dead


class _ConfirmOff(_Look):
    key, label = _FENCE, "Confirm that it is off"
    must_happen = True

    def prepare(self, step: Step) -> str:
        turn, said = self.turn, orders_of(self.turn.operation).attestation
        try:
            server = _read_server(turn)
        except ProviderError as error:
            if not (said or self._failure):
                raise
            server, doubt = None, sentence(error)
        else:
            doubt = f"The cloud says that {server} is {server.status}." if server else ""
        _require_silent(turn, server)
        if server and is_powered_off(server):
            return f"The cloud confirms that the server {server} is {'deleted' if server.gone_at else 'off'}."
        if said:
            _require_dead(turn)
            step.reference = said.by
            return f"{said.by} attested that the host is off: {sentence(said.note)}"
        if not turn.params["server_id"]:
            _require_same_server(turn)
            raise Overdue(why_no_server(node_of(turn)), f"{_ATTEST} Or have an admin pin its server, and ask again.")
        if not self._failure and server and server.status == "ACTIVE":
            raise LeftAlone(f"Somebody has started the server {server} again, and it may be writing.")
        raise Overdue(
            f"The server could not be stopped, so no volume has left it. {self._failure} {doubt}".strip(),
            "Stop the server in the cloud, and Moorage carries on by itself. To have Moorage try the stop again, "
            f"resolve this and recover the node again. Or: {_ATTEST}",
        )

    @property
    def _failure(self) -> str:
        return next((step.note for step in self.turn.steps if step.key == _STOP and step.state == "failed"), "")


def _read_server(turn: Turn) -> Server | None:
    """The node's server, as the cloud has it now. None if the recovery has none."""
    if not turn.params["server_id"]:
        return None
    reader = StopServer(turn)
    reader.read()
    return reader.cloud.servers.filter(server_id=reader.server_id).first()


def node_of(turn: Turn) -> Node:
    if turn.operation.node is None:
        raise LeftAlone("The node no longer exists.")
    return turn.operation.node


def _require_dead(turn: Turn) -> None:
    _require_silent(turn, None)
    _require_same_server(turn)
    _require_no_hindrance(turn)


def _require_same_server(turn: Turn) -> None:
    node = node_of(turn)
    server = node.trusted_server
    if (server.server_id if server else "") != turn.params["server_id"]:
        now = node.match_doubt or node.match_reason
        raise LeftAlone(f"What is known of {node}'s server has changed since this was asked for. {now} Ask again.")


def _require_no_hindrance(turn: Turn) -> None:
    cluster = cluster_of(turn)
    if why := hindrance(cluster):
        for source in sources_of(cluster):
            # A source that fails is tried again by its own schedule.
            if source.stale and not (source.last_error or source.paused or source.requested_at or source.syncing):
                schedule.request_sync(source)
        raise Wait(why, "Mend that. Moorage carries on as soon as it can tell that the host is still dead.")


def _require_silent(turn: Turn, server: Server | None) -> None:
    """Raise if the node has come back. `server` is as just read, if it was."""
    node, cluster, part = node_of(turn), cluster_of(turn), _part(turn)
    sign = part.sign_of_life(turn, node)
    if sign or (node.ready == Node.Ready.TRUE and not node.from_mesos):
        if not (cluster.requested_at or cluster.syncing):
            schedule.request_sync(cluster)
        if is_powered_off(server):
            raise WaitForSync(
                f"The server {server} is off, but {node} still counts as alive. {part.wording.slow_to_notice}",
                "If the host does live, that server is not its own: resolve this, and have an admin pin the right one.",
            )
        raise LeftAlone(f"{node} {sign or 'has come back'}, so it was left alone.")


def _part(turn: Turn) -> Fencing:
    return scheduler_of(cluster_of(turn)).fencing
