"""How the client meets a cloud that is slow, broken, limited or oddly set up."""

import contextlib
import itertools
import socket
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from providers.clouds import connect
from providers.formats.cloud_files import read_cloud_text
from providers.openstack import catalog, parse
from providers.openstack.errors import (
    CloudRefused,
    LoginRefused,
    NotFound,
    OutcomeUnknown,
    QuotaExceeded,
    RateLimited,
    TimedOut,
    Unreachable,
)
from providers.openstack.settings import CloudSettings
from providers.rackspace.client import RackspaceClient
from providers.simulator.cloud import SimulatedCloud
from providers.simulator.server import Fault, Reply, json_reply
from tests.waiting import free_port


def client_of(cloud, options=None, **changes):
    return connect(replace(read_cloud_text(cloud.clouds_yaml()).settings, **changes), **(options or {}))


def sent(cloud, method, ending):
    return [request for request in cloud.http.requests if request.method == method and request.path.endswith(ending)]


def test_every_page_is_read_when_the_cloud_caps_them(simulated_cloud):
    simulated_cloud.populate(servers=11, volumes=10)
    simulated_cloud.page_size = 5
    client = client_of(simulated_cloud)
    assert {server.server_id for server in client.list_servers()} == simulated_cloud.servers.keys()
    assert {volume.volume_id for volume in client.list_volumes()} == simulated_cloud.volumes.keys()


def test_a_listing_starts_again_if_its_marker_is_deleted(simulated_openstack):
    simulated_openstack.populate(servers=0, volumes=7)
    simulated_openstack.page_size = 5
    gone = json_reply({"itemNotFound": {"code": 404, "message": "marker not found"}}, 404)
    simulated_openstack.http.faults.append(Fault("volumes/detail", reply=gone, skip=1, times=1))
    assert len(client_of(simulated_openstack).list_volumes()) == 7


@pytest.mark.parametrize("reply", [Reply(503), Reply(200, b"<html>"), json_reply({}), Reply(200, b"[" * 100_000)])
def test_a_bad_page_fails_the_whole_listing(simulated_openstack, reply):
    simulated_openstack.populate(servers=7, volumes=0)
    simulated_openstack.page_size = 5
    simulated_openstack.http.faults.append(Fault("servers/detail", reply=reply, skip=1))
    with pytest.raises(OutcomeUnknown):
        client_of(simulated_openstack).list_servers()


@pytest.mark.parametrize("reply", [Reply(404, b"<h1>Not Found</h1>"), json_reply({"message": "no Route matched"}, 404)])
def test_a_proxys_404_does_not_say_that_a_server_is_gone(simulated_openstack, reply):
    simulated_openstack.http.faults.append(Fault("/servers/", reply=reply))
    with pytest.raises(CloudRefused) as refusal:
        client_of(simulated_openstack).get_server("any")
    assert not isinstance(refusal.value, NotFound)


@pytest.mark.parametrize(
    "trouble", [{"lose_reply": True}, {"reply": Reply(503)}, {"delay": 3}, {"reply": Reply(202, b"cut")}], ids=str
)
def test_a_write_with_no_clear_answer_is_sent_once(simulated_openstack, trouble):
    client = client_of(simulated_openstack, {"timeout": 1 if "delay" in trouble else 30})
    simulated_openstack.http.faults.append(Fault("POST .*/volumes", **trouble))
    with pytest.raises(OutcomeUnknown):
        client.create_volume("once", 75)
    assert len(sent(simulated_openstack, "POST", "/volumes")) == 1


@pytest.mark.parametrize("where", ["POST /identity", "GET /compute/v2.1/$"])
@pytest.mark.parametrize("trouble", [{"lose_reply": True}, {"reply": Reply(500)}], ids=str)
def test_trouble_before_a_write_means_that_it_was_not_sent(simulated_openstack, where, trouble):
    simulated_openstack.http.faults.append(Fault(where, **trouble))
    with pytest.raises(Unreachable):
        client_of(simulated_openstack).attach("server", "volume")
    assert not sent(simulated_openstack, "POST", "attachments")


def test_a_closed_port_is_named():
    port = free_port()
    with pytest.raises(Unreachable, match=f"cannot connect to 127.0.0.1:{port}: Connection refused"):
        connect(CloudSettings(f"http://127.0.0.1:{port}/v3", username="u", password="p")).list_servers()


