"""Sends one request of a command to the console, again and again under one key until it is answered."""

import contextlib
import json
import ssl
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal

import msgspec

from console import VERSION
from console.config.remote import Console
from console.errors import Forbidden, Refused
from console.management.remote.protocol import PATH, Turn
from providers.net.deadline import Deadline
from providers.net.http import HttpError, NotSent, Reply, Session
from providers.text import clean

# Seconds. A command may work out a large plan before it says anything; a look at an operation is quick.
_SILENCE, _SILENCE_OF_A_LOOK, _LONGEST_REPLY = 120, 15, 1800
_FIRST_PATIENCE, _FIRST_PAUSE, _LONGEST_PAUSE = 20, 0.25, 3.0
_MOST_BYTES, _LONGEST_LINE, _IN_MEMORY = 4 * 2**30, 64 * 2**20, 2**20


class Unanswered(Refused):
    """A request got no answer from the command itself."""


@dataclass
class _Failure(Exception):
    why: str
    retry: Literal["always", "if harmless", "once begun", "never"] = "always"
    may_have_acted: bool = True
    after: float = 0


class Connection:
    def __init__(self, console: Console, warn: Callable[[str], None]) -> None:
        self._console, self._warn = console, warn
        self._has_answered = False
        self.in_doubt = False
        """Whether the current request may have changed something, with no word back."""
        # A proxy from the environment would see the token, but for TLS.
        is_secure = console.url.startswith("https:")
        tls = console.tls or (ssl.create_default_context() if is_secure else None)
        self._session = Session(tls, use_environment=is_secure)

    def close(self) -> None:
        self._session.close()

    def send(self, body: dict[str, Any], is_harmless: bool, is_quick: bool) -> Iterator[Turn]:
        """The lines of the reply. It is read whole first, into a file if long, so a retry prints nothing twice."""
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            self._insist(partial(self._fetch, body, uuid.uuid4().hex, is_quick, spool), is_harmless)
            self._has_answered = True
            spool.seek(0)
            yield from map(self._turn, spool)
        self.in_doubt = False

    def _insist(self, fetch: Callable[[], None], is_harmless: bool) -> None:
        patience = self._console.patience if self._has_answered else min(self._console.patience, _FIRST_PATIENCE)
        give_up_at, pause = None, _FIRST_PAUSE
        while True:
            was_in_doubt, self.in_doubt = self.in_doubt, not is_harmless
            try:
                fetch()
                return
            except Refused:
                self.in_doubt = was_in_doubt
                raise
            except _Failure as error:
                failure = error
            if not failure.may_have_acted:
                self.in_doubt = was_in_doubt
            is_first, give_up_at = give_up_at is None, give_up_at or time.monotonic() + patience
            wait, pause = failure.after or pause, min(2 * pause, _LONGEST_PAUSE)
            may_retry = {
                "always": True,
                "if harmless": is_harmless,
                # Or else the address is most likely wrong, and nothing is at stake yet.
                "once begun": self._has_answered or not is_first,
                "never": False,
            }[failure.retry]
            if not may_retry or time.monotonic() + wait > give_up_at:
                raise Unanswered(failure.why)
            if is_first and self._has_answered:
                self._warn(f"{failure.why} Trying again for {patience} s; nothing is done twice.")
            time.sleep(wait)

    def _fetch(self, body: dict[str, Any], key: str, is_quick: bool, spool: IO[bytes]) -> None:
        url, began, silence = self._console.url, time.monotonic(), _SILENCE_OF_A_LOOK if is_quick else _SILENCE
        spool.seek(0)
        spool.truncate()
        headers = {"Idempotency-Key": key, "User-Agent": f"moorage/{VERSION}", "Accept": "application/json"}
        try:
            with (
                Deadline(silence) as deadline,
                self._session.open(
                    deadline, "POST", f"{url}/{PATH}", headers=headers, json=body, auth=self._authorize
                ) as reply,
            ):
                if reply.status != 200 or "json" not in reply.headers.get("Content-Type", ""):
                    raise self._failure(reply)
                last, rest, is_streamed = b"", b"", "ndjson" in reply.headers["Content-Type"]
                for chunk in reply.chunks():
                    spool.write(chunk)
                    *lines, rest = (rest + chunk).split(b"\n")
                    last = lines[-1] if lines else last
                    if len(rest) > _LONGEST_LINE or spool.tell() > _MOST_BYTES:
                        raise _Failure(f"The reply of {url} is too large.", "never")
                    deadline.restart(min(silence, max(began + _LONGEST_REPLY - time.monotonic(), 0.001)))
        except NotSent as error:
            hint = " For a private CA, name its certificate in MOORAGE_CA_FILE." * (error.cause == "untrusted")
            why = f"{url} cannot be reached: {str(error).rstrip('.')}.{hint}"
            raise _Failure(why, "once begun", may_have_acted=False) from None
        except HttpError as error:
            if error.cause == "tls" and not self._has_answered:
                is_plain = "WRONG_VERSION" in str(error) or "RECORD_LAYER" in str(error)
                raise _Failure(f"{url} cannot be reached: {error}", "once begun", not is_plain) from None
            raise _Failure(f"{url} did not answer: {error}.") from None
        if is_streamed or (not last and not _is_json(rest)):
            if rest or not last or not self._turn(last).is_last:
                raise _Failure(f"{url} did not answer: the reply was cut off.")
        elif not self._turn(last or rest).is_last:
            raise Refused(self._no_moorage("it answered with other JSON"))

    def _authorize(self, request: Any) -> Any:
        """As a function, since a login in `.netrc` would replace a plain header."""
        request.headers["Authorization"] = f"Bearer {self._console.token}"
        return request

    def _turn(self, line: bytes) -> Turn:
        try:
            return msgspec.convert(json.loads(line), Turn)
        except (ValueError, RecursionError, msgspec.ValidationError):
            raise Refused(self._no_moorage("its answer cannot be read")) from None

    def _failure(self, reply: Reply) -> Exception:
        url, status, message = self._console.url, reply.status, _message(reply)
        if status == 429:
            after = reply.headers.get("Retry-After", "")
            seconds = int(after) if after.isascii() and after.isdecimal() and len(after) < 9 else 0
            hint = f" Try again in {seconds} s." if seconds else ""
            why = f"{url} takes no more requests for now (HTTP 429). {message}".strip() + hint
            return _Failure(why, may_have_acted=False, after=seconds)
        if 300 <= status < 400:
            target = clean(reply.headers.get("Location", "nowhere"), 200).partition("?")[0].removesuffix(f"/{PATH}")
            return Refused(
                f"{url} redirects to {target}, and the token is sent to no other address. "
                "Set MOORAGE_URL to the console's own address, with no sign-in page in front of /api/."
            )
        if not message:
            if status >= 500:
                return _Failure(f"{url} answered HTTP {status}, as a proxy does when the console is down.")
            if status == 413:
                return Refused(f"The request is too large for a proxy in front of {url} (HTTP 413).")
            return Refused(self._no_moorage(f"it answered HTTP {status}, and not as Moorage's API does"))
        if status == 409:  # the command's own conflicts come in a turn
            return _Failure(f"{url} has the request, and is still working on it or was stopped part way.")
        if status == 503:
            # Its database failed, perhaps half way, and the key is free again.
            return _Failure(f"{url} is out of order: {message}", "if harmless")
        if status >= 500:
            return _Failure(f"{url} failed: {message}", "never")
        if status == 401:
            return Refused(f"{url} does not take MOORAGE_TOKEN. {message}")
        if status == 404 and message.startswith("Nothing is served"):
            old = f"{url} runs a release that takes no commands from another machine. Upgrade it to {VERSION}."
            return Refused(self._no_moorage("it has no such path") if self._console.has_path else old)
        return Forbidden(message) if status == 403 else Refused(message)

    def _no_moorage(self, why: str) -> str:
        hint = " MOORAGE_URL is the console's front page: try it without the path." * self._console.has_path
        return f"{self._console.url} does not seem to be a Moorage console: {why}.{hint or ' Check MOORAGE_URL.'}"


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _message(reply: Reply) -> str:
    """The message of an error in the API's shape, or "" for any other reply."""
    with contextlib.suppress(HttpError, ValueError, RecursionError, LookupError, TypeError):
        error = json.loads(reply.body(2**16))["error"]
        if error["status"] == reply.status and isinstance(error["message"], str):
            return " ".join(error["message"].split())
    return ""
