"""A simulated Marathon and its Mesos, mirrored over HTTP."""

from datetime import timedelta

import pytest
import time_machine
from django.apps import apps as django_apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.history import audit, changes
from console.jobs import marathon as jobs
from console.jobs import routes as route_jobs
from console.mirror.marathon import reading
from console.mirror.marathon.launch_queue import BACKING_OFF
from console.mirror.marathon.rows import store_definition
from console.models.apps import App, AppDefinition
from console.models.findings import Finding
from console.models.routes import Route
from console.refresh import runner
from console.scaling.offers import obstacle
from console.sources.clusters.setup import edit_cluster
from providers.simulator.marathon import ExternalVolume
from providers.simulator.server import Fault, Reply, json_reply
from tests.console.mirror.mesos.test_events import Tap
from tests.fixtures.mirrored_cluster import synced


@pytest.fixture
def cluster(mesos, marathon, store_cluster, settings):
    settings.APP_GRACE = timedelta(0)
    mesos.add_agent(), mesos.add_agent()
    return store_cluster(mesos, marathon_urls=marathon.url, domain="example.test")


def settled(marathon, cluster):
    marathon.settle()
    return synced(cluster)


def wanted():
    return dict(App.objects.filter(gone_at=None).values_list("name", "wanted"))


def findings(kind):
    return list(Finding.objects.filter(kind=kind, gone_at=None))


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def listing(marathon, *apps):
    marathon.http.faults[:] = [Fault("GET /v2/apps$", reply=json_reply({"apps": apps}))]


def test_what_marathon_wants_and_why_it_waits(mesos, marathon, cluster, caplog):
    secrets = {"env": {"KEY": "planted-7731"}, "cmd": "serve planted-7731"}
    marathon.add_app("/shop/web", instances=3, constraints=[["hostname", "UNIQUE"]], labels={"moorage.minimum": "2"})
    marathon.add_app("/big", cpus=64)
    db = marathon.add_app("/db", external=ExternalVolume("data"), backoff_seconds=60, **secrets)
    marathon.add_app("/queue", persistent=64)
    marathon.add_pod("/edge", instances=2)
    marathon.tick(3)
    mesos.end(db.tasks[0], "TASK_FAILED", message="bad key planted-7731")
    marathon.tick(3)
    synced(cluster)
    assert wanted() == {"web.shop": 3, "big": 1, "db": 1, "queue": 1, "edge": 2}
    rows = {row.name: row for row in AppDefinition.objects.all()}
    assert {name: row.waiting_for for name, row in rows.items() if row.waiting_for} == {
        "web.shop": "Marathon is waiting for an agent that meets its constraint hostname:UNIQUE.",
        "big": "Marathon is waiting for an agent with 64 CPUs free.",
        "db": BACKING_OFF,
    }
    assert (rows["db"].volumes, rows["queue"].resident, rows["edge"].is_pod) == ([["data", "rexray"]], True, True)
    assert "bad key …" in rows["db"].failure_message
    assert dict(App.objects.filter(available=2).values_list("name", "state")) == {"web.shop": "deploying", "edge": "ok"}
    everything = [list(model._base_manager.values()) for model in django_apps.get_app_config("console").get_models()]
    assert "planted" not in repr(everything) + caplog.text

    marathon.tick(3)
    with CaptureQueriesContext(connection) as queries:
        outcome = reading.begin(cluster).store()
    assert not outcome.counts
    assert len([query for query in queries if "console_appdefinition" in query["sql"]]) == 2


def test_a_deployments_age_owes_nothing_to_marathons_clock(mesos, marathon, cluster):
    marathon.add_app("/old", cpus=64)
    with later(hours=1):
        synced(cluster)
        assert App.objects.get().state == "down"
        mesos.clock = lambda: timezone.now().timestamp() - 3000
        marathon.add_app("/new", cpus=64)
        synced(cluster)
        assert App.objects.get(name="new").state == "deploying"


@pytest.mark.slow
def test_absence_is_not_deletion(mesos, marathon, cluster):
    apps = [marathon.add_app(f"/{name}") for name in "abcd"]
    settled(marathon, cluster)
    everything = wanted()
    listing(marathon, {"id": "/a", "instances": "many"}, {"id": "/b", "instances": 2}, None)
    assert "app /a could not be read" in " ".join(synced(cluster).warnings)
    assert wanted() == everything | {"b": 2}

    # As if the login had lost its rights: Marathon then denies that the apps exist.
    marathon.http.faults.clear()
    kept, marathon.apps = marathon.apps, {}
    assert "suddenly leaves out 4 of its 4 apps" in synced(cluster).warnings[0]
    synced(cluster)
    assert "whose tasks still run" in cluster.marathon_error
    assert wanted().keys() == everything.keys()

    marathon.apps = kept
    marathon.remove(apps[0])
    settled(marathon, cluster)
    assert (wanted(), cluster.marathon_stale) == ({"b": 1, "c": 1, "d": 1}, False)
    for app in apps[1:]:
        marathon.remove(app)
    settled(marathon, cluster)
    assert not App.objects.filter(state="down")
    synced(cluster)
    assert wanted() == {}


