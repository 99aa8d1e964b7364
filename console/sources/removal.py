"""Forgets a cluster or a cloud. Nothing changes in the scheduler or in the cloud itself.

One short transaction takes the source out of sight and frees its name. Its rows, of which there may be a million,
are then deleted in batches by whoever comes next, so that a crash loses nothing and other writers are not held up.
"""

import time
from collections.abc import Iterator
from itertools import accumulate

from django.utils import timezone

from console.accounts.grants import end_grants
from console.errors import Conflict, NotFound, Refused
from console.history import audit, changes
from console.history.removal import clear_dependants, delete_batches, unlink_batches
from console.kinds import task_index
from console.mirror.schedule import SOURCE_MODELS
from console.models.balancers import Balancer
from console.models.base import SealedField
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.grants import all_grants
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.operations import UNFINISHED, Operation
from console.models.probes import Probe
from console.models.sources import Source
from console.models.tokens import Token
from console.models.users import Role
from console.rights import Actor, require
from console.words import counted
from console.workloads.volume_owners import disown_volumes

ROWS_AT_ONCE = 2000
"""A small source is wholly deleted before its removal is answered."""
SECONDS_PER_JOB = 4


def remove_source(source: Source, confirmation: str, actor: Actor) -> None:
    """Take a source out of sight, and delete its first rows. A refusal changes nothing."""
    require(actor, Role.ADMIN, source)
    noun = str(source._meta.model_name)
    with audit.acting(actor):
        stored = type(source)._default_manager.filter(pk=source.pk).first()
        if stored is None:
            raise NotFound(f"{source.name} has already been removed.")
        if confirmation != stored.name:
            raise Refused(f"To remove the {noun}, confirm with its name: {stored.name}.")
        if count := Operation.objects.filter(state__in=UNFINISHED, **{noun: stored}).count():
            raise Conflict(f"{stored} has {counted(count, 'unfinished operation')}. Let them end, or resolve them.")
        end_grants(all_grants().filter(**{noun: stored}), actor, f"The {noun} was removed.")
        audit.record(
            actor, f"remove {noun}", stored, getattr(stored, "scheduler_address", getattr(stored, "auth_url", ""))
        )
        _cut_off(stored)
    for deleted in accumulate(_delete_rows(stored)):
        if deleted >= ROWS_AT_ONCE:
            break


def continue_removals(seconds: float = SECONDS_PER_JOB) -> None:
    """Delete more rows of removed sources, until none is left or the time is up."""
    deadline = time.monotonic() + seconds
    for source in being_removed():
        for _ in _delete_rows(source):
            if time.monotonic() > deadline:
                return


def being_removed() -> list[Source]:
    return [source for model in SOURCE_MODELS.values() for source in model._base_manager.exclude(removed_at=None)]


def _cut_off(source: Source) -> None:
    """Stop everything that acts for a source or with its secrets, and announce its end."""
    noun = str(source._meta.model_name)
    sum(delete_batches(Balancer._base_manager.filter(**{noun: source})))
    values: dict[str, object] = {field.name: "" for field in source._meta.fields if isinstance(field, SealedField)}
    if isinstance(source, Cluster):
        sum(delete_batches(Token._base_manager.filter(cluster=source)))
        Probe.objects.filter(cluster=source).delete()
        disown_volumes(source)
        values |= {"stream_owner": "", "stream_until": None, "cloud": None}
    elif isinstance(source, Cloud):
        sum(unlink_batches(source.clusters.all(), "cloud"))
    changes.log_events([changes.deletion_event(source)])
    values |= {"removed_at": timezone.now(), "paused": True, "lease_token": "", "lease_until": None}
    type(source)._base_manager.filter(pk=source.pk).update(name=f"{source.pk}~{source.name}"[:63], **values)


def _delete_rows(source: Source) -> Iterator[int]:
    """Delete a removed source's rows and then its own, yielding the size of each batch."""
    noun = str(source._meta.model_name)
    # Nodes and servers part first, so that no living source draws conclusions from a half-deleted one.
    nodes = Node._base_manager.filter(**{"cluster" if isinstance(source, Cluster) else "server__cloud": source})
    yield from unlink_batches(nodes, "server", match="", match_reason="", match_doubt="")
    yield from delete_batches(Finding._base_manager.filter(**{noun: source}))
    if isinstance(source, Cluster):
        # Before agents and nodes, or each task would be unlinked from those first.
        yield from delete_batches(Task._base_manager.filter(cluster=source), task_index.mark_stale)
    row = type(source)._base_manager.filter(pk=source.pk)
    yield from clear_dependants(row)
    with changes.writing():
        row.delete()
