"""Leases, back-off and scheduling, against a simulated master."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from console.history import changes
from console.mirror import run, schedule
from console.mirror.schedule import back_off
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.sources import SyncRun
from console.queue import waiting
from console.refresh.runner import sync_if_due, sync_now
from providers.simulator.server import Fault, Reply, Server
from tests.waiting import in_thread, until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def cluster(mesos):
    mesos.launch("web", mesos.add_agent())
    return changes.create(Cluster(name="east", endpoint=mesos.url, interval=10))


@pytest.fixture
def gate(mesos, cluster):
    """Puts the master behind a server that holds each request for its state until `gate.open` is set."""

    def answer(request):
        if request.path.endswith("/state"):
            server.fetches += 1
            assert server.open.wait(60)
            return Reply(200, mesos.state_body())
        return Reply(404)

    with Server(answer) as server:
        server.open, server.fetches = threading.Event(), 0
        changes.update(cluster, endpoint=server.url)
        yield server
        server.open.set()


def test_a_source_is_polled_only_when_due(cluster):
    assert sync_if_due(cluster).state == "succeeded"
    assert sync_if_due(cluster) is None
    with time_machine.travel(timezone.now() + timedelta(seconds=11)):
        assert sync_if_due(cluster).counts == {}


def test_a_paused_source_is_synced_only_when_somebody_asks(cluster):
    changes.update(cluster, paused=True)
    assert sync_if_due(cluster) is None
    schedule.request_sync(cluster)
    assert sync_if_due(cluster).requested
    assert sync_if_due(cluster) is None


def test_a_dead_source_keeps_its_data_marked_stale_and_backs_off(mesos, cluster):
    sync_now(cluster)
    mesos.leader.faults.append(Fault("", reply=Reply(500)))
    for _ in range(3):
        assert "500" in sync_now(cluster).error
    cluster.refresh_from_db()
    assert (cluster.freshness, cluster.failures) == ("stale", 3)
    assert cluster.next_sync_at > timezone.now() + timedelta(seconds=25)
    assert Task.objects.get(gone_at=None).state == "TASK_RUNNING"

    mesos.leader.faults.clear()
    sync_now(cluster)
    cluster.refresh_from_db()
    assert (cluster.freshness, cluster.failures, cluster.last_error) == ("fresh", 0, "")


@pytest.mark.parametrize(
    ("spacing", "failures", "longest"), [(10, 1, 10), (10, 3, 40), (10, 10**6, 300), (900, 5, 900)]
)
def test_back_off_doubles_up_to_a_cap_with_jitter(spacing, failures, longest):
    waits = {back_off(spacing, failures) for _ in range(20)}
    assert len(waits) > 1
    assert all(0.8 * longest <= wait <= longest for wait in waits)


def test_a_silent_source_is_given_up_at_its_timeout(cluster, gate):
    changes.update(cluster, timeout=0.2)
    assert "0.2" in sync_now(cluster).error
    assert not Cluster.objects.get().syncing


def test_callers_who_wait_together_share_one_new_fetch(cluster, gate, monkeypatch):
    waiting = set()
    # Each caller sleeps between tries for the lease, which shows that it has asked.
    monkeypatch.setattr(
        "time.sleep", lambda seconds: waiting.add(threading.get_ident()) or threading.Event().wait(seconds)
    )
    with ThreadPoolExecutor(5) as pool:
        first = pool.submit(in_thread, sync_now, cluster)
        until(lambda: gate.fetches == 1)
        waiting.clear()
        others = [pool.submit(in_thread, sync_now, cluster) for _ in range(4)]
        until(lambda: len(waiting - {threading.get_ident()}) >= 4)
        gate.open.set()
    shared = {other.result().pk for other in others}
    assert len(shared) == 1
    assert first.result().pk not in shared
    assert gate.fetches == 2


def test_a_request_made_during_a_sync_gets_a_sync_of_its_own(cluster, gate):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(in_thread, sync_if_due, cluster)
        until(lambda: gate.fetches == 1)
        schedule.request_sync(cluster)
        assert sync_if_due(cluster) is None
        gate.open.set()
    assert sync_if_due(cluster).requested


def test_a_sync_that_lost_its_lease_writes_nothing(cluster, gate):
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(in_thread, sync_now, cluster)
        until(lambda: gate.fetches == 1)
        schedule.restart(cluster)
        gate.open.set()
    assert "took over" in slow.result().error
    assert not Task.objects.exists()
    assert Cluster.objects.get().last_success is None


def test_the_lease_of_a_killed_worker_expires(cluster):
    orphan = SyncRun.objects.create(cluster=cluster)
    Cluster.objects.update(lease_token="dead", lease_until=timezone.now() + timedelta(seconds=60))
    assert sync_if_due(cluster) is None
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        assert sync_if_due(cluster).state == "succeeded"
    orphan.refresh_from_db()
    assert orphan.error.startswith("Interrupted")


def test_a_workers_lease_is_short_and_is_renewed_until_its_sync_hangs(cluster, gate, monkeypatch):
    lease = timedelta(seconds=0.2)
    monkeypatch.setattr(waiting, "in_pool", lambda: True)
    monkeypatch.setattr(run, "WORKERS_LEASE", lease)

    def expiry():
        return Cluster.objects.get().lease_until

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(in_thread, sync_if_due, cluster)
        until(lambda: gate.fetches == 1)
        first = expiry()
        assert first <= timezone.now() + lease
        until(lambda: expiry() > first + lease)
        monkeypatch.setattr(run, "LEASE_MARGIN", -timedelta(seconds=cluster.timeout))
        until(lambda: expiry() < timezone.now() - lease)
        gate.open.set()
    assert slow.result().state == "succeeded"


def test_a_queued_source_is_queued_again_only_when_its_message_seems_lost(cluster, queued_jobs):
    schedule.queue_due_syncs()
    schedule.queue_due_syncs()
    assert queued_jobs("sync") == [("moorage.sync", ["clusters", cluster.pk])]
    with time_machine.travel(timezone.now() + schedule.REQUEUE_AFTER):
        schedule.queue_due_syncs()
    assert len(queued_jobs("sync")) == 1
