"""Polls Mesos, and follows its event stream."""

import queue
from collections.abc import Sequence
from typing import Any

from console.history import changes
from console.mirror import mesos
from console.mirror.kubernetes import lists
from console.mirror.mesos.events import store_events
from console.mirror.mesos.follower import Follower, News
from console.mirror.run import Run
from console.models.clusters import Cluster
from console.schedulers.follow import Follow
from providers.mesos.events import Subscribed
from providers.text import clean


def mirror(cluster: Cluster, run: Run) -> None:
    """It serves a cluster with no scheduler too, where nothing is known to run."""
    lists.forget(cluster, run)
    mesos.mirror(cluster, run)


class _Follower(Follower):
    def __init__(self, cluster: Cluster, inbox: "queue.Queue[Any]") -> None:
        super().__init__(cluster.pk, cluster.client(), inbox)

    def store(self, cluster: Cluster, some: Sequence[News]) -> bool:
        poll_wanted = store_events(cluster, [news.event for news in some if news.event])
        if turns := [news for news in some if news.error or isinstance(news.event, Subscribed)]:
            changes.update(cluster, stream_error=clean(turns[-1].error, 2000))
        return poll_wanted

    def tend(self, cluster: Cluster) -> None:
        """Its thread reconnects by itself."""


def _settings(cluster: Cluster) -> object:
    """The Mesos version is included, since an upgrade can bring a stream where there was none."""
    login = cluster.username, cluster.credentials, cluster.token_file
    limits = cluster.timeout, cluster.detection_timeout
    return cluster.endpoint, cluster.tls, cluster.ca_certificate, login, limits, cluster.mesos_version


FOLLOW = Follow(_Follower, _settings)
