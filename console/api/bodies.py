"""Reads what a request sends, within limits."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, UnreadablePostError
from rest_framework.exceptions import UnsupportedMediaType, ValidationError
from rest_framework.serializers import DictField, ListField, Serializer

from console.api.errors import TooLarge
from console.db.json_text import parse_json
from console.errors import Refused

_MOST_ITEMS = 10_000


def read_body(request: HttpRequest, *, exact: bool = False, limit: int | None = None) -> dict[str, Any]:
    """A JSON object that both databases can store. No body at all counts as an empty one."""
    raw = _read_bytes(request, limit or settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
    # Some clients send `null`, or an empty form, with a DELETE.
    if not raw.strip() or (request.method == "DELETE" and b"{" not in raw):
        return {}
    if request.content_type != "application/json":
        raise UnsupportedMediaType("", "Send the body with `Content-Type: application/json`.")
    body = parse_json(raw, "The body", exact=exact)
    if not isinstance(body, dict):
        raise Refused("The body must be a JSON object.")
    return body


def _read_bytes(request: HttpRequest, limit: int) -> bytes:
    try:
        if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
            # Django reads nothing of a body that has no length.
            raw: bytes = request.META["wsgi.input"].read(limit + 1)
        else:
            raw = request.body
    except RequestDataTooBig:
        raw = b" " * (limit + 1)
    except (UnreadablePostError, OSError, ValueError):
        raise Refused("The body could not be read to its end.") from None
    if len(raw) > limit:
        raise TooLarge(f"A body may have at most {limit} bytes.")
    return raw


def validate(shape: type[Serializer[Any]] | None, sent: Mapping[str, Any], **options: Any) -> dict[str, Any]:
    """Check a request's fields with the serializer `shape`, and return the validated values.

    A misspelt field is refused: ignoring it could turn a careful request into a careless one.
    """
    serializer = (shape or Serializer)(data=sent, **options)
    if unknown := [name for name in sent if name not in serializer.fields]:
        known = f"Known: {', '.join(serializer.fields) or 'none'}."
        raise ValidationError({name[:60]: [f"There is no such field. {known}"] for name in unknown[:10]})
    for name, field in serializer.fields.items():
        # The framework would check every item first, and then the length.
        if isinstance(field, ListField | DictField) and isinstance(items := sent.get(name), list | dict):
            limit = getattr(field, "max_length", None) or _MOST_ITEMS
            if len(items) > limit:
                raise ValidationError({name: [f"This takes at most {limit:,} items, and has {len(items):,}."]})
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
