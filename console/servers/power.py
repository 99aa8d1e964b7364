"""The steps that stop, start and reboot the server in an operation's `server_id`."""

from collections.abc import Callable

from console.mirror.cloud import store_server
from console.models.operations import Step
from console.operations.turns import Failed, Turn, Underway, Wait
from console.volumes.cloud_calls import CloudChange, require_idle, with_request_id
from providers.openstack import power
from providers.openstack.errors import OutcomeUnknown
from providers.openstack.records import SHELVED, InstanceAction, Server

POWERED_OFF = ("SHUTOFF", "SOFT_DELETED", *SHELVED)
ASLEEP = ("PAUSED", "SUSPENDED")
"""Such a server writes nothing now. But it keeps its memory, and once woken carries on where it was."""

_SOFT_REBOOTING = ("rebooting", "reboot_pending", "reboot_started")
_HARD_REBOOTING = tuple(f"{state}_hard" for state in _SOFT_REBOOTING)
_CHECK_COMPUTE = "Have the cloud's operator check nova-compute on its host."


def why_not_stop(status: str) -> str:
    if status in ASLEEP:
        return (
            f"Nova cannot stop a server that is {status}. It is not off: it keeps its memory, and may write again "
            "when it is woken. Wake it in the cloud, or reboot it hard, and then stop it."
        )
    return "" if status in ("ACTIVE", "ERROR") else f"Nova cannot stop a server that is {status}."


def why_not_start(status: str) -> str:
    if status == "SHUTOFF":
        return ""
    hint = " Unshelve it in the cloud." if status in SHELVED else ""
    hint = " A hard reboot may bring it up." if status in (*ASLEEP, "ERROR") else hint
    return f"Nova starts only a stopped server, and this one is {status}.{hint}"


def why_not_reboot(status: str, hard: bool) -> str:
    """Nova would also reboot a stopped server hard, which starts it. Somebody may count on its being off."""
    if status == "SHUTOFF":
        return "The server is stopped. Start it instead."
    if status in (*ASLEEP, "ERROR", "REBOOT") and not hard:
        return f"Only a hard reboot works on a server whose status is {status}."
    return "" if status in ("ACTIVE", "ERROR", "REBOOT", *ASLEEP) else f"Nova cannot reboot a server that is {status}."


class _PowerChange(CloudChange):
    """`guard` is called last before each request, and stops it by raising `Failed`, `Wait` or `Withdrawn`."""

    failure: str

    def __init__(self, turn: Turn, guard: Callable[[Step], None] | None = None) -> None:
        super().__init__(turn)
        self.guard = guard
        self.server_id: str = turn.params["server_id"]
        # An operation that is only this step is about the server. Any other is about a node.
        self.it = "The server" if turn.operation.kind == self.key else "Its server"
        self.label = f"{self.key.capitalize()} {self.it.lower()}"

    def read(self) -> Server | None:
        """Fetch the server, or None if it no longer exists, and bring the mirror up to date."""
        server = self.client.get_server(self.server_id)
        if server is None:
            self.require_credible_404(self.cloud.servers.filter(server_id=self.server_id))
        elif server.stub:
            raise OutcomeUnknown(f"Nova cannot reach the cell that holds server {self.server_id}")
        store_server(self.cloud, self.server_id, server)
        return server

    def require_server(self) -> Server:
        if server := self.read():
            return server
        raise Failed("The server no longer exists.")

    def go_ahead(self, step: Step, obstacle: str) -> None:
        if obstacle:
            raise Failed(obstacle)
        if self.guard:
            self.guard(step)

    def failed(self, step: Step, action: InstanceAction | None, fault: str) -> Failed:
        said = fault or (action.reason if action else "")
        undone = action and action.result == "success"
        reason = "Nova did as asked, but it was undone" if undone else "The cloud gives no reason"
        return Failed(f"{self.failure} {with_request_id(f'Nova says: {said}' if said else reason, step.request_id)}")


class _Switch(_PowerChange):
    """A change that the server's own status confirms, and that does no harm if it is sent twice."""

    def check(self, step: Step) -> str | Server:
        """A note if the server is as wanted, or else the server, at rest."""
        raise NotImplementedError

    def obstacle(self, status: str) -> str:
        raise NotImplementedError

    def prepare(self, step: Step) -> str | None:
        found = self.check(step)
        if isinstance(found, str):
            return found
        self.go_ahead(step, self.obstacle(found.status))
        step.seen_under_way = False
        return None

    def confirm(self, step: Step) -> str | None:
        action = self.client.get_action(self.server_id, step.request_id) if step.request_id else None
        found = self.check(step)
        if isinstance(found, str):
            return found
        if not (step.seen_under_way or (action and action.result != "unknown")):
            self.await_trace(step)
            if step.reply != "accepted":
                return None
        raise self.failed(step, action, found.fault)


