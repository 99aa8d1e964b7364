"""The list of nodes, a node's page, and the forms that pin and retire."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.db.once import reading_once
from console.errors import Refused
from console.findings.silence_ends import is_in_service
from console.kinds.nodes import NODES, SOURCES
from console.maintenance import node_actions
from console.maintenance.local_data import RETIRE, data_at_risk
from console.models.clouds import Server
from console.models.mesos import MaintenanceWindow
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.silences import active_silences
from console.models.users import Role
from console.nodes import node_contents, retirement, timers
from console.nodes.lost_tasks import MOST_TASKS, lost_tasks
from console.nodes.node_plan import CONNECTED
from console.recovery import actions as recovery_actions
from console.routes.impact import routes_that_used
from console.schedulers.registry import scheduler_of
from console.web.access import actor_of, requires
from console.web.forms import form_methods, posted, refusals_on, ticked_nodes
from console.web.lists import YES_NO, Control, list_page
from console.web.pages.agents import agent_states
from console.web.reviewing import ReviewedForm
from console.web.switcher import switcher_of
from console.words import counted
from providers.net.hostnames import short_name

MOST_SELECTED = 500
MOST_SUGGESTIONS = 200


class PinForm(ReviewedForm, forms.Form):
    server = forms.CharField(
        max_length=255,
        required=False,
        widget=forms.TextInput({"list": "servers", "autocomplete": "off"}),
        help_text="Its name or id. Leave this blank to say that the host is not in the cloud.",
    )


class RetireForm(forms.Form):
    reason = forms.CharField(max_length=200, required=False)


@require_safe
def node_list(request: HttpRequest) -> HttpResponseBase:
    words = switcher_of(request).words
    controls = [
        Control("ready", "Ready", [*YES_NO, ("unknown", "Unknown")]),
        Control("agent_state", words.agent.capitalize(), agent_states(words)),
        Control("has_server", "Server", YES_NO),
        *([] if not words.guest_kubelet else [Control("has_kubelet", "Kubelet", YES_NO)]),
        Control("source", "Source", [(source, words.say(source)) for source in SOURCES]),
        Control("pattern", "Name regex"),
    ]
    return list_page(request, NODES, "nodes/list.html", controls)


@require_safe
@reading_once()
def node_detail(request: HttpRequest, pk: int) -> HttpResponse:
    node = _node(pk)
    lost = node.ready != Node.Ready.TRUE and node.agent_state not in CONNECTED
    findings = node.findings.filter(gone_at=None).select_related("silence", "planned_by")
    context: dict[str, Any] = {
        "object": node,
        "lost": lost,
        "agents": list(node.agents.order_by("-pk")[:10]),
        "attachments": list(node_contents.attachments().filter(server=node.server_id or 0).select_related("volume")),
        "routes": routes_that_used(node),
        "findings": list(findings.exclude(kind="node_not_ready").order_by("rank", "pk")[:20]),
        "alarm": findings.filter(kind="node_not_ready").first(),
        "silences": list(active_silences().filter(node=node).select_related("cluster", "node", "app").order_by("pk")),
        "operations": list(node.operations.order_by("-pk")[:5]),
        "windows": MaintenanceWindow.objects.filter(cluster=node.cluster_id, hostname=node.name),
        "cut_off": timers.cut_off_because(node.cluster),
    }
    context["may_hold"] = not is_in_service(node)
    steps = scheduler_of(node.cluster).nodes
    context["has_mark_gone"] = Operation.Kind.MARK_GONE not in steps.lacks
    if lost and Operation.Kind.DEACTIVATE in steps.without_contact and context["agents"]:
        context["offered_while_lost"] = "reactivate" if context["agents"][0].cordoned else "deactivate"
    context["is_held"] = any(silence.hold for silence in context["silences"])
    if lost:
        context |= {"lost_tasks": lost_tasks(node), "recovery": recovery_actions.latest(node)}
    else:
        running = node.tasks.filter(ended_at=None, gone_at=None)
        context |= {
            "tasks": list(running.order_by("app", "pk")[:MOST_TASKS]),
            "task_count": running.count(),
        }
    if node.retire_reason and (since := timers.timers_of(node.cluster).in_touch_since):
        context["retires_at"] = retirement.due_at(node.cluster, node, since)
    return render(request, "nodes/detail.html", context)


@requires(Role.ADMIN)
@form_methods
def pin(request: HttpRequest, pk: int) -> HttpResponse:
    node = _node(pk)
    form = PinForm(posted(request), initial={"server": node.server and node.server.server_id}, row=node)
    if chosen := request.GET.get("server"):
        form["server"].initial = chosen
    holder = None
    if form.is_valid():
        with refusals_on(form, "server"):
            wanted = form.cleaned_data["server"]
            server = node_actions.find_server(node.cluster, wanted) if wanted else None
            holder = node_actions.live_holder(node, server)
            if holder is None or request.POST.get("take_from") == str(holder.pk):
                node_actions.pin_match(node, server, actor_of(request))
                return redirect(node)
    free = Server.objects.filter(cloud=node.cluster.cloud_id or 0, gone_at=None, node=None).order_by("name", "pk")
    likely = free.filter(name__istartswith=short_name(node.name)) | free.filter(address=node.address or "-")
    context = {"form": form, "node": node, "holder": holder, "likely": likely[:10], "free": free[:MOST_SUGGESTIONS]}
    return render(request, "nodes/pin.html", context)


@requires(Role.ADMIN)
@require_POST
def unpin(request: HttpRequest, pk: int) -> HttpResponse:
    node_actions.unpin_match(node := _node(pk), actor_of(request))
    return redirect(node)


@requires(Role.ADMIN)
@form_methods
def retire(request: HttpRequest) -> HttpResponse:
    nodes = _selected(request)
    form = RetireForm(posted(request))
    if nodes and form.is_valid():
        with refusals_on(form):
            node_actions.retire_nodes(nodes, actor_of(request), form.cleaned_data["reason"])
            messages.success(request, f"Retired {counted(len(nodes), 'node')}.")
            return redirect(nodes[0] if len(nodes) == 1 else "nodes")
    tells_mesos = any(node.cluster.mark_retired_gone and node.from_mesos for node in nodes)
    context = {"form": form, "nodes": nodes, "tells_mesos": tells_mesos, "data_at_risk": data_at_risk(RETIRE, nodes)}
    return render(request, "nodes/retire.html", context)


def _node(pk: int) -> Node:
    return get_object_or_404(Node.objects.select_related("cluster__cloud", "server"), pk=pk)


def _selected(request: HttpRequest) -> list[Node]:
    keys = ticked_nodes(request)
    if len(keys) > MOST_SELECTED:
        raise Refused(f"Choose at most {MOST_SELECTED} nodes at a time.")
    return list(Node.objects.filter(pk__in=keys, gone_at=None).select_related("cluster").order_by("name"))


urlpatterns = [
    path("nodes/", node_list, name="nodes"),
    path("nodes/-/retire/", retire, name="node-retire"),
    path("nodes/<int:pk>/", node_detail, name="node"),
    path("nodes/<int:pk>/pin/", pin, name="node-pin"),
    path("nodes/<int:pk>/unpin/", unpin, name="node-unpin"),
]
