"""The home page: problems first."""

from collections import Counter
from html import escape
from itertools import groupby
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe

from console.db.once import reading_once
from console.kinds import all_kinds, kinds_hidden_from
from console.kinds.belonging import Sources, sources_by_row
from console.kinds.findings import of_clusters
from console.links import row_url
from console.mirror.schedule import all_sources
from console.models.apps import App
from console.models.base import Tracked
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.findings import NOT_SILENT, Finding, Severity
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.operations import UNFINISHED, Operation
from console.reports import app_health, problems, timeline, usage
from console.reports.node_map import OUT_OF_SERVICE, Tile, node_map
from console.reports.timeline_lines import Line, page_of_lines
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.web.access import user_of
from console.web.switcher import Switcher, switcher_of

SHOWN_PROBLEMS = 10
_SHOWN_APPS = 8
_SHOWN_QUIET = 5
SHOWN_OPERATIONS = 5
SHOWN_ENTRIES = 13
MARKS = {"bad": "✕", "warn": "?", "idle": "–", "good": ""}


@require_safe
@reading_once()
def overview(request: HttpRequest) -> HttpResponse:
    sources = all_sources()
    if not sources:
        return render(request, "overview/first_steps.html")
    switcher, by_load = switcher_of(request), request.GET.get("map") == "load"
    names, shown = switcher.names, switcher.shown_sources
    sources = [source for source in sources if source in shown]
    nodes, used = node_map(by_load, names), usage.current_usage()
    words = {cluster.name: cluster.words for cluster in switcher.clusters}
    context = {
        **_apps(names),
        **_problems(names),
        "several_sources": switcher.has_namesakes,
        "doubts": app_health.doubts([source for source in sources if isinstance(source, Cluster)]),
        "operations": _under_way(switcher),
        "sources": sorted(sources, key=lambda source: (source.freshness == "fresh", source.KIND != Cluster.KIND)),
        "unsynced": [source for source in sources if source.freshness != "fresh"],
        "usage": [(source, used[source.pk]) for source in sources if isinstance(source, Cluster) and source.pk in used],
        "counts": _counts(names),
        "by_load": by_load,
        "maps": [
            (name, _tiles(list(tiles), by_load, words.get(name, USUAL_WORDS)))
            for name, tiles in groupby(nodes.tiles, lambda tile: tile.cluster)
        ],
        "left_off_map": nodes.left_out,
        "entries": _recent(request),
    }
    return render(request, "overview/page.html", context)


def _under_way(switcher: Switcher) -> list[tuple[Operation, Sources | None]]:
    unfinished = _narrowed(Operation, switcher.names).filter(state__in=UNFINISHED)
    operations = list(unfinished.select_related("rollout").order_by("-pk")[:SHOWN_OPERATIONS])
    sources = sources_by_row(Operation, [each.pk for each in operations]) if switcher.has_namesakes else {}
    return [(each, sources.get(each.pk)) for each in operations]


def _recent(request: HttpRequest) -> list[Line]:
    switcher, hidden = switcher_of(request), kinds_hidden_from(user_of(request).role)
    selection = timeline.Selection(only="no-workload", hidden_kinds=hidden, clusters=tuple(switcher.names))
    return page_of_lines(
        selection, SHOWN_ENTRIES, name_sources=switcher.has_namesakes, clusters=switcher.clusters
    ).lines


def _narrowed(model: type[Tracked], clusters: list[str]) -> QuerySet[Any]:
    """The rows that its kind's list shows for these clusters, so that a count is that of the page that it leads to."""
    of_cluster = all_kinds()[model.KIND].all_filters["cluster"].query
    return model._default_manager.filter(Q(*map(of_cluster, clusters), _connector=Q.OR))


def _apps(clusters: list[str]) -> dict[str, Any]:
    apps = _narrowed(App, clusters)
    counts = app_health.count_apps(apps)
    unwell = counts[App.State.DOWN] + counts[App.State.DEGRADED]
    unreported = app_health.unreported(apps)[:_SHOWN_APPS] if unwell else []
    return {"app_counts": counts, "unwell_count": unwell, "unreported": unreported}


def _problems(clusters: list[str]) -> dict[str, Any]:
    current = problems.all_findings().filter(of_clusters(clusters) if clusters else Q(), gone_at=None)
    causes, pressing = problems.folded(current).order_by(*problems.PRESSING_FIRST), problems.CALLS_FOR_ACTION
    low = Q(severity=Severity.LOW)
    urgent = pressing & ~low
    # What somebody is handling stays in sight while a service suffers from it.
    quiet = (~NOT_SILENT & ~low) | Q(planned_by__isnull=False) | Q(silence__hold=True) | (~pressing & Q(harm__gt=0))
    tallies = {"urgent": urgent, "minor": pressing & low, "quiet": quiet, "handled": ~Q(state=Finding.State.OPEN)}
    counts = causes.aggregate(**{name: Count("pk", filter=which) for name, which in tallies.items()})
    minor = problems.leading(current).filter(pressing & low).values("kind", "title").annotate(count=Count("pk"))
    return {
        "problems": causes.filter(urgent)[:SHOWN_PROBLEMS] if counts["urgent"] else [],
        "more_problems": max(counts["urgent"] - SHOWN_PROBLEMS, 0),
        "quiet": causes.filter(quiet)[:_SHOWN_QUIET] if counts["quiet"] else [],
        "more_quiet": max(counts["quiet"] - _SHOWN_QUIET, 0),
        "minor": minor.order_by("title") if counts["minor"] else [],
        "handled": counts["handled"],
    }


def _counts(clusters: list[str]) -> dict[str, int]:
    nodes = Counter[str]()
    for ready, state, count in (
        _narrowed(Node, clusters).filter(gone_at=None).values_list("ready", "agent_state").annotate(Count("pk"))
    ):
        nodes["nodes"] += count
        if ready == "true":
            nodes["out_of_service" if state in OUT_OF_SERVICE else state if state == "awaited" else "in_service"] += (
                count
            )
    return {
        **{name: nodes[name] for name in ("nodes", "in_service", "out_of_service", "awaited")},
        "tasks": _narrowed(Task, clusters).filter(state="TASK_RUNNING", gone_at=None).count(),
        "servers": _narrowed(Server, clusters).filter(gone_at=None).count(),
        "volumes": _narrowed(Volume, clusters).filter(gone_at=None).count(),
    }


def _tiles(tiles: list[Tile], by_load: bool, words: Vocabulary) -> SafeString:
    """The HTML of the node map's tiles.

    It is made here, since a template takes ten times as long over hundreds. Only troubled tiles are tab stops.
    """

    def link(tile: Tile) -> str:
        loaded = by_load and tile.tone == "good" and tile.load is not None
        share = f"{tile.load:.0%}" if loaded else ""
        title = escape(f"{tile.name}: {f'{share} {words.allocated}' if loaded else words.state(tile.condition)}")
        look, stop = f"load-{tile.load_step}" if loaded else tile.tone, -1 if tile.tone == "good" else 0
        mark = "–" if tile.condition in OUT_OF_SERVICE else MARKS[tile.tone]
        return (
            f'<a id="tile-{tile.pk}" href="{row_url(Node.KIND, tile.pk)}" class="{look}" title="{title}" '
            f'aria-label="{title}" tabindex="{stop}">{share.rstrip("%") or mark}</a>'
        )

    return mark_safe(f'<div class="tiles">{"".join(map(link, tiles))}</div>')


urlpatterns = [path("", overview, name="overview")]
