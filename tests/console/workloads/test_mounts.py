"""Whose volume it is, from a simulated Mesos and cloud over HTTP."""

import io
import queue
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from msgspec.json import encode

from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.mirror.mesos.events import store_events
from console.models.apps import App, AppDefinition
from console.models.clouds import Cloud, Volume
from console.models.findings import Finding
from console.models.history import AuditEntry, Event
from console.models.mesos import Task
from console.models.mounts import Mount
from console.models.nodes import Node
from console.refresh.runner import sync_now
from console.reports.chain import chain_of
from console.sources.clusters.setup import edit_cluster
from console.sources.removal import remove_source
from console.volumes import volume_actions
from console.volumes.giving import give_volume
from console.workloads.causes import causes_of
from console.workloads.derivation import refresh_apps
from console.workloads.volume_names import Clues, Host, settle
from providers.mesos.events import read_event
from providers.simulator.marathon.model import ExternalVolume
from providers.simulator.mesos import containers
from providers.simulator.mesos.model import Executor
from providers.simulator.server import Fault, Reply
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

pytestmark = pytest.mark.slow


class Estate:
    """Nodes a, b and c on the servers of `site`."""

    def __init__(self, site, mesos, cluster):
        self.site, self.cloud, self.mesos, self.cluster = site, site.simulated, mesos, cluster
        self.agents = {name: mesos.add_agent(hostname=name) for name in "abc"}

    def launch(self, app, on, label="", driven="", **options):
        options |= {"labels": {"moorage.volume": label}} if label else {}
        options |= {"container": containers.docker_volume(driven)} if driven else {}
        return self.mesos.launch(app, self.agents[on], **options)

    def sync(self):
        for source in (self.cluster, self.site.cloud):
            assert not sync_now(source).error
        self.cluster.refresh_from_db()

    def causes(self, name):
        app = App.objects.get(name=name)
        return [cause.text for cause in causes_of(self.cluster, [app])[app.pk]]


@pytest.fixture
def estate(site, mesos, store_cluster, settings):
    settings.APP_GRACE = timedelta(0)
    return Estate(site, mesos, store_cluster(mesos, cloud=site.cloud))


def mounted(app):
    return set(Mount.objects.filter(app__name=app).values_list("volume__volume_id", flat=True))


def found(kind):
    return {each.subject: each for each in Finding.objects.filter(kind=kind, gone_at=None)}


def test_a_volume_follows_its_app_from_its_first_task_until_it_runs_without(estate, api, watch, viewer):
    cloud, site, mesos = estate.cloud, estate.site, estate.mesos
    logs, cache = cloud.add_volume("my logs", attached_to=site.a), cloud.add_volume("cache", attached_to=site.b)
    db = estate.launch("db", "a", label=f" my logs,held, {cache.id.upper()}x", driven="held")
    pod = estate.launch("pod", "b", executor=Executor("e", container=containers.csi_volume(cache.id, "cinder")))
    estate.launch("web", "a")
    watching = watch(f"/api/v1/volumes/?app=db&since={changes.latest_version()}")
    estate.sync()

    def listed(path, key, *fields):
        return {row[key]: [row[field] for field in fields] for row in api.get(f"/api/v1/{path}").json()["results"]}

    names = {"db": [sorted([f"{cache.id.upper()}x", "held", "my logs"])], "pod": [["cache"]], "web": [[]]}
    assert listed("tasks/", "app", "volumes") == listed("apps/", "name", "volumes") == names
    assert listed("tasks/?volume=cache", "app").keys() == listed("apps/?volume=cache", "name").keys() == {"pod"}
    assert listed("volumes/?has_app=true", "name", "apps", "managed_by") == {
        "held": [["db"], "rexray"],
        "my logs": [["db"], None],
        "cache": [["pod"], "cinder"],
    }
    assert {line["object"]["name"] for line in watching.news()} == {"held", "my logs"}
    assert "Volume cache" in Page.open(viewer, Task.objects.get(app="pod").get_absolute_url()).text
    version = changes.latest_version()
    estate.sync()
    assert not Event.objects.filter(version__gt=version)

    mesos.end(db, "TASK_KILLED")
    mesos.end(pod, "TASK_KILLED")
    estate.sync()
    assert Task.objects.get(app="pod").volumes == ["cache"]
    assert "db in main last mounted it" in Page.open(viewer, site["held"].get_absolute_url()).text

    estate.launch("db", "a", label="my logs")
    estate.sync()
    assert mounted("db") == {logs.id}
    assert (site["held"].apps, site["held"].managed_by) == ([], "")
    estate.launch("db", "a", label="my logs", healthy=False), estate.launch("db", "b", state="TASK_STAGING")
    mesos.disconnect(estate.agents["a"])
    estate.sync()
    assert mounted("db") == {logs.id}


