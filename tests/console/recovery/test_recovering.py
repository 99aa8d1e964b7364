"""A recovery, from its request to its end, against the simulated Mesos, Marathon and cloud."""

import contextlib
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from console.errors import Conflict, Refused
from console.history import changes
from console.history.audit import SYSTEM
from console.maintenance import node_actions
from console.models.findings import Finding
from console.models.history import AuditEntry
from console.models.operations import Claim, Operation
from console.operations import lifecycle
from console.recovery import actions
from console.recovery.downtime import outages
from console.recovery.fencing import awaits_attestation
from console.recovery.plan import plan
from console.refresh.runner import sync_now
from console.volumes import volume_actions
from providers.simulator.server import Fault, Reply

slow, long = pytest.mark.slow, pytest.mark.long
STOP, DETACH = "POST .*/servers/.*/action", "DELETE .*/os-volume_attachments/"


def finished_in_order(outage):
    return [entry.step for entry in outage.cloud.log if entry.stage == "done"]


def test_the_server_is_stopped_before_the_volume_leaves_and_the_database_comes_back(outage):
    outage.kill()
    assert outage.app("db").available == 0
    operation = outage.recover(reason="It hangs.")
    assert outage.recover() == operation
    with pytest.raises(Conflict, match="already, with other choices"):
        outage.recover(snapshot=True)
    with pytest.raises(Conflict, match=f"held by operation {operation.pk}"):
        volume_actions.detach(SYSTEM, outage.site["db-data"])

    assert outage.run(operation).state == "succeeded", operation.latest
    assert finished_in_order(outage) == outage.site.sent() == ["stop", "detach"]
    assert outage.holders(outage.data) == [outage.db.tasks[0].agent.hostname] != ["a"]
    assert outage.holders(outage.site.held) == ["a"]
    assert outage.agents["a"].presence == "unreachable"
    assert operation.result == (
        "The cloud confirms that the server a is off. Released db-data, for rexray to attach. "
        "Left held attached. No app uses it. Available again: db and web, and 2 routes serve."
    )
    assert "Reset the launch delay of /db." in operation.steps[-2].note
    times = outages(operation)
    assert times[outage.app("db").pk].down > 0 == times[outage.app("web").pk].down
    outage.clock.pass_seconds(1000)
    assert outages(operation) == times
    assert not Claim.objects.exists()
    assert AuditEntry.objects.filter(action="recover", detail__contains="It hangs.").count() == 1


@pytest.mark.slow
def test_it_is_refused_for_a_live_node_and_while_moorage_cannot_tell(outage):
    outage.sync()
    with pytest.raises(Conflict, match="not dead"):
        outage.recover()
    outage.kill()
    for source, doubt, words in (
        (outage.cluster, {"last_error": "No leader."}, "data of main is stale.*No leader"),
        (outage.site.cloud, {"last_error": "Timed out."}, "is stale.*Timed out"),
        (outage.cluster, {"recovering": True}, "new leader"),
        (outage.cluster, {"brake_since": timezone.now()}, "brake of main is engaged"),
    ):
        before = {name: getattr(source, name) for name in doubt}
        changes.update(source, **doubt)
        with pytest.raises(Conflict, match=words):
            outage.recover()
        changes.update(source, **before)
    assert not Operation.objects.exists()
    other = volume_actions.detach(SYSTEM, outage.site["held"])
    assert f"a is held by operation {other.pk}" in plan(outage.node).obstacle


@slow
def test_the_plan_claims_no_contact_that_mesos_does_not_show_and_warns_of_a_lock(outage):
    outage.mesos.deactivate(outage.agents["a"])
    outage.mesos.disconnect(outage.agents["a"])
    outage.sync()
    assert "does not show whether it is in contact with an agent that is deactivated" in plan(outage.node).obstacle
    outage.site.a.status = "SHUTOFF"
    outage.sync()
    assert "is off, but Mesos still lists its agent" in plan(outage.node).obstacle
    outage.site.a.status, outage.site.a.locked = "ACTIVE", True
    outage.mesos.make_unreachable(outage.agents["a"])
    outage.sync()
    found = plan(outage.node)
    assert (found.obstacle, "a is locked, so Nova refuses to stop it" in found.warnings[0]) == ("", True)


