"""Sends a message to a webhook or, through Apprise, to chat, email or a pager. The URL that names it is a secret."""

import logging
import re
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import requests

from providers import alertmanager
from providers.errors import ConfigError, ProviderError
from providers.net import http, urls
from providers.net.deadline import Deadline
from providers.text import clean

if TYPE_CHECKING:
    import apprise

Tone = Literal["info", "warning", "failure", "success"]

TIMEOUT_SECONDS = 20
MAX_URL_LENGTH = urls.MAX_URL_LENGTH
_WEBHOOK = "Webhook"
_WEBHOOK_ROOM = 32_000
_BAD_MESSAGE = (400, 413, 422)
# A proxy's word that the service was slow, or hung up.
_NO_VERDICT = (502, 504)

# Its log lines can quote parts of a URL. We report failures ourselves, after scrubbing them.
logging.getLogger("apprise").propagate = False


@dataclass(frozen=True)
class Incident:
    """The one problem that a message is about, for a pager that opens and resolves incidents by a key."""

    key: str
    is_over: bool = False
    link: str = ""
    details: Mapping[str, str] = field(default_factory=dict)


class MaybeDelivered(ProviderError):
    """No clear answer came, so the message may have arrived."""


class PartlyDelivered(ProviderError):
    """Some of the URL's recipients have the message, so sending it again would repeat it."""


class MessageRejected(ProviderError):
    """The service found fault with the request. The same message will fare no better, but another may."""


class PasswordRefused(ProviderError):
    """A mail server refused the login, and may lock the account if that goes on."""


def service_name(url: str) -> str:
    """The name of the service that a URL is for. It calls nobody, and raises ConfigError for a bad URL."""
    if alertmanager.is_its_url(url):
        alertmanager.address_of(url)
        return alertmanager.SERVICE
    service = _load(url)
    return _WEBHOOK if service is None else str(service.service_name)


def room(url: str) -> int:
    """How many characters of title and body together the service takes. `send` cuts what is longer."""
    service = _load(url)
    return _WEBHOOK_ROOM if service is None else int(service.body_maxlen)


def has_incidents(url: str) -> bool:
    """Whether the service takes an `Incident`."""
    return getattr(_load(url), "secure_protocol", None) == "pagerduty"


def send(
    url: str,
    title: str,
    body: str,
    tone: Tone = "info",
    fields: Mapping[str, Any] | None = None,
    incident: Incident | None = None,
) -> None:
    """Send one message. Only a webhook, plain or Apprise's `json://`, gets the `fields`.

    Alertmanager has no messages, so it gets this one as a test alert.
    """
    if alertmanager.is_its_url(url):
        alertmanager.send_test(url, title, body, TIMEOUT_SECONDS)
        return
    service: Any = _load(url)
    if service is None:
        _post(url, {"version": "1.0", "title": title, "message": body, "type": tone, **(fields or {})})
        return
    if service.protocol == "json":
        service.payload_extras = {**(fields or {}), **service.payload_extras}
    if incident and service.secure_protocol == "pagerduty":
        service.dedup, service.action = incident.key, "resolve" if incident.is_over else "trigger"
        service.click, service.details = service.click or incident.link, {**incident.details, **service.details}
    _notify(service, url, title, body, tone)


def _load(url: str) -> "apprise.NotifyBase | None":
    """Apprise's service for the URL, or None for a plain webhook."""
    import apprise  # loads over a hundred plug-ins, which most processes never need

    urls.require_one_line(url)
    asset = apprise.AppriseAsset(app_id="Moorage", app_desc="Moorage", allow_templates=False)
    try:
        service = apprise.Apprise.instantiate(url, asset=asset)
    except Exception:  # a plug-in's own parser may raise anything, and quote the URL
        service = None
    if service is None and not urls.is_web_address(url):
        raise ConfigError(
            "Apprise does not know this kind of URL, or a part of it is missing. "
            "Examples: slack://TOKEN_A/TOKEN_B/TOKEN_C, mailtos://USER:PASSWORD@example.com, https://example.com/hook."
        )
    if service is not None and not re.search(r"[?&]overflow=", url):
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    return service


def _post(url: str, payload: dict[str, Any]) -> None:
    """Not through Apprise, which would take a signed address's query for its own options."""
    refusal = "The webhook did not take the message"
    try:
        with (
            http.Session(use_environment=True) as session,
            Deadline(TIMEOUT_SECONDS) as deadline,
            session.open(deadline, "POST", url, json=payload) as reply,
        ):
            if 200 <= reply.status < 300:
                return
            status, said = reply.status, reply.explanation()
    except http.HttpError as error:
        unsent = isinstance(error, http.NotSent) or error.cause == "tls"
        raise (ProviderError if unsent else MaybeDelivered)(f"{refusal}: {urls.scrub(str(error), url)}.") from None
    hint = ", a redirect, which is not followed" if 300 <= status < 400 else ""
    raise _error_for(status)(f"{refusal}: {urls.scrub(said, url)}{hint}.")


def _error_for(status: int) -> type[ProviderError]:
    return MessageRejected if status in _BAD_MESSAGE else MaybeDelivered if status in _NO_VERDICT else ProviderError


def _notify(service: "apprise.NotifyBase", url: str, title: str, body: str, tone: Tone) -> None:
    import apprise

    reached: list[object] = []
    errors: list[BaseException] = []
    mark_delivered = service.mark_delivered

    def note_recipient(key: Any, per_message: bool = False) -> None:
        if not per_message:
            reached.append(key)
        mark_delivered(key, per_message)

    def note_error(*_: object) -> None:
        # A plug-in logs only "connection error", but does so while it handles the exception that says which.
        errors.extend(_chain(sys.exception()))

    service.mark_delivered = note_recipient  # type: ignore[method-assign]
    sender = apprise.Apprise(service, asset=service.asset)
    result = sender.notify(body, title, tone, "text", timeout=TIMEOUT_SECONDS, log_callback=note_error)
    if result:
        return
    logged = next((entry.message for entry in result.logs()), result.status.name.capitalize())
    said = urls.scrub(next(filter(None, map(_cause, errors)), logged), url)
    if reached:
        raise PartlyDelivered(clean(f"Only some of its recipients got the message: {said}", 500))
    kind = ProviderError
    if any(isinstance(error, smtplib.SMTPAuthenticationError) and error.smtp_code >= 500 for error in errors):
        kind = PasswordRefused
    elif status := re.search(r"error=(\d+)", logged):
        kind = _error_for(int(status[1]))
    elif not any(map(_shows_no_delivery, errors)):
        kind = MaybeDelivered
    raise kind(clean(f"The {service.service_name} service did not take the message: {said}", 500))


def _shows_no_delivery(error: BaseException) -> bool:
    no_connection = ConnectionRefusedError | socket.gaierror | ssl.SSLCertVerificationError | requests.ConnectTimeout
    return isinstance(error, no_connection | smtplib.SMTPResponseException | smtplib.SMTPRecipientsRefused)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _cause(error: BaseException) -> str:
    """Why a connection failed, in words that quote no part of the URL. Blank if this error does not tell."""
    match error:
        case ssl.SSLCertVerificationError():
            return f"its TLS certificate is not trusted: {error.verify_message}."
        case ssl.SSLError():
            return f"TLS failed ({error.reason}); check the URL's scheme and port."
        case smtplib.SMTPAuthenticationError():
            return f"it refused the user name and password (SMTP {error.smtp_code})."
        case socket.gaierror():
            return "its host name does not resolve."
        case TimeoutError():
            return "it did not answer in time."
        case OSError(strerror=str(reason)):
            return f"{reason.lower()}."
    return ""
