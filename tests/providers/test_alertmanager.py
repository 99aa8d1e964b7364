import base64
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers import alertmanager, notify
from providers.errors import ConfigError, ProviderError
from providers.simulator.server import Fault, Reply, Server
from tests.waiting import dropping_packets, free_port

NOW = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


def alert(name="a", text=""):
    return alertmanager.Alert({"alertname": name}, {"summary": text}, NOW, NOW + timedelta(hours=1))


@pytest.fixture
def server():
    with Server(lambda request: Reply()) as running:
        yield running


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("alertmanager://am.test:9094", "http://am.test:9094"),
        ("Alertmanager://AM.test/", "http://am.test:9093"),
        ("alertmanagers://bo:p%40ss@am.test/am/", "https://am.test:443/am"),
        ("alertmanager://[::1]:9093/api/v2/alerts", "http://[::1]:9093"),
    ],
)
def test_a_url_names_one_address_with_no_login(url, address):
    assert (alertmanager.address_of(url), notify.service_name(url)) == (f"{address}/api/v2/alerts", "Alertmanager")


@pytest.mark.parametrize(
    "rest", ["", ":9093", "am:0", "am:port", "am:99999", "am?x=1", "am#x", "a m", "[::1", "bo:12/hunter2@am", "a\nm"]
)
def test_a_bad_url_is_refused_and_not_quoted(rest):
    with pytest.raises(ConfigError, match=r"^(Give alertmanager://HOST:PORT|The URL must be one line)") as refusal:
        notify.service_name(f"alertmanager://{rest}")
    assert "hunter2" not in str(refusal.value)


@given(st.text("am1.:/@[]%?# é", max_size=14))
def test_any_url_is_read_or_refused(rest):
    try:
        address = alertmanager.address_of(f"alertmanagers://{rest}")
    except ConfigError:
        return
    assert (address[:8], "@" in address, address[-14:]) == ("https://", False, "/api/v2/alerts")


def test_alerts_go_under_the_prefix_with_the_login(server):
    alertmanager.send(f"alertmanager://bo:p%C3%A4%2Fss@{server.address}/am", [alert(text="é")], 20)
    [request] = server.requests
    assert (request.method, request.path) == ("POST", "/am/api/v2/alerts")
    assert base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode() == "bo:pä/ss"
    times = {"startsAt": "2026-01-02T03:04:05Z", "endsAt": "2026-01-02T04:04:05Z"}
    assert request.json() == [{"labels": {"alertname": "a"}, "annotations": {"summary": "é"}, **times}]


def test_tls_is_verified(certificate, tmp_path, monkeypatch):
    with Server(lambda request: Reply(), tls=certificate.context) as server:
        with pytest.raises(ProviderError, match="certificate is not trusted"):
            alertmanager.send(f"alertmanagers://{server.address}", [alert()], 20)
        (bundle := tmp_path / "ca.pem").write_text(certificate.pem)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
        alertmanager.send(f"alertmanagers://{server.address}", [alert()], 20)
        assert len(server.requests) == 1


def test_many_alerts_fit_a_proxy_and_a_rejected_request_keeps_back_no_other(server):
    server.faults.append(Fault("POST", reply=Reply(400, b'"invalid label set"'), times=1))
    with pytest.raises(ProviderError, match=r"invalid label set.*HTTP 400"):
        alertmanager.send(f"alertmanager://{server.address}", [alert(str(n), "x" * 2000) for n in range(1000)], 20)
    assert [len(request.body) < 2**20 for request in server.requests] == [True] * 3
    names = [each["labels"]["alertname"] for request in server.requests for each in request.json()]
    assert names == [str(n) for n in range(1000)]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(401, b"hunter2 is wrong"), "(HTTP 401). Check the URL's user name and password."),
        (Reply(404, b"<html>"), "HTTP 404. Check the URL's port and path prefix."),
        (Reply(302, headers={"Location": "/login"}), "HTTP 302. A redirect is not followed."),
        (Reply(503), "HTTP 503."),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(server, reply, said):
    server.faults.append(Fault("POST", reply=reply))
    with pytest.raises(ProviderError) as refusal:
        alertmanager.send(f"alertmanager://bo:hunter2@{server.address}", [alert()], 20)
    assert (str(refusal.value).endswith(said), "hunter2" in str(refusal.value)) == (True, False)
    assert len(server.requests) == 1


def test_a_closed_port_and_a_silent_one_are_told_apart():
    with pytest.raises(ProviderError, match="connection refused"):
        alertmanager.send(f"alertmanager://127.0.0.1:{free_port()}", [alert()], 20)
    with dropping_packets() as port, pytest.raises(ProviderError, match=r"no answer within 0\.1 s"):
        alertmanager.send(f"alertmanager://127.0.0.1:{port}", [alert()], 0.1)
