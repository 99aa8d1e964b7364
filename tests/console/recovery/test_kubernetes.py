"""The recovery of a dead Kubernetes node, against the simulated cluster and cloud."""

import pytest

from console.errors import Conflict, Refused
from console.history.audit import SYSTEM
from console.maintenance import node_actions
from console.models.clouds import Server, Volume
from console.models.history import AuditEntry
from console.models.operations import Claim, Operation
from console.operations import lifecycle
from console.recovery import actions
from console.recovery.plan import plan
from console.recovery.progress import progress
from console.refresh.runner import sync_now
from providers.kubernetes.taints import KEY
from providers.simulator.kubernetes import manifests
from providers.simulator.server import Fault, Reply

slow, long = pytest.mark.slow, pytest.mark.long
PATCH = "PATCH /api/v1/nodes/node-1"


@pytest.fixture
def outage(kubernetes_outage):
    return kubernetes_outage


def writes(outage):
    requests = outage.kubernetes.http.requests
    return [f"{each.method} {each.path}" for each in requests if each.method != "GET" and "accessrev" not in each.path]


def set_provider_id(outage, value):
    """Past the API, where that takes a new node of the same name."""
    store = outage.kubernetes.store
    with store.lock:
        store.update("nodes", store.find("nodes", "node-1"), {"spec": {"providerID": value}})


def add_taint(outage, taint):
    outage.kubernetes.patch("nodes", "node-1", {"spec": {"taints": [*outage.taints, taint]}})


def test_the_server_is_off_before_the_taint_and_the_database_comes_back_with_its_volume(outage):
    outage.kill()
    operation = outage.recover()
    assert outage.recover() == operation

    assert outage.run(operation).state == "succeeded", operation.latest
    heir = outage.kubernetes.get("pods", "shop/db-0")["spec"]["nodeName"]
    assert (outage.holders, outage.kubernetes.ready("shop/db")) == ([heir], 1)
    assert (outage.tainted_while, outage.sent(), writes(outage)) == (["SHUTOFF"], ["stop"], [PATCH])
    assert operation.result == (
        "The cloud confirms that the server node-1 is off. Tainted it out of service. "
        f"The driver moved db-data to {heir}, as the cloud confirms. "
        "Available again: shop/db and shop/web, and 1 route serves."
    )
    assert not Claim.objects.exists()


@long
def test_it_is_refused_for_a_ready_node_and_while_moorage_cannot_tell(outage):
    outage.sync()
    with pytest.raises(Conflict, match="Kubernetes says that it is ready"):
        outage.recover()
    outage.kill()
    with pytest.raises(Refused, match="decides where it goes"):
        outage.recover(moves={Volume.objects.get(): Server.objects.get(name="node-2")})
    outage.kubernetes.access.forbidden.add("persistentvolumes")
    sync_now(outage.cluster)
    with pytest.raises(Conflict, match="cannot read the persistentvolumes"):
        outage.recover()
    assert not Operation.objects.exists()


@slow
def test_no_server_is_stopped_without_the_right_to_taint(outage, store_kubernetes):
    reader = store_kubernetes(outage.kubernetes, "reader", outage.kubernetes.token(manifests.least_rights(act=False)))
    outage.cluster.kubernetes_credentials = reader.kubernetes_credentials
    outage.cluster.save()
    reader.delete()
    outage.kill()
    operation = outage.run(outage.recover())
    assert (operation.state, "may not patch nodes" in operation.error, outage.sent()) == ("failed", True, [])


@long
@pytest.mark.parametrize("change", ["ready", "provider id", "new pod"])
def test_what_no_sync_has_seen_still_stops_it(outage, change):
    outage.kill()
    operation = outage.recover()
    if change == "ready":
        outage.kubernetes.start_kubelet("node-1")
    elif change == "provider id":
        set_provider_id(outage, f"openstack:///{outage.kubernetes.kubelets['node-2'].server.id}")
    else:
        outage.kubernetes.apply(manifests.pod("shop/late", nodeName="node-1"))
        outage.clock.pass_seconds(30)
    assert outage.run(operation).state == "cancelled", operation.latest
    words = {"ready": "has come back", "provider id": "is the server", "new pod": "give up shop/late"}[change]
    assert (words in operation.result, outage.sent(), writes(outage)) == (True, [], [])


@long
def test_a_patch_that_loses_a_race_is_made_again_and_keeps_the_other_taints(outage):
    outage.kill()
    other = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}

    def meddle(request, answer):
        if request.method == "PATCH" and other not in outage.taints:
            add_taint(outage, other)
        return answer(request)

    before, outage.kubernetes.http.around = outage.taints, meddle
    assert outage.run(outage.recover()).state == "succeeded"
    assert writes(outage) == [PATCH, PATCH]
    assert [each for each in outage.taints if each["key"] != KEY] == [*before, other]


