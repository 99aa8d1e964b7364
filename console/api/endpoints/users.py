from console.accounts import users
from console.api.registry import Call, creates, deletes, owned_by_users, updates
from console.history import audit
from console.kinds.users import USERS
from console.models.users import Role, User
from console.serializers.users import NewUser, UserChange

owned_by_users(USERS, "name")


@creates(USERS, Role.ADMIN, NewUser)
def create(call: Call) -> User:
    """Add a user."""
    return users.add_user(call.data["name"], call.data["role"], call.data.get("password"), call.actor)


@updates(USERS, Role.ADMIN, UserChange)
def update(call: Call) -> None:
    """Change a user. The last admin who can sign in cannot be demoted or disabled."""
    with audit.acting(call.actor):
        users.change_user(call.row, call.actor, role=call.data.get("role"), active=call.data.get("active"))
        if "time_zone" in call.data:
            users.set_time_zone(call.row, call.data["time_zone"])
        if "password" in call.data:
            users.set_password(call.row, call.data["password"], call.actor)


@deletes(USERS, Role.ADMIN)
def delete(call: Call) -> None:
    """Remove a user and their tokens. History keeps the name."""
    users.remove_user(call.row, call.actor)
