from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from console.kinds.apps import UNWELL
from console.kinds.mesos import CLUSTERS
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task
from console.sources.clusters.marathon import stored_suggestion
from console.vocabulary import shared_words
from console.web.lists import list_page
from console.web.switcher import switcher_of

SHOWN = 20


@require_safe
def cluster_list(request: HttpRequest) -> HttpResponseBase:
    counts: dict[str, QuerySet[Any]] = {
        f"{reverse('agents')}?": Agent.objects.filter(gone_at=None),
        f"{reverse('tasks')}?state=TASK_RUNNING&": Task.objects.filter(state="TASK_RUNNING", gone_at=None),
    }
    by_cluster = {link: dict(rows.values_list("cluster").annotate(count=Count("*"))) for link, rows in counts.items()}
    # This list is never narrowed to the chosen cluster.
    words = shared_words(cluster.scheduler for cluster in switcher_of(request).clusters)
    return list_page(request, CLUSTERS, "clusters/list.html", context={"counts": by_cluster, "words": words})


@require_safe
def cluster_detail(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster.objects.select_related("cloud"), name=name)
    agents = dict(cluster.agents.filter(gone_at=None).values_list("state").annotate(Count("pk")))
    windows = cluster.maintenance_windows.order_by("starts_at", "hostname")
    context = {
        "object": cluster,
        "nodes": cluster.nodes.filter(gone_at=None).count(),
        "agents": [(state, agents.get(state, 0)) for state in Agent.State.values if state in (*agents, "active")],
        "apps": cluster.apps.filter(gone_at=None).aggregate(all=Count("pk"), unwell=Count("pk", filter=UNWELL)),
        "running": cluster.tasks.filter(state="TASK_RUNNING", gone_at=None).count(),
        "frameworks": list(cluster.frameworks.filter(gone_at=None).exclude(state="completed").order_by("name")[:SHOWN]),
        "suggested_marathon": stored_suggestion(cluster),
        "balancers": list(cluster.balancers.all()[:SHOWN]),
        "windows": list(windows[:SHOWN]),
        "more_windows": max(0, windows.count() - SHOWN),
    }
    return render(request, "clusters/detail.html", context)


urlpatterns = [
    path("clusters/", cluster_list, name="clusters"),
    path("clusters/<str:name>/", cluster_detail, name="cluster"),
]