def test_two_ids_of_one_name_are_summed_and_never_scaled(marathon, cluster):
    marathon.add_app("/prod/shop/web", instances=2)
    settled(marathon, cluster)
    twin = marathon.add_app("/shop.prod/web")
    settled(marathon, cluster)
    app = App.objects.get()
    assert (app.wanted, app.available, app.state) == (3, 3, "ok")
    assert "cannot tell which is meant" in obstacle("scale", app)
    marathon.remove(twin)
    settled(marathon, cluster)
    assert (wanted(), obstacle("scale", app)) == ({"web.shop.prod": 2}, "")


@pytest.mark.slow
def test_a_silent_marathon_keeps_its_last_answer_and_holds_nothing_up(
    mesos, marathon, cluster, api, viewer, monkeypatch
):
    marathon.add_app("/web")
    settled(marathon, cluster)
    read_at = cluster.marathon_read_at
    marathon.lose_leader()
    assert synced(cluster).warnings == ["Marathon cannot be read: it has no leader (HTTP 503)."]
    assert (wanted(), cluster.marathon_read_at, findings("stale_marathon")) == ({"web": 1}, read_at, [])
    assert "no leader" in viewer.get("/clusters/main/").text
    assert api.get("/api/v1/status/marathon:main/").json()["healthy"] is False

    # A worker's sync has ended, routes and all, before a hanging Marathon is given up on.
    with later(minutes=3):
        mesos.launch("new", mesos.agents[0])
        marathon.http.faults.append(Fault("", delay=0.3, reply=Reply(504)))
        monkeypatch.setattr(runner, "MARATHON_PATIENCE", 0)
        late = runner._mirror_and_derive(runner._begin(cluster), foreground=False)
        cluster.refresh_from_db()
        assert (cluster.syncing, cluster.stale, reading.begin(cluster)) == (False, False, None)
        assert Route.objects.filter(app="new").exists()
        runner.derive.after_marathon(late)
        assert "HTTP 504" in findings("stale_marathon")[0].message
        marathon.http.faults.clear()
        marathon.elect()
        synced(cluster)
        assert (cluster.marathon_stale, findings("stale_marathon")) == (False, [])


def test_a_scaling_in_marathon_itself_is_never_taken_for_an_outage(mesos, marathon, cluster):
    stopped, broken = marathon.add_app("/stopped"), marathon.add_app("/broken")
    changes.update(cluster, interval=3600, stream_until=timezone.now() + timedelta(hours=1))
    settled(marathon, cluster)
    tap = Tap(mesos, cluster)
    marathon.change(stopped, instances=0)
    marathon.settle()
    mesos.end(broken.tasks[0], "TASK_FAILED")
    tap.deliver()
    route_jobs.refresh(cluster.pk)
    assert findings("app_down") == []
    with later(seconds=10):
        jobs.read(cluster.pk)
        assert [finding.subject for finding in findings("app_down")] == ["broken"]
        assert App.objects.get(name="stopped").state == "stopped"
    with later(seconds=60):
        assert reading.clusters_awaiting_a_reading() == []


def test_an_older_reading_overwrites_nothing(marathon, cluster):
    web = marathon.add_app("/web")
    settled(marathon, cluster)

    def reading_of(instances):
        marathon.change(web, instances=instances, force=True)
        begun = reading.begin(cluster, always=True)
        assert begun.has_answered(5)
        return begun

    first, second = reading_of(2), reading_of(3)
    second.store(), first.store()
    assert AppDefinition.objects.get().wanted == 3
    before_an_operation = reading_of(4)
    marathon.change(web, instances=5, force=True)
    store_definition(AppDefinition.objects.get(), cluster.marathon().definition("/web"))
    before_an_operation.store()
    assert AppDefinition.objects.get().wanted == 5
    before_an_edit = reading_of(6)
    edit_cluster(cluster, {"marathon_urls": ""}, audit.SYSTEM)
    before_an_edit.store()
    synced(cluster)
    assert (wanted(), cluster.marathon_stale, cluster.marathon_read_at) == ({"web": None}, False, None)


@pytest.mark.slow
def test_a_marathon_that_returns_as_a_new_framework_keeps_its_apps(
    mesos, marathon, start_mesos, start_marathon, cluster
):
    marathon.add_app("/web")
    settled(marathon, cluster)
    app = App.objects.get()
    changes.update(app, minimum_setting=7)
    tap = Tap(mesos, cluster)
    mesos.tear_down(marathon.framework)
    marathon.apps.clear()
    marathon.register()
    marathon.add_app("/web", instances=2)
    marathon.settle()
    tap.deliver()
    route_jobs.refresh(cluster.pk)
    synced(cluster)
    kept = App.objects.get(gone_at=None)
    assert (kept.pk, kept.wanted, kept.available, kept.minimum) == (app.pk, 2, 2, 7)
    assert kept.framework.framework_id == cluster.marathon_framework_id == marathon.framework.id

    stranger = start_marathon(start_mesos(seed=1))
    stranger.add_app("/web")
    edit_cluster(cluster, {"marathon_urls": stranger.url}, audit.SYSTEM)
    synced(cluster)
    assert "which this cluster's Mesos does not list" in cluster.marathon_error
    assert wanted() == {"web": None}
