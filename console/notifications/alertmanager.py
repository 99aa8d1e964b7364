"""Keeps an Alertmanager's alerts in step with what is open.

Alertmanager stores no alert across a restart, so all are sent again and again. Each is stored before it is first sent,
so that its very labels can be resolved, whichever side restarts.
"""

import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.crypto.sealing import opens, unseal
from console.db import clock
from console.db.bulk import batches
from console.errors import SettingError
from console.history import audit, changes
from console.models.findings import Finding
from console.models.notifications import Channel, SentAlert
from console.models.operations import Operation
from console.models.restores import RestoreHold
from console.notifications import alerts
from console.notifications.messages import Message
from console.words import counted
from providers import alertmanager, notify
from providers.errors import ConfigError, ProviderError

log = logging.getLogger(__name__)

RESEND_EVERY = timedelta(seconds=30)
LIFETIME = timedelta(hours=24)
"""How long an alert fires with no word from us. Alertmanager's own 5 minutes would resolve all when Moorage is down."""
RESOLVED_RESENT_FOR = timedelta(minutes=15)
"""Alertmanager passes a change on only at its group's next interval, and may restart before that."""

_LOOK_EVERY = timedelta(seconds=3)
_FIRST_RETRY = timedelta(seconds=10)
# A request waits for it.
_WITHDRAWAL_SECONDS = 5
_BATCH = 500
_LISTED = 10
_STORED = ["problem", "labels", "annotations", "started_at", "ended_at", "sent_at"]


def take_turn(channel: Channel, held: QuerySet[Channel]) -> tuple[Message, Exception | None] | None:
    """Send what is new or due again. Return what to record of that, and why it failed; a mere repeat is not recorded.

    `held` finds the channel for as long as this worker has its lease.
    """
    through, unsettled = changes.latest_version(), alerts.has_unsettled()
    times = set(channel.alerts.values_list("sent_at", flat=True).distinct())
    repeats = bool(channel.failures) or any(at and not clock.is_within(at, RESEND_EVERY) for at in times)
    has_news = None in times or changes.any_since(channel.version, (Finding.KIND, Operation.KIND, Channel.KIND))
    due: list[SentAlert] = []
    if repeats or has_news or (channel.has_more and not times):
        due = [alert for alert in _bring_up_to_date(channel, held) if repeats or alert.sent_at is None]
    news = [alert for alert in due if alert.sent_at is None]
    failure = _send(channel, due) if due else None
    if due and not held.exists() and _has_left(channel):  # it may just have fired again what was withdrawn
        _withdraw(channel, due, "its channel has changed")
        return None
    if failure:
        wait = min(_FIRST_RETRY * (channel.failures + 1), RESEND_EVERY)
        held.update(failures=channel.failures + 1, has_more=True, next_look_at=timezone.now() + wait)
    else:
        _note_sent(channel, held, due)
        version, has_more = channel.version if unsettled else through, unsettled or channel.alerts.exists()
        held.update(failures=0, version=version, has_more=has_more, next_look_at=timezone.now() + _LOOK_EVERY)
    return (_summary(news or due), failure) if failure or news or (due and channel.last_error) else None


def leave(channel: Channel, why: str) -> None:
    """Resolve a channel's alerts once this transaction has paused, redirected or removed it.

    They would otherwise repeat for a day, whatever became of their problems. Give the channel as it was.
    """
    if not channel.is_alertmanager:
        return
    Channel.objects.filter(pk=channel.pk).update(lease_token="", next_look_at=timezone.now())
    sent = list(channel.alerts.all())
    channel.alerts.all().delete()
    if sent and not RestoreHold.objects.exists():
        as_it_was = Channel(pk=channel.pk, name=channel.name, credentials=channel.credentials)
        transaction.on_commit(partial(_withdraw, as_it_was, sent, why))


def is_same_alertmanager(channel: Channel, url: str) -> bool:
    """Whether the URL differs from the channel's in no more than its login. A lost URL is taken to be the same."""
    if not (channel.is_alertmanager and alertmanager.is_its_url(url)):
        return False
    return not _can_open(channel) or alertmanager.address_of(_url(channel)) == alertmanager.address_of(url)


