"""Checks, around any view, that the object which a form was opened for is still there and is not changed under it."""

from collections.abc import Callable
from contextlib import ExitStack

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.errors import Refused
from console.history import versions
from console.sources.clusters.forms import EndpointInput
from console.web.stamps import Stamp, digest

_ADDRESSES = ("endpoint", "auth_url", "kubernetes_url")


class StampMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with ExitStack() as request._checks:  # type: ignore[attr-defined]
            return self.get_response(request)

    def process_view(self, request: HttpRequest, view: object, args: object, kwargs: object) -> HttpResponse | None:
        if request.method != "POST" or not getattr(view, "login_required", True):
            return None
        try:
            stamp = Stamp.read(request.POST)
        except Refused as refusal:
            return render(request, "refused.html", {"message": str(refusal)}, status=400)
        if stamp is None or not stamp.model:
            return None
        if (row := stamp.stored_row()) is None:
            # The stamp names no secret field, though an address may have been typed with its login.
            typed = {name: request.POST.get(name, "") for name in stamp.values if name != "kept"}
            changed = {
                name.replace("_", " "): EndpointInput().format_value(text) if name in _ADDRESSES else text
                for name, text in typed.items()
                if text and digest(True if text == "on" else text) != stamp.values[name]
            }
            message = "What this form was opened for has been removed since."
            return render(request, "unsaved.html", {"message": message, "typed": changed}, status=404)
        request._checks.enter_context(versions.expecting(row, versions.version_of(row)))  # type: ignore[attr-defined]
        return None
