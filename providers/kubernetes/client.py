"""Calls to one API server. The other modules here say what to ask; this one only carries it."""

import contextlib
import ssl
from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from providers.errors import ConfigError
from providers.kubernetes.connection import Connection
from providers.kubernetes.errors import KubernetesError, Unavailable, Uncertain, error_of
from providers.net.deadline import Deadline
from providers.net.http import HttpError, NotSent, Reply, Session
from providers.net.urls import origin

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"

_ERROR_LIMIT = 2**20
# An object in etcd is at most 1.5 MB, so a longer line is no event.
_LINE_LIMIT = 16 * 2**20

Query = Mapping[str, str | int]


class KubernetesClient:
    """Threads may share one: each call has a connection of its own. Every failure is a `KubernetesError`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: object = None,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float | None = None,
        limit: int | None = None,
    ) -> bytes:
        """The body of a 2xx reply. `body` is sent as it is if it is bytes, and otherwise as JSON.

        Names in `path` must already be quoted. `timeout` and `limit` replace the connection's.
        """
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        headers = {"Accept": accept} | ({} if data is None else {"Content-Type": content_type})
        with (
            Deadline(timeout or self.connection.timeout) as deadline,
            self._open(deadline, method, path, query, headers, data) as reply,
        ):
            return bytes(reply.body(limit or self.connection.body_limit))

    def stream(self, path: str, *, query: Query | None = None, read_timeout: float = 90) -> "Stream":
        """A watch, which connects when it is first read. It fails after `read_timeout` seconds of silence."""
        return Stream(self, path, query, read_timeout)

    @cached_property
    def _tls(self) -> ssl.SSLContext | None:
        return self.connection.tls_context() if self.connection.url.startswith("https:") else None

    @contextlib.contextmanager
    def _open(
        self,
        deadline: Deadline,
        method: str,
        path: str,
        query: Query | None,
        headers: dict[str, str],
        data: bytes | None = None,
    ) -> Iterator[Reply]:
        try:
            tls, login = self._tls, self.connection.authorization()
        except ConfigError as error:
            raise Unavailable(str(error)) from None
        url = self.connection.url.rstrip("/") + path
        headers = {"Accept-Encoding": "gzip", "User-Agent": "moorage", **headers, **login}
        try:
            with (
                Session(tls, server_name=self.connection.server_name) as session,
                session.open(deadline, method, url, params=query, headers=headers, data=data) as reply,
            ):
                if not 200 <= reply.status < 300:
                    raise _refusal(reply)
                yield reply
        except NotSent as error:
            raise Unavailable(f"cannot reach the API server at {origin(url)}: {error}") from None
        except HttpError as error:
            raise Uncertain(f"the API server at {origin(url)} failed: {error}") from None


class Stream:
    """One watch, to be read once. Reading ends quietly when the server ends it, or when any thread calls `stop`."""

    def __init__(self, client: KubernetesClient, path: str, query: Query | None, read_timeout: float) -> None:
        self._client, self._path, self._query, self._read_timeout = client, path, query, read_timeout
        self._deadline: Deadline | None = None
        self._stopped = False

    def __iter__(self) -> Iterator[bytes]:
        """Each event's line. Give the object of an ERROR event to `errors.error_of`."""
        for lines in self.batches():
            yield from lines

    def batches(self) -> Iterator[list[bytes]]:
        """The lines that arrived together. The first batch is empty, and says that the server accepted the watch."""
        try:
            with Deadline(self._client.connection.timeout) as self._deadline:
                if not self._stopped:
                    yield from self._read(self._deadline)
        except KubernetesError:
            if not self._stopped:
                raise

    def stop(self) -> None:
        self._stopped = True
        if self._deadline:
            self._deadline.restart(0)

    def _read(self, deadline: Deadline) -> Iterator[list[bytes]]:
        with self._client._open(deadline, "GET", self._path, self._query, {"Accept": JSON}) as reply:
            deadline.restart(self._read_timeout)
            yield []
            rest = b""
            try:
                for chunk in reply.chunks():
                    deadline.restart(self._read_timeout)
                    *lines, rest = (rest + chunk).split(b"\n")
                    if len(rest) > _LINE_LIMIT:
                        raise HttpError("an event is too large to be one")
                    if lines := [line for line in lines if line.strip()]:
                        yield lines
            except HttpError as error:
                if error.cause == "late":
                    raise HttpError(f"a watch was silent for {self._read_timeout:g} s") from None
                raise
            if rest.strip():
                raise HttpError("the reply was cut off")


def _refusal(reply: Reply) -> KubernetesError:
    try:
        body = bytes(reply.body(_ERROR_LIMIT))
    except HttpError:
        body = b""
    wait = reply.headers.get("Retry-After", "")
    return error_of(body, reply.status, retry_after=int(wait) if wait.isdecimal() and len(wait) < 6 else 0)
