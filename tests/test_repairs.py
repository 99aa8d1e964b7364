"""Repairs by the `moorage` program, on real Mesos and OpenStack, judged by what those two record."""

import pytest

from tests.labs.hosts import Hosts, has_disk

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