@slow
def test_nobodys_word_is_asked_for_a_server_that_is_off_while_mesos_is_silent(outage):
    outage.kill()
    operation = outage.run(outage.recover(), until="stop")
    outage.mesos.leader.faults.append(Fault(".*", reply=Reply(503)))
    assert outage.clock.run(operation).state == "needs_attention"
    assert "Mesos could not be asked whether a has come back." in operation.error
    assert (outage.site.sent(), awaits_attestation(operation)) == (["stop"], False)


@slow
def test_the_failures_that_a_recovery_has_mended_are_no_crash_loop(outage):
    def is_looping():
        outage.sync()
        return Finding.objects.filter(kind="crash_loop", gone_at=None).exists()

    def fail_thrice():
        for _ in range(3):
            outage.mesos.end(outage.mesos.launch("db", outage.agents["b"]), "TASK_FAILED")

    outage.kill()
    fail_thrice()
    outage.site.a.status = "SHUTOFF"
    assert is_looping()
    outage.sync()  # the cloud's findings go by the nodes
    assert Finding.objects.get(kind="volume_stranded", message__startswith="db-data").action_url.endswith("/recover/")
    assert outage.run(outage.recover()).state == "succeeded"
    assert not is_looping()
    outage.clock.pass_seconds(130)  # a task that began without its volume may take two minutes to give up
    fail_thrice()
    assert is_looping()


@long
@pytest.mark.parametrize("trouble", ["failover", "silence", "stale"])
def test_it_looks_again_just_before_it_acts(outage, trouble):
    outage.kill()
    operation = outage.recover()
    if trouble == "failover":
        outage.mesos.fail_over()
        outage.mesos.load_registry()
    else:
        outage.mesos.leader.faults.append(Fault("/slaves" if trouble == "silence" else "/state", reply=Reply(503)))
    if trouble == "stale":
        assert sync_now(outage.cluster).error
    assert outage.clock.run(operation).state == "failed"
    assert outage.site.sent() == []


@pytest.mark.parametrize("how", ["reconnect", pytest.param("wipe", marks=slow)])
@pytest.mark.slow
def test_a_node_that_came_back_is_left_alone_though_no_sync_has_seen_it(outage, how):
    outage.kill()
    operation = outage.recover()
    getattr(outage.mesos, how)(outage.agents["a"])
    assert outage.clock.run(operation).state == "cancelled"
    assert "has come back" in operation.result
    assert ("new agent id" in operation.result) == (how == "wipe")
    assert outage.site.sent() == []


@slow
@pytest.mark.parametrize("after", ["stop", "fence", "free"])
def test_no_volume_leaves_a_server_that_somebody_has_started_again(outage, after):
    outage.kill()
    if after == "stop":  # it was off when the recovery was asked for
        outage.site.a.status = "SHUTOFF"
        outage.sync()
    operation = outage.recover(snapshot=after == "fence")
    if after != "stop":
        outage.run(operation, until="snapshot" if after == "fence" else "free")
    outage.site.a.status = "ACTIVE"
    outage.power.never_boots.add(outage.site.a.id)
    assert outage.run(operation).state == ("cancelled" if after == "stop" else "failed")
    assert "Somebody has started the server a" in operation.latest
    assert "detach" not in outage.site.sent()
    assert (outage.holders(outage.data), outage.site.a.status) == (["a"], "ACTIVE")


