"""Cinder v3, or Rackspace's Block Storage v1."""

import ast
import uuid
from typing import Any

from providers.simulator.cloud.account import Account
from providers.simulator.cloud.calls import Call, Refusal, zoneless
from providers.simulator.cloud.changes import CloudRequest
from providers.simulator.cloud.records import SimulatedSnapshot, SimulatedVolume
from providers.simulator.cloud.storage_changes import StorageRequest
from providers.simulator.server import Reply, json_reply

SIZES = {
    "openstack": {"SATA": range(1, 2**31), "SSD": range(1, 2**31), "multiattach": range(1, 2**31)},
    "rackspace": {"SATA": range(75, 1025), "SSD": range(50, 1025)},
}


def versions(account: Account, call: Call) -> Reply:
    document = {
        "id": "v3.0",
        "status": "CURRENT",
        "version": "{}.{}".format(*account.max_volume_version),
        "min_version": "3.0",
        "links": [{"rel": "self", "href": f"{call.origin}/volume/v3/"}],
    }
    return json_reply({"versions": [document]}, 200 if "v3" in call.request.path else 300)


def find_volume(account: Account, volume_id: str) -> SimulatedVolume:
    if volume_id not in account.volumes:
        raise Refusal(404, f"Volume {volume_id} could not be found.")
    return account.volumes[volume_id]


def find_snapshot(account: Account, snapshot_id: str) -> SimulatedSnapshot:
    if snapshot_id not in account.snapshots:
        raise Refusal(404, f"Snapshot {snapshot_id} could not be found.")
    return account.snapshots[snapshot_id]


def list_volumes(account: Account, call: Call) -> Reply:
    query, volumes = call.request.query, list(reversed(account.volumes.values()))
    if account.dialect == "rackspace":
        # v1 pages by offset and gives no link. Nothing says that it filters, so this one does not.
        start, limit = call.number("offset", 0), min(call.number("limit", account.page_size), account.page_size)
        return json_reply({"volumes": [_show(account, volume) for volume in volumes[start : start + limit]]})
    if marker := query.get("marker"):
        volumes = volumes[[volume.id for volume in volumes].index(find_volume(account, marker).id) + 1 :]
    if "name" in query:
        volumes = [volume for volume in volumes if (volume.name or "").lower() == query["name"].lower()]
    if "metadata" in query:
        try:
            wanted = dict(ast.literal_eval(query["metadata"]))
        except (ValueError, SyntaxError, TypeError):
            raise Refusal(400, "Invalid metadata filter") from None
        volumes = [volume for volume in volumes if wanted.items() <= volume.metadata.items()]
    if call.request.path.endswith("/detail"):
        return call.page("volumes", volumes, account.page_size, lambda volume: _show(account, volume))
    return call.page("volumes", volumes, account.page_size, lambda volume: {"id": volume.id, "name": volume.name})


def get_volume(account: Account, call: Call) -> Reply:
    return json_reply({"volume": _show(account, find_volume(account, call.parts[0]))})


def _show(account: Account, volume: SimulatedVolume) -> dict[str, Any]:
    attachments: list[dict[str, Any]] = [
        {"id": volume.id, "volume_id": volume.id, "server_id": server_id, "device": device}
        for server_id, device in volume.attachments.items()
    ]
    attachments += [{"id": volume.id, "server_id": None, "host_name": host or None} for host in volume.hosts]
    shown = {
        "id": volume.id,
        "status": volume.status,
        "size": volume.size,
        "availability_zone": volume.zone,
        "created_at": zoneless(volume.created),
        "volume_type": volume.volume_type,
        "snapshot_id": volume.snapshot_id,
        "metadata": volume.metadata,
        "bootable": str(volume.bootable).lower(),
        "attachments": attachments,
    }
    if account.dialect == "rackspace":
        return shown | {"display_name": volume.name, "display_description": volume.description}
    for each in attachments:
        each["attachment_id"] = str(uuid.uuid5(uuid.NAMESPACE_OID, volume.id + str(each["server_id"])))
    return shown | {
        "name": volume.name,
        "description": volume.description,
        "updated_at": zoneless(volume.updated),
        "multiattach": volume.multiattach,
        "encrypted": False,
    }


