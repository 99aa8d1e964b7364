import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.history import changes
from console.mirror.mesos import pruning, tasks
from console.models.mesos import Agent, Framework, PrunedTask, Task
from console.refresh.runner import sync_now
from providers.simulator.mesos.bulk import populate, replace_tasks
from providers.simulator.server import Fault, Reply
from tests.fixtures.mesos_states import a_state, a_status, a_task, an_agent, encoded, recorded
from tests.fixtures.mirrored_cluster import agent_states, running_ids, synced


@pytest.fixture
def cluster(mesos, store_cluster):
    return store_cluster(mesos)


@pytest.fixture
def replayed(replay, store_cluster):
    """Serve a state, and sync."""
    cluster = store_cluster(replay)

    def show(state):
        replay.state = state
        return synced(cluster)

    show.cluster = cluster
    return show


def runs_of(task_id):
    rows = Task.objects.filter(task_id=task_id).order_by("pk")
    return [row.state.removeprefix("TASK_") + " gone" * bool(row.gone_at) for row in rows]


def test_a_real_state_is_mirrored(replayed):
    run = replayed(recorded("state.json"))
    assert (replayed.cluster.mesos_name, replayed.cluster.leader) == ("lab", "127.0.0.1:15050")
    assert (run.counts["agents added"], run.counts["tasks added"]) == (4, 10)
    assert sorted(runs_of("job.1")) == ["FAILED", "FINISHED", "RUNNING"]
    assert runs_of("web.1") == ["RUNNING", "RUNNING"]
    db = Task.objects.get(task_id="db.1")
    assert (db.node.name, db.address, db.cpus, db.framework.name) == (
        "agent-3.mesos.test",
        "192.0.2.10",
        1.5,
        "marathon",
    )
    assert (db.ports, db.started_at.timestamp()) == ([[15150, "port0", "tcp"]], pytest.approx(1798171897.74))
    assert [agent.hostname for agent in Agent.objects.filter(has_kubelet=True)] == ["agent-1.mesos.test"]


def inventory_writes(queries):
    writes = (re.search(r'(INSERT INTO|UPDATE|DELETE FROM) "?console_(\w+)', query["sql"]) for query in queries)
    return {write[2] for write in writes if write} & {
        "agent",
        "framework",
        "task",
        "node",
        "event",
        "maintenancewindow",
    }


@pytest.mark.slow
def test_an_unchanged_state_writes_nothing(replayed):
    twins = [a_task("twin"), a_task("twin", slave_id="S2"), a_task("odd", name=7), a_task("")]
    for state in (recorded("state-oddities.json"), a_state(twins, [a_task("unfinished")])):
        replayed(state), replayed(state)
        with CaptureQueriesContext(connection) as queries:
            replayed(state)
        assert inventory_writes(queries) == set()


