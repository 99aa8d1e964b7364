from django.contrib import admin

from console.admin.base import ReadOnlyAdmin
from console.models.kubernetes_objects import (
    DisruptionBudget,
    Ingredient,
    Outdated,
    PersistentVolume,
    VolumeAttachment,
    VolumeClaim,
)


@admin.register(DisruptionBudget, Ingredient, PersistentVolume, VolumeAttachment, VolumeClaim)
class ListedAdmin(ReadOnlyAdmin):
    list_display = ("name", "namespace", "cluster")
    list_filter = ("cluster",)
    list_select_related = ("cluster",)
    search_fields = ("name", "namespace")


@admin.register(Outdated)
class OutdatedAdmin(ReadOnlyAdmin):
    list_display = ("key", "what", "cluster")
    list_filter = ("cluster", "what")
    list_select_related = ("cluster",)
    search_fields = ("key",)
