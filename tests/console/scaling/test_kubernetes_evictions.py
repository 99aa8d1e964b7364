"""One pod is evicted by its uid, within its budget, and only with consent to what is lost."""

import re

import pytest

from console.effects.scaling import of_killing
from console.errors import Conflict
from console.history.audit import SYSTEM
from console.maintenance import actions as maintenance
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.needs import why_refused
from console.operations.timing import TIMING
from console.rights import Actor, Grant
from console.scaling.app_actions import kill
from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.manifests import budget, deployment, stateful_set
from providers.simulator.server import Fault
from tests.filling import Page

long = pytest.mark.long


def said(pod):
    return " ".join(effect.summary for effect in of_killing(pod))


@pytest.mark.slow
def test_an_eviction_whose_reply_is_lost_spares_the_successor_of_that_name(workloads, kubernetes):
    workloads.add(stateful_set("shop/db"))
    pod = workloads.pod("shop/db")
    kubernetes.http.faults.append(Fault("POST", lose_reply=True))
    operation = workloads.run(kill(SYSTEM, pod))
    assert operation.title == "Evict shop/db-0"
    assert operation.result.startswith("The pod has gone. It was replaced by shop/db-0 on node-")
    assert workloads.writes() == ["POST eviction"]


@long
def test_a_name_that_passes_to_another_pod_just_before_the_request_is_not_evicted(workloads, kubernetes):
    workloads.add(stateful_set("shop/db"))
    successor = set()

    def overtake(request, answer):
        if request.method == "POST":
            kubernetes.delete("pods", "shop/db-0")
            successor.update(workloads.uids("shop/db"))
        return answer(request)

    kubernetes.http.around = overtake
    assert workloads.run(kill(SYSTEM, workloads.pod("shop/db"))).state == "succeeded"
    assert workloads.uids("shop/db") == successor != set()


@long
def test_a_budget_is_waited_for_and_never_bypassed(workloads, kubernetes, monkeypatch):
    monkeypatch.setattr(TIMING, "patience", 12)
    workloads.add(deployment("shop/web", 2), budget("shop/web", minAvailable=2))
    pod, before = workloads.pod(), workloads.uids()
    assert "budget web allows no eviction now: it needs 2 ready, and has 2" in said(pod)
    operation = workloads.run(kill(SYSTEM, pod))
    assert "needs 2 healthy pods" in operation.error
    assert (operation.acted_at, workloads.uids(), set(workloads.writes())) == (None, before, {"POST eviction"})

    operation = workloads.run(kill(SYSTEM, pod), turns=3)
    assert "allows no eviction now" in operation.latest
    kubernetes.apply(budget("shop/web", minAvailable=1))
    assert "It was replaced by" in workloads.run(operation).result

    workloads.add(budget("shop/all", selector={}, minAvailable=0))
    assert "The budgets all and web" in said(workloads.pod())
    assert "more than one PodDisruptionBudget" in workloads.run(kill(SYSTEM, workloads.pod()), turns=3).error


@pytest.mark.slow
def test_a_bare_pod_and_an_empty_dir_need_consent(workloads, kubernetes, api, signed_in):
    workloads.add(manifests.pod("shop/bare"), deployment("shop/web", volumes=[{"name": "tmp", "emptyDir": {}}]))
    url = f"/api/v1/tasks/{workloads.pod('shop/bare').pk}/kill/"
    assert "has no controller, so nothing will replace it" in api.post(url).json()["error"]["message"]
    page = Page.open(signed_in("operator"), f"/tasks/{workloads.pod().pk}/kill/")
    assert "the emptyDir volume tmp is lost. To accept that" in page.send().text
    assert not Operation.objects.exists()

    assert api.post(url, {"accept_data_loss": True}).status_code == 202
    assert workloads.run(Operation.objects.get()).result.endswith("so nothing replaces it.")
    page.send(accept_data_loss="on")
    assert "It was replaced" in workloads.run(Operation.objects.latest("pk")).result
    assert kubernetes.get("pods", "shop/bare") is None


@long
def test_on_a_dead_node_an_eviction_frees_nothing(workloads, kubernetes):
    workloads.add(stateful_set("shop/db", state="lingering"), deployment("shop/web", nodeName="node-1"))
    pod = workloads.pod("shop/db")
    operation = workloads.run(kill(SYSTEM, pod), turns=4)
    assert "Terminating" in operation.latest
    for node in {"node-1", pod.node.name}:
        kubernetes.stop_kubelet(node)
    workloads.sync()
    assert "The eviction was accepted. But" in workloads.run(operation).error
    with pytest.raises(Conflict, match=r"node-1 is not ready, so an eviction frees nothing.* Use Recover"):
        kill(SYSTEM, workloads.pod())


@long
def test_a_pod_that_is_orphaned_meanwhile_or_static_is_left_alone(workloads, kubernetes):
    static = manifests.pod("shop/etcd-node-1", nodeName="node-1")
    static["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "1"}
    workloads.add(static, deployment("shop/web"))
    with pytest.raises(Conflict, match="static pod"):
        kill(SYSTEM, workloads.pod("shop/etcd-node-1"))
    operation = kill(SYSTEM, pod := workloads.pod())
    kubernetes.patch("pods", pod.task_id, {"metadata": {"ownerReferences": None, "labels": None}})
    assert "lost its controller" in workloads.run(operation).error
    assert workloads.writes() == []


@long
def test_django_admin_leads_to_the_same_previews(workloads, signed_in):
    workloads.add(deployment("shop/web"))
    client, app, pod = signed_in("admin"), workloads.app(), workloads.pod()
    for row, action, text in (
        (app, "scale", "It wants that many already"),
        (app, "restart", "Kubernetes replaces every pod"),
        (pod, "kill", f"Kubernetes evicts {pod}"),
        (pod, "read_log", "current run, line 500"),
    ):
        chosen = {"action": action, "_selected_action": row.pk}
        assert text in client.post(f"/admin/console/{row._meta.model_name}/", chosen, follow=True).text


@long
def test_the_audit_log_and_refusals_use_kubernetes_words(workloads, store_kubernetes, operator):
    workloads.add(deployment("shop/web", 2))
    pod, other = workloads.pod(), store_kubernetes(workloads.kubernetes, "other")
    stranger = Actor("sam", "page", [Grant("operator", cluster_id=other.pk)])
    for action, row, doing in (("kill", pod, "Evicting"), ("deactivate", pod.node, "Cordoning")):
        assert why_refused(stranger, action, row).startswith(f"{doing} {row} needs the operator role on the cluster")
    kill(SYSTEM, pod)
    maintenance.start(SYSTEM, "deactivate", [pod.node], reason="A disk is failing.")
    assert sorted(AuditEntry.objects.filter(detail__startswith="Operation").values_list("action")) == [
        ("cordon",),
        ("evict",),
    ]
    assert "asked to evict a pod of " in Page.open(operator, "/audit/?action=evict").text
    assert not re.search("kill|deactivate", operator.get("/audit/").text, re.IGNORECASE)
