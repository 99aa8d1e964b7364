"""The stream against the poll, with the order of their writes chosen by the test."""

import itertools
import queue
import random

import pytest
from django.db import transaction
from msgspec.json import encode

from console.mirror.mesos.events import store_events
from console.models.mesos import Task
from console.refresh import runner
from providers.mesos.events import read_event
from providers.mesos.recordio import read_records
from providers.simulator.server import Fault, Reply
from tests.fixtures.mesos_states import recorded
from tests.fixtures.mirrored_cluster import running_ids, synced


class Tap:
    """Holds the simulator's events until they are delivered."""

    def __init__(self, mesos, cluster):
        self.mesos, self.cluster, self.waiting = mesos, cluster, queue.SimpleQueue()
        mesos.subscribers.append(self.waiting)

    def take(self, count=None):
        count = min(self.waiting.qsize(), self.waiting.qsize() if count is None else count)
        return [read_event(encode(event)) for _ in range(count) if (event := self.waiting.get())]

    def deliver(self, count=None):
        return store_events(self.cluster, self.take(count))

    def poll_overtaken_by(self, happen):
        """A poll whose state is fetched before `happen`, and written after the stream has told of it."""
        self.mesos.leader.faults.append(Fault("/state", reply=Reply(200, self.mesos.state_body()), times=1))
        run = runner._begin(self.cluster, asked=True)
        happen()
        self.deliver()
        assert not runner._carry_out(run).error


@pytest.fixture
def tap(mesos, store_cluster):
    mesos.clock = itertools.count(1_700_000_000).__next__
    mesos.add_agent()
    cluster = store_cluster(mesos)
    synced(cluster)
    return Tap(mesos, cluster)


def allocated(tap):
    return tap.cluster.agents.values_list("used_cpus", flat=True).get()


def test_an_agents_allocation_follows_its_tasks_between_polls_and_past_a_late_one(mesos, tap):
    first = mesos.launch("web", cpus=1)
    tap.deliver()
    assert allocated(tap) == 1
    tap.poll_overtaken_by(lambda: mesos.launch("db", cpus=2))
    assert allocated(tap) == 3
    mesos.end(first)
    tap.deliver()
    assert allocated(tap) == 2


def test_what_is_allocated_to_no_task_that_we_see_stays_allocated(mesos, tap):
    unseen = mesos.launch("hidden", cpus=1)
    del unseen.framework.tasks[unseen.id]
    tap.take()
    synced(tap.cluster)
    mesos.launch("web", cpus=2)
    tap.deliver()
    assert allocated(tap) == 3


def test_a_task_is_followed_without_a_poll(mesos, tap):
    task = mesos.launch("web", healthy=False, labels={"a": "b"}, container_ip="10.0.0.7")
    assert not tap.deliver()
    row = Task.objects.get()
    assert (row.state, row.healthy, row.address, row.labels) == ("TASK_RUNNING", False, "10.0.0.7", [["a", "b"]])
    assert (row.node.name, row.framework.name, row.reason) == ("agent-1.mesos.test", "marathon", "")
    mesos.set_health(task, True)
    mesos.end(task, "TASK_FAILED", reason="REASON_CONTAINER_LIMITATION_MEMORY", message="Out of memory")
    tap.deliver()
    counts = synced(tap.cluster).counts
    row = Task.objects.get()
    assert (row.reason, row.message) == ("REASON_CONTAINER_LIMITATION_MEMORY", "Out of memory")
    assert [entry[2] for entry in row.statuses] == [None, None, False, True, None]
    assert "tasks added" not in counts


def test_an_older_state_never_overwrites_a_newer_event(mesos, tap):
    ending = mesos.launch("a", task_id="ending")
    tap.deliver()
    tap.poll_overtaken_by(lambda: (mesos.end(ending), mesos.launch("b", task_id="new", framework="other")))
    assert running_ids() == ["new"]
    assert Task.objects.count() == 2
    assert not tap.cluster.frameworks.exclude(state="active", gone_at=None)


def test_late_events_add_reasons_and_change_nothing_else(mesos, tap):
    mesos.launch("web", task_id="web", healthy=True)
    mesos.end(mesos.launch("job", task_id="job"), "TASK_FAILED", message="exit 3")
    synced(tap.cluster)
    while not tap.waiting.empty():
        tap.deliver(1)
        assert running_ids() == ["web"]
        assert Task.objects.get(task_id="web").healthy
    assert (Task.objects.count(), Task.objects.get(task_id="job").message) == (2, "exit 3")


def test_what_the_stream_cannot_tell_asks_for_a_poll(mesos, tap):
    task = mesos.launch("web")
    tap.take()
    mesos.set_health(task, True)
    assert tap.deliver()
    synced(tap.cluster)
    mesos.make_unreachable(task.agent)
    assert tap.deliver()
    mesos.reconnect(task.agent)
    assert tap.deliver()
    assert Task.objects.get().state == "TASK_RUNNING"


