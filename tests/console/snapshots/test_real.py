"""Snapshots, extending and quotas on real Cinder, judged by what Cinder itself says."""

import contextlib

import pytest

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.models.clouds import Cloud
from console.models.snapshots import Snapshot
from console.snapshots import actions
from console.volumes import volume_actions
from providers.openstack.errors import QuotaExceeded
from tests.console.operations.test_real import ON_ONE, Lab, drive
from tests.labs.openstack.layout import LabError

pytestmark = pytest.mark.real


@pytest.fixture
def lab(openstack_lab, store_cloud):
    return Lab(openstack_lab, store_cloud)


def succeeded(operation):
    assert drive(operation).state == "succeeded", operation.latest
    return operation


@contextlib.contextmanager
def quotas(cloud, **limits):
    path = f"cinder/os-quota-sets/{cloud.api.project}"
    before = cloud.admin("GET", path)["quota_set"]
    cloud.admin("PUT", path, {"quota_set": limits})
    try:
        yield
    finally:
        cloud.admin("PUT", path, {"quota_set": {name: before[name] for name in limits}})


def test_snapshot_restore_and_extend_are_confirmed_by_cinder(lab):
    cloud, volume = lab.openstack, lab.volume(on=lab.one)
    snapshot = succeeded(actions.take(SYSTEM, volume, "before")).snapshot
    path = f"cinder/snapshots/{snapshot.snapshot_id}"
    said = cloud.api("GET", path)["snapshot"]
    assert (said["status"], said["name"], said["volume_id"]) == ("available", "before", volume.volume_id)
    with lab.cloud.client() as client:  # what settles a lost reply
        [listed] = client.list_snapshots(volume.volume_id)
    assert Snapshot.objects.get(pk=snapshot.pk).operations.get().steps[0].reference in listed.description

    copy = succeeded(actions.restore(SYSTEM, snapshot, "restored-by-an-operation", 2)).volume
    said = cloud.volume(copy.volume_id)
    assert (said["status"], said["snapshot_id"], said["size"]) == ("available", snapshot.snapshot_id, 2)

    for each in (copy, volume):
        succeeded(volume_actions.extend(SYSTEM, each, 3))
        assert cloud.volume(each.volume_id)["size"] == 3
    assert (cloud.volume(copy.volume_id)["status"], lab.truth(volume)) == ("available", ON_ONE)
    assert Cloud.objects.get().extends_attached is True

    succeeded(actions.delete(SYSTEM, snapshot, "before"))
    with pytest.raises(LabError, match="404"):
        cloud.api("GET", path)


def test_what_is_refused_beforehand_is_what_cinder_refuses(lab):
    cloud, volume = lab.openstack, lab.volume()
    made = cloud.api("POST", "cinder/snapshots", {"snapshot": {"volume_id": volume.volume_id, "name": "theirs"}})
    cloud.api.wait_status(f"cinder/snapshots/{made['snapshot']['id']}", "available")
    lab.sync()
    with pytest.raises(Conflict, match=r"1 snapshot \(theirs\)"):
        volume_actions.delete(SYSTEM, volume, volume.name)
    with pytest.raises(LabError, match="have snapshots"):
        cloud.api("DELETE", f"cinder/volumes/{volume.volume_id}")

    used = Cloud.objects.get().quotas["gigabytes"]["used"]
    with quotas(cloud, gigabytes=used + 1):
        lab.sync()
        with pytest.raises(Conflict, match="needs 2 GB more"):
            volume_actions.extend(SYSTEM, volume, 3)
        with lab.cloud.client() as client, pytest.raises(QuotaExceeded):
            client.extend_volume(volume.volume_id, 3)
        succeeded(actions.take(SYSTEM, volume, "just fits"))
        with pytest.raises(Conflict, match="needs 1 GB more"):
            actions.take(SYSTEM, volume, "one too many")
        with lab.cloud.client() as client, pytest.raises(QuotaExceeded):
            client.create_snapshot(volume.volume_id, "one too many")
