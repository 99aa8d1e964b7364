"""Brings stored times back from the future, where a clock that was set back has left them.

Work would otherwise wait until the clock has caught up. A source's last success is left alone, and counts as stale.
"""

import logging
import time
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from console.db import clock
from console.history import changes
from console.models.apps import App
from console.models.balancers import Balancer
from console.models.clouds import Cloud, Server, Volume
from console.models.clusters import Cluster
from console.models.heartbeats import Heartbeat
from console.models.logins import LONGEST_LOGIN_WAIT
from console.models.nodes import Node, NodeTimers
from console.models.notifications import Channel
from console.models.operations import UNFINISHED, Operation
from console.models.snapshots import Snapshot
from console.models.sources import Source
from console.models.users import SignInAttempt

log = logging.getLogger(__name__)

# With one machine's clock far ahead of the others', this is also how often its work is made due again.
_EVERY_SECONDS = 10
# A lease is shortened and never ended, since its holder may be at work. None is taken for longer than this.
_LONGEST_LEASE = timedelta(seconds=60)

# When something happened, where later work is timed from it or compared with it.
_PAST: dict[type[Model], tuple[str, ...]] = {
    Cluster: ("requested_at", "queued_at"),
    Cloud: ("requested_at", "queued_at"),
    Server: ("read_at",),
    Volume: ("read_at",),
    Snapshot: ("read_at",),
    Node: ("heartbeat_at",),
    NodeTimers: ("monitored_at", "listening_since", "in_touch_since"),
    SignInAttempt: ("at",),
}

_next_look = 0.0


def mend_now_and_then() -> None:
    """`mend`, unless this process has just done so. For loops that wait for a stored time."""
    global _next_look
    if time.monotonic() >= _next_look:
        mend()
        _next_look = time.monotonic() + _EVERY_SECONDS


def mend() -> None:
    """Make due whatever waits longer than it can have been meant to. It writes nothing while the clock is sound."""
    now = timezone.now()
    # Beat looks here before it stores a heartbeat, so its last one bears witness, across a restart too.
    witness = Heartbeat.objects.filter(component="beat", seen_at__gt=now + clock.SKEW)
    if set_back := witness.exists():
        log.warning("The clock was set back, or two machines' clocks differ. All scheduled work is due now.")

    for model, columns in _PAST.items():
        for column in columns:
            _bring_back(model._default_manager.all(), column, now, now)
    for source in (*Cloud.objects.all(), *Cluster.objects.all()):
        _mend_source(source, now, set_back)

    operations = Operation.objects.filter(state__in=UNFINISHED)
    longest_waits: list[tuple[QuerySet[Any], str, float]] = [
        (operations, "next_step_at", settings.OPERATION_TIMEOUT),
        (operations, "queued_at", 0),
        (Channel.objects.filter(failures=0), "next_look_at", _LONGEST_LEASE.total_seconds() * 2),
        (Node.objects.all(), "look_up_after", 3600),
    ]
    for rows, column, seconds in longest_waits:
        _bring_back(rows, column, now if set_back else now + timedelta(seconds=seconds), now)
    # Their review starts the grace again.
    short_apps = App.objects.filter(Q(short_since__gt=now + clock.SKEW) | Q(none_since__gt=now + clock.SKEW))
    _bring_back(short_apps, "review_at", now, now)
    if set_back:
        # Not at once, since its password may have been refused.
        soon = now + timedelta(minutes=5)
        _bring_back(Channel.objects.all(), "next_look_at", soon, soon)
    _bring_back(Cloud.objects.all(), "login_retry_at", now + LONGEST_LOGIN_WAIT, now)
    # A cloud may ask for a pause of any length, so a far time alone proves nothing here.
    balancers = Balancer.objects.filter(Q() if set_back else Q(checked_at__gt=now + clock.SKEW))
    for column in ("next_round_at", "next_call_at", "checked_at"):
        _bring_back(balancers, column, now, now)

    ends = now + _LONGEST_LEASE
    _bring_back(operations, "lease_until", ends, ends)
    _bring_back(Balancer.objects.all(), "lease_until", ends, ends)
    _bring_back(Cluster.objects.all(), "stream_until", ends, now)
    for pk, progress in operations.values_list("pk", "progress"):
        if _steps_by(progress, now) != progress:
            with changes.writing():  # read again, since a step may have recorded a request meanwhile
                for operation in operations.filter(pk=pk):
                    changes.update(operation, progress=_steps_by(operation.progress, now))


def _mend_source(source: Source, now: datetime, set_back: bool) -> None:
    if source.next_sync_at <= now + clock.SKEW and source.lease_until is None:
        return
    row = type(source)._default_manager.filter(pk=source.pk)
    ends = now + timedelta(seconds=source.timeout) + _LONGEST_LEASE / 2
    if source.lease_until and source.lease_until > ends:
        _bring_back(row, "lease_until", ends, ends)
    # After a failure the source itself may have asked for a long pause.
    too_far = not source.failures and source.next_sync_at > now + timedelta(seconds=source.poll_spacing) + clock.SKEW
    last_run = source.runs().values_list("started_at", flat=True).first()
    if set_back or too_far or clock.is_ahead(last_run) or clock.is_ahead(source.last_success):
        _bring_back(row, "next_sync_at", now, now)


def _bring_back(rows: QuerySet[Any], column: str, latest: datetime, to: datetime) -> None:
    ahead = rows.filter(**{f"{column}__gt": latest + clock.SKEW})
    if ahead.exists():
        with changes.writing():
            ahead.update(**{column: to})


def _steps_by(progress: list[dict[str, Any]], now: datetime) -> list[dict[str, Any]]:
    """An operation's steps, with none begun or sent later than now, since patience and deadlines count from there."""
    return [
        step
        | {
            name: now.isoformat()
            for name in ("started_at", "sent_at")
            if step.get(name) and clock.is_ahead(datetime.fromisoformat(step[name]))
        }
        for step in progress
    ]
