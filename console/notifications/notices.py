"""Writes down what a channel has been told. Call these inside `changes.writing`, with the channel's lease."""

from collections.abc import Sequence

from django.utils import timezone

from console.db.bulk import batches
from console.models.notifications import Channel, Notice
from console.notifications.messages import Item

_BATCH = 500
_WORDING = ["headline", "path", "fields"]


def note_sending(channel: Channel, items: Sequence[Item]) -> list[str]:
    """Count the open problems as told before they are sent, and return the keys of those that were not until now.

    If the reply is lost or the worker dies, they are then sent again, and still get their closing message.
    """
    told = set(channel.notices.filter(told=True).values_list("key", flat=True))
    first_told = [item for item in items if not item.is_over and item.key not in told]
    _store([_notice(channel, item, told=True) for item in first_told], ["told"])
    # If one of these gets worse again, it must not be taken for still firing.
    for some in batches([item.key for item in items if item.reason == "eased"], _BATCH):
        channel.notices.filter(key__in=some).update(rank=None)
    return [item.key for item in first_told]


def note_refused(channel: Channel, keys: list[str]) -> None:
    """Take back `note_sending`, for a message that certainly did not arrive."""
    for some in batches(keys, _BATCH):
        channel.notices.filter(key__in=some).update(told=False)


def note_sent(channel: Channel, items: Sequence[Item]) -> None:
    _settle(channel, [item for item in items if not item.is_over])
    forget(channel, [item.key for item in items if item.is_over])


def note_skipped(channel: Channel, items: Sequence[Item]) -> None:
    _settle(channel, items)


def forget(channel: Channel, keys: list[str]) -> None:
    for some in batches(keys, _BATCH):
        channel.notices.filter(key__in=some).delete()


def _settle(channel: Channel, items: Sequence[Item]) -> None:
    settled = [_notice(channel, item, rank=item.rank, version=item.version) for item in items]
    _store(settled, ["rank", "version", "at"])


def _notice(channel: Channel, item: Item, **values: object) -> Notice:
    wording = {name: getattr(item, name) for name in _WORDING}
    return Notice(channel=channel, key=item.key, at=timezone.now(), **wording, **values)


def _store(notices: list[Notice], columns: list[str]) -> None:
    Notice.objects.bulk_create(
        notices, _BATCH, update_conflicts=True, unique_fields=["channel", "key"], update_fields=[*columns, *_WORDING]
    )
