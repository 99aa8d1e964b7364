"""The preview from which maintenance of one node or a selection starts."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path, reverse

from console.errors import Refused
from console.maintenance import actions
from console.maintenance.packing import not_checked
from console.maintenance.preview import Preview, preview
from console.models.clouds import Server, Volume
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.silences import active_silences
from console.operations import lifecycle
from console.volumes import naming
from console.web.access import Asked, actor_of, requires_right_to
from console.web.consent import accepted_apps, shown_consent
from console.web.forms import form_methods, nodes_in, posted, refusals_on, status_of, ticked_nodes
from console.web.operation_forms import MaintenanceForm
from console.words import some_of

_HOW_PLACED = "Each task is placed on one agent, by CPUs, memory, disk, GPUs, role and Marathon's constraints."


def _asked(_: object, query: QueryDict) -> Asked:
    action = query.get("action") or Operation.Kind.DRAIN
    return Asked(action if action in actions.ACTIONS else "change", Node, nodes_in(query))


@requires_right_to(_asked)
@form_methods
def maintenance_page(request: HttpRequest) -> HttpResponse:
    nodes = list(Node.objects.filter(pk__in=ticked_nodes(request)).select_related("cluster").order_by("name", "pk"))
    if not nodes:
        return render(request, "operations/maintenance.html")
    found = preview(request.GET.get("action") or Operation.Kind.DRAIN, nodes, shown_consent(request))
    form = MaintenanceForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return _show(request, _start(request, form, found))
    targets = [
        (held, request.POST.get(f"target-{held.volume.pk}", str(held.suggestion.node) if held.suggestion else ""))
        for held in found.volumes
    ]
    context = {"form": form, "preview": found, "targets": targets, "actions": found.other_actions, "words": found.words}
    context |= {"not_checked": not_checked(found.words), "holdable": actions.HOLDABLE, "nodes": nodes}
    context["how_placed"] = found.words.own("maintenance", "how placed", _HOW_PLACED)
    context["holds"] = active_silences().filter(hold=True, node__in=nodes).select_related("node").order_by("pk")
    return render(request, "operations/maintenance.html", context, status=status_of(form))


def _show(request: HttpRequest, started: list[Operation]) -> HttpResponse:
    """Go to the newest of the operations, with its batch. Any that were under way already belong to none or another."""
    newest = max(started, key=lambda operation: operation.pk)
    together = [each for each in started if each == newest or (each.batch and each.batch == newest.batch)]
    if earlier := [f"{each} (operation {each.pk})" for each in started if each not in together]:
        messages.info(request, f"Already under way, and not started again: {some_of(earlier)}.")
    return redirect(f"{reverse('operations')}?batch={newest.batch}&sort=id" if together[1:] else newest)


def _start(request: HttpRequest, form: MaintenanceForm, found: Preview) -> list[Operation]:
    actor, evacuating = actor_of(request), found.action == Operation.Kind.EVACUATE
    if earlier := lifecycle.replayed(actor, form.cleaned_data["key"]):
        return list(earlier)
    # Only the nodes that the page showed as going ahead, though others may have become able to since.
    shown = set(request.POST.getlist("confirmed"))
    nodes = [line.node for line in found.lines if str(line.node.pk) in shown]
    dead = {str(line.node.pk) for line in found.lines if line.dead} & shown
    if evacuating and not dead <= set(request.POST.getlist("shown_dead")):
        raise Refused(found.words.say("Mesos has lost contact with a node since you opened this page. Check it again."))
    return actions.start(
        actor,
        found.action,
        nodes,
        at_once=form.cleaned_data["at_once"] or actions.USUAL_AT_ONCE,
        moves=_moves(request, found) if evacuating else None,
        stop_dead_servers=evacuating and form.cleaned_data["stop_dead_servers"],
        protect_apps=True,
        accepted=accepted_apps(request),
        accept_data_loss=bool(found.verdict.consent.volumes),
        shown=found.verdict.consent,
        hold_for=form.cleaned_data["hold_for"],
        reason=form.cleaned_data["reason"],
        key=form.cleaned_data["key"],
    )


def _moves(request: HttpRequest, found: Preview) -> dict[Volume, Server]:
    typed = {held.volume: request.POST.get(f"target-{held.volume.pk}", "").strip() for held in found.volumes}
    return {volume: naming.find_target(text, volume) for volume, text in typed.items() if text}


urlpatterns = [path("maintenance/", maintenance_page, name="maintenance")]
