"""What is said of a dead host: the same tasks everywhere, and as loudly if it died before the first sync."""

from datetime import UTC, datetime, timedelta

import pytest

from console.kinds.mesos import TASKS
from console.models.mesos import Task
from console.reports.chain import chain_of

pytestmark = pytest.mark.slow


def severities(estate, *kinds):
    return [[finding.severity for finding in estate.findings(kind)] for kind in kinds]


@pytest.mark.parametrize("death", ["disconnect", "make_unreachable", "remove_agent", "mark_gone"])
def test_the_finding_the_page_the_chain_and_its_list_name_the_same_tasks(estate, viewer, death):
    estate.add_hosts("a", "b")
    estate.mesos.framework("forgetful").checkpoint = False

    def launch(name, **options):
        labels = {"traefik.frontend.rule": f"Host:{name}.example.test"}
        return estate.mesos.launch(name, estate.agents["a"], labels=labels, **options)

    lost = [launch("db"), launch("shop"), launch("web", framework="forgetful")]
    ended = {state: launch(state[5:].lower()) for state in ("TASK_FINISHED", "TASK_FAILED", "TASK_KILLED")}
    estate.sync()
    estate.clock.shift(5)
    for state, task in ended.items():
        estate.mesos.end(task, state)
    getattr(estate.mesos, death)(estate.agents["a"])
    estate.sync()

    node, names = estate.node("a"), [task.name for task in lost]
    assert "It had 3 tasks: db, shop and web." in estate.findings("node_not_ready")[0].message
    page = viewer.get(node.get_absolute_url()).context
    assert [each.task.name for each in page["lost_tasks"]] == sorted(route.app for route in page["routes"]) == names
    (stage,) = (stage for stage in chain_of(node) if stage.name == "Task")
    assert (len(stage.rows) + stage.more, "cluster=main" in stage.more_url) == (3, True)
    listed = viewer.get(stage.more_url).text
    assert [task.name for task in (*lost, *ended.values()) if task.id in listed] == names
    for wanted in ("true", "false"):
        query = {"held": [wanted], "gone": ["true"]}
        assert set(TASKS.select(query)) == set(filter(TASKS.predicate(query), Task.objects.all()))


def test_only_a_running_task_is_healthy_or_unhealthy(estate):
    estate.add_hosts("a")
    for healthy in (True, False):
        estate.mesos.launch("running", healthy=healthy)
        estate.mesos.end(estate.mesos.launch("ended", healthy=healthy))
    estate.sync()
    for query in ({"healthy": ["true"]}, {"healthy": ["false"]}):
        assert [task.name for task in TASKS.select(query)] == ["running"]
        assert [task.name for task in filter(TASKS.predicate(query), Task.objects.all())] == ["running"]


@pytest.fixture
def incident(estate):
    estate.add_hosts("a", "b")
    for server in estate.servers.values():
        server.created = datetime.now(UTC) - timedelta(days=1)
    estate.nova.add_volume("data", attached_to=estate.servers["a"])
    return estate


@pytest.mark.parametrize("had_tasks", [True, False])
def test_a_host_that_was_dead_at_the_first_sync_is_urgent_and_so_is_its_volume(incident, had_tasks):
    if had_tasks:
        incident.mesos.launch("db", incident.agents["a"])
    incident.mesos.make_unreachable(incident.agents["a"])
    incident.configure(name_pattern=".*")
    incident.sync()
    assert severities(incident, "node_not_ready", "volume_stranded", "agent_never_seen") == [["high"], ["high"], []]
    (finding,) = incident.findings("node_not_ready")
    assert ("It had 1 task: db." in finding.message, finding.action_label) == (had_tasks, "Recover")
    incident.mesos.reconnect(incident.agents["a"])
    incident.sync()
    assert (incident.names(), severities(incident, "node_not_ready", "volume_stranded")) == (["a", "b"], [[], []])


def test_with_no_name_pattern_its_tasks_still_tell_of_it(incident):
    incident.mesos.launch("db", incident.agents["a"])
    incident.mesos.make_unreachable(incident.agents["a"])
    incident.sync()
    assert severities(incident, "agent_never_seen", "volume_stranded") == [["high"], ["high"]]
    assert "It had 1 task: db. The server a has their address." in incident.findings("agent_never_seen")[0].message


def test_a_server_with_no_agent_is_less_urgent_while_mesos_misses_none(incident):
    incident.mesos.remove_agent(incident.agents["a"])
    incident.configure(name_pattern=".*")
    incident.sync()
    assert severities(incident, "node_not_ready", "volume_stranded") == [["medium"], ["medium"]]
