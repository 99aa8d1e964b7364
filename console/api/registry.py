"""The one registry from which routes, discovery and the schema are made.

Every kind is listed, read and watched by itself. A module in `console.api.endpoints` adds the rest:

    @action(NODES, "retire", Role.OPERATOR, body=RetireBody)
    def retire(call: Call) -> None:
        "The docstring describes it in the schema."
        retire_node(call.row, call.actor, **call.data)

A handler returns what its `returns` promises, or an HttpResponse of its own. To refuse, it raises `Refused` (400),
`NotFound` (404), `Conflict` (409) or `Unavailable` (503).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from rest_framework.request import Request
from rest_framework.serializers import Serializer

from console.effects.base import Effect
from console.kinds import all_kinds, kinds_hidden_from
from console.kinds.base import Kind, Params
from console.models.tokens import Token, TokenScope
from console.models.users import Role, User, role_allows
from console.rights import Actor, token_actor


@dataclass(frozen=True)
class Call:
    request: Request
    token: Token
    row: Any
    """The object that the path names, or None."""
    data: dict[str, Any]
    """The validated body, or for a GET the validated query. An update holds only the fields that were sent."""

    @property
    def user(self) -> User:
        return self.token.person

    @property
    def actor(self) -> Actor:
        return token_actor(self.token)


Handler = TypeVar("Handler", bound=Callable[[Call], Any])
Input = type[Serializer[Any]]
Returns = Kind | list[Kind] | Input | Serializer[Any] | Mapping[str, Any] | None
"""What a handler returns.

A kind: one row of it. `[KIND]`: several rows, sent as `{"results": [...]}`. A serializer or a JSON Schema: plain data
of that shape, sent as it is. None: a row of the endpoint's own kind; a handler that returns None gets `call.row`.
"""


@dataclass(frozen=True)
class Endpoint:
    kind: Kind
    verb: str
    method: str
    handler: Callable[[Call], Any]
    role: Role
    on_row: bool = True
    """Whether the path names one object."""
    suffix: str = ""
    input: Input | None = None
    returns: Returns = None
    status: int = 200
    scope: TokenScope | None = None
    """A single-purpose scope that may call it too. If its token is held to a cluster, the row must be that cluster."""
    secret: bool = False
    """Whether the reply holds a secret, and so is never kept for a repeated idempotency key."""


@dataclass
class Registry:
    endpoints: list[Endpoint] = field(default_factory=list)
    owner_filters: dict[str, str] = field(default_factory=dict)
    previews: dict[Callable[[Call], Any], Callable[[Call], Sequence[Effect]]] = field(default_factory=dict)
    checking_previews: set[Callable[[Call], Any]] = field(default_factory=set)


REGISTRY = Registry()


def creates(kind: Kind, role: Role, body: Input, status: int = 201, **options: Any) -> Callable[[Handler], Handler]:
    """`POST /api/v1/KIND/`."""
    return _register(kind, "create", "POST", role, on_row=False, input=body, status=status, **options)


def updates(kind: Kind, role: Role, body: Input, **options: Any) -> Callable[[Handler], Handler]:
    """`PATCH /api/v1/KIND/ID/`. Every field of the body is optional."""
    return _register(kind, "update", "PATCH", role, input=body, **options)


def deletes(
    kind: Kind, role: Role, query: Input | None = None, status: int = 204, **options: Any
) -> Callable[[Handler], Handler]:
    """`DELETE /api/v1/KIND/ID/`. A confirmation goes in the query."""
    return _register(kind, "delete", "DELETE", role, input=query, status=status, **options)


def action(
    kind: Kind, name: str, role: Role, body: Input | None = None, **options: Any
) -> Callable[[Handler], Handler]:
    """`POST /api/v1/KIND/ID/NAME/`, or with `on_row=False`, `POST /api/v1/KIND/-/NAME/`."""
    return _register(kind, name, "POST", role, suffix=name, input=body, **options)


def document(
    kind: Kind, name: str, role: Role, returns: Returns, query: Input | None = None, **options: Any
) -> Callable[[Handler], Handler]:
    """`GET /api/v1/KIND/ID/NAME/`, or with `on_row=False`, `GET /api/v1/KIND/-/NAME/`."""
    return _register(kind, name, "GET", role, suffix=name, input=query, returns=returns, **options)


def previews(handler: Callable[[Call], Any], checks_rights: bool = False) -> Callable[[Handler], Handler]:
    """Give a write a preview: with `preview=true` this function runs instead of `handler`, and lists the effects.

    It takes the endpoint's role on the row, or everywhere if there is none. With `checks_rights` it asks for itself.
    """

    def register(preview: Handler) -> Handler:
        REGISTRY.previews[handler] = preview
        if checks_rights:
            REGISTRY.checking_previews.add(handler)
        return preview

    return register


def owned_by_users(kind: Kind, filter_name: str) -> None:
    """Let a user who lacks the kind's role still see their own rows: those where this filter is their name."""
    REGISTRY.owner_filters[kind.name] = filter_name


def reading_role(kind: Kind) -> Role:
    """The least role that sees any of its rows."""
    return Role.VIEWER if kind.name in REGISTRY.owner_filters else Role(kind.role)


def visible_to(kind: Kind, role: str, username: str) -> Params:
    """The filters that keep a reader to their own rows, and from the history of kinds that they cannot read."""
    if kind.name in REGISTRY.owner_filters and not role_allows(role, kind.role):
        return {REGISTRY.owner_filters[kind.name]: [username]}
    if kind.name in ("events", "audit", "notes"):
        hidden = kinds_hidden_from(role)
        visible = {"kind": [name for name in all_kinds() if name not in hidden]} if hidden else {}
        return visible | ({"access": ["false"]} if hidden and kind.name == "audit" else {})
    return {}


def _register(kind: Kind, verb: str, method: str, role: Role, **options: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        REGISTRY.endpoints.append(Endpoint(kind, verb, method, handler, role, **options))
        return handler

    return register
