"""Volume, operation and maintenance pages, and the same actions in the admin."""

import re

import pytest

from console.models.history import AuditEntry
from console.models.operations import Operation
from console.volumes import inspection


def text(reply):
    assert reply.status_code == 200
    return reply.content.decode()


def hidden(page):
    return dict(re.findall(r'<input type="hidden" name="([\w-]+)" value="([^"]*)"', page))


def test_a_move_is_previewed_confirmed_once_and_followed(site, operator, clock):
    url = f"/volumes/{site['held'].pk}/move/"
    form = hidden(text(operator.get(url))) | {"target": site["b"].pk}
    assert form["source"] == str(site["a"].pk)
    first = operator.post(url, form)
    assert "Waiting for a worker" in text(operator.get(first.url))
    clock.run(Operation.objects.get())
    assert operator.post(url, form).url == first.url
    assert "Attached to b as /dev/sdb" in text(operator.get(first.url))
    assert "Move held from a to b" in text(operator.get(f"/volumes/{site['held'].pk}/"))


def test_the_preview_offers_only_eligible_targets_and_a_page_of_them(site, operator):
    cloud = site.simulated
    cloud.add_server("x-locked", locked=True)
    cloud.add_server("x-broken", status="ERROR")
    cloud.add_server("x-far", zone="far")
    cloud.add_server("x-stopped", status="SHUTOFF")
    full = cloud.add_server("x-full")
    for _ in range(25):
        cloud.add_volume(None, attached_to=full)
    cloud.populate(servers=30, volumes=0)
    site.sync()
    url = f"/volumes/{site['held'].pk}/move/"
    found = operator.get(url, {"q": "X-"})
    assert [server.name for server in found.context["targets"]] == ["x-stopped"]
    everything = operator.get(url)
    assert (len(everything.context["targets"]), everything.context["target_count"]) == (10, 33)


def test_zones_do_not_bind_where_a_volume_is_attached_across_them(site, operator):
    site.a.zone, site.b.zone, site.c.zone = "az1", "az2", "az3"
    site.sync()
    assert operator.get(f"/volumes/{site['free'].pk}/attach/").context["target_count"] == 3


def test_the_preview_names_the_tasks_that_may_still_be_writing(fleet, operator):
    page = text(operator.get(f"/volumes/{fleet.site['held'].pk}/detach/"))
    assert "a may still be writing to the volume: 2 tasks run there" in page
    assert ">db</a>" in page


def test_forms_refuse_in_words(site, operator):
    free = site["free"].get_absolute_url()
    assert "Choose the server" in text(operator.post(f"{free}attach/", {"target": "9" * 30}))
    assert "confirm with its name" in text(operator.post(f"{free}delete/", {"confirm": "held"}))
    assert "It is not attached" in text(operator.get(f"{free}move/"))
    assert "Choose the server" in text(operator.post(f"/volumes/{site['held'].pk}/detach/", {"reason": "no holder"}))
    assert not Operation.objects.exists()


def test_create_delete_and_cancel_from_pages(site, operator, clock):
    operator.post("/volumes/-/create/", {"cloud": "cloud", "name": "<b>new</b>", "size": 5})
    assert clock.run(Operation.objects.get()).state == "succeeded"
    assert "&lt;b&gt;new" in text(operator.get("/volumes/"))
    started = operator.post(f"/volumes/{site['<b>new</b>'].pk}/delete/", {"confirm": "<b>new</b>"})
    assert "Cancelled by operator" in text(operator.post(f"{started.url}cancel/", follow=True))


