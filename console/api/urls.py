from django.urls import URLPattern, path, re_path, register_converter
from django.urls.converters import StringConverter

from console.api import callback, custom, discovery, health, metrics, report, search, status, switches, timeline
from console.api.base import UnknownPath
from console.api.schema import SchemaView
from console.api.views import views_by_path


class GroupConverter(StringConverter):
    """Matches a custom API group's name in a URL. The name must have a dot, so it can never hide a built-in path."""

    regex = r"[a-z0-9-]+\.[a-z0-9.-]+"


register_converter(GroupConverter, "group")
switches.check()

urlpatterns: list[URLPattern] = [
    path("healthz", health.liveness),
    path("healthz/freshness", health.freshness),
    path("readyz", health.readiness),
    path("readyz/<str:name>", health.readiness),
    path("version", status.Version.as_view()),
    path("metrics", metrics.Metrics.as_view()),
    path("api/", discovery.Root.as_view()),
    path("api/schema/", SchemaView.as_view(), name="api-schema"),
    path("api/v1/", discovery.CoreVersion.as_view()),
    path("api/v1/report/", report.AsJson.as_view()),
    path("api/v1/report/markdown/", report.AsMarkdown.as_view()),
    path("api/v1/search/", search.Search.as_view()),
    path("api/v1/timeline/", timeline.Timeline.as_view()),
    path("api/v1/status/", status.Components.as_view()),
    path("api/v1/status/<str:name>/", status.OneComponent.as_view()),
    path("api/v1/operations/<int:pk>/callback/", callback.Callback.as_view()),
    *(path(route, view.as_view()) for route, view in views_by_path().items()),
    path("api/<group:group>/", discovery.Group.as_view()),
    path("api/<group:group>/v1/", discovery.GroupVersion.as_view()),
    path("api/<group:group>/v1/<str:plural>/", custom.CustomList.as_view()),
    path("api/<group:group>/v1/<str:plural>/<str:name>/", custom.CustomDetail.as_view()),
    re_path(r"^api(?:/|$)", UnknownPath.as_view()),
]