def test_a_recorded_stream(replay, store_cluster):
    events = [read_event(record) for record in read_records([recorded("subscribe.recordio")], largest=10**6)]
    store_events(store_cluster(replay), events)
    assert sorted((row.task_id, row.state.removeprefix("TASK_")) for row in Task.objects.all()) == [
        ("db.1", "GONE_BY_OPERATOR"),
        ("job.1", "FAILED"),
        ("job.1", "FINISHED"),
        ("job.1", "GONE_BY_OPERATOR"),
        ("pod.1", "KILLED"),
        ("shop_api.1", "KILLED"),
        ("web.1", "GONE_BY_OPERATOR"),
        ("web.1", "RUNNING"),
        ("web.2", "KILLED"),
        ("worker.1", "LOST"),
    ]


# Status history, and the start that is read from it, can hold what only the stream or an earlier poll saw.
TASK_COLUMNS = (
    *("framework__framework_id", "task_id", "mesos_agent_id", "agent__agent_id", "node__name", "state", "healthy"),
    *("name", "app", "role", "address", "ports", "host_ports", "labels", "cpus", "mem", "container_id", "not_routed"),
)


def live_rows(cluster):
    tasks = cluster.tasks.filter(ended_at=None, gone_at=None).exclude(state="TASK_UNREACHABLE")
    unreachable = cluster.tasks.filter(gone_at=None, state="TASK_UNREACHABLE")
    agents = cluster.agents.exclude(state__in=["gone", "unreachable"])
    return [
        sorted(rows, key=repr)
        for rows in (
            tasks.values_list(*TASK_COLUMNS),
            # Only the longer memory knows the node of an agent that is no longer listed.
            unreachable.values_list("task_id", "mesos_agent_id", "container_id"),
            agents.values_list("agent_id", "state", "address", "used_cpus", "node__name"),
            cluster.frameworks.filter(gone_at=None).values_list("framework_id", "name", "state"),
        )
    ]


def something_happens(mesos, rng):
    connected = [agent for agent in mesos.agents if agent.presence == "connected"]
    away = [agent for agent in mesos.agents if agent.presence in ("disconnected", "unreachable", "awaited")]
    roll, task = rng.random(), rng.choice(mesos.tasks) if mesos.tasks else None
    if roll < 0.35 and connected:
        framework, task_id = rng.choice(["a", "b"]), rng.choice(["x", "y", "z"])
        if not any((t.framework.name, t.id) == (framework, task_id) for agent in mesos.agents for t in agent.tasks):
            state = rng.choice(["TASK_STAGING", "TASK_STARTING", "TASK_RUNNING"])
            mesos.launch(task_id, rng.choice(connected), task_id=task_id, framework=framework, state=state)
            mesos.framework(framework).listed = True
    elif roll < 0.5 and task:
        mesos.set_health(task, rng.random() < 0.5)
    elif roll < 0.72 and task:
        rng.choice([mesos.end, mesos.end, mesos.forget])(task)
    elif roll < 0.82 and connected:
        rng.choice([mesos.disconnect, mesos.make_unreachable, mesos.wipe, mesos.mark_gone])(rng.choice(connected))
    elif roll < 0.96:
        mesos.reconnect(rng.choice(away)) if away else mesos.add_agent()
    else:
        mesos.fail_over()
        mesos.load_registry()


@pytest.mark.slow
@pytest.mark.parametrize(
    "seeds", [(0, 1, 2, 75), *(pytest.param(range(at, at + 13), marks=pytest.mark.long) for at in range(3, 120, 13))]
)
def test_any_mix_of_polls_and_events_ends_as_the_last_state_alone_does(start_mesos, store_cluster, seeds):
    for seed in seeds:
        with transaction.atomic():
            rng, mesos = random.Random(seed), start_mesos(seed)
            mesos.clock = itertools.count(1_700_000_000).__next__
            mesos.add_agent(), mesos.add_agent()
            tap = Tap(mesos, store_cluster(mesos))
            for _ in range(60):
                something_happens(mesos, rng)
                if not mesos.subscribers:
                    mesos.subscribers.append(tap.waiting)
                roll = rng.random()
                if roll < 0.4:
                    tap.deliver(rng.randint(1, 9))
                elif roll < 0.45:
                    tap.take(rng.randint(1, 3))
                elif roll < 0.55:
                    synced(tap.cluster)
                elif roll < 0.6:
                    tap.poll_overtaken_by(lambda: something_happens(mesos, rng))  # noqa: B023
            mesos.finish_failover()
            mesos.add_agent()
            fresh = store_cluster(mesos, "fresh")
            synced(tap.cluster), synced(fresh)
            assert live_rows(tap.cluster) == live_rows(fresh), f"seed {seed}"
            ended = [
                set(each.tasks.exclude(ended_at=None).values_list("task_id", "state", "ended_at"))
                for each in (tap.cluster, fresh)
            ]
            assert ended[0] >= ended[1], f"seed {seed}"
            runs = list(tap.cluster.tasks.exclude(container_id="").values_list("container_id", flat=True))
            assert len(runs) == len(set(runs)), f"seed {seed}: one run has two rows"
            mesos.close()
            transaction.set_rollback(True)
