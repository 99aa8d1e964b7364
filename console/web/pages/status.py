from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from console import VERSION
from console.health.components import Component, all_components
from console.models.clusters import Cluster
from console.sources.removal import being_removed
from console.vocabulary import Vocabulary


@require_safe
def status(request: HttpRequest) -> HttpResponse:
    components = all_components()
    context = {
        "own": [one for one in components if one.source is None],
        "masters": _by_scheduler(components),
        "marathons": [one for one in components if one.type == "marathon"],
        "clouds": [one for one in components if one.type == "cloud"],
        "unhealthy": sum(one.healthy is False for one in components),
        "unknown": sum(one.healthy is None for one in components),
        "removals": being_removed(),
        "version": VERSION,
    }
    return render(request, "status/page.html", context)


def _by_scheduler(components: list[Component]) -> list[tuple[Vocabulary, list[Component]]]:
    groups: dict[Vocabulary, list[Component]] = {}
    for one in components:
        if one.type == "master" and isinstance(one.source, Cluster):
            groups.setdefault(one.source.words, []).append(one)
    return list(groups.items())


urlpatterns = [path("status/", status, name="status")]
