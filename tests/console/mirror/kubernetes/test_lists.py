"""Syncs of a simulated cluster."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.history import changes
from console.maintenance.actions import is_dead
from console.maintenance.node_preview import preview_nodes
from console.mirror.kubernetes import registry
from console.models.apps import App
from console.models.listings import Listing, SeenObject
from console.refresh.runner import sync_now
from providers.simulator.kubernetes import manifests
from providers.simulator.server import Fault, json_reply
from tests.fixtures.mirrored_cluster import running_ids, synced

slow = pytest.mark.slow
FORBIDDEN = json_reply({"kind": "Status", "code": 403, "message": "it is forbidden"}, 403)


@pytest.fixture
def cluster(kubernetes_cluster):
    return kubernetes_cluster


def used_cpus(cluster):
    return sum(cluster.agents.values_list("used_cpus", flat=True))


def test_a_pod_belongs_to_its_workload(kubernetes, cluster):
    static = manifests.pod("kube-system/etcd-node-1", nodeName="node-1")
    node = {"kind": "Node", "name": "node-1", "uid": kubernetes.get("nodes", "node-1")["metadata"]["uid"]}
    static["metadata"] |= {
        "annotations": {"kubernetes.io/config.mirror": "1"},
        "ownerReferences": [node | {"controller": True}],
    }
    scratch = [{"name": "tmp", "emptyDir": {}}]
    kubernetes.apply(manifests.deployment("a/web"), manifests.cron_job("a/backup"), manifests.job("a/once"), static)
    kubernetes.apply(manifests.pod("a/bare", volumes=scratch), manifests.pod("a/huge", cpu="64"))
    kubernetes.run_cron_job("a/backup")
    synced(cluster)
    assert dict(cluster.tasks.values_list("app", "controller")) == {
        "a/web": "Deployment",
        "a/backup": "CronJob",
        "a/once": "Job",
        "a/bare": "",
        "a/huge": "",
        "kube-system/etcd": "Node",
    }
    assert cluster.tasks.get(name="bare").empty_dirs == ["tmp"]
    huge = cluster.tasks.get(name="huge")
    assert (huge.state, huge.status, huge.reason, huge.node) == ("TASK_STAGING", "Pending", "Unschedulable", None)
    assert used_cpus(cluster) == 5 * 0.25

    version = changes.latest_version()
    assert not synced(cluster).counts
    assert changes.latest_version() == version


@slow
def test_a_pod_that_returns_under_its_name_is_a_new_row(kubernetes, cluster):
    kubernetes.apply(manifests.stateful_set("a/db", nodeName="node-1"))
    synced(cluster)
    kubernetes.delete("pods", "a/db-0")
    synced(cluster)
    old, new = cluster.tasks.order_by("pk")
    assert (old.task_id, old.state, old.status, bool(old.gone_at)) == ("a/db-0", "TASK_KILLED", "Deleted", True)
    assert (new.task_id, new.is_live, new.uid != old.uid) == ("a/db-0", True, True)
    assert used_cpus(cluster) == 0.25


@slow
def test_a_dead_node_loses_its_pods_and_a_deleted_one_may_be_retired(kubernetes, cluster):
    kubernetes.apply(manifests.pod("a/bare", nodeName="node-1"))
    kubernetes.patch("nodes", "node-2", {"spec": {"unschedulable": True}})
    synced(cluster)
    kubernetes.stop_kubelet("node-1")
    synced(cluster)
    dead, cordoned, _ = cluster.nodes.order_by("name")
    assert (dead.ready, is_dead(dead), dead.retire_reason) == ("false", True, "")
    assert dead.ready_reason.startswith("Kubernetes does not hear from its kubelet.")
    assert (cordoned.ready_reason, is_dead(cordoned)) == ("Its kubelet is cordoned.", False)
    assert list(cluster.tasks.values_list("status", "healthy")) == [("Running", False)]
    kubernetes.delete("pods", "a/bare", force=True)
    kubernetes.delete("nodes", "node-1")
    kubernetes.add_node("node-4", "127.0.1.4")
    planned = [(change.action, change.node) for change in preview_nodes(cluster, live=True)]
    assert planned == [("retire", "node-1"), ("add", "node-4")]
    synced(cluster)
    assert (cluster.tasks.get().state, cluster.apps.get().last_ending) == ("TASK_LOST", App.Ending.LOST)
    assert cluster.nodes.get(name="node-1").retire_reason == "Its node was deleted from Kubernetes."


@slow
def test_the_provider_id_outweighs_an_address(kubernetes_on_cloud, kubernetes_cluster_on_cloud, api):
    kubernetes, cluster = kubernetes_on_cloud, kubernetes_cluster_on_cloud
    real = kubernetes.cloud.add_server("real", "10.9.9.9")
    kubernetes.stop("kubelets")
    with kubernetes.lock:
        for name, server_id in (("node-1", real.id.upper()), ("node-2", "elsewhere")):
            node = kubernetes.store.find("nodes", name)
            kubernetes.store.update("nodes", node, {"spec": {"providerID": f"openstack://iad3/{server_id}"}})
    synced(cluster.cloud)
    synced(cluster)
    one, two, three = cluster.nodes.order_by("name")
    assert (one.server.name, one.match) == ("real", "id")
    assert (two.trusted_server, two.match_doubt) == (None, "Its provider id names another server, elsewhere.")
    assert (three.trusted_server.name, three.match_reason) == ("node-3", "Its provider id is this server's id.")
    assert [node["sources"] for node in api.get("/api/v1/nodes/?source=kubernetes").json()["results"]] == [
        ["kubernetes"]
    ] * 3


@slow
def test_a_kind_that_may_not_be_read_is_unknown_and_blanks_nothing(kubernetes, cluster):
    kubernetes.apply(manifests.deployment("a/web"), manifests.cron_job("a/backup"))
    kubernetes.run_cron_job("a/backup")
    kubernetes.http.faults.append(Fault(r"GET .*/(nodes|replicasets|jobs)$", reply=FORBIDDEN))
    changes.update(cluster, static_nodes="node-1 127.0.1.1")
    synced(cluster)
    assert set(cluster.unread_kinds) == {"nodes", "replicasets", "jobs"}
    assert set(cluster.tasks.values_list("controller", "agent")) == {("Deployment", None), ("Job", None)}
    assert (cluster.nodes.get().ready, is_dead(cluster.nodes.get())) == ("unknown", False)

    kubernetes.http.faults[:] = [Fault(r"GET .*/pods$", reply=FORBIDDEN)]
    synced(cluster)
    assert (list(cluster.unread_kinds), cluster.tasks_in_doubt, len(running_ids())) == (["pods"], True, 2)
    assert set(cluster.tasks.exclude(node=None).values_list("app", flat=True)) == {"a/web", "a/backup"}
    assert used_cpus(cluster) == 0.5

    kubernetes.http.faults[:] = [Fault(r"GET /api", reply=FORBIDDEN)]
    assert sync_now(cluster).error.startswith("Nothing could be read: it is forbidden")


@slow
def test_a_list_that_fails_or_expires_halfway_retires_nothing(kubernetes, cluster):
    kubernetes.apply(*(manifests.pod(f"a/{name}") for name in "xyz"))
    synced(cluster)
    kubernetes.delete("pods", "a/x")
    kubernetes.reading.page_size = 1
    kubernetes.http.faults[:] = [Fault(r"GET .*/pods$", skip=1, lose_reply=True)]
    assert sync_now(cluster).error
    assert running_ids() == ["a/x", "a/y", "a/z"]
    kubernetes.http.faults[:] = [Fault(r"GET .*/pods$", skip=1, times=1, reply=json_reply({"code": 410}, 410))]
    synced(cluster)
    assert running_ids() == ["a/y", "a/z"]


@slow
def test_one_empty_answer_never_empties_a_cluster(kubernetes, cluster):
    kubernetes.apply(manifests.pod("a/x"))
    synced(cluster)
    nothing = json_reply({"metadata": {"resourceVersion": "99999"}, "items": []})
    kubernetes.http.faults.append(Fault(r"GET /api", reply=nothing))
    assert synced(cluster).warnings
    assert (running_ids(), cluster.tasks_in_doubt) == (["a/x"], True)
    synced(cluster)
    assert (running_ids(), cluster.tasks_in_doubt) == ([], False)


@slow
def test_versions_that_go_back_are_believed(kubernetes, cluster):
    kubernetes.apply(manifests.pod("a/x"), manifests.pod("a/y"))
    synced(cluster)
    Listing.objects.update(version=10**9)
    SeenObject.objects.update(version=10**9)
    kubernetes.delete("pods", "a/x")
    kubernetes.set_state("a/y", "crash")
    synced(cluster)
    assert list(cluster.tasks.filter(gone_at=None).values_list("status", "reason")) == [
        ("CrashLoopBackOff", "OOMKilled")
    ]


@slow
def test_nothing_is_known_to_run_once_the_scheduler_is_removed(kubernetes, cluster):
    kubernetes.apply(manifests.pod("a/x"))
    synced(cluster)
    changes.update(cluster, kubernetes_url="")
    synced(cluster)
    assert (running_ids(), cluster.agents.filter(gone_at=None).count(), SeenObject.objects.count()) == ([], 0, 0)


@slow
def test_the_longest_names_and_odd_owners_stop_no_sync(kubernetes, cluster):
    twins = [manifests.pod(f"long/{'a' * 252}{end}", nodeName="node-1") for end in "xy"]
    for pod in twins:
        pod["spec"]["containers"][0]["name"] = pod["metadata"]["labels"]["app"] = "long"
    owner = {"kind": "Job", "name": "odd\0", "uid": kubernetes.get("nodes", "node-1")["metadata"]["uid"]}
    twins[0]["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    kubernetes.stop("controllers")
    kubernetes.apply(*twins)
    synced(cluster)
    assert (len(set(running_ids())), cluster.tasks.get(controller="Job").app) == (2, "long/odd")


@slow
def test_queries_do_not_grow_with_the_pods(kubernetes, cluster):
    def queries(name, pods):
        kubernetes.apply(manifests.deployment(f"a/{name}", pods, cpu="1m"))
        with CaptureQueriesContext(connection) as captured:
            synced(cluster)
        # SQLite takes a limited number of values in one statement.
        return sum(bool(re.match(r"(?!.*INSERT).*console_(task|agent|seen)", query["sql"])) for query in captured)

    assert queries("few", 3) + 5 >= queries("many", 40)


def test_every_kind_that_is_listed_is_one_that_the_role_may_read():
    assert {kind.name for kind in registry.KINDS} <= set(manifests.READ_KINDS)
