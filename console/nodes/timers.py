"""Keeps time in which the console was cut off from counting against a node."""

from datetime import datetime, timedelta

from django.utils import timezone

from console.history import changes
from console.models.clusters import Cluster
from console.models.nodes import NodeTimers
from console.models.restores import RestoreHold

MONITOR_EVERY = 5
LONGEST_GAP = timedelta(seconds=30)


def timers_of(cluster: Cluster) -> NodeTimers:
    return NodeTimers.objects.filter(cluster=cluster.pk).first() or NodeTimers(cluster_id=cluster.pk)


def listening_since(timers: NodeTimers, now: datetime) -> datetime:
    """Since when the console has been listening for heartbeats without a break.

    When the monitor has not run lately, the console was down, and so may have missed heartbeats. While it is held
    after a restore, it refuses them.
    """
    if timers.monitored_at is None or now - timers.monitored_at > LONGEST_GAP or RestoreHold.objects.exists():
        return now
    return timers.listening_since or now


def note_listening(cluster: Cluster) -> None:
    now = timezone.now()
    _store(cluster, monitored_at=now, listening_since=listening_since(timers_of(cluster), now))


def cut_off_because(cluster: Cluster) -> str:
    """Why the console cannot trust its picture of the cluster, or ""."""
    for source in (cluster if cluster.has_scheduler else None, cluster.cloud):
        if source and source.freshness != "fresh":
            return f"{source.name} is {'paused' if source.paused else 'not syncing'}"
    if "nodes" in cluster.unread_kinds:
        return f"the nodes of {cluster.name} cannot be read"
    return f"{cluster.words.scheduler} is failing over" if cluster.recovering else ""


def note_contact(cluster: Cluster) -> datetime | None:
    """Since when the console has been in touch with all of the cluster's sources, if it is now."""
    stored = timers_of(cluster).in_touch_since
    since = None if cut_off_because(cluster) else stored or timezone.now()
    if since != stored:
        _store(cluster, in_touch_since=since)
    return since


def restart_retirement_timers(cluster: Cluster) -> None:
    _store(cluster, in_touch_since=None)


def note_plan(cluster: Cluster, began: datetime, version: int) -> None:
    _store(cluster, planned_at=began, planned_version=version)


def _store(cluster: Cluster, **values: datetime | int | None) -> None:
    with changes.writing():
        if Cluster.objects.filter(pk=cluster.pk).exists():
            NodeTimers.objects.update_or_create(cluster_id=cluster.pk, defaults=values)
