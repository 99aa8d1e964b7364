"""Follows a cluster: keeps a watch on each kind that has been listed, and stores what they tell."""

import contextlib
import queue
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.utils import timezone

from console.history import changes
from console.mirror.kubernetes.kind import Kind
from console.mirror.kubernetes.registry import KINDS
from console.mirror.kubernetes.storing import store_changes
from console.mirror.kubernetes.watcher import Watcher
from console.models.clusters import Cluster
from console.models.listings import Listing
from console.queue import broker
from providers.errors import ProviderError
from providers.kubernetes.errors import Expired
from providers.kubernetes.listing import Change
from providers.text import clean

_CONNECTING = "connecting"


class News(NamedTuple):
    follower: "Follower"
    watcher: Watcher
    after: int
    """The version that the watch had reached before."""
    what: Change[Any] | ProviderError
    at: datetime


class Follower:
    def __init__(self, cluster: Cluster, inbox: "queue.Queue[Any]") -> None:
        self.cluster_id, self._client, self._inbox = cluster.pk, cluster.kubernetes_client(), inbox
        self._watchers: dict[str, Watcher] = {}
        self._troubles: dict[str, str] = {}
        """Why each kind that is not being watched is not."""
        self._nodes_woken = 0.0
        self.tend(cluster)

    def tend(self, cluster: Cluster) -> None:
        """Start the watches that are missing or have ended, each from where the database has got to."""
        versions = dict(cluster.listings.exclude(listed_at=None).values_list("kind", "version"))
        for kind in KINDS:
            watcher, version = self._watchers.get(kind.name), versions.get(kind.name)
            if kind.name in cluster.unread_kinds:
                self._troubles.pop(kind.name, None)
                if watcher := self._watchers.pop(kind.name, None):
                    watcher.stop()
            elif version is not None and (watcher is None or watcher.stopped.is_set()):
                if watcher is None:
                    self._troubles[kind.name] = _CONNECTING
                self._watchers[kind.name] = Watcher(self._client, kind.resource, version, self._tell, watcher)

    def stop(self) -> None:
        for watcher in self._watchers.values():
            watcher.stop()

    def store(self, cluster: Cluster, some: Sequence[News]) -> bool:
        """Returns whether a sync is wanted. Call it inside `changes.writing`."""
        by_kind = defaultdict(list)
        for news in some:
            by_kind[news.watcher.kind].append(news)
        listings = {listing.kind: listing for listing in cluster.listings.filter(kind__in=by_kind)}
        was_failing, sync_wanted = self._is_failing(), False
        for kind in KINDS:
            if kind.name in listings and kind.name in self._watchers:
                sync_wanted |= self._store_kind(cluster, kind, listings[kind.name], by_kind[kind.name])
        trouble = clean(max(self._troubles.values(), key=lambda text: text != _CONNECTING, default=""), 2000)
        if trouble != cluster.stream_error:
            changes.update(cluster, stream_error=trouble)
        # A sync says whether the cluster is out of reach, and ends the back-off once it is not.
        return sync_wanted or was_failing != self._is_failing()

    def _is_failing(self) -> bool:
        return any(text != _CONNECTING for text in self._troubles.values())

    def _store_kind(self, cluster: Cluster, kind: Kind[Any], listing: Listing, some: Sequence[News]) -> bool:
        found, must_list = [], False
        for _, watcher, after, what, at in some:
            if listing.version is None or after > listing.version:
                # Changes in between were not stored, or etcd was restored. The next watch begins where we are.
                watcher.stop()
                listing.watched_at = None
            elif isinstance(what, ProviderError):
                self._troubles[kind.name], listing.watched_at = f"the watch on {kind.name} ended: {what}", None
                if isinstance(what, Expired) and after == listing.version:
                    listing.listed_at, must_list = None, True
            else:
                self._troubles.pop(kind.name, None)
                listing.watched_at = at
                if what.version > listing.version:
                    listing.version = what.version
                    found.append(what)
        listing.save(update_fields=["version", "listed_at", "watched_at"])
        counts = store_changes(cluster, kind, listing, found)
        if any(name.startswith("agents") for name in counts) and time.monotonic() - self._nodes_woken > 1:
            self._nodes_woken = time.monotonic()
            broker.wake("moorage.monitor_nodes")
        return must_list

    def _tell(self, watcher: Watcher, after: int, what: Change[Any] | ProviderError) -> None:
        """It waits while the inbox is full, so that a slow database slows the watch and does not fill the memory."""
        news = News(self, watcher, after, what, timezone.now())
        while not watcher.stopped.is_set():
            with contextlib.suppress(queue.Full):
                self._inbox.put(news, timeout=1)
                return
