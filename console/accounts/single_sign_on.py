"""Turns the claims of an OIDC sign-in into a user with a role and groups."""

import re
from collections.abc import Mapping
from typing import Any

from django.conf import settings

from console.accounts import tokens
from console.accounts.grants import is_group_name
from console.accounts.users import add_user
from console.errors import Refused
from console.history import audit
from console.history.audit import SYSTEM
from console.history.changes import Diff
from console.models.grants import Membership, StoredGrant
from console.models.users import Role, User
from providers.text import clean

MOST_GROUPS = 1000
"""How many of a user's groups are remembered. Those that hold a grant come first."""


def user_for(claims: Mapping[str, Any]) -> User:
    """Return the user for a single sign-on's claims, or refuse one who is disabled or whose groups give no role.

    The user is created at the first sign-in, and given the role of their groups at each one. A group's grant admits
    nobody: whoever is let in reads everything, and the settings alone say who that is.
    """
    identity, role = f"{claims['iss']} {claims['sub']}", role_for(claims)
    if clean(identity, 1000) != identity:
        raise Refused("The sign-in provider gave an identifier that cannot be stored.")
    with audit.acting(SYSTEM):
        user = User.objects.filter(oidc_identity=identity).first()
        # With the groups unknown, the role is only what everyone has. That is no reason to take anything away.
        if _groups_withheld(claims) and (not role or (user and Role.values.index(user.role) > Role.values.index(role))):
            raise Refused(
                "The sign-in provider left your groups out, as Entra ID does for someone in more than 200. Nothing "
                "was changed. Ask its admin to send only the groups that are assigned to this application."
            )
        if user is None and role:
            user = _new_user(claims, identity, role)
        elif user and not role:
            _end_access(user)
        elif user and role and role != user.role:
            detail = f"From {user.role} to {role}, by their groups."
            audit.record(SYSTEM, "change role", user, detail, values={"role": [user.role, role]})
            user.role = role
            user.save(update_fields=["role"])
        if user:
            _remember_groups(user, _groups(claims) if role else set(), withheld=_groups_withheld(claims))
    if not (user and role):
        if granted := _groups(claims) & _groups_with_grants():
            raise Refused(
                f"Your group {min(granted)} has a grant here, but is not among the groups that may use this console. "
                "Ask an admin to add it to MOORAGE_OIDC_VIEWER_GROUPS."
            )
        raise Refused("You are in none of the groups that may use this console. Ask an admin.")
    if not user.is_active:
        raise Refused("Your account here has been disabled. Ask an admin.")
    return user


def role_for(claims: Mapping[str, Any]) -> str | None:
    """The highest role that one of the groups gives. The group `*` stands for everyone."""
    groups = {"*", *_groups(claims)}
    return next((role for role in reversed(Role.values) if groups & set(settings.OIDC_GROUPS[role])), None)


def _groups(claims: Mapping[str, Any]) -> set[str]:
    found = _groups_claim(claims)
    return {group for group in (found if isinstance(found, list) else [found]) if isinstance(group, str)}


def _groups_with_grants() -> set[str]:
    return set(StoredGrant.objects.filter(user=None).values_list("group", flat=True))


def _remember_groups(user: User, groups: set[str], withheld: bool) -> None:
    """Store the user's groups, and audit a change that gains or loses them a grant.

    A name that no grant could have is dropped, never tidied: tidied, it might be another group's.
    """
    granted = _groups_with_grants()
    now = set(sorted(filter(is_group_name, groups), key=lambda name: (name not in granted, name))[:MOST_GROUPS])
    before = set(user.memberships.values_list("group", flat=True))
    user.memberships.filter(group__in=before - now).delete()
    Membership.objects.bulk_create(Membership(user=user, group=name) for name in now - before)
    moves = {"Gained": (now - before) & granted, "Lost": (before - now) & granted}
    if said := [f"{verb} the grants of {', '.join(sorted(names))}." for verb, names in moves.items() if names]:
        why = " The sign-in provider left the groups out." if withheld else ""
        values: Diff = {"groups_with_grants": [sorted(before & granted), sorted(now & granted)]}
        audit.record(SYSTEM, "change groups", user, " ".join(said) + why, values=values)


def _groups_claim(claims: Mapping[str, Any]) -> object:
    found = claims.get(settings.OIDC_GROUPS_CLAIM)
    if found is None:
        found = claims
        for step in settings.OIDC_GROUPS_CLAIM.split("."):  # such as Keycloak's realm_access.roles
            found = found.get(step) if isinstance(found, Mapping) else None
    return found


def _groups_withheld(claims: Mapping[str, Any]) -> bool:
    """Whether the provider says that there are groups, and that they are to be had elsewhere."""
    name, elsewhere = settings.OIDC_GROUPS_CLAIM, claims.get("_claim_names")
    marked = (isinstance(elsewhere, Mapping) and name in elsewhere) or (
        name == "groups" and claims.get("hasgroups") in (True, "true")
    )
    return marked and _groups_claim(claims) is None


def _new_user(claims: Mapping[str, Any], identity: str, role: str) -> User:
    offered = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    name = stem = re.sub(r"[^\w.@+-]", "-", User.normalize_username(offered))[:140]
    # People can often choose their name at the provider, so a name never leads into an existing account.
    number = 1
    while User.objects.filter(username__iexact=name).exists():
        number += 1
        name = f"{stem}-{number}"
    return add_user(name, role, None, SYSTEM, identity)


def _end_access(user: User) -> None:
    """End the user's sessions and revoke their tokens.

    Sessions are tied to the password field, so setting another unusable password ends them.
    """
    user.set_unusable_password()
    user.save(update_fields=["password"])
    for token in user.tokens.filter(revoked_at=None):
        tokens.revoke_token(token, SYSTEM)
