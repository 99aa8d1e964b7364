import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.kinds.clouds import SERVERS, VOLUMES
from console.mirror.cloud import absences, poll, store_server, store_volume
from console.models.clouds import Attachment, Server, Volume
from console.models.findings import Finding
from console.models.history import AuditEntry, Event
from console.refresh.runner import sync_now
from console.sources.clouds.setup import confirm_disappearance, edit_cloud
from providers.simulator.server import Fault, Reply
from tests.waiting import until


def sync(cloud):
    run = sync_now(cloud)
    cloud.refresh_from_db()
    return run


def live(model):
    return model.objects.filter(gone_at=None).count()


def look_ups(remote):
    return [r for r in remote.http.requests if re.search(r"/(servers|volumes)/[0-9a-f-]{36}$", r.path)]


@pytest.fixture
def remote(simulated_openstack):
    simulated_openstack.populate(servers=8, volumes=8)
    return simulated_openstack


@pytest.fixture
def cloud(remote, store_cloud):
    stored = store_cloud(remote)
    assert sync(stored).counts == {"servers added": 8, "volumes added": 8}
    return stored


def test_servers_and_volumes_arrive_joined(simulated_cloud, store_cloud):
    server = simulated_cloud.add_server("Web-1", "10.0.0.1", "203.0.113.1", status="SHUTOFF", flavor="small")
    volume = simulated_cloud.add_volume("data", 100, attached_to=server)
    cloud = store_cloud(simulated_cloud, region=simulated_cloud.region.lower())
    assert sync(cloud).error == ""
    assert SERVERS.represent(Server.objects.get()).items() >= {
        ("name", "Web-1"),
        ("status", "SHUTOFF"),
        ("address", "10.0.0.1"),
        ("public_address", "203.0.113.1"),
        ("region", simulated_cloud.region),
        ("flavor", "small"),
        ("mem", 4096),
    }
    device = volume.attachments[server.id]
    assert VOLUMES.represent(Volume.objects.get())["attachments"] == [{"server_id": server.id, "device": device}]
    assert Attachment.objects.get().server.name == "Web-1"
    assert (cloud.dialect, "SATA" in cloud.volume_types) == (simulated_cloud.dialect, True)


def test_an_unchanged_cloud_costs_no_write_and_no_login(cloud, remote):
    with CaptureQueriesContext(connection) as queries:
        assert sync(cloud).counts == {}
    inventory = r'(INSERT INTO|UPDATE|DELETE FROM) "?console_(server|volume|attachment|event)\b'
    assert [query["sql"] for query in queries if re.search(inventory, query["sql"])] == []
    assert remote.logins == 1


def test_the_number_of_queries_does_not_follow_the_number_of_changes(cloud, remote):
    def queries_to_rename(count):
        for server in list(remote.servers.values())[:count]:
            server.name += "x"
        with CaptureQueriesContext(connection) as queries:
            assert sync(cloud).counts == {"servers changed": count}
        return len(queries)

    assert queries_to_rename(1) == queries_to_rename(8)


def test_a_move_is_one_event_of_the_volume(cloud, remote):
    volume, (source, target, *_) = next(iter(remote.volumes.values())), remote.servers.values()
    remote.disconnect(volume, source)
    remote.connect(volume, target)
    run = sync(cloud)
    assert list(Event.objects.get(sync_run_id=run.pk, kind="volumes").changes) == ["attached_to"]
    assert Attachment.objects.get(volume__volume_id=volume.id).server.name == target.name


def test_a_volume_seen_before_its_server_is_linked_later(cloud, remote):
    server = remote.add_server("late", "10.0.0.9")
    remote.add_volume("early", attached_to=server)
    del remote.servers[server.id]
    sync(cloud)
    remote.servers[server.id] = server
    sync(cloud)
    assert Attachment.objects.get(volume__name="early").server.name == "late"


def test_what_gives_404_is_gone_and_keeps_its_links(cloud, remote):
    remote.remove_volume(next(iter(remote.volumes.values())))
    remote.remove_server(list(remote.servers.values())[-1])
    assert sync(cloud).counts == {"servers gone": 1, "volumes gone": 1}
    assert Volume.objects.exclude(gone_at=None).get().attachments.get().server.name == "server-001"
    assert sync(cloud).counts == {}
    assert len(look_ups(remote)) == 2


