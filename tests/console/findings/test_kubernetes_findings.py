"""What is found, explained and left unsaid on a Kubernetes cluster."""

import json
import re

import pytest

from console.balancers.nodes import candidates
from console.crypto.sealing import seal
from console.findings import handling
from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.models.apps import App
from console.models.balancers import Balancer
from console.models.findings import Finding
from console.models.mesos import Task
from console.notifications.channels import add_channel
from console.reports import capacity, usage
from providers.simulator.kubernetes import manifests
from tests.console.mirror.kubernetes.looking import sync
from tests.console.notifications.test_one_page import said
from tests.console.web.test_apps import words
from tests.console.web.test_kubernetes_words import MESOS_WORDS, visible_text
from tests.fixtures.alerts import let_pass


def found(**which):
    return Finding.objects.filter(gone_at=None, **which)


@pytest.mark.slow
def test_a_dead_node_is_the_one_cause_of_its_stateful_sets_app_route_and_volume(kubernetes_shop):
    shop = kubernetes_shop
    assert not found().exclude(severity="low")
    shop.kubernetes.stop_kubelet(shop.db_node)
    # At once, and after Kubernetes has begun to delete its pods.
    for seconds in (0, 301):
        shop.kubernetes.pass_time(seconds)
        shop.sync()
        (cause,) = found(cause=None).exclude(severity="low").exclude(kind="quorum_at_risk")
        assert (cause.kind, cause.subject, cause.action_label) == ("node_not_ready", shop.db_node, "Recover")
        assert {each.kind for each in found(cause=cause)} >= {"app_down", "route_down", "volume_stranded"}
        assert cause.services[0] == "shop/db"
        assert "pods: " in cause.message


def test_a_pod_that_restarts_in_place_is_a_crash_loop_until_it_has_run_for_a_while(clock, kubernetes_shop):
    shop = kubernetes_shop
    shop.kubernetes.set_state("shop/db-0", "crash")
    shop.sync()
    loop = found(kind="crash_loop").get()
    assert "Its pod shop/db-0 is restarted again and again. Its last message: OOMKilled" in loop.message
    assert found(kind="app_down", subject="shop/db").get().cause == loop

    def report(restarts):
        """Running, as it is between two back-offs."""
        changes.update(
            Task.objects.get(task_id="shop/db-0"), restarts=restarts, containers=[["db", True, 8, "Running"]]
        )
        refresh_findings(shop.cluster)

    report(8)
    clock.pass_seconds(9 * 60)
    report(8)
    assert found(kind="crash_loop").get() == loop
    clock.pass_seconds(2 * 60)
    report(8)
    assert not found(kind="crash_loop")
    report(9)
    assert not found(kind="crash_loop")
    report(11)
    assert found(kind="crash_loop")


@pytest.mark.long
def test_an_app_says_why_its_pods_do_not_start(kubernetes_shop, admin):
    shop = kubernetes_shop
    shop.kubernetes.apply(
        manifests.deployment("shop/huge", 2, cpu="64"), manifests.deployment("shop/typo", state="no-image")
    )
    shop.sync()

    def why(name):
        return words(admin.get(App.objects.get(name=name).get_absolute_url()), "why")

    assert "2 pods are Pending, with no node: 0/3 nodes are available" in why("shop/huge")
    assert "1 pod is in ImagePullBackOff, since an image cannot be pulled" in why("shop/typo")


@pytest.mark.long
def test_a_cordoned_node_is_found_and_a_deleted_namespace_is_not(kubernetes_shop, admin, api):
    shop = kubernetes_shop
    shop.kubernetes.patch("nodes", "node-1", {"spec": {"unschedulable": True}})
    shop.kubernetes.delete("namespaces", "shop")
    shop.sync()
    assert not found(cluster=shop.cluster).exclude(kind="node_left_drained")
    left = found(kind="node_left_drained").get()
    assert (left.title, left.action_label) == ("Node left cordoned", "Uncordon")
    assert left.message == "node-1 is cordoned, so it takes no new pods."
    assert "until somebody uncordons it" in words(admin.get(left.get_absolute_url()))
    assert api.get(f"/api/v1/findings/{left.pk}/").json()["explanation"].startswith("Mesos offers none")


@pytest.mark.parametrize(
    "kind", [pytest.param("ingresses", marks=pytest.mark.slow), pytest.param("nodes", marks=pytest.mark.long)]
)
def test_a_kind_that_may_not_be_read_is_never_all_clear(kubernetes_shop, admin, kind):
    shop = kubernetes_shop
    assert "all clear" in words(admin.get("/"), "problems")
    token = shop.kubernetes.token(manifests.least_rights(without=[kind]))
    changes.update(shop.cluster, kubernetes_credentials=seal({"token": token}))
    shop.sync()
    assert [each.kind for each in found().exclude(severity="low")] == ["kinds_unread"]
    handling.acknowledge(found(kind="kinds_unread").get(), SYSTEM, "On purpose")
    assert f"No problem is known, but k8s does not let us read its {kind}" in words(admin.get("/"), "problems")
    assert f"The {kind} of" in admin.get("/routes/").text
    assert f"Its {kind} cannot be read" in words(admin.get("/status/"))


@pytest.mark.slow
def test_a_tainted_node_has_no_room_and_a_daemon_set_needs_none(kubernetes_shop):
    shop = kubernetes_shop
    taints = {"node-1": "NoSchedule", "node-2": "PreferNoSchedule"}
    for name, effect in taints.items():
        shop.kubernetes.patch("nodes", name, {"spec": {"taints": [{"key": "special", "effect": effect}]}})
    shop.sync()
    rooms = capacity.open_capacities(shop.cluster)
    assert {room.name for room in capacity.fit(rooms, capacity.Amount(1, 1), "*").rooms} == {"node-2", "node-3"}
    assert usage.current_usage()[shop.cluster.pk].free_cpus == pytest.approx(capacity.by_role(rooms)[0].free.cpus)
    (zone,) = capacity.by_label(rooms, "zone")
    assert (zone.tasks, zone.stranded_count) == (7, 4)


