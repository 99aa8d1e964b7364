"""Rollouts from start to end, judged by what the simulators saw."""

from datetime import timedelta

import pytest

from console.balancers import setup
from console.errors import Conflict, Forbidden, Refused
from console.history.audit import SYSTEM
from console.history.expiry import expire_all
from console.links import maintenance_url
from console.maintenance import actions as maintenance
from console.models.history import AuditEntry, Event
from console.models.operations import Operation
from console.models.rollouts import RolloutNode
from console.operations import engine, lifecycle
from console.operations.timing import TIMING
from console.rights import Actor, Grant
from console.rollouts import actions, admission
from console.rollouts.members import left_out
from console.sources.removal import remove_source
from providers.simulator.cloud.balancers import Balancing
from providers.simulator.server import Fault, Reply
from tests.chaos.repairs.stream import Stream

pytestmark = pytest.mark.slow


def states(rollout):
    return dict(rollout.members.values_list("name", "state"))


def member(rollout, name):
    return rollout.members.get(name=name)


def test_with_the_stream_a_node_needs_no_sync_of_its_own_yet_waits_for_the_stream(rack, settings, monkeypatch):
    monkeypatch.setattr(TIMING, "recent", 600)
    settings.APP_GRACE = timedelta(0)
    rack.run_app("web", 3)
    rack.cluster.streaming = True
    rack.cluster.save(update_fields=["streaming"])
    stream, syncs = Stream(rack.mesos, rack.cluster), rack.cluster.runs().count()
    stream.catch_up()
    rollout = rack.start(names=["a1"])

    def take_turns():
        for _ in range(4):
            rack.clock.pass_seconds(2)
            rack.marathon.settle()
            rack.take_turns()

    rack.mesos.hold_drains = True
    take_turns()
    rack.mesos.finish_drain(rack.agents["a1"])
    take_turns()
    assert (rack.drained(), rack.out(), states(rollout)) == (["a1"], [], {"a1": "working"})
    stream.catch_up()
    take_turns()
    assert (states(rollout), rack.cluster.runs().count()) == ({"a1": "done"}, syncs)


@pytest.mark.long
def test_a_reboot_takes_each_node_once_a_zone_at_a_time_and_keeps_the_minimum(rack):
    rack.run_app("web", 6, labels={"moorage.minimum": "4"})

    rollout = rack.run(rack.start("reboot", at_once=3))

    assert (rollout.state, rollout.waiting_for) == ("succeeded", "")
    assert rollout.operation.result == "Rebooted 6 of 6 nodes."
    assert rack.drained() == ["a1", "a2", "a3", "b1", "b2", "b3"]
    assert [server.boots for server in rack.servers.values()] == [1] * 6
    assert rack.fewest["web"] == 4
    assert max(len({name[0] for name in out}) for out in rack.out_together) == 1
    assert rack.out() == []
    assert len(rack.hosts_of("web")) == 6
    assert Event.objects.filter(kind="rollouts").count() == 2, "its history is its start and its end"


def test_a_replacement_counts_only_once_it_has_stayed_available_for_the_grace(rack):
    rack.run_app("web", 3)
    first, second, _ = rack.hosts_of("web")
    rollout = rack.start(names=[first, second], at_once=2)

    rack.run(rollout, until=lambda: "not yet for long enough" in rollout.waiting_for, seconds=5)
    for _ in range(4):
        rack.step(10)
    assert rack.drained() == [first]
    assert len(rack.hosts_of("web")) == 3

    assert rack.run(rollout).state == "succeeded"
    assert rack.fewest["web"] == 2