@slow
def test_a_host_that_returns_between_the_last_look_and_the_patch_is_not_tainted(outage):
    outage.kill()

    def come_back(request, answer):
        if request.method == "PATCH":
            outage.server.status = "ACTIVE"
            outage.kubernetes.start_kubelet("node-1")
        return answer(request)

    outage.kubernetes.http.around = come_back
    operation = outage.run(outage.recover())
    assert (operation.state, "Somebody has started the server" in operation.error) == ("failed", True)
    assert (outage.tainted_while, outage.holders) == ([], ["node-1"])


@long
@pytest.mark.parametrize("lost", ["lose_reply", "lose_request"])
def test_a_patch_whose_fate_is_unknown_is_looked_for(outage, lost):
    outage.kill()
    outage.kubernetes.http.faults.append(Fault(PATCH, times=1, **{lost: True}))
    assert outage.run(outage.recover()).state == "succeeded"
    assert (outage.tainted_while, [each["key"] for each in outage.taints].count(KEY)) == (["SHUTOFF"], 1)


@long
def test_a_stale_cloud_holds_the_taint_back(outage):
    outage.kill()
    operation = outage.run(outage.recover(), until="stop")
    outage.cloud.http.faults.append(fault := Fault("GET .*/volumes/detail", reply=Reply(503)))
    assert sync_now(outage.cluster.cloud).error
    assert outage.run(operation).state == "needs_attention"
    assert ("is stale" in operation.error, outage.is_tainted) == (True, False)
    fault.times = 0
    outage.sync()
    outage.turn(operation)
    assert outage.run(operation).state == "succeeded", operation.latest


@long
def test_a_cancelled_recovery_taints_nothing_though_the_server_is_off(outage):
    outage.server.status = "SHUTOFF"
    outage.kill()
    lifecycle.cancel(SYSTEM, operation := outage.recover())
    assert (outage.run(operation).state, writes(outage)) == ("cancelled", [])


@slow
@pytest.mark.parametrize("kubelet_returns", [False, pytest.param(True, marks=long)])
def test_the_taint_is_taken_back_from_a_host_that_runs_again_with_its_volume(outage, kubelet_returns):
    outage.kill()
    outage.kubernetes.stop("controllers")
    operation = outage.run(outage.recover(), until="emptied")
    assert "Kubernetes has yet to delete 2 pods" in operation.latest
    outage.server.status = "ACTIVE"
    if kubelet_returns:
        outage.kubernetes.start_kubelet("node-1")
    assert outage.run(operation).state == "failed"
    assert "Removed its out-of-service taint." in operation.error
    outage.kubernetes.start("controllers")
    assert (outage.is_tainted, outage.holders) == (False, ["node-1"])


@long
def test_without_a_confirmed_stop_only_a_persons_word_lets_it_taint(outage):
    outage.kill()
    outage.cloud.misbehave("stop")
    operation = outage.run(outage.recover())
    assert (operation.state, outage.is_tainted) == ("needs_attention", False)
    actions.attest(SYSTEM, operation, "Pulled its plug.")
    outage.turn(operation)
    assert outage.run(operation).state == "succeeded", operation.latest
    assert outage.holders != ["node-1"]


@long
def test_with_no_provider_id_the_volumes_must_bear_the_match_out(outage):
    set_provider_id(outage, None)
    outage.cloud.add_server("stranger", "127.0.1.9")
    assert plan(outage.kill()).obstacle == ""
    node_actions.pin_match(outage.node, Server.objects.get(name="stranger"), SYSTEM)
    assert "the cloud has it on node-1, which is not off. So stranger may not be" in plan(outage.node).obstacle
    node_actions.pin_match(outage.node, None, SYSTEM)
    assert "That is probably this host" in plan(outage.node).warnings[-1]
    operation = outage.run(outage.recover())
    assert (operation.state, outage.is_tainted, outage.sent()) == ("needs_attention", False, [])
    actions.attest(SYSTEM, operation, "It is off.")
    outage.turn(operation)
    assert "The driver moved db-data" in outage.run(operation).result


@slow
def test_what_would_be_lost_is_named_and_needs_consent(outage):
    volume, claim = manifests.cinder_claim("shop/disk", "none")
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-1"]}]}
    del volume["spec"]["csi"]
    volume["spec"] |= {"local": {"path": "/mnt/disk"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}}}
    scratch = [{"name": "scratch", "emptyDir": {}}]
    outage.add(
        manifests.pod("shop/bare"),
        manifests.deployment("shop/cache", volumes=scratch),
        manifests.daemon_set("shop/shipper", volumes=scratch),
        volume,
        claim,
        manifests.stateful_set("shop/index", claim="disk"),
    )
    found = plan(outage.kill())
    assert {loss.task.app: loss.why for loss in found.outlook.losses} == {
        "shop/bare": "It has no controller, so nothing replaces it.",
        "shop/cache": "Its data in the emptyDir scratch is lost.",
        "shop/index": "Its volume disk is on this host's own disk, so it stays Pending until the host is back.",
    }
    with pytest.raises(Conflict, match="3 pods would not come back as before"):
        outage.recover()
    operation = outage.run(outage.recover(accept_data_loss=True))
    assert operation.error.startswith("Not well again: shop/index. ")
    assert [outage.kubernetes.ready(f"shop/{name}") for name in ("db", "cache", "bare")] == [1, 1, 0]
    assert "shop/bare" in AuditEntry.objects.get(action="accept data loss").detail


