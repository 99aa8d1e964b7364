"""Writes the cloud's records as rows. Polls and operations share this code."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from console.history import changes
from console.models.clouds import Attachment, Cloud, Server, Volume
from console.models.snapshots import Snapshot
from providers.formats.masking import mask_named, mask_text
from providers.openstack import records

Record = records.Server | records.Volume | records.Snapshot
Columns = dict[str, Any]

PRESENT: Columns = {"missing_since": None, "not_found": False, "removal_confirmed": False, "gone_at": None}


@dataclass(frozen=True)
class Table:
    model: type[Server] | type[Volume] | type[Snapshot]
    key: str
    """The name of the cloud's id, in the row and in the record."""
    columns: Callable[[Any], Columns]

    @property
    def kind(self) -> str:
        return self.model.KIND

    def of(self, cloud: Cloud) -> QuerySet[Any]:
        return self.model.objects.filter(cloud=cloud)

    def rows(self, cloud: Cloud, ids: list[str]) -> dict[str, Any]:
        return {getattr(row, self.key): row for row in self.of(cloud).filter(**{f"{self.key}__in": ids})}

    def digest(self, record: Record) -> int:
        hashed = hashlib.blake2b(repr(self.columns(record)).encode(), digest_size=8)
        return int.from_bytes(hashed.digest(), signed=True)


def _same_name(record: Record, *names: str) -> Columns:
    shared = ("name", "status", "zone", "created_at")
    return {name: getattr(record, name) for name in (*shared, *names)}


def _server_columns(server: records.Server) -> Columns:
    return _same_name(server, "address", "task_state", "locked", "boots_from_volume", "fault") | {
        "public_address": next((each.ip for each in server.addresses if each.kind != "private"), ""),
        "addresses": [each.ip for each in server.addresses],
        "networks": {each.ip: each.network for each in server.addresses},
        "flavor": server.flavor.name or server.flavor.flavor_id,
        "cpus": server.flavor.cpus,
        "mem": server.flavor.mem,
        "disk": server.flavor.disk,
        "listed_volumes": dict(server.volumes),
        "metadata": _masked(server.metadata),
    }


def _masked(metadata: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return dict(map(_masked_pair, metadata))


# Every sync asks again for every row's, and most are alike.
@lru_cache(maxsize=50_000)
def _masked_pair(pair: tuple[str, str]) -> tuple[str, str]:
    return mask_text(pair[0]), mask_named(*pair)


def _volume_columns(volume: records.Volume) -> Columns:
    attached_to = [
        {"server_id": each.server_id, "device": each.device} | ({"shelved": True} if each.shelved else {})
        for each in volume.attachments
    ]
    plain = _same_name(volume, "size", "volume_type", "description", "bootable", "multiattach", "encrypted")
    plain["metadata"] = _masked(volume.metadata)
    return plain | {"attached_to": attached_to, "other_holders": list(volume.hosts), "unconfirmed_request": ""}


def _snapshot_columns(snapshot: records.Snapshot) -> Columns:
    plain = {name: getattr(snapshot, name) for name in ("name", "status", "created_at", "size", "description")}
    return plain | {"volume_ref": snapshot.volume_id}


_MAIN_ADDRESSES = ("address", "public_address")
SERVERS = Table(Server, "server_id", _server_columns)
VOLUMES = Table(Volume, "volume_id", _volume_columns)
SNAPSHOTS = Table(Snapshot, "snapshot_id", _snapshot_columns)


def is_stub(record: Record) -> bool:
    return isinstance(record, records.Server) and record.stub


def is_newer(row_read_at: datetime | None, fetch_began: datetime) -> bool:
    return row_read_at is not None and row_read_at >= fetch_began


def write_records(cloud: Cloud, table: Table, found: Mapping[str, Record], fetch_began: datetime) -> Counter[str]:
    """Add or update a batch of rows. Call it inside a transaction."""
    rows, batch, reattached = table.rows(cloud, list(found)), changes.Batch(), []
    origins = [record.volume_id for record in found.values() if isinstance(record, records.Snapshot)]
    volumes = VOLUMES.rows(cloud, origins)
    for cloud_id, record in found.items():
        row = rows.get(cloud_id)
        if row and is_newer(row.read_at, fetch_began):
            continue
        values = table.columns(record) | PRESENT | {"digest": table.digest(record)}
        if row is None or row.status != record.status:
            values["status_since"] = _status_since(record, row)
        if isinstance(row, Server):
            # A second interface must not change the addresses that a server is known by.
            values |= {name: had for name in _MAIN_ADDRESSES if (had := getattr(row, name)) in values["addresses"]}
        if isinstance(record, records.Snapshot):
            # With no digest, one whose volume is not mirrored yet is linked by the sync that finds that.
            values |= {"volume_id": volume.pk} if (volume := volumes.get(record.volume_id)) else {"digest": None}
        held_before = getattr(row, "attached_to", [])
        if row:
            batch.update(row, **values)
        else:
            batch.add(row := table.model(cloud=cloud, **{table.key: cloud_id}, **values))
        if isinstance(row, Volume) and row.attached_to != held_before:
            reattached.append(row)
    counts = batch.flush()
    _write_attachments(cloud, reattached)
    if counts["servers added"]:
        _link_attachments(cloud, list(found.keys() - rows.keys()))
    return counts


def write_absences(cloud: Cloud, table: Table, absences: Mapping[str, Columns], fetch_began: datetime) -> Counter[str]:
    """Mark a batch of rows as missing or gone, and leave what they last said. Call it inside a transaction."""
    batch = changes.Batch()
    for cloud_id, row in table.rows(cloud, list(absences)).items():
        if not (is_newer(row.read_at, fetch_began) or row.gone_at):
            # With no digest, the row is written again as soon as it is listed again.
            batch.update(row, digest=None, **absences[cloud_id])
    return batch.flush()


def gone() -> Columns:
    return PRESENT | {"gone_at": timezone.now()}


def _status_since(record: Record, row: Server | Volume | Snapshot | None) -> datetime:
    now, reported = timezone.now(), getattr(record, "updated_at", None)
    believable = reported and reported < now and not (row and row.status_since and reported <= row.status_since)
    return reported if reported and believable else now


def _write_attachments(cloud: Cloud, volumes: list[Volume]) -> None:
    if not volumes:
        return
    wanted = [(volume, held["server_id"], held["device"]) for volume in volumes for held in volume.attached_to]
    holders = cloud.servers.filter(server_id__in={server_id for _, server_id, _ in wanted})
    pk_of = dict(holders.values_list("server_id", "pk"))
    Attachment.objects.filter(volume__in=volumes).delete()
    Attachment.objects.bulk_create(
        Attachment(volume=volume, server_ref=server_id, server_id=pk_of.get(server_id), device=device)
        for volume, server_id, device in wanted
    )


def _link_attachments(cloud: Cloud, new_server_ids: list[str]) -> None:
    """Link attachments to their newly stored servers, since a volume may have been seen before its server."""
    unlinked = Attachment.objects.filter(server=None, server_ref__in=new_server_ids, volume__cloud=cloud)
    unlinked.update(server=Subquery(cloud.servers.filter(server_id=OuterRef("server_ref")).values("pk")))