def test_an_app_of_one_instance_holds_its_node_until_its_downtime_is_accepted(rack):
    database = rack.run_app("db", 1, constraints=[["hostname", "CLUSTER", "a2"]])

    rollout = rack.run(rack.start(names=["a1", "a2", "b1"]))

    assert states(rollout) == {"a1": "done", "a2": "waiting", "b1": "done"}
    assert rollout.state == "running"
    assert rack.fewest["db"] == 1
    assert rollout.waiting_for == "a2 waits: db would go from 1 to 0 available, below its minimum of 1."

    actions.resume(SYSTEM, rollout, [database], "Agreed with its owner")

    assert rack.run(rollout, until=lambda: rollout.finished).state == "succeeded"
    assert rack.hosts_of("db") == ["a2"]
    assert AuditEntry.objects.get(action="accept downtime").detail == "db. Agreed with its owner"


def test_overlapping_rollouts_and_a_drain_share_one_budget(rack):
    rack.run_app("web", 6)
    first, second = rack.start(names=["a1", "a2"], at_once=2), rack.start(names=["a2", "b1"], at_once=2)
    rack.step()

    with pytest.raises(Conflict, match="web would go from"):
        maintenance.start(SYSTEM, "drain", rack.nodes("b3"), reason="disk", protect_apps=True)
    rack.run(first)
    rack.run(second)

    assert (first.state, second.state) == ("succeeded", "succeeded")
    assert rack.fewest["web"] == 5


def test_a_loss_that_the_mirror_had_not_seen_stops_the_drain(rack):
    rack.run_app("web", 6)
    rollout = rack.start(names=["a1"])
    rack.apps["web"].crash = "out of memory"
    rack.mesos.end(next(task for task in rack.apps["web"].tasks if task.agent.hostname == "b1"), "TASK_FAILED")

    rack.run(rollout, until=lambda: "a1 waits" in rollout.waiting_for)

    assert "web would go from 5 to 4 available" in rollout.waiting_for
    assert rack.drained() == []
    assert rack.out() == []
    assert member(rollout, "a1").operation.state == "cancelled"


@pytest.mark.long
def test_it_waits_for_a_deployment_of_one_of_the_nodes_apps(rack):
    rack.run_app("web", 3, constraints=[], labels={"moorage.minimum": "1"}, health_check=True)
    host = rack.hosts_of("web")[0]
    rack.apps["web"].healthy = False
    rack.marathon.restart(rack.apps["web"])
    rack.sync()
    rollout = rack.start(names=[host])

    rack.run(rollout, until=lambda: "web is being deployed" in rollout.waiting_for, steps=3)

    assert rack.drained() == []


def test_it_pauses_at_the_first_failure_names_the_drained_node_and_tries_it_again(rack):
    rack.simulated.http.faults.append(Fault("POST .*/action", reply=Reply(403, b"{}"), times=1))

    rollout = rack.run(rack.start("reboot", ["a1", "a2"]))

    assert (rollout.state, states(rollout)) == ("paused", {"a1": "failed", "a2": "waiting"})
    assert "Still out of service: a1." in rollout.waiting_for
    assert rack.out() == ["a1"]

    actions.resume(SYSTEM, rollout)

    assert rack.run(rollout, until=lambda: rollout.finished).operation.result == "Rebooted 2 of 2 nodes."
    assert rack.out() == []


@pytest.mark.long
def test_a_host_that_never_comes_back_pauses_it_and_is_named_at_the_end(rack):
    rack.power.never_boots.add(rack.servers["a1"].id)

    rollout = rack.run(rack.start("reboot", ["a1", "a2"]), seconds=120)

    assert rollout.state == "paused"
    assert "a1 needs attention" in rollout.pause_reason
    assert rack.mesos_calls("REACTIVATE_AGENT") == []
    with pytest.raises(Conflict, match="a1 still needs attention"):
        actions.resume(SYSTEM, rollout)

    actions.skip(SYSTEM, member(rollout, "a1"))
    actions.resume(SYSTEM, rollout)
    rack.run(rollout, until=lambda: rollout.finished)

    assert rollout.operation.result.startswith("Rebooted 1 of 2 nodes. Skipped: a1. Still out of service: a1.")


