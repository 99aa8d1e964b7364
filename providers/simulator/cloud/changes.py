"""Changes to volumes and to servers' power: the refusals and the stages that real Nova and Cinder go through."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from providers.simulator.cloud.calls import Refusal
from providers.simulator.cloud.quotas import require_room
from providers.simulator.cloud.records import Action, LogEntry, SimulatedServer, SimulatedVolume, Step
from providers.simulator.cloud.world import OFFLOADED, Stages, World

VM_STATES = {
    "SHUTOFF": "stopped",
    "BUILD": "building",
    "VERIFY_RESIZE": "resized",
    "REBOOT": "active",
    "HARD_REBOOT": "active",
}
ATTACHABLE = {"active", "stopped", "paused", "resized", "shelved", "shelved_offloaded"}
MESSAGING_TIMEOUT = "Unexpected API Error.\n<class 'oslo_messaging.exceptions.MessagingTimeout'>"


def vm_state(server: SimulatedServer) -> str:
    return VM_STATES.get(server.status, server.status.lower())


class CloudRequest:
    """One request's work. Each public method refuses it or sets it going, and logs which."""

    def __init__(
        self, world: World, step: Step, request_id: str, volume_id: str | None = None, server_id: str | None = None
    ) -> None:
        self.world, self.step, self.request_id = world, step, request_id
        self.volume_id, self.server_id = volume_id, server_id

    def attach(self, volume: SimulatedVolume, server: SimulatedServer, device: str | None) -> str:
        with self._checks():
            self._require_changeable(server, "attach_volume")
            self._require_attachable(volume, server)
            if device in server.devices.values():
                raise Refusal(409, f"The supplied device path ({device}) is in use.")
        if server.status == OFFLOADED:  # Nova's API does it alone, and names a device only at the unshelve
            server.devices[volume.id] = volume.attachments[server.id] = ""
            volume.become("in-use")
            self._close(self._open_action(server, "attach_volume"), succeeded=True)
            return ""
        device = device or self.world.free_device(server)
        if server.compute_down:
            self.world.begin(self._leave_record_behind(volume, server, device), server)
            raise Refusal(500, MESSAGING_TIMEOUT, delay=self.world.rpc_timeout)
        self.world.begin(self._attaching(volume, server, device), server)
        return device

    def detach(self, volume: SimulatedVolume, server: SimulatedServer) -> None:
        with self._checks():
            if volume.id not in server.devices:
                raise Refusal(404, f"Instance {server.id} is not attached to volume {volume.id}")
            if server.boots_from_volume and server.devices[volume.id] == self.world.device("a"):
                raise Refusal(400, "Cannot detach a root device volume")
            self._require_changeable(server, "detach_volume")
            if server.reported_down and server.status != OFFLOADED:
                raise Refusal(409, "Service is unavailable at this time.")
            if volume.status != "in-use" and server.status != OFFLOADED:
                raise Refusal(
                    400,
                    "Invalid volume: Invalid input received: Invalid volume: Unable to detach volume. "
                    "Volume status must be 'in-use' and attach_status must be 'attached' to detach.",
                )
        if server.status == OFFLOADED:
            self.world.release(volume, server)
            self._close(self._open_action(server, "detach_volume"), succeeded=True)
        else:
            self.world.begin(self._detaching(volume, server), server)

    def create(self, volume: SimulatedVolume) -> None:
        with self._checks():
            require_room(self.world, volume.volume_type, volume.size, volumes=1, gigabytes=volume.size)
        self.world.begin(self._creating(volume))

    def delete(self, volume: SimulatedVolume) -> None:
        with self._checks():
            deletable = volume.status in ("available", "error", "error_extending")
            if not deletable or volume.attachments or self.world.has_snapshots(volume):
                raise Refusal(
                    400,
                    "Invalid volume: Volume status must be available or error or error_restoring or error_extending "
                    "or error_managing and must not be migrating, attached, belong to a group, have snapshots, "
                    "awaiting a transfer, or be disassociated from snapshots after volume transfer.",
                )
        self.world.begin(self._deleting(volume))

    def stop(self, server: SimulatedServer) -> None:
        with self._checks():
            self._require_state(server, ("active", "error"))
        self.world.begin(self._stopping(server), server)

    def start(self, server: SimulatedServer) -> None:
        with self._checks():
            self._require_state(server, ("stopped",))
        self.world.begin(self._starting(server), server)

    def reboot(self, server: SimulatedServer, hard: bool) -> None:
        with self._checks():
            if hard:
                states = ("active", "stopped", "paused", "suspended", "error")
                self._require_state(server, states, despite=("rebooting", "reboot_started", "rebooting_hard"))
            else:
                self._require_state(server, ("active",))
        self.world.begin(self._rebooting(server, hard), server)

    def _require_state(self, server: SimulatedServer, allowed: tuple[str, ...], despite: tuple[str, ...] = ()) -> None:
        if server.locked:
            raise Refusal(409, f"Instance {server.id} is locked")
        busy = server.task_state and server.task_state not in despite
        if busy or vm_state(server) not in allowed:
            state = f"task_state {server.task_state}" if busy else f"vm_state {vm_state(server)}"
            raise Refusal(409, f"Cannot '{self.step}' instance {server.id} while it is in {state}")

    def _require_changeable(self, server: SimulatedServer, action: str) -> None:
        if server.locked:
            raise Refusal(409, f"Instance {server.id} is locked")
        if vm_state(server) not in ATTACHABLE:
            raise Refusal(409, f"Cannot '{action}' instance {server.id} while it is in vm_state {vm_state(server)}")
        if server.task_state:
            raise Refusal(409, f"Cannot '{action}' instance {server.id} while it is in task_state {server.task_state}")

    def _require_attachable(self, volume: SimulatedVolume, server: SimulatedServer) -> None:
        holders = [each.id for each in self.world.servers.values() if volume.id in each.devices]
        if volume.multiattach and server.id in holders:
            raise Refusal(400, f"Invalid volume: volume {volume.id} already attached")
        if holders and not volume.multiattach:
            raise Refusal(400, f"Invalid volume: volume {volume.id} is already attached to instances: {holders[0]}")
        local_root = self.world.dialect == "openstack" and not server.boots_from_volume
        if len(server.devices) + local_root >= self.world.max_volumes_per_server:
            limit = self.world.max_volumes_per_server
            raise Refusal(
                403,
                f"The maximum allowed number of disk devices ({limit}) to attach to a single instance has been "
                "exceeded.",
            )
        if volume.zone != server.zone and not self.world.cross_az_attach:
            raise Refusal(
                400,
                f"Invalid volume: Instance {server.id} and volume {volume.id} are not in the same "
                f"availability_zone. Instance is in {server.zone}. Volume is in {volume.zone}",
            )
        if volume.status != "available" and not (volume.multiattach and volume.status == "in-use"):
            raise Refusal(
                400,
                f"Invalid input received: Invalid volume: Volume {volume.id} status must be available or "
                f"downloading to reserve, but the current status is {volume.status}.",
            )

    def _attaching(self, volume: SimulatedVolume, server: SimulatedServer, device: str) -> Stages:
        outcome = self.world.outcome_of("attach", volume.id, server.id)
        action = self._open_action(server, "attach_volume")
        server.devices[volume.id] = device
        volume.become("reserved")
        yield self._volume_service_is_up
        volume.become("attaching")
        yield lambda: outcome != "stick"
        if outcome == "succeed" and server.id in self.world.servers:
            volume.attachments[server.id] = device
            volume.become("in-use")
            self._close(action, succeeded=True)
        else:
            self.world.disconnect(volume, server)
            self._close(action, succeeded=False)

    def _leave_record_behind(self, volume: SimulatedVolume, server: SimulatedServer, device: str) -> Stages:
        """Once nova-compute is back, make Nova list an attachment that Cinder does not have, and log the failure.

        A real one answers the old request for a device name, though nobody waits for it any more.
        """
        yield lambda: not server.compute_down
        server.devices[volume.id] = device
        self._log("failed")

    def _detaching(self, volume: SimulatedVolume, server: SimulatedServer) -> Stages:
        outcome = self.world.outcome_of("detach", volume.id, server.id)
        action = self._open_action(server, "detach_volume")
        volume.become("detaching")
        yield lambda: not server.compute_down
        yield lambda: outcome != "stick" and self._volume_service_is_up()
        if outcome == "succeed":
            self.world.disconnect(volume, server)
        else:
            volume.become("in-use" if volume.attachments else "available")
        self._close(action, succeeded=outcome == "succeed")

    def _creating(self, volume: SimulatedVolume) -> Stages:
        outcome = self.world.outcome_of("create")
        self.world.volumes[volume.id] = volume
        volume.become("creating")
        yield lambda: outcome != "stick" and self._volume_service_is_up()
        if outcome == "fail":
            volume.messages.append("create volume from backend storage:Driver failed to create the volume.")
        volume.become("available" if outcome == "succeed" else "error")
        self._log("done" if outcome == "succeed" else "failed")

    def _deleting(self, volume: SimulatedVolume) -> Stages:
        outcome = self.world.outcome_of("delete", volume.id)
        volume.become("deleting")
        yield lambda: outcome != "stick" and self._volume_service_is_up()
        if outcome == "succeed":
            self.world.volumes.pop(volume.id, None)
        else:
            volume.become("error_deleting")
        self._log("done" if outcome == "succeed" else "failed")

    def _stopping(self, server: SimulatedServer) -> Stages:
        outcome = self.world.outcome_of("stop", server.id)
        action = self._open_action(server, "stop")
        server.task_state = "powering-off"
        yield lambda: outcome != "stick" and not server.compute_down
        server.task_state = None
        if outcome == "succeed":
            server.status = "SHUTOFF"
        self._close(action, succeeded=outcome == "succeed")

    def _starting(self, server: SimulatedServer) -> Stages:
        outcome = self.world.outcome_of("start", server.id)
        action = self._open_action(server, "start")
        server.task_state = "powering-on"
        yield lambda: outcome != "stick" and not server.compute_down
        server.task_state = None
        if outcome == "succeed":
            server.boot()
        self._close(action, succeeded=outcome == "succeed")

    def _rebooting(self, server: SimulatedServer, hard: bool) -> Stages:
        outcome = self.world.outcome_of("reboot", server.id)
        action = self._open_action(server, "reboot")
        server.status, server.task_state = ("HARD_REBOOT", "rebooting_hard") if hard else ("REBOOT", "rebooting")
        yield lambda: not server.compute_down
        server.task_state = "reboot_started_hard" if hard else "reboot_started"
        yield lambda: outcome != "stick"
        server.task_state = None
        if outcome == "succeed":
            server.boot()
        else:
            server.status = "ERROR"
        self._close(action, succeeded=outcome == "succeed")

    def _volume_service_is_up(self) -> bool:
        return not self.world.volume_service_down

    def _open_action(self, server: SimulatedServer, name: str) -> Action:
        server.actions.append(Action(name, self.request_id))
        return server.actions[-1]

    def _close(self, action: Action, succeeded: bool) -> None:
        action.result = "Success" if succeeded else "Error"
        self._log("done" if succeeded else "failed")

    @contextlib.contextmanager
    def _checks(self) -> Iterator[None]:
        try:
            yield
        except Refusal:
            self._log("refused")
            raise
        self._log("accepted")

    def _log(self, stage: Literal["accepted", "refused", "done", "failed"]) -> None:
        self.world.log.append(LogEntry(self.step, stage, self.volume_id, self.server_id, self.request_id))
