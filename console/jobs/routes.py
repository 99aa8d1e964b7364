"""Brings routes and apps up to date between syncs: after stream events, edits and retirements, and as time passes."""

import threading
from datetime import timedelta

from django.utils import timezone

from console.findings.engine import refresh_findings
from console.history import changes
from console.jobs import job, on_tick
from console.models.apps import App, AppDefinition, AppProgress
from console.models.clusters import Cluster
from console.models.history import Event
from console.models.kubernetes_objects import Outdated
from console.models.mesos import Framework, Task
from console.models.routes import Route
from console.queue import broker
from console.routes.derivation import FOLLOWED_KINDS, refresh_routes
from console.routes.storage import expire_routes
from console.workloads.derivation import refresh_apps

CATCH_UP_SECONDS = 30
JUST_NOW = timedelta(seconds=2)
# A sync that has begun to write derives what it changed itself, once it has written all of it.
MOST_APPS_DURING_SYNC = 100

# Beat's own place in the event log. It need not be stored: `catch_up` covers a restart or a lost message.
_seen: int | None = None
# By cluster: one lock for the job that runs in this worker, and one for the job that waits to follow it.
_turns: dict[int, "tuple[threading.Lock, threading.Lock]"] = {}


@on_tick
def wake_for_changes() -> None:
    global _seen
    after, _seen = _seen, changes.latest_version()
    if after is not None and after < _seen:
        touched = Event.objects.filter(version__gt=after, version__lte=_seen).values_list("cluster_id", "kind")
        for pk in {pk for pk, kind in touched.distinct() if pk and kind in (*FOLLOWED_KINDS, Framework.KIND)}:
            broker.wake("moorage.routes", pk, expires=CATCH_UP_SECONDS)


@on_tick
def wake_for_notes() -> None:
    """A change to a workload, an Ingress or a PersistentVolume makes no event until it has been derived."""
    synced = {"cluster__last_success__isnull": False, "cluster__removed_at": None}
    workloads = AppDefinition.objects.filter(derived=False, **synced).exclude(workload_kind="")
    for (pk,) in Outdated.objects.filter(**synced).values_list("cluster").union(workloads.values_list("cluster")):
        broker.wake("moorage.routes", pk, expires=CATCH_UP_SECONDS)


@on_tick
def wake_for_graces() -> None:
    """Wake a worker as an app's grace or deadline ends. Those that then await a poll are left to that poll."""
    now = timezone.now()
    ending = App.objects.filter(review_at__range=(now - JUST_NOW, now))
    for pk in set(ending.values_list("cluster_id", flat=True)):
        broker.wake("moorage.routes", pk, expires=CATCH_UP_SECONDS)


@job("moorage.routes")
def refresh(pk: int) -> None:
    """Bring a cluster's routes, apps and findings up to date, or leave that to a job that is waiting to do so.

    A busy cluster is woken every second. Side by side its jobs would repeat each other's work, take the threads that
    operations need, and keep the event stream from the write lock.
    """
    running, waiting = _turns.setdefault(pk, (threading.Lock(), threading.Lock()))
    if waiting.acquire(blocking=False):
        with running:
            waiting.release()
            _refresh(pk)


def _refresh(pk: int) -> None:
    cluster = Cluster.objects.filter(pk=pk).first()
    if cluster is None:
        return
    at_most = MOST_APPS_DURING_SYNC if _sync_is_writing(cluster) else None
    reached = AppProgress.objects.filter(cluster=cluster).values_list("version", flat=True).first()
    # The stream derives routes as it writes, and leaves their findings to this job.
    rerouted = Event.objects.filter(version__gt=reached or 0, cluster_id=pk, kind=Route.KIND)
    if refresh_routes(cluster, at_most) | refresh_apps(cluster, at_most) or (at_most is None and rerouted.exists()):
        refresh_findings(cluster)


def _sync_is_writing(cluster: Cluster) -> bool:
    """Whether a sync under way has changed tasks. Until then it may only be waiting for a slow master."""
    run = cluster.runs().filter(finished_at=None).first() if cluster.syncing else None
    if run is None:
        return False
    return Event.objects.filter(version__gt=run.version_before, sync_run_id=run.pk, kind=Task.KIND).exists()


@job("moorage.routes.catch_up", every=CATCH_UP_SECONDS)
def catch_up() -> None:
    for cluster in Cluster.objects.filter(pk__in=expire_routes()):
        refresh_findings(cluster)
    for pk in Cluster.objects.values_list("pk", flat=True):
        refresh(pk)