def test_a_reboot_that_never_reached_the_host_puts_it_back_and_pauses(rack):
    rack.power.tick = rack.simulated.advance

    rollout = rack.run(rack.start("reboot", ["a1", "a2"]), seconds=60)

    assert rollout.state == "paused"
    assert "the agent of a1 never restarted" in rollout.pause_reason
    assert rack.out() == []
    assert rack.servers["a2"].boots == 0

    actions.cancel(SYSTEM, rollout)
    assert rollout.operation.result.endswith("Rebooted 0 of 2 nodes. Failed: a1. Not done: a2.")


@pytest.mark.long
def test_a_reboot_that_never_reached_the_host_does_not_count_when_it_is_resumed(rack):
    rack.power.tick = rack.simulated.advance
    rollout = rack.run(rack.start("reboot", ["a1"]), seconds=60)

    actions.resume(SYSTEM, rollout)
    rack.run(rollout, seconds=60)

    assert (rollout.state, states(rollout), rack.servers["a1"].boots) == ("paused", {"a1": "failed"}, 2)


@pytest.mark.long
def test_a_node_that_was_back_and_that_somebody_drained_since_is_not_reactivated(rack, operator):
    rack.simulated.http.faults.append(Fault("POST .*/action", reply=Reply(403, b"{}"), times=1))
    rollout = rack.run(rack.start("reboot", ["a1"]))
    assert [each.name for each in left_out(rollout)] == ["a1"]
    for action in ("reactivate", "drain"):
        maintenance.start(SYSTEM, action, rack.nodes("a1"), reason="Failing disk")
        for _ in range(3):
            rack.step()
    assert (left_out(rollout), rack.out()) == ([], ["a1"])

    actions.resume(SYSTEM, rollout)
    rack.run(rollout, until=lambda: rollout.finished)

    assert (rollout.state, rack.out()) == ("succeeded", ["a1"])
    assert "Failing disk" in operator.get(maintenance_url("reactivate", rack.nodes("a1")[0].pk)).text


@pytest.mark.long
def test_another_try_waits_for_the_apps_that_the_first_disturbed_though_one_between_stood_back(rack):
    rack.run_app("web", 6)
    rack.simulated.http.faults.append(Fault("POST .*/action", reply=Reply(403, b"{}"), times=1))
    rollout = rack.run(rack.start("reboot", ["a1"]))
    actions.resume(SYSTEM, rollout)
    engine.advance(rollout.operation_id)
    actions.pause(SYSTEM, rollout)
    rack.run(rollout, until=lambda: states(rollout) == {"a1": "waiting"})
    rack.apps["web"].crash = "the new kernel has no such module"

    actions.resume(SYSTEM, rollout)
    rack.run(rollout, seconds=200)

    assert "a1 needs attention. web has 5 of 6 available" in rollout.waiting_for


@pytest.mark.long
def test_a_host_that_returns_under_a_new_agent_id_is_back(rack):
    rack.power.never_boots.add(rack.servers["a1"].id)
    rollout = rack.start("reboot", ["a1"])
    rack.run(rollout, until=lambda: rack.agents["a1"].presence == "disconnected")

    rack.mesos.wipe(rack.agents["a1"])

    assert rack.run(rollout).state == "succeeded"
    assert rack.servers["a1"].boots == 1


def test_an_app_that_does_not_get_well_pauses_it_before_the_next_node(rack):
    rack.run_app("web", 6, labels={"moorage.minimum": "1"})
    rack.apps["web"].crash = "the new kernel has no such module"

    rollout = rack.run(rack.start(names=["a1", "a2"]), seconds=200)

    assert rollout.state == "paused"
    assert "web has 5 of 6 available" in rollout.pause_reason
    assert rack.drained() == ["a1"]
    assert rack.out() == []


