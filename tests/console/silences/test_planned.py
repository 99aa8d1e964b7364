"""What drains, rollouts, stops and reboots send to a channel that takes everything, as the simulators play them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.balancers import setup
from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.maintenance import actions as maintenance
from console.maintenance import server_actions
from console.models.balancers import Balancer
from console.models.clouds import Server
from console.models.findings import Finding
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.refresh.runner import sync_now
from console.rollouts import actions, hooks
from providers.simulator.cloud.balancers import Balancing
from tests.fixtures.webhook import Webhook

slow, long = pytest.mark.slow, pytest.mark.long


@pytest.fixture
def rack(rack, pager, settings):
    """With no grace, so that every instance that is missing for a moment is a finding."""
    settings.APP_GRACE *= 0
    changes.update(rack.cluster, domain="apps.test")
    step = rack.step

    def step_and_tell(seconds=20):
        step(seconds)
        # Mesos lists a drained agent as before, until it gives up on it.
        for agent in rack.power.away:
            if agent.deactivated and agent.presence == "disconnected":
                rack.mesos.make_unreachable(agent)
        if rack.simulated.volumes:
            sync_now(rack.cloud)
        rack.sync()
        pager.look()

    rack.step = step_and_tell
    return rack


def run_db(rack):
    """One routed instance, which can run only on a1."""
    return rack.run_app("db", 1, constraints=[["hostname", "CLUSTER", "a1"]], labels={"traefik.enable": "true"})


def planned():
    return {f"{each.kind} {each.subject}" for each in Finding.objects.exclude(planned_by=None)}


def finish(rack, operation, then=1):
    for _ in range(20):
        rack.step()
        operation.refresh_from_db()
        if operation.finished:
            break
    assert operation.state == "succeeded", operation.latest
    for _ in range(then):
        rack.step()


def drain(rack, name, **options):
    finish(rack, maintenance.start(SYSTEM, "drain", rack.nodes(name), reason="New fan.", **options)[0])


def power(rack, action, name, **options):
    finish(rack, server_actions.ask(SYSTEM, action, Server.objects.get(name=name), **options), then=0)


def patch_by_hook(rack, hook):
    """Returns what plays a hook that switches each host off for a while, and says when it is done."""
    hooks.set_hook(SYSTEM, rack.cluster, hook.url, console="https://moorage.example/")
    calls = {}

    def play(rollout):
        for member in rollout.members.filter(state="working"):
            if any(step.key == "hook" and step.state == "running" for step in member.operation.steps):
                calls[member.name] = turns = calls.get(member.name, 0) + 1
                rack.servers[member.name].status = "SHUTOFF" if turns < 3 else "ACTIVE"
                if turns == 3:
                    hooks.say_done(SYSTEM, member.operation)

    return play


@pytest.mark.parametrize(
    "action", [pytest.param(each, marks=slow if each == "reboot" else long) for each in Rollout.Action.values]
)
def test_a_clean_rollout_sends_nothing(rack, pager, action):
    rack.simulated.add_volume("logs", attached_to=rack.servers["a1"])
    rack.run_app("web", 6, labels={"traefik.enable": "true"})
    database, rack.power.boot_ticks = run_db(rack), 2
    with Webhook() as hook:
        play = patch_by_hook(rack, hook)
        sync_now(rack.cloud)
        pager.listen()
        rollout = rack.start(action, ["a1", "b1"], accepted=[database])
        rack.run(rollout, until=lambda: play(rollout) or rollout.finished)
    for seconds in (1, 20, 5 * 3600):
        rack.step(seconds)

    assert rollout.operation.result.endswith("2 of 2 nodes.")
    assert (pager.ever_loud, pager.heard()) == (set(), "")
    expected = {"app_degraded web", "app_down db", "route_down db"}
    expected |= {"node_not_ready a1", "node_not_ready b1"} if action != "drain" else set()
    expected |= {"volume_stranded logs"} if action == "hook" else set()
    assert planned() >= expected


@long
def test_a_rollout_that_is_cancelled_half_way_sends_nothing(rack, pager):
    rack.run_app("web", 6)
    pager.listen()
    rollout = rack.start("reboot", ["a1", "a2"])
    rack.run(rollout, until=lambda: any(step.key.startswith("drain") for step in Operation.objects.last().steps))
    actions.cancel(SYSTEM, rollout)
    rack.run(rollout)
    rack.step()
    assert (rollout.state, rack.out(), pager.ever_loud, pager.heard()) == ("cancelled", [], set(), "")


@slow
def test_a_host_that_does_not_come_back_from_its_reboot_is_sent(rack, pager, viewer):
    rack.run_app("web", 6)
    rack.power.never_boots.add(rack.servers["a1"].id)
    pager.listen()
    rollout = rack.start("reboot", ["a1"])
    rack.run(rollout, until=lambda: "node_not_ready a1" in planned())
    rack.step(600)
    assert pager.heard() == ""
    assert "This is planned, so no channel is told" in viewer.get(rack.nodes("a1")[0].get_absolute_url()).text

    rack.run(rollout, seconds=200)

    assert "a1" in pager.heard()
    assert pager.ever_loud >= {"node_not_ready a1", "app_degraded web"}


@long
def test_another_host_that_dies_in_a_rollout_is_sent_with_the_app_that_it_takes_below_its_minimum(rack, pager):
    rack.run_app("web", 6)
    rack.power.boot_ticks = 9
    pager.listen()
    rack.run(rack.start("reboot", ["a1"]), until=lambda: planned() >= {"node_not_ready a1", "app_degraded web"})

    rack.mesos.make_unreachable(rack.agents["b3"])
    rack.step()

    assert pager.ever_loud == {"node_not_ready b3", "app_degraded web"}
    assert "Node not ready: b3" in pager.heard()


@long
def test_a_host_that_dies_while_it_is_only_drained_is_sent(rack, pager):
    pager.listen()
    drain(rack, "a1")
    rack.mesos.make_unreachable(rack.agents["a1"])
    rack.step()
    assert pager.ever_loud == {"node_not_ready a1"}


@long
def test_a_drain_is_silent_until_its_app_stays_short_and_its_node_is_forgotten(rack, pager):
    rack.run_app("web", 6)
    pager.listen()
    drain(rack, "a1", protect_apps=True)
    assert (planned(), pager.heard()) == ({"node_left_drained a1", "app_degraded web"}, "")

    rack.step(12 * 60)
    assert pager.ever_loud == {"app_degraded web"}
    assert "App is degraded: web" in pager.heard()

    rack.step(4 * 3600)
    assert "Node left drained: a1" in pager.heard()


@slow
@pytest.mark.parametrize("is_accepted", [True, False])
def test_an_app_that_a_drain_takes_down_is_sent_unless_that_was_accepted(rack, pager, is_accepted):
    database = run_db(rack)
    pager.listen()
    drain(rack, "a1", protect_apps=is_accepted, accepted=[database] * is_accepted)
    assert pager.ever_loud == (set() if is_accepted else {"app_down db", "route_down db"})
    assert ("db" in pager.heard()) != is_accepted


@long
def test_what_goes_wrong_just_after_a_rollout_is_sent_at_once(rack, pager):
    database = run_db(rack)
    pager.listen()
    rack.run(rack.start("reboot", ["a1"], accepted=[database]))
    rack.step(1)
    rack.mesos.make_unreachable(rack.agents["a1"])
    rack.step(1)
    assert pager.ever_loud == {"node_not_ready a1", "app_down db", "route_down db"}


@slow
def test_a_node_that_was_drained_outside_is_sent(rack, pager):
    pager.listen()
    rack.mesos.drain(rack.agents["a1"])
    rack.step()
    assert "Node left drained: a1" in pager.heard()


@long
def test_a_server_that_a_person_stops_and_starts_sends_nothing(rack, pager):
    rack.simulated.add_volume("logs", attached_to=rack.servers["a1"])
    rack.run_app("web", 3)
    sync_now(rack.cloud)
    pager.listen()
    power(rack, "stop", "a1")
    rack.step()
    rack.mesos.make_unreachable(rack.agents["a1"])
    rack.step(75)
    rack.step(3 * 3600)
    power(rack, "start", "a1")
    for seconds in (20, 20, 5 * 3600):
        rack.step(seconds)
    assert planned() >= {"node_not_ready a1", "volume_stranded logs"}
    assert (pager.ever_loud, pager.heard()) == (set(), "")


@long
@pytest.mark.parametrize(("action", "minutes"), [("stop", 240), ("reboot", 15)])
def test_a_server_that_stays_away_is_sent_in_the_end(rack, pager, action, minutes):
    rack.power.never_boots.add(rack.servers["a1"].id)
    pager.listen()
    power(rack, action, "a1")
    rack.step()
    rack.step((minutes - 2) * 60)
    assert (planned(), pager.heard()) == ({"node_not_ready a1"}, "")
    rack.step(120)
    assert "Node not ready: a1" in pager.heard()


@long
def test_a_reboot_explains_one_outage(rack, pager):
    rack.power.boot_ticks = 3
    pager.listen()
    power(rack, "reboot", "a1")
    for _ in range(4):
        rack.step(5)
    assert (planned(), pager.ever_loud, rack.nodes("a1")[0].ready) == ({"node_not_ready a1"}, set(), "true")
    rack.mesos.disconnect(rack.agents["a1"])
    rack.step(5)
    assert pager.ever_loud == {"node_not_ready a1"}


@long
def test_rebooting_a_dead_host_silences_nothing(rack, pager, settings):
    rack.run_app("web", 6)
    rack.power.never_boots.add(rack.servers["a1"].id)
    settings.APP_GRACE = timedelta(seconds=100)
    pager.listen()
    rack.mesos.make_unreachable(rack.agents["a1"])
    rack.step(1)
    power(rack, "reboot", "a1")
    rack.step(100)
    assert (planned(), pager.ever_loud) == (set(), {"node_not_ready a1", "app_degraded web"})


@long
def test_instances_that_a_drain_crowds_together_are_sent_only_if_they_stay_so(rack, pager):
    rack.run_app("web", 2, constraints=[["hostname", "LIKE", "a1|b1"]])
    assert rack.hosts_of("web") == ["a1", "b1"]
    pager.listen()
    drain(rack, "a1", protect_apps=True)
    assert ("quorum_at_risk web" in planned(), pager.ever_loud) == (True, set())
    rack.step(12 * 60)
    assert pager.ever_loud == {"quorum_at_risk web"}


@long
def test_a_balancer_that_is_slow_to_follow_a_drain_is_silent_until_it_fails(rack, pager):
    remote = Balancing(rack.simulated).add_balancer("front", [])
    setup.bind({"cluster": rack.cluster, "balancer_id": str(remote.id), "port": 80}, SYSTEM)
    pager.listen()
    drain(rack, "a1")
    for state in ("changing", "failing"):
        changes.update(Balancer.objects.get(), state=state, out_of_step_since=timezone.now() - timedelta(minutes=3))
        refresh_findings(rack.cluster)
        assert Finding.objects.get(kind="balancer_out_of_step").is_silent == (state == "changing")
