"""Silences, the form that adds one, and the form that holds a node out of service."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.effects.base import Effect
from console.effects.silences import of_editing, of_holding
from console.errors import Forbidden, Refused
from console.findings import silencing
from console.findings.coverage import covered_by
from console.kinds.filters import parse_integer
from console.kinds.finding_rule import known_kinds
from console.kinds.silences import SILENCES
from console.models.apps import App
from console.models.clouds import Cloud
from console.models.clusters import Cluster, words_of_all_clusters
from console.models.findings import Finding
from console.models.history import AuditEntry
from console.models.nodes import Node
from console.models.silences import Silence
from console.models.users import Role
from console.rights import Actor, may, require
from console.silences import drafts
from console.vocabulary import Vocabulary
from console.web.access import actor_of, requires, requires_right
from console.web.forms import form_methods, posted, refusals_on, status_of
from console.web.lists import YES_NO, Control, list_page
from console.web.operation_forms import DurationField
from console.web.reviewing import ReviewedForm
from console.web.switcher import switcher_of

SHOWN_FINDINGS = 30
_NAMES = ("cluster", "cloud", "kind", "node", "app")


def _kinds(words: Vocabulary) -> list[tuple[str, str]]:
    return sorted(known_kinds(words).items(), key=lambda option: option[1])


def _any_of(model: type[Cluster | Cloud]) -> list[tuple[str, str]]:
    return [("", "any"), *model.objects.order_by("name").values_list("name", "name")]


class HoldForm(ReviewedForm, forms.Form):
    duration = DurationField(label="For", initial="1d")
    reason = forms.CharField(
        max_length=silencing.LONGEST_REASON, help_text="Tell others why the node is out of service."
    )

    def effects(self) -> list[Effect]:
        return of_holding(self.row) if isinstance(self.row, Node) else []


class EditForm(ReviewedForm, forms.Form):
    duration = DurationField(
        label="Ends in", required=False, help_text=f"From now. {drafts.DURATION_HELP} Leave it empty to keep the end."
    )
    reason = forms.CharField(max_length=silencing.LONGEST_REASON)

    def effects(self) -> list[Effect]:
        return of_editing(self.row, self.cleaned_data["duration"]) if isinstance(self.row, Silence) else []


class SilenceForm(forms.Form):
    cluster = forms.ChoiceField(choices=lambda: _any_of(Cluster), required=False)
    cloud = forms.ChoiceField(choices=lambda: _any_of(Cloud), required=False)
    kind = forms.ChoiceField(choices=lambda: [("", "any"), *_kinds(words_of_all_clusters())], required=False)
    node = forms.CharField(max_length=255, required=False, widget=forms.TextInput({"placeholder": "any"}))
    app = forms.CharField(max_length=255, required=False, widget=forms.TextInput({"placeholder": "any"}))
    duration = DurationField(label="For", initial="2h")
    reason = forms.CharField(
        max_length=silencing.LONGEST_REASON, help_text="Tell others why these alerts are silenced."
    )

    def offer(self, actor: Actor) -> None:
        """Show only the clusters and clouds that the actor operates. The use case refuses the others."""
        if not may(actor, Role.OPERATOR):
            for name, model in (("cluster", Cluster), ("cloud", Cloud)):
                own = [source.name for source in model.objects.order_by("name") if may(actor, Role.OPERATOR, source)]
                self.fields[name].widget.choices = [("", "any"), *zip(own, own, strict=True)]


@require_safe
def silence_list(request: HttpRequest) -> HttpResponseBase:
    controls = [
        Control("kind", "Kind", _kinds(switcher_of(request).words)),
        Control("hold", "Hold", YES_NO),
        Control("gone", "Ended", [("", "hidden"), ("true", "shown too"), ("only", "only")]),
    ]
    return list_page(request, SILENCES, "silences/list.html", controls)


@require_safe
def silence_detail(request: HttpRequest, pk: int) -> HttpResponse:
    silence = get_object_or_404(SILENCES.rows(), pk=pk)
    context: dict[str, Any] = {"object": silence}
    if silence.is_active:
        context |= _listed(covered_by(silence))
    else:
        endings = AuditEntry.objects.filter(kind=Silence.KIND, object_id=pk, action__startswith="end ")
        context["ending"] = endings.last()
    return render(request, "silences/detail.html", context)


@requires(Role.OPERATOR)
@form_methods
def add(request: HttpRequest) -> HttpResponse:
    """`?finding=` and `?app_id=` fill the form in from that row; the fields' own names do so directly."""
    typed = posted(request)
    names = _names_asked_for(request) if typed is None else {name: typed.get(name, "").strip() for name in _NAMES}
    form = SilenceForm(typed, initial=names)
    if typed is not None and "preview" in typed:
        form = SilenceForm(initial=typed.dict())
    form.offer(actor_of(request))
    if form.is_valid():
        with refusals_on(form):
            duration: timedelta = form.cleaned_data["duration"]
            draft = drafts.draft_silence(**names)
            return redirect(silencing.add_silence(actor_of(request), draft, duration, form.cleaned_data["reason"]))
    return render(request, "silences/add.html", {"form": form} | _preview(request, names), status=status_of(form))


