import time
from datetime import timedelta

import pytest
from django.utils import timezone

from console.models.history import Event
from console.models.mesos import Task
from console.refresh.runner import sync_now
from tests.fixtures.mesos_states import a_state, a_task, an_agent, recorded
from tests.fixtures.mirrored_cluster import agent_states, running_ids, synced


@pytest.mark.parametrize("admits_recovery", [True, False])
@pytest.mark.slow
def test_a_recorded_failover_loses_nothing(replay, store_cluster, admits_recovery):
    cluster, awaited = store_cluster(replay), []
    for step in ["before-failover", "failover-1", "failover-2", "failover-3", "failover-4", "after-failover-complete"]:
        replay.state = recorded(f"state-{step}.json")
        replay.operator_api = 503 if step == "failover-1" and admits_recovery else 200
        synced(cluster)
        assert running_ids() == ["web.1", "web.2", "web.3"]
        assert sum(cluster.agents.values_list("cpus", flat=True)) == 12
        awaited.append((cluster.agents_awaited, cluster.recovering))
    assert awaited == [(0, False), (3, True), (3, True), (2, True), (1, True), (0, False)]
    assert Task.objects.count() == 3
    assert not Event.objects.filter(kind="tasks", changes__has_any_keys=["state", "gone_at"])


@pytest.mark.slow
def test_a_leader_stuck_in_recovery_is_never_believed(mesos, store_cluster, time_machine):
    mesos.launch("web", mesos.add_agent(), task_id="web")
    cluster = store_cluster(mesos)
    synced(cluster)
    mesos.fail_over()
    for _ in range(3):
        synced(cluster)
        time_machine.move_to(timezone.now() + timedelta(hours=1))
    assert running_ids() == ["web"]
    assert "not finished recovery" in sync_now(store_cluster(mesos, "second")).error


def test_a_task_missing_from_an_agent_that_is_back_goes_at_once(mesos, store_cluster):
    back, _ = (mesos.launch(name, mesos.add_agent(), task_id=name) for name in ("lost", "awaited"))
    cluster = store_cluster(mesos)
    synced(cluster)
    mesos.fail_over()
    mesos.load_registry()
    mesos.forget(back)
    mesos.reconnect(back.agent)
    synced(cluster)
    assert (running_ids(), agent_states(cluster)) == (["awaited"], ["active", "awaited"])


def test_an_agent_that_never_returns_becomes_unreachable(mesos, store_cluster):
    task = mesos.launch("web", mesos.add_agent())
    cluster = store_cluster(mesos)
    synced(cluster)
    mesos.fail_over()
    mesos.load_registry()
    synced(cluster)
    mesos.make_unreachable(task.agent)
    synced(cluster)
    assert (running_ids(), agent_states(cluster), cluster.recovering) == ([], ["unreachable"], False)


@pytest.mark.slow
def test_a_cluster_that_really_is_empty_is_believed_the_second_time(replay, store_cluster):
    cluster, recent = store_cluster(replay), {"recovered_slaves": [], "unreachable_slaves": 0}
    replay.operator_api, replay.state = 200, a_state([a_task()], **recent)
    synced(cluster)
    replay.state = a_state(slaves=[], frameworks=[], **recent)
    synced(cluster)
    assert running_ids() == ["web.1"]
    for _ in range(2):
        synced(cluster)
        assert (running_ids(), agent_states(cluster), cluster.recovering) == ([], ["gone"], False)
    assert cluster.nodes.get(gone_at=None).ready != "true"


@pytest.mark.slow
def test_an_old_master_gets_ten_minutes_to_find_its_agents(replay, store_cluster, time_machine):
    cluster = store_cluster(replay)
    replay.state = a_state(
        [a_task("one"), a_task("lost"), a_task("two", slave_id="S2")], slaves=[an_agent(), an_agent(2)]
    )
    synced(cluster)
    elected = {"id": "M2", "elected_time": time.time()}
    for state, running in (
        (a_state(slaves=[], frameworks=[], **elected), ["lost", "one", "two"]),
        (a_state(frameworks=[], **elected), ["lost", "one", "two"]),
        (a_state([a_task("one")], **elected), ["one", "two"]),
    ):
        replay.state = state
        synced(cluster)
        assert (running_ids(), cluster.recovering) == (running, True)
    time_machine.move_to(timezone.now() + timedelta(minutes=11))
    synced(cluster)
    assert (running_ids(), agent_states(cluster), cluster.recovering) == (["one"], ["active", "gone"], False)
