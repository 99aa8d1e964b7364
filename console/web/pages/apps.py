"""The list of apps, and one app's page."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.db.once import reading_once
from console.errors import Refused
from console.kinds.apps import APPS
from console.kinds.base import Field
from console.links import list_url
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.mesos import Framework, Task
from console.models.silences import active_silences
from console.reports import apps
from console.reports.app_health import ALARMS, count_apps, findings_of
from console.reports.app_history import SPANS, availability_of
from console.reports.app_places import SHOWN_TASKS, placement_of
from console.routes.impact import routes_of_apps
from console.web.charts import step_chart
from console.web.lists import YES_NO, Control, list_page
from console.web.switcher import switcher_of
from console.workloads.causes import causes_of

EXPORTED = ("cluster", "name", "running", "unhealthy", "failures", "nodes", "cpus", "mem")
"""The export's first columns."""
_MOST_FRAMEWORKS_OFFERED = 50
_WORST_FIRST = ("down", "degraded", "deploying", "ok", "stopped", "job")

# The count of failures falls with the clock, which no watch could follow. So pages have it, and the API does not.
_FIELDS = {field.name: field for field in (*APPS.fields, Field("failures", int, choices=tuple))}
_WITH_FAILURES = replace(
    APPS,
    fields=[_FIELDS[name] for name in dict.fromkeys((*EXPORTED, *_FIELDS))],
    order=["urgency", "-failures", "name"],
    computed=lambda: {**APPS.computed(), "failures": apps.recent_failures()},
)


@require_safe
def app_list(request: HttpRequest) -> HttpResponseBase:
    present = Framework.objects.filter(gone_at=None).exclude(state=Framework.State.COMPLETED).exclude(name="")
    named = switcher_of(request).names
    present = present.filter(cluster__name__in=named) if named else present
    frameworks = present.order_by("name").values_list("name", flat=True).distinct()[: _MOST_FRAMEWORKS_OFFERED + 1]
    label = switcher_of(request).words.framework.capitalize()
    controls = [
        Control("state", "State", _WORST_FIRST),
        Control("unwell", "Unwell", YES_NO),
        Control("at_risk", "At risk", YES_NO),
        Control("framework", label, frameworks if len(frameworks) <= _MOST_FRAMEWORKS_OFFERED else None),
        Control("node", "Node"),
        Control("job", "Jobs", [("", "shown too"), ("false", "hidden"), ("true", "only")]),
    ]
    clusters = [each for each in Cluster.objects.order_by("name") if each.name in named or not named]
    counts = count_apps(App.objects.filter(cluster__in=clusters))
    context = {
        "clusters": clusters,
        "has_ids": any(each.marathon_urls for each in clusters),
        "counts": [(state, counts[state]) for state in _WORST_FIRST if counts[state]],
    }
    return list_page(request, _WITH_FAILURES, "apps/list.html", controls, context)


@require_safe
def app_by_id(request: HttpRequest, pk: int) -> HttpResponse:
    if "app" in request.GET:
        # The number is a cluster's name, which may begin with a zero.
        return app_detail(request, request.path_info.split("/")[2])
    return _app_page(request, get_object_or_404(_apps_to_show(), pk=pk))


@require_safe
def app_detail(request: HttpRequest, cluster_name: str) -> HttpResponse:
    """Find an app by its cluster and `?app=`, which is its name or its scheduler's id."""
    cluster, name = get_object_or_404(Cluster, name=cluster_name), request.GET.get("app", "").replace("\0", "")
    named = _apps_to_show().filter(Q(name=name) | Q(scheduler_id=name) & ~Q(scheduler_id=""), cluster=cluster)
    found = list(named.filter(gone_at=None)[:2]) or list(named.order_by("-pk")[:2])
    if len(found) == 1:
        return _app_page(request, found[0])
    if found:
        column = "name" if found[0].name == name else "scheduler_id"
        gone = {"gone": "true"} if found[0].gone_at else {}
        return redirect(list_url("apps", cluster=cluster.name, **{column: name} if name else {"sort": "name"}, **gone))
    if tasks := list(cluster.tasks.filter(app=name).select_related("node").order_by("-pk")[:SHOWN_TASKS]):
        return render(request, "apps/pending.html", {"cluster": cluster, "name": name, "tasks": tasks})
    if "app" not in request.GET:
        return redirect(list_url("apps", cluster=cluster.name))
    raise Http404


def _apps_to_show() -> QuerySet[App]:
    return _WITH_FAILURES.rows().select_related("cluster__cloud")


@reading_once()
def _app_page(request: HttpRequest, app: App) -> HttpResponse:
    cluster, placement = app.cluster, placement_of(app)
    span = request.GET.get("span", "day")
    if span not in SPANS:
        raise Refused(f"The chart's span is one of {', '.join(SPANS)}, not {span[:60]!r}.")
    definition, causes = app.definition(), causes_of(cluster, [app]).get(app.pk, [])
    history = availability_of(app, SPANS[span])
    routes = routes_of_apps(cluster.pk, [app.name]).prefetch_related("shared_pool")
    tasks = [task for task, _ in placement.tasks]
    context = {
        "object": app,
        "cluster": cluster,
        "definition": definition,
        "grace": settings.APP_GRACE.total_seconds(),
        "causes": causes,
        "failure_is_a_cause": definition and any(definition.failure_message[:200] in cause.text for cause in causes),
        **_findings(app),
        **_failures(app),
        "placement": placement,
        "tasks_url": list_url(
            Task.KIND, cluster=cluster.name, framework_id=app.framework.framework_id, app=app.name, gone="true"
        ),
        "routes": list(routes.order_by("name")[:20]),
        # With no route, a running task says why; one that is starting says only that.
        "explained": min(tasks, key=lambda task: (task.state != "TASK_RUNNING", not task.not_routed), default=None),
        "spans": SPANS,
        "span": span,
        "history": history,
        "chart": step_chart(history),
        "silences": list(active_silences().filter(app=app).select_related("cluster", "node", "app").order_by("pk")),
        "operations": list(app.operations.order_by("-pk")[:5]),
    }
    return render(request, "apps/detail.html", context)


def _findings(app: App) -> dict[str, Any]:
    findings = findings_of(app)
    alarm = next((finding for finding in findings if finding.kind in ALARMS), None)
    return {
        "alarm": alarm,
        "risk_is_listed": any(finding.kind == "quorum_at_risk" for finding in findings),
        "findings": [finding for finding in findings if finding is not alarm],
    }


def _failures(app: App) -> dict[str, Any]:
    failed = apps.examined_failures(app.tasks())
    last = failed.prefetch_related("node").order_by("-ended_at", "-pk").first()
    if last is None:
        return {}
    last.cluster = app.cluster  # which saves a query
    return {
        "last_failure": last,
        "by_reason": apps.failures_by_reason(failed, app.cluster.words),
        "by_node": apps.failures_by_node(failed),
    }


urlpatterns = [
    path("apps/", app_list, name="apps"),
    path("apps/<int:pk>/", app_by_id, name="app"),
    path("apps/<str:cluster_name>/", app_detail, name="app"),
]
