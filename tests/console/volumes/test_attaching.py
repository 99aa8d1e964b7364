"""Attach, detach and move, against the simulated cloud."""

import math

import pytest

from console.errors import Refused
from console.models.history import AuditEntry
from console.rights import Actor
from console.volumes import volume_actions
from providers.simulator.server import Fault, json_reply

ME = Actor("sam", "page")


def test_an_attach_succeeds_only_when_the_cloud_shows_it(either_site, clock):
    site = either_site
    site.simulated.step_seconds = math.inf
    operation = volume_actions.attach(ME, site["free"], site["b"])
    for status in ("reserved", "attaching"):
        assert clock.run(operation, turns=2).state == "running"
        assert site["free"].status == status
        site.simulated.step()
    assert (clock.run(operation).state, operation.device) == ("succeeded", site.free.attachments[site.b.id])
    assert site["free"].attachments.get().server == site["b"]
    assert site.sent() == ["attach"]
    assert AuditEntry.objects.filter(actor="sam", action="attach", name="free").count() == 1


def test_a_move_detaches_before_it_attaches(either_site, clock):
    site = either_site
    assert clock.run(volume_actions.move(ME, site["held"], site["b"])).state == "succeeded"
    assert list(site.held.attachments) == [site.b.id]
    assert [(entry.step, entry.stage) for entry in site.simulated.log] == [
        ("detach", "accepted"),
        ("detach", "done"),
        ("attach", "accepted"),
        ("attach", "done"),
    ]


def test_what_is_already_so_succeeds_without_a_request(site, clock):
    for start in (
        lambda: volume_actions.attach(ME, site["held"], site["a"]),
        lambda: volume_actions.move(ME, site["held"], site["a"]),
        lambda: volume_actions.detach(ME, site["free"]),
        lambda: volume_actions.detach(ME, site["free"], site["a"]),
    ):
        assert clock.run(start()).state == "succeeded"
    assert site.sent() == []


def test_the_live_holder_counts_and_is_named(site, clock):
    site.simulated.disconnect(site.held, site.a)
    site.simulated.connect(site.held, site.c)
    for start in (
        lambda: volume_actions.attach(ME, site["held"], site["b"]),
        lambda: volume_actions.detach(ME, site["held"], site["a"]),
        lambda: volume_actions.move(ME, site["held"], site["b"], site["a"]),
    ):
        operation = clock.run(start())
        assert (operation.state, "attached to c" in operation.error) == ("failed", True)
    assert site.sent() == []


@pytest.mark.parametrize("step", ["attach", "detach"])
def test_a_silent_failure_is_a_failure_with_its_request_id(either_site, clock, step):
    site = either_site
    site.simulated.misbehave(step)
    operation = (
        volume_actions.attach(ME, site["free"], site["b"])
        if step == "attach"
        else volume_actions.detach(ME, site["held"])
    )
    assert clock.run(operation).state == "failed"
    assert site.simulated.log[0].request_id in operation.error
    assert (f"compute_{step}_volume failed" in operation.error) == (site.simulated.dialect == "openstack")
    assert site.sent() == [step]


def test_a_move_whose_attach_fails_puts_the_volume_back(either_site, clock):
    site = either_site
    site.simulated.misbehave("attach", target=site.b)
    operation = clock.run(volume_actions.move(ME, site["held"], site["b"], site["a"]))
    assert (operation.state, "was put back" in operation.error) == ("failed", True)
    assert list(site.held.attachments) == [site.a.id]


def test_a_move_says_so_when_it_cannot_put_the_volume_back(site, clock):
    site.simulated.misbehave("attach", times=2)
    operation = clock.run(volume_actions.move(ME, site["held"], site["b"]))
    assert (operation.state, "could not be put back on a" in operation.error) == ("failed", True)
    assert site["held"].status == "available"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda site: setattr(site.b, "locked", True), "b is locked"),
        (lambda site: setattr(site.b, "status", "SUSPENDED"), "b is SUSPENDED"),
        (lambda site: setattr(site.b, "zone", "far"), "in zone far"),
        (lambda site: site.simulated.remove_server(site.b), "no longer exists"),
        (lambda site: [site.simulated.add_volume(None, attached_to=site.b) for _ in range(25)], "25 volumes"),
    ],
)
def test_a_move_leaves_the_volume_alone_if_the_target_cannot_take_it(site, clock, spoil, words):
    operation = volume_actions.move(ME, site["held"], site["b"], site["a"])
    spoil(site)
    assert (clock.run(operation).state, words in operation.error) == ("failed", True)
    assert site.sent() == []


def test_a_root_volume_is_refused_whether_or_not_the_mirror_knows(site, clock):
    site.simulated.connect(site.free, site.c, root=True)
    assert "root disk of c" in clock.run(volume_actions.detach(ME, site["free"])).error
    with pytest.raises(Refused, match="root disk of c"):
        volume_actions.move(ME, site["free"], site["b"])
    assert site.sent() == []


