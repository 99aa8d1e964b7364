from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.admin.base import ReadOnlyAdmin, ReviewedAdmin, admin_actor, for_each, sync_now
from console.mirror import schedule
from console.models.clouds import Attachment, Cloud, Server
from console.sources.clouds import setup
from console.sources.clouds.forms import CloudForm
from console.web.reviewing import ReviewedForm
from providers.openstack.settings import SECRETS


class _Form(ReviewedForm, CloudForm):
    pass


@admin.register(Cloud)
class CloudAdmin(ReviewedAdmin):
    form = _Form
    secrets, secrets_are_alternatives = SECRETS, True
    list_display = ("name", "dialect", "region", "auth_url", "paused", "last_success", "last_error")
    list_filter = ("dialect", "paused")
    search_fields = ("name", "auth_url", "region", "username", "project_name")
    actions = (sync_now, "test")

    def save_model(self, request: HttpRequest, obj: Cloud, form: Any, change: bool) -> None:
        actor, values = admin_actor(request), form.cleaned_data
        saved = setup.edit_cloud(obj, values, actor) if change else setup.add_cloud(values, actor)
        obj.pk = saved.pk
        schedule.sync_unless_paused(saved)

    def has_delete_permission(self, request: HttpRequest, obj: Cloud | None = None) -> bool:
        """Forbid deletion here.

        Removal is on the cloud's own page, which asks for its name and checks for unfinished operations.
        """
        return False

    @admin.action(description="Test the connection")
    def test(self, request: HttpRequest, clouds: QuerySet[Cloud]) -> None:
        for_each(request, clouds, lambda cloud: f"{cloud}: {setup.try_cloud(cloud)}")


@admin.register(Server)
class ServerAdmin(ReadOnlyAdmin):
    list_display = ("name", "cloud", "status", "address", "flavor", "zone", "gone_at")
    list_filter = ("cloud", "status", "zone", ("gone_at", admin.EmptyFieldListFilter))
    list_select_related = ("cloud",)
    search_fields = ("name", "server_id", "address", "public_address")
    actions = ("start", "stop", "reboot")

    @admin.action(description="Start")
    def start(self, request: HttpRequest, servers: QuerySet[Server]) -> HttpResponse | None:
        return _to_preview(request, "start", servers)

    @admin.action(description="Stop")
    def stop(self, request: HttpRequest, servers: QuerySet[Server]) -> HttpResponse | None:
        return _to_preview(request, "stop", servers)

    @admin.action(description="Reboot")
    def reboot(self, request: HttpRequest, servers: QuerySet[Server]) -> HttpResponse | None:
        return _to_preview(request, "reboot", servers)


def _to_preview(request: HttpRequest, action: str, servers: QuerySet[Server]) -> HttpResponse | None:
    """Go to the console's own preview, so that the admin has the same warnings and asks for the same consent."""
    chosen = list(servers[:2])
    if len(chosen) != 1:
        messages.error(request, "Choose one server. To reboot many nodes, start a rollout from the list of nodes.")
        return None
    return redirect(f"server-{action}", chosen[0].pk)


@admin.register(Attachment)
class AttachmentAdmin(ReadOnlyAdmin):
    list_display = ("volume", "server", "device", "server_ref")
    list_filter = ("volume__cloud",)
    list_select_related = ("volume", "server")
    search_fields = ("volume__name", "volume__volume_id", "server__name", "server_ref")
