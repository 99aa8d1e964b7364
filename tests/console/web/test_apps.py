"""Apps in the list, on their pages and on the overview, from a simulated Mesos and Marathon."""

import csv
import html
import io
import re
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from console.history import changes
from console.history.audit import SYSTEM
from console.models.apps import App, AppProgress
from console.models.history import Event
from console.reports import app_history
from console.reports.app_history import Availability, Step
from console.reports.usage import take_samples
from console.sources.clusters.setup import edit_cluster
from console.web.charts import WIDTH, step_chart
from tests.fixtures.mirrored_cluster import synced


@pytest.fixture(autouse=True)
def _no_grace(settings):
    settings.APP_GRACE = timedelta(0)


def words(page, part="main"):
    """The text of the page's element with this id, from there to the end of its section."""
    end = "</main>" if part == "main" else "</section>"
    inside = page.text.split(f'id="{part}"')[1].partition(">")[2].partition(end)[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", inside)).split())


def listed(client, **query):
    return [app.name for app in client.get("/apps/", query).context["page"].rows]


def url_of(name):
    return App.objects.get(name=name).get_absolute_url()


@pytest.mark.slow
def test_an_address_with_a_cluster_and_a_name_still_leads_to_the_app(mesos, store_cluster, viewer):
    mesos.add_agent()
    for name, framework in (("a/b c", "marathon"), ("twin", "marathon"), ("twin", "aurora")):
        mesos.launch(name, framework=framework)
    synced(cluster := store_cluster(mesos, name="007"))
    app = App.objects.get(name="a/b c")

    def find(cluster_name, name):
        return viewer.get(reverse("app", args=[cluster_name]), {"app": name}, follow=True)

    assert find("007", "a/b c").context["object"] == viewer.get(reverse("app", args=[app.pk])).context["object"] == app
    assert {row.framework.name for row in find("007", "twin").context["page"].rows} == {"marathon", "aurora"}
    assert [find(*asked).status_code for asked in (("007", "nothing"), ("7", "twin"))] == [404, 404]
    edit_cluster(cluster, {"name": "west"}, SYSTEM)
    assert find("007", "a/b c").context["object"] == app

    # As after an upgrade, before the first sync.
    App.objects.all().delete(), AppProgress.objects.all().delete()
    assert "has not been worked out yet" in words(find("west", "twin"))
    assert "all clear" not in words(viewer.get("/"), "problems")


@pytest.mark.slow
def test_what_is_unwell_leads_the_list_and_the_overview_with_its_causes(mesos, marathon, store_cluster, viewer, watch):
    first, second = mesos.add_agent("one"), mesos.add_agent("two")
    marathon.add_app("/shop/web", instances=2, constraints=[["hostname", "UNIQUE"]])
    big = marathon.add_app("/shop/wide", instances=3, constraints=[["hostname", "UNIQUE"]])
    marathon.add_app("/old", instances=0)
    marathon.settle()
    marathon.cancel(big)
    mesos.end(mesos.launch("a-report", framework="chronos"))
    mesos.end(mesos.launch("zoo", second, framework="aurora"), "TASK_FAILED", message="<b>exit 3</b>")
    for _ in range(3):
        mesos.launch("queue", first, framework="aurora")
    version = changes.latest_version()
    synced(cluster := store_cluster(mesos, marathon_urls=marathon.url))

    assert listed(viewer) == ["zoo", "wide.shop", "queue", "web.shop", "old", "a-report"]
    assert listed(viewer, unwell="true") == ["zoo", "wide.shop"]
    assert listed(viewer, at_risk="true", cluster="main") == ["queue"]
    assert listed(viewer, node="two") == ["wide.shop", "web.shop"]
    assert listed(viewer, framework="aurora", sort="failures") == ["queue", "zoo"]
    header, zoo, *_ = csv.reader(io.StringIO(viewer.get("/apps/?export=csv").getvalue().decode()))
    assert header[:8] == ["cluster", "name", "running", "unhealthy", "failures", "nodes", "cpus", "mem"]
    assert zoo[:6] == ["main", "zoo", "0", "0", "1", "0"]
    assert viewer.get("/search/?go=1&q=/shop/web").url == url_of("web.shop")
    assert viewer.get("/apps/main/?app=/shop/web").context["object"].name == "web.shop"

    problems = words(viewer.get("/"), "problems")
    assert re.search("zoo App is down.*Its last task to end failed.*wide.shop App is degraded.*2 of 3", problems)
    assert problems.count("Its last task to end failed") == 1
    wide = viewer.get(url_of("wide.shop"))
    assert re.search("2 of 3 instances are available.*Its constraints: hostname:UNIQUE", words(wide, "verdict"))
    assert [(share.name, share.available) for share in wide.context["placement"].nodes] == [("one", 1), ("two", 1)]
    queue = viewer.get(url_of("queue"))
    assert "No scheduler says how many" in words(queue, "verdict")
    assert "one at risk ready 3" in words(queue, "places")

    mesos.launch("zoo", second, framework="aurora")
    synced(cluster)
    lines = watch(f"/api/v1/apps/?unwell=true&q=zoo&since={version}").news()
    assert [(line["type"], line["object"]["state"]) for line in lines] == [("ADDED", "down"), ("DELETED", "down")]
    assert "This app is well. Available: 0 → 1" in words(viewer.get(url_of("zoo")), "history")


@pytest.mark.slow
def test_nothing_is_green_or_all_clear_while_it_is_short_or_not_known(mesos, marathon, store_cluster, viewer, settings):
    settings.APP_GRACE = timedelta(hours=1)
    mesos.add_agent(), mesos.add_agent()
    web = marathon.add_app("/web", instances=2, constraints=[["hostname", "UNIQUE"]])
    marathon.settle()
    synced(cluster := store_cluster(mesos, marathon_urls=marathon.url))

    def seen():
        badge = re.search(r'</h1><span class="state (\w+)">([^<]+)', viewer.get(url_of("web")).text)
        return *badge.groups(), "all clear" in words(viewer.get("/"), "problems")

    assert seen() == ("good", "ok", True)
    marathon.lose_leader()
    synced(cluster)
    assert seen() == ("idle", "last seen ok", False)
    assert "What Marathon wants of main's apps is from" in words(viewer.get("/apps/"))
    marathon.elect()
    mesos.end(web.tasks[0], "TASK_FAILED")
    synced(cluster)
    assert seen() == ("warn", "short", False)


def test_a_pod_is_one_instance_and_a_watch_refuses_what_it_cannot_replay(routed, marathon, viewer, api):
    marathon.add_pod("/edge", ("proxy", "agent"), instances=3)
    marathon.settle()
    edit_cluster(routed.cluster, {"marathon_urls": marathon.url}, SYSTEM)
    routed.sync()
    [app] = api.get(f"/api/v1/apps/?node={routed.agents[0].hostname}").json()["results"]
    assert api.get(f"/api/v1/apps/{app['id']}/").json() == app
    placement = viewer.get(f"/apps/{app['id']}/").context["placement"]
    assert (app["available"], sum(share.available for share in placement.nodes), placement.task_count) == (3, 3, 6)
    assert "cannot filter by node" in api.get("/api/v1/apps/?node=a&watch=1").json()["error"]["message"]


@pytest.mark.slow
def test_the_chart_leaves_out_what_the_console_did_not_see(routed, viewer):
    start = datetime.now(UTC)
    with time_machine.travel(start, tick=False) as clock:

        def pass_minutes(minutes):
            clock.shift(timedelta(minutes=minutes))
            routed.sync()
            take_samples()

        def steps():
            found = viewer.get(url_of("web")).context["history"].steps
            minutes = [[(at - start) // timedelta(minutes=1) for at in step[:2]] + [step.available] for step in found]
            return [step for step in minutes if step[0] != step[1]]

        routed.launch()
        pass_minutes(0), pass_minutes(1)
        routed.launch()
        pass_minutes(1), pass_minutes(2), pass_minutes(30), pass_minutes(1)
        clock.shift(timedelta(minutes=20))
        assert steps() == [[0, 2, 1], [2, 4, 2], [34, 35, 2]]
        Event.objects.filter(at__lt=start + timedelta(minutes=1)).delete()
        assert steps() == [[2, 4, 2], [34, 35, 2]]
        assert "Earlier changes are no longer kept" in words(viewer.get(url_of("web")), "chart")
    assert viewer.get(url_of("web"), {"span": "year"}).status_code == 400


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 5), st.none() | st.integers(0, 5))))
def test_a_chart_is_drawn_or_shaded_from_end_to_end(pieces):
    start = at = datetime(2030, 1, 1, tzinfo=UTC)
    steps = []
    for gap, length, available, wanted in pieces:
        steps.append(Step(at + timedelta(gap), at := at + timedelta(gap + length), available, wanted))
    if (chart := step_chart(Availability(start, at, steps, ""))) is None:
        assert not steps
    elif at > start:
        spans = re.findall(r"M([\d.]+),[\d.V]+H([\d.]+)", chart.area + chart.unknown)
        assert sum(float(right) - float(left) for left, right in spans) == pytest.approx(WIDTH)


