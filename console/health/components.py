"""The state of each component, from the database alone."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import connection
from django.utils import timezone

from console.db import clock, failures
from console.health import probing
from console.models.clouds import Cloud
from console.models.clusters import WITHOUT_SCHEDULER, Cluster
from console.models.heartbeats import Heartbeat
from console.models.notifications import Channel
from console.models.probes import Probe
from console.models.sources import Source
from console.words import counted, some_of

PROBE_VALID_FOR = timedelta(seconds=90)
PROCESSES = {
    "beat": "Nothing is polled.",
    "sync worker": "Data is not refreshed.",
    "operations worker": "Operations wait.",
    "stream": "Changes show only with the next poll.",
}


@dataclass(frozen=True)
class Component:
    name: str
    type: str
    """database, broker, beat, worker, stream, notifications, master (also for an API server), marathon or cloud."""
    title: str
    healthy: bool | None
    """None if nobody has looked lately."""
    message: str = ""
    checked_at: datetime | None = None
    source: Source | None = None

    @property
    def state(self) -> str:
        return {True: "healthy", False: "unhealthy", None: "unknown"}[self.healthy]


def all_components() -> list[Component]:
    marathons = map(_marathon, Cluster.objects.exclude(marathon_urls="").order_by("name"))
    clouds = map(_cloud, Cloud.objects.order_by("name"))
    return [*own_components(), *_notifications(), *master_components(), *marathons, *clouds]


def own_components() -> list[Component]:
    heartbeats = Heartbeat.objects.in_bulk()
    found = [
        _database(),
        _probed(
            probing.BROKER, "broker", "Broker", Probe.objects.filter(pk=probing.BROKER).first(), probing.broker_name()
        ),
    ]
    for name, effect in PROCESSES.items():
        heartbeat = heartbeats.get(name)
        alive = bool(heartbeat and heartbeat.alive)
        message = "" if alive else f"{'It has stopped' if heartbeat else 'It has never run'}. {effect}"
        seen_at = heartbeat.seen_at if heartbeat else None
        found.append(Component(name.replace(" ", "-"), name.split()[-1], name.capitalize(), alive, message, seen_at))
    return found


def _database() -> Component:
    """It has just answered a read. PostgreSQL's full disk shows only in a write that has failed, such as a sync's."""
    problem = failures.why_unwritable()
    if not problem and any(
        model.objects.filter(paused=False, last_error__contains=failures.DISK_FULL).exists()
        for model in (Cluster, Cloud)
    ):
        problem = f"A source's last sync could not be stored. {failures.DISK_FULL}"
    return Component(
        "database", "database", "Database", not problem, problem or connection.display_name, timezone.now()
    )


def _notifications() -> list[Component]:
    """One component for all channels that are on. It names none, since only admins may see them."""
    if not (channels := list(Channel.objects.filter(enabled=True))):
        return []
    failing = sum(bool(channel.problem) for channel in channels)
    message = f"Failing: {failing} of {counted(len(channels), 'channel')}. An admin can see why under Notifications."
    sent_at = max(filter(None, (channel.last_sent_at for channel in channels)), default=None)
    return [
        Component("notifications", "notifications", "Notifications", not failing, message if failing else "", sent_at)
    ]


def master_components() -> list[Component]:
    probes = defaultdict(list)
    for probe in Probe.objects.exclude(cluster=None).order_by("name"):
        probes[probe.cluster_id].append(probe)
    found = []
    for cluster in Cluster.objects.exclude(WITHOUT_SCHEDULER).order_by("name"):
        found += [
            _probed(probe.name, "master", probe.address, probe, _leads(cluster, probe), cluster)
            for probe in probes[cluster.pk]
        ] or [_probed(probing.probe_name(cluster), "master", "", None, "", cluster)]
        if cluster.unread_kinds:
            message = f"Its {some_of(sorted(cluster.unread_kinds))} cannot be read."
            found.append(Component(f"kinds:{cluster.name}", "master", "", None, message, cluster.last_success, cluster))
    return found


def _leads(cluster: Cluster, probe: Probe) -> str:
    return "The leader." if probe.address == cluster.leader else ""


def _probed(
    name: str, type_: str, title: str, probe: Probe | None, note: str, source: Source | None = None
) -> Component:
    checked_at = probe.checked_at if probe else None
    if source and source.paused:
        return Component(name, type_, title, None, "Polling is paused.", checked_at, source)
    if probe is None or not (clock.is_within(probe.checked_at, PROBE_VALID_FOR) or probe.error == probing.MISSING):
        message = "Not checked lately." if probe else "Not checked yet."
        return Component(name, type_, title, None, message, checked_at, source)
    return Component(name, type_, title, not probe.error, probe.error or note, checked_at, source)


def _marathon(cluster: Cluster) -> Component:
    """Judged by its readings. Its time is that of the answer that stands."""
    healthy: bool | None = not cluster.marathon_error
    message = cluster.marathon_error
    if cluster.paused:
        healthy, message = None, "Polling is paused."
    elif healthy and cluster.marathon_stale:
        healthy, message = None, "Not read lately." if cluster.marathon_read_at else "Not read yet."
    title = cluster.marathon_read_from or cluster.marathon_urls.partition(",")[0]
    return Component(f"marathon:{cluster.name}", "marathon", title, healthy, message, cluster.marathon_read_at, cluster)


def _cloud(cloud: Cloud) -> Component:
    """A cloud's health, judged by its syncs.

    It is not probed separately, since a second login would only use up its rate limit.
    """
    healthy, message = {
        "fresh": (True, ""),
        "paused": (None, "Polling is paused."),
        "waiting": (None, "Not synced yet."),
    }.get(cloud.freshness, (False, cloud.last_error) if cloud.last_error else (None, "Not synced lately."))
    return Component(f"cloud:{cloud.name}", "cloud", cloud.name, healthy, message, cloud.last_success, cloud)
