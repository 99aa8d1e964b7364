"""Rollouts from start to end, judged by what the simulators saw."""

import pytest

from console.errors import Conflict, Refused
from console.history.audit import SYSTEM
from console.maintenance import actions as maintenance
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.operations import lifecycle
from console.rollouts import actions
from providers.simulator.server import Fault, Reply

pytestmark = pytest.mark.slow


def states(rollout):
    return dict(rollout.members.values_list("name", "state"))


def member(rollout, name):
    return rollout.members.get(name=name)


def test_a_reboot_takes_each_node_once_a_zone_at_a_time_and_keeps_the_minimum(rack):
    rack.run_app("web", 6, labels={"moorage.minimum": "4"})

    rollout = rack.run(rack.start("reboot", at_once=3))

    assert (rollout.state, rollout.waiting_for) == ("succeeded", "")
    assert rollout.operation.result == "Rebooted 6 of 6 nodes."
    assert rack.drained() == ["a1", "a2", "a3", "b1", "b2", "b3"]
    assert [server.boots for server in rack.servers.values()] == [1] * 6
    assert rack.fewest["web"] == 4
    assert all(len({name[0] for name in out}) <= 1 for out in rack.out_together)
    assert rack.out() == [] and len(rack.hosts_of("web")) == 6
