"""Adds, changes and removes users, for pages, the API, Django admin and the command line alike."""

import secrets
import zoneinfo
from functools import cache

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from console.accounts import grants, throttle, tokens
from console.errors import Conflict, NotFound, Refused
from console.history import audit, journal, namesakes
from console.models.grants import all_grants
from console.models.operations import Operation
from console.models.users import Role, User
from console.rights import Actor, require
from providers.text import clean

MAX_PASSWORD_LENGTH = 1024


def user_named(name: str) -> User:
    if user := User.objects.filter(username__iexact=clean(name)).first():
        return user
    raise NotFound(f"No user is named {name[:150]!r}.")


def add_user(name: str, role: str, password: str | None, actor: Actor, oidc_identity: str = "") -> User:
    """Create a user. Without a password the user can hold tokens, but cannot sign in."""
    require(actor, Role.ADMIN)
    user = User(username=User.normalize_username(name.strip()), role=_role(role), oidc_identity=oidc_identity)
    try:
        User._meta.get_field("username").clean(user.username, user)
    except ValidationError:
        raise Refused("A user's name takes 1 to 150 letters, digits and @ . + - _ characters.") from None
    if password is not None:
        check_password_strength(password)
    user.set_password(password)
    with audit.acting(actor):
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict(f"There is already a user named {user.username}.")
        user.save()
        journal.note_added(user)
        audit.record(actor, "add user", user, f"As {role}.")
    return user


def change_user(user: User, actor: Actor, *, role: str | None = None, active: bool | None = None) -> None:
    """Change a user's role, or enable or disable them.

    Disabling ends their sessions for good, and stops their tokens until they are enabled again.
    """
    require(actor, Role.ADMIN)
    with audit.acting(actor):
        _reload(user)
        role, active = _role(role or user.role), user.is_active if active is None else active
        if role != user.role and user.oidc_identity:
            raise Conflict(f"The role of {user} follows their groups at the sign-in provider. Change it there.")
        if role != Role.ADMIN or not active:
            _keep_an_admin(user)
        if role != user.role:
            audit.record(actor, "change role", user, f"From {user.role} to {role}.", values={"role": [user.role, role]})
        if active != user.is_active:
            audit.record(
                actor, "enable user" if active else "disable user", user, values={"active": [not active, active]}
            )
        if not active:
            user.session_salt = secrets.token_hex(16)
        user.role, user.is_active = role, active
        user.save(update_fields=["role", "is_active", "session_salt"])


def set_password(user: User, password: str, actor: Actor) -> None:
    """Set a user's password, which ends their open sessions and lifts a lock-out."""
    require(actor, Role.VIEWER if user.username == actor.name else Role.ADMIN)
    if user.oidc_identity:
        raise Conflict(f"{user} signs in by single sign-on, and has no password here.")
    check_password_strength(password)
    user.set_password(password)
    with audit.acting(actor):
        User.objects.filter(pk=user.pk).update(password=user.password)
        throttle.forgive(user.username)
        audit.record(actor, "set password", user, values={"password": None})


def change_own_password(user: User, old: str, new: str, address: str, actor: Actor) -> None:
    """Set the user's password after checking the old one.

    The check is throttled like a sign-in, or an open session would be a way to guess the password.
    """
    throttle.begin_attempt(user.username, address)
    if not user.check_password(old):
        raise Refused("That is not your present password.")
    throttle.forgive(user.username, address)
    set_password(user, new, actor)


def set_time_zone(user: User, zone: str) -> None:
    if zone and zone not in time_zones():
        raise Refused(f"{zone[:64]!r} is not a time zone. Use a name such as Europe/Berlin.")
    user.time_zone = zone
    User.objects.filter(pk=user.pk).update(time_zone=zone)


def remove_user(user: User, actor: Actor) -> None:
    """Delete a user, with their tokens and grants. History keeps the name."""
    require(actor, Role.ADMIN)
    with audit.acting(actor):
        _reload(user)
        _keep_an_admin(user)
        grants.end_grants(all_grants().filter(user=user), actor, "The user was removed.")
        audit.record(actor, namesakes.REMOVAL, user)
        # Or the same key from a later user of this name would be answered with this one's operation.
        Operation.objects.filter(requested_by=user.username).exclude(idempotency_key="").update(idempotency_key="")
        tokens.delete_tokens(user.tokens.all())
        journal.note_deleted(user)
        user.delete()


def check_password_strength(password: str) -> None:
    if clean(password, MAX_PASSWORD_LENGTH) != password:
        raise Refused(f"A password is valid text of at most {MAX_PASSWORD_LENGTH:,} characters.")
    try:
        validate_password(password)
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None


@cache
def time_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones() - {"localtime"})


def _role(role: str) -> str:
    if role not in Role.values:
        raise Refused(f"There is no role {role[:60]!r}. Known: {', '.join(Role.values)}.")
    return role


def _reload(user: User) -> None:
    try:
        user.refresh_from_db()
    except User.DoesNotExist:
        raise NotFound(f"{user} has been removed.") from None


def _keep_an_admin(leaving: User) -> None:
    """Raise `Conflict` if `leaving` is the only admin who can sign in.

    An admin who holds only tokens does not count, since somebody must be able to sign in.
    """
    others = User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=leaving.pk)
    if leaving.is_admin and leaving.can_sign_in and not any(other.can_sign_in for other in others):
        raise Conflict(f"{leaving} is the only admin who can sign in. Make another one first.")
