"""Nova: v2.1 with microversions, or Rackspace's v2 without."""

import dataclasses
import re
from typing import Any

from providers.simulator.cloud.account import Account
from providers.simulator.cloud.calls import Call, Refusal, zoned, zoneless
from providers.simulator.cloud.changes import MESSAGING_TIMEOUT, CloudRequest, vm_state
from providers.simulator.cloud.cinder import find_volume
from providers.simulator.cloud.records import Action, SimulatedServer
from providers.simulator.cloud.world import OFFLOADED
from providers.simulator.server import Reply, json_reply

BASE_VERSION = (2, 1)
IMAGE_ID = "aac04f23-61d0-4f76-bed5-24b7e0b30001"
EVENT_NAMES = {name: f"compute_{name}_instance" for name in ("stop", "start", "reboot")}


def microversion(account: Account, call: Call) -> tuple[int, int]:
    asked = call.microversion("compute") if account.dialect == "openstack" else None
    if asked and not BASE_VERSION <= asked <= account.max_compute_version:
        newest = "{}.{}".format(*account.max_compute_version)
        message = f"Version {asked[0]}.{asked[1]} is not supported by the API. Minimum is 2.1 and maximum is {newest}."
        raise Refusal(406, message)
    return asked or BASE_VERSION


def version(account: Account, call: Call) -> Reply:
    document = {
        "id": "v2.1",
        "status": "CURRENT",
        "version": "{}.{}".format(*account.max_compute_version),
        "min_version": "2.1",
        "links": [{"rel": "self", "href": f"{call.origin}/compute/v2.1/"}],
    }
    return json_reply({"version": document} if "v2.1" in call.request.path else {"versions": [document]})


def list_servers(account: Account, call: Call) -> Reply:
    query, at = call.request.query, microversion(account, call)
    servers = list(reversed(account.servers.values()))
    down = [server for server in servers if account.cell_down or server.cell_down]
    servers = [server for server in servers if not (account.cell_down or server.cell_down)]
    if down and at >= (2, 69) and not query:
        # As in Nova, stubs come on top of a whole page, which then has no link.
        stubs = [_stub(account, server) for server in down[: account.page_size]]
        return json_reply({"servers": stubs + [_show(account, each, at) for each in servers[: account.page_size]]})
    if (marker := query.get("marker")) and servers:
        servers = _after(account, servers, marker)
    if "name" in query:
        try:
            servers = [server for server in servers if re.search(query["name"], server.name, re.IGNORECASE)]
        except re.error:
            raise Refusal(400, "Invalid input for query parameters name.") from None
    if "status" in query:
        servers = [server for server in servers if server.status == query["status"].upper()]
    if call.request.path.endswith("/detail"):
        return call.page("servers", servers, account.page_size, lambda server: _show(account, server, at))
    return call.page("servers", servers, account.page_size, lambda each: {"id": each.id, "name": each.name})


def _after(account: Account, servers: list[SimulatedServer], marker: str) -> list[SimulatedServer]:
    if deleted := account.deleted_servers.get(marker):
        return [server for server in servers if server.created <= deleted.created]
    if marker not in account.servers:
        raise Refusal(400, f"marker [{marker}] not found")
    return servers[[server.id for server in servers].index(marker) + 1 :]


def get_server(account: Account, call: Call) -> Reply:
    at = microversion(account, call)
    if _is_in_down_cell(account, call.parts[0]) and at >= (2, 69) and call.parts[0] in account.servers:
        return json_reply({"server": _stub(account, account.servers[call.parts[0]])})
    return json_reply({"server": _show(account, _find(account, call), at)})


def _is_in_down_cell(account: Account, server_id: str) -> bool:
    server = account.servers.get(server_id) or account.deleted_servers.get(server_id)
    return server is not None and (account.cell_down or server.cell_down)


def _find(account: Account, call: Call) -> SimulatedServer:
    server_id = call.parts[0]
    if _is_in_down_cell(account, server_id):
        raise Refusal(500, "Unexpected API Error.\n<class 'oslo_db.exception.DBConnectionError'>")
    if server_id not in account.servers:
        raise Refusal(404, f"Instance {server_id} could not be found.")
    return account.servers[server_id]


def _stub(account: Account, server: SimulatedServer) -> dict[str, Any]:
    created = zoned(server.created)
    return {"id": server.id, "status": "UNKNOWN", "tenant_id": account.project_id, "created": created, "links": []}


def _show(account: Account, server: SimulatedServer, at: tuple[int, int]) -> dict[str, Any]:
    flavor, openstack = account.flavors[server.flavor], account.dialect == "openstack"
    kind = {"OS-EXT-IPS:type": "fixed"} if openstack else {}
    shown = _stub(account, server) | {
        "name": server.name,
        "status": server.status,
        "user_id": account.user_id,
        "metadata": server.metadata,
        "image": "" if server.boots_from_volume else {"id": IMAGE_ID},
        "flavor": {"id": flavor.id},
        "updated": zoned(server.created),
        "addresses": {
            network: [{"version": 6 if ":" in address else 4, "addr": address, **kind} for address in addresses]
            for network, addresses in server.addresses.items()
        },
        "accessIPv4": "" if ":" in server.access_address else server.access_address,
        "accessIPv6": server.access_address if ":" in server.access_address else "",
        "OS-EXT-STS:task_state": server.task_state,
        "OS-EXT-STS:vm_state": vm_state(server),
        "OS-EXT-STS:power_state": 4 if server.status == "SHUTOFF" else 1,
    }
    if openstack:
        shown["OS-EXT-AZ:availability_zone"] = server.zone
        shown["os-extended-volumes:volumes_attached"] = [{"id": volume_id} for volume_id in server.devices]
    if at >= (2, 3):
        for listed in shown["os-extended-volumes:volumes_attached"]:
            listed["delete_on_termination"] = listed["id"] in server.delete_on_termination
    if at >= (2, 9):
        shown["locked"] = server.locked
    if at >= (2, 47):
        shown["flavor"] = {"original_name": flavor.name, "vcpus": flavor.vcpus, "ram": flavor.ram, "disk": flavor.disk}
    return shown


