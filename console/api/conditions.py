"""`version` and `preview`, which a write may carry in its query or in its body. Neither is ever ignored."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from django.db.models import Model
from rest_framework import serializers
from rest_framework.request import Request

from console.api.bodies import read_body, validate
from console.api.errors import OutOfDate
from console.api.fields import JsonObject
from console.api.registry import REGISTRY, Call, Endpoint
from console.errors import Refused
from console.history.versions import expecting, version_of
from console.kinds.base import Kind
from console.models.base import Tracked
from console.rights import require

NO_PREVIEW = "This request has no preview, and nothing was done."


class Version(serializers.Serializer[None]):
    version = serializers.IntegerField(required=False, help_text="Refuse with 409 unless this is the object's version.")


class Preview(serializers.Serializer[None]):
    preview = serializers.BooleanField(
        required=False, help_text="Change nothing, and answer 200 with `effects`: what the request would do."
    )


class _Both(Version, Preview):
    pass


@dataclass(frozen=True)
class Write:
    sent: Any
    """The endpoint's own fields, not yet validated."""
    version: int | None = None
    preview: bool = False

    def fingerprint(self) -> Any:
        """What an idempotency key stands for."""
        return self.sent if self.version is None else [self.sent, self.version]


def read_write(request: Request, shape: type[serializers.Serializer[Any]] | None) -> Write:
    """Part a request's conditions from the fields of `shape`, which a DELETE has in its query."""
    own = shape().fields if shape else {}
    exact = any(isinstance(field, JsonObject) for field in own.values())
    deleting, query = request.method == "DELETE", request.query_params.copy()
    body = read_body(request._request, exact=exact)
    in_body, in_query = {}, {}
    for name in _Both().fields.keys() - own.keys():
        if name in body:
            in_body[name] = body.pop(name)
        if name in query:
            in_query[name], *repeats = query.pop(name)
            if repeats or not in_query[name]:
                raise Refused(f"Give {name} one value.")
    first, second = validate(_Both, in_body), validate(_Both, in_query)
    if disputed := [name for name in first.keys() & second.keys() if first[name] != second[name]]:
        raise Refused(f"The query and the body disagree about {disputed[0]}.")
    # A misspelt `preview` must not become a save. Other strays, such as a cache buster, are passed over.
    for name in (query.keys() | (body.keys() if deleting else set())) - own.keys():
        if meant := get_close_matches(name[:60].lower(), ["version", "preview", "dry_run"], 1, 0.75):
            hint = "version" if meant == ["version"] else "preview"
            raise Refused(f"There is no parameter {name[:60]!r}, and nothing was done. Did you mean {hint}?")
    if not deleting:
        return Write(body, **first | second)
    for name in body.keys() & own.keys():
        if query.setdefault(name, str(body[name])) != str(body[name]):
            raise Refused(f"The query and the body disagree about {name}.")
    return Write(query, **first | second)


def is_versioned(kind: Kind) -> bool:
    return any(field.get is version_of for field in kind.fields)


def version_checked(kind: Kind, row: Model | None, write: Write) -> AbstractContextManager[None]:
    """Refuse a write that was made for another version: now, and again in the transaction that makes the change.

    The refusal says what is stored now in the fields that were sent.
    """
    if write.version is None:
        return nullcontext()
    if row is None or not is_versioned(kind):
        raise Refused("This request takes no version, and nothing was done.")
    if write.version == (version := version_of(row)):
        return expecting(row, version)
    stored: Mapping[str, Any] = kind.represent(row)
    differing = {
        name: [f"It is now {json.dumps(stored[name], ensure_ascii=False)[:1000]}."]
        for name, value in write.sent.items()
        if name in stored and stored[name] != value
    }
    raise OutOfDate(f"{row} is now at version {version}, not {write.version}. Read it again.", differing)


def preview(endpoint: Endpoint, call: Call) -> dict[str, Any]:
    if endpoint.handler not in REGISTRY.previews:
        raise Refused(NO_PREVIEW)
    if endpoint.handler not in REGISTRY.checking_previews:
        require(call.actor, endpoint.role, *([call.row] if isinstance(call.row, Tracked) else []))
    effects = REGISTRY.previews[endpoint.handler](call)
    names = ("about", "summary", "harmful", "items")
    return {"effects": [{name: getattr(effect, name) for name in names} for effect in effects]}
