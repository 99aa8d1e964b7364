"""Maintenance on Kubernetes when the mirror is behind or blind, a pod is replaced, or the driver is slow."""

import pytest

from console.errors import Conflict
from console.history import changes
from console.history.audit import SYSTEM
from console.maintenance import actions, server_actions
from console.maintenance.preview import preview
from console.models.clouds import Volume
from console.models.operations import Operation
from console.operations import lifecycle
from console.recovery import actions as recovery
from console.refresh.runner import sync_now
from providers.simulator.kubernetes.manifests import budget, cinder_claim, daemon_set, deployment, stateful_set
from providers.simulator.kubernetes.refusals import Refusal
from providers.simulator.server import Fault

pytestmark = pytest.mark.long


def before_first_eviction(yard, meddle):
    """`meddle` is given the pod's name."""

    def around(request, answer):
        if request.path.endswith("/eviction"):
            yard.kube.http.around = earlier
            meddle(f"shop/{request.path.split('/')[-2]}")
        return answer(request)

    earlier, yard.kube.http.around = yard.kube.http.around, around


def test_a_pod_that_is_replaced_just_before_its_eviction_holds_the_budget_for_a_while(yard):
    yard.put(stateful_set("shop/db", 3), budget("shop/db", minAvailable=2))
    before_first_eviction(yard, lambda name: yard.kube.delete("pods", name))
    drain = yard.start()
    yard.run(drain, until=lambda: "will not evict" in drain.latest)
    successor = yard.kube.get("pods", "shop/db-0")["metadata"]["uid"]
    assert "A budget may count shop/db-0 for two minutes" in drain.latest
    yard.kube.pass_time(121)
    assert yard.run(drain).result.startswith("Evicted 2 pods.")
    assert (yard.kube.get("pods", "shop/db-0")["metadata"]["uid"], yard.fewest["db"]) == (successor, 2)


@pytest.mark.parametrize("how", ["deleted just before its eviction", "deleted", "unready"])
def test_a_pod_that_the_mirror_still_counts_is_not_spared_twice(yard, how):
    yard.put(deployment("shop/web", 3))
    yard.kube.stop("scheduler")
    drain, name = yard.start(), f"shop/{yard.kube.pods('shop/web')[-1]['metadata']['name']}"
    if how == "deleted":
        yard.kube.delete("pods", name)
    elif how == "unready":
        yard.kube.set_state(name, "unready")
    else:
        before_first_eviction(yard, lambda name: yard.kube.delete("pods", name))
    for _ in range(6):
        yard.step(0.6)
    assert (yard.cordoned(), yard.fewest["web"]) == (["node-1"], 2)
    yard.kube.start("scheduler")
    assert (yard.run(drain).state, yard.fewest["web"]) == ("succeeded", 2)


def test_a_race_for_the_budget_is_not_taken_for_another_pod(yard):
    yard.put(deployment("shop/squid", 2))
    race = 'Operation cannot be fulfilled on poddisruptionbudgets.policy "squid": the object has been modified'
    yard.kube.http.faults.append(Fault("POST .*/eviction", reply=Refusal(409, race).reply, times=1))
    drain = yard.run(yard.start(), until=yard.evictions)
    assert "will not evict shop/squid-" in drain.latest
    assert yard.run(drain).result.startswith("Evicted 2 pods.")


@pytest.mark.parametrize("sees_attachments", [True, False])
@pytest.mark.parametrize("action", ["evacuate", "stop", "reboot"])
def test_nothing_is_done_to_the_server_until_the_driver_has_taken_its_volumes(yard, action, sees_attachments):
    cloud, server = yard.kube.cloud, yard.kube.kubelets["node-1"].server
    data, own = cloud.add_volume("db-data"), cloud.add_volume("own")
    cloud.add_volume("by-hand", attached_to=server)
    if not sees_attachments:
        yard.kube.access.forbidden.add("volumeattachments")
    resident = daemon_set("shop/agent", claim="own", nodeSelector={"kubernetes.io/hostname": "node-1"})
    claims = [*cinder_claim("shop/data", data.id), *cinder_claim("shop/own", own.id)]
    yard.put(*claims, stateful_set("shop/db", claim="data"), resident)
    sync_now(yard.cluster.cloud)
    yard.sync()
    yard.kube.stop("attacher")
    accepted = list(yard.cluster.apps.filter(name="shop/db"))
    if action == "evacuate":
        moves = {Volume.objects.get(name="by-hand"): yard.node("node-2").server}
        work = yard.start(action, accept=["shop/db"], moves=moves)
    elif action == "stop":
        work = server_actions.ask(SYSTEM, action, yard.node().server, drain_first=True, accepted=accepted)
    else:
        work = yard.roll(action, ["node-1"], accepted=accepted).operation
    yard.run(work, until=lambda: "Waiting for the driver to detach data." in work.latest)
    for _ in range(4):
        yard.step(10)
    assert [entry.step for entry in cloud.log if entry.request_id != "req-csi-attacher"] == []
    yard.kube.start("attacher")
    assert (yard.run(work).state, server.id in data.attachments) == ("succeeded", False)


