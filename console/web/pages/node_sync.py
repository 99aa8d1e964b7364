"""A cluster's node sync: its preview, its settings, its brake, and the files with which hosts register."""

from importlib.resources import files

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.config.site import site_url
from console.errors import Refused
from console.kinds.filters import parse_integer
from console.maintenance import node_actions
from console.maintenance.node_preview import PlannedChange, coming_retirements, preview_nodes, summarise
from console.models.clusters import Cluster
from console.models.node_settings import NODE_SETTINGS
from console.models.users import Role
from console.nodes import retirement, timers
from console.rights import require
from console.schedulers.registry import scheduler_of
from console.web.access import actor_of, requires
from console.web.forms import form_methods, posted, refusals_on
from console.web.reviewing import ReviewedForm

SHOWN_CHANGES = 200
HOST_FILES = {"moorage-node": "moorage_node.py", "moorage-node.service": "moorage-node.service"}


class NodeSettingsForm(ReviewedForm, forms.ModelForm[Cluster]):
    class Meta:
        model = Cluster
        fields = NODE_SETTINGS
        widgets = {"static_nodes": forms.Textarea({"rows": 4, "class": "mono"})}


def _preview(found: list[PlannedChange]) -> dict[str, object]:
    return {
        "changes": found[:SHOWN_CHANGES],
        "summary": summarise(found),
        "more": len(found[SHOWN_CHANGES:]),
    }


@require_safe
def node_sync(request: HttpRequest, name: str) -> HttpResponse:
    return _sync_page(request, name, live=False)


@requires(Role.OPERATOR)
@form_methods
def live_preview(request: HttpRequest, name: str) -> HttpResponse:
    # A refusal goes back to the page that it came from, which may be an earlier preview.
    return _sync_page(request, name, live=True) if request.method == "POST" else redirect("node-sync", name)


def _sync_page(request: HttpRequest, name: str, live: bool) -> HttpResponse:
    cluster = get_object_or_404(Cluster.objects.select_related("cloud"), name=name)
    if live:
        require(actor_of(request), Role.OPERATOR, cluster)
    not_ready, size = retirement.count_not_ready(cluster)
    context = {
        "cluster": cluster,
        "asked": live,
        "not_ready": not_ready,
        "size": size,
        "held": retirement.confirmed_gone(cluster).filter(retirement_approved=False).count(),
        "cut_off": timers.cut_off_because(cluster),
        "origin": site_url(request),
    }
    found = preview_nodes(cluster, live=True) if live else coming_retirements(cluster)
    return render(request, "nodes/sync.html", context | _preview(found))


@requires(Role.ADMIN)
@form_methods
def node_settings(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    form = NodeSettingsForm(posted(request), instance=cluster)
    if "mark_gone" in scheduler_of(cluster).nodes.lacks:
        del form.fields["mark_retired_gone"]
    context: dict[str, object] = {"cluster": cluster, "form": form}
    if form.is_valid() and "save" in request.POST:
        with refusals_on(form):
            node_actions.change_settings(cluster, form.cleaned_data, actor_of(request))
            messages.success(request, "The node settings are saved and applied.")
            return redirect("node-sync", name)
    if form.is_bound and not (form.errors or form.differences):
        context |= _preview(preview_nodes(node_actions.with_settings(cluster, form.cleaned_data)))
        # That table says more about the nodes.
        form.shown_effects = [each for each in form.shown_effects if each.about != "nodes" or each.key == "mark gone"]
    return render(request, "nodes/settings.html", context)


@requires(Role.OPERATOR)
@require_POST
def sync_nodes(request: HttpRequest, name: str) -> HttpResponse:
    node_actions.sync_nodes(get_object_or_404(Cluster, name=name), actor_of(request))
    messages.success(request, "A sync is queued. Its changes will show here and in the timeline.")
    return redirect("node-sync", name)


@requires(Role.ADMIN)
@require_POST
def confirm_retirements(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    try:
        count = parse_integer(request.POST.get("count", ""))
    except ValueError:
        raise Refused("Say how many retirements you confirm.") from None
    node_actions.confirm_retirements(cluster, count, actor_of(request))
    messages.success(request, f"Confirmed. One node is retired every {retirement.SPACING.seconds} seconds.")
    return redirect("node-sync", name)


@login_not_required
@require_safe
def host_file(request: HttpRequest, file: str) -> HttpResponse:
    """Serve one of the files that a host installs to register itself.

    It needs no sign-in: the files hold no secret, and a host that is being set up has no login.
    """
    content = files("console.nodes.host_files").joinpath(file).read_bytes()
    return HttpResponse(content, content_type="text/plain; charset=utf-8")


urlpatterns = [
    path("clusters/<str:name>/nodes/", node_sync, name="node-sync"),
    path("clusters/<str:name>/nodes/settings/", node_settings, name="node-settings"),
    path("clusters/<str:name>/nodes/preview/", live_preview, name="node-preview"),
    path("clusters/<str:name>/nodes/sync/", sync_nodes, name="node-sync-now"),
    path("clusters/<str:name>/nodes/confirm/", confirm_retirements, name="node-confirm-retirements"),
    *(path(f"registration/{name}", host_file, {"file": file}, name=name) for name, file in HOST_FILES.items()),
]
