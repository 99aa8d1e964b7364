from rest_framework import serializers

from console.accounts import grants, users
from console.api.endpoints.grants import UserGrant
from console.api.registry import Call, creates, deletes, owned_by_users, updates
from console.history import audit
from console.kinds.users import USERS
from console.models.users import Role, User
from console.serializers import users as bodies

owned_by_users(USERS, "name")

_MOST_GRANTS = 200


def _grants(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=UserGrant(), max_length=_MOST_GRANTS, required=False, help_text=help_text)


class NewUser(bodies.NewUser):
    grants = _grants("The operator role on single clusters and clouds.")


class UserChange(bodies.UserChange):
    grants = _grants("Replaces all of the user's own grants. Those of their groups stay.")


@creates(USERS, Role.ADMIN, NewUser)
def create(call: Call) -> User:
    """Add a user."""
    with audit.acting(call.actor):
        user = users.add_user(call.data["name"], call.data["role"], call.data.get("password"), call.actor)
        _set_grants(user, call)
    return user


@updates(USERS, Role.ADMIN, UserChange)
def update(call: Call) -> None:
    """Change a user. The last admin who can sign in cannot be demoted or disabled."""
    with audit.acting(call.actor):
        users.change_user(call.row, call.actor, role=call.data.get("role"), active=call.data.get("active"))
        if "time_zone" in call.data:
            users.set_time_zone(call.row, call.data["time_zone"])
        if "password" in call.data:
            users.set_password(call.row, call.data["password"], call.actor)
        _set_grants(call.row, call)


def _set_grants(user: User, call: Call) -> None:
    if "grants" in call.data:
        grants.set_grants(user, [(grant["role"], grant["source"]) for grant in call.data["grants"]], call.actor)


@deletes(USERS, Role.ADMIN)
def delete(call: Call) -> None:
    """Remove a user, with their tokens and grants. History keeps the name."""
    users.remove_user(call.row, call.actor)
