"""Double clicks, rivals, leases, cancelling, resolving, and a broker that loses messages."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction

from console.errors import Conflict, Refused
from console.findings.engine import refresh_findings
from console.models.findings import Finding
from console.models.history import AuditEntry, Event
from console.models.operations import Operation
from console.operations import claims, engine, lifecycle
from console.operations.timing import TIMING
from console.operations.turns import LeaseLost, Turn
from console.queue import broker
from console.rights import Actor
from console.volumes import procedures, volume_actions

ME, YOU = Actor("sam", "page"), Actor("kim", "api")


def test_a_double_click_makes_one_operation_even_after_the_first_has_ended(site, clock):
    first = volume_actions.attach(ME, site["free"], site["b"], key="form")
    assert volume_actions.attach(YOU, site["free"], site["b"]) == first
    clock.run(first)
    assert volume_actions.attach(ME, site["free"], site["b"], key="form") == first
    with pytest.raises(Conflict, match="already used for another request"):
        volume_actions.detach(ME, site["free"], key="form")
    assert (Operation.objects.count(), AuditEntry.objects.filter(action="attach").count()) == (1, 1)


def test_of_two_rivals_one_wins_and_the_database_agrees(site):
    winner = volume_actions.attach(ME, site["free"], site["b"])
    with pytest.raises(Conflict, match=f"held by operation {winner.pk} .*by sam"):
        volume_actions.attach(YOU, site["free"], site["c"])
    with pytest.raises(IntegrityError), transaction.atomic():
        claims.take(Operation.objects.create(kind="detach"), claims.exclusive(site["free"]))


def test_an_operation_is_cancellable_until_it_acts(site, clock):
    early = volume_actions.attach(ME, site["free"], site["b"])
    lifecycle.cancel(YOU, early)
    assert (early.state, engine.advance(early.pk), site.sent()) == ("cancelled", False, [])
    late = clock.run(volume_actions.attach(ME, site["free"], site["b"]), turns=1)
    with pytest.raises(Conflict, match="cannot be taken back"):
        lifecycle.cancel(YOU, late)


def leased(operation):
    """A driver that has the lease, and is yet to take its turn."""
    Operation.objects.filter(pk=operation.pk).update(lease_token="slow")
    return Turn(Operation.objects.get(pk=operation.pk), "slow")


def test_a_driver_in_mid_turn_sends_nothing_after_a_cancel(site):
    operation = volume_actions.attach(ME, site["free"], site["b"])
    turn = leased(operation)
    lifecycle.cancel(ME, operation)
    with pytest.raises(LeaseLost), turn.resources:
        procedures.attach(turn)
    assert site.sent() == []


def test_a_lease_keeps_other_drivers_out_until_it_expires(site, clock):
    operation = volume_actions.attach(ME, site["free"], site["b"])
    turn = leased(operation)
    Operation.objects.update(lease_until=operation.created_at + timedelta(seconds=TIMING.lease))
    assert not engine.advance(operation.pk)
    clock.pass_seconds(TIMING.lease + 1)
    assert engine.advance(operation.pk)
    with pytest.raises(LeaseLost):
        turn.save(error="too late")


def test_a_request_outlives_a_dead_broker_and_a_lost_message(
    site, clock, monkeypatch, django_capture_on_commit_callbacks
):
    def refuse(*_, **__):
        raise ConnectionRefusedError

    def tick():
        with django_capture_on_commit_callbacks(execute=True):
            lifecycle.queue_due_operations()

    monkeypatch.setattr(broker.app, "send_task", refuse)
    with django_capture_on_commit_callbacks(execute=True):
        operation = volume_actions.attach(ME, site["free"], site["b"])
    sent = []
    monkeypatch.setattr(broker.app, "send_task", lambda job, args, **_: sent.append((job, *args)))
    for seconds, messages in [(0, 0), (TIMING.requeue, 1), (1, 1), (TIMING.requeue, 2)]:
        clock.pass_seconds(seconds)
        tick()
        assert sent == [("moorage.operation", operation.pk)] * messages


@pytest.mark.slow
def test_a_stuck_operation_is_a_finding_until_a_person_resolves_it(site, clock):
    site.simulated.misbehave("attach", "stick")
    operation = volume_actions.attach(ME, site["free"], site["b"])
    with pytest.raises(Conflict, match="needs attention can be resolved"):
        lifecycle.resolve(YOU, operation, "too early")
    assert clock.run(operation).state == "needs_attention"
    refresh_findings(site.cloud)
    assert Finding.objects.filter(kind="volume_operation_stuck", gone_at=None).count() == 1

    events = Event.objects.count()
    clock.turn()
    assert Event.objects.count() == events, "a look that finds nothing new makes no event"

    with pytest.raises(Refused, match="Say what you found"):
        lifecycle.resolve(YOU, operation, " ")
    lifecycle.resolve(YOU, operation, "Raised with the cloud's operator")
    assert (operation.state, operation.resolved_by, site.free.status) == ("failed", "kim", "attaching")
    assert AuditEntry.objects.get(action="resolve operation").detail == "Raised with the cloud's operator"
    assert volume_actions.detach(ME, site["free"]).state == "queued"


def test_a_fault_of_our_own_calls_a_person_rather_than_losing_the_operation(site, clock):
    operation = volume_actions.attach(ME, site["free"], site["b"])
    Operation.objects.update(params={})
    assert (clock.run(operation).state, "unexpected error (KeyError)" in operation.error) == ("needs_attention", True)


def test_an_unreachable_cloud_fails_the_operation_without_acting(site, clock):
    site.simulated.close()
    operation = clock.run(volume_actions.attach(ME, site["free"], site["b"]))
    assert (operation.state, operation.acted_at, "connect" in operation.error) == ("failed", None, True)
