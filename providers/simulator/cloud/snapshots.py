"""Cinder's snapshots, or those of Rackspace's Block Storage v1."""

from typing import Any

from providers.simulator.cloud.account import Account
from providers.simulator.cloud.calls import Call, zoneless
from providers.simulator.cloud.cinder import find_snapshot, find_volume
from providers.simulator.cloud.records import SimulatedSnapshot
from providers.simulator.cloud.storage_changes import StorageRequest
from providers.simulator.server import Reply, json_reply


def list_snapshots(account: Account, call: Call) -> Reply:
    query, snapshots = call.request.query, list(reversed(account.snapshots.values()))
    if account.dialect == "rackspace":
        start, limit = call.number("offset", 0), min(call.number("limit", account.page_size), account.page_size)
        return json_reply({"snapshots": [_show(account, each) for each in snapshots[start : start + limit]]})
    if marker := query.get("marker"):
        snapshots = snapshots[snapshots.index(find_snapshot(account, marker)) + 1 :]
    if "volume_id" in query:
        snapshots = [each for each in snapshots if each.volume_id == query["volume_id"]]
    return call.page("snapshots", snapshots, account.page_size, lambda each: _show(account, each))


def get_snapshot(account: Account, call: Call) -> Reply:
    return json_reply({"snapshot": _show(account, find_snapshot(account, call.parts[0]))})


def create(account: Account, call: Call) -> Reply:
    wanted, prefix = call.body("snapshot"), _prefix(account)
    volume = find_volume(account, str(wanted.get("volume_id")))
    force = str(wanted.get("force")).lower() == "true"
    request = StorageRequest(account, "snapshot", call.request_id, volume.id)
    snapshot = request.snapshot(volume, force, wanted.get(f"{prefix}name"), wanted.get(f"{prefix}description"))
    return json_reply({"snapshot": _show(account, snapshot)}, 201 if account.dialect == "rackspace" else 202)


def delete(account: Account, call: Call) -> Reply:
    snapshot = find_snapshot(account, call.parts[0])
    StorageRequest(account, "delete_snapshot", call.request_id, snapshot.volume_id).delete_snapshot(snapshot)
    return Reply(202)


def _prefix(account: Account) -> str:
    return "display_" if account.dialect == "rackspace" else ""


def _show(account: Account, snapshot: SimulatedSnapshot) -> dict[str, Any]:
    shown = {
        "id": snapshot.id,
        "volume_id": snapshot.volume_id,
        "status": snapshot.status,
        "size": snapshot.size,
        "created_at": zoneless(snapshot.created),
        "metadata": {},
        f"{_prefix(account)}name": snapshot.name,
        f"{_prefix(account)}description": snapshot.description,
    }
    return shown if account.dialect == "rackspace" else shown | {"updated_at": zoneless(snapshot.updated)}
