"""Snapshots, extending and protection through pages, the API, the admin and commands."""

import json

import pytest

from console.errors import Refused
from console.models.operations import Operation
from console.models.snapshots import Snapshot
from console.operations.timing import TIMING
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

pytestmark = pytest.mark.slow


def finish(clock):
    operation = clock.run(Operation.objects.latest("pk"))
    assert operation.state == "succeeded", operation.latest
    return operation


def test_pages(site, clock, operator):
    site.simulated.snapshot_quota = 1
    site.sync()
    held = site["held"].get_absolute_url()
    preview = Page.open(operator, f"{held}snapshot/")
    assert ("crash-consistent" in preview.text, "Snapshots 0 1 1 1" in preview.text) == (True, True)
    assert "crash-consistent" not in Page.open(operator, f"{site['free'].get_absolute_url()}snapshot/").text
    first = preview.send(name="<b>one</b>")
    snapshot = finish(clock).snapshot.get_absolute_url()
    assert preview.send(name="<b>one</b>").url == first.url
    assert "&lt;b&gt;one" in operator.get(held).text
    assert "<b>one" in Page.open(operator, "/search/?q=one").text

    full = Page.open(operator, f"{held}snapshot/")
    assert ("snapshots: 1 of 1 used" in full.text, "name" in full.form().visible) == (True, False)
    assert "Snapshots 1 1 0 full" in Page.open(operator, site.cloud.get_absolute_url()).text

    refused = Page.open(operator, f"{snapshot}restore/").send(name="free", reason="Typed once")
    assert ("already named free" in refused.text, refused.form().values["reason"]) == (True, "Typed once")
    refused.send(name="copy")
    assert finish(clock).volume.name == "copy"

    preview = Page.open(operator, f"{held}extend/")
    assert "must still be grown" in preview.text
    assert "cannot shrink" in preview.send(size=10).text
    preview.send(size=80)
    assert finish(clock).volume.size == 80

    Page.open(operator, f"{snapshot}delete/").send(confirm="<b>one</b>")
    finish(clock)
    assert "no longer exists" in Page.open(operator, f"{snapshot}restore/").text
    assert site.sent() == ["snapshot", "create", "extend", "delete_snapshot"]


@here_and_afar
def test_no_way_in_deletes_a_protected_volume(site, operator, admin, api):
    free = site["free"]
    left_open = Page.open(operator, f"/volumes/{free.pk}/delete/")
    shown = Page.open(operator, f"/volumes/{free.pk}/protect/").send(reason="Legal hold")
    assert ("Legal hold" in shown.text, f"/volumes/{free.pk}/delete/" in shown.response.text) == (True, False)
    assert "Legal hold" in Page.open(operator, f"/volumes/{free.pk}/unprotect/").text

    assert "is protected" in left_open.send(confirm="free").text
    assert api.delete(f"/api/v1/volumes/{free.pk}/?confirm=free").status_code == 409
    chosen = {"action": "delete", "_selected_action": free.pk, "confirmed": "1", f"confirm-{free.pk}": "free"}
    assert "is protected" in admin.post("/admin/console/volume/", chosen, follow=True).text
    with pytest.raises(Refused, match="is protected"):
        call_command("volume", "delete", "free", "--confirm", "free")
    assert not Operation.objects.exists()
    assert [each["name"] for each in api.get("/api/v1/volumes/?protected=true").json()["results"]] == ["free"]
    assert api.post(f"/api/v1/volumes/{free.pk}/unprotect/").json()["protected"] is False


def test_api(site, clock, api):
    volume = f"/api/v1/volumes/{site['held'].pk}/"
    assert "crash-consistent" in api.get(f"{volume}preview/").json()["snapshot_warning"]
    assert api.post(f"{volume}snapshot/", {"name": "one"}).status_code == 202
    taken = finish(clock)
    [row] = api.get("/api/v1/snapshots/?volume=held").json()["results"]
    wanted = {"cloud": "cloud", "name": "one", "volume": "held", "status": "available", "size": 75}
    assert wanted.items() <= row.items()
    assert api.get(f"/api/v1/operations/{taken.pk}/").json()["snapshot_id"] == row["snapshot_id"]
    assert api.get("/api/v1/clouds/cloud/").json()["quotas"]["snapshots"] == {"limit": None, "used": 1}

    snapshot = f"/api/v1/snapshots/{row['id']}/"
    for send in (
        lambda: api.post(f"{snapshot}restore/", {"name": "copy"}),
        lambda: api.post(f"{volume}extend/", {"size": 80}),
        lambda: api.delete(f"{snapshot}?confirm=one"),
    ):
        assert send().status_code == 202
        finish(clock)
    assert "no longer exists" in api.get(f"{snapshot}preview/").json()["restore_obstacle"]
    assert site.sent() == ["snapshot", "create", "extend", "delete_snapshot"]


def test_the_admin_leads_to_the_same_previews(site, admin):
    for name in ("one", "two"):
        site.simulated.add_snapshot(name, site.free)
    site.sync()
    pks, url = list(Snapshot.objects.values_list("pk", flat=True)), "/admin/console/snapshot/"
    assert admin.post(url, {"action": "restore", "_selected_action": pks[0]}).url == f"/snapshots/{pks[0]}/restore/"
    assert "Choose one snapshot" in admin.post(url, {"action": "delete", "_selected_action": pks}, follow=True).text


@here_and_afar
def test_commands(site, capsys, monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)

    def moorage(line):
        call_command(*line.split())
        return capsys.readouterr().out

    assert "crash-consistent" in moorage("volume snapshot held --name nightly --yes --reason why --cloud cloud")
    assert "crash-consistent" not in moorage("volume snapshot free --name nightly")
    with pytest.raises(Refused, match=r"more than one snapshot.*of (held|free)"):
        moorage("volume restore nightly --name copy")
    with pytest.raises(Refused, match=r"No snapshot matches 'nihgtly'. Candidates: nightly"):
        moorage("volume restore nihgtly --name copy")
    assert "75 GB is available" in moorage("volume restore nightly --volume held --name copy")
    assert "it has 80 GB" in moorage("volume extend copy --size 80")
    assert "is protected" in moorage("volume protect copy")
    assert "no longer protected" in moorage("volume unprotect copy")
    with pytest.raises(Refused, match="confirm with its name"):
        moorage("volume delete-snapshot nightly --volume free --yes")
    assert "Deleted" in moorage("volume delete-snapshot nightly --volume free --confirm nightly")
    assert "already deleted" in moorage("volume delete-snapshot nightly --volume free --confirm nightly")
    assert [row["volume"] for row in json.loads(moorage("list snapshots --json"))] == ["held"]


@here_and_afar
def test_commands_go_by_the_cloud_as_it_is_though_no_worker_has_synced_it(site, monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)
    site.simulated.add_snapshot("by-hand", site.simulated.add_volume("new"))
    site.simulated.other_quotas["snapshots"] = 1
    call_command("volume", "restore", "by-hand", "--name", "copy")
    with pytest.raises(Refused, match="quota"):
        call_command("volume", "snapshot", "new", "--name", "more")
    site.simulated.other_quotas["snapshots"] = 2
    call_command("volume", "snapshot", "new", "--name", "more")
    assert Snapshot.objects.get(name="more").status == "available"
