from typing import Any

from rest_framework import serializers

from console.rollouts import hooks
from providers.net.urls import MAX_URL_LENGTH


class ClusterHook(serializers.Serializer[Any]):
    url = serializers.CharField(
        default="", max_length=MAX_URL_LENGTH, help_text="It is never shown again. Leave it out to keep the stored one."
    )
    minutes = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=hooks.MOST_MINUTES,
        help_text="How long the hook may take on one node before that needs attention. It is 60 for a new hook.",
    )
    console_url = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=300,
        help_text="The address that the hook calls back. The default is MOORAGE_PUBLIC_URL, or else this "
        "request's address.",
    )
