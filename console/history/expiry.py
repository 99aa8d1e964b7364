"""Removes what has outlived its retention, in batches small enough not to hold up other writers."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import takewhile
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from console.history import changes
from console.history.removal import delete_batches
from console.history.subjects import tracked_models
from console.models.apps import App, AppDefinition
from console.models.clouds import Attachment, Server, Volume
from console.models.history import Event, Note
from console.models.local_volumes import LocalVolume
from console.models.mesos import Agent, Task
from console.models.mounts import Mount
from console.models.nodes import Node
from console.models.operations import UNFINISHED, Operation
from console.models.retention import ExpiryMark
from console.models.silences import active_silences
from console.models.snapshots import Snapshot
from console.models.sources import SyncRun
from console.models.tokens import IdempotentRequest

BATCH = 2000
SECONDS_PER_STEP = 10
IDLE_SYNCS_KEPT_FOR = timedelta(hours=1)
IDEMPOTENCY_KEYS_KEPT_FOR = timedelta(hours=24)


def expire_all() -> None:
    """Delete expired events, sync runs, idempotency keys and sessions, and what went or ended long ago, in batches.

    What is left when the time is up waits for the next round.
    """
    for step in (_expire_events, _expire_sync_runs, _expire_idempotency_keys, _expire_sessions):
        _repeat(step)
    for rows in (*_long_gone(), *_orphaned_notes()):
        deadline = time.monotonic() + SECONDS_PER_STEP
        for _ in delete_batches(rows):
            if time.monotonic() > deadline:
                break


def _long_gone() -> list[QuerySet[Any]]:
    """Finished operations, retired nodes, and gone apps, servers, volumes and snapshots, unless still named."""
    cutoff = timezone.now() - settings.GONE_RETENTION
    unfinished = Operation.objects.filter(state__in=UNFINISHED)

    def unless(rows: QuerySet[Any], link: str) -> Q:
        return ~Q(pk__in=rows.exclude(**{link: None}).values(link))

    # An excluded node is not gone, and agents and tasks have a retention of their own.
    nodes = Node.objects.filter(unless(unfinished, "node"), excluded=False, gone_at__lt=cutoff)
    nodes = nodes.filter(unless(active_silences(), "node"))
    for model in (Agent, Task):
        nodes = nodes.exclude(Exists(model.objects.filter(node=OuterRef("pk"))))
    servers = Server.objects.filter(
        unless(unfinished, "source"),
        unless(unfinished, "target"),
        unless(Node.objects.all(), "server"),
        ~Exists(Attachment.objects.filter(server=OuterRef("pk"), volume__gone_at=None)),
        gone_at__lt=cutoff,
    )
    # Batch frameworks leave many, so they go as early as tasks do. One whose volume is still there says whose that was.
    apps = App.objects.filter(unless(unfinished, "app"), gone_at__lt=timezone.now() - settings.TASK_RETENTION)
    apps = apps.filter(unless(active_silences(), "app"))
    apps = apps.exclude(Exists(Mount.objects.filter(app=OuterRef("pk"), volume__isnull=False, volume__gone_at=None)))
    apps = apps.exclude(Exists(LocalVolume.objects.filter(app=OuterRef("pk"), gone_at=None)))
    own_app = App.objects.filter(framework=OuterRef("framework"), name=OuterRef("name"))
    return [
        apps,
        AppDefinition.objects.filter(~Exists(own_app), removed=True),
        # Those of a node that is still out of service say why it is.
        Operation.objects.filter(finished_at__lt=cutoff)
        .exclude(parent__in=unfinished)
        .exclude(node__in=Node.objects.filter(gone_at=None, agent_state__in=("deactivated", "draining", "drained"))),
        nodes,
        servers,
        Snapshot.objects.filter(unless(unfinished, "snapshot"), gone_at__lt=cutoff),
        Volume.objects.filter(unless(unfinished, "volume"), gone_at__lt=cutoff),
    ]


def _orphaned_notes() -> Iterator[QuerySet[Note]]:
    """Notes whose subject has been deleted. The audit log keeps their text."""
    for kind in Note.objects.order_by().values_list("kind", flat=True).distinct():
        if model := tracked_models().get(kind):
            yield Note.objects.filter(~Exists(model._base_manager.filter(pk=OuterRef("object_id"))), kind=kind)


def _repeat(step: Callable[[], int]) -> None:
    deadline = time.monotonic() + SECONDS_PER_STEP
    while step() == BATCH:
        if time.monotonic() > deadline:
            return


def _expire_events() -> int:
    """Delete one batch of events that are past their retention, and return how many.

    It deletes only from the log's start, whatever the clocks said, so that what remains has no hole.
    """
    cutoff = timezone.now() - settings.EVENT_RETENTION
    oldest = Event.objects.order_by("version").values_list("version", "at")[:BATCH]
    # One from a clock that was far ahead goes with the next that has expired, or it would hold up all after it.
    far_ahead = timezone.now() + settings.EVENT_RETENTION
    passed = list(takewhile(lambda event: not cutoff <= event[1] <= far_ahead, oldest))
    expired = [version for version, at in passed if at < cutoff]
    if expired:
        with changes.writing():
            if Event.objects.filter(version__lte=expired[-1]).delete()[0]:
                ExpiryMark.objects.update_or_create(pk=1, defaults={"version": expired[-1]})
    return len(expired)


def _expire_sync_runs() -> int:
    now = timezone.now()
    idle = Q(finished_at__lt=now - IDLE_SYNCS_KEPT_FOR, error="", counts={})
    # A paused source still shows its last sync.
    newest = SyncRun.objects.values("cluster", "cloud").annotate(newest=Max("pk")).values("newest")
    old = SyncRun.objects.filter(idle | Q(started_at__lt=now - settings.EVENT_RETENTION))
    return _delete_batch(old.exclude(pk__in=newest))


def _expire_idempotency_keys() -> int:
    return _delete_batch(IdempotentRequest.objects.filter(at__lt=timezone.now() - IDEMPOTENCY_KEYS_KEPT_FOR))


def _expire_sessions() -> int:
    return _delete_batch(Session.objects.filter(expire_date__lt=timezone.now()))


def _delete_batch(rows: QuerySet[Any]) -> int:
    if ids := list(rows.values_list("pk", flat=True)[:BATCH]):
        rows.model._default_manager.filter(pk__in=ids).delete()
    return len(ids)
