"""Health checks that Marathon runs itself, of which Mesos knows nothing."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from console.effects.scaling import of_killing
from console.jobs import marathon as jobs
from console.jobs import routes as route_jobs
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Finding
from tests.console.mirror.mesos.test_events import Tap
from tests.fixtures.mirrored_cluster import synced


@pytest.fixture
def cluster(mesos, marathon, store_cluster):
    mesos.add_agent(), mesos.add_agent()
    return store_cluster(mesos, marathon_urls=marathon.url, interval=300)


@pytest.fixture
def web(marathon):
    app = marathon.add_app("/web", instances=2, marathon_check=True, backoff_seconds=0)
    marathon.settle()
    return app


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def standing():
    return App.objects.values_list("state", "available", "unhealthy").get()


def alarms():
    return [each.message for each in Finding.objects.filter(kind__in=("app_down", "app_degraded"), gone_at=None)]


def test_failing_tasks_are_not_available_and_silence_does_not_cure_them(marathon, cluster, web, admin_client):
    for instance in web.instances:
        instance.alive = False
    synced(cluster)
    assert (standing(), alarms()) == (("ok", 0, 2), [])
    down = ("down", 0, 2), ["web has no instance available, and wants 2. 2 tasks are failing Marathon's health check."]
    with later(seconds=70):
        synced(cluster)
        assert (standing(), alarms()) == down
        page = admin_client.get(App.objects.get().get_absolute_url()).text
        assert "2 of them are not known to pass" in page
        assert "Available instances" not in page
        marathon.lose_leader()
        synced(cluster)
        assert (standing(), alarms()) == down


@pytest.mark.slow
def test_a_replacement_that_has_not_been_read_raises_no_alarm(mesos, marathon, cluster, web):
    synced(cluster)
    tap = Tap(mesos, cluster)
    mesos.end(web.tasks[0], "TASK_FAILED")
    tap.deliver(), route_jobs.catch_up(), synced(cluster)
    marathon.settle(), tap.deliver()
    Cluster.objects.update(stream_until=timezone.now() + timedelta(hours=1))
    with later(seconds=70):
        route_jobs.catch_up()
        assert (standing(), App.objects.get().running, alarms()) == (("ok", 1, 0), 2, [])
        assert "This may leave none" in of_killing(App.objects.get().tasks().filter(ended_at=None)[0])[0].summary
        jobs.read(cluster.pk)
        assert (standing(), alarms()) == (("ok", 2, 0), [])
