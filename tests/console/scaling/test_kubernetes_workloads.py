"""Scaling and restarting on Kubernetes end only as its controllers say, and undo nobody's change."""

import pytest

from console.effects.scaling import of_restart, of_scaling
from console.errors import Conflict
from console.history.audit import SYSTEM
from console.operations.lifecycle import resolve
from console.scaling.app_actions import restart, scale
from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.manifests import deployment, stateful_set
from providers.simulator.kubernetes.refusals import Refusal
from providers.simulator.server import Fault
from tests.filling import Page

long = pytest.mark.long


def warnings(effects):
    return " ".join(effect.summary for effect in effects if effect.harmful)


def count(kubernetes, name="shop/web", plural="deployments"):
    return kubernetes.get(plural, name)["spec"]["replicas"]


def test_a_restart_whose_reply_is_lost_is_made_once_and_waits_for_its_controller(workloads, kubernetes):
    workloads.add(deployment("shop/web", 2))
    earlier = workloads.uids()
    kubernetes.stop("controllers")
    kubernetes.http.faults.append(Fault("PATCH", lose_reply=True))
    operation = restart(SYSTEM, workloads.app())
    workloads.turn(workloads.turn(operation))
    assert "controller has not seen the change yet" in operation.latest
    kubernetes.start("controllers")
    assert workloads.run(operation).result == "shop/web was restarted, and has 2 new pods available."
    assert workloads.writes() == ["PATCH web"]
    assert earlier.isdisjoint(workloads.uids())


@pytest.mark.slow
def test_a_count_that_changes_between_the_look_and_the_request_is_left_alone(workloads, kubernetes):
    workloads.add(deployment("shop/web", 2))

    def overtake(request, answer):
        if request.method == "PATCH":
            kubernetes.patch("deployments", "shop/web/scale", {"spec": {"replicas": 5}})
        return answer(request)

    kubernetes.http.around = overtake
    operation = workloads.run(scale(SYSTEM, workloads.app(), 3))
    assert "Somebody else has scaled shop/web from 2 to 5 meanwhile" in operation.error
    assert (count(kubernetes), operation.acted_at) == (5, None)


@long
def test_a_lost_request_is_repeated_only_while_nothing_has_changed(workloads, kubernetes):
    workloads.add(deployment("shop/web", 2))
    kubernetes.http.faults.append(Fault("PATCH", lose_request=True, times=1))
    assert workloads.run(scale(SYSTEM, workloads.app(), 3)).result == "shop/web has 3 pods available."

    kubernetes.http.faults.append(Fault("PATCH", lose_reply=True, times=1))
    operation = workloads.turn(scale(SYSTEM, workloads.app(), 1))
    kubernetes.patch("deployments", "shop/web/scale", {"spec": {"replicas": 3}})
    assert "never arrived, or was undone" in workloads.run(operation).error
    assert count(kubernetes) == 3


@long
def test_scaling_down_ends_only_when_the_pods_have(workloads, kubernetes):
    workloads.add(deployment("shop/web", 2, state="lingering"))
    operation = workloads.run(scale(SYSTEM, workloads.app(), 0), turns=4)
    assert "2 earlier pods yet to end" in operation.latest
    for pod in kubernetes.pods("shop/web"):
        kubernetes.set_state(f"shop/{pod['metadata']['name']}", "")
    assert workloads.run(operation).result == "shop/web has stopped."
    assert workloads.app().state == "stopped"


@long
def test_a_passed_progress_deadline_fails_but_an_earlier_one_does_not(workloads, kubernetes):
    workloads.add(deployment("shop/web", 1, state="crash"))
    operation = workloads.run(restart(SYSTEM, workloads.app()), turns=3)
    kubernetes.pass_time(601)
    assert "has given up on its rollout (ProgressDeadlineExceeded). 0 of 1" in workloads.run(operation).error
    workloads.sync()
    assert "passed its deadline" in warnings(of_scaling(workloads.app(), 0))
    assert workloads.run(scale(SYSTEM, workloads.app(), 0)).state == "succeeded"


@long
def test_a_restart_that_is_rolled_back_paused_or_replaced_is_no_success(workloads, kubernetes):
    def replace():
        kubernetes.delete("deployments", "shop/web")
        kubernetes.apply(deployment("shop/web", 2))

    undo = {"spec": {"template": {"metadata": {"annotations": None}}}}
    workloads.add(deployment("shop/web", 2))
    for meddle, said in (
        (lambda: kubernetes.patch("deployments", "shop/web", undo), "rolled the restart of shop/web back"),
        (replace, "replaced the Deployment shop/web with another"),
        (lambda: kubernetes.patch("deployments", "shop/web", {"spec": {"paused": True}}), "shop/web is paused"),
    ):
        kubernetes.stop("controllers")
        operation = workloads.turn(restart(SYSTEM, workloads.app()))
        meddle()
        kubernetes.start("controllers")
        assert said in workloads.run(operation).error


@long
def test_a_partition_is_told_of_and_minded(workloads):
    workloads.add(stateful_set("shop/db", 3, {"updateStrategy": {"rollingUpdate": {"partition": 1}}}))
    app, earlier = workloads.app("shop/db"), workloads.uids("shop/db")
    assert "Its partition leaves 1 pod as before." in warnings(of_restart(app))
    assert workloads.run(restart(SYSTEM, app)).result == (
        "shop/db was restarted, and has 2 new pods available. Its partition kept 1 pod from being replaced."
    )
    assert len(earlier & workloads.uids("shop/db")) == 1
    assert workloads.run(scale(SYSTEM, app, 4)).result == "shop/db has 4 pods available."


