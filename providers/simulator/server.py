"""The small HTTP server under every simulator, with injected faults."""

import json
import re
import socket
import socketserver
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

REMEMBERED_REQUESTS = 10_000


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes
    query_pairs: tuple[tuple[str, str], ...] = ()
    """The query with its repeated names."""

    def json(self) -> Any:
        return json.loads(self.body or b"null")


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes | Iterable[bytes] = b""
    """Anything but bytes is sent in chunks, as it is produced."""
    headers: Mapping[str, str] = field(default_factory=dict)


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply:
    body = json.dumps(value, separators=(",", ":")).encode()
    return Reply(status, body, {"Content-Type": "application/json", **(headers or {})})


@dataclass
class Fault:
    """Trouble for the requests whose "METHOD /path" matches a regular expression."""

    match: str
    delay: float = 0
    reply: Reply | None = None
    """Sent instead of handling the request."""
    lose_request: bool = False
    lose_reply: bool = False
    """Handle the request, then hang up."""
    skip: int = 0
    times: int | None = None
    hold_request: bool = False
    """Hang up, as if the request were lost, and keep it for `Server.deliver_held`."""


class Server:
    """Serves `answer` from threads until closed."""

    def __init__(
        self,
        answer: Callable[[Request], Reply],
        host: str = "127.0.0.1",
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.faults: list[Fault] = []
        self.requests: deque[Request] = deque(maxlen=REMEMBERED_REQUESTS)
        self.held: deque[Request] = deque()
        self.around: Callable[[Request, Callable[[Request], Reply]], Reply | None] | None = None
        """Is given each request and what would answer it, to watch or meddle. With None from it, we hang up."""
        self._answer = answer
        self._lock = threading.Lock()
        self._closed = False
        self._listener = _Listener((host, port), _Handler)
        self._listener.respond = self._respond
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.host, self.port = host, self._listener.server_address[1]
        self.address = f"{host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self._listener.serve_forever, args=(2,), daemon=True).start()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):  # wakes the listening thread, where the system allows it
            self._listener.socket.shutdown(socket.SHUT_RDWR)
        self._listener.shutdown()
        self._listener.server_close()

    def deliver_held(self) -> None:
        """Handle the requests that were held up. Nobody hears the replies."""
        while self.held:
            self._answer(self.held.popleft())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _respond(self, request: Request) -> Reply | None:
        self.requests.append(request)
        fault = self._take_fault(request)
        time.sleep(fault.delay)
        if fault.hold_request:
            self.held.append(request)
            return None
        # A kept-alive connection outlives the listener, but a closed server must look dead.
        if fault.lose_request or self._closed:
            return None
        reply = fault.reply or (self.around(request, self._answer) if self.around else self._answer(request))
        return None if fault.lose_reply else reply

    def _take_fault(self, request: Request) -> Fault:
        with self._lock:
            for fault in self.faults:
                if fault.times == 0 or not re.search(fault.match, f"{request.method} {request.path}"):
                    continue
                if fault.skip:
                    fault.skip -= 1
                    continue
                if fault.times is not None:
                    fault.times -= 1
                return fault
        return Fault("")


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128
    respond: Callable[[Request], Reply | None]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        try:
            super().handle()
        except OSError:  # the client went away
            return

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        pairs = tuple(parse_qsl(url.query, keep_blank_values=True))
        reply = self.server.respond(Request(self.command, url.path, dict(pairs), self.headers, body, pairs))
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, reply.body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_: Any, **__: Any) -> None:
        """Requests are kept in `Server.requests` instead."""
