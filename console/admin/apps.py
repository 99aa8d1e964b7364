from django.contrib import admin

from console.admin.base import ReadOnlyAdmin
from console.models.apps import App, AppDefinition, AppProgress
from console.models.mounts import Mount


@admin.register(App)
class AppAdmin(ReadOnlyAdmin):
    list_display = ("name", "cluster", "framework", "state", "available", "wanted", "minimum", "gone_at")
    list_filter = ("cluster", "state")
    list_select_related = ("cluster", "framework")
    search_fields = ("name", "scheduler_id")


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
