"""An acknowledgement and its note last as long as the finding's cause does."""

import pytest

from console.findings import handling
from console.maintenance import actions
from console.sources.clusters.setup import add_cluster
from console.volumes import volume_actions
from tests.fixtures.estate import ADMIN

KINDS = ("node_left_drained", "node_not_ready", "volume_stranded", "stray_server")


def handled(estate):
    return [(each.pk, each.state, each.severity, each.note) for kind in KINDS for each in estate.findings(kind)]


@pytest.fixture
def acknowledged(estate):
    estate.add_hosts("drained", "dead", "well")
    estate.nova.add_server("stray")
    for name in ("drained", "dead"):
        estate.nova.add_volume(name, attached_to=estate.servers[name])
    estate.mesos.drain(estate.agents["drained"])
    estate.mesos.disconnect(estate.agents["dead"])
    estate.sync()
    estate.clock.shift(5 * 3600)
    estate.wait(0)
    for kind in KINDS:
        (finding,) = estate.findings(kind)
        handling.acknowledge(finding, ADMIN, "Known.")
    return handled(estate)


@pytest.mark.slow
def test_through_a_failover(estate, acknowledged):
    for step in (estate.mesos.fail_over, estate.mesos.load_registry):
        step()
        estate.sync()
        assert handled(estate) == acknowledged
    for name in ("drained", "well"):
        estate.mesos.reconnect(estate.agents[name])
    estate.sync()
    assert handled(estate) == acknowledged


def test_through_operations_another_cluster_and_a_blank_note(estate, acknowledged):
    volume_actions.move(ADMIN, estate.cloud.volumes.get(name="drained"), estate.node("well").server)
    actions.start(ADMIN, "drain", [estate.node("drained")], reason="again")
    add_cluster({"name": "second", "endpoint": estate.mesos.url, "cloud": estate.cloud}, ADMIN)
    handling.acknowledge(estate.findings("stray_server")[0], ADMIN, " ")
    estate.wait(0)
    assert handled(estate) == acknowledged
