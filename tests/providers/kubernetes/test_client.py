import gzip
import socket
import ssl
import tempfile
import threading

import pytest

from providers.kubernetes import errors
from providers.kubernetes.client import MERGE_PATCH, KubernetesClient
from providers.kubernetes.connection import Connection
from providers.simulator.server import Fault, Reply, Server, json_reply


def client_of(server, **options):
    return KubernetesClient(Connection(server.url, **options))


@pytest.fixture
def server():
    with Server(lambda request: Reply(200, b"{}")) as running:
        yield running


def test_a_request_carries_its_token_and_body_and_nothing_from_the_environment(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client_of(server, token="t").request("PATCH", "/a", query={"n": 1}, body={"b": None}, content_type=MERGE_PATCH)
    client_of(server).request("GET", "/a")
    patch, get = server.requests
    assert (patch.headers["Authorization"], patch.headers["Content-Type"]) == ("Bearer t", MERGE_PATCH)
    assert (patch.query, patch.json(), get.headers["Authorization"]) == ({"n": "1"}, {"b": None}, None)


def test_a_token_file_is_read_at_each_use_and_never_quoted(server, tmp_path):
    client = client_of(server, token_file=str(path := tmp_path / "token"))
    for token in ("first", "second"):
        path.write_text(f"{token}\n")
        client.request("GET", "/")
    path.write_text("password = hunter2")
    with pytest.raises(errors.Unavailable, match="token file") as caught:
        client.request("GET", "/")
    assert "hunter2" not in str(caught.value)
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        *((401, errors.Unauthorized), (403, errors.Forbidden), (404, errors.Missing), (409, errors.Conflict)),
        *((410, errors.Expired), (429, errors.Throttled), (422, errors.Rejected), (302, errors.Rejected)),
        *((500, errors.Uncertain), (503, errors.Unavailable)),
    ],
)
def test_each_refusal_has_its_cause(server, status, kind):
    said = {"kind": "Status", "message": "no\nway", "details": {"causes": [{"reason": "Budget", "message": "needs 2"}]}}
    server.faults.append(Fault("", reply=json_reply(said, status, {"Retry-After": "7", "Location": "/elsewhere"})))
    with pytest.raises(errors.KubernetesError) as caught:
        client_of(server).request("POST", "/")
    error = caught.value
    assert (type(error), error.status, error.message, error.retry_after) == (kind, status, "no way", 7)
    assert (error.causes, len(server.requests)) == ((("Budget", "needs 2"),), 1)


@pytest.mark.parametrize("fault", [{"lose_reply": True}, {"reply": Reply(503, b"<html>a proxy")}])
def test_a_call_that_may_have_arrived_is_uncertain(server, fault):
    server.faults.append(Fault("", **fault))
    with pytest.raises(errors.Uncertain):
        client_of(server).request("POST", "/")


def test_a_call_that_was_never_sent_is_not():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(errors.Unavailable, match="connection refused"):
            KubernetesClient(Connection(f"http://127.0.0.1:{deaf.getsockname()[1]}")).request("POST", "/")


def test_the_size_limit_counts_what_gzip_unpacks(server):
    server.faults.append(Fault("", reply=Reply(200, gzip.compress(b" " * 5000), {"Content-Encoding": "gzip"})))
    assert len(client_of(server, body_limit=5000).request("GET", "/")) == 5000
    with pytest.raises(errors.Uncertain, match="larger than the limit"):
        client_of(server, body_limit=4999).request("GET", "/")


def test_a_client_certificate_logs_in_and_leaves_no_file(certificate, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.path)
    context.load_verify_locations(cadata=certificate.pem)
    context.verify_mode = ssl.CERT_REQUIRED
    login = {"client_certificate": certificate.pem, "client_key": certificate.key}
    with Server(lambda request: Reply(200, b"in"), tls=context) as server:
        with pytest.raises(errors.KubernetesError):
            client_of(server, ca_certificate=certificate.pem).request("GET", "/")
        assert client_of(server, ca_certificate=certificate.pem, **login).request("GET", "/") == b"in"
    assert list(tmp_path.iterdir()) == []


def test_the_server_name_replaces_the_host_in_the_check_of_the_certificate(certificate):
    with Server(lambda request: Reply(200, b"in"), "127.0.0.4", tls=certificate.context) as server:
        with pytest.raises(errors.Unavailable, match="mismatch"):
            client_of(server, ca_certificate=certificate.pem).request("GET", "/")
        assert client_of(server, ca_certificate=certificate.pem, server_name="127.0.0.2").request("GET", "/") == b"in"


def test_a_watch_gives_whole_lines_and_notices_a_cut(server):
    server.faults += [Fault("/whole", reply=Reply(200, [b"a", b"b\n\nc", b"\n"])), Fault("", reply=Reply(200, [b"a"]))]
    assert list(client_of(server).stream("/whole")) == [b"ab", b"c"]
    with pytest.raises(errors.Uncertain, match="cut off"):
        list(client_of(server).stream("/cut"))


def test_a_silent_watch_fails_unless_it_is_stopped():
    over = threading.Event()

    def lines():
        yield b"one\n"
        over.wait(60)

    with Server(lambda request: Reply(200, lines())) as server:
        with pytest.raises(errors.Uncertain, match=r"silent for 0\.05 s"):
            list(client_of(server).stream("/", read_timeout=0.05))
        stream = client_of(server).stream("/", read_timeout=50)
        assert next(reading := iter(stream)) == b"one"
        threading.Thread(target=stream.stop).start()
        assert list(reading) == []
        over.set()
