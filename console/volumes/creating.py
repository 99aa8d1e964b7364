"""The create, extend and delete steps, which go to Cinder alone."""

import contextlib
import uuid

import msgspec

from console.models.base import Tracked
from console.models.operations import Step
from console.operations import claims
from console.operations.turns import Failed, Overdue, Wait
from console.volumes import previews, quotas
from console.volumes.cloud_calls import CloudChange, with_request_id
from console.volumes.diagnosis import IN_TRANSITION, Views, diagnose
from providers.openstack import records
from providers.openstack.errors import CloudRefused

MARK = "moorage-operation"
"""Cinder makes a second volume when a create is repeated. This key in its metadata finds the first."""


class ThroughCinder(CloudChange):
    likely_culprit = "Cinder's"

    def unsettled(self, volume: records.Volume) -> Wait:
        views = Views(volume.status, [])
        self.turn.values["views"] = msgspec.to_builtins(views)
        found = diagnose(views)
        return Wait(found.summary, found.advice) if found else Wait(f"Cinder says {volume.status}.")

    def why(self, volume: records.Volume) -> str:
        return self.reason_for(volume.volume_id)

    def reason_for(self, cloud_id: str) -> str:
        """What Cinder says of the latest failure of a volume or a snapshot."""
        messages = self.client.volume_messages(cloud_id)
        return f"Cinder says: {messages[0]}" if messages else "The cloud gives no reason"

    def require_never_made(self, step: Step, noun: str) -> None:
        """Return only if a request to make something, of which there is no sign, can safely be sent again."""
        self.await_trace(step)
        if not step.request_id:  # if Cinder itself answered, it is done with that request
            raise Overdue(
                f"The request got no answer from Cinder, and no {noun} has appeared. {step.reply_error}".strip(),
                f"It may only be held up, and a second request would then make a second {noun}, so Moorage does "
                "not repeat it. Once the cloud's API is healthy, resolve this operation and ask again.",
            )

    def hold(self, link: str, row: Tracked | None) -> None:
        """Hold what the operation has made, unless somebody who saw it in a sync was quicker."""
        with self.turn.writing():
            if (wanted := claims.exclusive(row)) and not claims.rival(wanted):
                claims.take(self.turn.operation, wanted)
                self.turn.save(**{link: row})


class Create(ThroughCinder):
    key, label = "create", "Create the volume"

    def prepare(self, step: Step) -> str | None:
        step.reference, step.request_id = step.reference or uuid.uuid4().hex, ""
        params = self.turn.params
        namesakes = self.client.volumes_named(params["name"])
        if not namesakes:
            self.require_quota(self.demand)
            return None
        first = namesakes[0]
        if len(namesakes) > 1 or not self.is_as_asked(first, step):
            ids = ", ".join(each.volume_id for each in namesakes[:5])
            raise Failed(f"A different volume is already named {first.name} ({ids}). Choose another name.")
        return f"It exists already. {self._when_ready(first.volume_id)}"

    def send(self, step: Step) -> None:
        params = self.turn.params
        with self.sending(step):
            volume = self.client.create_volume(
                params["name"],
                params["size"],
                volume_type=params["volume_type"],
                zone=params["zone"],
                metadata={MARK: step.reference},
                snapshot_id=params.get("snapshot_id", ""),
            )
        step.made = volume.volume_id

    def confirm(self, step: Step) -> str | None:
        if not step.made:
            found = self.client.find_volumes(MARK, step.reference)
            if not found:
                self.require_never_made(step, "volume")
                return None
            step.made = found[0].volume_id
        return self._when_ready(step.made)

    def demand(self) -> quotas.Demand:
        return quotas.for_volume(self.cloud, self.turn.params["size"], self.turn.params["volume_type"])

    def is_as_asked(self, volume: records.Volume, step: Step) -> bool:
        """Whether an earlier operation made it for the same request."""
        params = self.turn.params
        return (
            MARK in dict(volume.metadata)
            and not volume.snapshot_id
            and volume.size == params["size"]
            and params["volume_type"].lower() in ("", volume.volume_type.lower())
            and params["zone"] in ("", volume.zone)
        )

    def _when_ready(self, volume_id: str) -> str:
        volume = self.read_volume(volume_id)
        if volume is None:
            raise Failed(f"Volume {volume_id} was deleted before it was ready.")
        self.hold("volume", self.cloud.volumes.filter(volume_id=volume_id).first())
        if volume.status.startswith("error"):
            reason = with_request_id(self.why(volume), "")
            raise Failed(f"Volume {volume_id} ended in status {volume.status}; delete it to try again. {reason}")
        if volume.status not in ("available", "in-use"):
            raise self.unsettled(volume)
        self.refresh_quotas()
        return f"Volume {volume_id} of {volume.size} GB is {volume.status}."