def test_the_stream_tells_of_a_mount_with_no_poll(estate):
    estate.sync()
    estate.mesos.subscribers.append(events := queue.SimpleQueue())
    estate.launch("db", "a", driven="held")
    store_events(estate.cluster, [read_event(encode(events.get())) for _ in range(events.qsize())])
    assert refresh_apps(estate.cluster, at_most=10)
    assert estate.site["held"].apps == ["db"]


def test_a_shared_name_is_settled_by_attachment_and_stays_settled(estate, viewer):
    cloud, site = estate.cloud, estate.site
    on_a, on_b = (cloud.add_volume("data", attached_to=server) for server in (site.a, site.b))
    estate.launch("one", "a", driven="data"), estate.launch("two", "b", label="data")
    estate.launch("open", "c", label="data", healthy=False)
    estate.sync()
    assert (mounted("one"), mounted("two"), mounted("open")) == ({on_a.id}, {on_b.id}, {None})
    assert "2 volumes are named data" in Page.open(viewer, App.objects.get(name="open").get_absolute_url()).text
    assert estate.causes("open")[0] == "Its volume is in doubt: cloud cloud has 2 named data."

    estate.mesos.make_unreachable(estate.agents["a"])
    estate.sync()
    assert estate.causes("one")[1] == "Its volume data is still attached to a, whose node is not ready."
    assert any(each.message.endswith("It holds the data of one.") for each in found("volume_stranded").values())
    cloud.disconnect(on_a, site.a)
    estate.launch("one", "b", driven="data")
    estate.sync()
    assert mounted("one") == {on_a.id}

    cloud.remove_volume(on_a)
    on_b.name = "renamed"
    estate.sync()
    assert (mounted("one"), mounted("two")) == ({on_a.id}, {on_b.id})
    assert App.objects.get(name="two").volumes == ["renamed"]
    restored = cloud.add_volume("data", attached_to=site.c)
    site.sync()
    assert (mounted("one"), mounted("two"), mounted("open")) == ({restored.id}, {on_b.id}, {restored.id})


@pytest.mark.slow
def test_a_doubtful_match_settles_no_name_and_opens_no_finding(estate):
    cloud, site = estate.cloud, estate.site
    on_b, _ = cloud.add_volume("data", attached_to=site.b), cloud.add_volume("data")
    estate.sync()
    estate.mesos.subscribers.append(events := queue.SimpleQueue())
    estate.launch("db", "b", label="data,held")
    store_events(estate.cluster, [read_event(encode(events.get())) for _ in range(events.qsize())])
    for doubt, volume, findings in (("Its address differs.", None, set()), ("", on_b.id, {"held"})):
        changes.update(Node.objects.get(name="b"), match_doubt=doubt)
        refresh_apps(estate.cluster)
        Cloud.objects.update(last_success=timezone.now())
        refresh_findings(estate.cluster)
        assert (mounted("db"), found("volume_away_from_app").keys()) == ({volume, site.held.id}, findings)


@pytest.mark.slow
def test_a_volume_is_away_only_when_fresh_data_says_so(estate, clock, settings):
    cloud, site, mesos = estate.cloud, estate.site, estate.mesos
    settings.APP_GRACE = timedelta(seconds=60)
    for name in "abc":
        cloud.add_volume(f"log-{name}", attached_to=getattr(site, name))
    cloud.add_volume("shared", attached_to=site.a, multiattach=True)
    for name in "ab":
        estate.launch("kafka", name, label="log-a,log-b,log-c"), estate.launch("gfs", name, label="shared")
    estate.launch("db", "b", label="held")
    estate.sync()
    clock.pass_seconds(61)
    sync_now(estate.cluster)
    assert not found("volume_away_from_app")

    mesos.leader.faults.append(Fault("/state", reply=Reply(500), times=100))
    sync_now(estate.cluster), site.sync()
    assert not found("volume_away_from_app")
    mesos.leader.faults.clear()
    move = volume_actions.move(SYSTEM, site["held"], site["b"])
    estate.sync()
    assert found("volume_away_from_app").keys() == {"shared"}
    clock.run(move)
    estate.launch("other", "c", label="held")
    estate.sync()
    clock.pass_seconds(61)
    estate.sync()
    away = found("volume_away_from_app")
    assert {name: (each.message, each.action_label) for name, each in away.items()} == {
        "shared": ("shared is attached to a, but its app gfs runs on b.", "Attach"),
        "held": ("held is attached to b, but its app other runs on c.", "Review"),
    }

    def queries():
        with CaptureQueriesContext(connection) as made:
            refresh_findings(estate.cluster)
        return len(made)

    before = queries()
    for number in range(3):
        estate.launch(f"more-{number}", "a", driven=cloud.add_volume(f"more-{number}", attached_to=site.c).id)
    site.sync()
    clock.pass_seconds(61)
    estate.sync()
    assert (len(found("volume_away_from_app")), queries()) == (5, before)


