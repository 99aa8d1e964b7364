import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.errors import Refused
from console.findings.engine import refresh_findings
from console.history import changes
from console.kinds.nodes import NODES
from console.maintenance import node_actions
from console.maintenance.node_preview import preview_nodes
from console.nodes.planning import update_nodes
from console.refresh.node_controller import reconcile_nodes
from console.refresh.runner import sync_now
from console.sources.clusters.setup import add_cluster
from providers.simulator.mesos.bulk import populate
from tests.fixtures.estate import ADMIN

pytestmark = pytest.mark.slow


def test_servers_are_nodes_only_by_the_pattern_and_whatever_their_status(estate):
    for name, status in (("Web-1", "ACTIVE"), ("web-2", "SHUTOFF"), ("web-2", "ACTIVE"), ("old-web-3", "ACTIVE")):
        estate.nova.add_server(name, status=status, flavor="small")
    estate.sync()
    assert estate.names() == []
    estate.configure(name_pattern=r"web-\d")
    estate.sync()
    assert [name[:6] for name in estate.names()] == ["web-1", "web-2", "web-2-"]
    assert (estate.node("web-1").cpus, estate.node("web-1").mem) == (2, 4096)


def test_a_cluster_can_be_a_static_list_alone(db):
    cluster = add_cluster({"name": "bare", "static_nodes": "LocalHost\r\n127.0.5.1, db 127.0.5.2 # the old one"}, ADMIN)
    assert sync_now(cluster).error == ""
    assert list(cluster.nodes.order_by("name").values_list("name", "address", "cpus", "mem", "ready")) == [
        ("127.0.5.1", "127.0.5.1", 1, 3072, "unknown"),
        ("db", "127.0.5.2", 1, 3072, "unknown"),
        ("localhost", "127.0.0.1", 1, 3072, "unknown"),
    ]


def test_a_failed_look_up_blocks_no_other_node_and_is_tried_again(estate, monkeypatch):
    answers = {"good": ["127.0.5.1"]}
    monkeypatch.setattr("providers.net.dns.resolve", lambda names, seconds: answers)
    estate.configure(static_nodes="good\nlate")
    estate.sync()
    assert (estate.node("good").address, estate.node("late").address) == ("127.0.5.1", "")
    answers["late"] = ["127.0.5.2"]
    estate.wait(31)
    estate.sync()
    assert estate.node("late").address == "127.0.5.2"


def test_the_exclusion_pattern_holds_for_every_source_and_can_be_lifted(estate):
    estate.add_hosts("master-1", "web")
    estate.nova.add_server("Master-2")
    estate.configure(name_pattern=".*", exclude_pattern=r"master-\d", static_nodes="master-3 127.0.5.3")
    estate.sync()
    assert (estate.names(), estate.findings("stray_server")) == (["web"], [])
    with pytest.raises(Refused, match="exclusion"):
        estate.register("master-4")
    estate.configure(exclude_pattern="")
    assert estate.names() == ["master-1", "master-2", "master-3", "web"]


def test_a_wiped_host_keeps_its_node_and_is_counted_once(estate):
    estate.add_hosts("a")
    estate.sync()
    before = estate.node("a")
    estate.mesos.make_unreachable(estate.agents["a"])
    estate.mesos.wipe(estate.agents["a"])
    estate.sync()
    after = estate.node("a")
    assert (after.pk, after.ready, after.cpus) == (before.pk, "true", 4)


def test_a_preview_says_what_would_happen_and_changes_nothing(estate):
    estate.add_hosts("a", "b", "c")
    estate.nova.add_server("spare")
    estate.configure(static_nodes="leaving 127.0.5.1")
    estate.sync()
    trial = node_actions.with_settings(
        estate.cluster, {"name_pattern": "spare", "exclude_pattern": "c", "static_nodes": ""}
    )
    assert [(change.action, change.node) for change in preview_nodes(trial)] == [
        ("exclude", "c.mesos.test"),
        ("retire", "leaving"),
        ("add", "spare"),
        ("link", "spare"),
    ]
    assert estate.names() == ["a", "b", "c", "leaving"]


