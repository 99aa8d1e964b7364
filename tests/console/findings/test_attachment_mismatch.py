from datetime import timedelta

import pytest

from console.history.audit import SYSTEM
from console.models.clouds import Volume
from console.models.disagreements import Disagreement
from console.models.findings import Finding
from console.refresh.runner import sync_now
from console.volumes import volume_actions
from providers.simulator.mesos.containers import docker_volume
from tests.waiting import until

KINDS = ("attachment_mismatch", "volume_away_from_app", "volume_stuck")


def found():
    findings = Finding.objects.filter(kind__in=KINDS, gone_at=None)
    return {(each.subject, each.kind): each.message for each in findings}


def later(estate, seconds=61):
    estate.clock.shift(seconds)
    for source in (estate.cloud, estate.cluster) if estate.mesos.tasks else (estate.cloud,):
        assert sync_now(source).error == ""
    return found()


@pytest.mark.slow
def test_nova_and_cinder_must_differ_in_the_same_way_for_the_whole_grace(estate, operator):
    estate.add_hosts("a", "b", "shelved", "busy")
    nova, (a, b, shelved, busy) = estate.nova, estate.servers.values()
    volumes = {name: nova.add_volume(name, attached_to=a) for name in ("cinder", "both", "deleted", "fine")}
    volumes |= {name: nova.add_volume(name) for name in ("nova", "passing", "retried", "reserved", "busy")}
    nova.add_volume("shelved", attached_to=shelved)
    nova.add_volume("foreign", status="in-use").attachments["of-another-project"] = "/dev/vdb"
    nova.shelve(shelved)
    later(estate)
    del a.devices[volumes["cinder"].id], a.devices[volumes["both"].id], nova.volumes[volumes["deleted"].id]
    b.devices |= {volumes[name].id: "" for name in ("both", "nova", "passing", "retried", "reserved")}
    volumes["reserved"].become("reserved")
    busy.task_state, busy.devices[volumes["busy"].id] = "rebooting", ""
    assert later(estate) == later(estate, 30) == {}

    nova.connect(volumes["passing"], b)
    volumes["retried"].become("available")
    messages = {name: text for (name, _), text in later(estate, 31).items()}
    assert sorted(messages) == ["both", "cinder", "deleted", "nova"]
    assert "Nova lists the volume on b, but Cinder lists it on a. Either server may have" in messages["both"]
    assert "Cinder lists the volume on a, but Nova has no such attachment." in messages["cinder"]
    assert "on b, but Cinder says available" in messages["nova"]
    assert "Cinder no longer has it" in messages["deleted"]
    for page in ("", "move/"):
        assert "Cinder lists it on a" in operator.get(Volume.objects.get(name="both").get_absolute_url() + page).text

    b.cell_down = True
    nova.connect(volumes["cinder"], a)
    assert sorted(name for name, _ in later(estate, 1)) == ["both", "deleted", "nova"]
    b.cell_down = False
    nova.connect(volumes["retried"], b)
    volumes["nova"].become("attaching")
    both = later(estate, 3600)
    assert ("nova", "volume_stuck") in both
    assert sorted(name for name, kind in both if kind == "attachment_mismatch") == ["both", "deleted"]


def test_a_cloud_whose_nova_lists_no_volumes_is_not_compared(simulated_rackspace, store_cloud, settings):
    settings.APP_GRACE = timedelta(0)
    simulated_rackspace.add_volume("data", attached_to=simulated_rackspace.add_server("a"))
    assert sync_now(store_cloud(simulated_rackspace)).error == ""
    assert (Volume.objects.get().status, Disagreement.objects.exists()) == ("in-use", False)


@pytest.mark.slow
def test_a_task_that_runs_with_a_volume_that_is_attached_nowhere(estate):
    estate.add_hosts("a", "b")
    nova, (a, b) = estate.nova, estate.servers.values()
    volume = nova.add_volume("data")
    task = estate.mesos.launch("db", estate.agents["a"], container=docker_volume("data"), state="TASK_STAGING")
    assert later(estate) == {}
    estate.mesos.set_state(task, "TASK_RUNNING")
    nova.connect(volume, b)
    later(estate)
    assert list(later(estate)) == [("data", "volume_away_from_app")]

    nova.disconnect(volume, b)
    assert later(estate, 1) == {}
    # The task may have ended with the detach, for all that the cloud alone can tell.
    estate.clock.shift(61)
    sync_now(estate.cloud)
    assert found() == {}
    [((_, kind), message)] = later(estate, 1).items()
    assert (kind, "db runs on a.mesos.test with data, through the driver rexray" in message) == (KINDS[0], True)

    # Nova has it where the task is, and Cinder elsewhere: that is one fact.
    nova.connect(volume, b)
    a.devices[volume.id] = b.devices.pop(volume.id)
    later(estate)
    assert list(later(estate)) == [("data", "attachment_mismatch")]
    nova.disconnect(volume, b)
    nova.connect(volume, a)
    assert later(estate) == {}


def test_none_opens_while_an_operation_has_the_volume(estate):
    estate.add_hosts("a")
    volume = estate.nova.add_volume("data")
    later(estate)
    volume_actions.attach(SYSTEM, Volume.objects.get(), estate.cloud.servers.get())
    estate.servers["a"].devices[volume.id] = ""
    assert (later(estate), later(estate), Disagreement.objects.get().confirmed) == ({}, {}, True)


@pytest.mark.real
def test_on_real_nova_and_cinder(openstack_lab, store_cloud, settings):
    settings.APP_GRACE = timedelta(0)
    lab = openstack_lab
    cloud, server_id = store_cloud(lab.clouds_yaml.read_text(), entry=lab.entry), lab.servers["server-001"]
    only_nova, only_cinder = lab.add_volume("only-nova", attached_to="server-001"), lab.add_volume("only-cinder")

    def mismatches():
        assert [sync_now(cloud).error for _ in range(2)] == ["", ""]
        ours = Volume.objects.filter(volume_id__in=[only_nova, only_cinder]).values("pk")
        findings = Finding.objects.filter(kind=KINDS[0], subject_id__in=ours, gone_at=None)
        return dict(findings.values_list("subject", "message"))

    def act(volume_id, action):
        lab.admin("POST", f"cinder/volumes/{volume_id}/action", action)

    assert mismatches() == {}
    act(only_cinder, {"os-attach": {"instance_uuid": server_id, "mountpoint": "/dev/sdz"}})
    act(only_nova, {"os-reset_status": {"status": "available", "attach_status": "detached"}})
    messages = mismatches()
    assert "Cinder lists the volume on server-001, but Nova has no such attachment" in messages["only-cinder"]
    assert "Nova lists the volume on server-001, but Cinder says available" in messages["only-nova"]

    act(only_cinder, {"os-reset_status": {"status": "available", "attach_status": "detached"}})
    act(only_nova, {"os-attach": {"instance_uuid": server_id, "mountpoint": "/dev/sdb"}})
    assert mismatches() == {}

    # Nova does not know Cinder's new attachment, and its detach leaves that behind.
    lab.api("DELETE", f"nova/servers/{server_id}/os-volume_attachments/{only_nova}")
    until(lambda: only_nova not in lab.nova_attachments(server_id), 120, "the detach", interval=0.5)
    act(only_nova, {"os-reset_status": {"status": "available", "attach_status": "detached"}})
