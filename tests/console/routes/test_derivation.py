import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.history import changes
from console.history.audit import SYSTEM
from console.jobs import routes as jobs
from console.models.apps import App
from console.models.history import Event
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.routes import Route, RoutePool, RoutingStatus
from console.refresh.runner import _begin, sync_now
from console.routes.derivation import refresh_routes
from console.routes.impact import routes_emptied_by, routes_of_task, routes_that_used
from console.sources.clusters.setup import edit_cluster
from providers.simulator.server import Fault, Reply
from tests.providers.formats.traefik.building import USER
from tests.waiting import in_thread, until

POOL = {"backend": "shop"}


def test_a_route_follows_its_tasks_health(routed):
    first, _ = routed.launch(healthy=True), routed.launch(agent=1)
    routed.sync()
    assert routed.served() == {"web": 2}
    routed.mesos.set_health(first, False)
    routed.sync()
    assert (routed.served(), routed.row(first).not_routed) == ({"web": 1}, "unhealthy")
    routed.mesos.set_health(first, True)
    routed.sync()
    assert (routed.served(), routed.row(first).not_routed) == ({"web": 2}, "")


def test_only_the_apps_that_changed_are_read_and_written(routed):
    routed.launch("quiet"), routed.launch("hidden", {"enable": "false"})
    routed.sync()
    before, version = routed.fetch().content, changes.latest_version()
    assert not refresh_routes(routed.cluster)
    routed.sync()
    assert (routed.fetch().content, changes.latest_version()) == (before, version)
    routed.launch("busy")
    with CaptureQueriesContext(connection) as queries:
        routed.sync()
    assert not [query["sql"] for query in queries if "'quiet'" in query["sql"] or "'hidden'" in query["sql"]]
    assert [event.name for event in Event.objects.filter(kind="routes", version__gt=version)] == ["busy"]


@pytest.mark.slow
def test_the_last_good_document_outlasts_an_outage_and_each_phase_of_a_failover(routed):
    routed.launch(), routed.launch(agent=1)
    routed.sync()
    good = routed.fetch().content
    routed.mesos.leader.faults.append(Fault("state", reply=Reply(503), times=1))
    mesos = routed.mesos
    for step in (lambda: None, mesos.fail_over, mesos.load_registry, lambda: mesos.reconnect(routed.agents[0])):
        step()
        sync_now(routed.cluster)
        assert routed.fetch().content == good


@pytest.mark.slow
def test_an_agents_new_address_and_a_nodes_new_name_reach_its_routes(routed):
    routed.launch()
    routed.sync()
    agent = Agent.objects.get(address="127.0.1.1")
    changes.update(agent, address="127.0.1.9")
    jobs.refresh(routed.cluster.pk)
    assert "http://127.0.1.9:" in routed.fetch().text
    changes.update(agent.node, name="renamed")
    jobs.refresh(routed.cluster.pk)
    assert routed.route().serving_members[0].node == "renamed"


@pytest.mark.django_db(transaction=True)
def test_a_clusters_jobs_do_not_pile_up_behind_the_write_lock(routed):
    routed.launch()
    routed.sync()
    changes.update(Agent.objects.get(address="127.0.1.1"), address="127.0.1.9")
    with ThreadPoolExecutor(8) as pool, changes.writing():
        woken = [pool.submit(in_thread, jobs.refresh, routed.cluster.pk) for _ in range(8)]
        until(lambda: sum(not job.done() for job in woken) <= 2, 10)
    assert [job.exception() for job in woken] == [None] * 8
    assert "http://127.0.1.9:" in routed.fetch().text


def test_new_settings_take_effect_without_a_sync(routed):
    task = routed.launch()
    routed.sync()
    edit_cluster(routed.cluster, {"domain": "other.test"}, SYSTEM)
    jobs.catch_up()
    assert "Host(`web.other.test`)" in routed.fetch().text
    edit_cluster(routed.cluster, {"exposed_by_default": False}, SYSTEM)
    jobs.catch_up()
    assert (routed.fetch().content, routed.row(task).not_routed) == (b"{}", "disabled")
    assert routed.api.get("/api/v1/routes/").json()["results"] == []
    assert not routed.findings("route_down")


@pytest.mark.parametrize("events_expire", [False, True])
def test_work_cut_short_by_a_crash_is_finished_later(routed, events_expire):
    routed.launch("old")
    routed.sync()
    routed.launch("new")

    def crash(execute, sql, *arguments):
        if sql.startswith('DELETE FROM "console_publishedroute"'):
            raise SystemExit
        return execute(sql, *arguments)

    with connection.execute_wrapper(crash), pytest.raises(SystemExit):
        routed.sync()
    assert routed.served() == {"old": 1}
    if events_expire:
        changes.update(routed.cluster, paused=True)
        Event.objects.filter(version__lt=changes.latest_version()).delete()
    jobs.catch_up()
    assert routed.served() == {"old": 1, "new": 1}


