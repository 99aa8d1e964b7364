"""The hidden field in which a form remembers what its user has seen."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from django.apps import apps
from django.core import signing
from django.db.models import Model

from console.errors import Refused

FIELD = "seen"


@dataclass(frozen=True)
class Stamp:
    model: str = ""
    """Blank on a form that adds something."""
    pk: int | None = None
    values: dict[str, str] = field(default_factory=dict)
    """A digest of each field's stored value."""
    secrets: str = ""
    """A digest of the stored secrets, as they are sealed."""
    effects: str = ""
    """A digest of the effects that were shown, and of the values that they were worked out for."""

    @classmethod
    def of(cls, row: Model | None, values: Mapping[str, Any], effects: str = "") -> Self:
        if row is None:
            return cls(effects=effects)
        digests = {name: digest(value) for name, value in values.items()}
        sealed = "".join(getattr(row, f"{of}credentials", "") for of in ("", "marathon_", "hook_", "kubernetes_"))
        return cls(row._meta.label_lower, row.pk, digests, digest(sealed), effects)

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> Self | None:
        """None if the request has none, as one from a script may not."""
        if FIELD not in data:
            return None
        try:
            return cls(**signing.Signer(salt=FIELD).unsign_object(data[FIELD]))
        except signing.BadSignature:
            raise Refused("This form is damaged, or from another installation. Open it again.") from None

    def __str__(self) -> str:
        return signing.Signer(salt=FIELD).sign_object(asdict(self), compress=True)

    def stored_row(self) -> Model | None:
        found: Model | None = apps.get_model(self.model)._default_manager.filter(pk=self.pk).first()
        return found


def as_text(value: Any) -> str:
    """A field's value, the same whether it was stored or came back from a browser."""
    if isinstance(value, list | tuple):
        return ", ".join(sorted(map(as_text, value)))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def digest(value: Any) -> str:
    return hashlib.blake2b(as_text(value).encode(errors="replace"), digest_size=6).hexdigest()
