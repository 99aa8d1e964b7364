"""What people do with a finding that they cannot mend at once, and what time does to it."""

from datetime import datetime, timedelta

from django.utils import timezone

from console.errors import Conflict, Refused
from console.history import audit, changes
from console.models.findings import KEEP_CLOSED, Finding
from console.models.users import Role
from console.rights import Actor, require
from providers.text import clean

LONGEST_NOTE = 2000
LONGEST_SNOOZE_HOURS = 90 * 24


def acknowledge(finding: Finding, actor: Actor, note: str = "") -> None:
    """Mark a finding as acknowledged, which it stays until it closes or gets more severe."""
    _handle(finding, actor, "acknowledge", Finding.State.ACKNOWLEDGED, note)


def snooze(finding: Finding, actor: Actor, hours: float, note: str = "") -> None:
    if not 0 < hours <= LONGEST_SNOOZE_HOURS:
        raise Refused(f"A snooze lasts more than 0 hours, and at most {LONGEST_SNOOZE_HOURS:,}.")
    _handle(finding, actor, "snooze", Finding.State.SNOOZED, note, timezone.now() + timedelta(hours=hours))


def reopen(finding: Finding, actor: Actor, note: str = "") -> None:
    _handle(finding, actor, "reopen", Finding.State.OPEN, note)


def wake_snoozed() -> None:
    due = Finding.objects.filter(gone_at=None, snoozed_until__lte=timezone.now())
    if due.exists():
        with changes.writing():
            batch = changes.Batch()
            for finding in due:
                batch.update(finding, state=Finding.State.OPEN, snoozed_until=None)
            batch.flush()


def prune_closed() -> None:
    old = Finding.objects.filter(gone_at__lt=timezone.now() - KEEP_CLOSED)
    while keys := list(old.values_list("pk", flat=True)[:500]):
        with changes.writing():
            batch = Finding.objects.filter(pk__in=keys)
            changes.log_events([changes.deletion_event(finding) for finding in batch])
            batch.delete()


def _handle(finding: Finding, actor: Actor, verb: str, state: str, note: str, until: datetime | None = None) -> None:
    require(actor, Role.OPERATOR, finding)
    if len(note) > LONGEST_NOTE:
        raise Refused(f"A note can have at most {LONGEST_NOTE:,} characters.")
    note = clean(note, LONGEST_NOTE).strip()
    with audit.acting(actor):
        if not Finding.objects.filter(pk=finding.pk, gone_at=None).exists():
            raise Conflict(f"The finding on {finding.subject} has closed by itself.")
        handled = {"handled_by": actor.name, "handled_at": timezone.now()} | ({"note": note} if note else {})
        changes.update(finding, state=state, snoozed_until=until, **handled)
        audit.record(actor, f"{verb} finding", finding, note)
