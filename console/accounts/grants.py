"""Grants the operator role on one cluster or cloud, and takes it back."""

from collections.abc import Collection

from django.conf import settings
from django.db.models import QuerySet

from console.errors import NotFound, Refused
from console.history import audit, changes
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.grants import MAX_GROUP_LENGTH, Membership, StoredGrant, all_grants, grants_of
from console.models.users import Role, User
from console.rights import Actor, require
from console.words import counted
from providers.text import clean

Holder = User | str
"""A user, or the name of a group at the sign-in provider."""


def add_grant(holder: Holder, role: str, source: Cluster | Cloud, actor: Actor) -> tuple[StoredGrant, bool]:
    """Grant the role on the source. Returns the grant, and whether it is new: a repeat changes and audits nothing."""
    require(actor, Role.ADMIN)
    check_role(role)
    if isinstance(holder, str):
        check_group(holder)
    with audit.acting(actor):
        for row in (holder, source):
            if not (isinstance(row, str) or type(row).objects.filter(pk=row.pk).exists()):
                raise NotFound(f"{row} has been removed.")
        if found := find_grant(holder, role, source):
            return found, False
        grant = changes.create(StoredGrant(granted_by=clean(actor.name, 150), **_columns(holder, role, source)))
        audit.record(actor, "add grant", grant)
    if isinstance(holder, User):
        holder.held_grants = None
    return grant, True


def remove_grant(grant: StoredGrant, actor: Actor) -> bool:
    """Take a grant back. Returns whether it was still there."""
    require(actor, Role.ADMIN)
    with audit.acting(actor):
        return bool(end_grants(all_grants().filter(pk=grant.pk), actor))


def set_grants(user: User, wanted: Collection[tuple[str, Cluster | Cloud]], actor: Actor) -> None:
    """Leave the user with just these grants of their own, each a role and a source."""
    require(actor, Role.ADMIN)
    with audit.acting(actor):
        kept = [add_grant(user, role, source, actor)[0].pk for role, source in wanted]
        end_grants(all_grants().filter(user=user).exclude(pk__in=kept), actor)


def give(holder: Holder, role: str, source: Cluster | Cloud, actor: Actor) -> str:
    """`add_grant`, for a person: says what was done, and why it may make no difference."""
    grant, is_new = add_grant(holder, role, source, actor)
    done = f"Granted {role} on {grant.place} to {grant.holder}."
    return f"{done if is_new else f'There is already a grant of {grant}.'} {_reach(holder)}".strip()


def take_back(grant: StoredGrant, actor: Actor) -> str:
    """`remove_grant`, for a person: says what was done, and whether the user may still operate the source."""
    if not remove_grant(grant, actor):
        return f"The grant of {grant} had already been taken back."
    done, user = f"Took back {grant.role} on {grant.place} from {grant.holder}.", grant.user
    if user and user.is_operator:
        return f"{done} They still operate it, as an {user.role}."
    if user and (other := grants_of(user).filter(cluster=grant.cluster, cloud=grant.cloud).first()):
        return f"{done} They still operate it, through {other.holder}."
    return done


def _reach(holder: Holder) -> str:
    if isinstance(holder, User):
        if not holder.is_active:
            return "It applies once they are enabled."
        return f"As an {holder.role} they already operate everything." if holder.is_operator else ""
    if members := Membership.objects.filter(group=holder).count():
        return f"It had {counted(members, 'member')} at their last sign-in."
    if not settings.OIDC_ISSUER:
        return "Single sign-on is not set up, so nobody is in that group."
    return "Nobody has signed in with that group yet: check its spelling and case."


def end_grants(grants: QuerySet[StoredGrant], actor: Actor, why: str = "") -> int:
    """Delete grants, each with an event and an audit entry. Call it before removing their user or source."""
    require(actor, Role.ADMIN)
    ending = list(grants)
    for grant in ending:
        audit.record(actor, "remove grant", grant, why)
        changes.delete(grant)
    return len(ending)


def find_grant(holder: Holder, role: str, source: Cluster | Cloud) -> StoredGrant | None:
    return all_grants().filter(**_columns(holder, role, source)).first()


def check_role(role: str) -> None:
    if role != Role.OPERATOR:
        raise Refused(
            f"Only the operator role can be granted on a cluster or cloud, not {role[:60]!r}. "
            "Every user reads everything, and an admin is one everywhere."
        )


def check_group(name: str) -> None:
    if not is_group_name(name):
        raise Refused(f"A group's name takes 1 to {MAX_GROUP_LENGTH} printable characters, with no space at its ends.")
    if name == "*":
        raise Refused("A grant cannot go to *, which would be everyone at the sign-in provider. Name a group.")


def is_group_name(name: str) -> bool:
    return 0 < len(name) <= MAX_GROUP_LENGTH and name.isprintable() and name == name.strip()


def _columns(holder: Holder, role: str, source: Cluster | Cloud) -> dict[str, object]:
    who = {"user": holder, "group": ""} if isinstance(holder, User) else {"user": None, "group": holder}
    return {**who, "role": role, "cluster" if isinstance(source, Cluster) else "cloud": source}
