"""Apps of a framework that does not say what it wants, from a simulated Mesos over HTTP."""

import random
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.findings.engine import refresh_findings, review_findings
from console.history import changes, expiry, future_times
from console.jobs import routes as jobs
from console.mirror.mesos.pruning import prune
from console.models.apps import App, AppProgress
from console.models.clusters import Cluster
from console.models.history import Event
from console.models.mesos import Task
from console.refresh.runner import sync_now
from console.workloads.derivation import refresh_apps
from providers.simulator.server import Fault, Reply
from tests.console.mirror.mesos.test_events import Tap


@pytest.fixture
def no_grace(settings):
    settings.APP_GRACE = timedelta(0)


def states():
    return {app.name: (app.state, app.available, app.minimum) for app in App.objects.filter(gone_at=None)}


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def test_how_the_last_task_ended_decides_an_app_that_nobody_wants(routed, no_grace):
    mesos, launch = routed.mesos, routed.launch
    for name, state in {"crashed": "FAILED", "lost": "LOST", "stopped": "KILLED", "report": "FINISHED"}.items():
        mesos.end(launch(name, ports=0), f"TASK_{state}", message="Command exited with status 3")
    forgotten, sick = launch("forgotten"), launch("sick", healthy=False)
    launch("pulling", state="TASK_STAGING")
    launch("web"), launch("web", agent=1), launch("web", healthy=False)
    routed.sync()
    mesos.forget(forgotten)
    launch("report", ports=0)
    routed.sync()
    assert states() == {
        "crashed": ("down", 0, 1),
        "lost": ("down", 0, 1),
        "stopped": ("stopped", 0, None),
        "report": ("job", 1, None),
        "forgotten": ("stopped", 0, None),
        "sick": ("down", 0, 1),
        "pulling": ("deploying", 0, 1),
        "web": ("ok", 2, 1),
    }
    assert {app.wanted for app in App.objects.all()} == {None}
    down = routed.findings("app_down")
    assert down.keys() == {"crashed", "lost", "sick"}
    assert down["sick"].message == "sick has no instance available. 1 task is failing the health check."
    assert "Its last task to end failed on agent-1" in down["crashed"].message

    mesos.set_health(sick, True)
    launch("crashed")
    routed.sync()
    assert routed.findings("app_down").keys() == {"lost"}


@pytest.mark.slow
def test_an_app_is_down_only_once_a_look_after_the_grace_says_so(routed):
    routed.launch("db")
    routed.sync()
    routed.mesos.disconnect(routed.agents[0])
    routed.sync()
    assert (states(), App.objects.get().tone) == ({"db": ("ok", 0, 1)}, "warn")
    with later(seconds=61):
        jobs.catch_up()
        assert states() == {"db": ("ok", 0, 1)}
        routed.sync()
        [finding] = routed.findings("app_down").values()
        assert finding.message.endswith(f"Its host {finding.node} is not ready. Its agent has disconnected from Mesos.")
        routed.mesos.reconnect(routed.agents[0])
        routed.sync()
    assert (states(), routed.findings("app_down")) == ({"db": ("ok", 1, 1)}, {})


@pytest.mark.slow
def test_stale_data_and_a_failover_neither_open_nor_close_a_finding(routed):
    mesos = routed.mesos
    routed.launch("web", agent=1)
    mesos.end(routed.launch("db"), "TASK_FAILED")
    cache = routed.launch("cache")
    with later(minutes=2):
        routed.sync()
        opened = routed.findings("app_down")["db"].pk
        mesos.end(cache, "TASK_FAILED")
        routed.sync()
    with later(minutes=4):
        mesos.leader.faults.append(Fault("state", reply=Reply(503), times=1))
        for step in (lambda: None, mesos.fail_over, mesos.load_registry, lambda: mesos.reconnect(routed.agents[0])):
            step()
            sync_now(routed.cluster)
            assert [finding.pk for finding in routed.findings("app_down").values()] == [opened]
            assert (states()["web"], routed.findings("framework_gone")) == (("ok", 1, 1), {})
        mesos.finish_failover()
        routed.sync()
    with later(minutes=30):
        routed.sync()
        assert routed.findings("app_down").keys() == {"db", "cache"}


