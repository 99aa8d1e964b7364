"""A drain evicts what kubectl's would, as fast as minimums and budgets allow, and says how it left the node."""

import pytest

from console.errors import Conflict, Refused
from console.history.audit import SYSTEM
from console.maintenance.preview import preview
from console.models.apps import App
from console.models.clouds import Volume
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.operations import lifecycle
from console.operations.turns import Turn
from console.refresh.runner import sync_now
from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.manifests import budget, daemon_set, deployment, job, pod, stateful_set
from providers.simulator.server import Fault
from tests.filling import Page

SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
long = pytest.mark.long


def page_of(client, yard, action="drain"):
    return Page.open(client, f"/maintenance/?action={action}&node={yard.node().pk}")


@pytest.mark.slow
def test_a_drain_evicts_in_turn_and_leaves_what_belongs_to_the_node(yard):
    static = pod("shop/etcd")
    static["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "1"}
    static["spec"]["nodeName"] = "node-1"
    yard.put(deployment("shop/web", 3), daemon_set("shop/agent"), job("shop/report", state="done"), static)
    uids = {each["metadata"]["uid"] for each in yard.kube.pods("shop/web")}

    said = yard.command("node", "drain", "node-1")

    assert "shop/web would go from 3 to 2 available (2 more go only as replacements become available)" in said
    assert "Done. Evicted 3 pods." in said
    assert yard.fewest["web"] == 2  # with no budget, only Moorage holds it to that
    assert (yard.apps_on("node-1"), yard.cordoned()) == (["agent", "etcd", "report"], ["node-1"])
    assert {each["deleteOptions"]["preconditions"]["uid"] for each in yard.evictions()} == uids
    assert "DELETE" not in {each.method for each in yard.kube.http.requests}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("budgets", "why"),
    [
        ([budget("shop/web", maxUnavailable=0)], "PodDisruptionBudget shop/web needs 2 ready of 2 pods"),
        (
            [budget("shop/web", minAvailable=1), budget("shop/all", selector={}, minAvailable=1)],
            "PodDisruptionBudgets shop/all and shop/web each cover",
        ),
    ],
)
def test_what_a_budget_can_never_allow_is_refused_whatever_is_accepted(yard, api, budgets, why):
    yard.put(deployment("shop/web", 2), *budgets)
    with pytest.raises(Conflict, match=why):
        yard.start(accept=["shop/web"], accept_data_loss=True)
    with pytest.raises(Conflict, match=why):
        yard.roll(accepted=App.objects.all())
    unprotected = api.post(f"/api/v1/nodes/{yard.node().pk}/drain/", {"reason": "x"})
    assert (unprotected.status_code, why in unprotected.text) == (409, True)
    assert (Operation.objects.count(), yard.cordoned()) == (0, [])


@long
def test_cordon_and_uncordon_work_alone_and_on_a_dead_node(yard):
    yard.put(deployment("shop/web", 2))
    yard.kube.stop_kubelet("node-1")
    yard.kube.pass_time(60)
    assert "Cordon node-1" in yard.command("node", "cordon", "node-1")
    assert (yard.cordoned(), yard.evictions()) == (["node-1"], [])
    with pytest.raises(Refused, match=r"node-1 is not ready\. .*Recover it"):
        yard.command("node", "drain", "node-1")
    with pytest.raises(Refused, match="marks no node gone"):
        yard.command("node", "mark-gone", "node-1")
    yard.command("node", "uncordon", "node-1")
    assert yard.cordoned() == []


@long
def test_a_refusal_is_shown_and_retried_until_the_budget_allows(yard):
    yard.put(deployment("shop/web", 3), budget("shop/web", minAvailable=2))
    yard.kube.stop("scheduler")
    drain = yard.start(accept=["shop/web"])
    yard.run(drain, until=lambda: "will not evict" in drain.latest)
    assert "The disruption budget web needs 2 healthy pods and has 2 currently" in drain.latest
    yard.kube.start("scheduler")
    assert (yard.run(drain).state, yard.fewest["web"]) == ("succeeded", 2)


@long
def test_a_drain_that_gets_nowhere_fails_and_says_that_the_node_is_cordoned(yard):
    yard.put(deployment("shop/web", 2, state="crash"), budget("shop/web", minAvailable=1))
    drain = yard.run(yard.start(), seconds=200)
    assert drain.state == "failed"
    assert "the drain gave up" in drain.error
    assert "will not evict shop/web-" in drain.error
    assert drain.result.startswith("node-1 is left cordoned.")


@long
def test_a_second_budget_that_the_mirror_cannot_see_fails_the_drain_at_once(yard):
    yard.kube.access.forbidden.add("poddisruptionbudgets")
    yard.put(
        deployment("shop/web", 3), budget("shop/web", minAvailable=1), budget("shop/all", selector={}, minAvailable=1)
    )
    drain = yard.run(yard.start())
    assert (drain.state, len(yard.evictions())) == ("failed", 1)
    assert "more than one PodDisruptionBudget" in drain.error


