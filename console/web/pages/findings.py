from dataclasses import fields, replace
from typing import Any

from django import forms
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.errors import Refused
from console.findings import handling
from console.kinds.base import Kind, Params
from console.kinds.filters import Filter
from console.kinds.finding_rule import all_rules, known_kinds
from console.kinds.findings import FINDINGS, of_clusters
from console.models.findings import Finding, Severity
from console.models.users import Role
from console.reports import problems
from console.web.access import actor_of, requires
from console.web.lists import EXPORTS, YES_NO, Control, list_page
from console.web.switcher import switcher_of

SNOOZES = {1: "1 hour", 4: "4 hours", 24: "1 day", 168: "1 week", 720: "30 days"}
_SHOWN_EFFECTS = 20


class HandlingForm(forms.Form):
    note = forms.CharField(max_length=handling.LONGEST_NOTE, required=False)
    hours = forms.FloatField(required=False)


class _FoldedKind(Kind):
    def select(self, params: Params) -> QuerySet[Any]:
        return problems.folded(super().select(params))


# The API keeps its order, and its narrower filter `cluster`, which a watch can replay.
_LISTED = replace(
    FINDINGS,
    filters=[*FINDINGS.filters, Filter("cluster", lambda name: of_clusters([name]), None)],
    order=problems.PRESSING_FIRST,
    join=problems.JOINED,
    computed=problems.annotations,
)
_FOLDED = _FoldedKind(**{field.name: getattr(_LISTED, field.name) for field in fields(Kind)})


@require_safe
def finding_list(request: HttpRequest) -> HttpResponseBase:
    titles = known_kinds(switcher_of(request).words)
    controls = [
        Control("severity", "Severity", Severity.values),
        Control(
            "kind", "Kind", sorted((pair for pair in titles.items() if pair[0] in all_rules()), key=lambda o: o[1])
        ),
        Control("state", "State", [state for state in Finding.State.values if state != Finding.State.CLOSED]),
        Control("silent", "Silent", YES_NO),
        Control("gone", "Closed", [("", "hidden"), ("true", "shown too"), ("only", "only")]),
    ]
    kind = _LISTED if request.GET.get("export") in EXPORTS else _FOLDED
    context = {"several_sources": switcher_of(request).has_namesakes}
    return list_page(request, kind, "findings/list.html", controls, context, join=["cause"])


@require_safe
def finding_detail(request: HttpRequest, pk: int) -> HttpResponse:
    finding = get_object_or_404(problems.all_findings().select_related("cause", "node"), pk=pk)
    # A closed finding shows what it explained to the last.
    effects = problems.all_findings().filter(cause=finding, **{} if finding.gone_at else {"gone_at": None})
    rule = all_rules().get(finding.kind)
    context = {
        "object": finding,
        "explanation": rule.explanation_in(switcher_of(request).words) if rule else "",
        "snoozes": SNOOZES,
        "effects": effects.order_by(*problems.EFFECTS_ORDER)[:_SHOWN_EFFECTS],
        "effect_kinds": effects.values("kind", "title").annotate(count=Count("pk")).order_by("-count", "title"),
        "several_sources": switcher_of(request).has_namesakes,
    }
    return render(request, "findings/detail.html", context)


@requires(Role.OPERATOR)
@require_POST
def handle(request: HttpRequest, pk: int, verb: str) -> HttpResponse:
    finding, form = get_object_or_404(Finding, pk=pk), HandlingForm(request.POST)
    if not form.is_valid():
        raise Refused(" ".join(f"The {name}: {errors[0]!s}" for name, errors in form.errors.items()))
    actor, note = actor_of(request), form.cleaned_data["note"]
    if verb == "snooze":
        handling.snooze(finding, actor, form.cleaned_data["hours"] or 0, note)
    elif verb == "acknowledge":
        handling.acknowledge(finding, actor, note)
    else:
        handling.reopen(finding, actor, note)
    return redirect(finding)


urlpatterns = [
    path("findings/", finding_list, name="findings"),
    path("findings/<int:pk>/", finding_detail, name="finding"),
    *(
        path(f"findings/<int:pk>/{verb}/", handle, {"verb": verb}, name=f"finding-{verb}")
        for verb in ("acknowledge", "snooze", "reopen")
    ),
]
