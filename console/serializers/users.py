from typing import Any

from rest_framework import serializers

from console.accounts import users
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.users import Role
from console.serializers.fields import Named


def _password(help_text: str) -> serializers.CharField:
    return serializers.CharField(
        max_length=users.MAX_PASSWORD_LENGTH, required=False, trim_whitespace=False, help_text=help_text
    )


class NewUser(serializers.Serializer[None]):
    name = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.values)
    password = _password("Without one the user can hold tokens, but cannot sign in.")


class UserChange(serializers.Serializer[None]):
    role = serializers.ChoiceField(Role.values)
    active = serializers.BooleanField(help_text="False stops the user's sessions and tokens from working.")
    password = _password("Ends the user's sessions.")
    time_zone = serializers.CharField(
        max_length=64, allow_blank=True, help_text="Leave it blank to use the browser's time zone."
    )


class GrantFields(serializers.Serializer[Any]):
    role = serializers.CharField(max_length=16, help_text="Only operator can be granted.")
    cluster = Named(Cluster, required=False, allow_null=True)
    cloud = Named(Cloud, required=False, allow_null=True, help_text="Instead of a cluster.")