@long
def test_a_crash_loop_is_not_waited_for_though_no_sync_saw_the_node_alive(outage):
    outage.add(manifests.deployment("shop/flaky", state="crash"))
    outage.kubernetes.stop_kubelet("node-1")
    outage.kubernetes.pass_time(301)
    outage.sync()
    outage.sync()
    operation = outage.run(outage.recover())
    assert operation.state == "succeeded", operation.latest
    assert operation.result.endswith("being unwell before the node was lost: shop/flaky.")


@long
def test_a_pod_that_tolerates_the_taint_is_not_waited_for_nor_is_its_volume(outage):
    kept = outage.cloud.add_volume("kept")
    forever = [{"operator": "Exists", "effect": "NoExecute"}]
    outage.add(
        *manifests.cinder_claim("shop/kept", kept.id),
        manifests.stateful_set("shop/limpet", claim="kept", tolerations=forever),
    )
    assert [str(held.volume) for held in plan(outage.kill()).leaving] == ["db-data"]
    operation = outage.run(outage.recover())
    assert "Not well again: shop/limpet." in operation.error
    assert "tolerate the out-of-service taint" in operation.error
    assert outage.run(outage.start_server()).state == "succeeded"


@long
def test_no_room_is_foretold_and_a_second_recovery_still_waits_for_the_apps(outage):
    outage.cordon_others(True)
    assert {bool(each.no_room) for each in plan(outage.kill()).apps} == {True}
    first = outage.run(outage.recover())
    assert "db-data waits for shop/db-0 to be given a node." in first.error
    second = outage.run(outage.recover(), until="well")
    assert not outage.turn(second).finished
    outage.cordon_others(None)
    assert outage.run(second).state == "succeeded", second.latest
    assert "tainted out of service already. The driver moved db-data" in second.result
    assert (outage.sent(), writes(outage)) == (["stop"], [PATCH])


@long
@pytest.mark.parametrize("step", ["detach", "attach"])
def test_the_drivers_errors_are_shown_and_nothing_is_moved_by_hand(outage, step):
    outage.kill()
    outage.cloud.misbehave(step, times=None)
    operation = outage.run(outage.recover())
    assert operation.state == {"detach": "needs_attention", "attach": "failed"}[step]
    assert f"failed to be {step}ed" in operation.error
    assert f"failed to be {step}ed" in progress(operation).volumes[0].order.news
    assert (outage.sent(), writes(outage)) == (["stop"], [PATCH])


@long
def test_a_ready_pod_is_not_enough_while_the_cloud_has_its_volume_elsewhere(outage):
    outage.kill()
    operation = outage.run(outage.recover(), until="well")
    outage.cloud.disconnect(outage.data, outage.cloud.servers[next(iter(outage.data.attachments))])
    assert outage.run(operation).state == "failed"
    assert "shop/db lacks a volume." in operation.error


@long
def test_a_snapshot_comes_between_the_stop_and_the_taint(outage):
    outage.kill()
    before = len(outage.cloud.log)
    assert outage.run(outage.recover(snapshot=True)).state == "succeeded"
    done = [entry.step for entry in list(outage.cloud.log)[before:] if entry.stage == "done"]
    assert done == ["stop", "snapshot", "detach", "attach"]


@slow
def test_starting_the_server_removes_the_taint_but_only_once_the_volume_has_left(outage):
    outage.kill()
    outage.kubernetes.stop("attacher")
    recovery = outage.run(outage.recover())
    lifecycle.resolve(SYSTEM, recovery, "The driver is down.")
    early = outage.run(outage.start_server())
    assert (early.state, "has yet to take from it: the volume db-data" in early.error) == ("failed", True)
    assert (outage.server.status, outage.is_tainted) == ("SHUTOFF", True)

    outage.kubernetes.start("attacher")
    outage.kubernetes.start_kubelet("node-1")
    assert outage.run(outage.start_server()).result == "The server is running. Removed its out-of-service taint."
    assert (outage.is_tainted, outage.kubernetes.ready("shop/agent")) == (False, 3)


@long
def test_a_taint_left_on_a_ready_node_is_a_finding_that_uncordoning_mends(outage, signed_in):
    outage.kill()
    outage.run(outage.recover())
    outage.sync()
    assert not outage.finding("node_left_tainted")
    outage.server.status = "ACTIVE"
    outage.kubernetes.start_kubelet("node-1")
    outage.sync()
    finding = outage.finding("node_left_tainted")
    assert finding.message == "node-1 is ready, but still has the out-of-service taint. No pod starts there."
    assert "node-1 has the out-of-service taint. This removes it" in signed_in("operator").get(finding.action_url).text
    assert outage.run(outage.uncordon()).state == "succeeded"
    outage.sync()
    assert (outage.taints, outage.finding("node_left_tainted")) == ([], None)
