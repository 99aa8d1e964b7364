"""The clock is set back, and everything stored lies in the future."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts import throttle
from console.history import changes, future_times
from console.history.audit import SYSTEM
from console.mirror import schedule
from console.models.clouds import Cloud
from console.models.heartbeats import Heartbeat, beat_heart
from console.models.operations import Operation
from console.operations import engine
from console.processes.beat import Scheduler
from console.queue.broker import app
from console.refresh.runner import sync_if_due, sync_now
from console.volumes import volume_actions

HOUR = 3600


@pytest.mark.parametrize("seconds", [45, HOUR, 400 * 24 * HOUR])
def test_polls_and_moves_go_on_at_once(site, clock, seconds):
    move = volume_actions.move(SYSTEM, site["held"], site["b"])
    clock.turn()
    beat_heart("beat")
    clock.pass_seconds(-seconds)
    assert not Heartbeat.objects.get().alive
    assert (sync_if_due(site.cloud), engine.advance(move.pk)) == (None, False)
    Scheduler(app).tick()
    assert Heartbeat.objects.get().alive
    assert engine.advance(move.pk)
    assert sync_if_due(site.cloud).state == "succeeded"
    assert clock.run(move).state == "succeeded"
    assert move.finished_at - move.steps[0].started_at > timedelta()
    assert site.sent() == ["detach", "attach"]


def test_a_far_time_is_due_even_if_beat_never_ran(site, clock):
    move = volume_actions.move(SYSTEM, site["held"], site["b"])
    far = timezone.now() + timedelta(hours=1)
    Cloud.objects.update(next_sync_at=far, queued_at=far, lease_until=far)
    Operation.objects.update(next_step_at=far, queued_at=far, lease_until=far)
    future_times.mend()
    assert (sync_if_due(site.cloud), engine.advance(move.pk)) == (None, False), "a lease's holder may be at work"
    clock.pass_seconds(site.cloud.timeout + 31)
    assert sync_if_due(site.cloud)
    assert engine.advance(move.pk)


def test_a_login_refused_under_a_clock_far_ahead_is_tried_again(site):
    Cloud.objects.update(token="", login_refusals=1, login_retry_at=timezone.now() + timedelta(days=365))
    future_times.mend()
    assert Cloud.objects.get().login_retry_at <= timezone.now()


def test_a_sound_clock_changes_nothing_not_even_a_pause_that_the_cloud_asked_for(site, django_assert_max_num_queries):
    volume_actions.move(SYSTEM, site["held"], site["b"])
    beat_heart("beat")
    changes.update(site.cloud, failures=1, next_sync_at=timezone.now() + timedelta(hours=2))
    with django_assert_max_num_queries(30) as made:
        future_times.mend()
    assert {query["sql"].split()[0] for query in made.captured_queries} == {"SELECT"}


def test_a_sync_from_the_future_is_not_fresh_and_stands_for_no_new_one(site, clock, client, viewer, api):
    earlier = site.cloud.runs().first()
    clock.pass_seconds(-HOUR)
    assert client.get("/healthz/freshness").status_code == 503
    assert "stale, from before the clock was set back" in viewer.get("/pulse/").json()["freshness"]
    assert f'age_seconds{{kind="cloud",source="{site.cloud}"}} +Inf' in api.get("/metrics").text
    assert sync_now(site.cloud) != earlier
    assert client.get("/healthz/freshness").status_code == 200


def test_a_request_and_a_row_read_before_the_jump_hold_nothing_up(site, clock):
    clock.run(volume_actions.attach(SYSTEM, site["free"], site["b"]))
    schedule.request_sync(site.cloud)
    site.free.name = "renamed"
    clock.pass_seconds(-HOUR)
    future_times.mend()
    clock.pass_seconds(1)
    assert sync_if_due(site.cloud)
    assert site["renamed"]
    assert sync_if_due(site.cloud) is None


def test_a_lock_out_lasts_no_longer(clock):
    for _ in range(throttle.PER_NAME_AND_ADDRESS):
        throttle.begin_attempt("bo", "127.0.0.1")
    with pytest.raises(throttle.Throttled):
        throttle.begin_attempt("bo", "127.0.0.1")
    clock.pass_seconds(-HOUR)
    future_times.mend()
    clock.pass_seconds(throttle.WINDOW.seconds + 1)
    throttle.begin_attempt("bo", "127.0.0.1")
