"""Sets up notification channels, for pages, the API and Django admin alike."""

from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from console.crypto.sealing import opens, seal, unseal
from console.db.validation import require_valid
from console.errors import Conflict, NotFound, Refused
from console.history import audit, changes
from console.kinds.finding_rule import known_kinds
from console.models.notifications import Channel, Delivery
from console.models.restores import require_released
from console.models.users import Role
from console.notifications import alertmanager
from console.notifications.messages import Message
from console.notifications.sending import deliver
from console.rights import Actor, require
from providers import notify
from providers.errors import ConfigError

# Each link to sources, and the column that keeps their names.
_LIMITS = {"clusters": "cluster_names", "clouds": "cloud_names"}


def add_channel(values: Mapping[str, Any], actor: Actor) -> Channel:
    """Create a notification channel, which is told of what is open already, and of what happens afterwards.

    `values` are the model's fields, and `url`.
    """
    require(actor, Role.ADMIN)
    if not values.get("url"):
        raise Refused("A channel needs a URL.")
    columns = {"send_resolved": True, "fold_effects": True} | _columns(values)
    channel = Channel(**columns, skips_open=False, is_catching_up=True)
    with audit.acting(actor):
        _validate(channel)
        channel.version = changes.latest_version()
        changes.create(channel)
        _limit(channel, values)
        audit.record(actor, "add channel", channel, channel.service)
    return channel


def edit_channel(channel: Channel, values: Mapping[str, Any], actor: Actor) -> None:
    """Change a notification channel's settings.

    A blank URL keeps the stored one. Unsent news is tried again at once, unless the channel was paused. What is open
    is sent if the limits now let it through, or if the URL is another.
    """
    require(actor, Role.ADMIN)
    columns = _columns(values)
    with audit.acting(actor):
        if (edited := Channel.objects.filter(pk=channel.pk).first()) is None:
            raise NotFound(f"The channel {channel} has been removed.")
        restart: dict[str, Any] = {"has_more": True, "is_catching_up": True}
        if not edited.enabled:
            restart["version"] = changes.latest_version()
        elif columns.get("enabled") is False:
            restart["skips_open"] = True
        if edited.failures:
            restart |= {"failures": 0, "next_look_at": timezone.now()}
        if _is_another_url(edited, values.get("url", "").strip()):
            edited.notices.filter(told=True).update(rank=None)
        if columns.get("enabled") is False:
            alertmanager.leave(edited, "its channel was paused")
        elif "credentials" in columns and not alertmanager.is_same_alertmanager(edited, values["url"].strip()):
            alertmanager.leave(edited, "its channel now sends elsewhere")
        changed = [name for name, value in columns.items() if getattr(edited, name) != value]
        for name, value in columns.items():
            setattr(edited, name, value)
        _validate(edited)
        changed = [name for name in changed if name not in (*_LIMITS.values(), "console_url")]
        changed += _limit(edited, values)
        changes.update(channel, **columns, **restart)
        if changed:
            audit.record(actor, "edit channel", channel, f"Changed: {', '.join(changed)}.")


def remove_channel(channel: Channel, actor: Actor) -> None:
    require(actor, Role.ADMIN)
    with audit.acting(actor):
        audit.record(actor, "remove channel", channel)
        for stored in Channel.objects.filter(pk=channel.pk):
            alertmanager.leave(stored, "its channel was removed")
        changes.delete(channel)


def send_test(channel: Channel, actor: Actor, console_url: str = "") -> Delivery:
    """Send a test message now. A `console_url` is kept for the links of this message and of later ones."""
    require(actor, Role.ADMIN)
    require_released()
    audit.record(actor, "test channel", channel)
    if console_url:
        changes.update(channel, console_url=console_url)
    body = f"{actor.name} asked for this test of the channel {channel}.\n{channel.link()}".strip()
    delivery = deliver(channel, Message("Test from Moorage", body, fields={"problems": [], "problems_left_out": 0}))
    if not delivery.error:  # it works again, so unsent news need not wait out its pause
        Channel.objects.filter(pk=channel.pk, failures__gt=0).update(failures=0, next_look_at=timezone.now())
    return delivery


def _columns(values: Mapping[str, Any]) -> dict[str, Any]:
    columns = {name: value for name, value in values.items() if name not in _LIMITS}
    columns |= {_LIMITS[link]: sorted({each.name for each in values[link]}) for link in _LIMITS if link in values}
    if "kinds" in columns:
        columns["kinds"] = sorted(set(columns["kinds"]))
        if unknown := [kind for kind in columns["kinds"] if kind not in known_kinds()]:
            raise Refused(f"There is no kind {unknown[0][:64]!r}. Known: {', '.join(sorted(known_kinds()))}.")
    if url := columns.pop("url", "").strip():
        try:
            columns |= {"service": notify.service_name(url)[:100], "credentials": seal({"url": url}), "last_error": ""}
        except ConfigError as error:
            raise Refused(str(error)) from None
    return columns


def _limit(channel: Channel, values: Mapping[str, Any]) -> list[str]:
    """Store the clusters and clouds among the values, and return which of the two changed."""
    changed = []
    for link in (link for link in _LIMITS if link in values):
        stored, wanted = getattr(channel, link), set(values[link])
        if gone := wanted - set(stored.model.objects.filter(pk__in=[each.pk for each in wanted])):
            raise Refused(f"{gone.pop()} has been removed.")
        names_before = Channel.objects.values_list(_LIMITS[link], flat=True).get(pk=channel.pk)
        if set(stored.all()) != wanted or (names_before and not wanted):
            changed.append(link)
        stored.set(wanted)
    return changed


def _is_another_url(channel: Channel, url: str) -> bool:
    return (
        bool(url and channel.credentials) and opens(channel.credentials) and unseal(channel.credentials)["url"] != url
    )


def _validate(channel: Channel) -> None:
    if Channel.objects.filter(name=channel.name).exclude(pk=channel.pk).exists():
        raise Conflict(f"There is already a channel named {channel.name}.")
    require_valid(channel)
