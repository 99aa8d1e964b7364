"""Turns a row's written columns into what an audit entry keeps of them: values that people can read, and no secret."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from django.db.models import Field, Model

from console.history.changes import Diff
from console.history.journal import Columns
from console.models.base import SealedField
from providers.formats.masking import mask_named, mask_text
from providers.text import clean

LONGEST_VALUE = 20_000
# No form sets these, but they are what an action changes.
_ALSO = {"prefix", "revoked_at", "service", "hook_origin", "hook_minutes", "hook_console_url", "held", "brake_since"}
# They repeat the entry's own time or person, or are the console's bookkeeping. A cloud's `token` is its session.
_BOOKKEEPING = {"created_at", "updated_at", "version", "handled_by", "handled_at", "last_login", "token"}
_NAMES = {"spec_text": "spec", "schema_text": "schema", "scope_name": "scope", "is_active": "active"}


def kept_values(model: type[Model], columns: Columns) -> Diff:
    """{field: [before, after]}, with links by name. A field whose change shows only in a secret is None."""
    kept: Diff = {}
    for field in model._meta.concrete_fields:
        before, after = columns.get(field.attname, (None, None))
        if before == after or not _is_told(model, field):
            continue
        shown = [None, None] if _is_secret(model, field) else [_shown(field, before), _shown(field, after)]
        kept[_NAMES.get(field.name, field.name)] = None if shown[0] == shown[1] else shown
    return kept


def _is_told(model: type[Model], field: "Field[Any, Any]") -> bool:
    if field.name in _BOOKKEEPING or field.attname in getattr(model, "QUIET", ()):
        return False
    return field.editable or isinstance(field, SealedField) or field.name in _ALSO


def _is_secret(model: type[Model], field: "Field[Any, Any]") -> bool:
    opaque = getattr(model, "OPAQUE", ())
    # Where it depends on the row, as for a note's text, the worst is assumed.
    is_opaque = isinstance(opaque, property) or (field.name in opaque and not _is_certificate(field))
    return is_opaque or isinstance(field, SealedField) or field.name == "password"


def _is_certificate(field: "Field[Any, Any]") -> bool:
    return field.name.endswith("ca_certificate")


def _shown(field: "Field[Any, Any]", value: Any) -> Any:
    if value in (None, ""):
        return value
    if isinstance(field.related_model, type):
        return clean(str(field.related_model._base_manager.filter(pk=value).first() or f"#{value}"))
    if _is_certificate(field):
        return _fingerprint(value)
    if field.name == "spec_text":
        value = json.dumps(mask_named("", json.loads(value)), ensure_ascii=False)
    return _plain(value)


def _plain(value: Any) -> Any:
    """As JSON that either database takes."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
    if isinstance(value, dict):
        return {_plain(str(key)): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, int | float):
        return value
    text = mask_text(str(value))
    return clean(text, LONGEST_VALUE) + (f"… ({_fingerprint(text)})" if len(text) > LONGEST_VALUE else "")


def _fingerprint(text: str) -> str:
    return f"{len(text):,} characters, SHA-256 {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