def test_a_live_preview_sees_what_the_next_sync_will(estate, operator):
    estate.add_hosts("a", "b", "c", "d")
    estate.sync()
    estate.add_hosts("new")
    estate.destroy("a")
    assert preview_nodes(estate.cluster) == []
    changes = operator.post("/clusters/main/nodes/preview/").context["changes"]
    assert [(change.action, change.node, change.server) for change in changes] == [
        ("retire", "a.mesos.test", None),
        ("add", "new.mesos.test", None),
        ("link", "new.mesos.test", "new"),
    ]
    assert estate.names(ready="true") == ["a", "b", "c", "d"]
    estate.sync()
    assert (estate.names(retire_reason=""), estate.node("new").server.name) == (["b", "c", "d", "new"], "new")


def test_nodes_filter_by_whole_name_and_by_kubelet(estate):
    estate.mesos.launch("pod", estate.mesos.add_agent("web-1"), executor="Kubelet-Executor")
    estate.mesos.add_agent("web-10")
    estate.mesos.add_agent("a" * 60 + "b")
    estate.sync()

    def chosen(**params):
        params = {name: [value] for name, value in params.items()}
        found = sorted(node.name for node in NODES.select(params))
        assert found == sorted(node.name for node in filter(NODES.predicate(params), NODES.rows()))
        return found

    assert chosen(pattern=r"WEB-\d") == chosen(has_kubelet="true") == ["web-1"]
    assert chosen(pattern="web") == chosen(pattern="(a+)+$") == chosen(source="static") == []
    for bad in ("(", r"(a)\1", "(a{1000}){1000}", "a" * 501):
        with pytest.raises(Refused, match="regular expression"):
            chosen(pattern=bad)


def test_deriving_again_writes_nothing_in_as_many_queries_at_any_size(estate):
    def queries():
        estate.sync()
        for _ in range(2):  # with one, nothing asks whether nodes were lost together
            estate.mesos.make_unreachable(next(agent for agent in estate.mesos.agents if agent.active))
        estate.sync()
        reconcile_nodes(estate.cluster)
        with CaptureQueriesContext(connection) as captured:
            reconcile_nodes(estate.cluster)
            update_nodes(estate.cluster)
            refresh_findings(estate.cluster)
        assert {query["sql"].split()[0] for query in captured} == {"SELECT"}
        return len(captured)

    counts = []
    for size in (4, 30):
        populate(estate.mesos, agents=size, tasks=3 * size)
        estate.nova.populate(size, size)
        counts.append(queries())
    assert counts[0] == counts[1]


def test_a_plan_written_in_batches_gives_every_node_its_server(estate, monkeypatch):
    monkeypatch.setattr("console.nodes.planning.BATCH", 2)
    for number in range(5):
        estate.nova.add_server(f"web-{number}")
    estate.configure(name_pattern=r"web-\d")
    estate.sync()
    assert [estate.node(name).server.name for name in estate.names()] == [f"web-{number}" for number in range(5)]


def test_a_plan_that_is_overtaken_between_batches_is_made_again(estate, monkeypatch):
    monkeypatch.setattr("console.nodes.planning.BATCH", 2)
    for number in range(5):
        estate.nova.add_server(f"web-{number}")
    estate.sync()
    changes.update(estate.cluster, name_pattern=r"web-\d")
    edits = [{"exclude_pattern": "web-4"}]

    def edit_after_the_first_batch(execute, sql, *arguments):
        if sql.startswith("SAVEPOINT") and edits and estate.names():
            changes.update(estate.cluster, **edits.pop())
        return execute(sql, *arguments)

    with connection.execute_wrapper(edit_after_the_first_batch):
        update_nodes(estate.cluster)
    assert (edits, estate.names()) == ([], [f"web-{number}" for number in range(4)])
