"""Where displaced tasks would fit, against what the simulated Marathon then does."""

import pytest

from console.history.audit import SYSTEM
from console.maintenance import actions
from console.maintenance.preview import preview
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.schedulers.mesos.placement_rules import Rule
from tests.fixtures.mirrored_cluster import synced


class Racks:
    """Marathon's apps start on a, b and c. The agents that `join` come later, and so are empty."""

    def __init__(self, mesos, marathon, store_cluster):
        self.mesos, self.marathon = mesos, marathon
        self.agents = {}
        for name, rack in zip("abc", ("r1", "r2", "r3"), strict=True):
            self.join(name, rack)
        self.cluster = store_cluster(mesos, marathon_urls=marathon.url)

    def join(self, name, rack, **size):
        self.agents[name] = self.mesos.add_agent(name, attributes={"rack": rack}, **size)

    def run(self, app_id, **fields):
        self.marathon.add_app(app_id, **fields)
        self.marathon.settle()

    def room(self, names, sync=True):
        if sync:
            synced(self.cluster)
        (room,) = preview("drain", list(Node.objects.filter(name__in=list(names)))).capacity
        return room

    def missing_after_draining(self, names, wanted):
        for name in names:
            self.mesos.deactivate(self.agents[name])
        for name in names:
            self.mesos.drain(self.agents[name])
        self.marathon.settle()
        return wanted - sum(len(agent.tasks) for agent in self.agents.values())


@pytest.fixture
def racks(mesos, marathon, store_cluster):
    return Racks(mesos, marathon, store_cluster)


def unplaced(room):
    return [(each.app, len(each.task_ids), each.why) for each in room.unplaced]


def test_kafkas_three_hosts_are_never_drained_under_a_green_word(racks):
    racks.run("/kafka", instances=3, constraints=[["hostname", "UNIQUE"]])
    racks.join("d", "r1", cpus=64, mem=2**18)
    room = racks.room("abc")
    assert unplaced(room) == [("kafka", 2, "No agent with room meets hostname:UNIQUE.")]
    assert room.outlook == ("too little", "bad")
    assert racks.room("a", sync=False).outlook == ("enough", "good")
    racks.join("e", "r1")
    racks.join("f", "r1")
    assert racks.room("abc").outlook == ("only after downtime", "warn")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("constraint", "instances", "drained", "left"),
    [
        (["rack", "UNIQUE"], 3, "ab", 1),
        (["rack", "MAX_PER", "2"], 6, "ab", 2),
        (["rack", "GROUP_BY", "3"], 6, "b", 2),
        (["rack", "GROUP_BY"], 6, "ab", 0),
        (["rack", "IS", "r2"], 2, "b", 2),
        (["rack", "LIKE", "r[12]"], 4, "ab", 0),
        (["hostname", "UNLIKE", "c|d"], 4, "ab", 4),
    ],
)
def test_what_fits_nowhere_is_what_marathon_leaves_waiting(racks, constraint, instances, drained, left):
    racks.run("/zk", instances=instances, constraints=[constraint])
    racks.join("d", "r1")
    assert racks.room(drained).stranded == left == racks.missing_after_draining(drained, instances)


@pytest.mark.slow
def test_a_pod_needs_room_in_one_place_and_local_data_ties_a_task_to_its_host(racks):
    racks.marathon.add_pod("/edge", ("proxy", "agent"), cpus=1.5, instances=3)
    racks.run("/db", instances=1, persistent=64, constraints=[["hostname", "IS", "a"]])
    racks.join("d", "r1", cpus=2)
    racks.join("e", "r1", cpus=2)
    assert unplaced(racks.room("a")) == [
        ("db", 1, "Its data is on its host, so it can start nowhere else."),
        ("edge", 2, "No agent would have 3 CPUs and 64\N{NO-BREAK SPACE}MB left."),
    ]


@pytest.mark.slow
def test_room_that_another_drain_needs_or_takes_away_is_not_counted(racks):
    racks.run("/big", instances=3, cpus=3)
    racks.join("d", "r1")
    assert racks.room("a").enough
    actions.start(SYSTEM, "drain", [Node.objects.get(name="b")], reason="patching")
    room = racks.room("a", sync=False)
    assert (room.agents, room.stranded) == (2, 1)


@pytest.mark.slow
def test_roles_disk_and_gpus_count(racks):
    racks.run("/train", cpus=3, constraints=[["rack", "IS", "r1"]])
    racks.join("d", "r1", reserved={"other": {"cpus": 2}})
    assert racks.room("a").stranded == 1
    racks.join("e", "r1", disk=100)
    assert racks.room("a").enough
    Task.objects.update(disk=200)
    assert racks.room("a", sync=False).stranded == 1
    Task.objects.update(disk=50, gpus=1)
    assert racks.room("a", sync=False).unplaced[0].why.endswith("of disk and 1 GPU left.")
    Agent.objects.filter(hostname="e").update(gpus=1)
    assert racks.room("a", sync=False).enough


@pytest.mark.slow
def test_a_constraint_that_was_not_checked_is_named(racks):
    racks.run("/web", instances=3, constraints=[["hostname", "UNIQUE"], ["rack", "LIKE", "(r|[0-9])+"]])
    racks.join("d", "r1")
    room = racks.room("a")
    assert (room.unchecked, room.outlook) == (["rack:LIKE:(r|[0-9])+ of web"], ("not fully checked", "warn"))


@pytest.mark.parametrize(
    "constraint",
    [["a", "LIKE", "(a+)+b"], ["a", "LIKE", ".*.*.*.*x"], ["a", "LIKE", r"\p{L}"], ["a", "MAX_PER"], ["a", "NEAR"]],
)
def test_a_slow_or_strange_constraint_is_not_guessed_at(constraint):
    assert not Rule(constraint, []).is_understood