def test_a_volume_that_moved_with_its_app_is_not_away_while_mesos_is_behind(estate, clock, settings):
    cloud, site = estate.cloud, estate.site
    settings.APP_GRACE = timedelta(seconds=5)
    estate.launch("db", "a", driven="held")
    estate.sync()
    clock.pass_seconds(6)
    sync_now(estate.cluster)
    cloud.disconnect(site.held, site.a)
    cloud.connect(site.held, site.b)
    site.sync()
    assert not found("volume_away_from_app")
    for wait, away in ((1, set()), (5, {"held"})):
        clock.pass_seconds(wait)
        sync_now(estate.cluster)
        assert found("volume_away_from_app").keys() == away


def test_an_instance_has_only_a_volume_that_it_needs_and_no_other_instance_has(estate):
    site = estate.site
    for name, server in {"d1": site.b, "d2": site.a, "e1": site.a, "e2": site.b}.items():
        estate.cloud.add_volume(name, attached_to=server)
    site.sync()
    estate.launch("db", "a", label="d1", task_id="db.a"), estate.launch("db", "b", label="d2", task_id="db.b")
    for name in "abc":
        estate.launch("es", name, label="e1,e2", task_id=f"es.{name}")
    estate.sync()
    expected = {"db.a": ["d1"], "db.b": ["d2"], "es.a": ["e1"], "es.b": ["e2"], "es.c": []}
    assert dict(Task.objects.values_list("task_id", "volumes")) == expected
    assert {task.task_id: list(map(str, chain_of(task)[-1].rows)) for task in Task.objects.all()} == expected
    assert found("volume_away_from_app").keys() == {"d1", "d2"}


def test_a_newcomer_beside_another_apps_volume_leaves_a_shared_name_open(estate):
    on_a, _ = (estate.cloud.add_volume("data", attached_to=server) for server in (estate.site.a, estate.site.b))
    estate.site.sync()
    estate.launch("owner", "a", driven="data")
    estate.mesos.end(estate.launch("failed", "a", driven="data"), "TASK_FAILED")
    sync_now(estate.cluster)
    estate.launch("later", "a", label="data")
    sync_now(estate.cluster)
    assert (mounted("owner"), mounted("failed"), mounted("later")) == ({on_a.id}, {None}, {None})


def test_a_volume_that_only_the_definition_names_is_its_tasks_once_deployed(estate):
    estate.launch("db", "b")
    estate.sync()
    task = Task.objects.get()
    defined = {"cluster": estate.cluster, "framework": task.framework, "name": "db", "wanted": 1}
    AppDefinition.objects.create(**defined, volumes=[["held", "rexray"]])
    # An overdue deployment, which no longer makes the app `deploying`.
    for deployment, volumes in (("stuck", []), ("", ["held"])):
        AppDefinition.objects.update(deployment_id=deployment, derived=False)
        refresh_apps(estate.cluster), refresh_findings(estate.cluster)
        assert Task.objects.get().volumes == list(found("volume_away_from_app")) == volumes


def test_an_app_that_cannot_get_its_volume_keeps_one_finding_between_attempts(estate, viewer):
    task = estate.launch("db", "b", driven="held")
    estate.launch("lost", "b", driven="nowhere", healthy=False)
    estate.sync()
    finding = found("volume_away_from_app")["held"]
    assert finding.message in Page.open(viewer, App.objects.get(name="db").get_absolute_url()).text
    assert estate.causes("lost")[0] == "Its volume nowhere is missing: cloud cloud has none of that name."
    estate.mesos.end(task, "TASK_FAILED")
    estate.sync()
    assert estate.causes("db")[0] == "Its volume held is attached to a, but its last task was started on b."
    estate.launch("db", "c", driven="held", state="TASK_STAGING")
    estate.sync()
    assert estate.causes("db")[0] == "Its volume held is attached to a, but the app is being started on c."
    assert found("volume_away_from_app") == {"held": finding}


@pytest.mark.slow
@here_and_afar
def test_marathons_app_has_its_volume_with_no_task_and_leaves_an_orphan(estate, marathon, clock):
    app = marathon.add_app("/db", instances=0, external=ExternalVolume("free"), labels={"moorage.volume": "held"})
    marathon.settle()
    edit_cluster(estate.cluster, {"marathon_urls": marathon.url}, SYSTEM)
    estate.sync()
    assert App.objects.get().volumes == ["free", "held"]
    marathon.remove(app)
    marathon.settle()
    for _ in range(3):
        clock.pass_seconds(60)
        estate.sync()
    assert (
        found("orphan_volume")["free"].message == "free (75 GB) belonged to db, which is gone. It is attached nowhere."
    )
    estate.launch("heir", "a", label="held")
    call_command("volume", "take-back", "free", "db", stdout=io.StringIO())
    estate.sync()
    assert (found("orphan_volume"), estate.site["held"].apps, estate.site["free"].apps) == ({}, ["heir"], [])


