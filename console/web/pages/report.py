"""The report on a period, and its downloads."""

from datetime import datetime, timedelta
from urllib.parse import urlencode

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from console.config.site import site_url
from console.errors import Refused
from console.reports.period.building import build_report
from console.reports.period.layout import lay_out
from console.reports.period.markdown import as_markdown
from console.reports.period.shapes import Report
from console.reports.period.times import Period, is_relative, read_period
from console.web.access import user_of
from console.web.lists import refuse_unknown_filters
from console.web.switcher import switcher_of

_CHOICES = {"1h": "Last hour", "8h": "8 h", "": "12 h shift", "24h": "24 h", "7d": "7 days"}
_EXPORTS = {"md": "text/markdown; charset=utf-8", "json": "application/json"}


@require_safe
def report_page(request: HttpRequest) -> HttpResponse:
    start, end, form = (request.GET.get(name, "") for name in ("from", "to", "export"))
    zone, clusters = timezone.get_current_timezone(), switcher_of(request).names
    context: dict[str, object] = {
        "choices": [
            (label, f"{request.path}?from={text}" if text else request.path, (text, "") == (start, end))
            for text, label in _CHOICES.items()
        ]
    }
    try:
        refuse_unknown_filters(request, ("from", "to", "cluster"))
        if form and form not in _EXPORTS:
            raise Refused(f"A report is exported as md or json, not as {form[:60]!r}.")
        period = read_period(start, end, zone)
    except Refused as refusal:
        context |= {"problem": str(refusal), "start": start, "end": end}
        return render(request, "report/page.html", context, status=400)
    fixed = _address(request, period, clusters)
    # What was typed in one time zone would mean another period to a colleague who is given the address.
    if not form and not all(is_relative(text) or text.endswith("Z") for text in (start, end)):
        return redirect(fixed)
    report = build_report(period, user_of(request).role, clusters, zone)
    if form:
        return _download(request, report, form)
    context |= {
        "layout": lay_out(report, zone),
        "start": f"{timezone.localtime(period.start):%Y-%m-%dT%H:%M}",
        # Blank is "until now", so that an earlier start loses nothing of the present minute.
        "end": f"{timezone.localtime(period.end):%Y-%m-%dT%H:%M}" if end else "",
        "fixed": fixed,
        "share": site_url(request) + fixed,
    }
    return render(request, "report/page.html", context)


def _address(request: HttpRequest, period: Period, clusters: list[str]) -> str:
    """It has both ends in UTC, so that it means the same later and elsewhere."""

    def in_url(moment: datetime) -> str:
        return f"{moment + timedelta(microseconds=999_999):%Y-%m-%dT%H:%M:%SZ}"

    query = {"from": in_url(period.start), "to": in_url(period.end), "cluster": clusters}
    return f"{request.path}?{urlencode(query, doseq=True, safe=':')}"


def _download(request: HttpRequest, report: Report, form: str) -> HttpResponse:
    zone = timezone.get_current_timezone()
    content = as_markdown(lay_out(report, zone), site_url(request)) if form == "md" else msgspec.json.encode(report)
    name = f"report-{report.start.astimezone(zone):%Y-%m-%d-%H%M}.{form}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(content, content_type=_EXPORTS[form], headers=headers)


urlpatterns = [path("report/", report_page, name="report")]
