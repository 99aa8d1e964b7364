"""Taking and deleting a snapshot, and extending a volume: real Cinder's refusals and stages."""

from providers.simulator.cloud.calls import Refusal
from providers.simulator.cloud.changes import CloudRequest
from providers.simulator.cloud.quotas import require_room
from providers.simulator.cloud.records import SimulatedSnapshot, SimulatedVolume
from providers.simulator.cloud.world import Stages


class StorageRequest(CloudRequest):
    def snapshot(
        self, volume: SimulatedVolume, force: bool, name: str | None, description: str | None
    ) -> SimulatedSnapshot:
        with self._checks():
            if volume.status not in (allowed := ("available", "in-use") if force else ("available",)):
                raise Refusal(
                    400,
                    f"Invalid volume: Volume {volume.id} status must be {', '.join(allowed)}, "
                    f"but current status is: {volume.status}.",
                )
            space = volume.size if self.world.snapshots_use_gigabytes else 0
            require_room(self.world, volume.volume_type, 0, snapshots=1, gigabytes=space)
        snapshot = self.world.add_snapshot(name, volume, status="creating", description=description)
        self.world.begin(self._taking(snapshot))
        return snapshot

    def delete_snapshot(self, snapshot: SimulatedSnapshot) -> None:
        with self._checks():
            if snapshot.status not in ("available", "error"):
                raise Refusal(
                    400,
                    "Invalid snapshot: Snapshot status must be available or error and must not be part of a group.",
                )
        self.world.begin(self._deleting_snapshot(snapshot))

    def extend(self, volume: SimulatedVolume, size: int, even_attached: bool) -> None:
        with self._checks():
            if size <= volume.size:
                raise Refusal(
                    400,
                    "Invalid input received: New size for extend must be greater than current size. "
                    f"(current: {volume.size}, extended: {size}).",
                )
            if volume.status != "available" and not (even_attached and volume.status == "in-use"):
                raise Refusal(
                    400,
                    f"Invalid volume: Volume {volume.id} status must be '{{'status': 'available'}}' to extend, "
                    f"currently {volume.status}.",
                )
            require_room(self.world, volume.volume_type, size, gigabytes=size - volume.size)
        self.world.begin(self._extending(volume, size))

    def _taking(self, snapshot: SimulatedSnapshot) -> Stages:
        outcome = self.world.outcome_of("snapshot", snapshot.volume_id)
        yield lambda: outcome != "stick" and self._volume_service_is_up()
        if outcome == "fail":
            snapshot.messages.append("create snapshot:Snapshot failed to create.")
        snapshot.become("available" if outcome == "succeed" else "error")
        self._log("done" if outcome == "succeed" else "failed")

    def _deleting_snapshot(self, snapshot: SimulatedSnapshot) -> Stages:
        outcome = self.world.outcome_of("delete_snapshot", snapshot.volume_id)
        snapshot.become("deleting")
        yield lambda: outcome != "stick" and self._volume_service_is_up()
        if outcome == "succeed":
            self.world.snapshots.pop(snapshot.id, None)
        else:
            snapshot.messages.append("delete snapshot:Snapshot failed to delete.")
            snapshot.become("error_deleting")
        self._log("done" if outcome == "succeed" else "failed")

    def _extending(self, volume: SimulatedVolume, size: int) -> Stages:
        outcome = self.world.outcome_of("extend", volume.id)
        volume.become("extending")
        yield lambda: outcome != "stick" and self._volume_service_is_up()
        if outcome == "succeed":
            volume.size = size
            volume.become("in-use" if volume.attachments else "available")
        else:
            volume.messages.append("extend volume:Volume Driver failed to extend volume.")
            volume.become("error_extending")
        self._log("done" if outcome == "succeed" else "failed")
