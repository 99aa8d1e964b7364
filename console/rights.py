"""Who is acting, and what they may change. Each use case calls `require` once, so every entry point inherits it."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from console.errors import Forbidden
from console.models.base import Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.grants import held_by
from console.models.tokens import Token
from console.models.users import ROLES, Role, User, role_allows
from console.words import some_of

Via = Literal["page", "admin", "api", "command", "system"]
_Place = tuple[int | None, int | None]
_EVERYWHERE: _Place = (None, None)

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


class Need(NamedTuple):
    """Where an action needs a role: on a cluster, on a cloud or, with neither, everywhere."""

    cluster_id: int | None = None
    cloud_id: int | None = None
    since: str = ""
    """Why, unless that is plain."""


class SourceNames:
    """Names clusters and clouds in refusals. It reads them once, and only if there is a refusal to word."""

    @cached_property
    def _names(self) -> dict[_Place, str]:
        names: dict[_Place, str] = {}
        names |= {(pk, None): f"the cluster {name}" for pk, name in Cluster.objects.values_list("pk", "name")}
        names |= {(None, pk): f"the cloud {name}" for pk, name in Cloud.objects.values_list("pk", "name")}
        return names

    def name_of(self, place: _Place) -> str:
        return self._names.get(place, f"a removed {'cluster' if place[0] else 'cloud'}")


def needs_of(row: Tracked, since: str = "") -> list[Need]:
    """The cluster and the cloud that a row belongs to. `since` is the reason to give if it has both."""
    cluster_id, cloud_id, _ = row.scope()
    if cluster_id and cloud_id:
        since = since or f"the {row._meta.verbose_name} belongs to both"
        return [Need(cluster_id, None, since), Need(None, cloud_id, since)]
    return [Need(cluster_id, cloud_id)]


def holds(actor: Actor, role: str, need: Need) -> bool:
    return not {_EVERYWHERE, (need.cluster_id, need.cloud_id)}.isdisjoint(_places(actor, role))


def may(actor: Actor, role: str, *rows: Tracked) -> bool:
    """Whether the actor has the role on every cluster and cloud that these rows belong to.

    With no rows, or a row that belongs to neither, it takes the role everywhere. For an action that reaches beyond
    its own row, see `console.needs`.
    """
    return all(holds(actor, role, need) for need in _needs_of_all(rows))


def require(actor: Actor, role: str, *rows: Tracked, refusal: str = "") -> None:
    """Raise `Forbidden` unless the actor `may`. `refusal` replaces the usual message."""
    if not may(actor, role, *rows):
        raise Forbidden(refusal or explain_refusal(actor, role, "This", _needs_of_all(rows), SourceNames()))


def explain_refusal(actor: Actor, role: str, doing: str, needs: Sequence[Need], names: SourceNames) -> str:
    """Say where the actor lacks the role, why it is needed there, and where they have it. Blank if nothing lacks."""
    missing: dict[_Place, str] = {}
    for need in needs:
        if not holds(actor, role, need):
            missing.setdefault((need.cluster_id, need.cloud_id), need.since)
    if not missing:
        return ""
    if not role_allows(actor.role, role):
        return f"This needs the {role} role, and yours is {actor.role}."
    yours = f"You have it on {some_of([names.name_of(place) for place in _places(actor, role)])}."
    if _EVERYWHERE in missing:
        return f"{doing} needs the {role} role everywhere, since it is limited to no one cluster or cloud. {yours}"
    where = some_of([names.name_of(place) for place in missing])
    too = " too" if any(holds(actor, role, need) for need in needs) else ""
    since = next((f", since {reason}" for reason in missing.values() if reason), "")
    return f"{doing} needs the {role} role on {where}{too}{since}. {yours}"


def _places(actor: Actor, role: str) -> list[_Place]:
    held = [(grant.cluster_id, grant.cloud_id) for grant in actor.grants if role_allows(grant.role, role)]
    return list(dict.fromkeys(held))


def _needs_of_all(rows: Sequence[Tracked]) -> list[Need]:
    return [need for row in rows for need in needs_of(row)] or [Need()]
