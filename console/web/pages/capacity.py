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
from console.reports.capacity_summary import Question, stored_summary, summarize
from console.web.charts import chart
from console.web.switcher import switcher_of

PERIODS = {"day": 1, "week": 7, "month": 31, "year": 366}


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
    form = FitForm({"cpus": "1", "gb": "16", "role": capacity.ANY_ROLE} | request.GET.dict())
    question = Question(request.GET.get("by", capacity.ZONE), size=None)
    if form.is_valid():
        asked = form.cleaned_data
        question = Question(question.label, Amount(asked["cpus"], asked["gb"] * 1024), asked["role"])
    # Whoever presses Check gets the answer of this moment.
    stored = stored_summary(cluster) if question == Question() and "cpus" not in request.GET else None
    summary, stored_at = stored or (summarize(cluster, question), None)
    context = {
        **vars(summary),
        "cluster": cluster,
        "stored_at": stored_at,
        "form": form,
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