def test_the_minimum_comes_from_a_label_or_from_the_last_hour(routed, no_grace):
    mesos = routed.mesos
    brokers = [routed.launch("kafka", agent=n % 2) for n in range(4)]
    voters = [mesos.launch("etcd", labels={"moorage.minimum": " 3 "}) for _ in range(3)]
    workers = [mesos.launch("worker", labels={"moorage.minimum": "most"}) for _ in range(4)]
    routed.sync()
    assert states() == {"kafka": ("ok", 4, 3), "etcd": ("ok", 3, 3), "worker": ("ok", 4, 3)}
    for task, state in [(voters[0], "KILLED"), *((each, "FAILED") for each in brokers[:2])]:
        mesos.end(task, f"TASK_{state}")
    for task in workers[:2]:
        mesos.end(task, "TASK_KILLED")
    routed.sync()
    assert states() == {"kafka": ("degraded", 2, 3), "etcd": ("degraded", 2, 3), "worker": ("ok", 2, 3)}
    assert routed.findings("app_degraded")["etcd"].message == "etcd has 2 instances available, below its minimum of 3."
    with later(minutes=61):
        routed.sync()
    assert states() == {"kafka": ("ok", 2, 1), "etcd": ("degraded", 2, 3), "worker": ("ok", 2, 1)}


def test_neither_a_rolling_restart_nor_a_jobs_retry_is_a_problem(mesos, routed, no_grace):
    agents = [*routed.agents, mesos.add_agent()]
    mesos.end(routed.launch("etl", ports=0))
    old, new = ([mesos.launch("web", agent) for agent in agents] for _ in range(2))
    steps = [routed.launch("etl", ports=0) for _ in range(4)]
    routed.sync()
    for task in old:
        mesos.end(task, "TASK_KILLED")
    routed.sync()
    for task in (new[0], *steps[:3]):
        mesos.end(task, "TASK_FAILED")
    mesos.launch("web", agents[0])
    routed.sync()
    assert states() == {"web": ("ok", 3, 5), "etl": ("job", 1, None)}
    assert not routed.findings("app_degraded") | routed.findings("quorum_at_risk")


@pytest.mark.slow
def test_a_grace_needs_a_poll_for_what_the_stream_leaves_out_and_survives_a_clock_set_back(mesos, routed):
    changes.update(routed.cluster, interval=300)
    routed.launch("db", framework="aurora")
    aurora = mesos.framework("aurora")
    with later(hours=2):
        routed.sync()
        aurora.connected = False
        mesos.disconnect(routed.agents[0])
        routed.sync()
        with later(seconds=65):
            review_findings(Cluster.objects.get())
            assert not routed.findings("framework_gone")
            changes.update(routed.cluster, stream_until=timezone.now() + timedelta(seconds=10))
            jobs.catch_up()
            assert states() == {"db": ("ok", 0, 1)}
    future_times.mend()
    routed.sync()
    with later(seconds=65):
        routed.sync()
    assert states() == {"db": ("down", 0, 1)}


def test_an_ended_frameworks_services_are_excused_neither_by_its_jobs_nor_by_a_namesake(mesos, routed, no_grace):
    mesos.end(routed.launch("cron", framework="prod", ports=0))
    mesos.end(routed.launch("db", framework="prod"), "TASK_FAILED")
    routed.launch("web", framework="prod")
    routed.sync()
    routed.launch("web", framework="staging")
    mesos.tear_down(mesos.framework("prod"))
    routed.sync()
    routed.sync()
    assert routed.findings("app_down").keys() == {"db"}
    assert routed.findings("framework_gone")["prod"].message == "prod has ended. Nothing runs its 2 apps: db and web."


def test_a_node_or_one_of_several_zones_can_put_a_quorum_at_risk(mesos, routed):
    a1, a2, a3 = (mesos.add_agent(attributes={"zone": "a"}) for _ in range(3))
    for name, agents in {"crowded": (a1, a1, a2), "spread": (a1, a2, a3), "single": (a1,)}.items():
        for agent in agents:
            mesos.launch(name, agent)
    routed.sync()
    [finding] = routed.findings("quorum_at_risk").values()
    assert finding.message == (
        f"crowded has 2 of its 3 available instances on the node {a1.hostname}. Losing that node would leave 1, and "
        "its minimum is 2."
    )
    b1, c1 = (mesos.add_agent(attributes={"zone": zone}) for zone in "bc")
    for agent in (a1, b1, c1):
        mesos.launch("safe", agent)
    routed.sync()
    found = routed.findings("quorum_at_risk")
    assert found.keys() == {"crowded", "spread"}
    assert "3 of its 3 available instances in the zone a" in found["spread"].message

    for number in range(11):
        for agent in (a1, a2, b1, c1, routed.agents[0]):
            mesos.launch(f"wide-{number}", agent)
    routed.sync()
    assert routed.findings("quorum_at_risk").keys() == {"crowded", "spread", "east"}


