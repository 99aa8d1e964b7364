"""Users with a role, or with grants."""

from console.accounts.grants import add_grant
from console.history.audit import SYSTEM
from console.models.users import User


def user_with(role, on=()):
    """A user with this role everywhere or, with `on`, a viewer who is granted it on those clusters and clouds."""
    name = "-".join([role, *(f"{source.KIND}.{source.name}" for source in on)])
    user = User.objects.get_or_create(username=name, defaults={"role": "viewer" if on else role})[0]
    for source in on:
        add_grant(user, role, source, SYSTEM)
    return user
