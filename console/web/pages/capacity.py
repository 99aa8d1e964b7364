from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from console.models.clusters import Cluster
from console.reports import capacity, usage
from console.reports.capacity import Amount
from console.web.charts import chart
from console.web.switcher import switcher_of

PERIODS = {"day": 1, "week": 7, "month": 31, "year": 366}
SHOWN_GROUPS = 200


class FitForm(forms.Form):
    cpus = forms.FloatField(label="CPUs", min_value=0.01, max_value=100_000)
    gb = forms.FloatField(label="GB", min_value=0.01, max_value=1_000_000)
    role = forms.CharField(max_length=255)


@require_safe
def capacity_page(request: HttpRequest) -> HttpResponse:
    switcher = switcher_of(request)
    clusters = switcher.chosen or switcher.clusters
    if len(clusters) > 1:
        used = usage.current_usage()
        return render(request, "capacity/clusters.html", {"usage": [(each, used.get(each.pk)) for each in clusters]})
    if not clusters:
        return render(request, "capacity/page.html")
    cluster = get_object_or_404(Cluster, pk=clusters[0].pk)
    rooms = capacity.open_capacities(cluster)
    labels = sorted({label for room in rooms for label in room.labels} | {capacity.ZONE})
    label = request.GET["by"] if request.GET.get("by") in labels else capacity.ZONE
    groups = capacity.by_label(rooms, label)
    form = FitForm({"cpus": "1", "gb": "16", "role": capacity.ANY_ROLE} | request.GET.dict())
    asked = form.cleaned_data if form.is_valid() else None
    context = {
        "cluster": cluster,
        "rooms": rooms,
        "unschedulable": sum(not (room.schedulable or room.awaited) for room in rooms),
        "awaited": capacity.count_awaited(rooms),
        "roles": capacity.by_role(rooms),
        "labels": labels,
        "label": label,
        "groups": groups[:SHOWN_GROUPS],
        "more_groups": len(groups[SHOWN_GROUPS:]),
        "form": form,
        "fit": asked and capacity.fit(rooms, Amount(asked["cpus"], asked["gb"] * 1024), asked["role"]),
        **_charts(cluster, request.GET.get("period", "")),
    }
    return render(request, "capacity/page.html", context)


def _charts(cluster: Cluster, period: str) -> dict[str, Any]:
    period = period if period in PERIODS else "day"
    now = timezone.now()
    samples = list(cluster.usage_samples.filter(at__gte=now - timedelta(days=PERIODS[period])).order_by("at"))
    if not (cluster.stale or cluster.recovering) and (latest := usage.current_usage().get(cluster.pk)):
        samples.append(latest)
    return {
        "period": period,
        "periods": PERIODS,
        "cpu_chart": chart([(one.at, one.used_cpus, one.cpus) for one in samples], now),
        "memory_chart": chart([(one.at, one.used_mem / 1024, one.mem / 1024) for one in samples], now, " GB"),
    }


urlpatterns = [path("capacity/", capacity_page, name="capacity")]
