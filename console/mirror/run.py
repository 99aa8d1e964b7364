"""One sync in progress: its lease, and the record of what it did."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import datetime, timedelta

from django.db import DatabaseError, connection
from django.utils import timezone

from console.history import changes
from console.models.sources import Source, SyncRun
from console.queue import waiting

# A lease outlasts the fetch by this much, and every write renews it.
LEASE_MARGIN = timedelta(seconds=30)
# A worker's lease is short, and renewed by a thread, so that another worker soon takes over from one that is killed.
WORKERS_LEASE = timedelta(seconds=15)
MAX_WARNINGS = 50


class SyncFailed(Exception):
    """The source gave nothing that we can use. The text is shown to people."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class LeaseLost(SyncFailed):
    def __init__(self) -> None:
        super().__init__("Stopped, because another sync took over or the source was edited or removed.")


def lease_expiry(source: Source) -> datetime:
    return timezone.now() + (WORKERS_LEASE if waiting.in_pool() else _longest_silence(source))


def _longest_silence(source: Source) -> timedelta:
    return timedelta(seconds=source.timeout) + LEASE_MARGIN


class Run:
    def __init__(self, source: Source, record: SyncRun) -> None:
        self.source = source
        self.record = record
        self.counts: Counter[str] = Counter()
        self._wrote_at = time.monotonic()

    @property
    def started_at(self) -> datetime:
        """When the sync began, which is no later than the start of the fetch."""
        return self.record.started_at

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Time a phase. One that someone waits for shows as it begins, with no time yet."""
        phase: list[str | float | None] = [name, None]
        self.record.phases.append(phase)
        if self.record.requested:
            SyncRun.objects.filter(pk=self.record.pk).update(phases=self.record.phases)
        began = time.monotonic()
        try:
            with waiting.outside() if name.startswith("fetch") else nullcontext():
                yield
        finally:
            phase[1] = round(time.monotonic() - began, 3)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One batch of writes, made only if we still hold the lease."""
        with changes.writing():
            if not self._renew():
                raise LeaseLost
            self._wrote_at = time.monotonic()
            yield

    @contextmanager
    def keeping_lease(self) -> Iterator[None]:
        """In a worker, renew the lease for as long as the sync shows signs of life. One that hangs still loses it."""
        done = threading.Event()
        if waiting.in_pool():
            threading.Thread(target=self._renew_until, args=(done,), daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(WORKERS_LEASE.total_seconds() / 5):
            if time.monotonic() - self._wrote_at < (_longest_silence(self.source) - WORKERS_LEASE).total_seconds():
                with suppress(DatabaseError), closing(connection), changes.writing():
                    self._renew()

    def _renew(self) -> bool:
        held = type(self.source)._default_manager.filter(pk=self.source.pk, lease_token=self.source.lease_token)
        return bool(held.update(lease_until=lease_expiry(self.source)))

    def warn(self, message: str) -> None:
        if len(self.record.warnings) < MAX_WARNINGS:
            self.record.warnings.append(message)
