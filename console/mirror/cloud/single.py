"""Stores one server, volume or snapshot that an operation has just read, so that pages need not wait for a poll."""

from dataclasses import replace
from typing import Any

from django.utils import timezone

from console.history import changes
from console.mirror.cloud import rows
from console.mirror.cloud.holders import with_nova_holders
from console.models.clouds import Cloud, Server, Volume
from console.models.snapshots import Snapshot
from providers.openstack import records


def store_volume(cloud: Cloud, volume_id: str, record: records.Volume | None) -> Volume | None:
    """Store one freshly read volume, and return its row.

    `record` is None after a 404, which marks the row gone. A poll that began earlier will not overwrite the result.
    """
    volume: Volume | None = _store(cloud, rows.VOLUMES, volume_id, record and with_nova_holders(cloud, [record])[0])
    return volume


def store_snapshot(cloud: Cloud, snapshot_id: str, record: records.Snapshot | None) -> Snapshot | None:
    """Store one freshly read snapshot, as `store_volume` does a volume, and return its row."""
    snapshot: Snapshot | None = _store(cloud, rows.SNAPSHOTS, snapshot_id, record)
    return snapshot


def doubt_volume(cloud: Cloud, volume_id: str, request: str) -> None:
    """Mark a volume's place as unknown, since the result of a request cannot be read. Any later read ends that."""
    with changes.writing():
        if row := cloud.volumes.filter(volume_id=volume_id, gone_at=None, unconfirmed_request="").first():
            changes.update(row, unconfirmed_request=request[:255], digest=None, read_at=timezone.now())


def store_server(cloud: Cloud, server_id: str, record: records.Server | None) -> Server | None:
    """Store one freshly read server, as `store_volume` does a volume, and return its row.

    A stub changes nothing, and a flavor known only by its id does not replace a full one.
    """
    with changes.writing():
        known = cloud.servers.filter(server_id=server_id).first()
        if record and record.stub:
            return known
        if record and known and record.flavor.cpus is None:
            record = replace(record, flavor=records.Flavor("", known.flavor, known.cpus, known.mem, known.disk))
        server: Server | None = _store(cloud, rows.SERVERS, server_id, record)
        return server


def _store(cloud: Cloud, table: rows.Table, key: str, record: rows.Record | None) -> Any:
    with changes.writing():
        row = table.of(cloud).filter(**{table.key: key})
        row.update(read_at=None)
        now = timezone.now()
        if record:
            rows.write_records(cloud, table, {key: record}, now)
        else:
            rows.write_absences(cloud, table, {key: rows.gone()}, now)
        row.update(read_at=now)
        return row.first()