@long
@pytest.mark.parametrize("trouble", ["fail", "stick", "SUSPENDED"])
def test_a_stop_that_is_not_confirmed_needs_attention(outage, trouble):
    outage.kill()
    if trouble == "SUSPENDED":
        outage.site.a.status = trouble
    else:
        outage.cloud.misbehave("stop", trouble)
    operation = outage.recover()
    with pytest.raises(Conflict, match="does not wait for anyone's word"):
        actions.attest(SYSTEM, operation, "Too early.")
    assert outage.run(operation).state == "needs_attention"
    assert "attest" in operation.advice
    assert "detach" not in outage.site.sent()
    outage.site.a.status, outage.site.a.task_state = "SHUTOFF", None
    assert outage.run(operation).state == "succeeded", operation.latest


@slow
@pytest.mark.parametrize("comes_back", [False, True])
def test_a_persons_word_stands_in_for_the_clouds_until_the_host_shows_otherwise(outage, comes_back):
    outage.kill()
    outage.cloud.misbehave("stop")
    operation = outage.run(outage.recover())
    with pytest.raises(Refused, match="Say how you know"):
        actions.attest(SYSTEM, operation, " ")
    actions.attest(SYSTEM, operation, "Pulled its plug")
    assert AuditEntry.objects.filter(action="attest host is off", detail__contains="Pulled its plug").exists()
    outage.run(operation, until="free")
    if comes_back:  # after the recovery has asked for the detach, and before that has had its turn
        outage.marathon.hold_kills = True
        outage.mesos.reconnect(outage.agents["a"])
    outage.run(operation)
    assert "moorage attested that the host is off: Pulled its plug." in operation.result
    assert (operation.state, "detach" in outage.site.sent()) == (
        ("failed", False) if comes_back else ("succeeded", True)
    )


@long
def test_a_server_that_may_be_a_strangers_is_neither_stopped_nor_robbed(outage):
    node = outage.kill()
    changes.update(node, match_doubt="Its name is another's.")
    operation = outage.clock.run(outage.recover())
    assert operation.state == "needs_attention"
    assert "may not be the server a" in operation.error
    actions.attest(SYSTEM, operation, "It is off.")
    outage.clock.turn()
    assert outage.run(operation).state == "failed"
    assert "Left db-data attached. It is attached to a, which may not be this host." in operation.result
    assert "Not well again: db." in operation.error
    assert outage.site.sent() == []


@long
def test_a_node_with_no_server_waits_for_a_word_or_a_pin(outage):
    node_actions.pin_match(outage.kill(), None, SYSTEM)
    operation = outage.run(outage.recover())
    assert (operation.state, "has no server" in operation.error) == ("needs_attention", True)
    node_actions.pin_match(outage.node, outage.site["a"], SYSTEM)
    assert outage.run(operation).state == "cancelled"
    assert outage.site.sent() == []


@pytest.mark.slow
def test_the_plan_sends_each_volume_where_its_app_runs_or_may_run(outage):
    for name, constraint in (("wiki", ("hostname", "LIKE", "a|c")), ("pinned", ("hostname", "CLUSTER", "a"))):
        outage.cloud.add_volume(name, attached_to=outage.site.a)
        outage.add(name, labels={"moorage.volume": name}, constraints=[constraint])
    outage.cloud.add_volume("root", attached_to=outage.site.a, root=True)
    outage.sync()
    outage.mesos.disconnect(outage.agents["a"])
    outage.sync()

    def fates(moves=None):
        return {
            str(held.volume): (held.target_name or held.leaves, held.why) for held in plan(outage.node, moves).volumes
        }

    assert fates() == {
        "db-data": (True, "The driver rexray attaches it where its app starts."),
        "held": (False, "No app uses it."),
        "root": (False, "It is the root disk."),
        "wiki": ("c", "wiki may run there."),
        "pinned": (
            False,
            "No server that could take it is one where pinned may run. "
            "Its constraints (hostname:CLUSTER:a) allow no other active node.",
        ),
    }
    outage.kill()
    site = outage.site
    assert fates()["wiki"] == ("c", "wiki runs there now.")
    chosen = fates({site["held"]: site["b"], site["wiki"]: None})
    assert (chosen["held"][0], chosen["wiki"][0]) == ("b", False)
    for volume, target, words in (
        ("db-data", "b", "only released"),
        ("root", "b", "root disk"),
        ("free", "b", "not attached"),
        ("held", "a", "own server"),
    ):
        with pytest.raises(Refused, match=words):
            outage.recover(moves={site[volume]: site[target]})


