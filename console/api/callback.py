"""Where a rollout's hook says how its work went. It takes the token that the hook was given, and no other."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from console.accounts.tokens import BadToken
from console.api.base import ApiView, reply
from console.api.bodies import read_body, validate
from console.api.describing import Error
from console.api.errors import CODES
from console.errors import Forbidden
from console.rollouts import hooks

MAX_BYTES = 64 * 1024


class HookCallback(serializers.Serializer[None]):
    result = serializers.ChoiceField(["done", "failed"], default="done")
    message = serializers.CharField(
        default="", allow_blank=True, help_text=f"Its first {hooks.MAX_MESSAGE:,} characters are kept, and shown."
    )
    token = serializers.CharField(required=False, help_text="If it is not sent as `Authorization: Bearer TOKEN`.")


class HookCallbackTaken(serializers.Serializer[None]):
    operation = serializers.IntegerField()
    result = serializers.CharField()


class Callback(ApiView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """It has no API token."""

    @extend_schema(
        operation_id="operations_callback",
        tags=["operations"],
        description="A hook says that its work on a node is done, or failed. It needs the token that came with the "
        "call, and no API token will do. The same answer may be sent again.",
        request=HookCallback,
        responses={200: HookCallbackTaken}
        | {status: OpenApiResponse(Error, CODES[status]) for status in (400, 401, 404, 409, 413, 415)},
        extensions={"x-role": "hook"},
    )
    def post(self, request: Request, pk: int) -> HttpResponseBase:
        sent = read_body(request, limit=MAX_BYTES)
        scheme, _, bearer = request.headers.get("Authorization", "").strip().partition(" ")
        token = sent.get("token") or (bearer.strip() if scheme.lower() == "bearer" else "")
        if not token:
            raise BadToken("Send the call's `token` in the body, or in the header `Authorization: Bearer TOKEN`.")
        try:
            operation = hooks.called_back_for(pk, str(token))
        except Forbidden as refusal:
            raise BadToken(str(refusal)) from None
        said = validate(HookCallback, sent)
        hooks.take_callback(operation, said["result"] == "done", said["message"])
        return reply({"operation": operation.pk, "result": said["result"]})
