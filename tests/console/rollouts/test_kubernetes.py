"""A rollout on Kubernetes keeps every budget, and leaves each node cordoned or not as it found it."""

import re
from datetime import timedelta

import pytest

from console.errors import Refused
from console.history.audit import SYSTEM
from console.models.rollouts import Rollout
from console.rollouts import actions, hooks
from providers.simulator.kubernetes.manifests import budget, deployment
from tests.console.rollouts.test_hooks import call_back
from tests.filling import Page
from tests.fixtures.draining import NODES

long = pytest.mark.long


def uids(yard, app):
    return {pod["metadata"]["uid"] for pod in yard.kube.pods(app)}


@pytest.mark.slow
def test_a_rollout_replaces_every_pod_within_its_budget(yard):
    yard.kube.seed()
    before, daemons = uids(yard, "shop/web"), uids(yard, "shop/agent")
    said = yard.command("rollout", "start", "node-1", "node-2", "node-3", "--action", "drain", "--at-once", 3)
    assert "Drained and put back 3 of 3 nodes." in said
    assert (yard.fewest["web"], yard.cordoned()) == (2, [])
    assert not before & uids(yard, "shop/web")
    assert daemons == uids(yard, "shop/agent")


@long
def test_nodes_in_hand_never_all_wait_for_each_other(yard):
    for number in (1, 2, 3):
        yard.put(deployment(f"shop/app{number}", 2), on=f"node-{number}")
    most = []
    yard.meanwhile = lambda: most.append(len(yard.cordoned()))
    assert yard.run(yard.roll(at_once=3).operation).state == "succeeded"
    assert max(most) == 2


@long
@pytest.mark.parametrize("late", [False, True])
def test_somebody_elses_cordon_stays(yard, late):
    yard.put(deployment("shop/web", 2))
    if late:  # between the rollout's first look at the node and its own cordon

        def meddle(request, answer):
            if "fieldSelector" in request.query:
                yard.cordon("node-1")
            return answer(request)

        yard.kube.http.around = meddle
    else:
        yard.cordon("node-1")
    assert yard.run(yard.roll(names=["node-1"]).operation).state == "succeeded"
    assert (yard.cordoned(), yard.apps_on("node-1")) == (["node-1"], [])


@long
def test_a_cancelled_rollout_stops_its_drain_and_uncordons(yard):
    yard.put(deployment("shop/web", 3))
    rollout = yard.roll(names=["node-1"])
    yard.run(rollout.operation, until=yard.evictions)
    actions.cancel(SYSTEM, rollout)
    assert yard.run(rollout.operation).state == "cancelled"
    assert (len(yard.evictions()), yard.cordoned()) == (1, [])


@long
def test_a_failed_drain_puts_its_node_back(yard):
    yard.put(deployment("shop/web", 2, state="crash"), budget("shop/web", minAvailable=1))
    rollout = yard.roll(names=["node-1"])
    yard.run(rollout.operation, seconds=200)
    member = rollout.members.get()
    assert (member.state, member.left_out, yard.cordoned()) == ("failed", False, [])
    assert "the drain gave up" in member.note
    assert member.note.endswith("It is back in service.")


@long
def test_a_replacement_must_outlast_the_grace_before_the_next_pod_goes(yard, settings):
    settings.APP_GRACE = timedelta(seconds=60)
    yard.put(deployment("shop/web", 3))
    yard.step(120)
    yard.sync()
    rollout = yard.roll(names=["node-1"])
    yard.run(rollout.operation, until=yard.evictions)
    for _ in range(4):
        yard.step(10)
    assert len(yard.evictions()) == 1
    assert yard.run(rollout.operation, seconds=20).state == "succeeded"


@long
def test_it_stops_at_data_until_its_loss_is_accepted(yard, operator):
    yard.put(deployment("shop/cache", 2, volumes=[{"name": "scratch", "emptyDir": {}}]))
    with pytest.raises(Refused, match=r"has an emptyDir.*--accept-data-loss"):
        yard.command("rollout", "start", "node-1", "node-2", "--action", "drain")
    assert yard.evictions() == []
    rollout = Rollout.objects.get()
    page = Page.open(operator, f"/rollouts/{rollout.pk}/resume/")
    assert "1 app would lose pods or data" in page.text
    page.send(accept_data_loss="shop/cache")
    assert "2 of 2 nodes" in yard.command("rollout", "follow", rollout.pk)


