"""A lost zone, many lost nodes, a source that cannot be read and a stuck operation are each one problem."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.findings import engine
from console.history import changes
from console.models.findings import Finding
from console.models.operations import Operation
from console.models.silences import Silence
from providers.simulator.server import Fault, Reply
from tests.fixtures.problems import finding, problems

pytestmark = pytest.mark.slow


@pytest.fixture
def zones(estate, settings):
    """Adds nodes `a1`, `a2`, ... in the zone `a`, and so on. The first of each zone runs an app."""
    settings.APP_GRACE *= 0

    def add(**sizes):
        for zone, size in sizes.items():
            for name in (f"{zone}{number + 1}" for number in range(size)):
                estate.agents[name] = estate.mesos.add_agent(name, attributes={"zone": zone})
            estate.mesos.launch(f"app-{zone}", estate.agents[f"{zone}1"])
        estate.sync()

    return add


def lose(estate, *names, after=10):
    estate.clock.shift(after)
    for name in names:
        estate.mesos.make_unreachable(estate.agents[name])
    estate.sync()


def queries_of_refresh(estate):
    with CaptureQueriesContext(connection) as queries:
        engine.refresh_findings(estate.cluster)
    return len(queries)


def nodes(*names):
    return [f"node_not_ready {name}" for name in names]


def test_a_lost_zone_is_one_problem_until_it_is_back(estate, zones):
    zones(a=3, b=3, c=3)
    lose(estate, "c3")
    lose(estate, "a1", "a2", "a3", after=3600)
    effects = ["app_down app-a"]
    found = problems()
    assert set(found) == {"zone_lost a", "node_not_ready c3"}
    assert found["zone_lost a"] == sorted([*effects, *nodes("a1", "a2", "a3")])
    assert finding("zone_lost a").message == "The zone a has lost 3 of its 3 nodes: a1, a2 and a3."
    for name in ("a2", "a3"):
        estate.mesos.reconnect(estate.agents[name])
    estate.sync()
    assert problems() == {"node_not_ready a1": effects, "node_not_ready c3": []}


def test_nodes_that_die_one_by_one_are_not_lost_together(estate, zones):
    zones(a=3, b=8)
    for name in ("a1", "a2", "a3", "b2", "b3"):
        lose(estate, name, after=600)
    assert sorted(problems()) == nodes("a1", "a2", "a3", "b2", "b3")


def test_500_lost_nodes_are_one_problem_in_a_fixed_number_of_queries(estate, zones, viewer):
    zones(a=3, b=500, c=200)
    lose(estate, "a1", "a2", "a3", "b1", "b2")
    few = queries_of_refresh(estate)
    lose(estate, *(f"b{number}" for number in range(3, 497)), "c1")
    ((cause, effects),) = problems().items()
    assert cause == "nodes_lost main"
    assert {"zone_lost a", "zone_lost b", "app_down app-c", *nodes("b400")} < set(effects)
    assert finding(cause).services == ["app-a", "app-b", "app-c"]
    assert queries_of_refresh(estate) == few
    for url in ("/", "/findings/?cluster=main"):
        page = viewer.get(url).text
        assert (f"{len(effects)} effects of this" in page, page.count('<li id="finding-')) == (True, 8 + (url == "/"))


def test_the_brake_is_part_of_the_loss_that_engaged_it(estate):
    estate.add_hosts("a", "b", "c", "d")
    estate.sync()
    estate.configure(retire_after=30)
    for name in "abc":
        estate.mesos.mark_gone(estate.agents[name])
    estate.sync()
    estate.wait(40)
    assert finding("brake_engaged main").cause == finding("nodes_lost main")


def test_nodes_that_are_all_silent_are_not_reported_together(estate, zones):
    zones(a=2, b=2)
    for name in ("a1", "a2"):
        changes.create(
            Silence(cluster=estate.cluster, node=estate.node(name), ends_at=timezone.now() + timedelta(hours=1))
        )
    lose(estate, "a1", "a2")
    assert finding("zone_lost a").is_silent
    assert finding("node_not_ready a2").cause == finding("zone_lost a")


def test_a_gone_marathon_is_one_problem_with_what_it_does_not_replace(outage, settings):
    settings.APP_GRACE *= 0
    outage.sync()
    outage.marathon.http.faults.append(Fault("", reply=Reply(500)))
    outage.marathon.framework.connected = False
    outage.mesos.end(outage.db.tasks[0], "TASK_FAILED")
    outage.sync()
    outage.clock.pass_seconds(121)
    outage.sync()
    assert problems() == {"framework_gone marathon": ["app_down db", "route_down db", "stale_marathon main"]}


def test_a_stale_cloud_explains_only_what_began_since_and_is_as_severe(estate):
    estate.nova.add_volume("old", status="attaching")
    estate.sync()
    estate.clock.shift(300)
    estate.nova.add_volume("new", status="attaching")
    estate.sync()
    estate.clock.shift(500)
    estate.sync()
    estate.nova.http.faults.append(Fault("", reply=Reply(500)))
    estate.sync(may_fail=True)
    assert finding("stale_source cloud").severity == "medium"
    estate.clock.shift(101)
    estate.wait(0)
    assert problems() == {"volume_stuck old": [], "stale_source cloud": ["volume_stuck new"]}
    assert finding("stale_source cloud").severity == "high"


def test_a_stuck_operation_and_its_volume_are_one_problem(estate):
    estate.nova.add_volume("data", status="detaching")
    estate.sync()
    stuck = {"state": "needs_attention", "cloud": estate.cloud}
    parent = changes.create(Operation(kind="evacuate", title="Evacuate", cluster=estate.cluster, **stuck))
    changes.create(Operation(kind="move", title="Move", volume=estate.cloud.volumes.get(), parent=parent, **stuck))
    estate.clock.shift(601)
    estate.wait(0)
    assert problems() == {"volume_operation_stuck Move": ["maintenance_stuck Evacuate", "volume_stuck data"]}


def test_the_pass_that_a_crash_cut_off_is_made_up_for(estate, zones, monkeypatch):
    zones(a=2)
    with monkeypatch.context() as patch:
        patch.setattr(engine, "explain_findings", lambda *arguments: None)
        lose(estate, "a1")
    assert finding("app_down app-a").awaits_cause
    engine.review_findings(estate.cluster)
    assert problems() == {"node_not_ready a1": ["app_down app-a"]}
    assert not Finding.objects.filter(awaits_cause=True)
