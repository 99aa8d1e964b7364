"""Makes, checks and revokes API tokens. Only a hash is stored."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from console.db import bookkeeping, clock
from console.errors import Forbidden, Refused
from console.history import audit, changes
from console.models.clusters import Cluster
from console.models.grants import held_by
from console.models.restores import RestoreHold
from console.models.tokens import Token, TokenScope
from console.models.users import Role, User
from console.rights import Actor, may, require, user_actor
from providers.text import clean

MARK = "moor_"
"""Lets secret scanners, and our own logs, recognise a token."""
PREFIX_LENGTH = len(MARK) + 6
NOTE_USE_EVERY = timedelta(minutes=1)


class BadToken(Refused):
    """The token is unknown, or no longer valid."""

    token: Token | None = None
    """Set if it is known."""


def create_token(
    user: User | None,
    actor: Actor,
    *,
    name: str = "",
    scope: str = TokenScope.FULL,
    cluster: Cluster | None = None,
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    """Make a token. Returns the row and the token itself, which cannot be shown again.

    With no user it is the cluster's own.
    """
    if scope not in TokenScope.values:
        raise Refused(f"The scope must be one of {', '.join(TokenScope.values)}.")
    if user:
        _check_user(user, actor, scope, cluster)
    elif cluster and scope == TokenScope.ROUTES:
        require(actor, Role.ADMIN, cluster)
    else:
        raise Refused("A token needs a user, unless it has the scope routes and a cluster to belong to.")
    if scope == TokenScope.REGISTER and cluster is None:
        raise Refused("A token for registration needs a cluster.")
    if cluster and scope not in (TokenScope.ROUTES, TokenScope.REGISTER):
        raise Refused("Only the scopes routes and register can be held to one cluster.")
    if expires_at and expires_at <= timezone.now():
        raise Refused("The expiry must lie in the future.")
    secret = MARK + secrets.token_hex(24)
    token = Token(
        user=user,
        made_by=actor.name,
        given_to_viewer=bool(user and not _operates(user, cluster) and not _is_own(user, actor)),
        name=clean(name.strip(), 100),
        prefix=secret[:PREFIX_LENGTH],
        digest=_digest(secret),
        scope_name=scope,
        cluster=cluster,
        expires_at=expires_at,
    )
    with audit.acting(actor):
        changes.create(token)
        audit.record(actor, "create token", token, f"For {token.owner}, with the scope {scope}.")
    return token, secret


def _check_user(user: User, actor: Actor, scope: str, cluster: Cluster | None) -> None:
    if user.username != actor.name:
        require(actor, Role.ADMIN, refusal="Only an admin may make a token for another user.")
    elif scope == TokenScope.ROUTES:
        where = f"on {cluster}" if cluster else "on its cluster, or everywhere if it names none"
        refusal = f"The scope routes reads password hashes, so it takes the operator role {where}."
        require(actor, Role.OPERATOR, *filter(None, [cluster]), refusal=refusal)
    if not user.is_active:
        raise Refused(f"The user {user.username} is disabled.")
    # An admin may give the scope operator ahead of a promotion: until then the token reads.
    if scope not in scopes_for(user) and (scope == TokenScope.REGISTER or _is_own(user, actor)):
        raise Forbidden(f"A token with the scope {scope} needs the operator role, and {user} is a {user.role}.")
    if scope == TokenScope.REGISTER and cluster and not _operates(user, cluster):
        raise Forbidden(f"A token with the scope register needs the operator role on {cluster}, which {user} lacks.")


def _operates(user: User, cluster: Cluster | None) -> bool:
    """Whether the user is an operator of this cluster or, with none, everywhere."""
    return may(user_actor(user, "api"), Role.OPERATOR, *filter(None, [cluster]))


def _is_own(user: User, actor: Actor) -> bool:
    # A command runs under a Unix account, which is no user of the console's, whatever its name.
    return user.username == actor.name and actor.via != "command"


def scopes_for(user: User) -> list[TokenScope]:
    """The scopes whose work this user's role and grants allow somewhere."""
    held = held_by(user)
    on_a_cluster = any(cluster_id for _, cluster_id, _ in held)
    allowed = {TokenScope.OPERATOR: bool(held), TokenScope.ROUTES: on_a_cluster, TokenScope.REGISTER: on_a_cluster}
    return [scope for scope in TokenScope if user.is_operator or allowed.get(scope, True)]


def revoke_token(token: Token, actor: Actor) -> None:
    if token.user is None or token.user.username != actor.name:
        require(actor, Role.ADMIN, refusal="Only an admin may revoke another user's token.")
    with audit.acting(actor):
        token.refresh_from_db(fields=["revoked_at"])
        if not token.revoked_at and changes.update(token, revoked_at=timezone.now()):
            audit.record(actor, "revoke token", token, f"Of {token.owner}.")


def delete_tokens(tokens: QuerySet[Token]) -> None:
    """Delete tokens, each with an event. Call it before deleting their user or cluster, so that watches hear of it."""
    for token in tokens:
        changes.delete(token)


def authenticate(secret: str) -> Token:
    restored = Exists(RestoreHold.objects.filter(last_token_id__gte=OuterRef("pk")))
    token = (
        Token.objects.select_related("user", "cluster")
        .annotate(restored=restored)
        .filter(digest=_digest(secret))
        .first()
    )
    if token is None:
        raise BadToken("The token is not known.")
    held = "The token came from a backup, and works again once an admin releases the restored console."
    if why := token.refusal or (held if token.restored else ""):
        error = BadToken(why)
        error.token = token
        raise error
    _note_use(token)
    return token


def _note_use(token: Token) -> None:
    now = timezone.now()
    if not clock.is_within(token.last_used_at, NOTE_USE_EVERY):
        bookkeeping.note(f"token {token.pk}", lambda: Token.objects.filter(pk=token.pk).update(last_used_at=now))


def _digest(secret: str) -> str:
    # A token is long and random, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