@requires_right("change", Silence)
@form_methods
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    silence = get_object_or_404(SILENCES.rows(), pk=pk)
    form = EditForm(posted(request), row=silence, initial={"reason": silence.reason})
    if form.is_valid():
        with refusals_on(form):
            silencing.edit_silence(actor_of(request), silence, **form.cleaned_data)
            return redirect(silence)
    return render(request, "silences/edit.html", {"form": form, "silence": silence})


@requires(Role.OPERATOR)
@require_POST
def end(request: HttpRequest, pk: int) -> HttpResponse:
    silence = get_object_or_404(Silence, pk=pk)
    silencing.end_silence(actor_of(request), silence)
    messages.success(request, f"Ended {silence}.")
    return redirect(silence)


@requires_right("hold", Node)
@form_methods
def hold(request: HttpRequest, pk: int) -> HttpResponse:
    node = get_object_or_404(Node.objects.select_related("cluster"), pk=pk)
    form = HoldForm(posted(request), row=node)
    if form.is_valid():
        with refusals_on(form):
            silencing.hold_node(actor_of(request), node, **form.cleaned_data)
            return redirect(node)
    form.show_effects()
    return render(request, "silences/hold.html", {"form": form, "node": node})


def _is_for_a_row(request: HttpRequest) -> bool:
    return "kind" not in request.GET and ("finding" in request.GET or "app_id" in request.GET)


def _names_asked_for(request: HttpRequest) -> dict[str, str]:
    typed = {name: request.GET.get(name, "").strip() for name in _NAMES}
    if "kind" in request.GET:  # the live preview sends every field
        return typed
    try:
        if "finding" in request.GET:
            return drafts.names_for_finding(get_object_or_404(Finding, pk=parse_integer(request.GET["finding"])))
        if "app_id" in request.GET:
            return drafts.names_for_app(get_object_or_404(App, pk=parse_integer(request.GET["app_id"])))
    except ValueError:
        raise Refused("A finding or an app is chosen by its number.") from None
    return typed


def _preview(request: HttpRequest, names: dict[str, str]) -> dict[str, Any]:
    if not any(names.values()):
        return {}
    try:
        draft = drafts.draft_silence(**names)
        require(actor_of(request), Role.OPERATOR, draft)
    except Refused as refusal:
        # A button led here for that one row. Anything else may yet be changed on the form.
        if isinstance(refusal, Forbidden) and request.method == "GET" and _is_for_a_row(request):
            raise
        return {"problem": str(refusal)}
    return {"draft": draft} | _listed(covered_by(draft))


def _listed(findings: list[Finding]) -> dict[str, Any]:
    return {"covered": findings[:SHOWN_FINDINGS], "count": len(findings), "more": len(findings[SHOWN_FINDINGS:])}


urlpatterns = [
    path("silences/", silence_list, name="silences"),
    path("silences/-/add/", add, name="silence-add"),
    path("silences/<int:pk>/", silence_detail, name="silence"),
    path("silences/<int:pk>/edit/", edit, name="silence-edit"),
    path("silences/<int:pk>/end/", end, name="silence-end"),
    path("nodes/<int:pk>/hold/", hold, name="node-hold"),
]
