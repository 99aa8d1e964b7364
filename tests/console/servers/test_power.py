"""Starting, stopping and rebooting a server that is no node, against the simulated cloud."""

import pytest

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.maintenance.server_actions import ask
from console.models.operations import Operation
from console.operations import engine, lifecycle
from console.volumes import volume_actions
from providers.simulator.server import Fault, Reply

pytestmark = pytest.mark.slow

ACTION = "POST .*/action"


def test_each_is_confirmed_by_the_cloud_in_both_dialects(either_site, clock):
    site = either_site
    for action, hard, status, boots in [
        ("stop", False, "SHUTOFF", 0),
        ("stop", False, "SHUTOFF", 0),
        ("start", False, "ACTIVE", 1),
        ("start", False, "ACTIVE", 1),
        ("reboot", False, "ACTIVE", 2),
        ("reboot", True, "ACTIVE", 3),
    ]:
        assert clock.run(ask(SYSTEM, action, site["a"], hard=hard)).state == "succeeded"
        assert (site["a"].status, site.a.boots) == (status, boots)
    assert site.sent() == ["stop", "start", "reboot", "reboot"]
    bodies = [each.json() for each in site.simulated.http.requests if each.path.endswith("/action")]
    assert bodies[2:] == [{"reboot": {"type": "SOFT"}}, {"reboot": {"type": "HARD"}}]


@pytest.mark.parametrize("trouble", ["lose_reply", "lose_request"])
@pytest.mark.parametrize("action", ["start", "stop", "reboot"])
def test_whichever_half_is_lost_it_happens_once(site, clock, action, trouble):
    clock.run(ask(SYSTEM, "stop" if action == "start" else "reboot", site["a"]))
    site.simulated.log.clear()
    site.simulated.http.faults.append(Fault(ACTION, times=1, **{trouble: True}))
    assert (clock.run(ask(SYSTEM, action, site["a"])).state, site.sent()) == ("succeeded", [action])


def test_a_worker_killed_during_the_request_is_followed_by_no_second_reboot(site, clock):
    operation = ask(SYSTEM, "reboot", site["a"])
    site.simulated.http.faults.append(Fault(ACTION, lose_reply=True, times=1))
    clock.turn()
    operation.refresh_from_db()
    # All that a killed worker leaves is the intent.
    intent = [{key: value for key, value in operation.progress[0].items() if not key.startswith("reply")}]
    Operation.objects.update(progress=intent)
    assert (clock.run(operation).state, site.a.boots) == ("succeeded", 1)
    assert operation.request_id == site.a.actions[-1].request_id


@pytest.mark.parametrize("trouble", ["lose_reply", "lose_request"])
def test_with_no_action_log_a_reboot_that_nobody_saw_is_left_to_a_person(site, clock, trouble):
    faults = [Fault("GET .*/os-instance-actions", reply=Reply(403)), Fault(ACTION, times=1, **{trouble: True})]
    site.simulated.http.faults += faults
    operation = clock.run(ask(SYSTEM, "reboot", site["a"]))
    assert (operation.state, site.a.boots) == ("needs_attention", int(trouble == "lose_reply"))
    assert "does not risk a second reboot" in operation.advice


def test_a_202_that_nova_never_logged_is_no_reboot(site, clock):
    site.simulated.http.faults.append(Fault(ACTION, reply=Reply(202), times=1))
    assert (clock.run(ask(SYSTEM, "reboot", site["a"])).state, site.sent()) == ("needs_attention", [])


@pytest.mark.parametrize("action", ["start", "stop", "reboot"])
def test_a_change_that_fails_is_no_success(either_site, clock, action):
    either_site.a.status = "SHUTOFF" if action == "start" else "ACTIVE"
    either_site.sync()
    either_site.simulated.misbehave(action)
    assert (clock.run(ask(SYSTEM, action, either_site["a"])).state, either_site.sent()) == ("failed", [action])


def test_a_hard_reboot_cures_a_soft_one_that_hangs(site, clock):
    site.simulated.misbehave("reboot", "stick")
    stuck = clock.run(ask(SYSTEM, "reboot", site["a"]))
    assert (stuck.state, "nova-compute" in stuck.advice) == ("needs_attention", True)
    lifecycle.resolve(SYSTEM, stuck, "It hangs.")
    assert (clock.run(ask(SYSTEM, "reboot", site["a"], hard=True)).state, site.a.boots) == ("succeeded", 1)


@pytest.mark.parametrize("status", ["PAUSED", "SUSPENDED"])
def test_a_server_that_is_only_asleep_is_not_stopped(site, clock, status):
    operation = ask(SYSTEM, "stop", site["a"])
    site.a.status = status
    assert "may write again" in clock.run(operation).error
    with pytest.raises(Conflict, match="It is not off"):
        ask(SYSTEM, "stop", site["a"])
    assert (site.sent(), Operation.objects.count()) == ([], 1)


def test_a_server_that_was_stopped_meanwhile_is_not_started_by_a_hard_reboot(site, clock):
    operation = ask(SYSTEM, "reboot", site["a"], hard=True)
    site.a.status = "SHUTOFF"
    assert (clock.run(operation).error, site.sent()) == ("The server is stopped. Start it instead.", [])


def test_it_has_the_server_to_itself_and_a_repeat_joins_it(site):
    operation = ask(SYSTEM, "reboot", site["a"], key="once")
    assert ask(SYSTEM, "reboot", site["a"]) == operation
    with pytest.raises(Conflict, match="held by operation"):
        volume_actions.attach(SYSTEM, site["free"], site["a"])
    with pytest.raises(Conflict, match="held by operation"):
        ask(SYSTEM, "stop", site["a"])
    engine.advance(operation.pk)
    assert (ask(SYSTEM, "reboot", site["a"], key="once").state, site.a.boots) == ("succeeded", 1)
