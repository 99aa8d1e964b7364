"""The log of one of a task's containers. These pages call its cluster, so only the text refreshes by itself."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.errors import NotFound, Refused
from console.models.mesos import Task
from console.schedulers.logs import MOST_LINES, USUAL_LINES, Wanted
from console.schedulers.registry import scheduler_of
from console.sources.clusters import task_logs
from console.web.access import actor_of, requires_right
from console.words import sentence
from providers.errors import ProviderError

_LINES = (USUAL_LINES, 1000, MOST_LINES)


class _Choice(forms.Form):
    container = forms.CharField(required=False, max_length=255)
    previous = forms.BooleanField(required=False, widget=forms.TextInput)
    lines = forms.IntegerField(required=False, min_value=1, max_value=MOST_LINES)
    timestamps = forms.BooleanField(required=False, widget=forms.TextInput)


def _task(pk: int) -> Task:
    return get_object_or_404(Task.objects.select_related("cluster", "framework", "agent", "node"), pk=pk)


def _wanted(request: HttpRequest) -> Wanted:
    choice = _Choice(request.GET)
    if not choice.is_valid():
        raise Refused(f"Give a container's name, and a number of lines from 1 to {MOST_LINES:,}.")
    return Wanted(**{name: value for name, value in choice.cleaned_data.items() if value})


def _page(request: HttpRequest, task: Task, wanted: Wanted, status: int, **found: Any) -> HttpResponse:
    container = found["tail"].container if "tail" in found else wanted.container
    logs = scheduler_of(task.cluster).logs
    asked = {"container": container, "previous": int(wanted.previous), "timestamps": int(wanted.timestamps)}
    newer = Task.objects.filter(task_id=task.task_id, framework=task.framework_id, pk__gt=task.pk)
    context = {
        "task": task,
        "logs": logs,
        "wanted": wanted,
        "container": container,
        "containers": logs.containers(task),
        "line_choices": sorted({*_LINES, wanted.lines}),
        "query": urlencode({name: value for name, value in asked.items() if value} | {"lines": wanted.lines}),
        "successor": newer.order_by("pk").last() if status == 404 else None,
    }
    return render(request, "tasks/log_page.html", context | found, status=status)


@requires_right("log", Task)
@require_safe
@never_cache
def log(request: HttpRequest, pk: int) -> HttpResponse:
    task, wanted = _task(pk), Wanted()
    try:
        wanted = _wanted(request)
        return _page(request, task, wanted, 200, tail=task_logs.tail(task, wanted, actor_of(request)))
    except (ProviderError, Refused) as error:
        # A dead node is ordinary here, and no fault of the console's.
        return _page(request, task, wanted, 404 if isinstance(error, NotFound) else 200, trouble=sentence(error))


@requires_right("log", Task)
@require_safe
@never_cache
def tail(request: HttpRequest, pk: int) -> HttpResponse:
    """As JSON, for static/moorage/tail.js."""
    task = _task(pk)
    try:
        return JsonResponse(task_logs.tail(task, _wanted(request), actor_of(request))._asdict())
    except (ProviderError, Refused) as error:
        may_pass = not (isinstance(error, NotFound) or task.ended_at or task.gone_at)
        return JsonResponse({"trouble": sentence(error), "is_live": may_pass})


@requires_right("log", Task)
@require_safe
@never_cache
def download(request: HttpRequest, pk: int) -> HttpResponseBase:
    task, wanted = _task(pk), Wanted()
    try:
        wanted = _wanted(request)
        return task_logs.download(task, wanted, actor_of(request))
    except (ProviderError, Refused) as error:
        # Never 200, or a script would save this page as the log.
        return _page(request, task, wanted, 404 if isinstance(error, NotFound) else 409, trouble=sentence(error))


urlpatterns = [
    path("tasks/<int:pk>/log/", log, name="task-log"),
    path("tasks/<int:pk>/log/tail/", tail, name="task-log-tail"),
    path("tasks/<int:pk>/log/download/", download, name="task-log-download"),
]