@pytest.mark.parametrize(("name", "status", "nova"), [("held", "detaching", "a"), ("free", "attaching", "b")])
def test_a_volume_stuck_by_somebody_else_shows_both_views(site, viewer, clock, name, status, nova):
    site.simulated.misbehave(status.removesuffix("ing"), "stick")
    with site.cloud.client() as client:
        send = client.detach if status == "detaching" else client.attach
        request_id = send(getattr(site, nova).id, getattr(site, name).id).request_id
    site.sync()
    assert "Diagnosis" not in text(viewer.get(site[name].get_absolute_url()))
    clock.pass_seconds(2400)
    inspection.inspect_stuck_volumes()
    assert not inspection.due().exists()
    site.simulated.close()
    page = text(viewer.get(site[name].get_absolute_url()))
    for words in (f'<th scope="row">{nova}</th>', "Nova says", "Cinder says", "Safe next step", request_id, "40 min"):
        assert words in page


@pytest.mark.slow
def test_an_operation_that_needs_attention_is_resolved_from_its_page(site, operator, clock):
    site.simulated.misbehave("detach", "stick")
    url = operator.post(f"/volumes/{site['held'].pk}/detach/", {"source": site["a"].pk}).url
    clock.run(Operation.objects.get())
    for page in (url, site["held"].get_absolute_url()):
        assert "os-roll_detaching" in text(operator.get(page))
    assert "Resolved by operator: ticket 7" in text(operator.post(f"{url}resolve/", {"note": "ticket 7"}, follow=True))


@pytest.mark.slow
def test_a_selection_is_previewed_without_the_nodes_that_cannot_take_part(fleet, operator):
    fleet.kill("c")
    url = "/maintenance/?action=drain" + "".join(f"&node={fleet[name].pk}" for name in "abc")
    page = text(operator.get(url))
    for words in ("3 tasks to be killed", "1 volume held", "cannot be cancelled", "too little", "no contact with c"):
        assert words in page
    form = {"confirmed": re.findall(r'name="confirmed" value="(\d+)"', page), "reason": "kernel", "at_once": 1}
    assert "accept the downtime of db and shop" in text(operator.post(url, form))
    form["accept"] = re.findall(r'name="accept" value="([^"]*)"> Accept the downtime of all 2', page)
    assert "0 of 2 finished" in text(operator.post(url, form, follow=True))


@pytest.mark.slow
def test_evacuating_a_dead_node_offers_to_stop_it_and_suggests_targets(fleet, operator, clock):
    url, field = f"/maintenance/?action=evacuate&node={fleet['a'].pk}", f"target-{fleet.site['held'].pk}"
    while_alive = text(operator.get(url))
    assert "stop_dead_servers" not in while_alive
    fleet.kill("a")
    assert "since you opened" in text(operator.post(url, hidden(while_alive) | {"reason": "x", field: "b"}))
    page = text(operator.get(url))
    assert f'name="{field}" value="b"' in page
    operator.post(url, hidden(page) | {"reason": "dead", "stop_dead_servers": "on", field: "c"})
    assert clock.run(Operation.objects.get(kind="evacuate")).state == "succeeded"
    assert (fleet.site.a.status, list(fleet.site.held.attachments)) == ("SHUTOFF", [fleet.site.c.id])


@pytest.mark.slow
def test_the_admin_creates_attaches_moves_detaches_and_deletes(site, admin, clock):
    url = "/admin/console/volume/"
    assert f"{url}create/" in text(admin.get(url))
    admin.post(f"{url}create/", {"cloud": "cloud", "name": "new", "size": 5})
    assert clock.run(Operation.objects.get()).state == "succeeded"
    pk = site["new"].pk
    for action, answers in [
        ("attach", {"target": "a"}),
        ("move", {"target": "127.0.1.2", f"source-{pk}": site.a.id}),
        ("detach", {f"source-{pk}": site.b.id}),
        ("delete", {f"confirm-{pk}": "new"}),
    ]:
        asked = text(admin.post(url, {"action": action, "_selected_action": pk, "index": 0}))
        assert all(f'name="{name}"' in asked for name in answers)
        admin.post(url, hidden(asked) | answers | {"confirmed": "yes"})
        assert clock.run(Operation.objects.get(kind=action)).state == "succeeded"
    assert AuditEntry.objects.filter(via="admin").count() == 5