def test_an_empty_listing_retires_nothing(cloud, remote):
    remote.http.faults.append(Fault("/detail", reply=Reply(200, b'{"servers": [], "volumes": [], "snapshots": []}')))
    next(iter(remote.servers.values())).status = "SHUTOFF"
    run = sync(cloud)
    assert (run.counts, run.warnings, cloud.held) == ({"servers changed": 1}, [], {})


def test_a_down_cell_loses_nothing(simulated_cloud, store_cloud):
    simulated_cloud.populate(servers=5, volumes=0)
    sync(cloud := store_cloud(simulated_cloud))
    before = [SERVERS.represent(row) for row in Server.objects.order_by("pk")]
    simulated_cloud.cell_down = True
    assert "did not describe 5 of its servers" in sync(cloud).warnings[0]
    assert [SERVERS.represent(row) | {"missing_since": None} for row in Server.objects.order_by("pk")] == before
    assert (Server.objects.filter(missing_since=None).count(), cloud.held) == (0, {})
    if simulated_cloud.dialect == "rackspace":  # it has no stubs, and answers 500
        assert len(look_ups(simulated_cloud)) == 1
    assert sync(cloud).counts == {}
    simulated_cloud.cell_down = False
    sync(cloud)
    assert [SERVERS.represent(row) for row in Server.objects.order_by("pk")] == before


def test_trouble_in_cinder_fails_the_sync_but_not_the_servers(cloud, remote):
    remote.add_server("new", "10.0.0.9")
    remote.page_size = 5
    remote.http.faults.append(Fault("volumes/detail", reply=Reply(503), skip=1))
    assert sync(cloud).error == "Cinder answered 503"
    assert (live(Server), live(Volume), cloud.stale) == (9, 8, True)


def test_a_region_without_volumes_is_no_failure(simulated_rackspace, store_cloud):
    simulated_rackspace.services = [each for each in simulated_rackspace.services if each.type != "volume"]
    assert sync(store_cloud(simulated_rackspace)).error == ""


def test_a_revoked_token_is_renewed_and_stored_sealed(cloud, remote):
    remote.revoke_tokens()
    assert (sync(cloud).error, sync(cloud).error, remote.logins) == ("", "", 2)
    assert remote.http.requests[-1].headers["X-Auth-Token"] not in cloud.token


@pytest.mark.parametrize("limited", ["servers/detail", "servers/[0-9a-f-]{36}"])
def test_a_rate_limit_puts_the_next_sync_off_as_told(simulated_rackspace, store_cloud, limited):
    simulated_rackspace.populate(servers=2, volumes=0)
    sync(cloud := store_cloud(simulated_rackspace))
    simulated_rackspace.remove_server(next(iter(simulated_rackspace.servers.values())))
    simulated_rackspace.rate_limit(limited, calls=0, seconds=900)
    assert "limiting our rate" in sync(cloud).error
    assert cloud.next_sync_at > timezone.now() + timedelta(seconds=800)
    assert live(Server) == 2


def test_a_mass_disappearance_waits_for_an_admin(cloud, remote, monkeypatch):
    monkeypatch.setattr(absences, "MAX_LOOK_UPS", 4)
    for server in list(remote.servers.values())[2:]:
        remote.remove_server(server)
    assert "6 of 8 servers disappeared" in sync(cloud).warnings[0]
    assert len(look_ups(remote)) == 4
    remote.populate(servers=20, volumes=0)
    for _ in range(3):
        sync(cloud)
    assert (live(Server), cloud.held_summary, len(look_ups(remote))) == (28, "6 of 8 servers", 6)

    confirm_disappearance(cloud, SYSTEM)
    assert sync(cloud).counts == {"servers gone": 6}
    assert (cloud.held, AuditEntry.objects.get(action="confirm disappearance").detail) == ({}, "6 of 8 servers")
    with pytest.raises(Conflict):
        confirm_disappearance(cloud, SYSTEM)


def test_a_hold_ends_by_itself_when_they_come_back(cloud, remote):
    everything, remote.volumes = remote.volumes, {}
    sync(cloud)
    assert cloud.held_summary == "8 of 8 volumes"
    remote.volumes = dict(list(everything.items())[1:])
    assert sync(cloud).counts == {"volumes changed": 7, "volumes gone": 1}
    assert cloud.held == {}


