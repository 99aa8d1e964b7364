from typing import Any

from django.http import HttpResponseBase
from rest_framework import serializers

from console.accounts import grants
from console.api.base import reply
from console.api.fields import Named
from console.api.registry import Call, creates, deletes, owned_by_users, previews
from console.effects.base import Effect
from console.effects.grants import effects_of_taking_back
from console.kinds.grants import GRANTS
from console.models.grants import MAX_GROUP_LENGTH
from console.models.users import Role, User
from console.serializers.users import GrantFields

owned_by_users(GRANTS, "user")


class UserGrant(GrantFields):
    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "role" not in attrs:  # in a PATCH no field is required, at any depth
            raise serializers.ValidationError("Give the role.")
        return attrs | {"source": _one_of(attrs, "cluster", "cloud")}


class NewGrant(UserGrant):
    user = Named(User, "username", required=False, allow_null=True)
    group = serializers.CharField(
        max_length=MAX_GROUP_LENGTH,
        required=False,
        allow_null=True,
        help_text="Instead of a user: a group, exactly as the sign-in provider names it.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return super().validate(attrs) | {"holder": _one_of(attrs, "user", "group")}


def _one_of(attrs: dict[str, Any], first: str, second: str) -> Any:
    if bool(attrs.get(first)) == bool(attrs.get(second)):
        raise serializers.ValidationError(f"Give either {first} or {second}.")
    return attrs.get(first) or attrs[second]


@creates(GRANTS, Role.ADMIN, NewGrant)
def create(call: Call) -> HttpResponseBase:
    """Grant the operator role on one cluster or cloud. A repeat changes nothing, and answers 200 with the grant."""
    grant, is_new = grants.add_grant(call.data["holder"], call.data["role"], call.data["source"], call.actor)
    return reply(GRANTS.represent(grant), 201 if is_new else 200)


@deletes(GRANTS, Role.ADMIN)
def delete(call: Call) -> None:
    """Take a grant back. Open sessions and tokens lose it at once."""
    grants.remove_grant(call.row, call.actor)


@previews(delete)
def _preview_deleting(call: Call) -> list[Effect]:
    return effects_of_taking_back([call.row])
