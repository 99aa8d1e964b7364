"""HTTP for every client, with a limit on the whole exchange's time and on the body's size. It follows no redirect.

`exchange` makes one request, and takes nothing from the environment. A `Session` keeps its connections open, and can
take proxies and CAs from the environment.
"""

import contextlib
import http.client
import socket
import ssl
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import select_proxy

from providers.errors import ProviderError
from providers.net.deadline import Deadline
from providers.net.dns import resolve
from providers.net.hostnames import as_address
from providers.net.tcp import first_connection
from providers.text import clean

CHUNK = 256 * 1024
_FAILURES = (OSError, urllib3.exceptions.HTTPError, http.client.HTTPException)

Cause = Literal["malformed", "unresolved", "refused", "unanswered", "untrusted", "tls", "late", "too large", "broken"]


class HttpError(ProviderError):
    """An exchange failed. The text names no host; `cause` and `detail` are for a client that words it otherwise."""

    def __init__(self, message: str = "", cause: Cause = "broken", detail: str = "") -> None:
        super().__init__(message)
        self.cause, self.detail = cause, detail


class NotSent(HttpError):
    """No connection was made, so the request had no effect. After any other `HttpError` it may have had one."""


class Reply:
    def __init__(self, response: requests.Response, deadline: Deadline) -> None:
        self.status = response.status_code
        self.headers = response.headers
        self._response = response
        self._deadline = deadline

    def chunks(self) -> Iterator[bytes]:
        """The body, decompressed, as it arrives."""
        try:
            while chunk := self._response.raw.read1(CHUNK, decode_content=True):
                yield chunk
        except _FAILURES as error:
            if self._deadline.remaining:
                damaged = isinstance(error, urllib3.exceptions.DecodeError)
                raise HttpError("the reply's compression is damaged" if damaged else "the reply was cut off") from None
        if not self._deadline.remaining:
            raise HttpError(f"the reply did not finish within {self._deadline.seconds:g} s", "late")

    def body(self, limit: int) -> bytearray:
        """The whole body, which may be at most `limit` bytes after decompression."""
        body = bytearray()
        for chunk in self.chunks():
            body += chunk
            if len(body) > limit:
                raise HttpError(f"the reply is larger than the limit of {limit / 2**20:g} MB", "too large")
        return body

    def explanation(self) -> str:
        """The status, with the server's reason if the body is one: a short line of plain text."""
        try:
            text = clean(self.body(4096).decode(errors="replace"), 4096).strip()
        except ProviderError:
            text = ""
        plain = 0 < len(text) <= 300 and text[0] not in "<{[" and text.isprintable()
        return f"{text} (HTTP {self.status})" if plain else f"HTTP {self.status}"


@contextlib.contextmanager
def exchange(
    url: str,
    deadline: Deadline,
    *,
    headers: Mapping[str, str],
    tls: ssl.SSLContext | None = None,
    json: object = None,
    method: str = "",
) -> Iterator[Reply]:
    """Make one request on a connection of its own. With no `method` it is a GET, or a POST if there is `json`."""
    method = method or ("GET" if json is None else "POST")
    with Session(tls) as session:
        session.headers = requests.structures.CaseInsensitiveDict({"Accept-Encoding": "gzip"})
        with session.open(deadline, method, url, headers=headers, json=json) as reply:
            yield reply


class Session(requests.Session):
    """Makes requests through `open` or `fetch`, one at a time. Both take the arguments of `requests.request`.

    It trusts the CAs of `tls`, or else the system's. With `use_environment` it does as requests does: it obeys proxy
    variables, `.netrc` and `verify`, and trusts `REQUESTS_CA_BUNDLE` or the public CAs as well as those of `tls`.
    Without it, `server_name` is the name that the server's certificate must have in place of the URL's host.
    """

    def __init__(
        self, tls: ssl.SSLContext | None = None, *, use_environment: bool = False, server_name: str = ""
    ) -> None:
        super().__init__()
        self.trust_env = use_environment
        self._adapter = _Adapter(tls, use_environment, server_name)
        self.mount("http://", self._adapter)
        self.mount("https://", self._adapter)

    @contextlib.contextmanager
    def open(self, deadline: Deadline, method: str, url: str, *args: Any, **options: Any) -> Iterator[Reply]:
        """Send a request, and give the reply as soon as its headers have come."""
        options |= {"stream": True, "timeout": (max(deadline.remaining, 0.001), None)}
        with contextlib.ExitStack() as stack:
            self._adapter.begin(deadline, stack)
            try:
                response = stack.enter_context(super().request(method, url, *args, **options))
            except (*_FAILURES, ValueError) as error:
                raise _explain(error, deadline, self._adapter.connected) from None
            yield Reply(response, deadline)

    def fetch(self, seconds: float, limit: int, method: str, url: str, *args: Any, **options: Any) -> requests.Response:
        """Send a request and read all of its reply, within `seconds` and `limit` bytes."""
        with Deadline(seconds) as deadline, self.open(deadline, method, url, *args, **options) as reply:
            response = reply._response
            response._content = bytes(reply.body(limit))
            response._content_consumed = True  # type: ignore[attr-defined]
            return response

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Hide every redirect from requests, which reads one's body with no limit even when told not to follow it."""


