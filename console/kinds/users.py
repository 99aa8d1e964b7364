from datetime import datetime

from django.db.models import Q

from console.kinds.base import VERSION, Field, Kind, MenuEntry
from console.kinds.filters import Filter, contains
from console.models.grants import Membership
from console.models.users import User


def _own_grants(user: User) -> list[dict[str, str]]:
    return [
        {"role": grant.role, "cluster" if grant.cluster_id else "cloud": grant.source.name}
        for grant in user.grants.all()
    ]


def _groups(user: User) -> list[str]:
    return sorted(membership.group for membership in user.memberships.all())


USERS = Kind(
    "users",
    User,
    fields=[
        Field("id", int),
        Field("name", path="username"),
        Field("role"),
        Field("active", bool, "is_active"),
        Field("sign_in", get=lambda user: user.sign_in_method),
        Field("last_sign_in", datetime, "last_login", null=True),
        Field("time_zone", null=True),
        VERSION,
        Field("grants", list, get=_own_grants),
        Field("groups", list, get=_groups),
    ],
    filters=[
        contains("q", "username"),
        Filter(
            "group",
            lambda name: Q(pk__in=Membership.objects.filter(group=name).values("user")),
            lambda user, name: name in _groups(user),
            help="A group that the sign-in provider named at their last sign-in.",
        ),
    ],
    prefetch=["grants__cluster", "grants__cloud", "memberships"],
    order=["username"],
    role="admin",
    menu=MenuEntry("Admin", "Users", 10),
)