@long
def test_a_drain_can_be_cancelled_halfway(yard):
    yard.put(deployment("shop/web", 3))
    early = yard.start()
    lifecycle.cancel(SYSTEM, early)
    assert early.result.endswith("Nothing was changed. node-1 was not cordoned.")
    drain = yard.run(yard.start(), until=yard.evictions)
    lifecycle.cancel(SYSTEM, drain)
    yard.step()
    assert "node-1 is left cordoned" in drain.result
    assert "Nothing was changed" not in drain.result
    assert yard.apps_on("node-1") == ["web", "web"]


@long
def test_a_drain_stops_when_somebody_uncordons_the_node(yard):
    yard.put(deployment("shop/web", 3))
    drain = yard.run(yard.start(), until=yard.evictions)
    yard.cordon("node-1", False)
    assert yard.run(drain).latest == "Somebody has uncordoned node-1, so the drain stopped. It is left uncordoned."
    assert (len(yard.evictions()), yard.cordoned()) == (1, [])


@long
def test_consent_to_a_loss_covers_only_the_pods_that_the_page_showed(yard, operator):
    yard.put(pod("shop/debug"), deployment("shop/cache", 2, **SCRATCH))
    page = page_of(operator, yard)
    assert "The pod shop/debug on node-1 has no controller" in page.text
    assert "Each of the 2 pods of shop/cache on node-1 has an emptyDir" in page.text
    assert "accept the loss of that data" in page.send(reason="x").text
    shown = " ".join(map(str, preview("drain", [yard.node()]).data_needing_consent))
    yard.put(pod("shop/late"))
    assert "The pod shop/late" in page.send(reason="y", accept_data_loss=shown).text
    assert not Operation.objects.exists()

    assert "Evicted 4 pods" in yard.command("node", "drain", "node-1", "--accept-data-loss")
    assert AuditEntry.objects.filter(action="accept data loss").count() == 3


@long
@pytest.mark.parametrize("under_way", [False, True])
def test_a_pod_that_arrives_later_is_left_alone(yard, under_way):
    yard.put(deployment("shop/web", 3))
    drain = yard.start(accept_data_loss=True)
    if under_way:
        yard.run(drain, until=yard.evictions)
    yard.kube.apply(pod("shop/late", nodeName="node-1"))
    assert yard.run(drain).state == "failed"
    assert "shop/late" in drain.error
    assert ("left cordoned" if under_way else "was not cordoned") in drain.result
    assert ("late" in yard.apps_on("node-1"), yard.cordoned()) == (True, ["node-1"] * under_way)


@long
def test_the_api_without_protection_still_asks_before_data_is_lost(yard, api):
    yard.put(deployment("shop/cache", 1, **SCRATCH))
    url = f"/api/v1/nodes/{yard.node().pk}/drain/"
    assert api.post(url, {"reason": "x"}).status_code == 409
    assert api.post(url, {"reason": "x", "accept_data_loss": True}).status_code == 202
    assert yard.run(Operation.objects.get()).state == "succeeded"


@long
@pytest.mark.parametrize("trouble", ["lose_reply", "lose_request", "killed"])
def test_a_stateful_pod_is_evicted_once_whatever_is_lost(yard, monkeypatch, trouble):
    yard.put(stateful_set("shop/db"))
    (old,) = yard.kube.pods("shop/db")
    drain = yard.start(accept=["shop/db"])
    if trouble == "killed":
        save = Turn.save

        def die(turn, **values):
            if yard.evictions():
                raise SystemExit
            save(turn, **values)

        with monkeypatch.context() as patch:
            patch.setattr(Turn, "save", die)
            with pytest.raises(SystemExit):
                yard.run(drain)
    else:
        yard.kube.http.faults.append(Fault("POST .*/eviction", times=1, **{trouble: True}))
    assert yard.run(drain).result.startswith("Evicted 1 pod.")
    assert {each["deleteOptions"]["preconditions"]["uid"] for each in yard.evictions()} == {old["metadata"]["uid"]}
    assert yard.kube.ready("shop/db") == 1


@long
def test_a_drain_waits_for_a_pod_that_is_slow_to_end(yard):
    yard.put(deployment("shop/web", 1, state="lingering"))
    drain = yard.run(yard.start(accept=["shop/web"]), until=yard.evictions)
    for _ in range(3):
        yard.step()
    drain.refresh_from_db()
    assert (drain.state, len(yard.evictions())) == ("running", 1)
    assert "to end" in drain.latest


@long
@pytest.mark.parametrize(
    ("spec", "state", "said"),
    [
        ({"nodeName": "node-1"}, "failed", "came back despite the cordon"),
        (
            {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"kubernetes.io/hostname": "node-1"}},
            "succeeded",
            "has put back shop/web-",
        ),
    ],
)
def test_a_pod_that_comes_back_is_not_evicted_for_ever(yard, spec, state, said):
    yard.put(deployment("shop/web", **spec))
    drain = yard.run(yard.start(accept=["shop/web"]))
    assert (drain.state, said in drain.latest, len(yard.evictions())) == (state, True, 1)


