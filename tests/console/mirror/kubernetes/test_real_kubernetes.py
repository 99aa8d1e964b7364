"""The mirror against a real control plane, and against what its kubectl prints."""

import re

import pytest
from django.apps import apps

from console.models.clusters import Cluster
from console.models.mesos import Task
from console.refresh.runner import sync_now
from providers.kubernetes.quantities import amount
from providers.simulator.kubernetes import manifests
from tests.fixtures.mirrored_cluster import synced
from tests.providers.kubernetes.odd_pods import PRINTED

pytestmark = pytest.mark.real


def test_a_cluster_is_listed_and_then_followed(kubernetes_lab, store_kubernetes, streams):
    lab = kubernetes_lab
    lab.seed()
    cluster = store_kubernetes(lab)
    synced(cluster)
    assert {(node.name, node.condition) for node in cluster.nodes.all()} == {(name, "ready") for name in lab.node_names}
    assert set(cluster.tasks.values_list("app", "controller", "status", "healthy")) == {
        ("shop/web", "Deployment", "Running", True),
        ("shop/agent", "DaemonSet", "Running", True),
        ("shop/flaky", "Deployment", "CrashLoopBackOff", False),
    }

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
def test_statuses_and_requests_agree_with_kubectl(kubernetes_lab, store_kubernetes):
    lab, held = kubernetes_lab, {"finalizers": ["example.com/held"]}
    for number, (pod, _, _) in enumerate(PRINTED):
        # No scheduler takes these, so no kubelet corrects them.
        name, deleted = f"odd/pod-{number:02}", bool(pod["metadata"])
        lab.apply(manifests.manifest("Pod", name, spec=pod["spec"] | {"schedulerName": "none"}))
        lab.patch("pods", f"{name}/status", {"status": pod["status"]})
        if deleted:
            lab.patch("pods", name, {"metadata": held})
            lab.delete("pods", name)

    def asking(name, cpu, memory, **more):
        return {"name": name, "image": "i", "resources": {"requests": {"cpu": cpu, "memory": memory}}, **more}

    init = [asking("side", "0.1", "0.1Gi", restartPolicy="Always"), asking("first", "1500m", "1k")]
    main = [asking("a", "250m", "129e6"), asking("b", "1", "1536Mi")]
    lab.apply(manifests.pod("sized/one", nodeName="node-1", initContainers=init, containers=main))
    try:
        lab.stop("controllers")
        cluster = store_kubernetes(lab)
        synced(cluster)
        printed = [line.split()[2:4] for line in lab.kubectl("get", "pods", "-n", "odd", "--no-headers").splitlines()]
    finally:
        for pod in lab.items("pods", "odd"):
            lab.patch("pods", f"odd/{pod['metadata']['name']}", {"metadata": {"finalizers": None}})
    ours = cluster.tasks.filter(framework__name="odd").order_by("name")
    assert [[pod.status, str(pod.restarts)] for pod in ours] == printed
    assert len(printed) == len(PRINTED)
    counted = lab.kubectl("describe", "node", "node-1").partition("Allocated resources")[2]
    cpu, memory = re.search(r"cpu +(\S+).*\n +memory +(\S+)", counted).groups()
    agent = cluster.agents.get(agent_id="node-1")
    assert (cpu, agent.used_cpus) == ("1600m", 1.6)
    assert agent.used_mem == pytest.approx(amount(memory) / 2**20)


@pytest.mark.long
def test_it_outlasts_a_restart_of_the_api_server(kubernetes_lab, store_kubernetes, streams):
    lab = kubernetes_lab
    lab.apply(manifests.pod("shop/one"))
    cluster = store_kubernetes(lab)
    synced(cluster)
    streams.until(lambda: Cluster.objects.get().live)
    lab.stop("apiserver")
    streams.until(lambda: Cluster.objects.get().stream_error)
    assert "Cannot reach the API server" in sync_now(cluster).error
    assert cluster.tasks.get().gone_at is None
    lab.start("apiserver")
    lab.apply(manifests.pod("shop/two"))
    streams.until(lambda: not sync_now(cluster).error and Cluster.objects.get().live)
    lab.apply(manifests.pod("shop/three"))
    streams.until(lambda: cluster.tasks.count() == 3)