def list_flavors(account: Account, call: Call) -> Reply:
    flavors = [flavor for flavor in account.flavors.values() if flavor.id > call.request.query.get("marker", "")]
    return call.page("flavors", sorted(flavors, key=lambda each: each.id), account.page_size, dataclasses.asdict)


def get_flavor(account: Account, call: Call) -> Reply:
    for flavor in account.flavors.values():
        if flavor.id == call.parts[0]:
            return json_reply({"flavor": dataclasses.asdict(flavor)})
    raise Refusal(404, f"Flavor {call.parts[0]} could not be found.")


def list_attachments(account: Account, call: Call) -> Reply:
    server = _find(account, call)
    shown = [_attachment(server, volume_id, device) for volume_id, device in server.devices.items()]
    if microversion(account, call) >= (2, 89):
        shown = [{key: value for key, value in each.items() if key != "id"} for each in shown]
    return json_reply({"volumeAttachments": shown})


def _attachment(server: SimulatedServer, volume_id: str, device: str) -> dict[str, str]:
    return {"id": volume_id, "volumeId": volume_id, "serverId": server.id, "device": device}


def attach(account: Account, call: Call) -> Reply:
    wanted, server = call.body("volumeAttachment"), _find(account, call)
    volume = find_volume(account, str(wanted.get("volumeId")))
    _require_version_for_shelved(account, call, server, "attach_volume")
    if volume.multiattach and microversion(account, call) < (2, 60):
        raise Refusal(400, "Multiattach volumes are only supported starting with compute API version 2.60.")
    change = CloudRequest(account, "attach", call.request_id, volume.id, server.id)
    device = change.attach(volume, server, wanted.get("device"))
    status = 202 if account.dialect == "rackspace" else 200
    return json_reply({"volumeAttachment": _attachment(server, volume.id, device)}, status)


def detach(account: Account, call: Call) -> Reply:
    server, volume = _find(account, call), find_volume(account, call.parts[1])
    _require_version_for_shelved(account, call, server, "detach_volume")
    CloudRequest(account, "detach", call.request_id, volume.id, server.id).detach(volume, server)
    return Reply(202)


def _require_version_for_shelved(account: Account, call: Call, server: SimulatedServer, action: str) -> None:
    if server.status.startswith("SHELVED") and microversion(account, call) < (2, 20):
        raise Refusal(409, f"Cannot '{action}' instance {server.id} while it is in vm_state {vm_state(server)}")


def act(account: Account, call: Call) -> Reply:
    server = _find(account, call)
    match call.request.json():
        case {"os-stop": _}:
            CloudRequest(account, "stop", call.request_id, server_id=server.id).stop(server)
        case {"os-start": _}:
            CloudRequest(account, "start", call.request_id, server_id=server.id).start(server)
        case {"reboot": {"type": "SOFT" | "HARD" as how}}:
            CloudRequest(account, "reboot", call.request_id, server_id=server.id).reboot(server, how == "HARD")
        case {"os-getConsoleOutput": dict(wanted)} if account.dialect == "openstack":
            return _console_output(account, server, wanted.get("length"))
        case _:
            raise Refusal(400, "There is no such action")
    return Reply(202)


def _console_output(account: Account, server: SimulatedServer, length: int | None) -> Reply:
    if server.status == OFFLOADED:
        raise Refusal(409, f"Instance {server.id} is not ready")
    if server.compute_down:
        raise Refusal(500, MESSAGING_TIMEOUT, delay=account.rpc_timeout)
    lines = server.console.split("\n")
    output = "\n".join(lines if length is None else lines[max(len(lines) - length, 0) :])
    return json_reply({"output": re.sub("[\x00-\x08\x0b-\x1f]", "", output)})


def list_actions(account: Account, call: Call) -> Reply:
    server = _find(account, call)
    return json_reply({"instanceActions": [_action(server, action) for action in reversed(server.actions)]})


def get_action(account: Account, call: Call) -> Reply:
    server = _find(account, call)
    action = next((each for each in server.actions if each.request_id == call.parts[1]), None)
    if action is None:
        raise Refusal(404, f"Action {call.parts[1]} not found")
    shown = _action(server, action)
    if microversion(account, call) >= (2, 51):
        event = {
            "event": EVENT_NAMES.get(action.name, f"compute_{action.name}"),
            "start_time": shown["start_time"],
            "finish_time": shown["start_time"] if action.result else None,
            "result": action.result,
        }
        shown["events"] = [] if server.compute_down and not action.result else [event]
    return json_reply({"instanceAction": shown})


def _action(server: SimulatedServer, action: Action) -> dict[str, Any]:
    return {
        "action": action.name,
        "instance_uuid": server.id,
        "request_id": action.request_id,
        "start_time": zoneless(action.started),
        "message": "Error" if action.result == "Error" else None,
    }