@pytest.mark.slow
def test_a_framework_that_leaves_services_is_a_finding_and_a_batch_one_is_not(routed):
    mesos = routed.mesos
    routed.launch("web", framework="aurora")
    routed.launch("Task 0", framework="spark", ports=0)
    mesos.end(routed.launch("Task 1", framework="spark", ports=0), "TASK_FAILED")
    mesos.end(routed.launch("Task 2", framework="spark", ports=0))
    routed.sync()
    App.objects.filter(name="web").update(minimum_setting=2)
    mesos.tear_down(mesos.framework("spark"))
    aurora = mesos.framework("aurora")
    aurora.connected, mesos.revision = False, mesos.revision + 1
    routed.sync()
    assert not routed.findings("framework_gone")
    with later(minutes=2):
        routed.sync()
        assert [finding.message for finding in routed.findings("framework_gone").values()] == [
            "aurora has disconnected from Mesos. Nothing replaces the tasks of its 1 app: web."
        ]
        assert (states()["Task 1"], routed.findings("app_down")) == (("job", 0, None), {})
        mesos.tear_down(aurora)
        routed.sync()
    with later(minutes=4):
        routed.sync()
        assert routed.findings("framework_gone")["aurora"].message == "aurora has ended. Nothing runs its 1 app: web."
        routed.launch("web", framework="aurora")
        routed.sync()
        assert not routed.findings("framework_gone")
        assert (states()["web"], App.objects.filter(name="web").count()) == (("ok", 1, 2), 2)


def test_an_app_outlives_its_tasks_and_then_goes(routed):
    routed.mesos.end(routed.launch("old"), "TASK_KILLED")
    routed.sync()
    with later(days=15):
        prune()
        routed.sync()
        assert (states(), App.objects.get().tasks().count()) == ({}, 0)
    with later(days=30):
        expiry.expire_all()
        assert not App.objects.exists()


def test_only_the_apps_that_changed_are_read_and_written(routed):
    routed.launch("quiet"), routed.launch("busy")
    routed.sync()
    assert not refresh_apps(routed.cluster)
    version = changes.latest_version()
    routed.launch("busy", agent=1)
    with CaptureQueriesContext(connection) as queries:
        routed.sync()
    assert not [query["sql"] for query in queries if "quiet" in query["sql"]]
    assert [event.name for event in Event.objects.filter(kind="apps", version__gt=version)] == ["busy"]


@pytest.mark.slow
def test_following_the_log_gives_what_deriving_everything_does(routed, no_grace):
    mesos, dice = routed.mesos, random.Random(14)
    for _ in range(12):
        for _ in range(4):
            if not mesos.tasks or dice.random() < 0.5:
                if agents := [agent for agent in mesos.agents if agent.active]:
                    mesos.launch(dice.choice("abc"), dice.choice(agents), healthy=dice.choice([None, True, False]))
            elif dice.random() < 0.7:
                mesos.end(dice.choice(mesos.tasks), f"TASK_{dice.choice(['FAILED', 'KILLED', 'FINISHED'])}")
            else:
                agent = routed.agents[1]
                (mesos.make_unreachable if agent.active else mesos.reconnect)(agent)
        routed.sync()
        followed = list(App.objects.order_by("pk").values())
        AppProgress.objects.all().delete()
        refresh_apps(routed.cluster)
        assert followed
        assert list(App.objects.order_by("pk").values()) == followed


def test_a_secret_in_a_status_message_is_neither_stored_nor_quoted(routed, no_grace):
    said = "Failed to run 'docker run -e PW=planted-7731 db': exited with status 125"
    tasks = [routed.launch("db") for _ in range(3)]
    routed.sync()
    tap = Tap(routed.mesos, routed.cluster)
    for task in tasks:
        routed.mesos.end(task, "TASK_FAILED", message=said)
    tap.deliver()
    assert "planted" not in str([*Task.objects.values(), *Event.objects.values()])
    routed.sync()
    Task.objects.update(message=said)  # as an earlier release stored it
    refresh_findings(routed.cluster)
    for kind in ("app_down", "crash_loop"):
        assert "Failed to run '…': exited with status 125" in routed.findings(kind)["db"].message
