"""What the client promises, on real OpenStack and on the simulator in both dialects."""

import contextlib
import uuid
from dataclasses import replace

import pytest

from providers.clouds import connect
from providers.formats.cloud_files import read_cloud_file, read_cloud_text
from providers.openstack import client as client_module
from providers.openstack.errors import CloudRefused, LoginRefused, NotFound, OutcomeUnknown, QuotaExceeded
from tests.waiting import until

NOBODY = str(uuid.UUID(int=1))


class Simulated:
    def __init__(self, cloud):
        cloud.populate(servers=4, volumes=4)
        self.cloud = cloud
        self.settings = read_cloud_text(cloud.clouds_yaml()).settings
        self.servers = {server.name: server.id for server in cloud.servers.values()}
        self.size = 75

    def fail(self, step):
        self.cloud.misbehave(step)

    def cut_off_cell(self):
        self.cloud.cell_down = True

    @contextlib.contextmanager
    def no_quota(self):
        self.cloud.volume_quota = len(self.cloud.volumes)
        yield


class Real:
    def __init__(self, lab):
        self.lab = lab
        self.settings = read_cloud_file(lab.clouds_yaml, lab.entry).settings
        self.servers = lab.servers
        self.size = 1

    def fail(self, step):
        self.lab.fault(step, fail=True)

    def cut_off_cell(self):
        self.lab.stop("cell")

    @contextlib.contextmanager
    def no_quota(self):
        with connect(self.settings) as client:
            path = f"cinder/os-quota-sets/{client.project_id}"
        self.lab.admin("PUT", path, {"quota_set": {"volumes": len(self.lab.volumes())}})
        try:
            yield
        finally:
            self.lab.admin("PUT", path, {"quota_set": {"volumes": -1}})


@pytest.fixture(params=["openstack", "rackspace", pytest.param("lab", marks=pytest.mark.real)])
def world(request):
    if request.param == "lab":
        return Real(request.getfixturevalue("openstack_lab"))
    return Simulated(request.getfixturevalue(f"simulated_{request.param}"))


@pytest.fixture
def client(world):
    with connect(world.settings, timeout=90) as connected:
        yield connected


def reaches(client, volume_id, status):
    return until(lambda: (found := client.get_volume(volume_id)).status == status and found, 90, status, 0.2)


def new_volume(client, world, **options):
    return reaches(client, client.create_volume("contract", world.size, **options).volume_id, "available").volume_id