@pytest.mark.long
def test_it_does_not_wait_for_an_app_that_was_unwell_before(rack):
    rack.run_app("web", 7, labels={"moorage.minimum": "1"})
    rack.marathon.cancel(rack.apps["web"])
    rack.apps["web"].crash = "broken"
    rack.sync()

    assert rack.run(rack.start(names=["a1"])).state == "succeeded"


@pytest.mark.long
def test_a_stale_source_pauses_it_and_only_a_short_outage_lets_it_go_on_by_itself(rack):
    rollout = rack.start(names=["a1", "a2", "a3"])
    outage = Fault("", reply=Reply(503, b"down"))

    def cut_marathon_off():
        rack.marathon.leader.faults.append(outage)
        rack.sync()
        rack.run(rollout, until=lambda: rollout.state == "paused", steps=2)

    cut_marathon_off()
    assert "Marathon" in rollout.waiting_for
    assert rack.drained() == []
    rack.marathon.leader.faults.clear()
    rack.run(rollout, until=lambda: states(rollout)["a1"] == "done")

    cut_marathon_off()
    rack.run(rollout, seconds=100)
    with pytest.raises(Conflict, match="out of date"):
        actions.resume(SYSTEM, rollout)
    rack.marathon.leader.faults.clear()
    rack.sync()
    rack.step()
    rollout.refresh_from_db()
    assert rollout.state == "paused"
    assert rollout.waiting_for.startswith("What paused it is over")
    assert rack.drained() == ["a1"]

    actions.resume(SYSTEM, rollout)
    assert rack.run(rollout, until=lambda: rollout.finished).state == "succeeded"


@pytest.mark.parametrize("stop", [actions.pause, actions.cancel])
def test_stopping_it_during_a_drain_puts_the_node_back_without_its_reboot(rack, stop):
    rack.run_app("web", 6)
    rack.mesos.hold_drains = True
    rollout = rack.start("reboot")
    rack.run(rollout, until=rack.out)

    stop(SYSTEM, rollout)
    rack.step()
    rack.mesos.finish_drain(rack.agents["a1"])
    for _ in range(4):
        rack.step()

    rollout.refresh_from_db()
    assert rollout.state == ("paused" if stop is actions.pause else "cancelled")
    assert rack.out() == []
    assert rack.drained() == ["a1"]
    assert rack.servers["a1"].boots == 0
    assert set(states(rollout).values()) == {"waiting"}
    assert rollout.operation.state != "needs_attention"


@pytest.mark.long
def test_resolving_its_operation_ends_it_and_names_the_node_left_drained(rack):
    rack.power.never_boots.add(rack.servers["a1"].id)
    rollout = rack.run(rack.start("reboot", ["a1", "a2"]), seconds=120)

    lifecycle.resolve(SYSTEM, rollout.operation, "Taking over.")

    rollout.refresh_from_db()
    assert (rollout.state, states(rollout)) == ("cancelled", {"a1": "failed", "a2": "waiting"})
    assert "Still out of service: a1." in rollout.operation.result
    assert not lifecycle.unfinished().exists()


@pytest.mark.long
def test_a_node_that_was_out_of_service_before_stays_so(rack):
    rack.mesos.deactivate(rack.agents["a1"])  # since the last sync

    rollout = rack.run(rack.start("reboot", ["a1", "a2"]))

    assert rollout.state == "succeeded"
    assert rack.out() == ["a1"]
    assert "out of service before" in member(rollout, "a1").operation.result


def test_a_node_that_somebody_reactivates_meanwhile_is_not_rebooted(rack):
    rack.simulated.http.faults.append(Fault("POST .*/action", lose_request=True, times=1))
    rollout = rack.start("reboot", ["a1"])
    rack.run(rollout, until=rack.out)

    rack.mesos.reactivate(rack.agents["a1"])
    rack.run(rollout, seconds=60)

    assert rack.servers["a1"].boots == 0
    assert rollout.state == "paused"


