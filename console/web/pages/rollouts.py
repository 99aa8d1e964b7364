"""The list of rollouts, the picture of one, and the buttons that steer it."""

from collections import Counter

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console import links
from console.errors import Refused
from console.kinds.rollouts import ROLLOUTS
from console.models.clusters import Cluster
from console.models.operations import Operation
from console.models.rollouts import Rollout, RolloutNode
from console.models.users import Role
from console.operations.lifecycle import MAX_TEXT
from console.rollouts import actions, picture, selection
from console.rollouts.conditions import unrest
from console.rollouts.members import left_out
from console.rollouts.preview import data_in_the_way, in_the_way
from console.web.access import actor_of, requires, requires_right
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import Control, list_page, page_number, page_of, refuse_unknown_filters
from console.web.navigation import go_back
from console.web.pages.rollout_start import consent_boxes, ticked_apps, ticked_data
from console.words import some_of
from providers.text import clean

_STUCK = Operation.State.NEEDS_ATTENTION
_SHOWN_APPS = 15
_REACTIVATED_TOGETHER = 200


class ReasonForm(forms.Form):
    reason = forms.CharField(required=False, max_length=MAX_TEXT, help_text="Optional. Kept in the audit log.")


@require_safe
def rollout_list(request: HttpRequest) -> HttpResponseBase:
    controls = [
        Control("state", "State", Rollout.State.values),
        Control("action", "Action", Rollout.Action.values),
    ]
    return list_page(request, ROLLOUTS, "rollouts/list.html", controls, {"clusters": Cluster.objects.order_by("name")})


@require_safe
def rollout_detail(request: HttpRequest, pk: int) -> HttpResponse:
    rollout = get_object_or_404(ROLLOUTS.rows(), pk=pk)
    tiles, apps, out = picture.tiles(rollout), picture.standings(rollout), left_out(rollout)
    in_hand = picture.in_hand(rollout)
    stuck = {each.operation_id for each in in_hand if each.operation and each.operation.state == _STUCK}
    shown = [tile._replace(state="needs attention") if tile.operation_id in stuck else tile for tile in tiles]
    counts = Counter(tile.state for tile in shown)
    reactivate = "".join(f"&node={member.node_id}" for member in out[:_REACTIVATED_TOGETHER])
    context = {
        "object": rollout,
        "counts": [(state, counts[state]) for state in (*RolloutNode.State.values, "needs attention") if counts[state]],
        "is_stuck": bool(stuck),
        "headline": _headline(rollout, in_hand),
        # Its operation's word lags by a turn when a person has just resumed it.
        "needs_a_person": bool(rollout.operation.error) and rollout.waiting_for.startswith(rollout.operation.error),
        "not_done": len(tiles) - counts[RolloutNode.State.DONE],
        "took": rollout.finished_at and (rollout.finished_at - rollout.created_at).total_seconds(),
        "zones": picture.by_zone(shown),
        "seconds_left": picture.seconds_left(tiles),
        "in_hand": in_hand,
        "left_out": out,
        "reactivate_url": links.list_url("maintenance", action="reactivate") + reactivate,
        "held_back": list(picture.members(rollout).filter(state="waiting").exclude(note="")[:5]),
        "apps": apps[:_SHOWN_APPS],
        "more_apps": len(apps[_SHOWN_APPS:]),
    }
    return render(request, "rollouts/detail.html", context)


def _headline(rollout: Rollout, in_hand: list[RolloutNode]) -> str:
    """While it is at work, the rows below say what each node waits for, and sooner than the rollout's own word."""
    working = [member.name for member in in_hand if member.state == RolloutNode.State.WORKING]
    if rollout.state != Rollout.State.RUNNING or not working:
        return rollout.waiting_for
    return f"{unrest(rollout.cluster)} Waiting for {some_of(working)}, as shown below.".strip()


@require_safe
def member_list(request: HttpRequest, pk: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=pk)
    refuse_unknown_filters(request, ["q", "state", "cluster"])
    members = picture.members(rollout).filter(name__icontains=clean(request.GET.get("q", "")).strip())
    if state := request.GET.get("state"):
        if state not in RolloutNode.State.values:
            raise Refused(f"The filter state takes one of {', '.join(RolloutNode.State.values)}, not {state[:60]!r}.")
        members = members.filter(state=state)
    context = {"object": rollout, "page": page_of(members, page_number(request)), "states": RolloutNode.State.values}
    return render(request, "rollouts/members.html", context)


@requires(Role.OPERATOR)
@require_POST
def pause(request: HttpRequest, pk: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=pk)
    actions.pause(actor_of(request), rollout)
    return redirect(rollout)


@requires_right("steer", Rollout)
@form_methods
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    """Its page offers to accept more downtime. The picture's own button posts here with none."""
    rollout, form = get_object_or_404(Rollout, pk=pk), ReasonForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            accepted = ticked_apps(request, rollout.cluster)
            # A button that said only "Accept" must not undo a pause that has come since.
            act = actions.accept if request.POST.get("only_accept") else actions.resume
            act(actor_of(request), rollout, accepted, form.cleaned_data["reason"], ticked_data(request))
            return redirect(rollout)
    losses = [] if rollout.finished else in_the_way(rollout)
    context = {"object": rollout, "form": form, "losses": losses}
    context["losing_data"] = [] if rollout.finished else data_in_the_way(rollout)
    return render(request, "rollouts/resume.html", context | consent_boxes(request, [loss.app for loss in losses]))


@requires_right("steer", Rollout)
@form_methods
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    rollout, form = get_object_or_404(ROLLOUTS.rows(), pk=pk), ReasonForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            actions.cancel(actor_of(request), rollout, reason=form.cleaned_data["reason"])
            return redirect(rollout)
    context = {"object": rollout, "form": form, "working": rollout.members.filter(state="working").order_by("pk")}
    return render(request, "rollouts/cancel.html", context | {"left_out": left_out(rollout)})


@requires(Role.OPERATOR)
@require_POST
def skip(request: HttpRequest, pk: int) -> HttpResponse:
    member = selection.find_member(get_object_or_404(Rollout, pk=pk), request.POST.get("node", ""))
    actions.skip(actor_of(request), member)
    return go_back(request, member.rollout.get_absolute_url())


urlpatterns = [
    path("rollouts/", rollout_list, name="rollouts"),
    path("rollouts/<int:pk>/", rollout_detail, name="rollout"),
    path("rollouts/<int:pk>/pause/", pause, name="rollout-pause"),
    path("rollouts/<int:pk>/resume/", resume, name="rollout-resume"),
    path("rollouts/<int:pk>/cancel/", cancel, name="rollout-cancel"),
    path("rollouts/<int:pk>/nodes/", member_list, name="rollout-members"),
    path("rollouts/<int:pk>/skip/", skip, name="rollout-skip"),
]
