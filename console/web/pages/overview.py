"""The home page: problems first."""

from collections import Counter
from html import escape
from itertools import groupby
from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe

from console.db.once import reading_once
from console.kinds import kinds_hidden_from
from console.kinds.apps import UNWELL
from console.links import row_url
from console.mirror.schedule import all_sources
from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.findings import Finding, Severity
from console.models.mesos import Task
from console.models.nodes import Node
from console.operations import lifecycle
from console.reports import app_health, timeline, usage
from console.reports.node_map import OUT_OF_SERVICE, Tile, node_map
from console.web.access import user_of

SHOWN_PROBLEMS = 10
_SHOWN_APPS = 8
SHOWN_OPERATIONS = 5
SHOWN_ENTRIES = 13
MARKS = {"bad": "✕", "warn": "?", "idle": "–", "good": ""}


@require_safe
@reading_once()
def overview(request: HttpRequest) -> HttpResponse:
    sources = all_sources()
    if not sources:
        return render(request, "overview/first_steps.html")
    by_load = request.GET.get("map") == "load"
    nodes, used = node_map(by_load), usage.current_usage()
    recent = timeline.Selection(only="no-workload", hidden_kinds=kinds_hidden_from(user_of(request).role))
    apps = _apps()
    context = {
        **apps,
        **_problems([row.app for row in apps["unwell"]]),
        "doubts": app_health.doubts([source for source in sources if isinstance(source, Cluster)]),
        "operations": lifecycle.unfinished().select_related("rollout").order_by("-pk")[:SHOWN_OPERATIONS],
        "sources": sorted(sources, key=lambda source: (source.freshness == "fresh", source.KIND != Cluster.KIND)),
        "unsynced": [source for source in sources if source.freshness != "fresh"],
        "usage": [(source, used[source.pk]) for source in sources if isinstance(source, Cluster) and source.pk in used],
        "counts": _counts(),
        "by_load": by_load,
        "maps": [
            (name, _tiles(list(tiles), by_load)) for name, tiles in groupby(nodes.tiles, lambda tile: tile.cluster)
        ],
        "left_off_map": nodes.left_out,
        "entries": timeline.entries(recent, SHOWN_ENTRIES),
    }
    return render(request, "overview/page.html", context)


def _apps() -> dict[str, Any]:
    counts = app_health.count_apps(App.objects.all())
    total = counts[App.State.DOWN] + counts[App.State.DEGRADED]
    unwell = app_health.unwell_apps(_SHOWN_APPS) if total else []
    return {"app_counts": counts, "unwell": unwell, "more_unwell": max(total - _SHOWN_APPS, 0)}


def _problems(shown: list[App]) -> dict[str, Any]:
    # An unwell app has a row of its own, which says all that its finding does, and leads to its failures.
    repeated = Q(kind__in=app_health.ALARMS, subject_id__in=App.objects.filter(UNWELL).values("pk"))
    current = Finding.objects.filter(gone_at=None).exclude(repeated | app_health.crash_loops_of(shown))
    unhandled = current.filter(state=Finding.State.OPEN)
    urgent = unhandled.exclude(severity=Severity.LOW)
    return {
        "problems": urgent.order_by("rank", "-pk")[:SHOWN_PROBLEMS],
        "more_problems": max(urgent.count() - SHOWN_PROBLEMS, 0),
        "minor": unhandled.filter(severity=Severity.LOW)
        .values("kind", "title")
        .annotate(count=Count("pk"))
        .order_by("title"),
        "handled": current.exclude(state=Finding.State.OPEN).count(),
    }


def _counts() -> dict[str, int]:
    nodes = Counter[str]()
    for ready, state, count in (
        Node.objects.filter(gone_at=None).values_list("ready", "agent_state").annotate(Count("pk"))
    ):
        nodes["nodes"] += count
        if ready == "true":
            nodes["out_of_service" if state in OUT_OF_SERVICE else state if state == "awaited" else "in_service"] += (
                count
            )
    return {
        **{name: nodes[name] for name in ("nodes", "in_service", "out_of_service", "awaited")},
        "tasks": Task.objects.filter(state="TASK_RUNNING", gone_at=None).count(),
        "servers": Server.objects.filter(gone_at=None).count(),
        "volumes": Volume.objects.filter(gone_at=None).count(),
    }


def _tiles(tiles: list[Tile], by_load: bool) -> SafeString:
    """The HTML of the node map's tiles.

    It is made here, since a template takes ten times as long over hundreds. Only troubled tiles are tab stops.
    """

    def link(tile: Tile) -> str:
        loaded = by_load and tile.tone == "good" and tile.load is not None
        share = f"{tile.load:.0%}" if loaded else ""
        title = escape(f"{tile.name}: {share} allocated" if loaded else f"{tile.name}: {tile.condition}")
        look, stop = f"load-{tile.load_step}" if loaded else tile.tone, -1 if tile.tone == "good" else 0
        return (
            f'<a id="tile-{tile.pk}" href="{row_url(Node.KIND, tile.pk)}" class="{look}" title="{title}" '
            f'aria-label="{title}" tabindex="{stop}">{share.rstrip("%") or MARKS[tile.tone]}</a>'
        )

    return mark_safe(f'<div class="tiles">{"".join(map(link, tiles))}</div>')


urlpatterns = [path("", overview, name="overview")]
