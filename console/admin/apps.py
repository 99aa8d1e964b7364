from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from console.admin.base import ReadOnlyAdmin
from console.admin.volumes import to_preview
from console.models.apps import App, AppDefinition, AppProgress
from console.models.mounts import Mount


@admin.register(App)
class AppAdmin(ReadOnlyAdmin):
    list_display = ("name", "cluster", "framework", "state", "available", "wanted", "minimum", "gone_at")
    list_filter = ("cluster", "state")
    list_select_related = ("cluster", "framework")
    search_fields = ("name", "scheduler_id")
    actions = ("scale", "restart")

    @admin.action(description="Scale")
    def scale(self, request: HttpRequest, chosen: QuerySet[App]) -> HttpResponse:
        return to_preview("app-scale", chosen)

    @admin.action(description="Restart")
    def restart(self, request: HttpRequest, chosen: QuerySet[App]) -> HttpResponse:
        return to_preview("app-restart", chosen)


@admin.register(AppDefinition)
class AppDefinitionAdmin(ReadOnlyAdmin):
    list_display = ("scheduler_id", "cluster", "wanted", "version", "removed")
    list_filter = ("cluster", "removed")
    list_select_related = ("cluster",)
    search_fields = ("name", "scheduler_id")


@admin.register(AppProgress)
class AppProgressAdmin(ReadOnlyAdmin):
    list_display = ("cluster", "version")
    list_filter = ("cluster",)
    list_select_related = ("cluster",)
    search_fields = ("cluster__name",)


@admin.register(Mount)
class MountAdmin(ReadOnlyAdmin):
    list_display = ("name", "app", "volume", "driver")
    list_filter = ("app__cluster",)
    list_select_related = ("app", "volume")
    search_fields = ("name", "app__name")
