"""One sync: lists each kind a page at a time, and stores the objects whose versions are new."""

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.utils import timezone

from console.db import bulk, clock
from console.history import changes
from console.mirror.kubernetes import nodes
from console.mirror.kubernetes.kind import Kind
from console.mirror.kubernetes.registry import KINDS
from console.mirror.kubernetes.storing import store_absences, store_changes
from console.mirror.run import Run, SyncFailed
from console.models.clusters import Cluster
from console.models.listings import Listing
from console.queue import waiting
from console.words import some_of
from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Expired, Forbidden, KubernetesError, Missing
from providers.kubernetes.listing import SILENCE_SECONDS, Change, Page, pages, server_version, version_number

TRIES = 3
BATCH = 500
LEFT_TO_WATCH_ABOVE = 500
"""A kind with more objects than this is not listed at every sync while its watch works."""
LIST_AT_LEAST_EVERY = timedelta(minutes=10)
_RENEW_LEASE_SECONDS = 10
_NEWEST = 2**63 - 1


def mirror(cluster: Cluster, run: Run) -> None:
    """Bring the database into line with the API server. A kind that we may not read stays as it was."""
    client = cluster.kubernetes_client()
    try:
        with run.phase("fetch"):
            version = server_version(client)
        sync = _Sync(cluster, run, client)
        for kind in KINDS:
            sync.read(kind)
    except KubernetesError as error:
        raise SyncFailed(f"{str(error)[:1].upper()}{str(error)[1:]}.", error.retry_after) from None
    if len(cluster.unread_kinds) >= len(KINDS):
        raise SyncFailed(f"Nothing could be read: {cluster.unread_kinds[KINDS[0].name]}.")
    if cluster.unread_kinds:
        run.warn(f"These could not be read, so they are unknown: {', '.join(cluster.unread_kinds)}.")
    with run.writing():
        doubt = {"doubted_since": run.started_at if sync.doubtful else None, "recovering": sync.doubtful}
        changes.update(cluster, kubernetes_version=version, **doubt)


def forget(cluster: Cluster, run: Run) -> None:
    """Retire all that came from Kubernetes, for a cluster that no longer has it."""
    listings = {listing.kind: listing for listing in cluster.listings.all()}
    for kind in reversed(KINDS):
        if listing := listings.get(kind.name):
            for keys in bulk.batches(list(listing.seen.values_list("key", flat=True)), BATCH):
                with run.writing():
                    run.counts += store_absences(cluster, kind, listing, keys, _NEWEST)
    if listings:
        with run.writing():
            cluster.listings.all().delete()
            changes.update(cluster, kubernetes_version="", unread_kinds={})


def _awaited(coming: Iterator[Page[Any]]) -> Iterator[Page[Any]]:
    """A sync steps aside while it waits long for a page, so that it holds up no other source."""
    while True:
        with waiting.outside():
            page = next(coming, None)
        if page is None:
            return
        yield page


class _Sync:
    def __init__(self, cluster: Cluster, run: Run, client: KubernetesClient) -> None:
        self.cluster, self.run, self.client = cluster, run, client
        self.doubtful = False
        """Whether the cluster has just turned up with no nodes. One such answer retires nothing."""

    def read(self, kind: Kind[Any]) -> None:
        listing = self.cluster.listings.filter(kind=kind.name).first()
        if listing is None:
            with self.run.writing():
                listing = self.cluster.listings.create(kind=kind.name)
        if self._is_left_to_watch(listing):
            return
        unread = {name: why for name, why in self.cluster.unread_kinds.items() if name != kind.name}
        try:
            with self.run.phase(kind.name):
                self._list(kind, listing)
        except (Forbidden, Missing) as refusal:
            unread[kind.name] = str(refusal)
        if unread != self.cluster.unread_kinds:
            with self.run.writing():
                changes.update(self.cluster, unread_kinds=unread)

    def _is_left_to_watch(self, listing: Listing) -> bool:
        return (
            listing.size > LEFT_TO_WATCH_ABOVE
            and not (self.run.record.requested or self.doubtful or listing.kind in self.cluster.unread_kinds)
            and clock.is_within(listing.listed_at, LIST_AT_LEAST_EVERY)
            and clock.is_within(listing.watched_at, timedelta(seconds=SILENCE_SECONDS))
            and self.cluster.streaming
            and (self.cluster.stream_until or self.run.started_at) > timezone.now()
        )

    def _list(self, kind: Kind[Any], listing: Listing) -> None:
        for _ in range(TRIES):
            try:
                return self._list_once(kind, listing)
            except Expired:
                listing.refresh_from_db()
        raise SyncFailed(f"The list of {kind.name} expired {TRIES} times before its last page was read.")

    def _list_once(self, kind: Kind[Any], listing: Listing) -> None:
        began, row = timezone.now(), Listing.objects.filter(pk=listing.pk)
        known = dict(listing.seen.values_list("key", "version").iterator(10_000))
        newest = max(listing.version or 0, max(known.values(), default=0))
        version, listed, renewed = None, set[str](), time.monotonic()
        for page in _awaited(pages(self.client, kind.resource)):
            if version is None and (version := page.version) < newest:
                # Versions only go back when etcd is restored, or this is another cluster. Then none of ours compares.
                with self.run.writing():
                    listing.seen.update(version=0)
                    row.update(version=None, listed_at=None)
                known.clear()
            found = self._new_in(kind, page, known, listed)
            if found or time.monotonic() - renewed > _RENEW_LEASE_SECONDS:
                with self.run.writing():
                    self.run.counts += store_changes(self.cluster, kind, listing, found)
                renewed = time.monotonic()
        assert version is not None
        if kind is nodes.KIND and not listed and not self.cluster.doubted_since:
            self.doubtful = listing.seen.filter(deleted=False).exists()
            if self.doubtful:
                self.run.warn("The API server lists no nodes, so nothing that it leaves out was taken to have gone.")
        # From here on the watch drops what is older, so it cannot bring back an object that this list left out.
        with self.run.writing():
            row.exclude(version__gte=version).update(version=version)
        stored = listing.seen.filter(version__lte=version).values_list("key", flat=True)
        absent = [] if self.doubtful else [key for key in stored.iterator(10_000) if key not in listed]
        for keys in bulk.batches(absent, BATCH):
            with self.run.writing():
                self.run.counts += store_absences(self.cluster, kind, listing, keys, version)
        with self.run.writing():
            row.update(listed_at=None if self.doubtful else began, size=len(listed))

    def _new_in(self, kind: Kind[Any], page: Page[Any], known: dict[str, int], listed: set[str]) -> list[Change[Any]]:
        found = []
        for item in page.items:
            key, version = item.metadata.key, version_number(item.metadata.resource_version)
            listed.add(key)
            if known.pop(key, None) != version:
                found.append(Change(version, item))
        if page.unreadable:
            listed.update(page.unreadable)
            self.run.counts["odd records skipped"] += len(page.unreadable)
            self.run.warn(f"Some {kind.name} could not be understood: {some_of(page.unreadable, 3)}.")
        return found