def test_a_pool_follows_the_apps_that_join_and_leave(routed):
    routed.launch("blue", POOL)
    routed.sync()
    green = routed.launch("green", POOL, agent=1)
    routed.sync()
    assert routed.served() == {"blue": 2, "green": 2}
    assert [route.name for route in routes_of_task(routed.row(green))] == ["green", "blue"]
    routed.mesos.end(green, "TASK_KILLED")
    routed.sync()
    assert routed.served() == {"blue": 1}


@pytest.mark.slow
def test_any_run_of_changes_leaves_what_deriving_everything_gives(routed):
    chance = random.Random(7)
    choices = [{}, POOL, {"backend": "b"}, POOL | {"frontend.auth.basic": USER}, {"frontend.rule": "Host:same.test"}]
    choices += [{"a.portIndex": "0", "b.backend": "shop"}, {"enable": "false"}, {"frontend.auth.digest.users": "x"}]

    def picture():
        routes = routed.api.get("/api/v1/routes/").json()["results"]
        return routed.fetch().content, routes, list(routed.cluster.tasks.order_by("pk").values_list("not_routed"))

    for _ in range(25):
        for _ in range(3):
            if len(routed.mesos.tasks) < 6 or chance.random() < 0.3:
                routed.launch(chance.choice("uvwxy"), chance.choice(choices), chance.randrange(2), healthy=True)
            elif chance.random() < 0.4:
                routed.mesos.set_health(chance.choice(routed.mesos.tasks), chance.random() < 0.5)
            else:
                routed.mesos.end(chance.choice(routed.mesos.tasks), "TASK_FAILED")
        routed.sync()
        followed = picture()
        RoutingStatus.objects.update(version=None)
        assert refresh_routes(routed.cluster)
        assert picture() == followed


@pytest.mark.parametrize(("ending", "severity", "hours"), [("TASK_KILLED", "medium", 1), ("TASK_FAILED", "high", 24)])
@pytest.mark.slow
def test_a_route_with_no_task_left_is_a_finding_until_it_is_given_up(routed, ending, severity, hours):
    task = routed.launch()
    routed.sync()
    routed.mesos.end(task, ending)
    routed.sync()
    assert (routed.fetch().content, routed.route().state) == (b"{}", "down")
    for minutes, expected in ((-1, [severity]), (1, [])):
        with time_machine.travel(timezone.now() + timedelta(hours=hours, minutes=minutes)):
            jobs.catch_up()
        assert [finding.severity for finding in routed.findings("route_down").values()] == expected
    gone = routed.route()
    assert gone.gone_at
    routed.launch()
    routed.sync()
    assert (routed.route().pk, routed.route().gone_at, routed.served()) == (gone.pk, None, {"web": 1})


def test_a_long_gone_route_is_forgotten(routed, settings):
    routed.launch()
    routed.sync()
    edit_cluster(routed.cluster, {"domain": ""}, SYSTEM)
    jobs.catch_up()
    with time_machine.travel(timezone.now() + settings.TASK_RETENTION + timedelta(minutes=1)):
        jobs.catch_up()
    assert not Route.objects.exists()


def test_an_app_found_unhealthy_is_down_but_one_that_is_only_starting_is_not(routed):
    routed.launch(state="TASK_STAGING"), routed.launch("sick", healthy=False)
    routed.sync()
    assert (routed.route().state, list(routed.findings("route_down"))) == ("unrouted", ["sick"])


@pytest.mark.slow
def test_label_findings_open_and_close(routed):
    same = {"frontend.rule": "Host:same.test"}
    culprits = [routed.launch("typo", {"portIndex": "3"}), routed.launch("twin", same)]
    routed.launch("first", same), routed.launch("rolling")
    culprits.append(routed.launch("rolling", {"frontend.priority": "9"}))
    routed.launch("loser", same | {"frontend.priority": "1"})
    (
        routed.launch("blue", POOL | {"frontend.rule": "Path:/"}),
        routed.launch("green", POOL | {"frontend.rule": "Path:/"}),
    )
    for entry_point in ("web", "alt"):
        routed.launch(f"on-{entry_point}", {"frontend.rule": "Path:/a", "frontend.entryPoints": entry_point})
    routed.sync()
    assert "traefik.portIndex is 3" in routed.findings("bad_label")["typo"].message
    assert "traefik.frontend.priority" in routed.findings("tasks_disagree")["rolling"].message
    clashes = {name: finding.severity for name, finding in routed.findings("route_clash").items()}
    assert clashes == {"first": "medium", "twin": "medium", "loser": "low"}
    for task in culprits:
        routed.mesos.end(task, "TASK_KILLED")
    routed.sync()
    assert not routed.findings("bad_label") | routed.findings("tasks_disagree")
    assert routed.findings("route_clash").keys() == {"loser"}