@pytest.mark.long
def test_a_dead_node_is_one_message_and_one_alert_in_kubernetes_words(clock, kubernetes_shop, webhook, manager, api):
    for name, url in {"hook": webhook.url, "manager": manager.channel_url}.items():
        add_channel({"name": name, "url": url, "findings": "high"}, SYSTEM)
    let_pass(clock, 10)
    kubernetes_shop.kubernetes.stop_kubelet(kubernetes_shop.db_node)
    kubernetes_shop.sync()
    let_pass(clock, 40)
    assert (said(webhook), manager.firing("alertname")) == (
        [f"new node_not_ready {kubernetes_shop.db_node}"],
        ["node_not_ready"],
    )
    assert MESOS_WORDS.findall(re.sub(r'"\w+":|/\S*', "", json.dumps(webhook.messages))) == []
    metrics = api.get("/metrics").text
    assert 'moorage_app_instances_available{app="shop/db",cluster="k8s",framework="shop"} 0.0' in metrics
    assert 'moorage_nodes_by_state{cluster="k8s",state="not_ready"} 1.0' in metrics


@pytest.mark.long
def test_a_balancer_wants_no_node_that_is_cordoned_or_labelled_to_stay_out(kubernetes_shop):
    shop = kubernetes_shop
    shop.kubernetes.patch("nodes", "node-1", {"spec": {"unschedulable": True}})
    label = {"node.kubernetes.io/exclude-from-external-load-balancers": ""}
    shop.kubernetes.patch("nodes", "node-2", {"metadata": {"labels": label}})
    shop.sync()
    wanted = {address: each.serves for address, each in candidates(Balancer(cluster=shop.cluster)).items()}
    assert wanted == {"127.0.1.1": False, "127.0.1.2": False, "127.0.1.3": True}


@pytest.mark.slow
def test_a_deployment_that_cannot_start_its_pods_is_found_while_it_deploys(clock, kubernetes_shop):
    shop = kubernetes_shop
    shop.kubernetes.apply(manifests.deployment("shop/web", 3, cpu="64"), manifests.deployment("shop/new", cpu="64"))
    shop.sync()
    assert not found().exclude(severity="low")
    clock.pass_seconds(185)
    shop.sync()
    assert set(App.objects.filter(name__in=("shop/web", "shop/new")).values_list("state", flat=True)) == {"deploying"}
    new, web = found().exclude(severity="low").order_by("subject")
    assert (new.kind, new.severity, web.kind, web.severity) == ("deployment_stuck", "high", new.kind, "medium")
    assert "has 3 of 3 available. 1 pod is Pending, with no node: 0/3 nodes are available" in web.message

    # Once Kubernetes gives it up, it is still the same problem.
    shop.kubernetes.pass_time(601)
    shop.sync()
    assert found(kind="app_down").get().cause == new
    assert set(found(cause=None).exclude(severity="low")) == {new, web}
    shop.kubernetes.apply(manifests.deployment("shop/web", 3), manifests.deployment("shop/new"))
    shop.sync()
    assert not found().exclude(severity="low")


@pytest.mark.long
def test_a_lost_zone_and_many_lost_nodes_are_each_one_problem(clock, kubernetes, kubernetes_cluster):
    zones = {"a": 2, "b": 6, "c": 6}
    for place, (zone, size) in enumerate(zones.items()):
        for number in range(size):
            labels = {"labels": {"topology.kubernetes.io/zone": zone}}
            kubernetes.add_node(f"{zone}{number}", f"127.0.{place + 2}.{number + 1}", metadata=labels)

    def lose(*names):
        sync(kubernetes_cluster)
        clock.pass_seconds(3600)
        sync(kubernetes_cluster)
        for name in names:
            kubernetes.stop_kubelet(name)
        sync(kubernetes_cluster)
        (cause,) = found(cause=None, severity="high")
        assert {each.subject for each in found(cause=cause)} == set(names)
        assert MESOS_WORDS.findall(cause.message) == []
        for name in names:
            kubernetes.start_kubelet(name)
        return cause.kind, cause.message

    assert lose("a0", "a1") == ("zone_lost", "The zone a has lost 2 of its 2 nodes: a0 and a1.")
    kind, message = lose("a0", "b0", "b1", "c0", "c1")
    assert (kind, "k8s has lost 5 of its 17 nodes, in the zones a, b and c" in message) == ("nodes_lost", True)
    sync(kubernetes_cluster)
    assert not found(severity="high")


@pytest.mark.long
def test_a_server_is_stray_only_while_the_nodes_can_be_read_and_none_is_its_own(kubernetes_shop, admin):
    shop = kubernetes_shop
    shop.kubernetes.access.forbidden.add("nodes")
    shop.sync()
    shop.kubernetes.cloud.add_server("node-4", "127.0.1.4")
    shop.sync()
    assert not found(kind="stray_server")
    shop.kubernetes.access.forbidden.clear()
    for _ in range(2):
        shop.sync()
    stray = found(kind="stray_server").get()
    assert stray.subject == "node-4"
    assert MESOS_WORDS.findall(visible_text(admin.get(stray.get_absolute_url()).text)) == []
    shop.kubernetes.add_node("node-4", "127.0.1.4")
    for _ in range(2):
        shop.sync()
    assert not found(kind="stray_server")
