"""Pages, the API and commands give the same previews and refusals, and start the same operations."""

import io

import pytest
from django.utils import timezone

from console.errors import Refused
from console.history import notes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.restores import RestoreHold
from console.operations.timing import TIMING
from console.scaling.app_actions import scale
from console.scaling.naming import find_app, find_task
from providers.simulator.marathon import ExternalVolume
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar
from tests.fixtures.mirrored_cluster import synced


def command(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.mark.slow
def test_the_scale_page_confirms_in_one_step_unless_there_is_a_warning_that_it_did_not_show(service, signed_in):
    app, client = service.app(), signed_in("operator")
    notes.add_note(app, "Sale on Friday.", SYSTEM)
    page = Page.open(client, f"/apps/{app.pk}/scale/")
    assert "Sale on Friday." in page.text
    held = page.send(count=0)
    assert "This stops web.shop." in held.text
    assert "1 route would have no backend" in held.text
    assert not Operation.objects.exists()

    page.send(count=3, reason="Load.")
    assert service.run(Operation.objects.get()).result == "web.shop has 3 instances available."
    assert AuditEntry.objects.filter(actor="operator", action="scale", kind="apps", object_id=app.pk).exists()
    again = held.send()
    assert "Somebody has scaled web.shop from 2 to 3 since you opened this page." in again.text
    assert "web.shop has 3 of 3 available" in again.text
    again.send()
    assert service.run(Operation.objects.latest("pk")).result == "web.shop has stopped."
    assert "nothing to restart" in Page.open(client, f"/apps/{app.pk}/restart/").text


@pytest.mark.slow
def test_previews_warn_of_what_would_be_lost_or_cannot_work(service, api):
    service.marathon.add_app("/db", instances=1, external=ExternalVolume("db-data"))
    service.marathon.add_pod("/edge", ("proxy", "agent"), instances=2)
    service.add("/queue", instances=2, persistent=64, labels={"moorage.minimum": "2"})

    def warnings(path, **body):
        effects = api.post(f"/api/v1/{path}/?preview=true", body).json()["effects"]
        return " ".join(effect["summary"] for effect in effects if effect["harmful"])

    web, db, queue = (f"apps/{service.app(name).pk}" for name in ("web.shop", "db", "queue"))
    assert warnings(f"{web}/scale", count=3) == warnings(f"{web}/restart") == ""
    assert warnings(f"tasks/{service.task().pk}/kill") == ""
    assert "There is room for only" in warnings(f"{web}/scale", count=5000)
    assert "It mounts the volume db-data." in warnings(f"{db}/scale", count=2)
    assert "db is down meanwhile" in warnings(f"{db}/restart")
    assert "1 is below its minimum of 2. It keeps data on its hosts." in warnings(f"{queue}/scale", count=1)
    assert "takes queue below its minimum of 2" in warnings(f"tasks/{service.task('queue').pk}/kill")
    assert "all 2 tasks of its instance end" in warnings(f"tasks/{service.task('edge').pk}/kill")
    assert "is a pod" in api.post(f"/api/v1/apps/{service.app('edge').pk}/restart/").json()["error"]["message"]
    assert not Operation.objects.exists()

    first, second = (api.post(f"/api/v1/tasks/{service.task('edge').pk}/kill/") for _ in range(2))
    assert (first.status_code, first.json()["app"], second.json()["id"]) == (202, "edge", first.json()["id"])
    assert service.run(Operation.objects.get()).result.endswith("edge has 2 of 2 available.")


@here_and_afar
@pytest.mark.slow
def test_a_person_stops_a_wait_to_kill_a_task_but_marathons_own_lock_stands(service, signed_in, api):
    client, app = signed_in("operator"), service.app()
    killing = f"/api/v1/tasks/{service.task().pk}/kill/"
    operation = service.send(scale(SYSTEM, app, 300))
    assert api.post(f"/api/v1/operations/{operation.pk}/resolve/").status_code == 409
    service.turn(service.turn(operation), after=10)
    for refused in (killing, f"/api/v1/operations/{operation.pk}/cancel/"):
        assert f"moorage operation resolve {operation.pk}" in api.post(refused).json()["error"]["message"]
    assert "stops waiting for it" in Page.open(client, f"/apps/{app.pk}/scale/").text

    page = Page.open(client, operation.get_absolute_url()).form("/resolve/").send()
    assert "Marathon now wants 300, where it wanted 2. At the last look: 2 of 300 are available." in page.text
    assert f"its deployment {service.web.deployment.id} locks the app" in page.text
    assert "holds the app, and Moorage never forces" in service.turn(scale(SYSTEM, app, 3)).error

    kill = service.send(Operation.objects.get(pk=api.post(killing).json()["id"]))
    service.web.crash = "KeyError: 'port'"
    service.marathon.change(service.web, force=True, instances=2)
    service.marathon.settle()
    service.turn(service.turn(kill, after=10), after=10)
    assert "The task has ended" in command("operation", "resolve", kill.pk)
    assert (service.turn(kill).state, service.writes()) == ("succeeded", ["PATCH", "DELETE"])


@pytest.mark.slow
@here_and_afar
def test_commands_need_no_worker(service, monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0)
    service.marathon.settles_after_writes = True
    assert command("app", "scale", "/shop/web", "3").endswith("Done. web.shop has 3 instances available.\n")
    assert (service.app().wanted, service.app().available, service.app().state) == (3, 3, "ok")
    task = service.task()
    with pytest.raises(Refused, match=f"found no task '{task.pk}'.* write number:{task.pk}"):
        command("task", "kill", str(task.pk))
    assert (find_task(f"number:{task.pk}"), find_app(f"number:{service.app().pk}")) == (task, service.app())

    new = service.marathon.add_app("/new")
    service.marathon.settle()
    unsynced = new.tasks[0].id
    said = command("task", "kill", unsynced)
    assert said.startswith(f"Marathon kills {unsynced} on {find_task(unsynced).node.name}, in main.")
    assert "It was replaced by new." in said
    assert service.writes() == ["PATCH", "DELETE"]
    with pytest.raises(Refused, match=r"Similar: web\.shop"):
        command("app", "restart", "web.shpo")


@pytest.mark.slow
@here_and_afar
def test_what_cannot_be_offered_is_refused_alike_everywhere(service, admin, api, store_cluster):
    service.mesos.launch("cron", service.agents[0], framework="aurora")
    service.sync()
    app, task, why = service.app("cron"), service.task("cron"), "belongs to the framework aurora"
    for url in (f"/apps/{app.pk}/", f"/apps/{app.pk}/scale/", f"/tasks/{task.pk}/", f"/tasks/{task.pk}/kill/"):
        assert why in Page.open(admin, url).text
    reply = api.post(f"/api/v1/apps/{app.pk}/scale/", {"count": 2})
    assert (reply.status_code, why in reply.text) == (409, True)

    RestoreHold.objects.create(backup_made_at=timezone.now())
    assert "restored from a backup" in api.post(f"/api/v1/apps/{service.app().pk}/restart/").text
    RestoreHold.objects.all().delete()

    synced(store_cluster(service.mesos, "bare"))
    with pytest.raises(Refused, match=r"more than one app: /shop/web \(.* in main\) and web.shop \(.* in bare\)"):
        command("app", "restart", "web.shop")
    with pytest.raises(Refused, match="bare has no Marathon"):
        command("app", "restart", "web.shop", "--cluster", "bare")
    assert (service.writes(), Operation.objects.count()) == ([], 0)


@here_and_afar
def test_a_minimum_takes_effect_at_once_even_on_a_stale_cluster_and_can_be_cleared(service, admin, api):
    Cluster.objects.update(last_error="No master answers.")
    pk = service.app().pk
    page = Page.open(admin, f"/apps/{pk}/minimum/")
    assert "is 0 instances: set by an operator" in command("app", "set", "web.shop", "--minimum", "0")
    assert "was changed after you opened this form" in (page := page.send(minimum=5)).text
    assert "it would be below its minimum at once" in (page := page.send()).text
    assert "The minimum of web.shop is 5 instances" in page.send().text
    cleared = api.post(f"/api/v1/apps/{pk}/minimum/", {"minimum": None, "reason": "Typo."}).json()
    assert (cleared["minimum"], cleared["minimum_source"]) == (1, "wanted")
    assert AuditEntry.objects.latest("pk").detail == "Minimum from 5 to not set. Typo."


def test_in_a_large_cluster_the_emptiest_agents_settle_room_if_they_can(service, api):
    for _ in range(110):
        service.mesos.add_agent(cpus=4, mem=8192)
    service.add("/big", instances=1, cpus=2, mem=4096)

    def room(count):
        reply = api.post(f"/api/v1/apps/{service.app('big').pk}/scale/?preview=true", {"count": count}).json()
        return next(effect["summary"] for effect in reply["effects"] if "room" in effect["summary"])

    # Two fit on each empty agent. The first two agents each run a small task, and so have room for one.
    assert room(2).startswith("There is room for at least 200 more")
    assert room(210).startswith("There is room for 221 more")
    assert room(300).startswith("There is room for only 221 more")
