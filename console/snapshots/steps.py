"""The steps that take, restore and delete a snapshot."""

import uuid

from console.mirror.cloud import store_snapshot
from console.models.operations import Step
from console.operations.turns import Failed, Wait
from console.snapshots import previews
from console.volumes import quotas
from console.volumes.cloud_calls import with_request_id
from console.volumes.creating import MARK, Create, ThroughCinder
from console.volumes.diagnosis import IN_TRANSITION
from console.volumes.previews import why_not_at_rest
from providers.openstack import records
from providers.openstack.errors import CloudRefused, LoginRefused


class _OnSnapshot(ThroughCinder):
    def read_snapshot(self, snapshot_id: str) -> records.Snapshot | None:
        """Fetch a snapshot, or None if it does not exist, and bring the mirror up to date."""
        snapshot = self.client.get_snapshot(snapshot_id)
        if snapshot is None:
            self.require_credible_404(self.cloud.snapshots.filter(snapshot_id=snapshot_id))
        store_snapshot(self.cloud, snapshot_id, snapshot)
        return snapshot


def _unsettled(snapshot: records.Snapshot) -> Wait:
    return Wait(
        f"Cinder says that the snapshot is {snapshot.status}.",
        "That can take long for a large volume. If nothing moves, have the cloud's operator check cinder-volume.",
    )


class Take(_OnSnapshot):
    key, label = "snapshot", "Take the snapshot"

    def prepare(self, step: Step) -> str | None:
        step.reference, step.request_id = step.reference or uuid.uuid4().hex, ""
        volume, name = self.require_volume(), self.turn.params["name"]
        location = self.location()
        if volume.status in IN_TRANSITION and location.state != "shelved":
            raise self.unsettled(volume)
        if reason := why_not_at_rest(location.volume):
            raise Failed(reason)
        try:
            taken = self.client.list_snapshots(volume.volume_id)
        except LoginRefused:
            raise
        except CloudRefused as refusal:  # without the list, a lost reply could never be settled
            raise Failed(previews.not_offered(self.cloud, str(refusal))) from None
        # A repair names its own snapshots, and must not stop for a namesake.
        if not self.turn.operation.parent_id and any(each.name == name for each in taken):
            raise Failed(previews.name_taken(location.volume, name))
        self.require_quota(lambda: quotas.for_snapshots(self.cloud, [(volume.size, volume.volume_type)]))
        return None

    def send(self, step: Step) -> None:
        params = self.turn.params
        with self.sending(step):
            step.made = self.client.create_snapshot(params["volume_id"], params["name"], _mark(step)).snapshot_id

    def confirm(self, step: Step) -> str | None:
        if not step.made:
            taken = self.client.list_snapshots(self.turn.params["volume_id"])
            step.made = next((each.snapshot_id for each in taken if each.description == _mark(step)), "")
            if not step.made:
                self.require_never_made(step, "snapshot")
                return None
        snapshot = self.read_snapshot(step.made)
        if snapshot is None:
            raise Failed(f"Snapshot {step.made} was deleted before it was ready.")
        self.hold("snapshot", self.cloud.snapshots.filter(snapshot_id=step.made).first())
        if snapshot.status.startswith("error"):
            reason = with_request_id(self.reason_for(step.made), "")
            raise Failed(f"Snapshot {step.made} ended in status {snapshot.status}; delete it to try again. {reason}")
        if snapshot.status != "available":
            raise _unsettled(snapshot)
        self.refresh_quotas()
        caveat = " The volume is attached, so it is only crash-consistent." if self.location().places else ""
        return f"Snapshot {snapshot.name} ({step.made}) of {snapshot.size:,} GB is available.{caveat}"


def _mark(step: Step) -> str:
    """Cinder takes a second snapshot when a request is repeated. This description finds the first.

    It is not metadata, as a volume's mark is, since Rackspace takes none with the request.
    """
    return f"Taken by Moorage ({step.reference})"


class Restore(Create, _OnSnapshot):
    key, label = "restore", "Make a volume from the snapshot"

    def prepare(self, step: Step) -> str | None:
        snapshot = self.read_snapshot(self.turn.params["snapshot_id"])
        if snapshot is None:
            raise Failed("The snapshot no longer exists.")
        if snapshot.status in ("creating", "backing-up"):
            raise _unsettled(snapshot)
        if snapshot.status != "available":
            raise Failed(f"Cinder says that the snapshot is {snapshot.status}, so it cannot be restored.")
        return super().prepare(step)

    def demand(self) -> quotas.Demand:
        snapshot = self.cloud.snapshots.get(snapshot_id=self.turn.params["snapshot_id"])
        return previews.demand_to_restore(snapshot, self.turn.params["size"])

    def is_as_asked(self, volume: records.Volume, step: Step) -> bool:
        """Only this step's own. One that an earlier restore made may have been written to since."""
        return (MARK, step.reference) in volume.metadata


class Delete(_OnSnapshot):
    key, label = "delete", "Delete the snapshot"

    def prepare(self, step: Step) -> str | None:
        snapshot = self.read_snapshot(self.turn.params["snapshot_id"])
        if snapshot is None:
            return "It was already deleted."
        if (name := snapshot.name or snapshot.snapshot_id) != self.turn.params["confirmed_name"]:
            raise Failed(f"The snapshot is now named {name}. Confirm with that name.")
        if snapshot.status == "error_deleting":
            raise Failed("An earlier delete failed, and only the cloud's administrator can try it again.")
        if snapshot.status not in previews.DELETABLE:
            raise _unsettled(snapshot)
        return None

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, self.client.delete_snapshot(self.turn.params["snapshot_id"]).request_id)

    def confirm(self, step: Step) -> str | None:
        snapshot = self.read_snapshot(self.turn.params["snapshot_id"])
        if snapshot is None:
            self.refresh_quotas()
            return "Deleted."
        if snapshot.status == "deleting":
            step.seen_under_way = True
            raise _unsettled(snapshot)
        if snapshot.status != "error_deleting" and not step.seen_under_way and step.reply != "accepted":
            self.await_trace(step)
            return None
        reason = with_request_id(self.reason_for(snapshot.snapshot_id), step.request_id)
        if snapshot.status == "error_deleting":
            raise Failed(f"The delete failed, and only the cloud's administrator can try it again. {reason}")
        raise Failed(
            f"The snapshot was not deleted, and is {snapshot.status}. Some storage keeps a snapshot for as long as a "
            f"volume that was restored from it exists. {reason}"
        )
