"""A dead host, and all that follows from it, is one problem. What does not follow from it stays apart."""

from datetime import timedelta

import pytest

from console.findings import engine, handling
from console.history import changes
from console.history.audit import SYSTEM
from console.jobs.routes import refresh
from console.models.findings import Finding
from console.models.history import Event
from console.refresh import runner
from tests.fixtures.problems import finding, problems

pytestmark = pytest.mark.slow

NODE = "node_not_ready a"
OF_DB = ["app_down db", "route_down db", "volume_stranded db-data", "volume_stranded held"]
ONLY_ON_A = [["hostname", "CLUSTER", "a"]]


@pytest.fixture(autouse=True)
def no_grace(settings):
    settings.APP_GRACE = timedelta(0)


def test_a_dead_host_explains_its_volumes_apps_and_routes(outage, api):
    outage.add("/shop", constraints=ONLY_ON_A)
    outage.add("/cache", on="ab", constraints=[["hostname", "UNIQUE"], ["hostname", "LIKE", "[ab]"]])
    outage.kill()
    assert problems() == {NODE: sorted([*OF_DB, "app_degraded cache", "app_down shop", "route_down shop"])}
    node = finding(NODE)
    assert (node.services, node.services_down, node.services_degraded) == (["db", "shop", "cache"], 2, 1)
    assert not Finding.objects.filter(awaits_cause=True)

    def listed(query):
        return {
            row["id"]: row["cause"] for row in api.get(f"/api/v1/findings/?severity=high&{query}").json()["results"]
        }

    assert listed("has_cause=false") == {node.pk: None}
    assert listed("") == {node.pk: None} | listed(f"cause={node.pk}")

    written = Event.objects.count()
    engine.refresh_findings(outage.cluster)
    assert Event.objects.count() == written


def test_it_is_one_problem_through_its_recovery_and_none_after(outage):
    outage.kill()
    for _ in range(3):
        outage.marathon.reset_delay(outage.db)
        outage.marathon.tick(3)
    outage.sync()
    assert problems() == {NODE: sorted([*OF_DB, "crash_loop db"])}
    recovery = outage.recover()
    for _ in range(30):
        outage.turn(recovery, after=1)
        if recovery.finished:
            break
        outage.sync()
    outage.sync()
    # No effect stood alone for even one run of the rules, and nothing else came up.
    assert not Event.objects.filter(kind="findings", changes__cause_id__0=finding(NODE).pk)
    assert not Finding.objects.filter(cause=None, severity="high")
    assert (recovery.state, problems()) == ("succeeded", {})
    assert (finding(NODE).severity, finding(NODE).action_label) == ("low", "Bring back or retire")


def test_an_app_that_was_unwell_before_or_is_so_for_another_reason_too_stays_apart(outage):
    sick = outage.add("/sick", health_check=True, constraints=ONLY_ON_A)
    both = outage.add(
        "/both", on="ab", health_check=True, constraints=[["hostname", "LIKE", "[ab]"], ["hostname", "UNIQUE"]]
    )
    outage.mesos.set_health(sick.instances[0].tasks[0], False)
    outage.kill()
    assert problems()["app_down sick"] == ["route_down sick"]
    assert finding("app_degraded both").cause == finding(NODE)
    outage.mesos.set_health(both.instances[0].tasks[0], False)
    outage.sync()
    assert problems()["app_down both"] == ["route_down both"]
    assert problems()[NODE] == OF_DB


def test_a_host_that_died_long_ago_does_not_explain_what_fails_today(outage):
    api = outage.add("/api")
    outage.kill()
    outage.clock.pass_seconds(3000)
    api.crash = "Out of memory."
    outage.mesos.end(api.instances[0].tasks[0], "TASK_FAILED")
    outage.sync()
    assert problems()["app_down api"] == ["route_down api"]
    for _ in range(4):
        outage.marathon.reset_delay(api)
        outage.marathon.tick(3)
    outage.sync()
    assert problems()["crash_loop api"] == ["app_down api", "route_down api"]


