"""The preview from which a rollout starts."""

import hashlib
from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from console.errors import Refused
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.rollouts import Rollout
from console.models.users import Role
from console.needs import require_right
from console.rollouts import actions, selection
from console.rollouts.preview import preview
from console.web.access import actor_of, requires
from console.web.forms import form_methods, posted, refusals_on, status_of, ticked_nodes
from console.web.lists import FRAME_PARAMS
from console.web.operation_forms import OperationForm

# Django reads at most 1,000 fields of a form.
MOST_BOXES = 200
_LONGEST_IN_URL = 1500
_OWN_PARAMS = ("action", "node", "nodes", "kept", "all", *FRAME_PARAMS)
_KEPT = "rollout nodes"


class RolloutForm(OperationForm):
    at_once = forms.IntegerField(
        label="Nodes at a time",
        min_value=1,
        max_value=actions.MAX_AT_ONCE,
        initial=1,
        help_text="The rollout works on fewer nodes whenever an app's minimum requires that.",
    )
    # The nodes that the page showed, though the filter may match others by now.
    confirmed = forms.CharField(widget=forms.HiddenInput)


def preview_url(request: HttpRequest, node_pks: Iterable[int]) -> str:
    """The preview of these nodes. A choice too long for an address is kept in the session, until the next such."""
    packed = selection.pack(node_pks)
    if len(packed) <= _LONGEST_IN_URL:
        return f"{reverse('rollout-start')}?nodes={packed}"
    request.session[_KEPT] = packed
    return f"{reverse('rollout-start')}?kept={_digest(packed)}"


def ticked_apps(request: HttpRequest, cluster: Cluster) -> list[App]:
    """Read the boxes of rollouts/consent.html. One box may stand for many apps."""
    pks = {pk for text in request.POST.getlist("accept") for pk in selection.unpack(text)}
    return list(cluster.apps.filter(pk__in=pks))


def ticked_data(request: HttpRequest) -> list[str]:
    """Read the box of rollouts/data_consent.html, which names the apps that were shown."""
    return request.POST.get("accept_data_loss", "").split()


def consent_boxes(request: HttpRequest, apps: list[App]) -> dict[str, Any]:
    every = selection.pack(app.pk for app in apps)
    return {"every_app": every, "ticked": request.POST.getlist("accept"), "most_boxes": f":{MOST_BOXES}"}


@requires(Role.OPERATOR)
@form_methods
def start_page(request: HttpRequest) -> HttpResponse:
    action, form = request.GET.get("action") or Rollout.Action.DRAIN, RolloutForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            nodes = selection.by_id(selection.unpack(form.cleaned_data["confirmed"]))
            accepted, at_once = ticked_apps(request, selection.cluster_of(nodes)), form.cleaned_data["at_once"]
            rollout = actions.start(
                actor_of(request),
                action,
                nodes,
                at_once=at_once,
                accepted=accepted,
                may_lose_data=ticked_data(request),
                **form.common(),
            )
            return redirect(rollout)
    context: dict[str, Any] = {"form": form, "action": action, "actions": Rollout.Action.choices}
    context["right"] = f"{action if action in Rollout.Action.values else Rollout.Action.DRAIN}_rollout"
    chosen = _chosen(request)
    clusters = list(Cluster.objects.filter(pk__in=chosen.values("cluster")).order_by("name"))
    if len(clusters) == 1:
        found = preview(action, selection.load(chosen))
        require_right(actor_of(request), f"{action}_rollout", *clusters)
        context |= {"preview": found, "confirmed": selection.pack(node.pk for node in found.nodes)}
        context |= consent_boxes(request, [loss.app for loss in found.needs_consent])
    return render(request, "rollouts/start.html", context | {"clusters": clusters}, status=status_of(form))


def _chosen(request: HttpRequest) -> QuerySet[Node]:
    """The ticked nodes, or else all that match the list's filters. With neither it takes `all`, or none is chosen."""
    filters = {name: values for name, values in request.GET.lists() if name not in _OWN_PARAMS}
    pks = {*ticked_nodes(request), *selection.unpack(request.GET.get("nodes", ""))}
    if kept := request.GET.get("kept"):
        if kept != _digest(packed := request.session.get(_KEPT, "")):
            raise Refused("That choice of nodes is no longer kept. Choose them again.")
        pks.update(selection.unpack(packed))
    if pks or not ("all" in request.GET or any(map(any, filters.values()))):
        return selection.matching({"gone": ["true"]} | filters).filter(pk__in=pks)
    return selection.matching(filters)


def _digest(packed: str) -> str:
    return hashlib.sha256(packed.encode()).hexdigest()[:16]


urlpatterns = [path("rollouts/-/start/", start_page, name="rollout-start")]
