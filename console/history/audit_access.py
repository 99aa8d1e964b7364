"""Audit entries for sign-ins and log reads. Those that may come in floods are counted or merged."""

import logging
from datetime import timedelta

from django.db import Error as DatabaseFailure
from django.db.models import Model
from django.utils import timezone

from console.history import audit, changes
from console.models.history import FAILED_SIGN_IN, SIGN_IN, AuditEntry
from console.models.users import User
from console.rights import Actor, Via, user_actor
from providers.text import clean

log = logging.getLogger(__name__)

READS_MERGE_FOR = timedelta(hours=1)
OWN_ENTRIES_AN_HOUR = 10
"""For a user and an address each. With the two shared entries, an hour has at most twelve for failed sign-ins."""
MOST_LISTED = 20
_UNKNOWN_NAMES = ""
_FURTHER_USERS = "further users"


def signed_in(user: User, via: Via, how: str) -> None:
    audit.record(user_actor(user, via), SIGN_IN, user, how)


def failed_sign_in(user: User | None, via: Via, why: str) -> None:
    """Count a failure in this hour's entry for it. It takes no typed name, since people type passwords there."""
    stranger = Actor("", via, ())
    with changes.writing():
        now = timezone.now()
        hour = now.replace(minute=0, second=0, microsecond=0)
        entries = list(AuditEntry.objects.filter(action=FAILED_SIGN_IN, at__gte=hour, at__lt=hour + timedelta(hours=1)))
        entry = _counting(entries, user, stranger)
        entry.count += 1
        entry.at = entry.at if entry.pk else now
        seen = {"addresses": stranger.address, "reasons": why, "users": user.username if user else ""}
        for name, value in seen.items():
            listed = entry.changes.get(name, [None, []])[1]
            if value and value not in listed and len(listed) < MOST_LISTED:
                entry.changes[name] = [None, [*listed, value]]
        entry.changes["last_attempt"] = [None, f"{now:%Y-%m-%dT%H:%M:%S}Z"]
        entry.detail = " ".join(entry.changes["reasons"][1])
        entry.save()


def _counting(entries: list[AuditEntry], user: User | None, stranger: Actor) -> AuditEntry:
    """The entry that counts this failure. A new one is not saved yet."""
    own = [each for each in entries if each.object_id]
    found = (each for each in own if user and (each.object_id, each.address) == (user.pk, stranger.address))
    if entry := next(found, None):
        return entry
    new = AuditEntry(via=stranger.via, action=FAILED_SIGN_IN, kind=User.KIND, address=stranger.address, count=0)
    if user and len(own) < OWN_ENTRIES_AN_HOUR:
        new.object_id, new.name = user.pk, user.username
        return new
    new.name = _FURTHER_USERS if user else _UNKNOWN_NAMES
    return next((each for each in entries if not each.object_id and each.name == new.name), new)


def log_was_read(actor: Actor, action: str, subject: Model, file: str = "") -> None:
    """Record a read, unless the same reader's is less than an hour old. So a tail that polls writes once an hour."""
    same = AuditEntry.objects.filter(
        kind=getattr(subject, "KIND", ""),
        object_id=subject.pk,
        action=action,
        detail=audit.kept_detail(file),
        actor=clean(actor.name, 150),
        via=actor.via,
        token=actor.token,
        address=actor.address,
        at__gt=timezone.now() - READS_MERGE_FOR,
        at__lte=timezone.now() + timedelta(minutes=1),
    )
    if same.exists():
        return
    try:
        with changes.writing():
            if not same.exists():
                audit.record(actor, action, subject, file)
    except DatabaseFailure as error:  # a full disk is just when somebody needs a log
        log.warning(
            "Not audited: %s from %s did %r to %s %r: %s", actor.name, actor.address, action, subject, file, error
        )