def test_an_effect_that_outlives_its_cause_stands_alone(outage):
    outage.kill()
    down = finding("app_down db")
    outage.mesos.reconnect(outage.agents["a"])
    for task in [task for task in outage.mesos.tasks if task.name == "db"]:
        outage.mesos.end(task, "TASK_FAILED")
    outage.sync()
    assert (problems(), finding("app_down db")) == ({"app_down db": ["route_down db"]}, down)
    assert not Finding.objects.filter(gone_at=None, awaits_cause=True)


def test_a_failover_changes_no_cause(outage, settings):
    outage.kill()
    settings.APP_GRACE = timedelta(seconds=60)
    before, version = problems(), Event.objects.latest("version").version

    def come_back():
        for name in "bc":
            outage.mesos.reconnect(outage.agents[name])

    for step in (outage.mesos.fail_over, outage.mesos.load_registry, come_back, outage.mesos.finish_failover):
        step()
        outage.clock.pass_seconds(5)
        outage.sync()
        assert problems() == before
    assert not Event.objects.filter(version__gt=version, kind="findings", changes__has_key="cause_id")


def test_within_the_grace_a_route_is_its_hosts_and_an_acknowledgement_covers_what_follows(outage, settings):
    settings.APP_GRACE = timedelta(seconds=60)
    outage.kill()
    assert problems() == {NODE: OF_DB[1:]}
    handling.acknowledge(finding(NODE), SYSTEM)
    outage.clock.pass_seconds(61)
    outage.sync()
    assert (problems(), finding(NODE).state) == ({NODE: OF_DB}, "acknowledged")


def test_within_the_grace_a_dead_host_already_ranks_by_the_apps_that_it_took(outage, settings):
    settings.APP_GRACE = timedelta(seconds=60)
    unrouted = {"labels": {"traefik.enable": "false"}}
    outage.add("/queue", constraints=ONLY_ON_A, **unrouted)
    outage.add("/cache", on="ab", constraints=[["hostname", "UNIQUE"], ["hostname", "LIKE", "[ab]"]])
    sick = outage.add("/sick", health_check=True, constraints=ONLY_ON_A, **unrouted)
    outage.mesos.set_health(sick.instances[0].tasks[0], False)
    outage.kill()
    early = finding(NODE)
    outage.clock.pass_seconds(61)
    outage.sync()
    assert (early.services, early.harm) == (["db", "queue", "cache"], finding(NODE).harm)


def test_of_two_causes_that_hurt_as_much_the_pages_lead_with_the_dead_host(outage, viewer):
    api = outage.add("/api", on="b", health_check=True)
    outage.kill()
    outage.mesos.set_health(api.instances[0].tasks[0], False)
    outage.sync()
    assert finding(NODE).harm == finding("app_down api").harm
    assert viewer.get("/").context["problems"][0] == viewer.get("/findings/").context["page"].rows[0] == finding(NODE)


def test_an_app_that_is_judged_in_the_middle_of_the_sync_that_loses_its_host_is_that_hosts(outage, monkeypatch):
    store_outcome = runner._store_outcome

    def after_another_workers_turn(run, failure):
        refresh(outage.cluster.pk)
        store_outcome(run, failure)

    monkeypatch.setattr(runner, "_store_outcome", after_another_workers_turn)
    outage.kill()
    assert problems() == {NODE: OF_DB}


def test_a_stopped_servers_volume_waits_a_while_for_mesos_to_miss_the_host(outage):
    outage.sync()
    outage.site.a.status = "SHUTOFF"
    outage.sync()
    assert finding("volume_stranded held").awaits_cause
    outage.clock.pass_seconds(121)
    engine.review_findings(outage.site.cloud)
    assert not finding("volume_stranded held").awaits_cause
    outage.kill()
    assert problems() == {NODE: OF_DB}


def test_a_route_that_the_stream_loses_first_waits_for_its_host(outage):
    outage.sync()
    changes.update(outage.app("db").tasks().get(), state="TASK_UNREACHABLE")
    refresh(outage.cluster.pk)
    assert [finding(name).awaits_cause for name in OF_DB[:2]] == [True, True]


def test_a_framework_that_has_ended_explains_its_apps(outage):
    outage.sync()
    outage.mesos.tear_down(outage.marathon.framework)
    outage.sync()
    assert problems() == {"framework_gone marathon": ["app_down db", "app_down web", "route_down db", "route_down web"]}