def test_the_preview_keeps_a_pod_within_reach_of_its_volume_and_names_host_ports(yard):
    volume, claim = cinder_claim("shop/data", yard.kube.cloud.add_volume("db-data").id)
    in_zone = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["a"]}]}
    volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [in_zone]}}
    yard.kube.patch("nodes", "node-1", {"metadata": {"labels": {"rack": "a"}}})
    edge = deployment("shop/edge")
    edge["spec"]["template"]["spec"]["containers"][0]["ports"][0]["hostPort"] = 80
    yard.put(volume, claim, stateful_set("shop/db", claim="data"), edge, deployment("shop/web"))
    (room,) = preview("drain", [yard.node()]).capacity
    assert [(each.app, "its volume data" in each.why) for each in room.unplaced] == [("shop/db", True)]
    assert room.unchecked == ["the host ports of shop/edge"]
    yard.kube.patch("nodes", "node-3", {"metadata": {"labels": {"rack": "a"}}})
    yard.sync()
    assert preview("drain", [yard.node()]).capacity[0].unplaced == []


@pytest.mark.parametrize("blind", ["never been synced", "cannot read the nodes"])
def test_a_node_that_may_be_at_work_is_neither_dead_nor_drained(yard, blind):
    yard.kube.apply(deployment("shop/web", 3))
    changes.update(yard.cluster, static_nodes="node-1 127.0.1.1")
    if blind == "never been synced":
        yard.kube.stop("apiserver")
    yard.kube.access.forbidden.add("nodes")
    sync_now(yard.cluster)
    node = yard.node()
    assert (node.server.name, actions.is_dead(node)) == ("node-1", False)
    for action in ("evacuate", "drain", "deactivate"):
        with pytest.raises(Conflict, match=f"{blind}.* not known what runs on node-1"):
            yard.start(action, protect_apps=False, stop_dead_servers=action == "evacuate")
    with pytest.raises(Conflict, match=blind):
        server_actions.ask(SYSTEM, "stop", node.server, drain_first=True, protect_apps=False)


@pytest.mark.parametrize("kind", ["nodes", "pods"])
def test_the_power_is_not_cut_under_pods_that_cannot_be_seen(yard, kind):
    yard.sync()
    yard.kube.access.forbidden.add(kind)
    yard.put(deployment("shop/web", 3), budget("shop/web", minAvailable=2))
    with pytest.raises(Conflict, match=f"cannot read the {kind}"):
        server_actions.ask(SYSTEM, "stop", yard.node().server)
    with pytest.raises(Conflict, match=f"cannot read the {kind}"):
        yard.roll("reboot")
    assert not Operation.objects.exists()


def test_a_stop_that_ignores_apps_still_meets_a_budget_that_came_before_its_turn(yard):
    yard.put(deployment("shop/web", 3))
    stop = server_actions.ask(SYSTEM, "stop", yard.node().server, protect_apps=False)
    yard.put(budget("shop/web", minAvailable=2))
    assert "shop/web allows 1 disruption now" in yard.run(stop).error
    assert yard.kube.ready("shop/web") == 3


def test_a_node_that_dies_during_its_drain_can_be_recovered_once_that_is_cancelled(yard):
    yard.put(deployment("shop/web", 3))
    drain = yard.run(yard.start(), until=yard.evictions)
    yard.kube.stop_kubelet("node-1")
    yard.sync()
    yard.run(drain, until=lambda: "If it is dead, recover it." in drain.latest)
    with pytest.raises(Conflict, match="Cancel that first"):
        recovery.start(SYSTEM, yard.node())
    lifecycle.cancel(SYSTEM, drain)
    assert (yard.run(recovery.start(SYSTEM, yard.node())).state, yard.kube.ready("shop/web")) == ("succeeded", 3)
