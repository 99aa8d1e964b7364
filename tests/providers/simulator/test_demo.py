import subprocess
import sys

import pytest
import requests

from providers.clouds import connect
from providers.mesos.events import TaskAdded
from providers.mesos.stream import subscribe
from providers.simulator.demo import cloud_settings
from providers.simulator.kubernetes.matching import OUT_OF_SERVICE
from tests.fixtures.mesos_states import client_for
from tests.waiting import free_port


def wait(world, seconds):
    for _ in range(seconds):
        world.tick()


def hosts_of(world, app):
    return {task.agent.hostname for task in world.mesos.tasks if task.name == app and task.state == "TASK_RUNNING"}


def test_the_demo_has_the_size_that_it_promises(demo_world):
    assert (len(demo_world.mesos.agents), len(demo_world.cloud.volumes)) == (40, 30)
    assert 395 <= len(demo_world.mesos.tasks) <= 405


def test_the_database_is_down_from_its_hosts_death_until_its_volume_is_freed(demo_world):
    wait(demo_world, 19)
    assert hosts_of(demo_world, "orders-db") == {"data-01.shop.internal"}
    wait(demo_world, 30)
    host, database = demo_world.hosts["data-01"], demo_world.marathon.apps["/orders-db"]
    assert (host.agent.presence, hosts_of(demo_world, "orders-db")) == ("unreachable", set())
    assert "already attached" in database.last_failure.message
    short = [app.id for app in demo_world.marathon.apps.values() if len(app.instances) < app.spec.instances]
    assert short == ["/orders-db"]

    (volume_id,) = host.server.devices
    demo_world.cloud.disconnect(demo_world.cloud.volumes[volume_id], host.server)
    wait(demo_world, 32)
    assert hosts_of(demo_world, "orders-db") == {"data-04.shop.internal"}


def test_the_database_on_kubernetes_is_down_from_its_nodes_death_until_that_is_out_of_service(demo_kubernetes):
    kube, server = demo_kubernetes.kube, demo_kubernetes.kube.kubelets["kube-01"].server
    wait(demo_kubernetes, 19)
    assert [kube.ready(app) for app in ("loyalty/points-db", "loyalty/points-api")] == [1, 3]
    wait(demo_kubernetes, 2)
    assert (kube.ready("loyalty/points-db"), kube.node_readiness("kube-01"), server.status) == (0, "Unknown", "ACTIVE")
    assert list(demo_kubernetes.volume.attachments) == [server.id]

    server.status = "SHUTOFF"
    kube.patch("nodes", "kube-01", {"spec": {"taints": [{"key": OUT_OF_SERVICE, "effect": "NoExecute"}]}})
    wait(demo_kubernetes, 10)
    assert kube.ready("loyalty/points-db") == 1
    assert list(demo_kubernetes.volume.attachments) == [kube.kubelets["kube-02"].server.id]

    server.boot()
    wait(demo_kubernetes, 6)
    assert kube.node_readiness("kube-01") == "True"


def test_what_a_drain_kills_is_relaunched(demo_world):
    agent = demo_world.hosts["worker-02"].agent
    killed = [app for app in demo_world.marathon.apps.values() if set(app.tasks) & set(agent.tasks)]
    demo_world.mesos.drain(agent)
    wait(demo_world, 10)
    assert (agent.tasks, agent.drain["state"]) == ([], "DRAINED")
    assert {app.spec.instances - sum(each.ready for each in app.instances) for app in killed} == {0}


def test_a_launch_is_streamed_with_its_health_check(demo_world):
    client = client_for(demo_world.mesos.url)
    with client.deadline() as deadline:
        stream = subscribe(client, deadline)
        next(stream)
        demo_world.mesos.end(demo_world.marathon.apps["/storefront"].tasks[0], "TASK_KILLED")
        demo_world.tick()
        added = next(event.task for event in stream if isinstance(event, TaskAdded))
    assert (added.name, added.has_health_check, added.healthy) == ("storefront", True, None)


def test_a_failover_loses_no_task(demo_world):
    wait(demo_world, 99)
    before = set(demo_world.mesos.tasks)
    wait(demo_world, 5)
    assert demo_world.mesos.tasks == []
    while not demo_world.marathon.framework.connected:
        demo_world.tick()
    assert set(demo_world.mesos.tasks) == before


def test_a_restart_gives_the_same_ids_and_takes_faults():
    def run():
        mesos_port, cloud_port = free_port(), free_port()
        command = [
            sys.executable,
            "-m",
            "providers.simulator",
            f"--mesos-port={mesos_port}",
            f"--cloud-port={cloud_port}",
        ]
        with subprocess.Popen([*command, "--mesos-fault=/state,status=503,times=1"], stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                failed, worked = (requests.get(f"http://127.0.0.1:{mesos_port}/state", timeout=30) for _ in range(2))
                with connect(cloud_settings(cloud_port)) as cloud:
                    volumes = cloud.list_volumes()
            finally:
                process.terminate()
        assert (failed.status_code, process.returncode) == (503, 0)
        return [agent["id"] for agent in worked.json()["slaves"]], sorted(volume.volume_id for volume in volumes)

    assert run() == run()


@pytest.mark.parametrize("argument", ["--nodes=3", "--cloud-fault=(", "--mesos-fault=x,speed=2"])
def test_a_bad_argument_is_named(argument):
    result = subprocess.run([sys.executable, "-m", "providers.simulator", argument], capture_output=True, text=True)
    assert result.returncode == 2
    assert argument.partition("=")[0] in result.stderr.splitlines()[-1]