@pytest.mark.slow
def test_more_apps_and_tasks_take_no_more_queries_and_do_not_flood_the_overview(routed, viewer):
    def add(names):
        for name in names:
            routed.mesos.end(routed.launch("web"), "TASK_FAILED", message=name)
            for app in ("web", name):
                routed.launch(app, healthy=False, cpus=0.01)
        routed.sync()

    def counts():
        found = []
        for url in ("/", "/apps/", url_of("web")):
            with CaptureQueriesContext(connection) as queries:
                viewer.get(url)
            found.append(len(queries))
        return found

    add("ab")
    few = counts()
    add("cdefghijklmn")
    assert counts() == few
    assert "5 more problems. In all, 15 apps are down" in words(viewer.get("/"), "problems")
    for more in (2, 1):
        for _ in range(more):
            routed.launch("web")
        routed.sync()
    everything, own = (viewer.get(f"/events/{query}").context["entries"] for query in ("", "?kind=apps"))
    assert (str(own[0].changes[0]), own[0] in everything) == ("available: 2 -> 3", False)


@pytest.mark.slow
def test_failed_starts_are_told_once_and_crowd_nothing_out(routed, viewer, watch, monkeypatch):
    monkeypatch.setattr(app_history, "MOST_EVENTS", 3)
    task = routed.launch("web")
    routed.launch("web", framework="aurora")
    routed.sync()
    version = changes.latest_version()
    for cpus in (0.2, 0.3, 0.4):
        routed.mesos.end(task, "TASK_FAILED")
        task = routed.launch("web", healthy=False, cpus=cpus)
        routed.sync()
    down, well = (App.objects.get(state=state) for state in ("down", "ok"))

    page = viewer.get(down.get_absolute_url())
    assert "This app went down. Available: 1 → 0" in words(page, "history")
    assert not re.search("running|nodes|CPUs", words(page, "history"))
    assert page.context["history"].why_no_earlier == "That is when the console first saw it."
    assert len(watch(f"/api/v1/apps/?since={version}").news()) == 3
    assert "crash-looping" in page.text
    assert "crash-looping" not in viewer.get(well.get_absolute_url()).text
    assert routed.findings("crash_loop").keys() == {"web"}
    (problem,) = viewer.get("/").context["problems"]
    assert (problem.kind, [effect.subject_id for effect in problem.folded if effect.kind == "app_down"]) == (
        "crash_loop",
        [down.pk],
    )


@pytest.mark.slow
def test_the_overview_gives_causes_in_many_clusters_with_no_more_queries(mesos, store_cluster, viewer):
    mesos.add_agent()
    mesos.launch("web", healthy=False)
    counts = []
    for name in ("north", "east", "west"):
        synced(store_cluster(mesos, name=name))
        with CaptureQueriesContext(connection) as queries:
            page = viewer.get("/")
        counts.append(len(queries))
    assert counts[1] == counts[2]
    for name in ("east", "west"):
        assert f"cluster {name} web has no instance available. 1 task is failing the health check." in words(
            page, "problems"
        )
