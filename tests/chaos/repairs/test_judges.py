"""Each judge can fail: these commit the faults, by hand or through what Moorage does with no protection."""

import pytest
from django.utils import timezone

from console.history.audit import SYSTEM
from console.maintenance import actions as maintenance
from console.models.clouds import Volume
from console.models.operations import Operation
from console.volumes import volume_actions
from providers.simulator.record import ACCIDENT
from tests.chaos.repairs import judge
from tests.chaos.repairs.claims import NEWS_SECONDS, HookCall
from tests.chaos.repairs.fleet import Fleet, mirror


class Trial:
    def __init__(self, fleet, clock):
        self.fleet, self.record, self.clock = fleet, fleet.record, clock
        self.wait(NEWS_SECONDS + 1)

    def wait(self, seconds):
        for _ in range(seconds):
            self.clock.pass_seconds(1)
            self.fleet.tick()

    def carry_out(self, *operations):
        while any(Operation.objects.filter(pk=each.pk, finished_at=None).exists() for each in operations):
            assert self.clock.turn()
            self.record.look()
            self.wait(1)

    def hosts_of(self, app):
        return [task.agent.hostname for task in self.fleet.marathon.apps[f"/{app}"].tasks]

    def verdict(self, consents=(), hooks=()):
        return judge.violations(self.record, list(Operation.objects.order_by("pk")), dict(consents), hooks)

    def invent(self, kind, node, result, **fields):
        """An operation that says that it has succeeded, and did nothing."""
        began = timezone.now()
        self.wait(1)
        times = {"created_at": began, "acted_at": began, "finished_at": timezone.now()}
        return Operation.objects.create(kind=kind, node=node, state="succeeded", result=result, **times, **fields)


@pytest.fixture
def trial(clock, mesos, marathon, simulated_openstack):
    mesos.clock = lambda: timezone.now().timestamp()
    return Trial(Fleet(mesos, marathon, simulated_openstack), clock)


@pytest.mark.parametrize(("host", "volume", "other"), [("a1", "orders", "a2"), ("c1", "pages", "c2")])
@pytest.mark.parametrize("fenced", [False, True])
def test_a_host_that_is_cut_off_writes_until_it_is_off_whatever_mesos_is_told(trial, host, volume, other, fenced):
    fleet = trial.fleet
    fleet.partition(host)
    fleet.mesos.mark_gone(fleet.agent(host))
    fleet.mesos.drain(fleet.agent(f"{host[0]}3"))
    if fenced:
        fleet.power_off(host)
    trial.wait(5)
    assert list(judge.two_writers(trial.record)) == []
    fleet.cloud.disconnect(fleet.volume(volume), fleet.servers[host])
    fleet.cloud.connect(fleet.volume(volume), fleet.servers[other])
    trial.wait(15)
    assert trial.record.now("writers", volume) == ((other,) if fenced else (host, other))
    assert list(judge.two_writers(trial.record)) == [
        f"two writers: {volume} on {host} and {other}",
        f"taken from a writer: {volume} left {host}, which was writing to it",
    ] * (not fenced)


@pytest.mark.slow
def test_a_plain_detach_from_a_host_that_is_cut_off_is_caught(trial):
    mirror(trial.fleet)
    trial.fleet.partition("a1")
    trial.carry_out(volume_actions.detach(SYSTEM, Volume.objects.get(name="orders")))
    trial.wait(20)
    assert {line.partition(":")[0] for line in trial.verdict()} == {"two writers", "taken from a writer"}


@pytest.mark.slow
def test_an_unprotected_drain_below_a_minimum_is_caught_unless_it_was_accepted(trial):
    nodes = list(mirror(trial.fleet).nodes.filter(name__in=trial.hosts_of("kafka")))
    drains = maintenance.start(SYSTEM, "drain", nodes, reason="All of Kafka.", at_once=3)
    trial.carry_out(*drains)
    assert any(line.startswith("below its minimum: kafka was left with") for line in trial.verdict())
    everything = [app.spec.name for app in trial.fleet.marathon.apps.values()]
    assert trial.verdict({drain.pk: everything for drain in drains}) == []


@pytest.mark.parametrize(("seconds", "blamed"), [(1, False), (NEWS_SECONDS + 1, True)])
def test_an_accident_excuses_a_drain_only_while_it_is_news(trial, seconds, blamed):
    fleet, (first, second, _) = trial.fleet, trial.hosts_of("kafka")
    fleet.marathon.lose_leader()
    fleet.crash(first)
    trial.wait(seconds)
    fleet.mesos.drain(fleet.agent(second))
    trial.wait(5)
    assert [(drop.cause, drop.left) for drop in trial.record.drops if drop.app == "kafka"] == [
        (ACCIDENT, 2),
        ("drain", 1),
    ]
    assert any("kafka" in line for line in judge.below_minimum(trial.record, [], {})) == blamed


@pytest.mark.slow
def test_results_that_the_record_does_not_bear_out_are_caught(trial):
    nodes = {node.name: node for node in mirror(trial.fleet).nodes.all()}

    def faults(hooks=()):
        found = {line.split(": ")[1] for line in trial.verdict(hooks=hooks) if line.startswith("false result")}
        Operation.objects.all().delete()
        return found

    trial.invent("drain", nodes["a2"], "Mesos says drained.")
    assert faults() == {"it was not drained"}

    trial.invent("rollout_node", nodes["a2"], "Its server was rebooted.", params={"action": "reboot"})
    assert faults() == {"it was never drained", "it was never rebooted"}

    rollout = trial.invent("rollout", None, "Ran the hook on 2 of 2 nodes.", params={"at_once": 1})
    turn = trial.invent(
        "rollout_node", nodes["a1"], "It is back in service.", params={"action": "hook"}, parent=rollout
    )
    trial.fleet.marathon.lose_leader()
    trial.fleet.mesos.drain(trial.fleet.agent("a1"))
    trial.wait(5)
    Operation.objects.update(finished_at=timezone.now())
    assert faults([HookCall("a1", turn.created_at.timestamp())]) >= {
        "its hook never finished",
        "it was not put back",
        "it was left drained without a word",
        "orders-db had only 0 available",
        "it did 1 nodes",
        "a1 was left drained without a word",
    }

    trial.fleet.partition("c1")
    said = "The cloud confirms that the server c1 is off. Moved pages to c2. Available again: wiki."
    trial.invent("recover", nodes["c1"], said, params={"accept_data_loss": False})
    assert faults() >= {"the host was never off", "pages never reached c2", "wiki was not available"}

    Operation.objects.create(kind="recover", node=nodes["c1"], title="Recover c1")
    assert trial.verdict()[-1].startswith("operation lost")
