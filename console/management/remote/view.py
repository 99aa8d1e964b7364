"""`POST /api/v1/commands/`, through which `moorage` on another machine runs its commands."""

import dataclasses
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from django.core import signing
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework import serializers
from rest_framework.request import Request

from console import VERSION
from console.api import idempotency, switches
from console.api.access import require
from console.api.bodies import read_body, validate
from console.api.describing import describe
from console.api.views import CoreView
from console.errors import Refused
from console.management.remote.protocol import PROTOCOL, Turn
from console.management.remote.visit import State, Visit, parse
from console.models.users import Role
from console.rights import token_actor

_CHUNKS_PER_LINE = 200


class CommandRequest(serializers.Serializer[None]):
    protocol = serializers.IntegerField(help_text=f"{PROTOCOL} in this release.")
    arguments = serializers.ListField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False),
        min_length=1,
        help_text="The words after `moorage`.",
    )
    input = serializers.JSONField(default=None, allow_null=True, help_text="What it read on the caller's machine.")
    at_terminal = serializers.BooleanField(default=False, help_text="Whether there is anybody to ask.")
    state = serializers.CharField(default="", allow_blank=True, help_text="From the last reply.")
    answer = serializers.CharField(default=None, allow_null=True, allow_blank=True, trim_whitespace=False)


class CommandTurn(serializers.Serializer[None]):
    output = serializers.ListField(child=serializers.ListField(child=serializers.CharField()), required=False)
    status = serializers.IntegerField(required=False, help_text="The exit status, once it has ended.")
    refusal = serializers.CharField(required=False)
    code = serializers.CharField(required=False)
    state = serializers.CharField(required=False, help_text="Send the request again with this, to go on.")
    question = serializers.DictField(required=False)
    waits = serializers.BooleanField(required=False, help_text="Pause before going on.")
    going_on = serializers.CharField(required=False)


class Commands(CoreView):
    resource = switches.COMMANDS

    @describe(
        "commands_run",
        switches.COMMANDS,
        "Run a command for the `moorage` program. Other programs are better served by the other paths. "
        "Each command needs the role that its work needs.",
        Role.VIEWER,
        {(200, "application/json"): CommandTurn, (200, "application/x-ndjson"): CommandTurn},
        body=CommandRequest,
        changes=True,
    )
    def post(self, request: Request) -> HttpResponseBase:
        require(self.token, Role.VIEWER)
        sent = read_body(request)
        if isinstance(theirs := sent.get("protocol"), int) and theirs != PROTOCOL:
            age = "newer" if theirs > PROTOCOL else "older"
            raise Refused(f"Your `moorage` is {age} than this console can serve. Install release {VERSION}.")
        data = validate(CommandRequest, sent)
        # A state is good only for the token and the command that it was made for.
        signer = signing.Signer(salt=json.dumps([self.token.digest, data["arguments"]]))
        actor = dataclasses.replace(token_actor(self.token), via="command")
        visit = Visit(actor, _state(signer, data["state"]), data["at_terminal"], data["answer"])
        if visit.state.watch or visit.state.awaited:
            return _reply(visit.look(), visit, signer)
        command, options = parse(data["arguments"])
        require(self.token, command.role_for(options))
        for resource in command.api_resources(options):
            switches.require_enabled(switches.CORE, resource)

        def run() -> HttpResponseBase:
            return _reply(visit.run(command, options, data["input"]), visit, signer)

        # What only reads can be done again, and its output, such as a log, is not kept.
        return run() if command.only_reads(options) else idempotency.once(request, self.token.person, sent, run)


def _state(signer: signing.Signer, text: str) -> State:
    try:
        return msgspec.convert(signer.unsign_object(text), State, str_keys=True) if text else State()
    except (signing.BadSignature, msgspec.ValidationError):
        raise Refused("The console cannot go on from that state: its secret key or release has changed.") from None


def _reply(turn: Turn, visit: Visit, signer: signing.Signer) -> HttpResponseBase:
    if turn.status is None:
        turn.state = signer.sign_object(msgspec.to_builtins(visit.state, str_keys=True), compress=True)
    if visit.data is None:
        return HttpResponse(_line(turn), "application/json")
    return StreamingHttpResponse(_lines(turn, visit.data), "application/x-ndjson", headers={"X-Accel-Buffering": "no"})


def _lines(last: Turn, data: Iterator[str]) -> Iterator[str]:
    yield _line(Turn(last.output))
    while chunks := list(islice(data, _CHUNKS_PER_LINE)):
        yield _line(Turn([("data", "".join(chunks))]))
    yield _line(msgspec.structs.replace(last, output=[]))


def _line(turn: Turn) -> str:
    plain: dict[str, Any] = msgspec.to_builtins(turn)
    return json.dumps(plain) + "\n"
