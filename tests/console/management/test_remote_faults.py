"""Between the laptop and the console, things go wrong. Nothing is done twice, and the message says what is known."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests
from django.utils import timezone

from console.accounts import tokens
from console.errors import Refused
from console.history.audit import SYSTEM
from console.management.remote import client, connection
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.silences import Silence
from console.models.tokens import IdempotentRequest, Token
from console.operations.timing import TIMING
from providers.net.tls import trust
from tests.fixtures.commands import serving

pytestmark = pytest.mark.slow
SILENCE = ("silence", "add", "--for", "1h", "--kind", "app_down", "--reason", "Sale.")
HTML = {"Content-Type": "text/html"}
JSON = {"Content-Type": "application/json"}


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        proxy = self.server
        proxy.seen.append(json.loads(body))
        fault = proxy.fault(len(proxy.seen))
        if fault == "drop the request":
            return
        if fault == "hang":
            time.sleep(0.6)
            return
        if isinstance(fault, tuple):
            status, headers, content = fault
        else:
            url = proxy.console + self.path.removeprefix(proxy.prefix)
            with requests.Session() as session:
                session.trust_env = False
                reply = session.post(url, body, headers=dict(self.headers), timeout=60, allow_redirects=False)
            status, headers, content = reply.status_code, reply.headers, reply.content
        if fault == "drop the reply":
            return
        self.send_response(status)
        for name in {"Content-Type", "Location", "Retry-After"} & set(headers):
            self.send_header(name, headers[name])
        self.end_headers()
        if fault == "cut the reply":
            content = content[: len(content) // 2]
        elif fault == "drop the last line":
            content = b"".join(content.splitlines(keepends=True)[:-1])
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(laptop, monkeypatch):
    """Stands between them. `fault(n)` says what befalls the nth request. The waits between tries take no time."""
    waited = []
    clock = SimpleNamespace(sleep=waited.append, monotonic=lambda: sum(waited) + 1)
    monkeypatch.setattr(connection, "time", clock)
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.console, server.prefix, server.seen, server.waited = laptop.url, "", [], waited
        server.fault = lambda number: None
        laptop.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def refusal(laptop, *arguments):
    with pytest.raises(Refused) as caught:
        laptop.run(*arguments)
    said = str(caught.value)
    assert said.isprintable()
    assert laptop.secret not in said
    return said


@pytest.mark.parametrize(
    "fault", ["drop the request", "drop the reply", "cut the reply", (502, HTML, b"<h1>")], ids=str
)
def test_with_every_other_request_failing_all_is_done_and_printed_once(site, laptop, proxy, capsys, fault):
    proxy.fault = lambda number: fault if number % 2 else None
    laptop.run(*SILENCE)
    laptop.run("sync")
    laptop.run("volume", "snapshot", "held", "--name", "nightly")
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), lines[-1][:5]) == (len(set(lines)), "Done.")
    assert (Silence.objects.count(), Operation.objects.count(), len(site.sent())) == (1, 1, 1)
    assert AuditEntry.objects.filter(actor="afar").count() == 3


@pytest.mark.parametrize("fault", ["cut the reply", "drop the last line"])
def test_a_list_that_was_cut_off_is_never_taken_for_whole(site, laptop, proxy, capsys, fault):
    proxy.fault = lambda number: fault
    assert "did not answer" in (said := refusal(laptop, "list", "servers", "--json"))
    assert "not known" not in said
    proxy.seen.clear()
    proxy.fault = lambda number: fault if number == 1 else None
    laptop.run("list", "servers", "--json")
    assert [row["name"] for row in json.loads(capsys.readouterr().out)] == ["a", "b", "c"]


def test_giving_up_on_a_lost_reply_says_that_the_outcome_is_not_known(laptop, proxy):
    proxy.fault = lambda number: "drop the reply"
    assert "Whether the command was carried out is not known. `moorage list audit" in refusal(laptop, *SILENCE)
    assert (Silence.objects.count(), len(proxy.seen) > 2) == (1, True)


def test_a_request_that_a_restart_cut_short_is_not_begun_again(laptop, proxy):
    def forget_the_reply(seconds):
        proxy.waited.append(seconds)
        IdempotentRequest.objects.update(status=None, reply=None)

    proxy.fault = lambda number: "drop the reply" if number == 1 else None
    connection.time.sleep = forget_the_reply
    said = refusal(laptop, *SILENCE)
    assert all(words in said for words in ("was stopped part way", "is not known"))
    assert Silence.objects.count() == 1


def test_a_database_that_fails_after_the_change_does_not_bring_a_second(laptop, proxy):
    failure = {"error": {"status": 503, "message": "The disk is full."}}
    proxy.fault = lambda number: (503, JSON, json.dumps(failure).encode()) if number in (1, 2) else None
    assert "The disk is full. Whether the command was carried out is not known" in refusal(laptop, *SILENCE)
    assert len(proxy.seen) == 1
    laptop.run("list", "silences")
    assert len(proxy.seen) == 3


def test_following_rides_out_an_outage_and_after_a_long_one_says_how_to_go_on(site, laptop, proxy, capsys):
    proxy.fault = lambda number: (502, HTML, b"") if 2 <= number <= 4 else None
    laptop.run("volume", "attach", "free", "b")
    out, err = capsys.readouterr()
    assert "Done. Attached to b" in out
    assert err.count("\n") == err.count("Trying again for 5 s; nothing is done twice.") == 1

    proxy.seen.clear()
    proxy.fault = lambda number: "drop the request" if number > 1 else None
    said, pk = refusal(laptop, "volume", "detach", "held"), Operation.objects.latest("pk").pk
    assert said.endswith(f"is not known. Operation {pk} goes on. To follow it: `moorage operation follow {pk}`.")
    proxy.fault = lambda number: None
    laptop.run("operation", "follow", pk)
    assert "Done. Detached from a" in capsys.readouterr().out
    assert site.sent() == ["attach", "detach"]


def test_a_console_that_stops_listening_is_waited_for_only_once_the_command_has_begun(site, laptop, proxy):
    def stop(seconds):
        proxy.shutdown()
        proxy.socket.close()

    laptop.pause = stop
    said = refusal(laptop, "volume", "snapshot", "held", "--name", "nightly")
    assert said.endswith("cannot be reached: connection refused. The command went no further.")
    assert 2 < sum(proxy.waited) <= laptop.patience
    proxy.waited.clear()
    assert (refusal(laptop, *SILENCE), proxy.waited) == (f"{laptop.url} cannot be reached: connection refused.", [])


def test_a_console_that_hangs_is_given_up(laptop, proxy, monkeypatch):
    monkeypatch.setattr(connection, "_SILENCE", 0.2)
    proxy.fault, laptop.patience = lambda number: "hang", 0
    assert "did not answer: no answer within 0.2 s. Whether" in refusal(laptop, *SILENCE)


def test_ctrl_c_before_the_reply_says_that_the_outcome_is_not_known(laptop, proxy):
    def interrupt(seconds):
        raise KeyboardInterrupt

    proxy.fault, connection.time.sleep = lambda number: "drop the reply", interrupt
    assert refusal(laptop, *SILENCE).startswith("Whether the command was carried out is not known.")


def test_whatever_answers_instead_of_the_console_gets_one_clear_line(laptop, proxy):
    def moorages(status, message):
        return status, JSON, json.dumps({"error": {"status": status, "message": message}}).encode()

    for reply, words in [
        ((200, HTML, b"<html>It works!"), "does not seem to be a Moorage console: it answered HTTP 200"),
        ((200, JSON, b'{"ok": true}'), "does not seem to be a Moorage console"),
        ((200, JSON, b'{"ok": true}\n'), "does not seem to be a Moorage console"),
        ((200, JSON, b"[" * 100_000 + b"\n"), "does not seem to be a Moorage console"),
        ((404, HTML, b"Not found"), "does not seem to be a Moorage console: it answered HTTP 404"),
        ((401, JSON, b'{"error": "no"}'), "it answered HTTP 401, and not as Moorage's API does"),
        ((413, HTML, b""), "too large for a proxy"),
        ((502, HTML, b"<h1>Bad gateway</h1>\n"), "answered HTTP 502, as a proxy does when the console is down."),
        ((308, {"Location": "https://m.test/api/v1/commands/"}, b""), "redirects to https://m.test, and the token"),
        ((302, {"Location": "/sign-in?state=s3cret"}, b""), "redirects to /sign-in, and"),
        ((429, {"Retry-After": "45"}, b""), "(HTTP 429). Try again in 45 s."),
        (moorages(404, "Nothing is served at this path."), "runs a release that takes no commands"),
        (moorages(500, f"Bad header\nBearer {laptop.secret}"), "failed: Bad header Bearer ***"),
    ]:
        proxy.fault = lambda number, reply=reply: reply
        assert words in refusal(laptop, "list", "nodes")


def test_a_console_that_asks_for_a_short_wait_gets_it(laptop, proxy):
    proxy.fault = lambda number: (429, {"Retry-After": "3"}, b"") if number == 1 else None
    laptop.run(*SILENCE)
    assert (proxy.waited, Silence.objects.count()) == ([3], 1)


def test_a_console_cannot_steer_the_terminal(laptop, proxy, capsys, monkeypatch):
    steering = "\x1b]0;x\x07\r"
    turn = {"output": [[stream, steering] for stream in ("stdout", "stderr", "data")], "state": "s"}
    turns = [turn | {"question": {"prompt": steering}}, {"status": 0}]
    proxy.fault = lambda number: (200, JSON, json.dumps(turns[number - 1]).encode() + b"\n")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: print(prompt, end="") or "")
    laptop.run("list", "nodes")
    assert "".join(capsys.readouterr()) == r"\x1b]0;x\x07\r" * 4


def test_a_token_that_does_not_work_is_named_as_the_cause(laptop):
    Token.objects.update(expires_at=timezone.now())
    assert refusal(laptop, *SILENCE) == f"{laptop.url} does not take MOORAGE_TOKEN. The token has expired."
    tokens.revoke_token(laptop.token, SYSTEM)
    assert refusal(laptop, *SILENCE).endswith("The token was revoked.")
    laptop.secret = "moor_" + "0" * 48
    assert refusal(laptop, *SILENCE).endswith("The token is not known.")


@pytest.mark.parametrize(("protocol", "age"), [(0, "older"), (2, "newer")])
def test_a_client_that_the_console_cannot_serve_is_told_what_to_install(laptop, monkeypatch, protocol, age):
    monkeypatch.setattr(client, "PROTOCOL", protocol)
    assert refusal(laptop, *SILENCE).startswith(f"Your `moorage` is {age} than this console can serve. Install release")


def test_a_path_works_if_a_proxy_strips_it_and_is_otherwise_blamed(laptop, proxy):
    root = laptop.url
    for path in ("/nodes", "/api/v1"):
        laptop.url = root + path
        assert "try it without the path" in refusal(laptop, "list", "nodes")
    laptop.url, proxy.prefix = f"{root}/moorage", "/moorage"
    laptop.run(*SILENCE)
    assert Silence.objects.count() == 1


def test_a_private_ca_must_be_named(laptop, certificate, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login bo password not-the-token")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    laptop.url = laptop.url.replace("http:", "https:")
    assert "does it really speak https?" in refusal(laptop, *SILENCE)
    with serving(laptop.application, certificate.context) as laptop.url:
        assert refusal(laptop, *SILENCE).endswith("For a private CA, name its certificate in MOORAGE_CA_FILE.")
        laptop.tls = trust(certificate.pem)
        laptop.run(*SILENCE)
    assert Silence.objects.count() == 1