@pytest.mark.slow
def test_what_kubernetes_would_accept_and_not_do_is_refused(workloads):
    workloads.add(
        deployment("shop/paused", spec={"paused": True}),
        deployment("shop/whole", spec={"strategy": {"type": "Recreate"}}),
        stateful_set("shop/manual", spec={"updateStrategy": {"type": "OnDelete"}}),
        stateful_set("shop/held", spec={"updateStrategy": {"rollingUpdate": {"partition": 1}}}),
        manifests.daemon_set("shop/agent"),
        manifests.job("shop/import"),
        manifests.pod("shop/bare"),
    )
    for name, said in (
        ("paused", "is paused"),
        ("manual", "OnDelete"),
        ("held", "partition of 1"),
        ("import", "is a Job, which runs to an end"),
        ("bare", "is no Deployment"),
    ):
        with pytest.raises(Conflict, match=said):
            restart(SYSTEM, workloads.app(f"shop/{name}"))
    with pytest.raises(Conflict, match="DaemonSet, which has no count"):
        scale(SYSTEM, workloads.app("shop/agent"), 1)
    assert "every pod stops first: shop/whole is down" in warnings(of_restart(workloads.app("shop/whole")))
    assert workloads.writes() == []


@long
def test_a_change_since_the_preview_is_found_before_the_request(workloads, kubernetes):
    workloads.add(deployment("shop/web"), stateful_set("shop/db", 2, claim_template()))
    whole = {"strategy": {"type": "Recreate", "rollingUpdate": None}}
    kubernetes.patch("deployments", "shop/web", {"spec": whole})
    kubernetes.patch("statefulsets", "shop/db", {"spec": claim_template("Delete")})
    first, second = restart(SYSTEM, workloads.app()), scale(SYSTEM, workloads.app("shop/db"), 1)
    assert "now has the strategy Recreate" in workloads.run(first).error
    assert "nobody has accepted that loss" in workloads.run(second).error
    assert workloads.writes() == []


@long
def test_an_autoscaler_is_warned_of_and_named_when_it_undoes_a_count(workloads, kubernetes):
    workloads.add(deployment("shop/web", 2), manifests.autoscaler("shop/web", 2, 4))
    assert "keeps it between 2 and 4, and may undo" in warnings(of_scaling(workloads.app(), 3))
    assert "will undo" in warnings(of_scaling(workloads.app(), 5))
    assert "autoscaler" not in warnings(of_scaling(workloads.app(), 0))
    operation = workloads.turn(scale(SYSTEM, workloads.app(), 5))
    kubernetes.pass_time(16)
    assert "Its autoscaler web, or somebody else, has scaled shop/web from 5 to 4" in workloads.run(operation).error
    kubernetes.access.forbidden.add("horizontalpodautoscalers")
    workloads.sync()
    assert "cannot read autoscalers" in warnings(of_scaling(workloads.app(), 3))


@long
def test_an_ingress_is_said_to_lose_its_backends_only_if_no_other_app_serves_it(workloads):
    workloads.add(deployment("shop/web", 2), manifests.service("shop/web"), manifests.ingress("shop/web", "web.test"))
    assert "1 route would have no backend" in warnings(of_scaling(workloads.app(), 0))
    canary = manifests.pod("shop/canary")
    canary["metadata"]["labels"] = {"app": "web"}
    workloads.add(canary)
    assert "no backend" not in warnings(of_scaling(workloads.app(), 0))


def claim_template(when_scaled="Retain"):
    asked = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
    return {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": asked}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled},
    }


@long
def test_scaling_a_stateful_set_down_says_what_becomes_of_its_claims(workloads, kubernetes, signed_in):
    claims = [each for n in range(2) for each in manifests.cinder_claim(f"shop/data-db-{n}", f"volume-{n}")]
    workloads.add(*claims, stateful_set("shop/db", 2, claim_template()))
    assert "Kubernetes keeps the claim data-db-1." in warnings(of_scaling(workloads.app("shop/db"), 1))

    kubernetes.patch("persistentvolumes", "data-db-1", {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    workloads.add(stateful_set("shop/db", 2, claim_template("Delete")))
    app = workloads.app("shop/db")
    page = Page.open(signed_in("operator"), f"/apps/{app.pk}/scale/?count=1")
    assert "deletes the claim data-db-1. The volumes are destroyed, with their data." in page.text
    assert "To accept that, tick its box" in page.send().text
    assert not app.operations.exists()
    page.send(accept_data_loss="on")
    assert "Kubernetes deletes the claims" in workloads.run(app.operations.get()).result


@long
def test_a_refusal_names_its_cause_and_a_wait_can_be_stopped(workloads, kubernetes):
    workloads.add(deployment("shop/web", cpu="3"))
    kubernetes.access.forbidden.add("deployments/scale")
    operation = workloads.run(scale(SYSTEM, workloads.app(), 5))
    assert ("deployments/scale" in operation.error, operation.acted_at) == (True, None)
    kubernetes.access.forbidden.clear()
    kubernetes.http.faults.append(Fault("PATCH", reply=Refusal(503, "starting").reply, times=1))
    assert "would stay Pending" in warnings(of_scaling(workloads.app(), 5))
    operation = workloads.run(scale(SYSTEM, workloads.app(), 5))
    assert (operation.state, operation.error[:26]) == ("needs_attention", "3 of 5 pods are available.")
    resolve(SYSTEM, operation, "")
    assert operation.result.endswith("Kubernetes carries on.")
