"""The report on a period, as JSON and as Markdown."""

from datetime import tzinfo

import msgspec
from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request

from console.api.access import require
from console.api.base import reply
from console.api.bodies import validate
from console.api.describing import describe
from console.api.fields import InClusters
from console.api.structs import serializer_of
from console.api.views import CoreView
from console.config.site import site_url
from console.models.users import Role
from console.reports.period.building import build_report
from console.reports.period.layout import lay_out
from console.reports.period.markdown import as_markdown
from console.reports.period.shapes import Report
from console.reports.period.times import TIME_HELP, read_period, zone_named


class ReportQuery(InClusters):
    to = serializers.CharField(default="", max_length=100, help_text="The end, which is not included. Without it, now.")
    zone = serializers.CharField(default="UTC", max_length=64, help_text="For times that name none, and in sentences.")


# A keyword cannot be declared in the class's body.
ReportQuery._declared_fields["from"] = serializers.CharField(
    default="", max_length=100, help_text=f"{TIME_HELP} Without it, 12 hours before the end."
)


class _ReportView(CoreView):
    resource = "report"

    def build(self, request: Request) -> tuple[Report, tzinfo]:
        require(self.token, Role.VIEWER)
        query = validate(ReportQuery, request.query_params)
        zone = zone_named(query["zone"])
        period = read_period(query["from"], query["to"], zone)
        return build_report(period, self.token.role, query["cluster"], zone), zone


class AsJson(_ReportView):
    @describe(
        "report_get",
        "report",
        "What is inherited now, and a period's problems, short apps, actions and, for admins, access.",
        Role.VIEWER,
        {200: serializer_of(Report)},
        parameters=[ReportQuery],
    )
    def get(self, request: Request) -> HttpResponse:
        return reply(msgspec.to_builtins(self.build(request)[0]))


class AsMarkdown(_ReportView):
    @describe(
        "report_read_markdown",
        "report",
        "The same report, for people.",
        Role.VIEWER,
        {(200, "text/markdown"): {"type": "string"}},
        parameters=[ReportQuery],
    )
    def get(self, request: Request) -> HttpResponse:
        text = as_markdown(lay_out(*self.build(request)), site_url(request))
        return HttpResponse(text, content_type="text/markdown; charset=utf-8")
