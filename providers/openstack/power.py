"""Starting and rebooting a server, and what tells how that went. `CloudClient.stop_server` stops one."""

from providers.openstack import parse
from providers.openstack.client import CloudClient, segment
from providers.openstack.errors import CloudRefused, LoginRefused, OutcomeUnknown
from providers.openstack.records import Accepted, InstanceAction


def start(client: CloudClient, server_id: str) -> Accepted:
    return Accepted(client.call(client.compute, "POST", _action_path(server_id), json={"os-start": None}).request_id)


def reboot(client: CloudClient, server_id: str, *, hard: bool = False) -> Accepted:
    body = {"reboot": {"type": "HARD" if hard else "SOFT"}}
    return Accepted(client.call(client.compute, "POST", _action_path(server_id), json=body).request_id)


def action_log(client: CloudClient, server_id: str) -> list[InstanceAction] | None:
    """A server's action log, newest first, or None if the cloud shows us none. Only an empty one proves anything."""
    try:
        reply = client.call(client.compute, "GET", f"/servers/{segment(server_id)}/os-instance-actions")
    except LoginRefused:
        raise
    except CloudRefused:
        return None
    return [parse.instance_action(raw) for raw in reply.many("instanceActions")]


def console_output(client: CloudClient, server_id: str, lines: int) -> str:
    """The last lines that the server wrote to its serial console, just as the cloud sends them."""
    body = {"os-getConsoleOutput": {"length": lines}}
    reply = client.call(client.compute, "POST", _action_path(server_id), json=body)
    output = reply.body.get("output", False)
    if not isinstance(output, str | None):
        raise OutcomeUnknown(f"{client.compute.title} sent a reply with no output in it", None, reply.request_id)
    return output or ""


def _action_path(server_id: str) -> str:
    return f"/servers/{segment(server_id)}/action"
