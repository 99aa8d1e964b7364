"""Describes endpoints to drf-spectacular, which makes the OpenAPI schema."""

import inspect
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, PolymorphicProxySerializer, extend_schema
from rest_framework import serializers

from console.api import idempotency
from console.api.conditions import Preview, Version, is_versioned
from console.api.errors import CODES
from console.api.fields import JsonObject
from console.api.lists import ListOptions
from console.api.registry import REGISTRY, Endpoint, Returns
from console.kinds import filters
from console.kinds.base import Kind

Method = TypeVar("Method", bound=Callable[..., Any])

FIELDS: dict[type, Callable[..., Any]] = {
    str: serializers.CharField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    bool: serializers.BooleanField,
    datetime: serializers.DateTimeField,
    dict: JsonObject,
    list: serializers.ListField,
}
FILTER_TYPES: dict[Any, dict[str, str]] = {
    filters.parse_flag: {"type": "boolean"},
    filters.parse_integer: {"type": "integer"},
    filters.parse_number: {"type": "number"},
    filters.parse_time: {"type": "string", "format": "date-time"},
}


class Problem(serializers.Serializer[None]):
    status = serializers.IntegerField()
    code = serializers.ChoiceField(list(CODES.values()))
    message = serializers.CharField(help_text="A message for people to read.")


# `fields` is also a name that a serializer uses itself, so it cannot be declared in the class's body.
Problem._declared_fields["fields"] = serializers.DictField(child=serializers.ListField(child=serializers.CharField()))


class Error(serializers.Serializer[None]):
    error = Problem()


class PreviewedEffect(serializers.Serializer[None]):
    about = serializers.CharField()
    summary = serializers.CharField()
    harmful = serializers.BooleanField()
    items = serializers.ListField(child=serializers.CharField())


class WritePreview(serializers.Serializer[None]):
    effects = PreviewedEffect(many=True)


class WatchLine(serializers.Serializer[None]):
    type = serializers.ChoiceField(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"])
    version = serializers.IntegerField()
    object = JsonObject(allow_null=True)


def type_name(kind_name: str) -> str:
    """The name of a kind's type in the API schema: `resource-types` gives ResourceType."""
    return "".join(word.capitalize() for word in kind_name.removesuffix("s").split("-"))


@cache
def _row_serializer(kind_name: str, fields: tuple[tuple[str, type, bool], ...]) -> Any:
    declared = {name: FIELDS[type_](allow_null=null) for name, type_, null in fields}
    return _serializer(type_name(kind_name), declared)


def row_serializer(kind: Kind) -> Any:
    return _row_serializer(kind.name, tuple((field.name, field.type, field.null) for field in kind.fields))


@cache
def _collection(row: Any, paged: bool) -> Any:
    page = {"next": serializers.CharField(allow_null=True), "version": serializers.IntegerField()} if paged else {}
    return _serializer(row.__name__ + ("Page" if paged else "List"), {"results": row(many=True), **page})


def _serializer(name: str, declared: dict[str, Any]) -> Any:
    return type(name, (serializers.Serializer,), declared)


def list_responses(kind: Kind) -> dict[Any, Any]:
    page = _collection(row_serializer(kind), True)
    return {(200, "application/json"): page, (200, "application/x-ndjson"): WatchLine}


def list_parameters(kind: Kind) -> list[Any]:
    found: list[Any] = [ListOptions]
    for one in kind.all_filters.values():
        schema = {"type": "array", "items": FILTER_TYPES.get(one.parse, {"type": "string"})}
        found.append(OpenApiParameter(one.name, schema, description=one.help, style="form", explode=True))
    return found


def describe(
    name: str,
    tag: str,
    text: str,
    role: str,
    responses: dict[Any, Any],
    *,
    body: Any = None,
    parameters: Sequence[Any] = (),
    changes: bool = False,
    scope: str | None = None,
) -> Callable[[Method], Method]:
    """A decorator for a view's method. With `changes`, the method takes an idempotency key."""
    errors = [400, 401, 403, 404, 429, 503, *((409, 413, 415) if changes else (409, 410))]
    key = OpenApiParameter(idempotency.HEADER, str, "header", description="Makes it safe to send the request again.")
    return extend_schema(
        operation_id=name,
        tags=[tag],
        description=text,
        request=body,
        parameters=[*parameters, *([key] if changes else [])],
        responses={status: OpenApiResponse(Error, CODES[status]) for status in errors} | responses,
        extensions={"x-role": str(role), **({"x-scope": str(scope)} if scope else {})},
    )


def describe_endpoint(endpoint: Endpoint) -> Any:
    kind, in_query = endpoint.kind, endpoint.method in ("GET", "DELETE")
    text = inspect.getdoc(endpoint.handler) or ""
    parameters = [endpoint.input] if in_query and endpoint.input else []
    if endpoint.method != "GET" and endpoint.on_row and is_versioned(kind):
        parameters.append(Version)
    returns = kind if endpoint.returns is None else endpoint.returns
    responses: dict[Any, Any] = {endpoint.status: None if endpoint.status == 204 else _shape(returns)}
    if endpoint.handler in REGISTRY.previews:
        parameters.append(Preview)
        responses[200] = _or_preview(responses[200]) if 200 in responses else WritePreview
    if endpoint.verb == "list":
        text, parameters, responses = f"List or watch {kind.name}.", list_parameters(kind), list_responses(kind)
    elif endpoint.verb == "get":
        text = "Read one, even if it has gone." if "gone" in kind.all_filters else "Read one."
    several = "_all" if endpoint.suffix and not endpoint.on_row else ""
    read = "read_" if endpoint.suffix and endpoint.method == "GET" else ""
    return describe(
        f"{kind.name}_{read}{endpoint.verb}{several}".replace("-", "_"),
        kind.name,
        text,
        endpoint.role,
        responses,
        body=None if in_query else endpoint.input,
        parameters=parameters,
        changes=endpoint.method != "GET",
        scope=endpoint.scope,
    )


@cache
def _or_preview(reply: Any) -> PolymorphicProxySerializer:
    return PolymorphicProxySerializer(f"{reply.__name__}OrPreview", [reply, WritePreview], None)


def _shape(returns: Returns) -> Any:
    if isinstance(returns, Kind):
        return row_serializer(returns)
    return _collection(row_serializer(returns[0]), False) if isinstance(returns, list) else returns
