from datetime import timedelta

import pytest
from django.utils import timezone

from console.history import audit
from console.mirror import schedule
from console.mirror.mesos import follower
from console.models.clusters import Cluster
from console.models.heartbeats import Heartbeat
from console.models.routes import PublishedRoute
from console.refresh import streaming
from console.sources.clusters.setup import edit_cluster
from providers.simulator.server import Fault, Reply
from tests.fixtures.mirrored_cluster import running_ids, synced
from tests.waiting import until


@pytest.fixture
def start_streams(db, monkeypatch):
    monkeypatch.setattr(follower, "FIRST_WAIT", 0.05)
    monkeypatch.setattr(streaming, "TEND_SECONDS", 0.05)
    started = []

    def start():
        streams = streaming.Streams()
        streams.until = lambda check: until(lambda: streams.step() or check(), interval=0)
        started.append(streams)
        return streams

    yield start
    for streams in started:
        streams.close()


def is_live():
    return Cluster.objects.get().live


def test_a_change_reaches_the_routes_with_no_worker(mesos, store_cluster, start_streams):
    labels, streams = {"traefik.enable": "true", "traefik.frontend.rule": "Host:web.example.test"}, start_streams()
    mesos.add_agent()
    synced(store_cluster(mesos))
    streams.until(is_live)
    task = mesos.launch("web", labels=labels)
    streams.until(PublishedRoute.objects.exists)
    mesos.end(task, "TASK_FAILED")
    streams.until(lambda: not PublishedRoute.objects.exists())


def test_it_follows_the_leader_through_a_failover(start_mesos, store_cluster, start_streams):
    mesos, streams = start_mesos(masters=2), start_streams()
    mesos.add_agent()
    synced(store_cluster(mesos))
    streams.until(is_live)
    mesos.launch("one", task_id="one")
    streams.until(lambda: running_ids() == ["one"])
    mesos.lose_leader()
    streams.until(lambda: "No leader elected" in Cluster.objects.get().stream_error)
    mesos.fail_over()
    mesos.finish_failover()
    streams.until(is_live)
    mesos.launch("two", task_id="two")
    streams.until(lambda: running_ids() == ["one", "two"])
    assert Heartbeat.objects.get(component="stream").alive


@pytest.mark.parametrize("cache_ttl", [0, 600])
def test_subscribing_brings_a_poll_forward_but_not_past_the_cache_time(mesos, store_cluster, start_streams, cache_ttl):
    cluster = store_cluster(mesos, interval=3600, cache_ttl=cache_ttl)
    run = synced(cluster)
    start_streams().until(lambda: Cluster.objects.filter(next_sync_at__lt=cluster.next_sync_at).exists())
    wait = (Cluster.objects.get().next_sync_at - run.finished_at).total_seconds()
    assert wait == pytest.approx(max(cache_ttl, 1, 4 * run.seconds), abs=0.01)


def test_pausing_stops_it_and_a_new_endpoint_moves_it(start_mesos, store_cluster, start_streams):
    old, new, streams = start_mesos(1), start_mesos(2), start_streams()
    cluster = store_cluster(old)
    synced(cluster)
    streams.until(is_live)
    edit_cluster(cluster, {"endpoint": new.url}, audit.SYSTEM)
    old.launch("old", old.add_agent(), task_id="old")
    streams.until(lambda: new.subscribers)
    schedule.set_paused(cluster, True, audit.SYSTEM)
    new.launch("new", new.add_agent(), task_id="new")
    streams.until(lambda: not is_live())
    assert running_ids() == []


def test_a_second_process_stands_by_until_the_first_is_silent(mesos, store_cluster, start_streams, time_machine):
    synced(store_cluster(mesos))
    first, second = start_streams(), start_streams()
    first.until(is_live)
    second.step()
    assert len(mesos.subscribers) == 1
    time_machine.move_to(timezone.now() + streaming.LEASE + timedelta(seconds=1))
    second.until(lambda: len(mesos.subscribers) == 2)


def test_a_master_that_is_still_starting_is_soon_asked_again(mesos, store_cluster, start_streams):
    synced(store_cluster(mesos))
    mesos.leader.faults.append(Fault("POST", reply=Reply(404), times=2))
    start_streams().until(is_live)


def test_a_master_without_a_stream_is_only_polled(replay, store_cluster, start_streams):
    synced(store_cluster(replay))
    start_streams().until(lambda: Cluster.objects.get().stream_error == "this master has no event stream")