@pytest.mark.slow
def test_queries_do_not_grow_with_the_cluster(start_mesos, store_cluster):
    counts = []
    for size in (20, 200):
        mesos = start_mesos(size)
        populate(mesos, agents=size // 10, tasks=size)
        cluster = store_cluster(mesos, f"c{size}")
        with CaptureQueriesContext(connection) as queries:
            synced(cluster)
            replace_tasks(mesos, 0.5)
            assert synced(cluster).counts["tasks added"] == size // 2
        # PostgreSQL's statistics are refreshed only after a write of many rows.
        counts.append(sum(not re.search("ANALYZE|pg_class", query["sql"]) for query in queries))
    assert counts[1] <= counts[0] + 10


def test_labels_are_stored_masked_and_no_other_secret_at_all(replayed):
    labels = [{"key": "traefik.frontend.auth.basic.users", "value": "ops:$apr1$salt$hash"}]
    replayed(a_state([a_task(labels=labels), a_task("plain", labels=[{"key": "a", "value": "b"}])]))
    secret, plain = Task.objects.order_by("pk")
    assert (secret.labels[0][1], secret.raw_labels[0][1]) == ("ops:********", "ops:$apr1$salt$hash")
    assert (plain.raw_labels, plain.secret_labels) == ([["a", "b"]], [])


def test_odd_records_are_kept_or_skipped_and_counted_every_time(replayed):
    agents = [an_agent(), an_agent(2, hostname="<html>\0" * 999, resources=[]), an_agent(3, hostname=None), {}]
    state = a_state([a_task(), a_task("odd", name="a\0b", statuses=[a_status(timestamp=2e10)]), {}], slaves=agents)
    for _ in range(2):
        counts = replayed(state).counts
        assert (counts["odd records cleaned"], counts["odd records skipped"]) == (3, 2)
    assert running_ids() == ["odd", "web.1"]
    assert Agent.objects.get(agent_id="S3").node.name == "127.0.1.3"


def test_an_unreadable_task_list_is_not_an_empty_one(replayed):
    replayed(a_state([a_task()]))
    replayed(a_state(frameworks=[{"id": "F1", "tasks": "many"}]))
    assert running_ids() == ["web.1"]


@pytest.mark.parametrize("reply", [Reply(200, encoded(a_state())[:-9]), Reply(200, b"{}"), Reply(500, b"<html>")])
def test_a_bad_reply_changes_nothing(replay, replayed, reply):
    replayed(a_state([a_task()]))
    replay.faults.append(Fault("", reply=reply))
    with CaptureQueriesContext(connection) as queries:
        assert replay.address in sync_now(replayed.cluster).error
    assert inventory_writes(queries) <= {"event", "node"}
    assert (running_ids(), agent_states(replayed.cluster)) == (["web.1"], ["active"])


@pytest.mark.slow
def test_a_task_ends_or_vanishes(mesos, cluster):
    mesos.add_agent()
    ended, vanished = mesos.launch("a", task_id="a"), mesos.launch("b", task_id="b")
    synced(cluster)
    mesos.end(ended, "TASK_FAILED")
    mesos.forget(vanished)
    synced(cluster)
    mesos.forget(ended)
    synced(cluster)
    assert (runs_of("a"), runs_of("b")) == (["FAILED"], ["RUNNING gone"])
    assert set(Task.objects.values_list("not_routed", "digest")) == {("not_running", None)}


@pytest.mark.slow
def test_a_reused_id_gets_a_row_for_each_run(mesos, cluster):
    agent = mesos.add_agent()
    task = mesos.launch("job", agent, task_id="job", state="TASK_STAGING")
    synced(cluster)
    mesos.set_state(task, "TASK_RUNNING")
    synced(cluster)
    mesos.end(task, "TASK_FAILED")
    task = mesos.launch("job", agent, task_id="job")
    synced(cluster)
    mesos.forget(task)
    mesos.launch("job", agent, task_id="job", state="TASK_STAGING")
    synced(cluster)
    assert runs_of("job") == ["FAILED", "RUNNING gone", "STAGING"]


@pytest.mark.slow
def test_runs_on_a_master_that_names_no_containers(replayed):
    def run(*steps):
        return a_task(state=steps[-1][0], statuses=[a_status(state, at) for state, at in steps])

    replayed(a_state([run(("TASK_RUNNING", 10))]))
    # A health check overwrote its only status.
    replayed(a_state([run(("TASK_RUNNING", 20))]))
    assert (runs_of("web.1"), Task.objects.get().started_at.timestamp()) == (["RUNNING"], 10)
    replayed(a_state([run(("TASK_RUNNING", 40))], [run(("TASK_RUNNING", 20), ("TASK_FAILED", 30))]))
    assert runs_of("web.1") == ["FAILED", "RUNNING"]


def test_of_two_live_records_of_one_id_the_first_counts_whatever_came_before(replayed, monkeypatch):
    monkeypatch.setattr(tasks, "BATCH", 1)
    first, second = a_task(slave_id="S2"), a_task()
    replayed(a_state([second]))
    replayed(a_state([first, second]))
    assert Task.objects.get(gone_at=None).mesos_agent_id == "S2"


def test_a_task_left_running_by_a_completed_framework_is_gone(replayed):
    replayed(a_state([a_task()]))
    replayed(a_state(frameworks=[], completed_frameworks=[{"id": "F1", "completed_tasks": [a_task()]}]))
    assert (runs_of("web.1"), Framework.objects.get().state) == (["RUNNING gone"], "completed")
    replayed(a_state(frameworks=[]))
    assert Framework.objects.get().gone_at


@pytest.mark.slow
def test_agents_troubles_are_told_apart(mesos, cluster):
    mesos.hold_drains = True
    troubles = (mesos.disconnect, mesos.deactivate, mesos.drain, mesos.make_unreachable, mesos.mark_gone)
    troubles += (mesos.remove_agent, mesos.wipe)
    agents = [mesos.launch("web", mesos.add_agent()).agent for _ in troubles]
    synced(cluster)
    for trouble, agent in zip(troubles, agents, strict=True):
        trouble(agent)
    synced(cluster)
    assert agent_states(cluster) == [
        *("disconnected", "deactivated", "draining", "unreachable"),
        *["gone"] * 3,
        "active",
    ]
    rows = list(cluster.agents.order_by("pk"))
    assert [row.gone_reason for row in rows if row.gone_at] == ["marked_gone", "removed", "replaced"]
    assert (rows[-1].node, rows[3].node.tasks.get().state) == (rows[-2].node, "TASK_UNREACHABLE")


@pytest.mark.slow
def test_an_unreachable_agent_returns_with_the_same_runs(mesos, cluster):
    task = mesos.launch("web", mesos.add_agent(), task_id="web")
    idle = mesos.add_agent()
    for step, states in (
        (mesos.reconnect, "active"),
        (mesos.make_unreachable, "unreachable"),
        (mesos.reconnect, "active"),
    ):
        step(task.agent), step(idle)
        synced(cluster)
        assert agent_states(cluster) == [states] * 2
    assert [entry[0] for entry in Task.objects.get().statuses][-2:] == ["TASK_RUNNING", "TASK_UNREACHABLE"]
    assert runs_of("web") == ["RUNNING"]


@pytest.mark.slow
def test_tasks_of_a_retired_node_come_back_with_their_agent(mesos, cluster):
    agent = mesos.launch("web", mesos.add_agent(), task_id="web").agent
    mesos.disconnect(agent)
    synced(cluster)
    changes.update(Task.objects.get(), gone_at=timezone.now())
    synced(cluster)
    assert running_ids() == []
    mesos.reconnect(agent)
    synced(cluster)
    assert runs_of("web") == ["RUNNING"]


def test_agents_on_one_host_share_a_node_and_dns_fills_in_an_address(replayed):
    replayed(a_state(slaves=[an_agent(1, hostname="LocalHost", pid=None), an_agent(2, hostname="localhost")]))
    assert set(Agent.objects.values_list("node__name", "address")) == {
        ("localhost", "127.0.0.1"),
        ("localhost", "127.0.1.2"),
    }


def test_a_task_is_linked_when_its_agent_turns_up(replayed):
    replayed(a_state([a_task(slave_id="S2")]))
    replayed(a_state([a_task(slave_id="S2")], slaves=[an_agent(2)]))
    assert Task.objects.get().node.name == "agent-2.test"


def test_the_maintenance_schedule_survives_a_failed_read(mesos, cluster):
    mesos.schedule_maintenance(mesos.add_agent("Big.Host"), start=1000, seconds=60)
    synced(cluster)
    mesos.leader.faults.append(Fault("maintenance", reply=Reply(500)))
    assert "maintenance schedule" in synced(cluster).warnings[0]
    window = cluster.maintenance_windows.get()
    assert (window.hostname, window.ends_at.timestamp()) == ("big.host", 1060)


@pytest.mark.slow
def test_what_was_pruned_is_not_inserted_again(mesos, cluster, time_machine):
    mesos.clock = lambda: timezone.now().timestamp()
    mesos.add_agent()
    old, vanished, _ = (mesos.launch(name, task_id=name) for name in ("old", "vanished", "running"))
    mesos.end(old)
    synced(cluster)
    mesos.forget(vanished)
    synced(cluster)
    assert pruning.prune() == {}
    time_machine.move_to(timezone.now() + timedelta(days=15))
    mesos.end(mesos.launch("recent", task_id="recent"))
    synced(cluster)
    assert pruning.prune() == {"tasks": 2}
    synced(cluster)
    assert sorted(Task.objects.values_list("task_id", flat=True)) == ["recent", "running"]
    mesos.forget(old)
    synced(cluster)
    assert not PrunedTask.objects.exists()
