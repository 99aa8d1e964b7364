from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.kinds.clouds import CLOUDS
from console.mirror import schedule
from console.models.clouds import Cloud, Server, Volume
from console.models.users import Role
from console.sources.clouds import setup
from console.volumes import eligibility, quotas
from console.web.access import actor_of, requires
from console.web.lists import list_page


@require_safe
def cloud_list(request: HttpRequest) -> HttpResponseBase:
    counts = {
        model.KIND: dict(model.objects.filter(gone_at=None).values_list("cloud").annotate(Count("pk")))
        for model in (Server, Volume)
    }
    return list_page(request, CLOUDS, "clouds/list.html", context={"counts": counts}, prefetch=["clusters"])


@require_safe
def cloud_detail(request: HttpRequest, name: str) -> HttpResponse:
    cloud = get_object_or_404(Cloud, name=name)
    servers, volumes = cloud.servers.filter(gone_at=None), cloud.volumes.filter(gone_at=None)
    counts = {"total": Count("pk"), "missing": Count("missing_since")}
    context = {
        "object": cloud,
        "usage": quotas.usage(cloud),
        "snapshot_count": cloud.snapshots.filter(gone_at=None).count(),
        "crosses_zones": eligibility.crosses_zones(cloud),
        "servers": servers.aggregate(
            **counts,
            stopped=Count("pk", filter=Q(status="SHUTOFF")),
            outside=Count("pk", filter=Q(node=None) | Q(node__gone_at__isnull=False)),
        ),
        "volumes": volumes.aggregate(**counts, size=Sum("size"), free=Count("pk", filter=Q(status="available"))),
    }
    return render(request, "clouds/detail.html", context)


@requires(Role.ADMIN)
@require_POST
def confirm_disappearance(request: HttpRequest, name: str) -> HttpResponse:
    cloud = get_object_or_404(Cloud, name=name)
    setup.confirm_disappearance(cloud, actor_of(request))
    schedule.request_sync(cloud)
    messages.success(request, "Confirmed. The next syncs will mark them as gone.")
    return redirect(cloud)


urlpatterns = [
    path("clouds/", cloud_list, name="clouds"),
    path("clouds/<str:name>/", cloud_detail, name="cloud"),
    path("clouds/<str:name>/confirm-disappearance/", confirm_disappearance, name="cloud-confirm-disappearance"),
]