@pytest.mark.slow
def test_a_reply_that_trickles_for_ever_ends_at_the_deadline(simulated_openstack):
    drip = (time.sleep(0.05) or b" " for _ in itertools.count())
    simulated_openstack.http.faults.append(Fault("servers/detail", reply=Reply(200, drip)))
    client = client_of(simulated_openstack, {"total_timeout": 1.5})
    with pytest.raises(TimedOut, match="did not answer within"):
        client.list_servers()
    with pytest.raises(Unreachable, match="time allowed ran out"):
        client.list_volumes()


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"])
def test_so_do_headers_and_chunk_sizes_that_trickle(start):
    def trickle():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            for _ in range(100):
                connection.sendall(b"0")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v3"
        client = connect(CloudSettings(url, username="u", password="p"), timeout=0.3)
        with pytest.raises(Unreachable, match="did not answer within"):
            client.list_servers()


def test_a_token_is_reused_renewed_and_dropped_with_its_settings(simulated_cloud):
    saved = [""]

    def one_job(**changes):
        client_of(simulated_cloud, {"state": saved[-1], "save_state": saved.append}, **changes).list_servers()
        return simulated_cloud.logins

    assert (one_job(), one_job()) == (1, 1)
    simulated_cloud.revoke_tokens()
    assert (one_job(), one_job()) == (2, 2)
    assert one_job(region="") == 3
    assert {simulated_cloud.password in state or simulated_cloud.api_key in state for state in saved} == {False}


def test_a_short_lived_token_costs_one_login_for_each_job(simulated_cloud):
    simulated_cloud.token_seconds = 100
    client = client_of(simulated_cloud)
    assert (client.list_servers(), client.list_volumes(), simulated_cloud.logins) == ([], [], 1)


def test_servers_are_listed_though_flavors_are_forbidden(simulated_rackspace):
    simulated_rackspace.add_server("one", flavor="small")
    simulated_rackspace.http.faults.append(Fault("/flavors", reply=Reply(403)))
    client = client_of(simulated_rackspace)
    assert client.with_flavors(client.list_servers())[0].flavor.flavor_id == "2"


def test_a_write_with_a_revoked_token_is_carried_out_once(simulated_cloud):
    client = client_of(simulated_cloud)
    client.list_volumes()
    simulated_cloud.revoke_tokens()
    client.create_volume("once", 75)
    assert len(simulated_cloud.volumes) == 1


@pytest.mark.parametrize(
    ("fault", "headers", "wait"),
    [
        ({}, {"Retry-After": "7"}, 7),
        ({}, {"Retry-After": "Tue, 01 Jan 2030 00:00:09 GMT"}, 9),
        ({"retryAfter": "2030-01-01T00:01:00Z"}, {}, 60),
        ({"retryAt": "2030-01-01T01:00:05+01:00"}, {}, 5),
        ({"retryAt": "2010-01-01T00:00:00Z"}, {}, 1),
        ({"retryAfter": "0"}, {"Retry-After": "0"}, None),
        ({}, {}, None),
    ],
)
def test_a_413_is_a_rate_limit_only_if_it_names_a_time(simulated_rackspace, time_machine, fault, headers, wait):
    time_machine.move_to(datetime(2030, 1, 1, tzinfo=UTC), tick=False)
    reply = json_reply({"overLimit": {"code": 413, "message": "Over", **fault}}, 413, headers)
    simulated_rackspace.http.faults.append(Fault("POST .*/volumes", reply=reply))
    with pytest.raises(RateLimited if wait else QuotaExceeded) as limit:
        client_of(simulated_rackspace, {"patience": 100}).create_volume("v", 75)
    assert getattr(limit.value, "retry_after", None) == wait


def test_a_patient_read_waits_as_told(simulated_rackspace):
    simulated_rackspace.add_server("one")
    simulated_rackspace.http.faults.append(Fault("/detail", reply=Reply(413, b"", {"Retry-After": "1"}), times=1))
    assert len(client_of(simulated_rackspace, {"patience": 5}).list_servers()) == 1


def test_nothing_redirects_a_call(simulated_openstack, simulated_rackspace, monkeypatch, tmp_path):
    elsewhere = simulated_rackspace
    (tmp_path / "clouds.yaml").write_text(elsewhere.clouds_yaml())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OS_CLOUD", "simulated")
    for name in ("OS_AUTH_URL", "OS_COMPUTE_ENDPOINT_OVERRIDE", "OS_BLOCK_STORAGE_ENDPOINT_OVERRIDE"):
        monkeypatch.setenv(name, elsewhere.url)
    client = client_of(simulated_openstack)
    assert client.list_servers() == client.list_volumes() == []
    simulated_openstack.http.faults.append(Fault("", reply=Reply(307, b"", {"Location": elsewhere.url})))
    with pytest.raises(CloudRefused):
        client.list_servers()
    for auth_url in (simulated_openstack.auth_url, f"{simulated_openstack.url}/identity"):
        with pytest.raises(CloudRefused):
            client_of(simulated_openstack, auth_url=auth_url).list_servers()
    assert not elsewhere.http.requests


