from django.contrib import admin

from console.admin.base import ReadOnlyAdmin
from console.models.rollouts import Rollout, RolloutNode


@admin.register(Rollout)
class RolloutAdmin(ReadOnlyAdmin):
    list_display = ["id", "cluster", "action", "state", "at_once", "waiting_for", "created_at", "finished_at"]
    list_filter = ["state", "action", "cluster"]
    list_select_related = ["cluster"]
    search_fields = ["operation__title", "operation__reason", "operation__requested_by"]


@admin.register(RolloutNode)
class RolloutNodeAdmin(ReadOnlyAdmin):
    list_display = ["name", "rollout", "zone", "state", "left_out", "note", "finished_at"]
    list_filter = ["state", "left_out"]
    list_select_related = ["rollout"]
    search_fields = ["name", "zone", "note"]
