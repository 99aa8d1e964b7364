"""Looks at the broker and at every Mesos master and Kubernetes API server, and stores what it saw."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from console.errors import SettingError
from console.history import changes
from console.models.clusters import WITHOUT_SCHEDULER, Cluster
from console.models.probes import Probe
from console.queue import broker, embedded_broker
from console.schedulers.registry import scheduler_of
from providers.errors import ConfigError, ProviderError
from providers.net.deadline import race
from providers.text import clean

BROKER = "broker"
EVERY = timedelta(seconds=20)
TIMEOUT_SECONDS = 5
# ZooKeeper forgets a dead master, which is just when it should be shown.
MISSING_MASTERS_SHOWN_FOR = timedelta(days=1)
MISSING = "It is no longer registered in ZooKeeper."


def probe_broker() -> None:
    """Check that the message broker can be reached, and store the result.

    Beat calls this itself, since no job would run while the broker is down.
    """
    try:
        with broker.connected() as connection:
            channel: Any = connection.default_channel
            channel.queue_declare(broker.OPERATIONS_QUEUE, durable=True, auto_delete=False)
        error = ""
    except Exception as failure:  # each transport has its own families of errors, whose text may quote the URL
        error = f"It cannot be reached ({type(failure).__name__})."
        if not broker.SCHEME:
            error = clean(f"Its file, {embedded_broker.file_path()}, cannot be used: {failure}.", 1000)
    _store([Probe(BROKER, error=error, checked_at=timezone.now())])


def broker_name() -> str:
    return {"": "Embedded", "redis": "Redis", "rediss": "Redis", "amqp": "RabbitMQ", "amqps": "RabbitMQ"}[broker.SCHEME]


def probe_name(cluster: Cluster, address: str = "") -> str:
    """The name under which the probe of a master or an API server is stored.

    With no address, it stands for masters that could not be listed.
    """
    return f"master:{cluster.name}:{address}" if address else f"masters:{cluster.name}"


def probe_masters() -> None:
    clusters = list(_probed_clusters())
    # Each cluster gets time for ZooKeeper, and then for its masters.
    results = dict(race(_ask, clusters, 3 * TIMEOUT_SECONDS))
    with changes.writing():
        for cluster in Cluster.objects.filter(pk__in=[cluster.pk for cluster in clusters]):
            _store_masters(cluster, results.get(cluster))
        Probe.objects.filter(cluster__in=Cluster.objects.filter(WITHOUT_SCHEDULER)).delete()


def some_cluster_is_unprobed() -> bool:
    return _probed_clusters().exclude(pk__in=Probe.objects.exclude(cluster=None).values("cluster")).exists()


def _probed_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.exclude(WITHOUT_SCHEDULER).filter(paused=False)


def _ask(cluster: Cluster) -> dict[str, str]:
    return scheduler_of(cluster).probe.ask(cluster, TIMEOUT_SECONDS)


def _store_masters(cluster: Cluster, result: dict[str, str] | Exception | None) -> None:
    now = timezone.now()
    known = Probe.objects.filter(cluster=cluster)
    # A probe's name holds its cluster's, which can be edited.
    known.filter(pk__in=[each.pk for each in known if each.name != probe_name(cluster, each.address)]).delete()
    if not isinstance(result, dict):
        ours = isinstance(result, ProviderError | ConfigError | SettingError)
        error = clean(str(result), 1000) if ours else f"The {cluster.words.master}s could not be listed."
        _store([Probe(probe_name(cluster), cluster=cluster, error=error, checked_at=now)])
        return
    _store(
        [
            Probe(
                probe_name(cluster, address),
                cluster=cluster,
                address=address,
                error=clean(error, 1000),
                checked_at=now,
            )
            for address, error in result.items()
        ]
    )
    missing = known.exclude(address__in=result)
    if scheduler_of(cluster).probe.forgets_the_dead(cluster):
        missing.exclude(address="").exclude(error=MISSING).update(error=MISSING, checked_at=now)
        missing = missing.exclude(error=MISSING, checked_at__gt=now - MISSING_MASTERS_SHOWN_FOR)
    missing.delete()


def _store(probes: list[Probe]) -> None:
    fields = ["cluster", "error", "checked_at"]
    Probe.objects.bulk_create(probes, update_conflicts=True, unique_fields=["name"], update_fields=fields)