def _bring_up_to_date(channel: Channel, held: QuerySet[Channel]) -> list[SentAlert]:
    """Store what should fire and what has ended, and return it all, the firing first. News has no `sent_at`."""
    now = timezone.now()
    if channel.failures:  # these have expired by themselves
        channel.alerts.filter(ended_at__lt=now - LIFETIME).delete()
    stored = {alert.fingerprint: alert for alert in channel.alerts.all()}
    firing = [alert for alert in stored.values() if alert.ended_at is None]
    wanted = alerts.wanted_alerts(channel, firing)
    changed = []
    for fingerprint, alert in wanted.items():
        if (old := stored.get(fingerprint)) and old.ended_at is None:
            alert.started_at, alert.sent_at = old.started_at, old.sent_at
            if (alert.problem, alert.annotations) == (old.problem, old.annotations):
                continue
        changed.append(alert)
    ended = [alert for alert in firing if alert.fingerprint not in wanted]
    reasons = alerts.why_ended(ended, wanted.values())
    for alert in ended:
        alert.pk, alert.ended_at, alert.sent_at = None, now, None
        alert.annotations["ended"] = reasons[alert.problem]
    for some in batches([*changed, *ended], _BATCH):
        with changes.writing():
            if not held.update(has_more=True):
                return []
            SentAlert.objects.bulk_create(
                some, update_conflicts=True, unique_fields=["channel", "fingerprint"], update_fields=_STORED
            )
    return [*wanted.values(), *(alert for fingerprint, alert in stored.items() if fingerprint not in wanted)]


def _note_sent(channel: Channel, held: QuerySet[Channel], sent: Sequence[SentAlert]) -> None:
    now = timezone.now()
    for some in batches([alert.fingerprint for alert in sent], 5000):
        with changes.writing():
            if held.exists():
                rows = channel.alerts.filter(fingerprint__in=some)
                rows.filter(ended_at__lt=now - RESOLVED_RESENT_FOR).delete()
                rows.update(sent_at=now)


def _send(channel: Channel, due: Sequence[SentAlert], seconds: float = notify.TIMEOUT_SECONDS) -> Exception | None:
    try:
        taken_over = _fired_by_others(channel) if any(alert.ended_at for alert in due) else set()
        ours = (alert for alert in due if not (alert.ended_at and alert.fingerprint in taken_over))
        alertmanager.send(_url(channel), map(_as_posted, ours), seconds)
    except (ProviderError, ConfigError, SettingError) as error:
        log.warning("The channel %s was not notified. %s", channel, error)
        return error
    return None


def _fired_by_others(channel: Channel) -> set[str]:
    """What other channels keep firing in the same Alertmanager, where resolving it would make it flap."""
    others = Channel.objects.filter(service=alertmanager.SERVICE).exclude(pk=channel.pk)
    same = [other for other in others if _can_open(other) and is_same_alertmanager(other, _url(channel))]
    return set(SentAlert.objects.filter(channel__in=same, ended_at=None).values_list("fingerprint", flat=True))


def _as_posted(alert: SentAlert) -> alertmanager.Alert:
    now = timezone.now()
    # An end that lies ahead of Alertmanager's clock, by however little, resolves nothing.
    ends_at = min(alert.ended_at, now) - timedelta(seconds=1) if alert.ended_at else now + LIFETIME
    starts_at = min(alert.started_at, now, ends_at)
    return alertmanager.Alert(alert.labels, alert.annotations, starts_at, ends_at, alert.annotations.get("link", ""))


def _has_left(channel: Channel) -> bool:
    current = Channel.objects.filter(pk=channel.pk, enabled=True).first()
    return current is None or (_can_open(current) and not is_same_alertmanager(channel, _url(current)))


def _withdraw(channel: Channel, sent: Sequence[SentAlert], why: str) -> None:
    for alert in (alert for alert in sent if alert.ended_at is None):
        alert.ended_at, alert.annotations["ended"] = timezone.now(), f"It may not be over, but {why}."
    if failure := _send(channel, sent, _WITHDRAWAL_SECONDS):
        detail = f"{counted(len(sent), 'alert')} may fire for another 24 hours. {failure}"
        audit.record(audit.SYSTEM, "abandon alerts", channel, detail)


def _summary(sent: Sequence[SentAlert]) -> Message:
    resolved = sum(alert.ended_at is not None for alert in sent)
    counts = {"firing": len(sent) - resolved, "resolved": resolved}
    lines = [f"{'Resolved' if one.ended_at else 'Firing'}: {one.annotations['summary']}" for one in sent[:_LISTED]]
    more = [f"And {len(sent) - _LISTED:,} more."] if len(sent) > _LISTED else []
    title = ", ".join(f"{counted(count, 'alert')} {state}" for state, count in counts.items() if count)
    return Message(title, "\n".join([*lines, *more]))


def _can_open(channel: Channel) -> bool:
    return bool(channel.credentials) and opens(channel.credentials)


def _url(channel: Channel) -> str:
    if channel.url_problem:
        raise ConfigError(channel.url_problem)
    return str(unseal(channel.credentials)["url"])
