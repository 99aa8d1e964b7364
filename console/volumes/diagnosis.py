"""Nova's and Cinder's views of one volume, and what it means when they stand still or disagree."""

import re
from dataclasses import dataclass

from msgspec import Struct

from console.models.disagreements import explain
from console.models.locations import FIRST_DISK
from providers.openstack import records
from providers.openstack.client import CloudClient
from providers.openstack.errors import NotFound, OutcomeUnknown
from providers.openstack.records import SHELVED

IN_TRANSITION = ("reserved", "attaching", "detaching", "creating", "deleting", "extending")
MISSING = "DELETED"


class ServerView(Struct):
    """What each service says about the volume and one server. A device is None where there is no attachment."""

    server_id: str
    name: str
    status: str
    cinder_device: str | None
    nova_device: str | None


class Views(Struct):
    status: str
    servers: list[ServerView]


@dataclass(frozen=True)
class Diagnosis:
    summary: str
    advice: str


def read_server(client: CloudClient, server_id: str) -> tuple[records.Server | None, list[records.Attachment]]:
    server = client.get_server(server_id)
    if server and server.stub:
        raise OutcomeUnknown(f"Nova cannot reach the cell that holds server {server_id}")
    try:
        return server, client.list_attachments(server_id) if server else []
    except NotFound:
        return None, []


def view_of(
    volume: records.Volume, server_id: str, server: records.Server | None, listed: list[records.Attachment]
) -> ServerView:
    return ServerView(
        server_id,
        (server and server.name) or server_id,
        server.status if server else MISSING,
        cinder_device=next((each.device for each in volume.attachments if each.server_id == server_id), None),
        nova_device=next((each.device for each in listed if each.volume_id == volume.volume_id), None),
    )


def is_root(device: str, bootable: bool, boots_from_volume: bool = True) -> bool:
    """Whether a disk is its server's root, by the rule of `locations.with_root`, but with no other disk to go by."""
    return bool(re.match(FIRST_DISK, device)) and (bootable or boots_from_volume)


def diagnose(views: Views) -> Diagnosis | None:
    """What is wrong with a volume and what to do about it, going by Nova's and Cinder's views.

    None if the volume is at rest and the two services agree.
    """
    pending = [each.name for each in views.servers if each.nova_device is not None and each.cinder_device is None]
    unbacked = [each.name for each in views.servers if each.nova_device is None and each.cinder_device is not None]
    holder = ", ".join(each.name for each in views.servers if each.cinder_device is not None) or "its server"
    wanted = ", ".join(pending) or "its server"
    if views.status == "detaching":
        return Diagnosis(
            f"Cinder still says detaching from {holder}.",
            f"Have the cloud's operator check nova-compute on the host of {holder}: if it is down, the detach runs "
            "when it returns. Until then the server may still be writing, so do not reset the volume to available. "
            "If nova-compute is up and nothing moves, look in the guest, and undo the half-done detach with Cinder's "
            "os-roll_detaching action. The volume is then back where it was, and you can ask again.",
        )
    if views.status == "attaching":
        return Diagnosis(
            f"Cinder still says attaching to {wanted}.",
            f"Look in {wanted} for the disk, and have the cloud's operator check nova-compute on its host. If that "
            "died in mid-attach, the cloud's administrator must set the volume to in-use and then detach it through "
            "Nova. Do not reset it to available: the server may have the disk.",
        )
    if views.status == "reserved" and (shelved := [each.name for each in views.servers if each.status in SHELVED]):
        return Diagnosis(
            f"Cinder says reserved, which is how a volume rests while its server is shelved, as {shelved[0]} is.",
            "Do not reset its status. Unshelve the server, or detach the volume from it by name.",
        )
    if views.status == "reserved":
        return Diagnosis(
            f"Cinder still says reserved for {wanted}.",
            "Have the cloud's operator check cinder-volume and nova-compute. The attach usually finishes by itself "
            "once both are up, so do not attach the volume elsewhere meanwhile.",
        )
    if views.status in ("creating", "deleting", "extending"):
        return Diagnosis(
            f"Cinder still says {views.status}.",
            "Have the cloud's operator check cinder-volume. The work usually finishes by itself once that is up.",
        )
    if views.status not in ("available", "in-use"):
        return Diagnosis(f"Cinder says {views.status}.", "Ask the cloud's operator to look at the volume.")
    if pending or unbacked:
        return Diagnosis(*explain(views.status, ", ".join(pending), ", ".join(unbacked)))
    return None
