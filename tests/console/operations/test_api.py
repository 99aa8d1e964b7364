import pytest

from console.models.operations import Operation


def finish(clock, reply):
    assert reply.status_code == 202, reply.content
    return clock.run(Operation.objects.get(pk=reply.json()["id"]))


@pytest.mark.slow
def test_a_volumes_whole_life(site, api, clock):
    volume = finish(clock, api.post("/api/v1/volumes/", {"name": "new", "size": 5})).volume
    url = f"/api/v1/volumes/{volume.pk}/"
    attached = finish(clock, api.post(f"{url}attach/", {"target": "b"}))
    shown = api.get(f"/api/v1/operations/{attached.pk}/").json()
    assert (shown["state"], shown["device"], shown["steps"][0]["state"]) == ("succeeded", "/dev/sdb", "done")
    preview = api.get(f"{url}preview/").json()
    assert ([one["name"] for one in preview["targets"]], preview["holders"][0]["name"]) == (["c", "a"], "b")
    assert finish(clock, api.post(f"{url}move/", {"target": "c", "holder": "a"})).state == "failed"
    assert finish(clock, api.post(f"{url}move/", {"target": "c", "holder": "b"})).state == "succeeded"
    assert finish(clock, api.post(f"{url}detach/")).state == "succeeded"
    assert api.delete(f"{url}?confirm=old").status_code == 400
    assert finish(clock, api.delete(f"{url}?confirm=new")).state == "succeeded"
    assert api.post(f"{url}attach/", {"target": "b"}).status_code == 409


@pytest.mark.slow
def test_rivals_cancelling_and_resolving(site, api, clock):
    url = f"/api/v1/volumes/{site['free'].pk}/attach/"
    first = api.post(url, {"target": "b"}).json()
    assert api.post(url, {"target": "c"}).status_code == 409
    assert api.post(f"/api/v1/operations/{first['id']}/cancel/").json()["state"] == "cancelled"
    site.simulated.misbehave("attach", "stick")
    stuck = finish(clock, api.post(url, {"target": "c"}))
    assert api.post(f"/api/v1/operations/{stuck.pk}/resolve/", {"note": "mine"}).json()["resolved_by"] == "admin"


@pytest.mark.slow
def test_maintenance(fleet, api, clock):
    selection = {"action": "drain", "nodes": [fleet["a"].pk, fleet["c"].pk]}
    preview = api.post("/api/v1/nodes/-/maintenance-preview/", selection).json()
    assert (preview["tasks_to_be_killed"], len(preview["emptied_routes"])) == ({"shop": 2, "db": 1}, 1)
    evacuation = api.post(f"/api/v1/nodes/{fleet['a'].pk}/evacuate/", {"reason": "disk", "moves": {"held": "b"}})
    assert finish(clock, evacuation).state == "succeeded"
    started = api.post("/api/v1/nodes/-/maintenance/", selection | {"reason": "kernel"})
    assert [one["node"] for one in started.json()["results"]] == ["a", "c"]
    batch = {"batch": started.json()["results"][0]["batch"]}
    assert api.post("/api/v1/operations/-/cancel-batch/", batch).json() == {"cancelled": 2}
    assert api.post(f"/api/v1/nodes/{fleet['b'].pk}/mark-gone/", {}).status_code == 400
