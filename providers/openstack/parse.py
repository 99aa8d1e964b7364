"""Turns the JSON of either dialect into records. An odd field is left blank; only an id is required."""

import ipaddress
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from providers.net.hostnames import as_address
from providers.openstack.errors import OutcomeUnknown
from providers.openstack.records import (
    Address,
    AddressKind,
    Attachment,
    Flavor,
    InstanceAction,
    Quota,
    Server,
    Snapshot,
    Volume,
)
from providers.text import clean

Json = dict[str, Any]

MAX_METADATA = 128
_VOLUMES = "os-extended-volumes:volumes_attached"
_ABSOLUTE_LIMITS = {
    "volumes": ("maxTotalVolumes", "totalVolumesUsed"),
    "snapshots": ("maxTotalSnapshots", "totalSnapshotsUsed"),
    "gigabytes": ("maxTotalVolumeGigabytes", "totalGigabytesUsed"),
}
_KIND_ORDER = ("private", "public", "access")


def text(value: object, limit: int = 255) -> str:
    if isinstance(value, str):
        return clean(value, limit)
    return str(value)[:limit] if type(value) is int else ""


def number(value: object) -> int | None:
    digits = text(value)
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else None


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def moment(value: object) -> datetime | None:
    """An ISO time in UTC, or None if the value is not one. A time with no zone, as Cinder's are, is taken as UTC."""
    try:
        parsed = datetime.fromisoformat(text(value))
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def identifier(raw: Json, what: str) -> str:
    if not (found := text(raw.get("id"))):
        raise OutcomeUnknown(f"the cloud reported a {what} with no id")
    return found


def server(raw: Json) -> Server:
    server_id, status = identifier(raw, "server"), text(raw.get("status"), 32).upper() or "UNKNOWN"
    if status == "UNKNOWN" and raw.get("name") is None:
        return Server(server_id, "", status, stub=True)
    return Server(
        server_id=server_id,
        name=text(raw.get("name")),
        status=status,
        addresses=_addresses(raw),
        zone=text(raw.get("OS-EXT-AZ:availability_zone")),
        flavor=flavor(mapping(raw.get("flavor"))),
        task_state=text(raw.get("OS-EXT-STS:task_state"), 64),
        locked=raw.get("locked") is True,
        boots_from_volume=raw.get("image") == "",
        fault=text(mapping(raw.get("fault")).get("message"), 1000),
        created_at=moment(raw.get("created")),
        volumes=_listed_volumes(raw),
        lists_volumes=isinstance(raw.get(_VOLUMES), list),
        metadata=_metadata(raw),
    )


def flavor(raw: Json) -> Flavor:
    name = text(raw.get("original_name") or raw.get("name"))
    return Flavor(text(raw.get("id")), name, number(raw.get("vcpus")), number(raw.get("ram")), number(raw.get("disk")))


def volume(raw: Json) -> Volume:
    volume_id, volume_type = identifier(raw, "volume"), text(raw.get("volume_type"))
    # Cinder lists one server twice while it is being migrated.
    listed = list(filter(None, mappings(raw.get("attachments"))))
    held = {text(item.get("server_id")): text(item.get("device")) for item in listed}
    return Volume(
        volume_id=volume_id,
        name=text(raw.get("name") or raw.get("display_name")),
        status=text(raw.get("status"), 32).lower() or "unknown",
        size=number(raw.get("size")) or 0,
        volume_type="" if volume_type == "None" else volume_type,
        zone=text(raw.get("availability_zone")),
        description=text(raw.get("description") or raw.get("display_description")),
        bootable=_true(raw.get("bootable")),
        multiattach=_true(raw.get("multiattach")),
        encrypted=_true(raw.get("encrypted")),
        attachments=tuple(Attachment(volume_id, holder, held[holder]) for holder in sorted(held) if holder),
        metadata=_metadata(raw),
        created_at=moment(raw.get("created_at")),
        updated_at=moment(raw.get("updated_at")),
        hosts=tuple(sorted({text(item.get("host_name")) for item in listed if not text(item.get("server_id"))})),
        snapshot_id=text(raw.get("snapshot_id")),
    )


