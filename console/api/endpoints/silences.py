from datetime import timedelta
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from console.api.registry import Call, action, creates, previews
from console.effects.base import Effect
from console.effects.silences import of_silence
from console.errors import Refused
from console.findings import silencing
from console.kinds.nodes import NODES
from console.kinds.silences import SILENCES
from console.models.silences import Silence
from console.models.users import Role
from console.rights import require
from console.silences.drafts import DURATION_HELP, draft_silence, parse_duration

_NAMES = ("cluster", "cloud", "kind", "node", "app")


def _name(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_null=True, max_length=255, help_text=help_text)


class Hold(serializers.Serializer[Any]):
    duration = serializers.CharField(required=False, max_length=60, help_text=DURATION_HELP)
    ends_at = serializers.DateTimeField(required=False, help_text="Instead of a duration.")
    reason = serializers.CharField(max_length=silencing.LONGEST_REASON)


class SilenceBody(Hold):
    cluster = _name("Its findings, and those of its cloud that concern its nodes or apps.")
    cloud = _name("Its own findings.")
    kind = _name("A kind of finding, such as app_down.")
    node = _name("Named as on the command line.")
    app = _name("Named as on the command line.")


class SilenceEdit(Hold):
    reason = serializers.CharField(default="", max_length=silencing.LONGEST_REASON, help_text="Replaces its reason.")


class SilenceEnd(serializers.Serializer[Any]):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=silencing.LONGEST_REASON, help_text="Kept in the audit log."
    )


def _duration(call: Call) -> timedelta:
    if ("duration" in call.data) == ("ends_at" in call.data):
        raise Refused("Give either duration or ends_at.")
    if "duration" in call.data:
        return parse_duration(call.data["duration"])
    duration: timedelta = call.data["ends_at"] - timezone.now()
    silencing.require_duration(duration)
    return duration


def _draft(call: Call) -> Silence:
    return draft_silence(**{name: call.data.get(name) or "" for name in _NAMES})


@creates(SILENCES, Role.OPERATOR, SilenceBody)
def create(call: Call) -> Silence:
    """Keep the findings that match all that it names from being sent, for a time. They stay visible."""
    return silencing.add_silence(call.actor, _draft(call), _duration(call), call.data["reason"])


@previews(create, checks_rights=True)
def preview_create(call: Call) -> list[Effect]:
    draft = _draft(call)
    require(call.actor, Role.OPERATOR, draft)
    _duration(call)
    return of_silence(draft)


@action(SILENCES, "edit", Role.OPERATOR, body=SilenceEdit)
def edit(call: Call) -> None:
    """Extend or shorten a silence or a hold, counting from now, or give it another reason."""
    duration = _duration(call) if call.data.keys() & {"duration", "ends_at"} else None
    silencing.edit_silence(call.actor, call.row, duration, call.data["reason"])


@action(SILENCES, "end", Role.OPERATOR, body=SilenceEnd)
def end(call: Call) -> None:
    """End a silence or a hold early. What it covered is then sent."""
    silencing.end_silence(call.actor, call.row, **call.data)


@action(NODES, "hold", Role.OPERATOR, body=Hold, status=201, returns=SILENCES)
def hold(call: Call) -> Silence:
    """Say that the node stays out of service on purpose, for a time. This drains nothing."""
    return silencing.hold_node(call.actor, call.row, _duration(call), call.data["reason"])
