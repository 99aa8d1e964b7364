"""What controllers do, on the simulator and on the lab. Where they differ, the simulator is wrong."""

import pytest

from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.kinds import KINDS, condition, is_leaving, name_of
from providers.simulator.kubernetes.matching import OUT_OF_SERVICE, taints_of


def evict(kube, pod, **options):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
    return kube.send("POST", KINDS["pods"].path(f"{name_of(pod)}/eviction"), body | {"deleteOptions": options})


def await_status(kube, plural, name, **wanted):
    """None stands for a field that is left out."""

    def agrees():
        status = kube.get(plural, name)["status"]
        return {key: status.get(key) for key in wanted} == wanted and status

    return kube.wait(f"{name} to have {wanted}", agrees)


def await_budget(kube, name="shop/web", **wanted):
    return await_status(kube, "poddisruptionbudgets", name, **wanted)


def await_running(kube, count):
    kube.wait("the pods", lambda: sum(pod["status"]["phase"] == "Running" for pod in kube.items("pods")) == count)


def restart(kube, plural, name, **template):
    metadata = {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z", **template}}
    return kube.patch(plural, name, {"spec": {"template": {"metadata": metadata}}})


def uids(kube, app):
    return {pod["metadata"]["uid"] for pod in kube.pods(app)}


def cordon(kube, *nodes):
    for node in nodes:
        kube.patch("nodes", node, {"spec": {"unschedulable": True}})
        kube.wait("its taint", lambda: taints_of(kube.get("nodes", node)))  # noqa: B023


def test_a_budget_allows_one_eviction_and_a_dry_run_spends_nothing(any_kubernetes):
    kube = any_kubernetes
    kube.seed()
    cordon(kube, "node-1", "node-2", "node-3")
    first, second, _ = pods = kube.pods("shop/web")

    assert [evict(kube, pod, dryRun=["All"])[0] for pod in pods] == [201] * 3
    assert evict(kube, first)[0] == 201
    await_budget(kube, currentHealthy=2, disruptedPods=None)
    status, refusal = evict(kube, second)

    assert (status, refusal["details"]["causes"]) == (
        429,
        [
            {
                "reason": "DisruptionBudget",
                "message": "The disruption budget web needs 2 healthy pods and has 2 currently",
            }
        ],
    )
    kube.wait("it to go", lambda: not kube.get("pods", name_of(first)))
    assert evict(kube, first)[0] == 404
    (waiting,) = (pod for pod in kube.pods("shop/web") if pod["status"]["phase"] == "Pending")
    assert waiting["status"]["conditions"][0]["message"].startswith("0/3 nodes are available: 3 node(s) were unsched")
    assert evict(kube, waiting)[0] == 201


def test_an_eviction_of_another_uid_is_refused_but_spends_the_budget(any_kubernetes):
    kube = any_kubernetes
    kube.seed()
    first, second, _ = kube.pods("shop/web")

    assert evict(kube, first, preconditions={"uid": "another"})[0] == 409

    assert list(await_budget(kube, currentHealthy=2)["disruptedPods"]) == [first["metadata"]["name"]]
    assert (evict(kube, second)[0], kube.ready("shop/web")) == (429, 3)


def test_a_crashing_pod_is_held_by_a_broken_budget_and_two_budgets_are_an_error(any_kubernetes):
    kube = any_kubernetes
    kube.seed()
    kube.apply(manifests.budget("shop/flaky", minAvailable=1))
    await_budget(kube, "shop/flaky", desiredHealthy=1)
    (crashing,) = kube.pods("shop/flaky")

    assert evict(kube, crashing)[0] == 429
    kube.apply(manifests.budget("shop/flaky", unhealthyPodEvictionPolicy="AlwaysAllow"))
    assert evict(kube, crashing)[0] == 201

    kube.apply(manifests.budget("shop/everything", selector={}, minAvailable=0))
    assert evict(kube, kube.pods("shop/web")[0])[0] == 500


def test_percentages_round_up(any_kubernetes):
    kube = any_kubernetes
    kube.apply(manifests.deployment("shop/web", 3), manifests.budget("shop/web", minAvailable="50%"))
    kube.apply(manifests.deployment("shop/lone"), manifests.budget("shop/lone", maxUnavailable="10%"))

    await_budget(kube, "shop/web", expectedPods=3, currentHealthy=3, desiredHealthy=2, disruptionsAllowed=1)
    await_budget(kube, "shop/lone", expectedPods=1, currentHealthy=1, desiredHealthy=0, disruptionsAllowed=1)


def test_scaling(any_kubernetes):
    kube = any_kubernetes
    kube.seed()

    def scale(plural, name, count):
        return kube.send("PATCH", KINDS[plural].path(f"{name}/scale"), {"spec": {"replicas": count}})

    assert scale("deployments", "shop/web", 5)[1]["status"] == {"replicas": 3, "selector": "app=web"}
    await_status(kube, "deployments", "shop/web", observedGeneration=2, availableReplicas=5)
    assert scale("deployments", "shop/web", 0)[1]["spec"] == {}
    await_status(kube, "deployments", "shop/web", observedGeneration=3, replicas=None, availableReplicas=None)
    assert [scale("deployments", "shop/web", -1)[0], scale("daemonsets", "shop/agent", 1)[0]] == [422, 404]


@pytest.mark.parametrize(
    ("workload", "finished"),
    [
        (manifests.deployment("shop/web", 3), {"replicas": 3, "updatedReplicas": 3, "availableReplicas": 3}),
        (manifests.stateful_set("shop/web", 3), {"currentReplicas": 3, "updatedReplicas": 3, "readyReplicas": 3}),
        (manifests.daemon_set("shop/web"), {"updatedNumberScheduled": 3, "numberAvailable": 3}),
    ],
    ids=["deployment", "stateful_set", "daemon_set"],
)
def test_a_restart_replaces_every_pod_though_its_reply_looks_finished(any_kubernetes, workload, finished):
    kube, plural = any_kubernetes, workload["kind"].lower() + "s"
    kube.apply(workload)
    settled, before = await_status(kube, plural, "shop/web", **finished), uids(kube, "shop/web")

    reply = restart(kube, plural, "shop/web")

    assert (reply["metadata"]["generation"], reply["status"]) == (2, settled)
    await_status(kube, plural, "shop/web", observedGeneration=2, **finished)
    kube.wait("the old pods to go", lambda: not before & uids(kube, "shop/web"))
    assert restart(kube, plural, "shop/web")["metadata"]["generation"] == 2


def test_some_restarts_do_nothing_and_a_bad_one_stops_at_its_first_pod(any_kubernetes):
    kube = any_kubernetes
    kube.apply(manifests.deployment("shop/web", 3), manifests.deployment("shop/paused"))
    kube.apply(manifests.stateful_set("shop/manual", spec={"updateStrategy": {"type": "OnDelete"}}))
    await_running(kube, 5)
    kube.patch("deployments", "shop/paused", {"spec": {"paused": True}})
    before = {pod["metadata"]["uid"] for pod in kube.items("pods")}

    restart(kube, "deployments", "shop/paused")
    restart(kube, "statefulsets", "shop/manual")
    restart(kube, "deployments", "shop/web", **{"lab/state": "crash"})

    await_status(kube, "deployments", "shop/paused", observedGeneration=3, updatedReplicas=None, availableReplicas=1)
    await_status(kube, "statefulsets", "shop/manual", observedGeneration=2, updatedReplicas=None, readyReplicas=1)
    await_status(kube, "deployments", "shop/web", replicas=4, updatedReplicas=1, availableReplicas=3)
    assert before < {pod["metadata"]["uid"] for pod in kube.items("pods") if not is_leaving(pod)}


def test_the_scheduler_counts_sidecars_and_heeds_selectors_and_taints(any_kubernetes):
    kube = any_kubernetes
    kube.patch("nodes", "node-1", {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
    cordon(kube, "node-2")
    sidecar = {"name": "proxy", "image": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "2"}}}
    only_gpu = {"nodeSelector": {"kubernetes.io/hostname": "node-1"}, "tolerations": [{"operator": "Exists"}]}

    kube.apply(manifests.pod("shop/big", cpu="2", initContainers=[sidecar]), manifests.pod("shop/fits", cpu="3900m"))
    kube.apply(manifests.pod("shop/model", **only_gpu))

    await_running(kube, 2)
    assert [pod["spec"].get("nodeName") for pod in kube.items("pods")] == [None, "node-3", "node-1"]
    (refused,) = kube.get("pods", "shop/big")["status"]["conditions"]
    assert refused["message"].startswith("0/3 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint")


def test_a_stateful_set_stays_on_a_dead_node_until_that_is_out_of_service(any_kubernetes):
    kube = any_kubernetes
    kube.seed("a-volume")
    old = kube.get("pods", "shop/db-0")
    dead = old["spec"]["nodeName"]
    kube.wait("its volume to be in use", lambda: kube.get("nodes", dead)["status"].get("volumesInUse"))

    kube.stop_kubelet(dead)

    kube.wait("its taints", lambda: len(taints_of(kube.get("nodes", dead))) == 2 and not kube.ready("shop/db"))
    await_status(kube, "daemonsets", "shop/agent", desiredNumberScheduled=2, numberMisscheduled=1, numberReady=2)
    assert kube.get("pods", "shop/db-0")["status"]["containerStatuses"][0]["ready"]
    assert kube.send("GET", KINDS["pods"].path("shop/db-0/log"))[0] == 500
    assert evict(kube, old)[0] == 201
    assert is_leaving(kube.get("pods", "shop/db-0"))

    fence = {"key": OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute"}
    kube.patch("nodes", dead, {"spec": {"taints": [*taints_of(kube.get("nodes", dead)), fence]}})

    kube.wait("the database", lambda: kube.ready("shop/db"))
    new = kube.get("pods", "shop/db-0")
    assert new["metadata"]["uid"] != old["metadata"]["uid"]
    assert [each["spec"]["nodeName"] for each in kube.items("volumeattachments")] == [new["spec"]["nodeName"]] != [dead]

    kube.start_kubelet(dead)

    kube.wait("the other taints to go", lambda: taints_of(kube.get("nodes", dead)) == [fence])
    kube.wait("its pods to go", lambda: not [pod for pod in kube.items("pods") if pod["spec"].get("nodeName") == dead])


def test_the_taint_deletes_pods_from_a_healthy_node_despite_their_budget(any_kubernetes):
    kube = any_kubernetes
    kube.apply(manifests.deployment("shop/web"), manifests.budget("shop/web", minAvailable=1))
    await_budget(kube, currentHealthy=1)
    (pod,) = kube.pods("shop/web")

    kube.patch("nodes", pod["spec"]["nodeName"], {"spec": {"taints": [{"key": OUT_OF_SERVICE, "effect": "NoExecute"}]}})

    kube.wait("it to be deleted", lambda: not kube.get("pods", name_of(pod)))
    assert condition(kube.get("nodes", pod["spec"]["nodeName"]), "Ready") == "True"