def test_listings_and_look_ups(client, world, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    servers = {server.name: server for server in client.with_flavors(client.list_servers())}
    assert {name: server.server_id for name, server in servers.items()} == world.servers
    first = servers["server-001"]
    assert (first.status, first.address, first.stub, first.boots_from_volume) == ("ACTIVE", "127.0.1.1", False, False)
    assert all((first.flavor.name, first.flavor.cpus, first.flavor.mem, first.created_at))
    assert client.with_flavors([client.get_server(first.server_id)]) == [first]

    volumes = client.list_volumes()
    assert sorted(volume.name for volume in volumes) == [f"volume-00{number}" for number in (1, 2, 3, 4)]
    assert client.get_volume(volumes[0].volume_id) == volumes[0]
    assert {"SATA", "SSD"} <= set(client.list_volume_types())

    assert (client.get_server(NOBODY), client.get_volume(NOBODY)) == (None, None)
    with pytest.raises(NotFound):
        client.list_attachments(NOBODY)


def test_a_snapshots_life(client, world):
    def used():
        return {quota.name: quota.used for quota in client.list_quotas()}

    volume_id, before = new_volume(client, world), used()
    taken = client.create_snapshot(volume_id, "contract", "why")
    assert (taken.status, taken.name, taken.description, taken.size) == ("creating", "contract", "why", world.size)
    until(lambda: client.get_snapshot(taken.snapshot_id).status == "available", 90, "the snapshot", 0.2)
    assert (client.list_snapshots(volume_id), client.list_snapshots(NOBODY)) == (
        [client.get_snapshot(taken.snapshot_id)],
        [],
    )
    space = world.size if client.dialect == "openstack" else 0
    assert (used()["snapshots"], used()["gigabytes"]) == (before["snapshots"] + 1, before["gigabytes"] + space)
    with pytest.raises(CloudRefused, match="have snapshots"):
        client.delete_volume(volume_id)

    copy = client.get_volume(new_volume(client, world, snapshot_id=taken.snapshot_id))
    assert copy.snapshot_id == taken.snapshot_id
    assert client.extends_attached_volumes() == (client.dialect == "openstack")
    if client.dialect == "openstack":
        with pytest.raises(CloudRefused, match="must be greater than current size"):
            client.extend_volume(volume_id, world.size)
        client.extend_volume(volume_id, world.size + 1)
        assert reaches(client, volume_id, "available").size == world.size + 1

    client.delete_snapshot(taken.snapshot_id)
    until(lambda: client.get_snapshot(taken.snapshot_id) is None, 90, "the delete", 0.2)
    with pytest.raises(NotFound):
        client.delete_snapshot(taken.snapshot_id)


def test_a_volumes_life(client, world):
    holder, other, key = world.servers["server-003"], world.servers["server-004"], uuid.uuid4().hex
    volume_id = new_volume(client, world, volume_type="SSD", metadata={"operation": key})
    [found] = client.find_volumes("operation", key)
    assert (found.volume_id, found.name, found.size, found.volume_type) == (volume_id, "contract", world.size, "SSD")
    assert client.find_volumes("operation", "another") == []
    assert (client.volumes_named("CONTRACT"), client.volumes_named("contra")) == ([found], [])

    accepted = client.attach(holder, volume_id)
    [attachment] = reaches(client, volume_id, "in-use").attachments
    assert accepted.request_id.startswith("req-")
    assert (attachment.server_id, attachment.device) == (holder, accepted.device)
    assert attachment in client.list_attachments(holder)
    if client.dialect == "openstack":
        until(lambda: client.get_action(holder, accepted.request_id).result == "success")
        assert client.list_actions(holder)[0].request_id == accepted.request_id

    for refused in (lambda: client.attach(other, volume_id), lambda: client.delete_volume(volume_id)):
        with pytest.raises(CloudRefused) as refusal:
            refused()
        assert (refusal.value.status, refusal.value.request_id[:4]) == (400, "req-")
    with pytest.raises(NotFound, match="is not attached"):
        client.detach(other, volume_id)

    client.detach(holder, volume_id)
    assert reaches(client, volume_id, "available").attachments == ()
    client.delete_volume(volume_id)
    until(lambda: client.get_volume(volume_id) is None, 90)


def test_failures_show_only_in_the_logs(client, world):
    server_id, volume_id = world.servers["server-003"], new_volume(client, world)
    world.fail("attach")
    request_id = client.attach(server_id, volume_id).request_id
    if client.dialect == "openstack":
        until(lambda: client.get_action(server_id, request_id).result == "error", 90)
        assert "attach_volume failed" in client.get_action(server_id, request_id).reason
    else:
        assert (client.get_action(server_id, request_id), client.list_actions(server_id)) == (None, [])
    assert reaches(client, volume_id, "available").attachments == ()

    world.fail("create")
    broken = reaches(client, client.create_volume("contract", world.size).volume_id, "error")
    if client.dialect == "openstack":
        assert until(lambda: client.volume_messages(broken.volume_id))[0]
    assert client.volume_messages(volume_id) == []


def test_refusals(client, world):
    with world.no_quota(), pytest.raises(QuotaExceeded):
        client.create_volume("contract", world.size)
    wrong = replace(world.settings, password="wrong", api_key="")
    with pytest.raises(LoginRefused, match="401"), connect(wrong) as stranger:
        stranger.list_servers()
    with connect(replace(world.settings, region="Atlantis")) as lost, pytest.raises(CloudRefused, match=client.region):
        lost.list_servers()
    with connect(replace(world.settings, region=client.region.swapcase())) as careless:
        assert careless.region == client.region
    if client.dialect == "openstack":
        with (
            connect(replace(world.settings, project_name="")) as unscoped,
            pytest.raises(CloudRefused, match="project"),
        ):
            unscoped.list_servers()


def test_stopping_a_server(client, world):
    server_id = world.servers["server-004"]
    assert client.stop_server(server_id).request_id
    until(lambda: client.get_server(server_id).status == "SHUTOFF", 90, interval=0.2)


def test_a_down_cell_never_looks_like_a_deleted_server(client, world):
    world.cut_off_cell()
    listed = {server.server_id: server.stub for server in client.list_servers()}
    if client.dialect == "openstack":
        assert listed.keys() >= set(world.servers.values())
        assert set(listed.values()) == {True}
        assert client.get_server(world.servers["server-001"]).stub
    else:  # an old Nova leaves them out, so only asking for one tells it from a deleted one
        assert listed == {}
        with pytest.raises(OutcomeUnknown):
            client.get_server(world.servers["server-001"])


@pytest.mark.real
def test_an_application_credential_on_real_keystone(openstack_lab):
    settings = Real(openstack_lab).settings
    with connect(settings) as client:
        path = f"keystone/users/{client.session.access().user_id}/application_credentials"
    made = openstack_lab.api("POST", path, {"application_credential": {"name": uuid.uuid4().hex}})
    credential = made["application_credential"]
    secret = {"password": "", "application_credential_secret": credential["secret"]}
    try:
        for naming in (
            {"application_credential_id": credential["id"], "username": ""},
            {"application_credential_name": credential["name"]},
        ):
            with connect(replace(settings, **secret, **naming)) as client:
                assert len(client.list_servers()) == len(openstack_lab.servers)
    finally:
        openstack_lab.api("DELETE", f"{path}/{credential['id']}")
