"""Plays `moorage stream`, in step with the simulated master and so with no thread of its own."""

import itertools

from django.utils import timezone

from console.history import changes
from console.mirror.mesos.events import store_events
from console.models.clusters import Cluster
from console.refresh.streaming import LEASE
from providers.errors import ProviderError
from providers.mesos.events import Heartbeat
from providers.mesos.stream import subscribe
from providers.net.deadline import Deadline


class Stream:
    def __init__(self, mesos, cluster):
        self.mesos, self.cluster, self._events = mesos, cluster, None
        mesos.heartbeat_seconds = 3600

    def catch_up(self):
        """Store all that the master has sent. A heartbeat marks the end of that."""
        row = Cluster.objects.filter(pk=self.cluster.pk)
        if self._events is None:
            self._events = subscribe(self.cluster.client(), Deadline(600))
        for subscriber in self.mesos.subscribers:
            subscriber.put({"type": "HEARTBEAT"})
        try:
            events = list(itertools.takewhile(lambda event: not isinstance(event, Heartbeat), self._events))
        except ProviderError as error:
            self._events = None
            row.update(stream_error=str(error))
            return
        with changes.writing():
            if store_events(row.get(), events):
                row.update(next_sync_at=timezone.now())
            row.update(stream_error="", stream_until=timezone.now() + LEASE)