def test_a_secret_that_the_cloud_quotes_is_masked(simulated_openstack):
    quoting = json_reply({"error": {"message": f"Invalid input: {simulated_openstack.password}"}}, 400)
    simulated_openstack.http.faults.append(Fault("POST /identity", reply=quoting))
    with pytest.raises(LoginRefused, match=r"Invalid input: \*\*\*$"):
        client_of(simulated_openstack).list_servers()


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"{}", b'{"token": 1, "access": {"token": {}}}'])
def test_something_that_is_not_an_identity_service(simulated_cloud, body):
    simulated_cloud.http.faults.append(Fault("POST /identity", reply=Reply(200, body)))
    with pytest.raises(LoginRefused, match="does not answer like an identity service"):
        client_of(simulated_cloud).list_servers()


def test_a_password_and_an_auth_url_without_a_version(simulated_cloud):
    login = {"auth_url": f"{simulated_cloud.url}/identity", "password": simulated_cloud.password, "api_key": ""}
    client = client_of(simulated_cloud, **login)
    assert (client.dialect, client.list_volumes()) == (simulated_cloud.dialect, [])


def test_an_old_nova_is_asked_for_no_more_than_it_has(simulated_openstack):
    simulated_openstack.max_compute_version = (2, 20)
    simulated_openstack.add_server("one", flavor="small")
    client = client_of(simulated_openstack)
    assert client.with_flavors(client.list_servers())[0].flavor.mem == 4096


def test_a_custom_ca(certificate):
    with SimulatedCloud(tls=certificate.context) as cloud:
        with pytest.raises(Unreachable, match="is not trusted"):
            client_of(cloud).list_servers()
        assert client_of(cloud, ca_certificate=certificate.pem).list_servers() == []


def test_the_right_compute_service_is_taken_from_a_legacy_catalog():
    def service(name, **endpoint):
        return {"type": "compute", "name": name, "endpoints": [endpoint]}

    offered = catalog.endpoints(
        [
            service("cloudServers", publicURL="https://first.test/v1.0/1"),
            service("cloudServersPreprod", region="LON", publicURL="https://preview.test/v2/1"),
            service("cloudServersOpenStack", region="LON", publicURL="https://lon.test/v2/1"),
            service("cloudServersOpenStack", region="SYD", publicURL="https://syd.test/v2/1"),
        ],
        "public",
    )
    compute = RackspaceClient.compute
    assert catalog.choose_url(offered, compute, catalog.choose_region(offered, compute, "lon", "SYD")).count("lon")
    assert catalog.choose_region(offered, compute, "", "SYD") == "SYD"
    with pytest.raises(CloudRefused, match="one must be chosen: LON, SYD"):
        catalog.choose_region(offered, compute, "", "")


@pytest.mark.parametrize(
    ("networks", "access", "address"),
    [
        ({"public": ["2001:DB8::1", "192.0.2.1"]}, "", "192.0.2.1"),
        ({"public": ["192.0.2.1"], "own": ["192.168.0.1"], "private": ["fd00::1", "10.0.0.1"]}, "", "10.0.0.1"),
        ({"public": ["192.0.2.1"], "own": ["192.168.0.1"]}, "", "192.168.0.1"),
        ({"public": ["192.0.2.1"]}, "192.0.2.9", "192.0.2.1"),
        ({"public": ["2001:0DB8::1", "nonsense"]}, "", "2001:db8::1"),
        ({}, "192.0.2.9", "192.0.2.9"),
        ({}, "", ""),
    ],
)
def test_a_servers_address(networks, access, address):
    addresses = {name: [{"addr": each} for each in listed] for name, listed in networks.items()}
    assert parse.server({"id": 1, "name": "a", "addresses": addresses, "accessIPv4": access}).address == address


@pytest.mark.parametrize("odd", [None, 7, -1.5, True, "x\0\ud800" * 200, [], [None, {}], {"a": [1]}], ids=type)
def test_odd_fields_never_cost_a_record(odd):
    keys = "name status addresses flavor metadata created fault size attachments created_at bootable volume_type"
    raw = dict.fromkeys(keys.split(), odd) | {"id": "a"}
    for record in (parse.server(raw), parse.volume(raw)):
        assert len(record.name.encode()) < 1000
        assert "\0" not in record.name


@pytest.mark.real
def test_rackspaces_own_mock(rackspace_lab):
    settings = read_cloud_text(rackspace_lab.cloud_conf.read_text()).settings
    with connect(settings) as client:
        servers = client.with_flavors(client.list_servers())
        assert {"ACTIVE", "BUILD", "ERROR"} <= {server.status for server in servers}
        assert all(server.flavor.mem and server.address.startswith("10.") for server in servers)
        assert client.get_server("no-such-server") is None
    with pytest.raises(LoginRefused, match="Unable to authenticate"):
        connect(replace(settings, username=rackspace_lab.rejected_username)).list_servers()