@long
def test_drains_that_run_together_share_what_an_app_can_spare(yard):
    yard.cordon("node-3")
    yard.kube.apply(deployment("shop/web", 4))
    yard.kube.settle()
    yard.cordon("node-3", False)
    yard.sync()
    assert yard.apps_on("node-1") == yard.apps_on("node-2") == ["web", "web"]
    yard.kube.automatic = False
    yard.meanwhile = yard.kube.step
    yard.run(yard.start(names=["node-1", "node-2"]), until=lambda: not lifecycle.unfinished().exists())
    assert set(Operation.objects.values_list("state", flat=True)) == {"succeeded"}
    assert yard.fewest["web"] == 3


@long
def test_the_preview_places_pods_by_taints_selectors_and_affinity(yard):
    apart = [{"labelSelector": {"matchLabels": {"app": "apart"}}, "topologyKey": "kubernetes.io/hostname"}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    yard.kube.apply(deployment("shop/apart", 3, affinity=affinity), daemon_set("shop/agent"))
    yard.put(
        deployment("shop/web", 3),
        deployment("shop/tolerant", tolerations=[{"key": "db", "operator": "Exists"}]),
        deployment(
            "shop/picky",
            tolerations=[{"operator": "Exists", "key": "db"}],
            nodeSelector={"kubernetes.io/hostname": "node-1"},
        ),
    )
    assert [each.app for each in preview("drain", [yard.node()]).capacity[0].unplaced] == ["shop/apart", "shop/picky"]
    for name in ("node-2", "node-3"):
        yard.kube.patch("nodes", name, {"spec": {"taints": [{"key": "db", "effect": "NoSchedule"}]}})
    yard.sync()
    found = preview("drain", [yard.node()])
    whys = {each.app: each.why for each in found.capacity[0].unplaced}
    assert whys.keys() == {"shop/apart", "shop/picky", "shop/web"}
    assert "tolerations" in whys["shop/web"]
    assert "node selector" in whys["shop/picky"]
    assert (found.task_count, found.staying) == (6, 1)
    assert "shop/web would go from 3 to 0 available" in found.verdict.harm


@long
def test_an_evacuation_leaves_a_claims_volume_to_its_driver(yard, operator):
    cloud = yard.kube.cloud
    claimed = cloud.add_volume("db-data")
    cloud.add_volume("by-hand", attached_to=yard.kube.kubelets["node-1"].server)
    yard.put(*manifests.cinder_claim("shop/data", claimed.id), stateful_set("shop/db", claim="data"))
    sync_now(yard.cluster.cloud)
    yard.sync()
    assert "follows its pod" in page_of(operator, yard, "evacuate").text
    with pytest.raises(Conflict, match="manages db-data"):
        yard.start(
            "evacuate", accept=["shop/db"], moves={Volume.objects.get(name="db-data"): yard.node("node-2").server}
        )
    yard.command("node", "evacuate", "node-1", "--accept-downtime", "shop/db")
    assert [each.volume.name for each in Operation.objects.filter(kind="move")] == ["by-hand"]
    assert yard.kube.ready("shop/db") == 1


@long
@pytest.mark.parametrize("flags", [["--accept-downtime", "shop/web"], ["--ignore-apps"]])
@pytest.mark.parametrize("action", ["stop", "reboot"])
def test_cutting_the_power_does_not_get_past_a_budget(yard, action, flags):
    yard.put(deployment("shop/web", 3), budget("shop/web", minAvailable=2))
    with pytest.raises(Conflict, match="shop/web allows 1 disruption now, and 3 ready pods would end"):
        yard.command("server", action, "node-1", *flags)
    assert not Operation.objects.exists()


@long
def test_a_stop_that_drains_first_keeps_the_budget_and_asks_about_data(yard):
    yard.put(deployment("shop/web", 3), budget("shop/web", minAvailable=2), daemon_set("shop/agent"), pod("shop/debug"))
    with pytest.raises(Conflict, match="add: --accept-data-loss"):
        yard.command("server", "stop", "node-1", "--drain-first")
    said = yard.command("server", "stop", "node-1", "--drain-first", "--accept-data-loss")
    assert "The server is stopped. The node stays cordoned" in said
    assert yard.fewest["web"] == 2


@long
def test_a_login_that_may_not_evict_fails_the_drain_and_says_so(yard):
    yard.put(deployment("shop/web", 3))
    yard.kube.access.forbidden.add("pods/eviction")
    drain = yard.run(yard.start())
    assert "Kubernetes refused" in drain.error
    assert "Nothing was changed" not in drain.error
    assert "left cordoned" in drain.result
