"""Volumes in the admin. Each action first asks for what it needs, and starts the same operations as the pages do."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.utils.html import format_html

from console.admin.base import ReadOnlyAdmin, admin_actor, for_each
from console.errors import Conflict, Refused
from console.models.clouds import Server, Volume
from console.models.locations import locate, places_of_each
from console.models.operations import Operation
from console.operations import lifecycle
from console.volumes import eligibility, naming, previews, volume_actions
from console.web.forms import posted, refusals_on
from console.web.operation_forms import CreateVolumeForm, OperationForm

MAX_SELECTED = 50


class VolumeActionForm(OperationForm):
    """The form that confirms an action on the chosen volumes.

    As the action requires, it has one `target` for all the volumes, and a `source` or a `confirm` for each.
    """

    def __init__(self, data: Any, action: str, chosen: list[Volume]) -> None:
        super().__init__(data)
        self.warnings: list[str] = []
        self.obstacles: dict[Volume, str] = {}
        self._planned: Counter[Server] = Counter()
        if action in ("attach", "move"):
            self.fields["target"] = forms.CharField(help_text="A node, or a server by name, id or address.")
        for volume in chosen:
            holders = previews.holders_of(volume)
            if obstacle := previews.obstacle(action, volume, holders):
                self.obstacles[volume] = obstacle
            elif action == "delete":
                label = f"To destroy {volume} in {volume.cloud}, type its name"
                self.fields[f"confirm-{volume.pk}"] = forms.CharField(label=label)
            elif action != "attach":
                self.warnings += [
                    f"{volume}: {text}" for each in holders for text in (each.app_warning, each.warning) if text
                ]
                choices = [(each.server.server_id, each.name) for each in holders if each.server and not each.obstacle]
                self.fields[f"source-{volume.pk}"] = forms.CharField(
                    label=f"Take {volume} from", required=False, widget=forms.Select(choices=choices)
                )
        self.order_fields([name for name in self.fields if name != "reason"])

    def server(self, name: str, volume: Volume) -> Server:
        if not self.cleaned_data[name]:
            raise Refused("It was not attached to any known server.")
        return naming.find_server(self.cleaned_data[name], volume.cloud)

    def target(self, volume: Volume) -> Server:
        server = self.server("target", volume)
        if reason := eligibility.why_not_take(server, volume, self._planned[server]):
            raise Conflict(f"It cannot go to {server}, which {reason}.")
        self._planned[server] += 1
        return server

    def about(self, volume: Volume) -> dict[str, str]:
        key = self.cleaned_data["key"]
        return {"reason": self.cleaned_data["reason"], "key": key and f"{key}-{volume.pk}"}


Start = Callable[[VolumeActionForm, Volume], Operation]


def to_preview(route: str, chosen: QuerySet[Any]) -> HttpResponse:
    """Go to the console's own preview for the one chosen row, so that the admin has the same warnings."""
    pks = list(chosen.values_list("pk", flat=True)[:2])
    if len(pks) != 1:
        raise Refused(f"Choose one {chosen.model._meta.verbose_name} for this.")
    return redirect(route, pks[0])


class DeletedFilter(admin.SimpleListFilter):
    """Leaves out deleted rows unless they are asked for."""

    title = parameter_name = "deleted"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", "Yes")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        for place, choice in enumerate(super().choices(changelist)):
            yield choice if place else {**choice, "display": "No"}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(gone_at__isnull=self.value() != "yes")


