import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.balancers import setup
from console.balancers.nodes import candidates
from console.balancers.rounds import monitor_of
from console.effects.base import Effect
from console.effects.members import effects_of_binding, effects_of_unbinding
from console.kinds.balancers import BALANCERS
from console.models.balancers import Balancer
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.users import Role
from console.web.access import actor_of, requires
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import Control, list_page
from console.web.reviewing import ReviewedForm
from providers.errors import ProviderError

SHOWN_MEMBERS = 500


class EditForm(ReviewedForm, forms.ModelForm[Balancer]):
    class Meta:
        model = Balancer
        fields = setup.EDITABLE


class BindForm(ReviewedForm, forms.ModelForm[Balancer]):
    cluster = forms.ModelChoiceField(Cluster.objects.order_by("name"), empty_label=None)
    cloud = forms.ModelChoiceField(Cloud.objects.order_by("name"), required=False, empty_label="The cluster's")

    class Meta:
        model = Balancer
        fields = [name for name in (*setup.FIXED, *setup.EDITABLE) if name != "paused"]

    def validate_constraints(self) -> None:
        """Skip the constraints: `setup.bind` checks them, and names the cluster that has the balancer already."""

    def effects(self) -> list[Effect]:
        return effects_of_binding(None, setup.draft(self.cleaned_data))

    def wants_effects(self) -> bool:
        return "look" not in self.data


class UnbindForm(ReviewedForm, forms.Form):
    row: Balancer

    def effects(self) -> list[Effect]:
        return effects_of_unbinding(self.row)


@require_safe
def balancer_list(request: HttpRequest) -> HttpResponseBase:
    controls = [
        Control("state", "State", [(value, str(label).lower()) for value, label in Balancer.State.choices]),
    ]
    return list_page(request, BALANCERS, "balancers/list.html", controls)


@require_safe
def balancer_detail(request: HttpRequest, pk: int) -> HttpResponse:
    balancer = get_object_or_404(Balancer.objects.select_related("cloud", "cluster"), pk=pk)
    rows = _member_rows(balancer)
    nodes = Node.objects.in_bulk([row["node"] for row in rows[:SHOWN_MEMBERS] if row["node"]])
    context = {
        "object": balancer,
        "rows": [row | {"node": nodes.get(row["node"])} for row in rows[:SHOWN_MEMBERS]],
        "unshown": len(rows[SHOWN_MEMBERS:]),
        "monitor": monitor_of(balancer.cloud) if balancer.cloud.create_monitor else None,
    }
    return render(request, "balancers/detail.html", context)


def _member_rows(balancer: Balancer) -> list[dict[str, Any]]:
    """The members as last read, and the ready nodes that are not among them. Differences come first."""
    nodes = candidates(balancer)
    wanted = {(address, balancer.port) for address, node in nodes.items() if node.serves}
    members = {(member["address"], member["port"]): member for member in balancer.members}
    rows = []
    for address, port in sorted(wanted | members.keys(), key=lambda each: (len(each[0]), each)):
        member, node = members.get((address, port), {}), nodes.get(address)
        if (address, port) in wanted:
            standing = "member" if member else "missing"
        else:
            standing = "unwanted" if member["ours"] else "other"
        rows.append({**member, "address": address, "port": port, "standing": standing, "node": node and node.node_id})
    return sorted(rows, key=lambda row: ("missing", "unwanted", "member", "other").index(row["standing"]))


@requires(Role.ADMIN)
@form_methods
def bind(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        form = BindForm(initial={"cluster": Cluster.objects.filter(name=request.GET.get("cluster", "")).first()})
    elif "look" in request.POST:
        return _offer_balancers(request)
    elif (form := BindForm(request.POST)).is_valid():
        with refusals_on(form):
            return redirect(setup.bind_existing(form.cleaned_data, actor_of(request)))
    return render(request, "balancers/form.html", {"form": form})


def _offer_balancers(request: HttpRequest) -> HttpResponse:
    """The same form, unchecked, with the cloud's balancers to choose from."""
    (sent := BindForm(request.POST)).is_valid()
    cloud = sent.cleaned_data.get("cloud") or getattr(sent.cleaned_data.get("cluster"), "cloud", None)
    form, problem = BindForm(initial=request.POST.dict()), "Choose a cloud, or a cluster that has one."
    if cloud:
        try:
            choices = [(each.balancer_id, f"{each.name} ({each.balancer_id})") for each in setup.balancers_on(cloud)]
            problem = "" if choices else f"{cloud.name} has no balancers. Create one there first."
        except ProviderError as error:
            problem = f"The balancers of {cloud.name} cannot be listed: {error}"
        if not problem:
            form.fields["balancer_id"] = forms.ChoiceField(label="Balancer", choices=choices)
    return render(request, "balancers/form.html", {"form": form, "problem": problem})


@requires(Role.ADMIN)
@form_methods
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    balancer = get_object_or_404(Balancer, pk=pk)
    form = EditForm(posted(request), instance=copy.copy(balancer))
    if form.is_valid():
        with refusals_on(form):
            setup.edit(copy.copy(balancer), form.cleaned_data, actor_of(request))
            return redirect(balancer)
    return render(request, "balancers/form.html", {"form": form, "balancer": balancer})


@requires(Role.ADMIN)
@form_methods
def unbind(request: HttpRequest, pk: int) -> HttpResponse:
    balancer = get_object_or_404(Balancer, pk=pk)
    form = UnbindForm(posted(request), row=balancer)
    if not form.is_bound:
        form.show_effects()
    if not form.is_valid():
        return render(request, "balancers/unbind.html", {"balancer": balancer, "form": form})
    setup.unbind(balancer, actor_of(request))
    messages.success(request, f"{balancer} is no longer bound. Its members stay as they are.")
    return redirect("balancers")


@requires(Role.OPERATOR)
@require_POST
def sync_now(request: HttpRequest, pk: int) -> HttpResponse:
    balancer = get_object_or_404(Balancer, pk=pk)
    setup.request_round(balancer, actor_of(request))
    return redirect(balancer)


urlpatterns = [
    path("balancers/", balancer_list, name="balancers"),
    path("balancers/-/add/", bind, name="balancer-add"),
    path("balancers/<int:pk>/", balancer_detail, name="balancer"),
    path("balancers/<int:pk>/edit/", edit, name="balancer-edit"),
    path("balancers/<int:pk>/unbind/", unbind, name="balancer-unbind"),
    path("balancers/<int:pk>/sync/", sync_now, name="balancer-sync"),
]