def test_a_multiattach_volume_needs_its_server_named_and_keeps_the_others(site, clock):
    shared = site.simulated.add_volume("shared", attached_to=site.a, multiattach=True)
    site.sync()
    assert clock.run(volume_actions.attach(ME, site["shared"], site["b"])).state == "succeeded"
    with pytest.raises(Refused, match="name the server"):
        volume_actions.detach(ME, site["shared"])
    assert clock.run(volume_actions.move(ME, site["shared"], site["c"], site["a"])).state == "succeeded"
    assert set(shared.attachments) == {site.b.id, site.c.id}


def test_a_lost_reply_is_settled_by_looking(either_site, clock):
    site = either_site
    site.simulated.http.faults.append(Fault("(POST|DELETE) /compute", lose_reply=True))
    assert clock.run(volume_actions.move(ME, site["held"], site["b"])).state == "succeeded"
    assert site.sent() == ["detach", "attach"]


def test_a_lost_request_is_sent_again_only_after_it_has_had_time_to_arrive(site, clock):
    site.simulated.http.faults.append(Fault("POST /compute", lose_request=True, times=1))
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]), turns=6)
    assert (operation.state, site.sent()) == ("running", [])
    assert (clock.run(operation).state, site.sent()) == ("succeeded", ["attach"])


def test_requests_that_never_arrive_end_in_failure(site, clock):
    site.simulated.http.faults.append(Fault("POST /compute", reply=json_reply({}, 503)))
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]))
    assert (operation.state, "3 requests left no trace" in operation.error) == ("failed", True)


def test_a_failure_whose_reply_was_lost_is_found_in_novas_log(site, clock):
    site.simulated.http.faults.append(Fault("POST /compute", lose_reply=True))
    site.simulated.misbehave("attach")
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]))
    assert (operation.state, site.sent()) == ("failed", ["attach"])
    assert site.simulated.log[0].request_id in operation.error


def test_a_rate_limit_is_waited_out_and_the_operation_stays_cancellable(either_site, clock):
    site = either_site
    site.simulated.rate_limit("POST /compute", calls=0, seconds=200)
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]), turns=1)
    assert operation.cancellable
    assert 190 < (operation.next_step_at - operation.created_at).total_seconds() < 215
    site.simulated.lift_rate_limits()
    assert clock.run(operation).state == "succeeded"


@pytest.mark.slow
def test_a_detach_of_a_reserved_volume_does_not_report_success(site, clock):
    site.free.status, site.b.devices[site.free.id] = "reserved", "/dev/sdb"
    operation = clock.run(volume_actions.detach(ME, site["free"]))
    assert (operation.state, "reserved" in operation.error) == ("failed", True)


@pytest.mark.slow
def test_an_attachment_that_only_cinder_knows_is_no_success(site, clock):
    del site.a.devices[site.held.id]
    operation = clock.run(volume_actions.attach(ME, site["held"], site["a"]))
    assert (operation.state, "Nova has no such attachment" in operation.error) == ("failed", True)


def test_an_attach_waits_for_a_volume_that_is_still_being_created(site, clock):
    site.free.status = "creating"
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]), turns=2)
    site.free.status = "available"
    assert (clock.run(operation).state, site.sent()) == ("succeeded", ["attach"])


@pytest.mark.slow
def test_a_down_cell_changes_nothing_and_loses_no_result(site, clock):
    site.simulated.cell_down = True
    refused = clock.run(volume_actions.detach(ME, site["held"], site["a"]))
    assert (refused.state, "cell" in refused.error, site.sent()) == ("failed", True, [])

    site.simulated.cell_down = False
    operation = clock.run(volume_actions.detach(ME, site["held"], site["a"]), turns=1)
    site.simulated.cell_down = True
    assert (clock.run(operation).state, operation.views) == ("needs_attention", {})
    site.simulated.cell_down = False
    assert clock.run(operation).state == "succeeded"


@pytest.mark.slow
def test_a_move_stuck_on_a_dead_compute_needs_attention_and_finishes_when_it_returns(site, clock):
    site.simulated.stop_compute(site.a)
    operation = clock.run(volume_actions.move(ME, site["held"], site["b"], site["a"]))
    assert (operation.state, operation.views["status"]) == ("needs_attention", "detaching")
    assert operation.views["servers"][0]["nova_device"] == "/dev/sdb"
    assert "nova-compute" in operation.advice
    with pytest.raises(Refused, match="needs attention"):
        volume_actions.attach(ME, site["held"], site["c"])
    site.simulated.start_compute()
    assert (clock.run(operation).state, operation.error) == ("succeeded", "")
    assert (list(site.held.attachments), site.sent()) == ([site.b.id], ["detach", "attach"])


@pytest.mark.slow
def test_an_attach_that_hung_is_not_repeated_and_its_leftover_is_diagnosed(site, clock):
    site.simulated.stop_compute(site.b)
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]))
    assert (operation.state, "hung" in operation.error) == ("needs_attention", True)
    site.simulated.start_compute()
    assert "Nova lists the volume on b, but Cinder says available" in clock.run(operation).error
    assert (operation.state, site.sent()) == ("needs_attention", ["attach"])
