"""What the views with a form share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, QueryDict
from django.views.decorators.http import require_http_methods

from console.errors import Forbidden, Refused
from console.kinds.filters import parse_integer

form_methods = require_http_methods(["GET", "HEAD", "POST"])
_FORBIDDEN = "forbidden"


def posted(request: HttpRequest) -> QueryDict | None:
    """A form's data. `request.POST or None` would take an empty submission for a first visit."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_on(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """Show a refusal on the form, which keeps what was typed."""
    try:
        yield
    except Refused as refusal:
        form.add_error(field, ValidationError(str(refusal), _FORBIDDEN if isinstance(refusal, Forbidden) else None))


def status_of(form: forms.BaseForm) -> int:
    """403 for a form on which something was chosen that the user has no right to."""
    return 403 if any(form.has_error(field, _FORBIDDEN) for field in form.errors) else 200


def ticked_nodes(request: HttpRequest) -> set[int]:
    """The ids that the list of nodes sends for its ticked rows."""
    return nodes_in(request.GET)


def nodes_in(query: QueryDict) -> set[int]:
    try:
        return {parse_integer(text) for text in query.getlist("node")}
    except ValueError:
        raise Refused("Nodes are chosen by their numbers.") from None
