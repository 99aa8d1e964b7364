"""What `moorage stream` does: follows every cluster that has a stream, and writes their events from one thread."""

import contextlib
import logging
import queue
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from console.errors import SettingError
from console.history import changes
from console.models.clusters import WITHOUT_SCHEDULER, Cluster
from console.models.heartbeats import BEAT_EVERY, beat_heart
from console.routes.derivation import refresh_routes
from console.schedulers.follow import Follower
from console.schedulers.registry import scheduler_of
from providers.errors import ConfigError

log = logging.getLogger(__name__)

LEASE = 3 * BEAT_EVERY
INBOX, BATCH = 20_000, 500
TEND_SECONDS = 0.5
# Polls that events ask for leave the master alone for this many times as long as the last one took.
POLL_REST = 4
ROUTES_REST_SECONDS = 0.2
MOST_APPS_TO_ROUTE = 1000
"""When more have changed, a worker derives their routes, so that the events of other clusters do not wait."""


class Streams:
    """Follows the event stream of each cluster that has streaming on, and writes the events.

    A second process does no harm: a lease gives each cluster to one of them, and the other stands by.
    """

    def __init__(self) -> None:
        self._owner = uuid.uuid4().hex
        self._inbox: queue.Queue[Any] = queue.Queue(INBOX)
        self._followers: dict[int, Follower] = {}
        self._settings: dict[int, object] = {}
        self._poll_wanted_at: dict[int, datetime] = {}
        self._to_route: dict[int, Cluster] = {}
        self._next_tending = self._next_routing = 0.0
        self._next_renewal = timezone.now()

    def run(self, stopping: Callable[[], bool]) -> None:
        try:
            while not stopping():
                try:
                    self.step()
                except Exception:
                    log.exception("The stream could not use the database, and will try again.")
                    # Events may have been lost.
                    self._poll_wanted_at = dict.fromkeys(self._followers, timezone.now())
                    connection.close()
                    time.sleep(1)
        finally:
            self.close()

    def step(self) -> None:
        """Wait briefly for events, and write them."""
        if time.monotonic() >= self._next_tending:
            self._tend()
            self._next_tending = time.monotonic() + TEND_SECONDS
        waiting: dict[Follower, list[Any]] = defaultdict(list)
        with contextlib.suppress(queue.Empty):
            for taken in range(BATCH):
                news = self._inbox.get(block=not taken, timeout=TEND_SECONDS / 5)
                waiting[news.follower].append(news)
        for follower, some in waiting.items():
            if self._followers.get(follower.cluster_id) is follower:
                self._store(follower.cluster_id, some)
        if self._to_route and time.monotonic() >= self._next_routing:
            self._route()

    def close(self) -> None:
        for pk in list(self._followers):
            self._drop(pk)
        with contextlib.suppress(DatabaseError), changes.writing():
            self._ours().update(stream_owner="", stream_until=None)

    def _ours(self) -> QuerySet[Cluster]:
        return Cluster.objects.filter(stream_owner=self._owner)

    def _store(self, pk: int, some: list[Any]) -> None:
        with changes.writing():
            cluster = _followable().filter(pk=pk, stream_owner=self._owner).first()
            if cluster is None or _settings_of(cluster) != self._settings[pk]:
                self._drop(pk)
                return
            if self._followers[pk].store(cluster, some):
                self._poll_wanted_at[pk] = timezone.now()
        if cluster.publishes_routes:
            self._to_route[pk] = cluster

    def _route(self) -> None:
        """Bring Traefik's documents up to date here. A worker would wait for beat, and for any sync under way."""
        began = time.monotonic()
        while self._to_route:
            refresh_routes(self._to_route.popitem()[1], MOST_APPS_TO_ROUTE)
        now = time.monotonic()
        self._next_routing = now + max(ROUTES_REST_SECONDS, (now - began) / 2)

    def _tend(self) -> None:
        now = timezone.now()
        free = _followable().exclude(stream_owner=self._owner).filter(Q(stream_until=None) | Q(stream_until__lte=now))
        if not now < self._next_renewal <= now + BEAT_EVERY or free.exists():
            with changes.writing():
                beat_heart("stream")
                free.update(stream_owner=self._owner, stream_error="connecting")
                self._ours().exclude(pk__in=_followable()).update(stream_owner="", stream_until=None)
                self._ours().update(stream_until=timezone.now() + LEASE)
            self._next_renewal = now + BEAT_EVERY
        ours = _followable().filter(stream_owner=self._owner).in_bulk()
        for pk in list(self._followers):
            if pk not in ours or _settings_of(ours[pk]) != self._settings[pk]:
                self._drop(pk)
        for pk, cluster in ours.items():
            if pk in self._followers:
                self._followers[pk].tend(cluster)
            else:
                self._follow(cluster)
            if pk in self._poll_wanted_at and _poll_soon(cluster, self._poll_wanted_at[pk]):
                del self._poll_wanted_at[pk]

    def _follow(self, cluster: Cluster) -> None:
        try:
            if follow := scheduler_of(cluster).follow:
                self._followers[cluster.pk] = follow.start(cluster, self._inbox)
                self._settings[cluster.pk] = _settings_of(cluster)
        except (ConfigError, SettingError) as error:
            if cluster.stream_error != str(error):
                changes.update(cluster, stream_error=str(error))

    def _drop(self, pk: int) -> None:
        self._followers.pop(pk).stop()
        del self._settings[pk]


def _followable() -> QuerySet[Cluster]:
    """The clusters whose event stream should be followed.

    They must have synced once, since events are changes to a state that has to be there first.
    """
    return Cluster.objects.filter(streaming=True, paused=False, last_success__isnull=False).exclude(WITHOUT_SCHEDULER)


def _settings_of(cluster: Cluster) -> object:
    follow = scheduler_of(cluster).follow
    return follow, follow and follow.settings(cluster)


def _poll_soon(cluster: Cluster, wanted_at: datetime) -> bool:
    """Bring the next poll forward, as far as the cache time allows. True once one has begun since `wanted_at`."""
    last = cluster.runs().first()
    if last and last.started_at >= wanted_at:
        return True
    if last and not cluster.syncing:
        rest = max(cluster.cache_ttl, min(POLL_REST * last.seconds, cluster.interval), 1)
        soonest = (last.finished_at or last.started_at) + timedelta(seconds=rest)
        if soonest < cluster.next_sync_at:
            changes.update(cluster, next_sync_at=soonest)
    return False
