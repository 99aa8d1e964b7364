"""An app's state and findings where Mesos and Marathon are read at different moments, or one of them not at all."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from console.models.apps import App
from console.models.findings import Finding
from console.refresh.runner import sync_now
from providers.simulator.server import Fault, Reply
from tests.fixtures.mirrored_cluster import synced


@pytest.fixture
def cluster(mesos, marathon, store_cluster):
    mesos.add_agent(), mesos.add_agent()
    return store_cluster(mesos, marathon_urls=marathon.url)


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def standing():
    findings = Finding.objects.filter(gone_at=None, kind__in=("app_down", "app_degraded"))
    return dict(App.objects.filter(gone_at=None).values_list("name", "state")), [each.kind for each in findings]


def test_an_app_that_marathon_dropped_before_we_first_read_it_is_not_down(mesos, marathon, cluster):
    marathon.add_app("/web")
    broken = marathon.add_app("/broken", backoff_seconds=600)
    marathon.settle()
    mesos.end(broken.tasks[0], "TASK_FAILED")
    marathon.remove(broken)
    marathon.settle()
    with later(minutes=5):
        synced(cluster)
    assert standing() == ({"web": "ok"}, [])


def test_a_deployment_that_ends_between_the_two_reads_opens_nothing(mesos, marathon, cluster):
    marathon.add_app("/web")
    marathon.tick()
    synced(cluster)
    with later(seconds=90):
        mesos.leader.faults.append(Fault("/state", reply=Reply(200, mesos.state_body()), times=1))
        marathon.settle()
        synced(cluster)
        assert standing() == ({"web": "deploying"}, [])
        synced(cluster)
        assert standing() == ({"web": "ok"}, [])


@pytest.mark.slow
def test_a_finding_outlasts_a_deployment_that_ends_while_mesos_is_silent(mesos, marathon, cluster):
    db = marathon.add_app("/db", cpus=64)
    marathon.cancel(db)
    synced(cluster)
    with later(minutes=2):
        synced(cluster)
        marathon.change(db, instances=2)
        synced(cluster)
        mesos.leader.faults.append(Fault("state", reply=Reply(503), times=1))
        marathon.cancel(db)
        assert sync_now(cluster).error
        assert standing() == ({"db": "deploying"}, ["app_down"])
        synced(cluster)
        assert standing() == ({"db": "down"}, ["app_down"])


@pytest.mark.parametrize(("state", "finding"), [("TASK_KILLED", "app_degraded"), ("TASK_FINISHED", "app_down")])
@pytest.mark.slow
def test_an_app_that_gets_worse_while_marathon_is_silent_keeps_a_finding(mesos, marathon, cluster, state, finding):
    web = marathon.add_app("/web", instances=2, backoff_seconds=600)
    marathon.settle()
    mesos.end(web.tasks[0], "TASK_FAILED")
    synced(cluster)
    with later(seconds=70):
        synced(cluster)
        marathon.lose_leader()
        mesos.end(mesos.tasks[0], state)
        synced(cluster)
    with later(seconds=140):
        synced(cluster)
    assert standing() == ({"web": "down"}, [finding])