def snapshot(raw: Json) -> Snapshot:
    return Snapshot(
        snapshot_id=identifier(raw, "snapshot"),
        name=text(raw.get("name") or raw.get("display_name")),
        status=text(raw.get("status"), 32).lower() or "unknown",
        volume_id=text(raw.get("volume_id")),
        size=number(raw.get("size")) or 0,
        description=text(raw.get("description") or raw.get("display_description")),
        created_at=moment(raw.get("created_at")),
        updated_at=moment(raw.get("updated_at")),
    )


def quota_set(raw: Json) -> list[Quota]:
    """The quotas on volumes and snapshots that come with their usage. A type's is left out if it has no limit."""
    found = []
    for name, entry in raw.items():
        limit, used = number(mapping(entry).get("limit")), number(mapping(entry).get("in_use"))
        narrower = name == "per_volume_gigabytes" or name.partition("_")[0] in _ABSOLUTE_LIMITS
        if used is not None and (name in _ABSOLUTE_LIMITS or (narrower and limit is not None)):
            found.append(Quota(text(name, 300), limit, used + (number(entry.get("reserved")) or 0)))
    return found


def absolute_limits(raw: Json) -> list[Quota]:
    return [
        Quota(name, number(raw.get(limit_key)), used)
        for name, (limit_key, used_key) in _ABSOLUTE_LIMITS.items()
        if limit_key in raw and (used := number(raw.get(used_key))) is not None
    ]


def attachment(raw: Json, server_id: str) -> Attachment:
    return Attachment(text(raw.get("volumeId") or raw.get("id")), server_id, text(raw.get("device")))


def instance_action(raw: Json) -> InstanceAction:
    events = mappings(raw.get("events"))
    request_id, action = text(raw.get("request_id")), text(raw.get("action"))
    message, started_at = text(raw.get("message")), moment(raw.get("start_time"))
    failed = next((event for event in events if event.get("result") == "Error"), None)
    if failed:
        detail = text(failed.get("details")) or ("" if message == "Error" else message)
        reason = f"{text(failed.get('event')) or action} failed" + (f": {detail}" if detail else "")
        return InstanceAction(request_id, action, "error", reason, started_at)
    if message:
        return InstanceAction(request_id, action, "error", f"{action} failed: {message}", started_at)
    finished = events and all(event.get("result") == "Success" for event in events)
    return InstanceAction(request_id, action, "success" if finished else "unknown", "", started_at)


def _true(value: object) -> bool:
    return str(value).lower() == "true"


def _listed_volumes(raw: Json) -> tuple[tuple[str, bool | None], ...]:
    listed = mappings(raw.get(_VOLUMES))
    flags = {text(item.get("id")): item.get("delete_on_termination") for item in listed}
    return tuple((key, flags[key] if isinstance(flags[key], bool) else None) for key in sorted(flags) if key)


def _metadata(raw: Json) -> tuple[tuple[str, str], ...]:
    pairs = sorted((text(key), text(value)) for key, value in mapping(raw.get("metadata")).items())
    return tuple(pairs[:MAX_METADATA])


def _addresses(raw: Json) -> tuple[Address, ...]:
    def preference(address: Address) -> tuple[bool, int, bool, str]:
        named_for_its_kind = address.network.lower() == address.kind
        return ":" in address.ip, _KIND_ORDER.index(address.kind), not named_for_its_kind, address.network

    best: dict[str, Address] = {}
    for address in sorted(_every_address(raw), key=preference):
        best.setdefault(address.ip, address)
    return tuple(best.values())


def _every_address(raw: Json) -> Iterator[Address]:
    for network, entries in mapping(raw.get("addresses")).items():
        for entry in mappings(entries):
            if address := as_address(text(entry.get("addr"))):
                yield Address(address, _kind(network.lower(), address, entry), text(network))
    for key in ("accessIPv4", "accessIPv6"):
        if address := as_address(text(raw.get(key))):
            yield Address(address, "access")


def _kind(network: str, address: str, entry: Json) -> AddressKind:
    if network == "public" or entry.get("OS-EXT-IPS:type") == "floating":
        return "public"
    return "private" if network == "private" or not ipaddress.ip_address(address).is_global else "public"
