"""The attach and detach steps. Both go through Nova, and are confirmed with Nova and Cinder together."""

from abc import abstractmethod

from console.mirror.cloud.single import doubt_volume
from console.models.locations import why_not_detach
from console.models.operations import Step
from console.operations.registry import all_procedures
from console.operations.timing import TIMING
from console.operations.turns import Failed, Turn, Wait, since
from console.volumes import eligibility, refusals
from console.volumes.cloud_calls import CloudChange, VolumeAndServer, require_idle, with_request_id
from console.volumes.diagnosis import is_root
from providers.errors import ProviderError
from providers.openstack.records import InstanceAction


class _ThroughNova(CloudChange):
    """The base of the attach and detach steps, which go through Nova and read its action log.

    A failure here shows no error status: the volume only slides back to where it was.
    """

    action: str
    server_id: str

    def confirm(self, step: Step) -> str | None:
        try:
            action, look = self.read_action(step), self.look(self.server_id)
        except ProviderError:
            # What was read before the request must not pass for where the volume is now.
            try:
                self.require_volume()
            except ProviderError:
                doubt_volume(self.cloud, self.turn.params["volume_id"], self.label)
            raise
        return self.judge(step, action, look)

    @abstractmethod
    def judge(self, step: Step, action: InstanceAction | None, look: VolumeAndServer) -> str | None:
        """What `confirm` answers, once the cloud has."""

    def read_action(self, step: Step) -> InstanceAction | None:
        """Nova's action log entry for the step's request, or None.

        Read it before the volume, so that a result in it is never newer than the state that it explains.
        """
        return self.client.get_action(self.server_id, step.request_id) if step.request_id else None

    def mark_action_log(self, step: Step) -> None:
        """Remember where Nova's log ends, to tell later entries apart without comparing clocks."""
        newest = self.client.list_actions(self.server_id)[:1]
        step.reference, step.request_id, step.seen_under_way = newest[0].request_id if newest else "", "", False

    def judge_unchanged(self, step: Step, action: InstanceAction | None, outcome: str) -> None:
        """Decide what it means that the volume is still as it was before the request.

        Raises `Failed` or `Wait`, and returns only if the request never arrived.
        """
        if action and action.result == "error":
            raise Failed(f"{outcome} {with_request_id(f'Nova says: {action.reason}', action.request_id)}")
        if action and action.result == "success":
            raise Failed(f"{outcome} {with_request_id('Nova did as asked, but it was undone', action.request_id)}")
        assert step.sent_at is not None
        # Nova logs a failure a moment after the volume slides back, and never if nova-compute died on the way.
        if action and step.seen_under_way and since(step.sent_at) > min(TIMING.lost_request, TIMING.deadline):
            undone = with_request_id("It was undone half way, and Nova has logged no result", action.request_id)
            late = " If nova-compute has been down, it may yet detach when it returns." * (self.key == "detach")
            raise Failed(f"{outcome} {undone}{late}")
        if action:
            raise Wait(
                with_request_id("Nova took the request, and has not finished it", action.request_id),
                "Have the cloud's operator check nova-compute on the server's host. The request may yet run. If "
                "nova-compute is up and nothing moves, resolve this operation and ask again.",
            )
        if not step.seen_under_way:
            self.await_trace(step)
        if step.reply != "accepted" and (logged := self._failure_since(step)):
            raise Failed(f"{outcome} {with_request_id(f'Nova has since logged: {logged.reason}', logged.request_id)}")
        if step.seen_under_way or step.reply == "accepted":
            raise Failed(f"{outcome} {with_request_id('The cloud gives no reason', step.request_id)}")

    def _failure_since(self, step: Step) -> InstanceAction | None:
        for action in self.client.list_actions(self.server_id):
            if action.request_id == step.reference:
                break
            if action.action == self.action and action.result == "error":
                return action
        return None

    def require_room(self, look: VolumeAndServer, wanted_zone: str = "") -> None:
        server = look.server
        if server is None:
            raise Failed(f"Server {self.name_servers([look.view.server_id])} no longer exists.")
        require_idle(server)
        if self.must_happen:  # the volume came from there, and Nova may judge whether it can go back
            return
        held, limit = look.attached_count - server.boots_from_volume, self.cloud.max_volumes_per_server
        if reason := eligibility.why_not(server.status, server.locked, held, limit, server.zone, wanted_zone):
            doubt = eligibility.zone_doubt(self.cloud) if wanted_zone and server.zone not in ("", wanted_zone) else ""
            raise Failed(f"{look.view.name} {reason}. {doubt}".strip())


