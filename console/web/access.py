"""Who may use a page. Every page needs a login, and so at least the viewer role, unless it says otherwise."""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import urlsplit

from django.contrib.auth.middleware import get_user
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.urls import Resolver404, resolve
from django.utils.functional import SimpleLazyObject

from console.models.base import Tracked
from console.models.users import Role, User, role_allows
from console.needs import Lookups, may_do, require_right
from console.rights import Actor, may, user_actor

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


class Asked(NamedTuple):
    """An action of `console.needs`, and the rows that an address names for it."""

    action: str
    model: type[Tracked]
    pks: Collection[int]


# Takes the parameters of an address's path, and its query.
ReadAsked = Callable[[Mapping[str, Any], QueryDict], Asked]


def user_of(request: HttpRequest) -> User:
    """The row itself. Django's lazy stand-in for it has another `type`."""
    return cast(User, get_user(request) if isinstance(request.user, SimpleLazyObject) else request.user)


def actor_of(request: HttpRequest) -> Actor:
    return user_actor(user_of(request), "page")


def requires(role: Role) -> Callable[[View], View]:
    """Turn away a user who has the role nowhere, so that nobody fills in a form in vain. Put it outermost.

    The right to change a particular row is checked by the use case.
    """

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            held = actor_of(request).role
            if not role_allows(held, role):
                raise PermissionDenied(f"This needs the {role} role, and yours is {held}.")
            return view(request, *args, **kwargs)

        guarded.required_role = role  # type: ignore[attr-defined]
        return cast(View, guarded)

    return guard


def requires_right(action: str, model: type[Tracked]) -> Callable[[View], View]:
    """As `requires`, for an operator's form on the row `pk`: it is refused just as its use case would be."""
    return requires_right_to(lambda path, _: Asked(action, model, [path["pk"]]))


def requires_right_to(read: ReadAsked) -> Callable[[View], View]:
    """As `requires_right`, for a form whose address says in some other way what it is for."""

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not may(actor := actor_of(request), Role.OPERATOR):
                action, model, pks = read(kwargs, request.GET)
                # With no such row, the view says so.
                if rows := list(model._default_manager.filter(pk__in=pks).order_by("pk")):
                    require_right(actor, action, *rows)
            return view(request, *args, **kwargs)

        guarded.read_asked = read  # type: ignore[attr-defined]
        return requires(Role.OPERATOR)(cast(View, guarded))

    return guard


def may_open(actor: Actor, url: str, lookups: Lookups) -> bool:
    """Whether the guards of the page at this address would let the actor in."""
    parts = urlsplit(url)
    try:
        page = resolve(parts.path)
    except Resolver404:
        return False
    if not role_allows(actor.role, getattr(page.func, "required_role", Role.VIEWER)):
        return False
    if may(actor, Role.OPERATOR) or not (read := getattr(page.func, "read_asked", None)):
        return True
    action, model, pks = read(page.kwargs, QueryDict(parts.query))
    return may_do(actor, action, *filter(None, (lookups.outline(model, pk) for pk in pks)), lookups=lookups)