@long
@pytest.mark.parametrize(
    ("target", "error"),
    [("c", ""), ("b", "wiki runs on c, but its volume wiki is on b."), (None, "not freed, and wiki needs it.")],
)
def test_an_app_is_well_only_with_the_volume_that_people_attach(outage, target, error):
    volume = outage.cloud.add_volume("wiki", attached_to=outage.site.a)
    outage.add("/wiki", labels={"moorage.volume": "wiki"}, constraints=[("hostname", "LIKE", "a|c")])
    outage.kill()
    moves = None if target == "c" else {outage.site["wiki"]: target and outage.site[target]}
    operation = outage.run(outage.recover(moves=moves))
    assert (operation.state, outage.holders(volume)) == ("failed" if error else "succeeded", [target or "a"])
    assert error in operation.error


@slow
@pytest.mark.parametrize("fails", [False, True])
def test_a_snapshot_comes_between_the_stop_and_the_release(outage, fails):
    outage.kill()
    if fails:
        outage.cloud.misbehave("snapshot")
    operation = outage.run(outage.recover(snapshot=True))
    assert outage.site.sent() == ["stop", "snapshot", "detach"][: 2 if fails else 3]
    assert operation.state == ("failed" if fails else "succeeded")
    assert ("no volume has left the server" in operation.error) == fails
    assert (f"Took 1 snapshot: db-data-before-recovery-{operation.pk}." in operation.result) != fails


@slow
@pytest.mark.parametrize("consent", [False, True])
def test_local_data_is_given_up_only_with_consent(outage, consent):
    outage.add("/index", persistent=1024)
    outage.add("/patient", replaces_unreachable=False)
    outage.kill()
    operation = outage.run(outage.recover(accept_data_loss=consent))
    assert (outage.agents["a"].presence == "gone", bool(outage.marathon.destroyed_volumes)) == (consent, consent)
    assert outage.app("db").available == 1
    if consent:
        assert operation.state == "succeeded", operation.latest
        assert "marked gone, which gave up 1 local volume" in operation.result
        assert AuditEntry.objects.filter(action="accept data loss").exists()
    else:
        assert "Not well again: index and patient." in operation.error
        assert "Its data is on the dead host's own disk." in operation.error


@long
@pytest.mark.parametrize("scheduler", ["marathon", "other"])
def test_the_agent_is_marked_gone_for_a_scheduler_that_holds_on(outage, scheduler):
    if scheduler == "marathon":
        outage.add("/patient", replaces_unreachable=False)
    else:
        outage.mesos.launch("patient", outage.agents["a"], framework="other")
    outage.kill()
    operation = outage.run(outage.recover(), until="well")
    assert outage.agents["a"].presence == "gone"
    assert ((timezone.now() - operation.created_at).total_seconds() > 90) == (scheduler == "other")
    if scheduler == "other":
        outage.mesos.launch("patient", outage.agents["b"], framework="other")
    assert outage.run(operation).state == "succeeded", operation.latest


@long
@pytest.mark.parametrize("why", ["nowhere", "no marathon"])
def test_nothing_is_given_up_where_that_would_not_help(outage, why):
    if why == "nowhere":
        outage.add("/index", persistent=1024, constraints=[("hostname", "CLUSTER", "a")])
    else:
        outage.add("/patient", replaces_unreachable=False)
    outage.kill()
    if why == "no marathon":
        outage.marathon.http.faults.append(Fault("", reply=Reply(503)))
    assert outage.run(outage.recover(accept_data_loss=True)).state == "failed"
    assert (outage.agents["a"].presence, outage.marathon.destroyed_volumes) == ("unreachable", [])


