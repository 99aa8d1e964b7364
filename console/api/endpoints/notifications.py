from typing import Any

from console.api.registry import Call, action, creates, deletes, updates
from console.config.site import url_to_keep
from console.kinds.notifications import CHANNELS, DELIVERIES
from console.models.notifications import Channel, Delivery
from console.models.users import Role
from console.notifications import channels
from console.serializers.channels import ChannelBody


def _values(call: Call) -> dict[str, Any]:
    return {**call.data, "console_url": url_to_keep(call.request)}


@creates(CHANNELS, Role.ADMIN, ChannelBody)
def create(call: Call) -> Channel:
    """Add a notification channel. It hears of what is open already, and of what happens from now on."""
    return channels.add_channel(_values(call), call.actor)


@updates(CHANNELS, Role.ADMIN, ChannelBody)
def update(call: Call) -> None:
    """Change a notification channel."""
    channels.edit_channel(call.row, _values(call), call.actor)


@deletes(CHANNELS, Role.ADMIN)
def delete(call: Call) -> None:
    """Remove a notification channel."""
    channels.remove_channel(call.row, call.actor)


@action(CHANNELS, "test", Role.ADMIN, returns=DELIVERIES)
def test(call: Call) -> Delivery:
    """Send a test message now. The reply's `error` is null if the service took it."""
    return channels.send_test(call.row, call.actor, url_to_keep(call.request))