def test_after_an_edit_that_leads_elsewhere_even_one_server_is_held(
    simulated_openstack, simulated_rackspace, store_cloud
):
    simulated_openstack.add_server("only", "10.0.0.1")
    sync(cloud := store_cloud(simulated_openstack))
    elsewhere = {"auth_url": simulated_rackspace.auth_url, "api_key": simulated_rackspace.api_key}
    edit_cloud(cloud, elsewhere | {"region": "", "project_name": ""}, SYSTEM)
    assert (sync(cloud).error, sync(cloud).error) == ("", "")
    assert (cloud.held_summary, live(Server)) == ("1 of 1 servers", 1)


def test_an_older_poll_does_not_undo_what_an_operation_stored(cloud, remote, monkeypatch):
    *_, attached, deleted = remote.volumes.values()
    server, list_volumes = list(remote.servers.values())[-1], poll._Poll._list_volumes

    def list_then_operate(self, learnt):
        stale = list_volumes(self, learnt)
        remote.connect(attached, server)
        remote.remove_volume(deleted)
        created, server.status = remote.add_volume("created"), "SHUTOFF"
        with cloud.client() as client:
            for volume in (attached, deleted, created):
                store_volume(cloud, volume.id, client.get_volume(volume.id))
            store_server(cloud, server.id, client.get_server(server.id))
        return stale

    with monkeypatch.context() as patch:
        patch.setattr(poll._Poll, "_list_volumes", list_then_operate)
        assert sync(cloud).counts == {}
    assert Volume.objects.get(volume_id=attached.id).attachments.get().server.status == "SHUTOFF"
    assert Volume.objects.get(volume_id=deleted.id).gone_at
    assert Volume.objects.get(name="created").missing_since is None
    assert sync(cloud).counts == {}


def test_a_source_that_hangs_is_given_up_at_its_timeout(cloud, remote):
    edit_cloud(cloud, {"timeout": 0.3}, SYSTEM)
    remote.http.faults.append(Fault("", delay=30))
    assert re.search("did not answer within|time allowed ran out", sync(cloud).error)
    assert live(Server) == 8


@pytest.mark.real
def test_servers_sync_from_rackspaces_mock_with_an_api_key(rackspace_lab, product):
    product.must("cloud", "add", "rax", "--config", rackspace_lab.cloud_conf, "--region", "ord")
    product.must("sync", "rax")
    servers = product.list("servers")
    assert sorted([server["name"], server["server_id"]] for server in servers) == sorted(rackspace_lab.servers)
    assert all(server["address"] and server["flavor"] and server["region"] == "ORD" for server in servers)
    assert "no changes" in product.must("sync", "rax")


@pytest.mark.real
def test_real_openstack_through_a_down_cell_and_a_deletion(openstack_lab, store_cloud):
    volume_id = openstack_lab.add_volume()
    sync(cloud := store_cloud(openstack_lab.clouds_yaml.read_text(), entry=openstack_lab.entry))
    assert sync(cloud).counts == {}
    openstack_lab.api("DELETE", f"cinder/volumes/{volume_id}")
    until(lambda: sync(cloud).counts.get("volumes gone"), interval=0.5)
    openstack_lab.stop("cell")
    assert "did not describe 4 of its servers" in sync(cloud).warnings[0]
    assert dict(Server.objects.filter(gone_at=None).values_list("name", "server_id")) == openstack_lab.servers
    assert (Server.objects.get(name="server-001").address, cloud.held) == ("127.0.1.1", {})


def test_a_first_sync_while_a_cell_is_down_says_what_it_could_not_see(simulated_openstack, store_cloud):
    simulated_openstack.populate(servers=3, volumes=0)
    simulated_openstack.cell_down = True
    cloud = store_cloud(simulated_openstack)
    sync_now(cloud)
    assert "never described 3 of them" in Finding.objects.get(kind="servers_not_described").message
    simulated_openstack.cell_down = False
    sync_now(cloud)
    assert not Finding.objects.filter(gone_at=None, kind="servers_not_described").exists()


def test_volumes_do_not_vanish_silently_with_their_service(simulated_openstack, store_cloud):
    simulated_openstack.populate(servers=1, volumes=2)
    simulated_openstack.services[:] = [each for each in simulated_openstack.services if each.type != "volumev3"]
    assert "Nova lists 1 attached volume, but" in str(sync_now(store_cloud(simulated_openstack)).warnings)
