"""The previews from which a server is started, stopped or rebooted, and its console log."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.errors import Conflict, Refused
from console.kinds.filters import parse_integer
from console.links import list_url, maintenance_url
from console.maintenance import server_actions
from console.maintenance.server_preview import preview
from console.models.clouds import Server
from console.models.operations import Operation
from console.operations import lifecycle
from console.servers import console_log
from console.web.access import Asked, actor_of, requires_right, requires_right_to
from console.web.consent import accepted_apps, shown_consent
from console.web.forms import form_methods, posted, refusals_on
from console.web.operation_forms import OperationForm
from console.words import sentence
from providers.errors import ProviderError

Kind = Operation.Kind


class PowerForm(OperationForm):
    hard = forms.BooleanField(
        label="Hard: cut its power, rather than ask its system to restart",
        required=False,
        help_text="Use this for a host that hangs. Anything that it has not written to disk is lost.",
    )
    drain_first = forms.BooleanField(required=False)
    ignore_apps = forms.BooleanField(label="Go ahead without knowing what its apps can spare", required=False)


@requires_right_to(lambda path, _: Asked(path["action"], Server, [path["pk"]]))
@form_methods
def confirm(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    server, actor, consent = _server(pk), actor_of(request), shown_consent(request)
    form = PowerForm(posted(request), initial={"hard": server.status != "ACTIVE"})
    if form.is_valid():
        with refusals_on(form):
            asked = form.cleaned_data
            # After Back, another choice is another request, though the page is the same.
            key = asked["key"] and f"{asked['key']} {asked['hard']} {asked['drain_first']}"
            earlier = lifecycle.replayed(actor, key)
            if earlier and (earlier[0].kind, earlier[0].source_id) == (action, server.pk):
                return redirect(earlier[0])
            operation = server_actions.ask(
                actor,
                action,
                server,
                hard=asked["hard"],
                drain_first=asked["drain_first"],
                accepted=accepted_apps(request),
                accept_data_loss=bool(consent.volumes),
                shown=consent,
                protect_apps=not asked["ignore_apps"],
                reason=asked["reason"],
                key=key,
            )
            return redirect(operation)
    # The page has a box for a hard reboot, so only what rules out both is an obstacle.
    found = preview(action, server, hard=True, consent=consent)
    context: dict[str, Any] = {"form": form, "server": server, "preview": found, "action": action}
    context["words"] = found.words
    if found.node:
        context["drain_url"] = maintenance_url(Kind.DRAIN, found.node.pk)
        context["rollout_url"] = list_url("rollouts", "start", node=found.node.pk, action="reboot")
    return render(request, "servers/preview.html", context)


@requires_right("console_log", Server)
@require_safe
def log(request: HttpRequest, pk: int) -> HttpResponse:
    server = _server(pk)
    try:
        lines = parse_integer(request.GET.get("lines") or str(console_log.USUAL_LINES))
    except ValueError:
        raise Refused("Give the number of lines as a whole number.") from None
    context: dict[str, Any] = {"server": server, "lines": lines, "more": min(lines * 10, console_log.MOST_LINES)}
    try:
        context["log"] = console_log.read(actor_of(request), server, lines)
    except Conflict as refusal:
        context["error"] = str(refusal)
    except ProviderError as error:
        context["error"] = f"The console log could not be read. {sentence(error)}"
    return render(request, "servers/log.html", context)


def _server(pk: int) -> Server:
    return get_object_or_404(Server.objects.select_related("cloud"), pk=pk)


urlpatterns = [
    *(
        path(f"servers/<int:pk>/{action}/", confirm, {"action": action.value}, name=f"server-{action}")
        for action in server_actions.ACTIONS
    ),
    path("servers/<int:pk>/log/", log, name="server-log"),
]
