"""What the lab cannot show in a test's time, or at all: timers, the simulated cloud, and faults on demand."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from providers.simulator.kubernetes import SimulatedKubernetes, manifests
from providers.simulator.kubernetes.kinds import KINDS, condition, is_available, is_leaving
from providers.simulator.kubernetes.matching import OUT_OF_SERVICE

RESTART = {"spec": {"template": {"metadata": {"annotations": {"restartedAt": "now"}}}}}


@pytest.fixture
def shop(kubernetes_on_cloud):
    """The cluster, the database's volume, and the kubelet under the database."""
    kube = kubernetes_on_cloud
    volume = kube.cloud.add_volume("db-data")
    kube.seed(volume.id)
    return kube, volume, kube.kubelets[kube.get("pods", "shop/db-0")["spec"]["nodeName"]]


def test_after_five_minutes_a_dead_nodes_deployment_is_replaced_but_not_its_stateful_set(shop):
    kube, volume, kubelet = shop
    kubelet.server.status = "SHUTOFF"

    kube.pass_time(200)
    assert (kube.node_readiness(kubelet.name), kube.ready("shop/web")) == ("Unknown", 2)
    kube.pass_time(101)
    assert (kube.ready("shop/web"), is_leaving(kube.get("pods", "shop/db-0"))) == (3, True)
    kube.pass_time(3600)
    assert (kube.ready("shop/db"), list(volume.attachments)) == (0, [kubelet.server.id])


def test_six_minutes_after_a_pod_is_forced_away_its_volume_is_taken_from_a_running_server(shop):
    kube, volume, kubelet = shop
    kube.stop_kubelet(kubelet.name)
    kube.delete("pods", "shop/db-0", force=True)

    kube.pass_time(260)
    assert kube.items("events")[0]["message"].startswith("Multi-Attach error")
    assert list(volume.attachments) == [kubelet.server.id]
    kube.pass_time(101)
    assert (kube.ready("shop/db"), kubelet.server.status, kubelet.server.devices) == (1, "ACTIVE", {})


def test_the_attacher_reports_the_clouds_refusal_and_tries_again(shop):
    kube, volume, kubelet = shop
    kubelet.server.status, kubelet.server.locked = "SHUTOFF", True
    kube.patch("nodes", kubelet.name, {"spec": {"taints": [{"key": OUT_OF_SERVICE, "effect": "NoExecute"}]}})

    (stuck,) = kube.items("volumeattachments")
    assert "is locked" in stuck["status"]["detachError"]["message"]
    kubelet.server.locked = False

    holder = kube.kubelets[kube.get("pods", "shop/db-0")["spec"]["nodeName"]].server
    assert (kube.ready("shop/db"), list(volume.attachments)) == (1, [holder.id])
    assert [entry.step for entry in kube.cloud.log if entry.stage == "done"] == ["attach", "detach", "attach"]


def test_a_reboot_changes_the_boot_id_and_an_ill_kubelet_is_not_ready(shop):
    kube, _, kubelet = shop
    before = kube.get("nodes", kubelet.name)["status"]["nodeInfo"]["bootID"]

    kubelet.server.boot()
    assert kube.get("nodes", kubelet.name)["status"]["nodeInfo"]["bootID"] != before
    assert kube.ready("shop/db") == 1
    kubelet.healthy = False
    assert (kube.node_readiness(kubelet.name), kube.ready("shop/db")) == ("False", 0)


def test_a_stuck_rollout_passes_its_deadline_and_an_autoscaler_undoes_a_scale(kubernetes):
    kubernetes.seed()
    kubernetes.apply(manifests.autoscaler("shop/web", 2, 4))
    kubernetes.patch("deployments", "shop/web/scale", {"spec": {"replicas": 6}})
    assert (condition(kubernetes.get("deployments", "shop/flaky"), "Progressing"), kubernetes.ready("shop/web")) == (
        "True",
        6,
    )

    kubernetes.pass_time(601)

    assert condition(kubernetes.get("deployments", "shop/flaky"), "Progressing") == "False"
    assert kubernetes.ready("shop/web") == 4


def test_a_cron_job_keeps_its_last_three_runs(kubernetes):
    kubernetes.apply(manifests.cron_job("shop/report", state="done"))

    runs = [kubernetes.run_cron_job("shop/report")["metadata"]["name"] for _ in range(5)]

    assert [job["metadata"]["name"] for job in kubernetes.items("jobs")] == runs[2:]
    assert [pod["status"]["phase"] for pod in kubernetes.pods("shop/report")] == ["Succeeded"] * 3


def test_faults_on_demand(kubernetes):
    token, nodes = kubernetes.token(), KINDS["nodes"].path()
    rest = kubernetes.call("GET", f"{nodes}?limit=1")["metadata"]["continue"]

    kubernetes.reading.forget_history()
    kubernetes.access.forbidden.add("pods")
    assert kubernetes.send("GET", f"{nodes}?limit=1&continue={rest}", token=token)[0] == 410
    assert [kubernetes.send("GET", KINDS[kind].path(), token=token)[0] for kind in ("pods", "nodes")] == [403, 200]
    kubernetes.access.tokens.clear()
    assert kubernetes.send("GET", nodes, token=token)[0] == 401


def test_a_watch_gets_a_bookmark_each_minute_and_ends_in_its_time(kubernetes):
    version = str(kubernetes.store.version)
    query = {"resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": "60"}
    watch = kubernetes.reading.watch(KINDS["pods"], "", query)
    next(watch)
    kubernetes.patch("nodes", "node-1", {"metadata": {"labels": {"rack": "a"}}})

    kubernetes.pass_time(61)

    event = json.loads(b"".join(watch))
    assert (event["type"], int(event["object"]["metadata"]["resourceVersion"])) == ("BOOKMARK", int(version) + 1)


@settings(max_examples=12)
@given(st.integers(1, 5), st.integers(0, 2), st.integers(0, 2))
def test_a_rolling_update_keeps_within_its_bounds_at_every_moment(replicas, surge, unavailable):
    unavailable = unavailable or int(not surge)
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    with SimulatedKubernetes() as kube:
        kube.apply(manifests.deployment("shop/web", replicas, {"strategy": strategy}))
        moments = []
        kube.store.on_change = lambda _: moments.append([p for p in kube.store.every("pods") if not is_leaving(p)])

        kube.patch("deployments", "shop/web", RESTART)

    assert max(map(len, moments)) <= replicas + surge
    assert min(sum(map(is_available, pods)) for pods in moments) >= replicas - unavailable
    assert [pod["metadata"]["annotations"] for pod in moments[-1]] == [{"restartedAt": "now"}] * replicas


@pytest.mark.parametrize("status", [{}, {"status": {}}, {"status": {"conditions": None}}, {"status": None}])
def test_a_node_need_have_no_conditions(start_kubernetes, status):
    kube = start_kubernetes(1, tls=None, ca_pem="")
    kube.stop_kubelet("node-1")
    kube.delete("nodes", "node-1")
    kube.apply(*(manifests.manifest("Node", name, **status) for name in ("node-1", "bare")))
    kube.apply(manifests.daemon_set("shop/agent"))
    assert (kube.node_readiness("node-1"), kube.node_readiness("bare")) == ("Unknown", "")
    kube.start_kubelet("node-1")
    assert kube.ready("shop/agent") == 1
