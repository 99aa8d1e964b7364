"""Reads an error reply: what the cloud said, and which kind of failure that is."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import requests

from providers.openstack import parse
from providers.openstack.errors import (
    Busy,
    CloudError,
    CloudRefused,
    NotFound,
    OutcomeUnknown,
    QuotaExceeded,
    RateLimited,
    TimedOut,
)

USUAL_WAIT = 30
LONGEST_WAIT = 24 * 3600


def request_id(reply: requests.Response) -> str:
    return parse.text(reply.headers.get("x-openstack-request-id") or reply.headers.get("x-compute-request-id"), 64)


def error_for(reply: requests.Response, service: str, secrets: Iterable[str]) -> CloudError:
    status, (name, fault) = reply.status_code, _fault(reply)
    said = _explanation(fault)
    for secret in filter(None, secrets):  # a validation error may quote the request
        said = said.replace(secret, "***")
    said = " ".join(said.split())[:500]
    message = f"{service} answered {status}" + (f": {said}" if said else "")
    details = status, request_id(reply)
    # Nova answers 500, naming MessagingTimeout, when nova-compute does not answer it.
    if status in (408, 504) or (status >= 500 and re.search("time(d )?out", said, re.IGNORECASE)):
        return TimedOut(message, *details)
    if status == 501:  # "not implemented": as when an Octavia driver turns a member down
        return CloudRefused(message, *details)
    if status >= 500:
        return OutcomeUnknown(message, *details)
    if status == 303:  # "see other" follows a write that was carried out
        return OutcomeUnknown(f"{message}, a redirect", *details)
    if status < 400:
        return CloudRefused(f"{message}, a redirect, which is not followed since it would carry credentials", *details)
    wait = _wait(reply, fault) if status in (413, 429) else None
    if status == 429 and re.search("snapshot ?quota", said, re.IGNORECASE):  # Rackspace's cap for each volume
        return QuotaExceeded(message, *details)
    if wait or status == 429:
        wait = wait or USUAL_WAIT
        return RateLimited(f"{service} is limiting our rate, and asks us to wait {wait:.0f} s", *details, wait)
    if status == 413 or (status == 403 and "quota" in said.lower()):
        return QuotaExceeded(message, *details)
    if status in (409, 422) and "immutable" in said:
        return Busy(message, *details)
    # Nova and Cinder say itemNotFound, Octavia has a faultstring, and Rackspace's balancers a flat fault.
    if status == 404 and (name == "itemNotFound" or "faultstring" in fault or (not name and fault.get("code") == 404)):
        return NotFound(message, *details)
    return CloudRefused(message, *details)


def _fault(reply: requests.Response) -> tuple[str, parse.Json]:
    """The fault's name, if it is wrapped in one, and its fields."""
    try:
        body = parse.mapping(reply.json())
    except (ValueError, RecursionError):
        return "", {}
    if "message" in body or "faultstring" in body:
        return "", body
    return next(((name, fault) for name, fault in body.items() if isinstance(fault, dict)), ("", {}))


def _explanation(fault: parse.Json) -> str:
    """What a fault says. Rackspace's balancers say only "Validation Failure", and list the reasons apart."""
    said = parse.text(fault.get("message") or fault.get("faultstring"), 100_000)
    listed = parse.mapping(fault.get("validationErrors")).get("messages")
    reasons = [parse.text(reason, 100_000) for reason in listed[:10]] if isinstance(listed, list) else []
    return ": ".join(filter(None, (said, "; ".join(filter(None, reasons)))))


def _wait(reply: requests.Response, fault: parse.Json) -> float | None:
    """The seconds that a reply asks us to wait, or None. That tells a rate limit from a quota, as both are 413."""
    now = _time(reply.headers.get("Date", "")) or datetime.now(UTC)
    for value in map(parse.text, (reply.headers.get("Retry-After"), fault.get("retryAfter"), fault.get("retryAt"))):
        if value.isdigit():
            if seconds := parse.number(value):
                return min(seconds, LONGEST_WAIT)
        elif time := _time(value):
            return min(max((time - now).total_seconds(), 1), LONGEST_WAIT)
    return None


def _time(value: str) -> datetime | None:
    try:
        return parse.moment(parsedate_to_datetime(value).isoformat())
    except ValueError:
        return parse.moment(value)
