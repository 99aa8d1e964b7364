"""The timeline's lines: one for each deed, with tasks folded, by preset and by cluster."""

import html
import json
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.accounts import tokens
from console.history import audit, changes
from console.mirror.schedule import set_paused, store_edit
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.history import Event
from console.models.mesos import Framework, Task
from console.models.sources import SyncRun
from console.reports import churn
from console.reports.timeline import Selection
from console.reports.timeline_lines import page_of_lines
from console.rights import user_actor
from console.volumes import volume_actions

pytestmark = pytest.mark.django_db

NIGHT = datetime(2025, 3, 1, 3, tzinfo=UTC)


def told(client, query=""):
    return [str(line.sentence) for line in client.get(f"/events/{query}").context["entries"]]


def at(minutes):
    return time_machine.travel(NIGHT + timedelta(minutes=minutes), tick=False)


class Churn:
    def __init__(self):
        with at(-60):
            self.cluster = changes.create(Cluster(name="east"))
        self.framework = Framework.objects.create(cluster=self.cluster, framework_id="f")

    def launch(self, app, *states):
        number = Task.objects.count()
        task = Task(cluster=self.cluster, framework=self.framework, app=app, task_id=f"{app}.{number}", state="")
        changes.create(task)
        for state in states:
            changes.update(task, state=f"TASK_{state}")
        return task

    def sync(self, apps):
        """A sync that finds a running task of each app."""
        run = SyncRun.objects.create(cluster=self.cluster, version_before=changes.latest_version())
        token = changes.current_sync_run.set(run.pk)
        for app in apps:
            self.launch(app, "RUNNING")
        changes.current_sync_run.reset(token)
        run.finished_at, run.version_after = run.started_at, changes.latest_version()
        run.save()


@pytest.fixture
def east():
    return Churn()


def test_one_deed_is_one_line_and_exports_keep_both_entries(admin):
    tokens.create_token(admin.user, user_actor(admin.user, "page"), name="t")
    assert told(admin, "?kind=tokens") == ["admin created the token t"]
    assert told(admin, "?kind=tokens&only=changes") == ["The token t was created"]
    exported = json.loads(admin.get("/events/?kind=tokens&export=json").getvalue())
    assert {(row["type"], row["what"]) for row in exported} == {("action", "create token"), ("change", "appeared")}


def test_an_edit_shows_its_values_and_hides_no_later_change(east, admin):
    actor = user_actor(admin.user, "page")
    with at(0), audit.acting(actor):
        store_edit(east.cluster, Cluster(interval=77), ["interval"], actor)
    with at(0):
        changes.update(east.cluster, last_error="No answer")
    lines = admin.get("/events/?kind=clusters").context["entries"]
    assert [str(line.sentence) for line in lines] == [
        "A sync of the cluster east failed",
        "admin changed the settings of the cluster east",
        "The cluster east was added",
    ]
    assert [(fact.what, fact.after) for fact in lines[1].facts] == [("interval", "77")]
    assert "admin changed the settings of this cluster." in admin.get("/clusters/east/").text


def test_bookkeeping_crowds_nothing_out(east, viewer):
    finding = changes.create(Finding(cluster=east.cluster, title="App down", subject="web", subject_id=1))
    cause = Finding.objects.create(cluster=east.cluster, key="other", subject_id=1)
    for harm in range(1, 16):
        changes.update(finding, harm=harm, cause=cause if harm == 15 else None)
    assert (
        told(viewer)[0] == str(viewer.get("/").context["entries"][0].sentence) == "The finding “App down: web” opened"
    )
    assert len(told(viewer, "?kind=findings")) == 2


def test_tasks_fold_by_app_and_unfold_again(east, viewer):
    with at(1):
        for _ in range(6):
            east.launch("web", "RUNNING", "FAILED")
        changes.delete(east.launch("web", "KILLED"))
        east.launch("<db>")
    with at(11):
        east.launch("web", "RUNNING")
    page = viewer.get("/events/")
    assert told(viewer)[:3] == [
        "1 task of the app web started running and 1 appeared",
        "The task <db>.6 appeared",
        "6 tasks of the app web failed, 1 was killed, 6 started running and 7 appeared",
    ]
    fold = page.context["entries"][2]
    assert (len(fold.inside), str(fold.inside[0].sentence)) == (10, "The task web.6 was killed")
    assert "<db>" not in page.text
    unfolded = html.unescape(re.search(r'href="/events/([^"]+)">All 20 changes', page.text)[1])
    assert len(told(viewer, unfolded)) == 20
    assert told(viewer, "?only=problems") == ["6 tasks of the app web failed"]


def test_many_apps_share_a_line_but_not_those_that_fail(east, viewer):
    with at(1):
        for number in range(12):
            east.launch(f"app-{number:02}", "FAILED" if number == 11 else "RUNNING")
    lines = viewer.get("/events/?last=").context["entries"][: churn.MOST_APPS]
    assert str(lines[0].sentence) == "1 task of the app app-11 failed and 1 appeared"
    assert str(lines[1].sentence) == "In 5 other apps, 5 tasks started running and 5 appeared"
    assert len(told(viewer, lines[1].unfolded_url.removeprefix("/events/"))) == 12