class StopServer(_Switch):
    """Done when the cloud says that the server is powered off, or gone. It fails for one that is only `ASLEEP`.

    Mesos cannot tell a dead host from one that is cut off and still writing. A stopped server writes nothing.
    """

    key = "stop"
    failure = "The server did not stop."
    good_enough: tuple[str, ...] = POWERED_OFF

    def check(self, step: Step) -> str | Server:
        server = self.read()
        if server is None:
            return f"{self.it} no longer exists."
        if server.status in self.good_enough and not server.task_state:
            state = "stopped" if server.status == "SHUTOFF" else f"{server.status}, and so writes nothing"
            return f"{self.it} is {state}."
        if server.task_state == "powering-off":
            step.seen_under_way = True
            raise Underway(
                "Nova is stopping the server.",
                f"{_CHECK_COMPUTE} If the host itself is dead, Nova can neither stop the server nor detach its "
                "volumes until the operator moves it to another.",
            )
        require_idle(server)
        return server

    def obstacle(self, status: str) -> str:
        return why_not_stop(status)

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, self.client.stop_server(self.server_id).request_id)


class StartServer(_Switch):
    key = "start"
    failure = "The server did not start."

    def check(self, step: Step) -> str | Server:
        server = self.require_server()
        if server.task_state == "powering-on":
            step.seen_under_way = True
            raise Underway("Nova is starting the server.", _CHECK_COMPUTE)
        require_idle(server)
        return f"{self.it} is running." if server.status == "ACTIVE" else server

    def obstacle(self, status: str) -> str:
        return why_not_start(status)

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, power.start(self.client, self.server_id).request_id)


class RebootServer(_PowerChange):
    """A reboot leaves the server ACTIVE as before, so it is confirmed from Nova's action log.

    The request is sent again only if that log proves that it never arrived. The step's `reference` is where the log
    ended beforehand, which tells later entries apart without comparing clocks.
    """

    key = "reboot"
    failure = "The reboot failed."
    shows_at_once = True  # with no action log, the only evidence is to catch the server at it
    _EMPTY_LOG = "-"

    def __init__(self, turn: Turn, hard: bool = False, guard: Callable[[Step], None] | None = None) -> None:
        super().__init__(turn, guard)
        self.hard = hard

    def prepare(self, step: Step) -> str | None:
        log = power.action_log(self.client, self.server_id)
        server = self.require_server()
        if not (self.hard and server.task_state in _SOFT_REBOOTING):  # the cure for a soft one that hangs
            require_idle(server)
        self.go_ahead(step, why_not_reboot(server.status, self.hard))
        step.reference = "" if log is None else log[0].request_id if log else self._EMPTY_LOG
        step.request_id, step.seen_under_way = "", False
        return None

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, power.reboot(self.client, self.server_id, hard=self.hard).request_id)

    def confirm(self, step: Step) -> str | None:
        # Nova marks the server as rebooting before it logs that or answers, and logs a failure before it clears the
        # mark. So the order of these three reads matters.
        logged = self._logged_since(step)
        server = self.require_server()
        if server.task_state in _SOFT_REBOOTING + _HARD_REBOOTING or server.status in ("REBOOT", "HARD_REBOOT"):
            step.seen_under_way |= not self.hard or server.status != "REBOOT"
            raise Underway("Nova is rebooting the server.", f"Read the server's console log. {_CHECK_COMPUTE}")
        if logged:
            ours = next((each for each in logged if each.request_id == step.request_id), logged[-1])
            self.accepted(step, ours.request_id)
            action = self.client.get_action(self.server_id, ours.request_id) or ours
            self._require_running(step, server, action)
            return f"{self.it} was rebooted, and is running."
        if step.seen_under_way or (logged is None and step.reply == "accepted"):
            self._require_running(step, server, None)
            return f"{self.it} is running again after the reboot. The cloud shows no action log of it."
        self.await_trace(step)
        if logged is None or step.reply == "accepted":
            raise Wait(
                f"Nothing shows whether the server was rebooted. {step.reply_error}".strip(),
                "Moorage does not risk a second reboot. Check the host's uptime, and then resolve this operation.",
            )
        return None

    def _logged_since(self, step: Step) -> list[InstanceAction] | None:
        """The reboots that Nova has logged since the step looked, newest first. None if there is no telling."""
        log = power.action_log(self.client, self.server_id)
        if log is None:
            return None
        ids = [each.request_id for each in log]
        if step.reference in ids or step.reference == self._EMPTY_LOG:
            newer = log[: ids.index(step.reference)] if step.reference in ids else log
            return [each for each in newer if each.action == "reboot"]
        return [each for each in log if each.request_id == step.request_id] or None

    def _require_running(self, step: Step, server: Server, action: InstanceAction | None) -> None:
        if server.status == "ERROR" or (action and action.result == "error"):
            raise self.failed(step, action, server.fault)
        require_idle(server)
        if server.status != "ACTIVE":
            raise Failed(f"After the reboot the server is {server.status}, and not running.")
