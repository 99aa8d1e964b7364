import pytest

from console.kinds.finding_rule import all_rules
from providers.simulator.server import Fault, Reply

DAY = 86_400


def subjects(estate, kind):
    return [(finding.subject, finding.severity) for finding in estate.findings(kind)]


def test_a_healthy_cluster_has_no_findings(estate):
    estate.add_hosts("a", "b")
    estate.mesos.launch("web", labels={"traefik.enable": "false"})
    estate.nova.add_volume("data", attached_to=estate.servers["a"])
    estate.sync()
    assert {kind: found for kind in all_rules() if (found := estate.findings(kind))} == {}


def test_a_stray_server_and_an_agent_with_no_server_close_when_they_meet(estate):
    estate.mesos.add_agent("a")
    server = estate.nova.add_server("vm", "127.9.0.1")
    estate.nova.add_server("off", status="SHUTOFF")
    estate.sync()
    assert (subjects(estate, "stray_server"), subjects(estate, "agent_without_server")) == (
        [("vm", "low")],
        [("a", "low")],
    )
    server.name = "a"
    estate.sync()
    assert estate.findings("stray_server") == estate.findings("agent_without_server") == []


@pytest.mark.parametrize("death", ["disconnect", "make_unreachable", "remove_agent"])
@pytest.mark.slow
def test_a_dead_node_names_the_tasks_and_volumes_that_it_had(estate, death):
    estate.add_hosts("a", "b")
    estate.mesos.end(estate.mesos.launch("finished-earlier", estate.agents["a"]))
    estate.mesos.launch("web", estate.agents["a"], task_id="web.1")
    estate.mesos.launch("elsewhere", estate.agents["b"])
    estate.nova.add_volume("root", attached_to=estate.servers["a"], root=True)
    estate.nova.add_volume("data", attached_to=estate.servers["a"])
    estate.sync()
    estate.clock.shift(5)
    getattr(estate.mesos, death)(estate.agents["a"])
    estate.sync()
    (finding,) = estate.findings("node_not_ready")
    assert finding.message.endswith("It had 1 task: web. It holds 1 volume: data.")
    assert ([link["label"] for link in finding.links], finding.action_label) == (["data", "web.1"], "Recover")
    assert subjects(estate, "volume_stranded") == [("data", "high")]


def test_a_drained_node_gets_more_pressing_with_time(estate):
    estate.add_hosts("a")
    estate.mesos.drain(estate.agents["a"])
    estate.sync()
    assert subjects(estate, "node_left_drained") == [("a.mesos.test", "low")]
    estate.clock.shift(5 * 3600)
    estate.wait(0)
    assert subjects(estate, "node_left_drained") == [("a.mesos.test", "medium")]


@pytest.mark.slow
def test_volumes_that_are_stranded_stuck_or_idle(estate):
    estate.nova.add_volume("cold", attached_to=estate.nova.add_server("off", status="SHUTOFF"))
    estate.nova.add_volume("slow", status="attaching")
    estate.nova.add_volume("spare")
    estate.sync()
    assert subjects(estate, "volume_stranded") == [("cold", "medium")]
    assert estate.findings("volume_stuck") == estate.findings("volume_idle") == []
    estate.clock.shift(601)
    estate.wait(0)
    assert (subjects(estate, "volume_stuck"), estate.findings("volume_idle")) == ([("slow", "high")], [])
    estate.clock.shift(14 * DAY)
    estate.wait(0)
    assert subjects(estate, "volume_idle") == [("spare", "low")]


def test_three_quick_failures_are_a_crash_loop_for_ten_minutes(estate):
    estate.add_hosts("a")
    veterans = [estate.mesos.launch("veteran") for _ in range(3)]
    estate.clock.shift(3600)
    for task in (*veterans, *map(estate.mesos.launch, ["worker"] * 3 + ["unlucky"] * 2)):
        estate.mesos.end(task, "TASK_FAILED")
    for _ in range(3):
        estate.mesos.end(estate.mesos.launch("job"))
    estate.sync()
    assert subjects(estate, "crash_loop") == [("worker", "high")]
    estate.clock.shift(601)
    estate.wait(0)
    assert estate.findings("crash_loop") == []


@pytest.mark.slow
def test_a_failing_source_is_a_finding_until_it_syncs(estate):
    estate.sync()
    estate.mesos.leader.faults.append(Fault("", reply=Reply(500)))
    estate.sync(may_fail=True)
    assert subjects(estate, "stale_source") == [("main", "medium")]
    assert estate.cluster.last_error in estate.findings("stale_source")[0].message
    estate.mesos.leader.faults.clear()
    estate.sync()
    assert estate.findings("stale_source") == []
