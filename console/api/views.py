"""Turns the registry into views."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpResponseBase
from rest_framework.request import Request

from console.accounts.tokens import BadToken
from console.api import idempotency, switches
from console.api.access import require, token_of
from console.api.base import ApiView, reply
from console.api.bodies import validate
from console.api.conditions import Write, preview, read_write, version_checked
from console.api.describing import describe_endpoint
from console.api.lists import list_response
from console.api.registry import REGISTRY, Call, Endpoint, reading_role, visible_to
from console.discovery import modules_in
from console.errors import NotFound
from console.history.former_names import renamed_from, was_called
from console.kinds import all_kinds
from console.kinds.base import Kind, Params
from console.models.clusters import Cluster
from console.models.tokens import Token
from console.models.users import User
from console.routes import fetches


class CoreView(ApiView):
    resource: str

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        try:
            super().initial(request)
        except BadToken as error:
            if error.token and request.path.endswith("/traefik/") and fetches.is_traefik(request.headers):
                fetches.note_refusal(kwargs.get("name", ""), error.token, str(error))
            raise
        switches.require_enabled(switches.CORE, self.resource)


@cache
def all_endpoints() -> list[Endpoint]:
    modules_in("console.api.endpoints")
    found = []
    for kind in all_kinds().values():
        role = reading_role(kind)
        found.append(Endpoint(kind, "list", "GET", _lister(kind), role, on_row=False))
        found.append(Endpoint(kind, "get", "GET", lambda call: None, role))
        found += [endpoint for endpoint in REGISTRY.endpoints if endpoint.kind.name == kind.name]
    return found


def _lister(kind: Kind) -> Callable[[Call], HttpResponseBase]:
    def list_rows(call: Call) -> HttpResponseBase:
        seen = kind.seen_by(call.token.role)
        return list_response(call.request, seen, _visible(kind, call.token), lambda: _require_still(call))

    return list_rows


def _require_still(call: Call) -> None:
    """Check again that the call's token is valid and still has its role, since a watch may outlast either."""
    require(token_of(call.request, counted=False), call.token.role)


def _visible(kind: Kind, token: Token) -> Params:
    return visible_to(kind, token.role, token.owner)


def key_of(kind: Kind) -> str:
    """What stands for one object in a path: its name where names are unique, or else its id."""
    unique = any(field.name == "name" and field.unique for field in kind.model._meta.concrete_fields)
    return "name" if unique else "id"


def path_of(endpoint: Endpoint) -> str:
    row = f"<{'int' if key_of(endpoint.kind) == 'id' else 'str'}:{key_of(endpoint.kind)}>"
    middle = row if endpoint.on_row else "-" if endpoint.suffix else ""
    return "/".join(part for part in ("api/v1", endpoint.kind.name, middle, endpoint.suffix) if part) + "/"


def views_by_path() -> dict[str, type[ApiView]]:
    grouped = defaultdict(list)
    # `KIND/-/NAME/` must be tried before `KIND/<name>/NAME/`.
    for endpoint in sorted(all_endpoints(), key=lambda endpoint: endpoint.on_row):
        grouped[path_of(endpoint)].append(endpoint)
    views = {path: _view(endpoints) for path, endpoints in grouped.items()}
    # Last, so that a number is an id. The schema cannot hold two paths that differ only in a parameter's name.
    views["api/v1/users/<str:name>/"] = type("CoreView", (views["api/v1/users/<int:id>/"],), {"schema": None})
    return views


def _view(endpoints: list[Endpoint]) -> type[ApiView]:
    methods = {endpoint.method.lower(): describe_endpoint(endpoint)(_method(endpoint)) for endpoint in endpoints}
    assert len(methods) == len(endpoints), f"{path_of(endpoints[0])} is registered twice"
    takes_basic = all(endpoint.method == "GET" and endpoint.scope for endpoint in endpoints)
    return type("CoreView", (CoreView,), {"resource": endpoints[0].kind.name, "takes_basic": takes_basic, **methods})


def _method(endpoint: Endpoint) -> Callable[..., HttpResponseBase]:
    def method(view: ApiView, request: Request, **keys: str | int) -> HttpResponseBase:
        token = view.token
        require(token, endpoint.role, endpoint.scope)
        if endpoint.method == "GET":
            return _run(endpoint, request, token, keys, Write(request.query_params if endpoint.input else {}))
        write = read_write(request, endpoint.input)
        run = partial(_run, endpoint, request, token, keys, write)
        # A preview uses up no key, so the request itself may follow with the same one.
        if write.preview:
            return run()
        return idempotency.once(request, token.person, write.fingerprint(), run, endpoint.secret)

    return method


def _run(
    endpoint: Endpoint, request: Request, token: Token, keys: dict[str, str | int], write: Write
) -> HttpResponseBase:
    row = _find(endpoint.kind, token, **keys) if endpoint.on_row else None
    if token.cluster_id and not (isinstance(row, Cluster) and row.pk == token.cluster_id):
        raise PermissionDenied("This token is for another cluster.")
    data = validate(endpoint.input, write.sent, instance=row, partial=endpoint.method == "PATCH")
    with version_checked(endpoint.kind, row, write):
        if write.preview:
            return reply(preview(endpoint, Call(request, token, row, data)))
        result = endpoint.handler(Call(request, token, row, data))
    if isinstance(result, HttpResponseBase):
        return result
    if endpoint.status == 204:
        return reply(None, 204)
    returns = endpoint.kind if endpoint.returns is None else endpoint.returns
    if isinstance(returns, Kind):
        shown = row if endpoint.verb == "get" else _reload(returns, [result or row])[0]
        result = returns.seen_by(token.role).represent(shown)
    elif isinstance(returns, list):
        result = {"results": [returns[0].represent(one) for one in _reload(returns[0], list(result))]}
    return reply(result, endpoint.status)


def _find(kind: Kind, token: Token, **keys: str | int) -> Model:
    visible = _visible(kind, token)
    rows = kind.select(visible) if visible else kind.rows()
    ((name, key),) = keys.items()
    column = "pk" if name == "id" else "username__iexact" if kind.model is User else name
    row: Model | None = rows.filter(**{column: key}).first()
    # Traefik and hosts go on using a cluster's old name. Their token says whose it was, if another has it by now.
    own = token.cluster_id if kind.model is Cluster else None
    if own and not (row and row.pk == own) and was_called(Cluster, own, str(key)):
        row = rows.filter(pk=own).first()
    elif row is None and (renamed := renamed_from(kind.model, str(key))):
        row = rows.filter(pk=renamed.pk).first()
    if row:
        return row
    raise NotFound(f"There is nothing in {kind.name} with the {name} {str(key)[:100]!r}.")


def _reload(kind: Kind, rows: list[Any]) -> list[Model]:
    fresh = kind.rows().in_bulk([row.pk for row in rows])
    return [fresh.get(row.pk, row) for row in rows]
