from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from console import VERSION
from console.health.components import all_components
from console.sources.removal import being_removed


@require_safe
def status(request: HttpRequest) -> HttpResponse:
    components = all_components()
    context = {
        "own": [one for one in components if one.source is None],
        "masters": [one for one in components if one.type == "master"],
        "marathons": [one for one in components if one.type == "marathon"],
        "clouds": [one for one in components if one.type == "cloud"],
        "unhealthy": sum(one.healthy is False for one in components),
        "unknown": sum(one.healthy is None for one in components),
        "removals": being_removed(),
        "version": VERSION,
    }
    return render(request, "status/page.html", context)


urlpatterns = [path("status/", status, name="status")]
