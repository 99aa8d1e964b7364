"""A task's files. These pages call its agent, so they never refresh by themselves."""

import posixpath
from dataclasses import asdict
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.errors import NotFound, Refused
from console.kinds.filters import parse_integer
from console.mirror.mesos.times import moment
from console.models.mesos import Task
from console.sources.clusters import sandboxes
from console.web.access import actor_of, requires_right
from console.words import sentence
from providers.errors import ProviderError
from providers.mesos.sandbox import LARGEST_READ, Chunk

SHOWN_FILES = 1000


def _task(pk: int) -> Task:
    return get_object_or_404(Task.objects.select_related("cluster", "framework", "agent"), pk=pk)


def _place(request: HttpRequest, task: Task) -> dict[str, Any]:
    parts = [part for part in request.GET.get("path", "").split("/") if part]
    folders = [(name, "/".join(parts[: depth + 1])) for depth, name in enumerate(parts[:-1])]
    return {"task": task, "path": "/".join(parts), "name": parts[-1] if parts else "", "folders": folders}


def _trouble(error: Exception) -> tuple[str, int]:
    """The message and HTTP status for a failed sandbox read: 404 if something was not found, and otherwise 200.

    A dead agent is ordinary here, and no fault of the console's.
    """
    return sentence(error), 404 if isinstance(error, NotFound) else 200


def _read(request: HttpRequest, task: Task) -> Chunk:
    try:
        offset, length = (parse_integer(text) if (text := request.GET.get(n)) else None for n in ("offset", "length"))
    except ValueError:
        raise Refused("The offset and the length are whole numbers of bytes.") from None
    if (offset or 0) < 0 or (length or 0) < 0:
        raise Refused("The offset and the length cannot be negative.")
    name, after = request.GET.get("path", ""), request.GET.get("after", "")
    return sandboxes.read(task, name, offset, length or LARGEST_READ, actor_of(request), after)


@requires_right("sandbox", Task)
@require_safe
def folder(request: HttpRequest, pk: int) -> HttpResponse:
    context, status = _place(request, _task(pk)), 200
    try:
        entries = sandboxes.browse(context["task"], context["path"], actor_of(request))
        context["entries"] = [
            {**asdict(entry), "path": posixpath.join(context["path"], entry.name), "at": moment(entry.modified_at)}
            for entry in entries[:SHOWN_FILES]
        ]
        context["unshown"] = max(0, len(entries) - SHOWN_FILES)
    except (ProviderError, Refused) as error:
        context["trouble"], status = _trouble(error)
    return render(request, "tasks/folder.html", context, status=status)


@requires_right("sandbox", Task)
@require_safe
def file(request: HttpRequest, pk: int) -> HttpResponse:
    context, status = _place(request, _task(pk)), 200
    try:
        context["chunk"] = _read(request, context["task"])
        context["following"] = not request.GET.get("offset")
    except (ProviderError, Refused) as error:
        context["trouble"], status = _trouble(error)
    return render(request, "tasks/file.html", context, status=status)


@requires_right("sandbox", Task)
@require_safe
@never_cache
def chunk(request: HttpRequest, pk: int) -> HttpResponse:
    """Part of a sandbox file as JSON, for the log viewer in static/moorage/log.js."""
    task = _task(pk)
    answer = {"live": task.ended_at is None and task.gone_at is None}
    try:
        return JsonResponse(answer | asdict(_read(request, task)))
    except (ProviderError, Refused) as error:
        return JsonResponse({**answer, "trouble": _trouble(error)[0]})


@requires_right("sandbox", Task)
@require_safe
@never_cache
def download(request: HttpRequest, pk: int) -> HttpResponseBase:
    context = _place(request, _task(pk))
    try:
        return sandboxes.download(context["task"], context["path"], actor_of(request))
    except (ProviderError, Refused) as error:
        context["trouble"], status = _trouble(error)
    # Never 200, or a script would save this page as the file.
    return render(request, "tasks/file.html", context, status=409 if status == 200 else status)


urlpatterns = [
    path("tasks/<int:pk>/sandbox/", folder, name="sandbox"),
    path("tasks/<int:pk>/sandbox/file/", file, name="sandbox-file"),
    path("tasks/<int:pk>/sandbox/chunk/", chunk, name="sandbox-chunk"),
    path("tasks/<int:pk>/sandbox/download/", download, name="sandbox-download"),
]