def _explain(error: BaseException, deadline: Deadline, connected: bool) -> HttpError:
    late = f"no answer within {deadline.seconds:g} s"
    if isinstance(error, requests.ConnectTimeout):
        return NotSent(late, "unanswered")
    if not deadline.remaining:
        return HttpError(late, "late")
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return NotSent(
                f"its TLS certificate is not trusted: {cause.verify_message}", "untrusted", cause.verify_message
            )
        if isinstance(cause, ssl.SSLError):
            return HttpError(f"TLS failed ({cause.reason}); does it really speak https?", "tls")
        cause = cause.__cause__ or cause.__context__
    if not connected and isinstance(error, ValueError):  # its text may quote a header, and so a secret
        return NotSent("the request is malformed, so it was not sent", "malformed")
    if not connected and type(error) is OSError:  # requests cannot find its bundle of CAs
        return NotSent(str(error), "refused", str(error))
    return HttpError("it closed the connection, or does not speak HTTP")


def _connect(host: str, port: int, deadline: Deadline) -> socket.socket:
    addresses = [host] if as_address(host) else resolve([host], deadline.remaining).get(host)
    if not addresses:
        raise NotSent(f"the name {host} does not resolve", "unresolved")
    try:
        connection = first_connection(addresses, port, deadline)
    except OSError as error:
        if error.strerror:
            raise NotSent(error.strerror.lower(), "refused", error.strerror) from None
        raise NotSent(f"no answer within {deadline.seconds:g} s", "unanswered") from None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class _Adapter(HTTPAdapter):
    """Applies the TLS settings, and puts each request's connection, new or reused, under that request's deadline."""

    def __init__(self, tls: ssl.SSLContext | None, use_environment: bool, server_name: str) -> None:
        super().__init__()
        self._tls, self._use_environment, self._server_name = tls, use_environment, server_name

    def begin(self, deadline: Deadline, watches: contextlib.ExitStack) -> None:
        self._deadline, self._watches, self.connected = deadline, watches, False

    def cert_verify(self, *args: Any, **options: Any) -> None:
        if self._use_environment:  # this adds requests' own bundle of public CAs
            super().cert_verify(*args, **options)  # type: ignore[no-untyped-call]

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if self._use_environment:
            return host, {**pool, "ssl_context": self._tls} if verify and self._tls else pool
        if host["scheme"] == "https":
            self._tls = self._tls or ssl.create_default_context()
        return host, {"ssl_context": self._tls, "server_hostname": self._server_name or None}

    def get_connection_with_tls_context(self, request: Any, verify: Any, proxies: Any = None, cert: Any = None) -> Any:
        pool: Any = super().get_connection_with_tls_context(request, verify, proxies, cert)
        usual = type(pool).ConnectionCls

        def connect(connection: Any) -> socket.socket:
            if select_proxy(request.url, proxies):  # each kind of proxy has its own way
                return self._watch(usual._new_conn(connection))
            return self._watch(_connect(connection._dns_host.strip("[]"), connection.port, self._deadline))

        def send(connection: Any, *args: Any, **options: Any) -> None:
            if connection.sock and not self.connected:
                self._watch(connection.sock)
            usual.request(connection, *args, **options)

        if pool.ConnectionCls is usual:
            pool.ConnectionCls = type("Connection", (usual,), {"_new_conn": connect, "request": send})
        return pool

    def _watch(self, connection: socket.socket) -> socket.socket:
        self._watches.enter_context(self._deadline.watching(connection))
        self.connected = True
        return connection
