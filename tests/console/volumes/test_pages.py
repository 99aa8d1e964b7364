"""What the pages say of where a volume is, and what they offer for it."""

import pytest

from console.history.audit import SYSTEM
from console.history.notes import add_note
from console.models.findings import Finding
from console.models.locations import locate
from console.volumes import volume_actions


def text(reply):
    assert reply.status_code == 200
    return reply.content.decode()


def test_deleting_shows_the_volumes_notes_and_names_its_cloud(site, operator):
    add_note(site["free"], "LEGAL HOLD <until> 2031", SYSTEM)
    add_note(site["held"], "another volume's", SYSTEM)
    page = text(operator.get(f"/volumes/{site['free'].pk}/delete/"))
    assert "LEGAL HOLD &lt;until&gt; 2031" in page
    assert "another volume" not in page
    assert "in the cloud <b>cloud</b>" in page


@pytest.mark.parametrize(
    ("device", "beside_a_root", "boots", "bootable", "is_root"),
    [
        ("/dev/vdb", True, True, True, False),
        ("/dev/vdaa", True, True, True, False),
        ("", True, True, True, False),
        ("", False, False, True, False),
        ("/dev/vda", False, False, False, False),
        ("", False, True, True, True),
        ("vda", False, True, False, True),
    ],
)
def test_only_the_disk_that_a_server_boots_from_is_its_root(site, device, beside_a_root, boots, bootable, is_root):
    if beside_a_root:
        site.simulated.add_volume("system", attached_to=site.a, root=True)
    site.a.status, site.a.boots_from_volume, site.held.bootable = "SHUTOFF", boots, bootable
    site.held.attachments[site.a.id] = device
    site.sync()
    assert locate(site["held"]).places[0].root == is_root
    assert Finding.objects.filter(kind="volume_stranded").count() == (not is_root)


@pytest.mark.parametrize(
    ("servers", "hosts", "named"),
    [
        ({"elsewhere-1": "/dev/vdb"}, [], "server elsewhere-1"),
        ({}, ["metal-7"], "the host metal-7"),
        ({}, [""], "something that the cloud does not name"),
        ({}, [], "something that the cloud does not name"),
    ],
)
@pytest.mark.slow
def test_a_volume_in_use_always_names_its_holder(site, operator, api, clock, servers, hosts, named):
    site.free.status, site.free.attachments, site.free.hosts = "in-use", servers, hosts
    site.sync()
    page = operator.get(site["free"].get_absolute_url())
    assert (f"free is attached to {named}." in text(page), page.context["offered"]) == (True, [])
    assert '<div class="muted">none</div>' not in text(page)
    assert named in text(operator.get("/volumes/?attached=true"))
    assert named in api.get(f"/api/v1/volumes/{site['free'].pk}/preview/").json()["location"]
    assert clock.run(volume_actions.detach(SYSTEM, site["free"])).state == "failed"
    assert site.sent() == []


def test_a_holder_that_only_nova_knows_is_named(site):
    site.held.attachments.clear()
    site.sync()
    assert str(locate(site["held"])) == "held is attached to a."


@pytest.mark.slow
def test_the_overview_offers_move_only_once_the_server_cannot_be_writing(fleet, operator):
    def offered():
        fleet.site.sync()
        return Finding.objects.get(kind="volume_stranded", gone_at=None).action_label

    fleet.kill("a")
    assert offered() == "Recover"
    assert "/move/" not in text(operator.get("/"))
    assert "Recover its node" in text(operator.get(fleet.site["held"].get_absolute_url()))
    for status, action in [("ERROR", "Recover"), ("SUSPENDED", "Review"), ("SHUTOFF", "Move")]:
        fleet.site.a.status = status
        assert offered() == action
