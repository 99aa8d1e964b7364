from providers.simulator.demo.world import DOOMED_HOST, SECONDS_TO_BOOT
from providers.simulator.power import PowerLink


def test_an_agent_follows_its_server_and_keeps_its_tasks_only_through_a_pause(mesos, simulated_openstack):
    agent = mesos.add_agent()
    server, task = simulated_openstack.add_server("a", agent.address), mesos.launch("web", agent)
    link = PowerLink(mesos, simulated_openstack, boot_ticks=1)

    def after_ticks(count):
        for _ in range(count):
            link.tick()
        return agent.presence, task.state

    server.status = "PAUSED"
    assert after_ticks(3) == ("disconnected", "TASK_RUNNING")
    server.status = "ACTIVE"
    assert after_ticks(2) == ("connected", "TASK_RUNNING")
    server.boot()
    assert after_ticks(1) == ("disconnected", "TASK_RUNNING")
    assert after_ticks(1)[0] == "connected"
    assert agent.tasks == []


def test_the_demos_dead_host_comes_back_once_it_is_booted(demo_world):
    host, demo_world.second = demo_world.hosts[DOOMED_HOST], demo_world.plan.host_dies_after
    demo_world.tick()
    assert (host.agent.presence, "soft lockup" in host.server.console) == ("disconnected", True)
    host.server.boot()
    for _ in range(SECONDS_TO_BOOT + 3):
        demo_world.tick()
    assert host.agent.presence == "connected"