class Extend(ThroughCinder):
    """The request names the size to end with, so a repeat of it does no harm."""

    key, label = "extend", "Extend the volume"

    def prepare(self, step: Step) -> str | None:
        volume, size = self.require_volume(), self.turn.params["size"]
        if volume.status in IN_TRANSITION and self.location().state != "shelved":
            raise self.unsettled(volume)
        if reason := previews.why_not_extend(self.location().volume, size):
            raise Failed(reason)
        if volume.size == size:
            return f"It has {size:,} GB already."
        self.require_quota(lambda: quotas.for_extension(volume.size, size, volume.volume_type))
        step.reference = volume.status
        return None

    def send(self, step: Step) -> None:
        params, attached = self.turn.params, step.reference == "in-use"
        with self.sending(step):
            accepted = self.client.extend_volume(params["volume_id"], params["size"], attached=attached)
        self.accepted(step, accepted.request_id)

    def confirm(self, step: Step) -> str | None:
        volume = self.require_volume()
        if volume.status == "extending":
            step.seen_under_way = True
            raise self.unsettled(volume)
        if volume.status == "error_extending":
            reason = with_request_id(self.why(volume), step.request_id)
            raise Failed(f"The extend failed, and the cloud's administrator must reset the volume's status. {reason}")
        if volume.size >= self.turn.params["size"]:
            self.refresh_quotas()
            return f"Cinder says that it has {volume.size:,} GB. {previews.GROW_THE_FILE_SYSTEM}"
        if step.seen_under_way or step.reply == "accepted":
            reason = with_request_id(self.why(volume), step.request_id)
            raise Failed(f"The volume was not extended, and still has {volume.size:,} GB. {reason}")
        self.await_trace(step)
        return None


class Delete(ThroughCinder):
    key, label = "delete", "Delete the volume"

    def prepare(self, step: Step) -> str | None:
        volume = self.read_volume(self.turn.params["volume_id"])
        if volume is None:
            return "It was already deleted."
        if (volume.name or volume.volume_id) != self.turn.params["confirmed_name"]:
            raise Failed(f"The volume is now named {volume.name or volume.volume_id}. Confirm with that name.")
        self.require_by_hand("delete")
        location = self.location()
        if location.volume.protected:
            raise Failed(previews.PROTECTED)
        if location.places:
            raise Failed(f"The volume is {location.phrase}. Detach it first.")
        if volume.status != "available" and not volume.status.startswith("error"):
            raise self.unsettled(volume)
        # Where they cannot be listed, Cinder still refuses, though less clearly.
        with contextlib.suppress(CloudRefused):
            if not self.cloud.snapshots_error and (snapshots := self.client.list_snapshots(volume.volume_id)):
                raise Failed(previews.has_snapshots([each.name or each.snapshot_id for each in snapshots]))
        return None

    def send(self, step: Step) -> None:
        with self.sending(step):
            self.accepted(step, self.client.delete_volume(self.turn.params["volume_id"]).request_id)

    def confirm(self, step: Step) -> str | None:
        volume = self.read_volume(self.turn.params["volume_id"])
        if volume is None:
            self.refresh_quotas()
            return "Deleted."
        if volume.status == "deleting":
            step.seen_under_way = True
            raise self.unsettled(volume)
        if volume.status == "error_deleting":
            reason = with_request_id(self.why(volume), step.request_id)
            raise Failed(f"The delete failed, and only the cloud's administrator can try it again. {reason}")
        if not step.seen_under_way:
            self.await_trace(step)
        if step.seen_under_way or step.reply == "accepted":
            reason = with_request_id(self.why(volume), step.request_id)
            raise Failed(f"The volume was not deleted, and is {volume.status}. {reason}")
        return None
