"""How a call to the API server fails. What matters after a write is whether it may have had an effect."""

from typing import NamedTuple

import msgspec

from providers.errors import ProviderError
from providers.text import clean


class Cause(NamedTuple):
    """One of a Status object's `details.causes`, such as the budget that refused an eviction."""

    reason: str
    message: str


class KubernetesError(ProviderError):
    """Its text is a clause with no full stop.

    `status` is the HTTP status, or 0 if there was no reply. `reason`, `message` and `causes` are the Status object's.
    """

    def __init__(
        self,
        text: str,
        status: int = 0,
        *,
        reason: str = "",
        message: str = "",
        causes: tuple[Cause, ...] = (),
        retry_after: float = 0,
    ) -> None:
        super().__init__(text)
        self.status, self.reason, self.message = status, reason, message
        self.causes, self.retry_after = causes, retry_after


class Unavailable(KubernetesError):
    """Nothing was sent, or the API server says that it cannot serve. The call had no effect, and may be tried again."""


class Uncertain(KubernetesError):
    """The reply was lost, late or unreadable, or was a server's or proxy's error. A write may have happened."""


class Rejected(KubernetesError):
    """The API server refused. The call had no effect."""


class Unauthorized(Rejected):
    """401: the token or certificate is wrong, or has expired."""


class Forbidden(Rejected):
    """403: the login is good, but lacks this right."""


class Missing(Rejected):
    """404: there is no such object, or no such kind."""


class Conflict(Rejected):
    """409: the object has changed, or another has its name."""


class Expired(Rejected):
    """410: the resource version or page token is too old. List again."""


class Throttled(Rejected):
    """429: the server is busy, or a budget allows no eviction now."""


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct, rename="camel"):
    causes: list[_Cause] | None = None
    retry_after_seconds: float = 0


class _Status(msgspec.Struct):
    kind: str = ""
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None


_REFUSALS = {401: Unauthorized, 403: Forbidden, 404: Missing, 409: Conflict, 410: Expired, 429: Throttled}


def error_of(body: bytes, status: int = 0, *, retry_after: float = 0) -> KubernetesError:
    """The error that a reply stands for. With no `status`, the body is the object of a watch's ERROR event."""
    try:
        said = msgspec.json.decode(body, type=_Status)
    except (ValueError, RecursionError):
        said = _Status()
    status, details = status or said.code, said.details or _Details()
    message = _one_line(said.message)
    kind: type[KubernetesError] = _REFUSALS.get(status, Rejected if 300 <= status < 500 else Uncertain)
    if status == 503 and said.kind == "Status":  # a proxy's own 503 may come after it passed the call on
        kind = Unavailable
    if status == 401:
        text = "the API server refused the login: the token or certificate is wrong, or has expired"
    elif 300 <= status < 400:
        text = "the API server's address redirects elsewhere, which is never followed"
    else:
        text = message or "the API server gave no reason for its failure"
    return kind(
        f"{text} (HTTP {status})",
        status,
        reason=_one_line(said.reason),
        message=message,
        causes=tuple(Cause(_one_line(each.reason), _one_line(each.message)) for each in (details.causes or [])[:20]),
        retry_after=retry_after or details.retry_after_seconds,
    )


def _one_line(text: str) -> str:
    return " ".join(clean(text, 600).split()).rstrip(".")
