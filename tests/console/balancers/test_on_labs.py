import uuid

import pytest
import requests

from console.balancers.setup import balancers_on
from console.history.audit import SYSTEM
from console.sources.clouds.setup import edit_cloud
from tests.labs.openstack.octavia import running_octavia
from tests.waiting import until

FOREIGN = "192.0.2.1"
MONITOR = "\n[LoadBalancer]\ncreate-monitor\nmonitor-delay = 1m30s\nmonitor-timeout = 1500ms\nmonitor-max-retries = 4\n"


def addresses(*numbers):
    return {FOREIGN, *(f"10.0.0.{number}" for number in numbers)}


@pytest.fixture
def new_balancer(rackspace_lab):
    """Makes a balancer on Mimic, and gives its URL."""
    root, made = rackspace_lab.urls["cloudLoadBalancers"] + "/loadbalancers", []

    def make(busy_seconds=0):
        balancer = {
            "name": "test",
            "protocol": "TCP",
            "port": 80,
            "virtualIps": [{"type": "PUBLIC"}],
            "metadata": [{"key": "lb_pending_update", "value": busy_seconds}] if busy_seconds else [],
            "nodes": [{"address": FOREIGN, "port": 80, "condition": "ENABLED"}],
        }
        made.append(f"{root}/{rackspace_lab.call(root, {'loadBalancer': balancer})['loadBalancer']['id']}")
        return made[-1]

    yield make
    for url in made:
        until(lambda url=url: requests.get(url, timeout=30).json()["loadBalancer"]["status"] == "ACTIVE")
        requests.delete(url, timeout=30).raise_for_status()


def members_at(url):
    return {node["address"] for node in requests.get(url, timeout=30).json()["loadBalancer"]["nodes"]}


@pytest.mark.real
def test_limits_batches_and_the_monitor_on_rackspaces_mock(rackspace_lab, new_balancer, store_cloud, bind_balancer):
    url, cloud = new_balancer(), store_cloud(rackspace_lab.cloud_conf.read_text() + MONITOR)
    assert {"web", "slow", "test"} <= {balancer.name for balancer in balancers_on(cloud)}
    binding = bind_balancer(cloud, url.rpartition("/")[2])
    binding.set_nodes(range(1, 31))
    assert (binding.settle(), len(members_at(url))) == ("blocked", 25)
    binding.set_nodes(range(3, 31), "false")
    assert (binding.settle(), members_at(url)) == ("in_step", addresses(1, 2))
    monitor = rackspace_lab.call(f"{url}/healthmonitor")["healthMonitor"]
    assert monitor == {"type": "CONNECT", "delay": 90, "timeout": 2, "attemptsBeforeDeactivation": 4}


@pytest.mark.real
@pytest.mark.long
def test_a_slow_balancer_follows_mesos_agents_under_real_workers(rackspace_lab, new_balancer, mesos, product):
    url = new_balancer(busy_seconds=2)
    agents = [mesos.add_agent() for _ in range(4)]
    product.must("cloud", "add", "rax", "--config", rackspace_lab.cloud_conf)
    product.must("cluster", "add", "prod", mesos.url, "--cloud", "rax")
    product.up()
    api = requests.Session()
    api.headers["Authorization"] = f"Bearer {product.must('token', 'create', 'admin').strip()}"
    binding = {"cluster": "prod", "balancer_id": url.rpartition("/")[2], "port": 80}
    api.post(f"{product.url}/api/v1/balancers/", json=binding).raise_for_status()

    def follows(*numbers):
        wanted = {FOREIGN, *(f"127.0.1.{number}" for number in numbers)}
        until(lambda: members_at(url) == wanted, 120, wanted, 0.2)

    follows(1, 2, 3, 4)
    mesos.add_agent()
    mesos.disconnect(agents[0])
    api.post(f"{product.url}/api/v1/clusters/prod/sync/").raise_for_status()
    follows(2, 3, 4, 5)
    until(lambda: api.get(f"{product.url}/api/v1/balancers/?state=in_step").json()["results"], 60, interval=0.2)
    history = api.get(f"{product.url}/api/v1/events/?kind=balancers").text
    assert "failing" not in history


@pytest.mark.long
def test_members_follow_nodes_on_real_octavia(openstack_lab, store_cloud, bind_balancer):
    def settles():
        until(lambda: binding.round() != "changing", 180, interval=0.2)
        assert binding.row.state == "in_step", binding.row.message
        return {member["address"]: member for member in octavia("GET", f"pools/{pool}/members")["members"]}

    with running_octavia(openstack_lab) as octavia:
        subnet = openstack_lab.api.ensure("neutron/subnets", name="private")["id"]
        pool = octavia.add_pool(name := uuid.uuid4().hex, subnet)
        octavia("POST", f"pools/{pool}/members", {"member": {"address": FOREIGN, "protocol_port": 80, "weight": 7}})
        settings = {"subnet_id": subnet, "create_monitor": True, "monitor_delay": 90}
        cloud = store_cloud(openstack_lab.clouds_yaml.read_text(), entry=openstack_lab.entry, **settings)
        assert name in {balancer.name for balancer in balancers_on(cloud)}

        binding = bind_balancer(cloud, pool)
        binding.set_nodes([1, 2, 3])
        members = settles()
        assert members.keys() == addresses(1, 2, 3)
        assert (members[FOREIGN]["weight"], members["10.0.0.1"]["subnet_id"]) == (7, subnet)
        binding.set_nodes([1, 2], "false")
        binding.set_nodes([4])
        assert settles().keys() == addresses(3, 4)

        monitor_path = f"healthmonitors/{octavia('GET', f'pools/{pool}')['pool']['healthmonitor_id']}"
        assert octavia("GET", monitor_path)["healthmonitor"].items() >= {("type", "TCP"), ("delay", 90)}
        edit_cloud(cloud, {"monitor_delay": 20, "monitor_max_retries": 5}, SYSTEM)
        settles()
        assert octavia("GET", monitor_path)["healthmonitor"].items() >= {("delay", 20), ("max_retries_down", 5)}

        owner = octavia("GET", f"pools/{pool}")["pool"]["loadbalancers"][0]["id"]
        octavia("DELETE", f"loadbalancers/{owner}?cascade=true")
        octavia.wait_until_idle()
        assert (binding.round(), "has no balancer" in binding.row.message) == ("failing", True)