def test_lost_replies_repeat_nothing(rack):
    answer = rack.mesos.leader._answer

    def hang_up_on_changes(request):
        reply = answer(request)
        if b"_AGENT" in request.body:
            raise ConnectionResetError
        return reply

    rack.mesos.leader._answer = hang_up_on_changes
    rack.simulated.http.faults.append(Fault("POST .*/action", lose_reply=True))

    rollout = rack.run(rack.start("reboot", ["a1", "b1"]))

    assert rollout.state == "succeeded"
    assert rack.drained() == rack.mesos_calls("REACTIVATE_AGENT") == ["a1", "b1"]
    assert [rack.servers[name].boots for name in ("a1", "b1")] == [1, 1]


def test_a_node_leaves_its_balancer_before_its_drain_and_is_back_before_the_next_leaves(rack):
    remote = Balancing(rack.simulated).add_balancer("front", [])
    setup.bind({"cluster": rack.cluster, "balancer_id": str(remote.id), "port": 80}, SYSTEM)
    while len(remote.endpoints) < 6:
        rack.step()
    rollout, seen, drain = rack.start(names=["a1", "a2"]), [], rack.mesos.drain
    drained_while_member = []

    def watched_drain(agent, **options):
        drained_while_member.append((agent.address, 80) in remote.endpoints)
        drain(agent, **options)

    def has_ended():
        seen.append(len(remote.endpoints))
        return rollout.finished

    rack.mesos.drain = watched_drain
    rack.run(rollout, until=has_ended)

    assert rollout.state == "succeeded"
    assert rack.drained() == ["a1", "a2"]
    assert drained_while_member == [False, False]
    assert (min(seen), seen[-1]) == (5, 6)


def test_asking_twice_gives_one_rollout_and_what_cannot_work_is_refused(rack):
    rollout = rack.start(names=["a1", "a2"])
    assert rack.start(names=["a2", "a1"]) == rollout

    rack.mesos.make_unreachable(rack.agents["b1"])
    rack.sync()
    for options, refusal in (
        ({"names": ["b1", "b2"]}, "Mesos has no contact with b1"),
        ({"action": "hook", "names": ["b2"]}, "has no hook"),
        ({"action": "patch"}, "no such action"),
        ({"at_once": 0}, "From 1 to 50"),
    ):
        with pytest.raises(Refused, match=refusal):
            rack.start(**options)
    viewer = Actor("bo", "api", (Grant("viewer"),))
    for act in (actions.pause, actions.resume, actions.cancel):
        with pytest.raises(Forbidden):
            act(viewer, rollout)
    assert Operation.objects.count() == 1

    lifecycle.cancel(SYSTEM, rollout.operation)
    rollout.refresh_from_db()
    assert rollout.state == "cancelled"


@pytest.mark.parametrize("way", ["expiry", "removal"])
@pytest.mark.long
def test_an_ended_rollout_goes_with_its_history_or_its_cluster(rack, settings, way):
    rollout = rack.run(rack.start(names=["a1"], accepted=[rack.run_app("web", 2)]))

    if way == "expiry":
        rack.clock.pass_seconds(settings.GONE_RETENTION.total_seconds() + 60)
        expire_all()
    else:
        remove_source(rack.cluster, rack.cluster.name, SYSTEM)

    assert not RolloutNode.objects.exists()
    assert Event.objects.filter(kind="rollouts", object_id=rollout.pk, type=Event.Type.DELETED).exists()


@pytest.mark.long
def test_nodes_beyond_the_first_few_begin_when_those_cannot(rack, monkeypatch):
    monkeypatch.setattr(admission, "_FIRST_FEW", 1)
    rack.run_app("db", 1, constraints=[["hostname", "CLUSTER", "a1"]])
    rack.run_app("web", 6, labels={"moorage.minimum": "1"})
    rack.mesos.hold_drains = True

    rollout = rack.start(at_once=5)
    rack.run(rollout, until=rack.out)

    assert rack.out() == ["a2", "a3"]
    assert "below its minimum" in member(rollout, "a1").note