class Attach(_ThroughNova):
    action = "attach_volume"

    def __init__(self, turn: Turn, server_id: str, name: str, put_back: bool = False) -> None:
        super().__init__(turn)
        self.server_id, self.must_happen = server_id, put_back
        self.key, self.label = ("put_back", f"Put back on {name}") if put_back else ("attach", f"Attach to {name}")

    def prepare(self, step: Step) -> str | None:
        look = self.look(self.server_id)
        if look.attached:
            return f"Already attached to {self._where(look)}."
        self.require_by_hand("attach")
        if _is_taken(look):
            raise Failed(f"The volume is attached to {_other_holders(look)}. Detach or move it instead.")
        _require_settled(look)
        self.require_room(look)
        self.mark_action_log(step)
        return None

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, self.client.attach(self.server_id, self.turn.params["volume_id"]).request_id)

    def judge(self, step: Step, action: InstanceAction | None, look: VolumeAndServer) -> str | None:
        if look.attached:
            if look.server and len({look.server.zone, look.volume.zone} - {""}) == 2:
                refusals.learn(self.cloud, "Nova attached a volume across zones.", cross_zone_attach=True)
            return f"Attached to {self._where(look)}."
        if _is_taken(look):  # so whatever became of the request, it cannot succeed now
            failure = f"The attach to {look.view.name} failed, and somebody has attached the volume elsewhere."
            leftover = f" Nova still lists it on {look.view.name}: have the cloud's administrator remove that record."
            raise Failed(failure + ("" if look.detached else leftover))
        if not look.detached:
            step.seen_under_way |= look.view.nova_device is not None
            raise look.unsettled()
        self.judge_unchanged(step, action, f"The attach to {look.view.name} failed.")
        return None

    def _where(self, look: VolumeAndServer) -> str:
        device = self.turn.values["device"] = look.view.cinder_device or look.view.nova_device or ""
        return f"{look.view.name} as {device}" if device else look.view.name


class Detach(_ThroughNova):
    action, key = "detach_volume", "detach"

    def __init__(self, turn: Turn, server_id: str, name: str, bound_for: str = "") -> None:
        """Set up a detach from one server.

        With `bound_for`, the volume is left alone unless that server could take it.
        """
        super().__init__(turn)
        self.server_id, self.bound_for, self.label = server_id, bound_for, f"Detach from {name}"

    def prepare(self, step: Step) -> str | None:
        look = self.look(self.server_id)
        if self.bound_for and look.attached:
            self._check_destination()
            look = self.look(self.server_id)  # whether a detach is safe must rest on a fresh look
        if look.detached:
            shared = look.volume.multiattach and not self.bound_for
            if look.others and not (shared or any(each.server_id == self.bound_for != "" for each in look.others)):
                raise Failed(f"The volume is attached to {_other_holders(look)}, not to {look.view.name}.")
            return "Already detached."
        self.require_by_hand("move" if self.bound_for else "detach")
        _require_settled(look)
        server, device = look.server, look.view.nova_device or look.view.cinder_device or ""
        assert server is not None
        if is_root(device, look.volume.bootable, server.boots_from_volume):
            raise Failed(f"The volume is the root disk of {look.view.name}, and cannot be detached.")
        require_idle(server)
        flag = dict(server.volumes).get(look.volume.volume_id)
        if reason := why_not_detach(look.view.name, server.status, server.locked, flag):
            raise Failed(reason)
        self.mark_action_log(step)
        self._ask_parent()
        return None

    def _ask_parent(self) -> None:
        """This turn may come long after the parent found it safe to take the volume."""
        parent = self.turn.operation.parent
        if parent and (check := all_procedures()[parent.kind].before_detach):
            theirs = Turn(parent, token="none")
            theirs.clients, theirs.resources = self.turn.clients, self.turn.resources
            check(theirs)

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, self.client.detach(self.server_id, self.turn.params["volume_id"]).request_id)

    def judge(self, step: Step, action: InstanceAction | None, look: VolumeAndServer) -> str | None:
        if look.detached:
            return f"Detached from {look.view.name}."
        if not look.attached:
            step.seen_under_way |= look.volume.status == "detaching"
            raise look.unsettled()
        self.judge_unchanged(step, action, f"The detach failed, and {look.view.name} still has the volume.")
        return None

    def _check_destination(self) -> None:
        look, row = self.look(self.bound_for), self.turn.operation.volume
        if not look.attached:
            _require_settled(look)
            self.require_room(look, eligibility.binding_zone(row) if row else "")


def _is_taken(look: VolumeAndServer) -> bool:
    """Whether something else holds the volume, and it cannot be shared."""
    return bool(look.others) and look.at_rest and not look.volume.multiattach and look.view.cinder_device is None


def _other_holders(look: VolumeAndServer) -> str:
    return ", ".join(place.name for place in look.others)


def _require_settled(look: VolumeAndServer) -> None:
    """Require the volume to be fully attached or fully detached.

    Somebody else's change is waited out; an error status fails the step.
    """
    if look.volume.status.startswith("error"):
        raise Failed(f"Cinder says that the volume is in status {look.volume.status}.")
    if not (look.attached or look.detached):
        raise look.unsettled()


class FindHolder(CloudChange):
    """For a request that names no server: learn which one has the volume. It only looks."""

    key, label = "find_holder", "Find the server that has it"

    def prepare(self, step: Step) -> str:
        volume = self.require_volume()
        if volume.status == "reserved":  # for a server that may have been shelved since the last sync
            for server_id in self.client.servers_concerned(volume.volume_id):
                self.look(server_id)
        location = self.location()
        holders = location.places
        if len(holders) > 1 or (holders and volume.multiattach):
            raise Failed(f"Name the server: this multiattach volume is on {location.names}.")
        if holders and not holders[0].server_id:
            raise Failed(holders[0].obstacle)
        if holders:
            step.reference = holders[0].server_id
            return f"It is {location.phrase}."
        if volume.status.startswith("error"):
            raise Failed(f"Cinder says that the volume is in status {volume.status}.")
        if volume.status != "available":
            raise Wait(f"Cinder says {volume.status}, and names no server.")
        return "Not attached to any server."