@pytest.mark.slow
def test_an_app_whose_loss_is_dated_back_to_the_last_good_poll_was_well(outage):
    """So it is when the event stream tells of the lost task before a poll tells of the agent."""
    node = outage.kill()
    changes.update(outage.app("db"), short_since=node.last_ready_at - timedelta(seconds=30))
    assert [(str(each.app), each.was_well) for each in plan(node).short] == [("db", True)]


@slow
def test_it_waits_neither_for_jobs_nor_for_what_was_unwell_before(outage):
    outage.mesos.end(outage.mesos.launch("report", outage.agents["b"], framework="cron", ports=0))
    outage.mesos.launch("first-run", outage.agents["a"], framework="cron", ports=0)
    outage.add("/sick", health_check=True, healthy=False)
    outage.kill()
    operation = outage.run(outage.recover())
    assert operation.state == "succeeded", operation.latest
    assert operation.result.endswith("being unwell before the node was lost: sick.")
    assert "first-run" not in operation.result


@long
def test_it_ends_by_saying_which_app_did_not_come_back(outage):
    outage.kill()
    outage.db.crash = "The database is corrupt."
    operation = outage.run(outage.recover())
    assert operation.state == "failed"
    assert "Not well again: db. db has 0 of 1 available." in operation.error
    assert "Released db-data" in operation.result
    assert not outages(operation)[outage.app("db").pk].is_over
    assert [write.method for write in outage.marathon.writes] == ["DELETE", "DELETE"]


@long
def test_a_failed_release_ends_it_without_a_long_wait(outage):
    outage.kill()
    outage.cloud.misbehave("detach")
    operation = outage.run(outage.recover())
    assert (operation.state, "db-data could not be released" in operation.result) == ("failed", True)
    assert (operation.finished_at - operation.created_at).total_seconds() < 300


@slow
def test_it_can_be_cancelled_until_it_acts(outage):
    outage.kill()
    lifecycle.cancel(SYSTEM, outage.recover())
    operation = outage.run(outage.recover(), until="stop")
    with pytest.raises(Conflict, match="already sent"):
        lifecycle.cancel(SYSTEM, operation)


@long
@pytest.mark.parametrize("loss", ["lose_reply", "lose_request"])
def test_it_survives_the_loss_of_each_request_or_reply(outage, loss):
    outage.add("/index", persistent=1024)
    outage.kill()
    faults = [Fault(match, times=1, **{loss: True}) for match in (STOP, DETACH, "DELETE .*/delay")]
    outage.cloud.http.faults += faults[:2]
    outage.marathon.http.faults += faults[2:]
    operation = outage.recover(accept_data_loss=True)
    # `run` ends in strides longer than the wait for apps, which would leave no turn to repeat the last request.
    for _ in range(60):
        if outage.turn(operation, after=15).finished:
            break
    assert operation.state == "succeeded", operation.latest
    assert outage.site.sent() == ["stop", "detach"]
    assert [fault.times for fault in faults] == [0, 0, 0]


class Killed(BaseException):
    pass


@slow
@pytest.mark.parametrize("fatal_write", [1, 2])
def test_it_survives_a_worker_that_is_killed_in_every_other_turn(outage, fatal_write):
    """A turn's first write records an intent, and its second what came of the request."""
    outage.add("/index", persistent=1024)
    outage.kill()
    operation, deaths = outage.recover(snapshot=True, accept_data_loss=True), 0

    def die(execute, sql, *rest):
        if sql.startswith('UPDATE "console_operation"') and '"progress"' in sql and not next(lives):
            raise Killed
        return execute(sql, *rest)

    while not operation.finished and deaths < 60:
        lives, deaths = iter(range(fatal_write - 1, -100, -1)), deaths + 1
        with contextlib.suppress(Killed), connection.execute_wrapper(die):
            outage.clock.turn()
        outage.turn(operation, after=deaths)
    assert operation.state == "succeeded", operation.latest
    assert outage.site.sent() == ["stop", "snapshot", "detach"]
    assert operation.children.count() == 2
