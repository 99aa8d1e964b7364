from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.admin.base import ReadOnlyAdmin, admin_actor, for_each
from console.findings import silencing
from console.models.silences import Silence


@admin.register(Silence)
class SilenceAdmin(ReadOnlyAdmin):
    """Lists and ends silences. They are added on the console's own page, which shows what one would cover."""

    list_display = ("id", "state", "coverage", "ends_at", "author", "reason")
    list_filter = ("hold", "cluster", "cloud", "kind")
    list_select_related = ("cluster", "cloud", "node", "app")
    search_fields = ("reason", "author", "node__name", "app__name")
    actions = ["end"]

    @admin.action(description="End now")
    def end(self, request: HttpRequest, chosen: QuerySet[Silence]) -> None:
        def end(silence: Silence) -> str:
            silencing.end_silence(admin_actor(request), silence)
            return f"Ended {silence}."

        for_each(request, chosen, end)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("silence-add")