def test_which_routes_depend_on_a_node(routed):
    routed.launch("spread"), routed.launch("spread", agent=1), routed.launch("alone"), routed.launch("other", agent=1)
    routed.launch("limping"), routed.launch("limping", agent=1, healthy=False)
    routed.sync()
    first, second = Node.objects.order_by("name")
    assert [route.name for route in routes_emptied_by([first.pk])] == ["alone", "limping"]
    assert len(routes_emptied_by([first.pk, second.pk])) == 4
    routed.mesos.make_unreachable(routed.agents[0])
    routed.sync()
    first.refresh_from_db()
    left = {route.name: route.backend_count for route in routes_that_used(first)}
    assert left == {"alone": 0, "limping": 0, "spread": 1}
    assert routed.findings("route_down").keys() == {"alone", "limping"}


@pytest.mark.slow
def test_a_pool_of_many_apps_is_stored_served_and_logged_once(routed):
    tasks = [routed.launch(f"app{number}", POOL, agent=number % 2) for number in range(40)]
    routed.launch("guarded", POOL | {"frontend.auth.basic": USER})
    routed.sync()
    assert set(routed.served().items()) == {*((f"app{number}", 40) for number in range(40)), ("guarded", 41)}
    assert routed.fetch().text.count('"url"') == 81
    stored = [*Route.objects.all(), *RoutePool.objects.all()]
    assert sum(len(row.backends) + len(row.left_out) for row in stored) == 41 + 81 + 1

    version = changes.latest_version()
    routed.launch("app0", POOL)
    routed.sync()
    listed = routed.api.get("/api/v1/routes/?name=app7").json()["results"][0]
    assert (listed["backend_count"], len(listed["backends"]), len(listed["left_out"])) == (41, 41, 1)
    routed.mesos.end(tasks[0], "TASK_KILLED")
    routed.sync()
    assert [event.name for event in Event.objects.filter(kind="routes", version__gt=version)] == ["app0", "app0"]

    for task in list(routed.mesos.tasks)[1:]:
        routed.mesos.end(task, "TASK_KILLED")
    routed.sync()
    assert (routed.served(), RoutePool.objects.count(), routed.fetch().text.count('"url"')) == ({"app1": 1}, 0, 1)


@pytest.mark.parametrize("writing", [False, True])
def test_routes_follow_any_number_of_changes_while_a_sync_only_waits_for_its_master(routed, writing):
    for number in range(jobs.MOST_APPS_DURING_SYNC + 1):
        routed.launch(f"app{number}")
    routed.sync()
    run = _begin(routed.cluster, asked=True)
    token = changes.current_sync_run.set(run.record.pk if writing else None)
    with changes.writing():
        batch = changes.Batch()
        for row in routed.cluster.tasks.all():
            batch.update(row, state="TASK_KILLED", ended_at=timezone.now())
        batch.flush()
    changes.current_sync_run.reset(token)
    jobs.refresh(routed.cluster.pk)
    assert bool(routed.served()) == writing


def test_apps_of_one_name_in_two_frameworks_share_a_route_and_are_a_finding_unless_pooled(routed):
    other = "team-b"
    routed.launch(), routed.launch("pooled", POOL), routed.launch("pooled", POOL, framework=other)
    rival = routed.launch(agent=1, framework=other)
    routed.sync()
    assert routed.served() == {"web": 2, "pooled": 2}
    [(subject, finding)] = routed.findings("app_name_shared").items()
    assert (subject, "marathon and team-b" in finding.message) == ("web", True)
    routed.mesos.end(rival, "TASK_KILLED")
    routed.sync()
    assert not routed.findings("app_name_shared")


def test_failures_of_one_name_in_different_frameworks_are_no_crash_loop(routed):
    for name in ("job-1", "job-2", "job-3", "job-3", "job-3"):
        assert not routed.findings("crash_loop")
        routed.mesos.end(routed.launch("Task 0", framework=name), "TASK_FAILED")
        routed.sync()
    assert routed.findings("crash_loop").keys() == {"Task 0"}
    finding, page = routed.findings("crash_loop")["Task 0"], App.objects.get(framework__name="job-3").get_absolute_url()
    assert (finding.subject_url, finding.action_url) == (page, page)
