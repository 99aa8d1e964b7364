from typing import Any

from rest_framework import serializers

from console.api.fields import Named
from console.api.registry import Call, action, creates, deletes, updates
from console.config.site import url_to_keep
from console.kinds.notifications import CHANNELS, DELIVERIES
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.notifications import Channel, Delivery
from console.models.users import Role
from console.notifications import channels
from providers.notify import MAX_URL_LENGTH

_MOST_NAMES = 200


class _Limit(serializers.ListField):
    def __init__(self, child: serializers.CharField, help_text: str) -> None:
        super().__init__(child=child, required=False, help_text=help_text)

    def to_internal_value(self, data: Any) -> list[Any]:
        if isinstance(data, list) and len(data) > _MOST_NAMES:  # before each name costs a query
            raise serializers.ValidationError(f"Give at most {_MOST_NAMES} names.")
        return super().to_internal_value(data)


class ChannelBody(serializers.Serializer[None]):
    name = serializers.CharField(max_length=63)
    url = serializers.CharField(
        max_length=MAX_URL_LENGTH, help_text="A webhook, Alertmanager or Apprise URL. It is never shown again."
    )
    findings = serializers.ChoiceField(Channel.Findings.values, required=False, help_text="The least severity sent.")
    operations = serializers.BooleanField(required=False, help_text="Send those that fail or need attention.")
    enabled = serializers.BooleanField(required=False)
    clusters = _Limit(Named(Cluster), "Names. With none here and in `clouds`, it hears of all.")
    clouds = _Limit(Named(Cloud), "Names. With none here and in `clusters`, it hears of all.")
    kinds = _Limit(serializers.CharField(max_length=64), "Kinds of finding, and `operation_failed`. Empty means all.")
    send_resolved = serializers.BooleanField(required=False, help_text="Say when a problem is over. At first true.")
    fold_effects = serializers.BooleanField(required=False, help_text="Fold effects under their cause. At first true.")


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
