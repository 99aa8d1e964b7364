from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from console.api.endpoints.housekeeping import HousekeepingSerializer, LeftoverSerializer
from console.reports.housekeeping import housekeeping
from console.web.lists import download, refuse_unknown_filters
from console.web.switcher import switcher_of

SHOWN = 200


@require_safe
def housekeeping_page(request: HttpRequest) -> HttpResponseBase:
    refuse_unknown_filters(request, ["cluster"])
    found, form = housekeeping(switcher_of(request).asked), request.GET.get("export")
    if form == "json":
        headers = {"Content-Disposition": 'attachment; filename="housekeeping.json"'}
        return JsonResponse(HousekeepingSerializer(found).data, headers=headers)
    if form == "csv":
        names = [*LeftoverSerializer().fields, "count"]
        rows = (dict.fromkeys(names) | row for row in _csv_rows(HousekeepingSerializer(found).data))
        return download("housekeeping", form, names, rows)
    context = {"found": found, "totals": found.totals, "shown": SHOWN}
    return render(request, "findings/housekeeping.html", context)


def _csv_rows(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from (*data["volumes"], *data["servers"], *data["hosts"])
    for group, totals in data["totals"].items():
        sums = {name: totals[name] for name in ("size", "cpus", "mem") if totals[name]}
        unknown = [f"{name} of {each['unknown']:,}" for name, each in sums.items() if each["unknown"]]
        note = f"Not known, and so not counted: {', '.join(unknown)}." if unknown else ""
        known = {name: each["known"] for name, each in sums.items()}
        yield {"type": "total", "subject": group, "count": totals["count"], "note": note, **known}


urlpatterns = [path("housekeeping/", housekeeping_page, name="housekeeping")]
