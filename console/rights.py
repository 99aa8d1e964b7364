"""Who is acting, and what they may change. Each use case calls `require` once, so every entry point inherits it."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

from console.errors import Forbidden
from console.models.base import Tracked
from console.models.grants import held_by
from console.models.tokens import Token
from console.models.users import ROLES, Role, User, role_allows

Via = Literal["page", "admin", "api", "command", "system"]

client_address: ContextVar[str] = ContextVar("client_address", default="")
"""Where the request that is being served comes from."""


@dataclass(frozen=True)
class Grant:
    """A role on one cluster, on one cloud or, with neither, everywhere."""

    role: str
    cluster_id: int | None = None
    cloud_id: int | None = None


ALL_RIGHTS = (Grant(Role.ADMIN),)


@dataclass(frozen=True)
class Actor:
    name: str
    via: Via
    grants: Sequence[Grant] = field(default=ALL_RIGHTS, compare=False)
    """All rights by default, since a program that makes its own actor already has the database."""
    token: str = field(default="", compare=False)
    """The name and prefix of the API token that it came with."""
    address: str = field(default_factory=client_address.get, compare=False)

    @property
    def role(self) -> str:
        """The highest role that it holds anywhere."""
        return max((grant.role for grant in self.grants), key=ROLES.index, default=Role.VIEWER)


def user_actor(user: User, via: Via) -> Actor:
    granted = [Grant(*held) for held in held_by(user)]
    return Actor(user.username, via, [Grant(user.role), *granted] if user.is_active else [])


def token_actor(token: Token) -> Actor:
    """The token's user, with no more rights than the token has."""
    granted = [Grant(*held) for held in token.grants]
    return Actor(token.owner, "api", [Grant(token.role, token.cluster_id), *granted], token.label)


def may(actor: Actor, role: str, *rows: Tracked) -> bool:
    """Whether the actor has the role on every cluster and cloud that these rows belong to.

    With no rows, or a row that belongs to neither, it takes the role everywhere.
    """
    held = {(grant.cluster_id, grant.cloud_id) for grant in actor.grants if role_allows(grant.role, role)}
    return (None, None) in held or (bool(rows) and all(_sources(row) <= held for row in rows))


def require(actor: Actor, role: str, *rows: Tracked, refusal: str = "") -> None:
    """Raise `Forbidden` unless the actor `may`. `refusal` replaces the usual message."""
    if may(actor, role, *rows):
        return
    if not role_allows(actor.role, role):
        raise Forbidden(refusal or f"This needs the {role} role, and yours is {actor.role}.")
    where = next((f"for all that {row} belongs to" for row in rows if not may(actor, role, row)), "everywhere")
    raise Forbidden(refusal or f"This needs the {role} role {where}.")


def _sources(row: Tracked) -> set[tuple[int | None, int | None]]:
    """The cluster and the cloud of a row, each as the ids that a grant on it has."""
    scope = row.scope()
    return {(scope.cluster_id, None), (None, scope.cloud_id)} - {(None, None)} or {(None, None)}
