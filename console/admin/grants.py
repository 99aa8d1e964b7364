from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.accounts import grants
from console.admin.base import ReadOnlyAdmin, admin_actor, ask_before_action, for_each
from console.effects.grants import effects_of_taking_back
from console.models.grants import Membership, StoredGrant


@admin.register(StoredGrant)
class GrantAdmin(ReadOnlyAdmin):
    """Lists grants, and takes them back. They are added on the console's own page."""

    list_display = ("id", "user", "group", "role", "cluster", "cloud", "granted_by", "created_at")
    list_filter = ("cluster", "cloud")
    list_select_related = ("user", "cluster", "cloud")
    search_fields = ("user__username", "group")
    actions = ("take_back",)

    @admin.action(description="Take back")
    def take_back(self, request: HttpRequest, chosen: QuerySet[StoredGrant]) -> HttpResponse | None:
        if page := ask_before_action(self, request, effects_of_taking_back(list(chosen)), "Take back"):
            return page
        for_each(request, chosen, lambda grant: grants.take_back(grant, admin_actor(request)))
        return None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("grant-add")


@admin.register(Membership)
class MembershipAdmin(ReadOnlyAdmin):
    list_display = ("group", "user")
    list_filter = ("user__role",)
    list_select_related = ("user",)
    search_fields = ("group", "user__username")
