from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from console.admin.base import ReadOnlyAdmin, admin_actor, for_each
from console.errors import Refused
from console.models.notifications import Channel, Delivery
from console.notifications import channels


@admin.register(Channel)
class ChannelAdmin(ReadOnlyAdmin):
    """Lists notification channels, and sends test messages.

    Channels are added and edited on the console's own pages, which seal the URL.
    """

    list_display = ("name", "service", "state", "findings", "operations", "limits", "last_sent_at")
    list_filter = ("enabled", "findings", "operations", "clusters", "clouds")
    fields = (
        *("name", "service", "findings", "operations", "limits", "send_resolved", "fold_effects", "enabled"),
        *("failures", "last_sent_at", "last_error", "edit"),
    )
    search_fields = ("name", "service")
    actions = ["send_test"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Channel]:
        return super().get_queryset(request).prefetch_related("clusters", "clouds")

    @admin.display(description="Limited to")
    def limits(self, channel: Channel) -> str:
        named = {"Clusters": channel.shown_clusters, "Clouds": channel.shown_clouds, "Kinds": channel.kinds}
        return " ".join(f"{what}: {', '.join(names)}." for what, names in named.items() if names) or "No limit"

    @admin.display(description="Settings")
    def edit(self, channel: Channel) -> str:
        return format_html('<a href="{}">Edit in the console</a>', reverse("channel-edit", args=[channel.pk]))

    @admin.action(description="Send a test")
    def send_test(self, request: HttpRequest, chosen: QuerySet[Channel]) -> None:
        def send(channel: Channel) -> str:
            if error := channels.send_test(channel, admin_actor(request)).error:
                raise Refused(error)
            return f"{channel} took the test message."

        for_each(request, chosen, send)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("channel-add")


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ("at", "channel", "title", "error")
    list_filter = ("channel", "at")
    list_select_related = ("channel",)
    search_fields = ("title", "body", "error")
