"""Posts alerts to Prometheus Alertmanager's API v2. The URL that names it is a secret."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec

from providers.errors import ConfigError, ProviderError
from providers.net import http, urls
from providers.net.deadline import Deadline

SERVICE = "Alertmanager"

# Each scheme's own, and its default port. TLS is mostly a proxy's.
_SCHEMES = {"alertmanager": ("http", 9093), "alertmanagers": ("https", 443)}
_PATH = "/api/v2/alerts"
# nginx refuses a body of over 1 MB by default.
_MOST_BYTES = 900_000
# Longer than a group waits for more alerts.
_TEST_LASTS = timedelta(minutes=5)
_BAD_ALERTS = (400, 413, 422)
_HINTS = {
    401: "Check the URL's user name and password.",
    403: "Check the URL's user name and password.",
    404: "Check the URL's port and path prefix.",
}


class Alert(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Its labels are its identity. It fires until `ends_at`, so one with a time in the past is resolved."""

    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    starts_at: datetime
    ends_at: datetime
    link: str = msgspec.field(default="", name="generatorURL")


@dataclass(frozen=True)
class _Target:
    address: str
    login: tuple[bytes, bytes] | None = field(repr=False)


def is_its_url(url: str) -> bool:
    return url.partition("://")[0].lower() in _SCHEMES


def address_of(url: str) -> str:
    """Where alerts go, with no login. It calls nobody, and raises ConfigError for a bad URL."""
    return _target(url).address


def send(url: str, alerts: Iterable[Alert], seconds: float) -> None:
    """Post all the alerts within `seconds`. A request that is rejected does not keep back those after it."""
    target, refusal = _target(url), ""
    headers = {"Content-Type": "application/json"}
    try:
        with http.Session(use_environment=True) as session, Deadline(seconds) as deadline:
            for body in _bodies(alerts):
                with session.open(
                    deadline, "POST", target.address, data=body, headers=headers, auth=target.login
                ) as reply:
                    if not 200 <= reply.status < 300:
                        refusal = f"{urls.scrub(reply.explanation(), url)}. {_hint(reply.status)}".rstrip()
                        if reply.status not in _BAD_ALERTS:
                            break
    except http.HttpError as error:
        refusal = f"{urls.scrub(str(error), url)}."
    if refusal:
        raise ProviderError(f"Alertmanager did not take the alerts: {refusal}")


def send_test(url: str, summary: str, description: str, seconds: float) -> None:
    """Post an alert that resolves itself. Its time is in its labels, or a second test would be taken for a repeat."""
    now = datetime.now(UTC)
    labels = {"alertname": "moorage_test", "severity": "low", "subject": f"{now:%Y-%m-%d %H:%M:%S} UTC"}
    send(url, [Alert(labels, {"summary": summary, "description": description}, now, now + _TEST_LASTS)], seconds)


def _hint(status: int) -> str:
    return "A redirect is not followed." if 300 <= status < 400 else _HINTS.get(status, "")


def _target(url: str) -> _Target:
    urls.require_one_line(url)
    name, _, rest = url.partition("://")
    scheme, port = _SCHEMES.get(name.lower(), ("", 0))
    # A password's unescaped / ? or # would make a host and a path of it.
    if not urls.is_web_address(f"{scheme}://{rest}") or {"?", "#"} & set(rest) or "@" in rest.partition("/")[2]:
        raise ConfigError(
            "Give alertmanager://HOST:PORT, or alertmanagers://USER:PASSWORD@HOST:PORT/PREFIX for TLS, with no query. "
            "Percent-encode any / ? # or space in the password."
        )
    parts = urlsplit(url)
    host = f"[{parts.hostname}]" if ":" in str(parts.hostname) else parts.hostname
    prefix = parts.path.rstrip("/").removesuffix(_PATH)
    login = (unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or ""))
    return _Target(f"{scheme}://{host}:{parts.port or port}{prefix}{_PATH}", login if any(login) else None)


def _bodies(alerts: Iterable[Alert]) -> Iterator[bytes]:
    batch: list[bytes] = []
    size = 0
    for alert in map(msgspec.json.encode, alerts):
        if batch and size + len(alert) > _MOST_BYTES:
            yield b"[%b]" % b",".join(batch)
            batch, size = [], 0
        batch.append(alert)
        size += len(alert) + 1
    if batch:
        yield b"[%b]" % b",".join(batch)
