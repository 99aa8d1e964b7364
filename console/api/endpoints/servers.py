"""Starting, stopping and rebooting a server, which answer 202 with the operation, and its console log."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers

from console.api.losses import accept_downtime_field
from console.api.registry import Call, action, document, previews
from console.effects.base import Effect
from console.effects.servers import of_power
from console.kinds.clouds import SERVERS
from console.kinds.operations import OPERATIONS
from console.maintenance import protection, server_actions
from console.maintenance.server_preview import preview
from console.models.apps import App
from console.models.operations import Operation
from console.models.users import Role
from console.needs import require_right
from console.operations import lifecycle
from console.scaling.naming import find_apps
from console.servers import console_log

Kind = Operation.Kind
_STARTS: dict[str, Any] = {"status": 202, "returns": OPERATIONS}


class ServerStart(serializers.Serializer[Any]):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=lifecycle.MAX_TEXT, help_text="Kept in the audit log."
    )


class _EndsTasks(ServerStart):
    accept_downtime = accept_downtime_field()
    protect_apps = serializers.BooleanField(
        default=True, help_text="If false, apps' minimums are not checked. Use that while the cluster cannot be read."
    )


class ServerStop(_EndsTasks):
    drain_first = serializers.BooleanField(default=False, help_text="Drain its node first. It then stays drained.")
    accept_data_loss = serializers.BooleanField(
        default=False, help_text="The node's pods that have no controller, or an emptyDir, may be lost."
    )


class ServerReboot(_EndsTasks):
    hard = serializers.BooleanField(default=False, help_text="Cut its power, rather than ask its system to restart.")


class ConsoleLogQuery(serializers.Serializer[None]):
    lines = serializers.IntegerField(default=console_log.USUAL_LINES, min_value=1, max_value=console_log.MOST_LINES)


class ConsoleLogText(serializers.Serializer[None]):
    text = serializers.CharField(allow_blank=True, help_text="Without colours, and with control codes spelt out.")
    cut = serializers.BooleanField(help_text="There may be more before it.")


@action(SERVERS, "start", Role.OPERATOR, body=ServerStart, **_STARTS)
def start(call: Call) -> Operation:
    """Power on a stopped server. It succeeds when Nova has it as ACTIVE."""
    return _ask(Kind.START, call)


@action(SERVERS, "stop", Role.OPERATOR, body=ServerStop, **_STARTS)
def stop(call: Call) -> Operation:
    """Power the server off. It is refused if that would take an app below its minimum, unless that is accepted."""
    return _ask(Kind.STOP, call)


@action(SERVERS, "reboot", Role.OPERATOR, body=ServerReboot, **_STARTS)
def reboot(call: Call) -> Operation:
    """Reboot the server. It is refused if that would take an app below its minimum, unless that is accepted."""
    return _ask(Kind.REBOOT, call)


@previews(start, checks_rights=True)
def preview_start(call: Call) -> list[Effect]:
    return _preview(Kind.START, call)


@previews(stop, checks_rights=True)
def preview_stop(call: Call) -> list[Effect]:
    return _preview(Kind.STOP, call)


@previews(reboot, checks_rights=True)
def preview_reboot(call: Call) -> list[Effect]:
    return _preview(Kind.REBOOT, call)


@document(SERVERS, "log", Role.OPERATOR, returns=ConsoleLogText, query=ConsoleLogQuery)
def log(call: Call) -> dict[str, Any]:
    """The end of the server's console log. This calls the cloud."""
    return asdict(console_log.read(call.actor, call.row, call.data["lines"]))


def _ask(kind: str, call: Call) -> Operation:
    options = {name: value for name, value in call.data.items() if name != "accept_downtime"}
    return server_actions.ask(call.actor, kind, call.row, accepted=_accepted(call), **options)


def _preview(kind: str, call: Call) -> list[Effect]:
    require_right(call.actor, kind, call.row)
    consent = protection.consent_to(kind, [], _accepted(call), False)
    options = {name: call.data.get(name, False) for name in ("hard", "drain_first")}
    return of_power(preview(kind, call.row, consent=consent, **options))


def _accepted(call: Call) -> list[App]:
    node = server_actions.node_of(call.row)
    return find_apps(call.data.get("accept_downtime", []), [node.cluster]) if node else []
