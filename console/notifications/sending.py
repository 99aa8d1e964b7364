"""Sends each channel its news: gathered while a storm lasts, and tried again until it is taken."""

import logging
import uuid
from dataclasses import replace
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from console.crypto.sealing import unseal
from console.db import clock
from console.errors import SettingError
from console.history import changes
from console.models.findings import Finding
from console.models.notifications import Channel, Delivery, Notice
from console.models.operations import Operation
from console.models.restores import NOT_HELD
from console.notifications import alertmanager, failures, notices
from console.notifications.audience import covered_findings
from console.notifications.messages import Item, Message, briefly, compose, incident_of
from console.notifications.news import News, news_for
from console.notifications.problems import FAILURE_KEYS
from console.queue import broker
from providers import notify
from providers.errors import ConfigError, ProviderError

log = logging.getLogger(__name__)

LOOK_EVERY = timedelta(seconds=3)
# News waits until none has come for QUIET, but no longer than LONGEST_WAIT.
QUIET = timedelta(seconds=5)
LONGEST_WAIT = timedelta(seconds=30)
SPACING = timedelta(seconds=30)
FIRST_RETRY = timedelta(seconds=10)
LONGEST_RETRY = timedelta(minutes=5)
LEASE = timedelta(seconds=3 * notify.TIMEOUT_SECONDS)
KEPT_DELIVERIES = 50
# PagerDuty takes about 120 events a minute for one key, and a minute may touch three rounds.
_INCIDENTS_AT_ONCE = 40
_AFTER_REFUSED_PASSWORD = timedelta(minutes=30)
_FAILURES = (ProviderError, ConfigError, SettingError)


def wake_due_channels() -> None:
    if due := list(_due().values_list("pk", "version", Q(has_more=True) | Exists(_old_failures(OuterRef("pk"))))):
        latest = changes.latest_version()
        for pk in (pk for pk, version, has_more in due if has_more or version != latest):
            broker.wake("moorage.notify", pk, expires=LOOK_EVERY.total_seconds())


def send_news(pk: int) -> None:
    """Send a due channel its unsent news, once a burst has settled, and schedule the next check.

    A worker that dies between sending and recording it causes one repeated message, never a lost one.
    """
    lease = uuid.uuid4().hex
    if not _due().filter(pk=pk).update(lease_token=lease, next_look_at=timezone.now() + LEASE):
        return
    held = Channel.objects.filter(pk=pk, lease_token=lease)
    if (channel := held.first()) is None:
        return
    if not channel.is_alertmanager:
        _take_turn(channel, held)
    elif outcome := alertmanager.take_turn(channel, held):
        _record(channel, *outcome)


def deliver(channel: Channel, message: Message) -> Delivery:
    """Send now, and record how it went."""
    return _record(channel, message, _send(channel, message))


def _take_turn(channel: Channel, held: QuerySet[Channel]) -> None:
    """`held` finds the channel for as long as this worker has its lease."""
    through, now = changes.latest_version(), timezone.now()
    has_news = channel.has_more or changes.any_since(channel.version, (Finding.KIND, Operation.KIND, Channel.KIND))
    if not (has_news or _old_failures(channel.pk).exists()):
        held.update(version=through, next_look_at=now + LOOK_EVERY)
        return
    # No event says that a finding has got its cause.
    awaiting = covered_findings(channel).filter(awaits_cause=True).exists()
    news = news_for(channel, through)
    _note_unsent(channel, held, news)
    items = [item for item in news.items if not item.waits]
    caught_up = {
        "version": min(through, news.unread_from - 1) if news.unread_from else through,
        "has_more": awaiting or len(items) < len(news.items),
        "is_catching_up": False,
    }
    if not items:
        held.update(**caught_up, next_look_at=now + LOOK_EVERY)
        return
    if _may_yet_recover(news.items):
        held.update(has_more=True, next_look_at=now + LOOK_EVERY)
        return
    times = [item.at for item in items]
    latest = now if awaiting else max(times)
    if -clock.SKEW <= now - latest < QUIET and now - min(times) < LONGEST_WAIT:
        held.update(has_more=True, next_look_at=min(latest + QUIET, min(times) + LONGEST_WAIT))
        return
    failure, is_all = _send_round(channel, held, items)
    if failure:
        wait = min(FIRST_RETRY * 2 ** min(channel.failures, 10), LONGEST_RETRY)
        wait = _AFTER_REFUSED_PASSWORD if isinstance(failure, notify.PasswordRefused) else wait
        held.update(failures=channel.failures + 1, has_more=True, next_look_at=timezone.now() + wait)
    else:
        held.update(failures=0, **caught_up if is_all else {"has_more": True}, next_look_at=timezone.now() + SPACING)


