"""Records who asked for what, and what that changed."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, models

from console.history import changes, journal, versions
from console.history.audit_values import kept_values
from console.models.clouds import Cloud
from console.models.cluster_paths import USED_THROUGH
from console.models.clusters import Cluster
from console.models.history import AuditEntry
from console.rights import ALL_RIGHTS, Actor
from providers.formats.masking import mask_text
from providers.text import clean

SYSTEM = Actor("moorage", "system", ALL_RIGHTS, address="")

_Recorded = tuple[AuditEntry, type[models.Model]]
_recorded: ContextVar[list[_Recorded] | None] = ContextVar("recorded", default=None)


def shell_actor() -> Actor:
    """Whoever runs a command. They have all rights, since they can already open the database."""
    try:
        return Actor(getpass.getuser(), "command", ALL_RIGHTS)
    except (KeyError, OSError):  # a container's user may have no name
        return Actor("unknown", "command", ALL_RIGHTS)


@contextmanager
def acting(actor: Actor) -> Iterator[None]:
    """`changes.writing`, with the actor's name on the events, the check of `versions.expecting`, and `with_values`."""
    token = changes.current_actor.set(actor.name)
    try:
        with changes.writing(), with_values():
            versions.check_expected()
            yield
    finally:
        changes.current_actor.reset(token)


@contextmanager
def with_values() -> Iterator[None]:
    """Give each entry recorded inside what was written to its subject inside, whether before or after it."""
    recorded: list[_Recorded] = []
    token = _recorded.set(recorded)
    try:
        with journal.keeping() as written:
            yield
            # A transaction that is to be undone, as after a trial, takes no more queries.
            for entry, model in () if connection.needs_rollback else reversed(recorded):
                if values := kept_values(model, written.rows.pop((model, entry.object_id or 0), {})):
                    AuditEntry.objects.filter(pk=entry.pk).update(changes=entry.changes | values)
    finally:
        _recorded.reset(token)


def record(
    actor: Actor,
    action: str,
    subject: models.Model | None = None,
    detail: str = "",
    *,
    values: changes.Diff | None = None,
    within: models.Model | None = None,
) -> None:
    """Write an audit entry. Call it inside `acting`, with the change.

    `action` is a few words, such as "add cluster". `values` are any that `changes` does not write to the subject,
    as {field: [before, after]}, and must hold no secret. `within` gives the cluster and cloud instead of the subject.
    """
    # Under the writers' lock even when alone, or a watch could pass its id before it has committed.
    with changes.writing():
        entry = AuditEntry.objects.create(
            actor=clean(actor.name, 150),
            via=actor.via,
            action=action,
            kind=getattr(subject, "KIND", ""),
            object_id=subject.pk if subject else None,
            name=clean(str(subject or "")),
            detail=kept_detail(detail),
            changes=values or {},
            token=actor.token,
            address=actor.address,
            **_sources(within or subject),
        )
    if subject and (recorded := _recorded.get()) is not None:
        recorded.append((entry, subject._meta.model))


def kept_detail(detail: str) -> str:
    return clean(mask_text(detail), 4000)


def _sources(row: models.Model | None) -> dict[str, Any]:
    """The id and the present name of a row's cluster and cloud. Of several clusters it takes the first."""
    ids: dict[type[Cluster] | type[Cloud], int | None]
    if isinstance(row, Cluster | Cloud):
        ids = {type(row): row.pk}
    else:
        ids = {Cluster: getattr(row, "cluster_id", None) or _using(row), Cloud: getattr(row, "cloud_id", None)}
    found: dict[str, Any] = {}
    for model, pk in ids.items():
        if pk and (name := model._base_manager.filter(pk=pk).values_list("name", flat=True).first()):
            # A source that is being removed is stored as `ID~NAME`.
            found |= {f"{model._meta.model_name}_id": pk, f"{model._meta.model_name}": name.rpartition("~")[2]}
    return found


def _using(row: models.Model | None) -> int | None:
    if row is None:
        return None
    for path in USED_THROUGH.get(type(row), ()):
        users = type(row)._base_manager.filter(pk=row.pk).values_list(path, flat=True)
        if found := set(users) - {None}:
            return int(min(found))
    return None
