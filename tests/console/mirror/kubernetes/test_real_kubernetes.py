"""The mirror against a real control plane, and against what its kubectl prints."""

import pytest
from django.apps import apps

from console.models.clusters import Cluster
from console.models.mesos import Task
from console.refresh.runner import sync_now
from providers.simulator.kubernetes import manifests
from tests.fixtures.mirrored_cluster import synced
from tests.fixtures.mirrored_kubernetes import mirrored

pytestmark = pytest.mark.real


def test_a_cluster_is_listed_and_then_followed(db, kubernetes_lab, streams):
    lab = kubernetes_lab
    lab.seed()
    cluster = mirrored(lab)
    synced(cluster)
    assert [(node.name, node.condition) for node in cluster.nodes.order_by("name")] == [
        (name, "ready") for name in lab.node_names
    ]
    assert set(cluster.tasks.values_list("app", "controller", "status", "healthy")) == {
        ("shop/web", "Deployment", "Running", True),
        ("shop/agent", "DaemonSet", "Running", True),
        ("shop/flaky", "Deployment", "CrashLoopBackOff", False),
    }
    assert sum(agent.used_cpus for agent in cluster.agents.all()) == 7 * 0.25

    streams.until(lambda: Cluster.objects.get().live)
    old = cluster.tasks.filter(app="shop/web").first()
    lab.delete("pods", old.task_id)
    streams.until(lambda: Task.objects.get(pk=old.pk).gone_at)
    streams.until(lambda: cluster.tasks.filter(app="shop/web", healthy=True).count() == 3)
    old.refresh_from_db()
    assert (old.state, old.status) == ("TASK_KILLED", "Deleted")
    assert sum(agent.used_cpus for agent in cluster.agents.all()) == 7 * 0.25
    everything = [list(model._base_manager.values()) for model in apps.get_app_config("console").get_models()]
    assert manifests.PLANTED_SECRET not in repr(everything)


@pytest.mark.long
def test_it_outlasts_a_restart_of_the_api_server(db, kubernetes_lab, streams):
    lab = kubernetes_lab
    lab.apply(manifests.pod("shop/one"))
    cluster = mirrored(lab)
    synced(cluster)
    streams.until(lambda: Cluster.objects.get().live)
    lab.stop("apiserver")
    streams.until(lambda: Cluster.objects.get().stream_error)
    assert "cannot reach the api server" in sync_now(cluster).error.lower()
    assert cluster.tasks.get().gone_at is None
    lab.start("apiserver")
    lab.apply(manifests.pod("shop/two"))
    streams.until(lambda: not sync_now(cluster).error and Cluster.objects.get().live)
    lab.apply(manifests.pod("shop/three"))
    streams.until(lambda: cluster.tasks.count() == 3)