@admin.register(Volume)
class VolumeAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "cloud", "status", "where", "last_operation", "size", "volume_type", "zone", "volume_id"]
    list_filter = ["cloud", "status", "volume_type", "protected", DeletedFilter]
    list_select_related = ["cloud"]
    search_fields = ["name", "volume_id"]
    ordering = ["name", "pk"]
    actions = ["attach", "detach", "move", "snapshot", "extend", "protect", "unprotect", "delete"]
    change_list_template = "volumes/admin_list.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        newest = Prefetch("operations", Operation.objects.order_by("-pk")[:1], "newest_operations")
        return super().get_queryset(request).prefetch_related(places_of_each(), newest)

    @admin.display
    def where(self, volume: Volume) -> str:
        return locate(volume).phrase

    @admin.display
    def last_operation(self, volume: Volume) -> str:
        for last in vars(volume)["newest_operations"]:
            state = f"{last.get_kind_display()}: {last.get_state_display().lower()}"
            return format_html('<a href="{}">{}</a> {}', last.get_absolute_url(), state, last.error)
        return self.get_empty_value_display()

    def get_urls(self) -> list[URLPattern]:
        create = path("create/", self.admin_site.admin_view(self.create), name="console_volume_create")
        return [create, *super().get_urls()]

    @admin.action(description="Attach")
    def attach(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        def start(form: VolumeActionForm, volume: Volume) -> Operation:
            return volume_actions.attach(admin_actor(request), volume, form.target(volume), **form.about(volume))

        return self._ask_then(request, "attach", chosen, start)

    @admin.action(description="Detach")
    def detach(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        def start(form: VolumeActionForm, volume: Volume) -> Operation:
            source = form.server(f"source-{volume.pk}", volume)
            return volume_actions.detach(admin_actor(request), volume, source, **form.about(volume))

        return self._ask_then(request, "detach", chosen, start)

    @admin.action(description="Move")
    def move(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        def start(form: VolumeActionForm, volume: Volume) -> Operation:
            target, source = form.target(volume), form.server(f"source-{volume.pk}", volume)
            return volume_actions.move(admin_actor(request), volume, target, source, **form.about(volume))

        return self._ask_then(request, "move", chosen, start)

    @admin.action(description="Take a snapshot")
    def snapshot(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
        return to_preview("volume-snapshot", chosen)

    @admin.action(description="Extend")
    def extend(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
        return to_preview("volume-extend", chosen)

    @admin.action(description="Protect")
    def protect(self, request: HttpRequest, chosen: QuerySet[Any]) -> None:
        for_each(request, chosen, lambda volume: volume_actions.protect(admin_actor(request), volume))

    @admin.action(description="Unprotect")
    def unprotect(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
        return to_preview("volume-unprotect", chosen)

    @admin.action(description="Delete in the cloud")
    def delete(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        def start(form: VolumeActionForm, volume: Volume) -> Operation:
            confirm = form.cleaned_data[f"confirm-{volume.pk}"]
            return volume_actions.delete(admin_actor(request), volume, confirm, **form.about(volume))

        return self._ask_then(request, "delete", chosen, start)

    def create(self, request: HttpRequest) -> HttpResponse:
        form = CreateVolumeForm(posted(request)).with_zones()
        if form.is_valid():
            with refusals_on(form):
                return redirect(volume_actions.create(admin_actor(request), **form.arguments()))
        return self._form_page(request, "create", form, [])

    def _ask_then(self, request: HttpRequest, action: str, chosen: QuerySet[Any], start: Start) -> HttpResponse | None:
        rows = list(chosen[: MAX_SELECTED + 1])
        if len(rows) > MAX_SELECTED:
            raise Refused(f"Choose at most {MAX_SELECTED} volumes at a time.")
        form = VolumeActionForm(request.POST if "confirmed" in request.POST else None, action, rows)
        if not form.is_valid():
            return self._form_page(request, action, form, rows)
        asked: list[Operation] = []

        def ask(volume: Volume) -> str:
            earlier = lifecycle.replayed(admin_actor(request), form.about(volume)["key"])
            if not earlier and volume in form.obstacles:
                raise Conflict(form.obstacles[volume])
            asked.append(earlier[0] if earlier else start(form, volume))
            return format_html('Asked for: <a href="{}">{}</a>', asked[-1].get_absolute_url(), asked[-1])

        for_each(request, rows, ask)
        # Its page follows it to the end. For several, the list shows what came of each.
        return redirect(asked[0]) if len(rows) == len(asked) == 1 else None

    def _form_page(self, request: HttpRequest, action: str, form: forms.Form, chosen: list[Volume]) -> HttpResponse:
        title = f"{action.capitalize()} {', '.join(map(str, chosen)) or 'a volume'}"
        context = {"opts": self.opts, "title": title, "form": form, "action": action, "chosen": chosen}
        return render(request, "volumes/admin_action.html", self.admin_site.each_context(request) | context)