@long
def test_a_rebooted_node_is_back_only_once_its_kubelet_is(yard):
    yard.put(deployment("shop/web", 2))
    rollout = yard.roll("reboot", ["node-1"])

    def step():
        return rollout.operation.children.values_list("step", flat=True).first()

    def freeze(request, answer):
        """From the reboot on, the node says Ready as it did before, as a real one does for most of a minute."""
        if request.path.endswith("/action"):
            yard.kube.stop("kubelets")
            yard.kube.stop("controllers")
        return answer(request)

    yard.kube.cloud.http.around = freeze
    yard.run(rollout.operation, until=lambda: step() == "Wait until it is ready")
    for _ in range(3):
        yard.step(10)
    assert (yard.kube.node_readiness("node-1"), step(), yard.cordoned()) == (
        "True",
        "Wait until it is ready",
        ["node-1"],
    )
    yard.kube.start("kubelets")
    yard.kube.start("controllers")
    assert (yard.run(rollout.operation).state, yard.cordoned()) == ("succeeded", [])


@long
def test_the_preview_counts_budgets_and_the_node_that_stays_open(yard, operator):
    def pace(*flags):
        said = yard.command("rollout", "start", *NODES, "--action", "drain", "--at-once", 3, "--preview", *flags)
        return re.search(r"3 nodes, (.*?)\. ", said)[1]

    yard.sync()
    assert pace() == "2 at once, since one node must stay open"
    page = Page.open(operator, "/rollouts/-/start/?all=1")
    assert "It can take 2 at once, since one node must stay open." in page.text
    assert "Host ports" in page.text
    yard.kube.apply(deployment("shop/web", 3), budget("shop/web", minAvailable=2))
    yard.sync()
    assert pace("--accept-downtime", "shop/web") == "1 at once, for the sake of shop/web"


@long
def test_a_node_whose_pods_fit_nowhere_is_foretold_and_left_alone(yard, operator):
    yard.put(deployment("shop/web", 3, cpu="1"))
    for name in ("node-2", "node-3"):
        yard.put(deployment(f"shop/big-{name}", cpu="3500m"), on=name)
    said = yard.command("rollout", "start", "node-1", "--action", "drain", "--preview")
    assert "shop/web would go from 3 to 0 available (3 would fit on no other node)" in said
    rollout = yard.roll(names=["node-1"])
    yard.run(rollout.operation)
    assert "no other node), below its minimum of 2. The node was left alone." in rollout.members.get().note
    assert (yard.evictions(), yard.cordoned()) == ([], [])
    page = Page.open(operator, f"/rollouts/{rollout.pk}/resume/")
    assert "no room for 3 elsewhere" in page.text
    page.send(accept=yard.cluster.apps.get(name="shop/web").pk)
    assert "1 of 1 node" in yard.command("rollout", "follow", rollout.pk)


@long
def test_a_hook_gets_an_empty_node_and_the_next_waits_for_its_room(yard, webhook):
    yard.put(deployment("shop/one", 2, cpu="1500m"))
    yard.put(deployment("shop/two", 2, cpu="1500m"), on="node-2")
    hooks.set_hook(SYSTEM, yard.cluster, webhook.url, console="https://moorage.example/")
    work = yard.roll("hook", ["node-1", "node-2"], at_once=2).operation
    yard.run(work, until=lambda: webhook.messages)
    for _ in range(8):
        yard.step(100)
    work.refresh_from_db()
    assert (work.state, yard.cordoned(), yard.apps_on("node-1")) == ("running", ["node-1"], [])
    assert "Waiting for the nodes that are out of service" in work.children.get(node__name="node-2").latest

    yard.kube.stop_kubelet("node-1")
    assert call_back(webhook.messages[0]).status_code == 200
    for _ in range(3):
        yard.step(10)
    assert (yard.cordoned(), len(webhook.messages)) == (["node-1"], 1)
    yard.kube.start_kubelet("node-1")
    yard.run(work, until=lambda: len(webhook.messages) == 2)
    assert (webhook.messages[1]["node"], yard.cordoned(), yard.apps_on("node-2")) == ("node-2", ["node-2"], [])
    call_back(webhook.messages[1])
    assert (yard.run(work).state, yard.cordoned()) == ("succeeded", [])
    assert (yard.fewest["one"], yard.fewest["two"]) == (1, 1)
