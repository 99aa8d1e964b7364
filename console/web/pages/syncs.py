"""Sync now, pause and resume, for clusters and clouds alike, and the record of each sync."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.kinds.history import SYNCS
from console.mirror import schedule
from console.models.sources import Source, SyncRun
from console.models.users import Role
from console.reports import timeline
from console.reports.timeline_lines import page_of_lines
from console.web.access import actor_of, requires
from console.web.lists import list_page
from console.web.navigation import go_back
from console.web.switcher import switcher_of

SHOWN_CHANGES = 100


def _source(kind: str, name: str) -> Source:
    return get_object_or_404(schedule.SOURCE_MODELS[kind], name=name)


@requires(Role.OPERATOR)
@require_POST
def sync_now(request: HttpRequest, name: str, kind: str) -> HttpResponse:
    source = _source(kind, name)
    schedule.request_sync(source, actor_of(request))
    return go_back(request, source.get_absolute_url())


@requires(Role.ADMIN)
@require_POST
def set_paused(request: HttpRequest, name: str, kind: str, paused: bool) -> HttpResponse:
    source = _source(kind, name)
    schedule.set_paused(source, paused, actor_of(request))
    return go_back(request, source.get_absolute_url())


@require_safe
def sync_list(request: HttpRequest) -> HttpResponseBase:
    return list_page(request, SYNCS, "syncs/list.html")


@require_safe
def sync_detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(SyncRun.objects.select_related("cluster", "cloud"), pk=pk)
    page = page_of_lines(timeline.Selection(sync=run.pk), SHOWN_CHANGES, clusters=switcher_of(request).clusters)
    context = {"object": run, "entries": page.lines, "has_more": bool(page.older)}
    return render(request, "syncs/detail.html", context)


urlpatterns = [path("syncs/", sync_list, name="syncs"), path("syncs/<int:pk>/", sync_detail, name="sync")]
for _kind in schedule.SOURCE_MODELS:
    urlpatterns += [
        path(f"{_kind}/<str:name>/sync/", sync_now, {"kind": _kind}, name=f"{_kind}-sync"),
        path(f"{_kind}/<str:name>/pause/", set_paused, {"kind": _kind, "paused": True}, name=f"{_kind}-pause"),
        path(f"{_kind}/<str:name>/resume/", set_paused, {"kind": _kind, "paused": False}, name=f"{_kind}-resume"),
    ]