@pytest.mark.slow
@here_and_afar
def test_an_operators_word(estate, operator, api):
    cloud, site = estate.cloud, estate.site
    first, second = cloud.add_volume("data"), cloud.add_volume("data")
    estate.launch("db", "b"), estate.launch("vague", "c", label="data")
    estate.sync()
    form = Page.open(operator, f"/volumes/{site['held'].pk}/give/")
    assert "Similar: db" in form.send(app="dbb").text
    assert "db in main needs it, but runs on b" in form.send(app="db", reason="By hand.").text
    assert "was given to db already" in Page.open(operator, form.url).send(app="db").text
    assert (Task.objects.get(app="db").volumes, found("volume_away_from_app")["held"].action_label) == (
        ["held"],
        "Move",
    )
    back = Page.open(operator, f"/volumes/{site['held'].pk}/take-back/")
    assert "Took held back from db" in back.send().text
    assert "nothing to take back" in back.send(reason="In another tab.").text
    assert (Task.objects.get(app="db").volumes, site["held"].apps, found("volume_away_from_app")) == ([], [], {})
    assert list(AuditEntry.objects.filter(name="held").order_by("pk").values_list("action", "detail")) == [
        ("give volume", "To db in main. By hand."),
        ("take back volume", "From db in main."),
    ]

    form = Page.open(operator, f"/apps/{App.objects.get(name='vague').pk}/give-volume/")
    assert "matches more than one volume" in form.send(volume="data").text
    form.send(volume=first.id)
    assert mounted("vague") == {first.id}
    url = f"/api/v1/volumes/{Volume.objects.get(volume_id=first.id).pk}"
    assert api.post(f"{url}/take-back/", {"app": "vague"}).json()["apps"] == []
    assert (mounted("vague"), api.post(f"{url}/take-back/", {"app": "vague"}).status_code) == ({None}, 409)
    cloud.remove_volume(second)
    estate.sync()
    assert "only a change to vague can" in api.post(f"{url}/take-back/", {"app": "vague"}).text
    call_command("volume", "give", "data", "db", stdout=io.StringIO())
    assert api.get(f"{url}/").json()["apps"] == ["db", "vague"]


@pytest.mark.slow
def test_instances_keep_a_volume_each_and_a_new_framework_inherits_an_operators_word(estate):
    cloud, site, mesos = estate.cloud, estate.site, estate.mesos
    own = {cloud.add_volume("data", attached_to=server).id for server in (site.a, site.b)}
    _, second = (estate.launch("kafka", name, driven="data") for name in "ab")
    estate.launch("db", "a", framework="old")
    estate.sync()
    assert (mounted("kafka"), found("volume_away_from_app")) == (own, {})
    give_volume(SYSTEM, site["held"], App.objects.get(name="db"))
    mesos.end(second, "TASK_FAILED")
    mesos.tear_down(mesos.framework("old"))
    estate.launch("db", "a", framework="new")
    estate.sync()
    assert mounted("kafka") == own
    assert (Mount.objects.get(app__name="db").app.framework.name, found("orphan_volume")) == ("new", {})


@given(st.lists(st.sampled_from(["", "a", "b"]), min_size=2, max_size=3), st.sampled_from("abc"), st.booleans())
def test_a_settled_name_yields_only_to_a_running_task_beside_an_unclaimed_volume(places, host, runs):
    ours, *others = fits = [
        Volume(pk=pk, attached_to=[{"server_id": place}] if place else []) for pk, place in enumerate(places, 1)
    ]
    taken = [volume.pk for volume in others] if runs else []
    assert settle(Clues(fits, [ours], [Host(host, runs)], taken=taken, is_whole=runs)) == [ours]


@pytest.mark.slow
def test_clusters_share_a_cloud_and_leave_it(estate, start_mesos, store_cluster):
    site, other = estate.site, start_mesos()
    estate.launch("db", "a", driven="held")
    other.launch("backup", other.add_agent(address="127.0.9.1"), labels={"moorage.volume": "held"})
    second = store_cluster(other, "second")
    estate.sync(), sync_now(second)
    assert (site["held"].apps, App.objects.get(name="backup").volumes) == (["db"], ["held"])
    for cloud, apps in ((site.cloud, ["backup", "db"]), (None, ["db"]), (site.cloud, ["backup", "db"])):
        sync_now(edit_cluster(second, {"cloud": cloud}, SYSTEM))
        assert site["held"].apps == apps
    remove_source(estate.cluster, "main", SYSTEM)
    assert (site["held"].apps, site["held"].managed_by) == (["backup"], "")
