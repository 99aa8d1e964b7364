"""Records who asked for what."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import models

from console.history import changes, versions
from console.models.history import AuditEntry
from console.rights import ALL_RIGHTS, Actor
from providers.text import clean

SYSTEM = Actor("moorage", "system", ALL_RIGHTS, address="")


def shell_actor() -> Actor:
    """Whoever runs a command. They have all rights, since they can already open the database."""
    try:
        return Actor(getpass.getuser(), "command", ALL_RIGHTS)
    except (KeyError, OSError):  # a container's user may have no name
        return Actor("unknown", "command", ALL_RIGHTS)


@contextmanager
def acting(actor: Actor) -> Iterator[None]:
    """`changes.writing`, with the actor's name on the events, and the check of `versions.expecting`."""
    token = changes.current_actor.set(actor.name)
    try:
        with changes.writing():
            versions.check_expected()
            yield
    finally:
        changes.current_actor.reset(token)


def record(actor: Actor, action: str, subject: models.Model | None = None, detail: str = "") -> None:
    """Write an audit entry. Call it in the transaction that makes the change.

    `action` is a few words, such as "add cluster".
    """
    # Under the writers' lock even when alone, or a watch could pass its id before it has committed.
    with changes.writing():
        AuditEntry.objects.create(
            actor=clean(actor.name, 150),
            via=actor.via,
            action=action,
            kind=getattr(subject, "KIND", ""),
            object_id=subject.pk if subject else None,
            name=clean(str(subject or "")),
            detail=clean(detail, 4000),
            token=actor.token,
            address=actor.address,
        )
