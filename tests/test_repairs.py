"""Repairs by the `moorage` program, on real Mesos, Kubernetes and OpenStack, judged by what those record."""

import time

import pytest

from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.kinds import is_available
from tests.labs.hosts import ActionLog, Hosts, has_disk

pytestmark = pytest.mark.real

NODES = [f"agent-{number}.mesos.test" for number in (1, 2, 3)]


def connect(product, mesos, openstack):
    product.env["MOORAGE_APP_GRACE"] = "2"
    product.must("cloud", "add", "os", "--config", openstack.clouds_yaml, "--entry", openstack.entry)
    product.must("cluster", "add", "lab", mesos.endpoint, "--cloud", "os", "--interval", 2)


def test_recovery_stops_the_server_before_its_volume_leaves(start_mesos_lab, openstack_lab, product):
    mesos = start_mesos_lab(masters=1, agents=2)
    volume_id = openstack_lab.add_volume("orders-data", attached_to="server-002")
    with Hosts(mesos, openstack_lab) as hosts:
        labels = {"moorage.volume": "orders-data"}
        first = mesos.launch("orders-db", 2, labels=labels, health=has_disk(volume_id), relaunch=True)
        connect(product, mesos, openstack_lab)
        product.must("sync")

        # Only the agent dies. The database runs on, and would go on writing to its disk.
        mesos.stop("agent-2")
        mesos.wait("a second database", lambda: [1] in mesos.running_over_time("orders-db"))
        product.must("node", "recover", NODES[1], "--yes", "--reason", "It hangs.")

        [task] = mesos.state()["frameworks"][0]["tasks"]
        assert (task["id"] != first, task["statuses"][-1].get("healthy")) == (True, True)
        dead, heir = hosts.actions(2), hosts.actions(1)

    assert [[each["action"] for each in log] for log in (dead, heir)] == [["stop", "detach_volume"], ["attach_volume"]]
    (stop, detach), (attach,) = dead, heir
    assert ended(stop) <= detach["start_time"]
    assert ended(detach) <= attach["start_time"]
    assert openstack_lab.api("GET", f"nova/servers/{hosts.servers[2]}")["server"]["status"] == "SHUTOFF"
    assert openstack_lab.holders(volume_id) == [hosts.servers[1]]
    assert openstack_lab.volume(volume_id)["status"] == "in-use"


@pytest.mark.long
def test_one_command_has_a_cut_off_stateful_pod_ready_elsewhere_with_its_volume(
    openstack_lab, start_kubernetes_lab, product, tmp_path
):
    volume_id = openstack_lab.add_volume("db-data")
    lab = start_kubernetes_lab(cloud=openstack_lab.clouds_yaml)
    lab.apply(*manifests.cinder_claim("shop/db-data", volume_id), manifests.stateful_set("shop/db", claim="db-data"))
    (kubeconfig := tmp_path / "kubeconfig").write_text(lab.kubeconfig())
    product.must("cloud", "add", "os", "--config", openstack_lab.clouds_yaml, "--entry", openstack_lab.entry)
    product.must("cluster", "add", "lab", "--kubeconfig", kubeconfig, "--cloud", "os")
    lab.wait("the database", lambda: lab.ready("shop/db"))
    product.must("sync")
    first = lab.get("pods", "shop/db-0")
    name = first["spec"]["nodeName"]
    servers = {node: openstack_lab.servers[f"server-{int(node[5:]):03}"] for node in lab.node_names}
    logs = {node: ActionLog(openstack_lab, server_id) for node, server_id in servers.items()}

    # Only the kubelet is cut off. The server runs on, and would go on writing to its disk.
    cut_off = time.monotonic()
    lab.stop_kubelet(name)
    assert openstack_lab.holders(volume_id) == [servers[name]]
    said = product.must("node", "recover", name, "--yes", "--reason", "It hangs.")
    seconds, second = time.monotonic() - cut_off, lab.get("pods", "shop/db-0")
    print(said, f"{seconds:.0f} s after the kubelet was cut off")

    heir = second["spec"]["nodeName"]
    assert (is_available(second), heir != name, second["metadata"]["uid"] != first["metadata"]["uid"]) == (True,) * 3
    assert (openstack_lab.holders(volume_id), openstack_lab.volume(volume_id)["status"]) == ([servers[heir]], "in-use")
    dead, gained = logs[name].actions(), logs[heir].actions()
    assert [[each["action"] for each in log] for log in (dead, gained)] == [
        ["stop", "detach_volume"],
        ["attach_volume"],
    ]
    (stop, detach), (attach,) = dead, gained
    assert ended(stop) <= detach["start_time"]
    assert ended(detach) <= attach["start_time"]
    assert openstack_lab.api("GET", f"nova/servers/{servers[name]}")["server"]["status"] == "SHUTOFF"
    assert seconds <= 90

    product.must("server", "start", servers[name], "--yes", "--reason", "It is mended.")
    assert not [each for each in lab.get("nodes", name)["spec"].get("taints", ()) if "out-of-service" in each["key"]]


def ended(action):
    assert {event["result"] for event in action["events"]} == {"Success"}
    return max(event["finish_time"] for event in action["events"])


def test_a_drain_of_an_apps_last_instance_is_refused_until_accepted(start_mesos_lab, product):
    mesos = start_mesos_lab(masters=1, agents=2)
    mesos.launch("orders-db", 1, relaunch=True)
    product.must("cluster", "add", "lab", mesos.endpoint)
    drain = ("node", "drain", NODES[0], "--yes", "--reason", "New kernel.")

    refused = product.run(*drain)
    agent = mesos.agent(1)
    assert (agent["active"], "drain_info" in agent, mesos.running_over_time("orders-db")) == (True, False, [[1]])
    assert refused.returncode != 0
    assert "orders-db would go from 1 to 0 available" in refused.stderr

    product.must(*drain, "--accept-downtime", "orders-db")
    assert mesos.agent(1)["drain_info"]["state"] == "DRAINED"
    mesos.wait("a replacement", lambda: mesos.running_over_time("orders-db") == [[1], [], [2]])


@pytest.mark.long
def test_a_reboot_rollout_over_three_nodes_keeps_two_of_three_instances(start_mesos_lab, openstack_lab, product):
    mesos = start_mesos_lab(masters=1)
    for number in (1, 2, 3):
        mesos.launch("web", number, relaunch=True)
    with Hosts(mesos, openstack_lab) as hosts:
        connect(product, mesos, openstack_lab)
        product.up()
        # All three may go at once, so only the app's minimum holds them back.
        product.must(
            "rollout", "start", *NODES, "--action", "reboot", "--at-once", 3, "--yes", "--reason", "New kernel."
        )
        history, agents = mesos.running_over_time("web"), mesos.state()["slaves"]
        logs = [hosts.actions(number) for number in hosts.servers]

    since_whole = history[history.index([1, 2, 3]) :]
    assert [len(running) for running in since_whole] == [3, 2, 3, 2, 3, 2, 3]
    assert [[action["action"] for action in log] for log in logs] == [["reboot"]] * 3
    assert [(agent["active"], "reregistered_time" in agent) for agent in agents] == [(True, True)] * 3
