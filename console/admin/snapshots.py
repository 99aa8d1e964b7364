from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from console.admin.base import ReadOnlyAdmin
from console.admin.volumes import DeletedFilter, to_preview
from console.models.snapshots import Snapshot


@admin.register(Snapshot)
class SnapshotAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "volume", "cloud", "status", "size", "created_at", "snapshot_id"]
    list_filter = ["cloud", "status", DeletedFilter]
    list_select_related = ["cloud", "volume"]
    search_fields = ["name", "snapshot_id", "volume__name"]
    ordering = ["-created_at", "-pk"]
    actions = ["restore", "delete"]

    @admin.action(description="Restore to a new volume")
    def restore(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
        return to_preview("snapshot-restore", chosen)

    @admin.action(description="Delete in the cloud")
    def delete(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
        return to_preview("snapshot-delete", chosen)
