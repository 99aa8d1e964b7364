import pytest

from console.history.audit import SYSTEM
from console.mirror.schedule import all_sources
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.nodes import Node
from console.processes.demo import store_sources
from console.recovery import actions
from console.refresh.runner import sync_now
from console.sources.clusters.kubernetes import try_kubernetes

pytestmark = pytest.mark.slow


def test_recover_mends_the_demos_stateful_set(demo_world, demo_kubernetes, clock):
    kube = demo_kubernetes.kube
    store_sources(demo_world.mesos.leader.port, demo_world.cloud.http.port, kubernetes_port=kube.http.port)

    def pass_time(seconds):
        clock.pass_seconds(seconds)
        for _ in range(seconds):
            demo_kubernetes.tick()
        for source in all_sources():
            assert source.name == "shop" or not sync_now(source).error

    pass_time(0)
    pass_time(1)
    assert try_kubernetes(Cluster.objects.get(name="shop-k8s")).missing == []
    assert {app.name for app in App.objects.all()} == {
        *(f"loyalty/{name}" for name in ("points-api", "points-db", "points-expiry", "coupon-mailer", "tier-badges")),
        "monitoring/node-exporter",
    }
    pass_time(25)
    assert "points-db-data" in Finding.objects.get(kind="node_not_ready").message

    operation = actions.start(SYSTEM, Node.objects.get(name="kube-01"))
    for _ in range(30):
        if not clock.turn():
            break
        pass_time(3)

    operation.refresh_from_db()
    assert (operation.state, kube.ready("loyalty/points-db")) == ("succeeded", 1)
    assert kube.kubelets["kube-01"].server.status == "SHUTOFF"
    assert list(demo_kubernetes.volume.attachments) == [kube.kubelets["kube-02"].server.id]
