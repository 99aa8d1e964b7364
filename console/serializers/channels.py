from typing import Any

from rest_framework import serializers

from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.notifications import Channel
from console.serializers.fields import Named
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
    send_resolved = serializers.BooleanField(
        required=False, help_text="Say when a problem is over. It is true for a new channel."
    )
    fold_effects = serializers.BooleanField(
        required=False, help_text="Send a cause and its effects as one problem. It is true for a new channel."
    )