def create(account: Account, call: Call) -> Reply:
    wanted, legacy = call.body("volume"), account.dialect == "rackspace"
    if wanted.get("snapshot_id"):
        wanted = _like_its_snapshot(account, wanted)
    volume_type, zone = wanted.get("volume_type") or "SATA", wanted.get("availability_zone") or "nova"
    if not (sizes := SIZES[account.dialect].get(volume_type)):
        raise Refusal(404, f"Volume type with name {volume_type} could not be found.")
    if not isinstance(wanted.get("size"), int) or wanted["size"] not in sizes:
        raise Refusal(400, f"Invalid input received: 'size' parameter must be between {sizes[0]} and {sizes[-1]}")
    if zone not in _zones(account):
        raise Refusal(400, f"Availability zone '{zone}' is invalid.")
    volume = SimulatedVolume(
        id=account.new_id(),
        name=wanted.get("display_name" if legacy else "name"),
        size=wanted["size"],
        volume_type=volume_type,
        zone=zone,
        multiattach=volume_type == "multiattach",
        metadata=wanted.get("metadata") or {},
        snapshot_id=wanted.get("snapshot_id"),
    )
    CloudRequest(account, "create", call.request_id, volume.id).create(volume)
    return json_reply({"volume": _show(account, volume)}, 200 if legacy else 202)


def _like_its_snapshot(account: Account, wanted: dict[str, Any]) -> dict[str, Any]:
    """A request to restore, with what it leaves out filled in. Rackspace's type is SATA unless it is named."""
    snapshot = find_snapshot(account, wanted["snapshot_id"])
    if snapshot.status != "available":
        raise Refusal(400, "Invalid snapshot: Originating snapshot status must be one of 'available' values")
    if isinstance(size := wanted.get("size", snapshot.size), int) and size < snapshot.size:
        raise Refusal(
            400,
            f"Invalid input received: Volume size '{size}'GB cannot be smaller than the snapshot size "
            f"{snapshot.size}GB. They must be >= original snapshot size.",
        )
    if account.dialect == "rackspace":
        return wanted
    zone = find_volume(account, snapshot.volume_id).zone
    if wanted.get("volume_type", snapshot.volume_type) != snapshot.volume_type:
        raise Refusal(400, "Invalid input received: Invalid volume_type provided (requested type is not compatible)")
    if wanted.get("availability_zone", zone) != zone:
        raise Refusal(400, "Invalid input received: Volume must be in the same availability zone as the snapshot")
    return wanted | {"size": size, "volume_type": snapshot.volume_type, "availability_zone": zone}


def extend(account: Account, call: Call) -> Reply:
    version = call.microversion("volume") or (3, 0)
    if version > account.max_volume_version:
        asked, newest = ("{}.{}".format(*each) for each in (version, account.max_volume_version))
        raise Refusal(406, f"Version {asked} is not supported by the API. Minimum is 3.0 and maximum is {newest}.")
    volume, size = find_volume(account, call.parts[0]), call.body("os-extend").get("new_size")
    if not isinstance(size, int):
        raise Refusal(400, "Invalid input for field/attribute new_size.")
    StorageRequest(account, "extend", call.request_id, volume.id).extend(volume, size, version >= (3, 42))
    return Reply(202)


def _zones(account: Account) -> set[str]:
    return {"nova"} | {server.zone for server in account.servers.values()}


def list_zones(account: Account, call: Call) -> Reply:
    zones = [{"zoneName": zone, "zoneState": {"available": True}} for zone in sorted(_zones(account))]
    return json_reply({"availabilityZoneInfo": zones})


def delete(account: Account, call: Call) -> Reply:
    volume = find_volume(account, call.parts[0])
    CloudRequest(account, "delete", call.request_id, volume.id).delete(volume)
    return Reply(202)


def list_types(account: Account, call: Call) -> Reply:
    return json_reply({"volume_types": [{"id": name.lower(), "name": name} for name in SIZES[account.dialect]]})


def list_messages(account: Account, call: Call) -> Reply:
    if (call.microversion("volume") or (3, 0)) < (3, 3):
        raise Refusal(404, "The resource could not be found.")
    resource = call.request.query.get("resource_uuid", "")
    volume = account.volumes.get(resource) or account.snapshots.get(resource)
    if volume is None:
        return json_reply({"messages": []})
    about = {"resource_uuid": volume.id, "message_level": "ERROR", "created_at": zoneless(volume.updated)}
    return json_reply({"messages": [{"user_message": text, **about} for text in reversed(volume.messages)]})


def list_attachments(account: Account, call: Call) -> Reply:
    """List a volume's attachments. Unlike the volume's own record, this includes those under way."""
    if (call.microversion("volume") or (3, 0)) < (3, 27):
        raise Refusal(404, "The resource could not be found.")
    volume = account.volumes.get(call.request.query.get("volume_id", ""))
    if volume is None:
        return json_reply({"attachments": []})
    statuses = dict.fromkeys(volume.attachments, "attached")
    if volume.status in ("reserved", "attaching"):
        statuses = {each.id: volume.status for each in account.servers.values() if volume.id in each.devices} | statuses
    listed = [
        {"instance": server_id, "volume_id": volume.id, "status": status} for server_id, status in statuses.items()
    ]
    return json_reply({"attachments": listed})
