from django.contrib import admin

from console.admin.base import ReadOnlyAdmin
from console.models.heartbeats import Heartbeat
from console.models.history import AuditEntry, Event, Note
from console.models.sources import SyncRun


@admin.register(Event)
class EventAdmin(ReadOnlyAdmin):
    list_display = ("version", "at", "type", "kind", "name", "actor")
    list_filter = ("type", "at")
    search_fields = ("name", "=kind")


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ("at", "actor", "via", "action", "name", "cluster", "address")
    list_filter = ("via", "action", "at")
    search_fields = ("actor", "name", "detail")


@admin.register(Note)
class NoteAdmin(ReadOnlyAdmin):
    list_display = ("at", "author", "kind", "text")
    list_filter = ("kind", "at")
    search_fields = ("author", "text")


@admin.register(SyncRun)
class SyncRunAdmin(ReadOnlyAdmin):
    list_display = ("id", "cluster", "cloud", "started_at", "finished_at", "error")
    list_filter = ("cluster", "cloud", "requested")
    list_select_related = ("cluster", "cloud")
    search_fields = ("error",)


@admin.register(Heartbeat)
class HeartbeatAdmin(ReadOnlyAdmin):
    list_display = ("component", "seen_at")
    list_filter = ("seen_at",)
    search_fields = ("component",)