def _may_yet_recover(items: list[Item]) -> bool:
    """Whether the only news is of causes that are over, and of effects that have had little time to follow."""
    still_open = [item for item in items if not item.is_over]
    return bool(still_open) and all(item.reason == "outlived_cause" and item.waits for item in still_open)


def _old_failures(channel: int | OuterRef) -> QuerySet[Notice]:
    """No event says that a failed operation has been watched for long enough."""
    since = timezone.now() - failures.WATCHED_FOR
    return Notice.objects.filter(channel=channel, key__startswith=FAILURE_KEYS, at__lte=since)


def _note_unsent(channel: Channel, held: QuerySet[Channel], news: News) -> None:
    if news.spent or channel.skips_open:
        with changes.writing():
            if held.filter(enabled=True).update(skips_open=False):
                notices.note_skipped(channel, news.skipped)
                notices.forget(channel, news.spent)


def _send_round(channel: Channel, held: QuerySet[Channel], items: list[Item]) -> tuple[Exception | None, bool]:
    """Send one message, or an event for each incident. Return why that failed, and whether all has been sent."""
    try:
        url = _url(channel)
        room, as_incidents = notify.room(url), channel.send_resolved and notify.has_incidents(url)
    except _FAILURES:  # sending meets it again, and records it
        room, as_incidents = 32_000, False
    for some in [[item] for item in items[:_INCIDENTS_AT_ONCE]] if as_incidents else [items]:
        with changes.writing():
            if not held.update(next_look_at=timezone.now() + LEASE):
                return None, False
            first_told = notices.note_sending(channel, some)
        failure = _send_items(channel, some, room, as_incidents)
        arrived = failure is None or isinstance(failure, notify.PartlyDelivered)
        with changes.writing():
            if held.exists() and arrived:
                notices.note_sent(channel, some)
            elif held.exists() and not isinstance(failure, notify.MaybeDelivered):
                notices.note_refused(channel, first_told)
        if not arrived:
            return failure, False
    return None, not as_incidents or len(items) <= _INCIDENTS_AT_ONCE


def _send_items(channel: Channel, items: list[Item], room: int, as_incident: bool) -> Exception | None:
    """Send the items as one message, and return why that failed. One that is rejected must not block later ones."""
    site = channel.link()
    incident = incident_of(items[0], site) if as_incident else None
    for message in (compose(items, room, site), briefly(items, site)):
        failure = _send(channel, replace(message, incident=incident))
        _record(channel, message, failure)
        if not isinstance(failure, notify.MessageRejected):
            break
        incident = incident and replace(incident, details={})
    return failure


def _url(channel: Channel) -> str:
    if channel.url_problem:
        raise ConfigError(channel.url_problem)
    return str(unseal(channel.credentials)["url"])


def _send(channel: Channel, message: Message) -> Exception | None:
    try:
        notify.send(_url(channel), message.title, message.body, message.tone, message.fields, message.incident)
    except _FAILURES as error:
        log.warning("The channel %s was not notified. %s", channel, error)
        return error
    return None


def _record(channel: Channel, message: Message, failure: Exception | None) -> Delivery:
    delivery = Delivery(channel=channel, title=message.title[:255], body=message.body, error=str(failure or ""))
    with changes.writing():
        if Channel.objects.filter(pk=channel.pk).exists():
            reached = failure is None or isinstance(failure, notify.PartlyDelivered)
            sent = {"last_sent_at": delivery.at} if reached else {}
            changes.update(channel, last_error=delivery.error, **sent)
            delivery.save()
            old = channel.deliveries.order_by("-pk").values_list("pk", flat=True)[KEPT_DELIVERIES:]
            Delivery.objects.filter(pk__in=list(old)).delete()
    return delivery


def _due() -> QuerySet[Channel]:
    return Channel.objects.filter(NOT_HELD, enabled=True, next_look_at__lte=timezone.now())