@pytest.mark.parametrize("has_ended", [True, False])
def test_what_a_very_large_sync_adds_is_one_line(east, viewer, monkeypatch, has_ended):
    monkeypatch.setattr(churn, "_LARGE_SYNC_EVENTS", 6)
    with at(1):
        east.sync(["small"])
        east.sync(["web", "web", "db"])
    if not has_ended:
        SyncRun.objects.filter(pk=SyncRun.objects.latest("pk").pk).update(finished_at=None, version_after=None)
    lines = viewer.get("/events/?last=").context["entries"][:4]
    assert [str(line.sentence) for line in lines] == [
        "The task db.3 started running",
        "One sync found 3 new tasks",
        "2 tasks of the app web started running",
        "1 task of the app small started running and 1 appeared",
    ]
    assert told(viewer, lines[1].unfolded_url.removeprefix("/events/")) == [
        "1 task of the app db started running and 1 appeared",
        "2 tasks of the app web started running and 2 appeared",
    ]


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_pages_hold_every_event_once_while_more_arrive_and_the_clock_jumps(east, monkeypatch, seed):
    monkeypatch.setattr(churn, "_EVENTS_PER_PAGE", 4)
    monkeypatch.setattr(churn, "_LARGE_SYNC_EVENTS", 6)
    monkeypatch.setattr(churn, "MOST_APPS", 3)
    pick, minute = random.Random(seed), 0
    for _ in range(25 if seed == 1 else 70):
        with at(minute := minute + pick.choice([0, 0, 0, 0, 1, 1, 9, -3])):
            if pick.random() < 0.2:
                audit.record(audit.SYSTEM, "sync", east.cluster)
                changes.update(east.cluster, leader=f"master-{pick.random()}")
            elif pick.random() < 0.2:
                east.sync(pick.sample("abcde", pick.randint(2, 5)))
            else:
                east.launch(pick.choice("abcde"), pick.choice(["RUNNING", "FAILED"]))
    events, syncs = Event.objects.count(), Event.objects.filter(changes__has_key="leader").count()
    lines, cursors = [], {}
    for _ in range(events):
        page = page_of_lines(Selection(**cursors), 5)
        lines += page.lines
        if not (cursors := page.older):
            break
        with at(minute):
            east.launch("a", "RUNNING")
    counts = Counter()
    for line in lines:
        counts[line.is_action] += line.fold.events if line.fold else 1
    assert (counts[False], counts[True]) == (events, syncs)
    assert len({line.key for line in lines}) == len(lines)


@pytest.mark.slow
def test_a_page_takes_as_many_queries_for_any_number_of_tasks(east):
    def queries(count):
        with at(1), changes.writing():
            batch, first = changes.Batch(), Task.objects.count()
            for n in range(first, first + count):
                batch.add(Task(cluster=east.cluster, framework=east.framework, app=f"app-{n % 400}", task_id=str(n)))
            batch.flush()
        with CaptureQueriesContext(connection) as captured:
            lines = page_of_lines(Selection(kind=""), 50).lines
        assert sum(line.fold.events if line.fold else line.kind == "tasks" for line in lines) == first + count
        return len(captured)

    assert queries(20) == queries(11_000) <= 12


def test_the_last_hour_moves_with_the_clock_and_a_shared_link_does_not(east, admin):
    with at(0):
        set_paused(east.cluster, True, user_actor(admin.user, "page"))
        audit.record(audit.SYSTEM, "sync", east.cluster)
    with at(30):
        page = admin.get("/events/?only=people&last=1h")
        assert [str(line.sentence) for line in page.context["entries"]] == [
            "admin paused the syncs of the cluster east"
        ]
        assert re.findall(r'<a href="/events/[^"]*" aria-current="true">([^<]*)', page.text) == [
            "What people did",
            "Last hour",
        ]
    with at(90):
        assert told(admin, "?only=people&last=1h") == []
        assert len(admin.get(page.context["share"]).context["entries"]) == 1
    assert admin.get("/events/?last=soon").status_code == 400


@pytest.mark.slow
def test_a_cluster_has_its_own_hosts_volumes_and_deeds(three_clusters, admin):
    west, east = three_clusters["west"], three_clusters["east"]
    for site in (west, east):
        volume_actions.protect(user_actor(admin.user, "page"), site.volume)
    west.kill()
    three_clusters.sync()

    def rows(query):
        return [(str(line.sentence), line.where) for line in admin.get(f"/events/{query}").context["entries"]]

    protected = "admin protected the volume db-data from deletion"
    assert rows("?only=people") == [(protected, "east, metro"), (protected, "west, metro")]
    assert rows("?only=people&cluster=west") == [(protected, "west, metro")]
    assert {where for _, where in rows("?kind=servers&cluster=west")} == {"west, metro", "metro"}
    assert ("The node data-01 stopped being ready", "west") in rows("?only=hosts")
    assert {"lab"} <= {where for _, where in rows("?cluster=lab")} <= {"lab", "annex", "lab, annex"}
    assert any("db-data" in sentence for sentence, _ in rows("?only=problems&cluster=west"))
    assert not any("db-data" in sentence for sentence, _ in rows("?only=problems&cluster=east"))
    exported = json.loads(admin.get("/events/?cluster=west&kind=nodes&export=json").getvalue())
    assert {row["object_id"] for row in exported} == set(west.cluster.nodes.values_list("pk", flat=True))
    recent = admin.get("/?cluster=east").context["entries"]
    assert {"east", "west"} & {line.where for line in recent} == {"east"}
    assert admin.get("/events/?cluster=wset").status_code == 400
