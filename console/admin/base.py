"""What the admin classes share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.contrib.admin import helpers
from django.db.models import IntegerField, Model, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from console.effects.base import Effect
from console.errors import Refused
from console.kinds.belonging import placed
from console.mirror import schedule
from console.models.base import SealedField
from console.models.findings import Finding
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.models.sources import Source
from console.rights import Actor, user_actor
from console.templatetags.values import state
from console.tones import work_word
from console.web.access import user_of
from console.web.asking import Question
from console.web.kept_secrets import keep_secrets
from console.web.stamps import FIELD, Stamp
from providers.errors import ProviderError

Row = TypeVar("Row", bound=Model)

admin.site.site_header = admin.site.site_title = "Moorage admin"
admin.site.index_title = "Stored data"
# It would delete without an event or an audit entry.
admin.site.disable_action("delete_selected")


def admin_actor(request: HttpRequest) -> Actor:
    return user_actor(user_of(request), "admin")


def for_each(request: HttpRequest, rows: Iterable[Row], act: Callable[[Row], str]) -> None:
    """Run an action on each chosen row, and show what it returns, or why it was refused."""
    for row in rows:
        try:
            messages.success(request, act(row))
        except (Refused, ProviderError) as refusal:
            messages.error(request, f"{placed(row)}: {refusal}")


def ask_before_action(
    model_admin: admin.ModelAdmin[Any], request: HttpRequest, effects: Sequence[Effect], verb: str
) -> HttpResponse | None:
    """The page on which an action's effects are confirmed, or None if they have been, or if there are none."""
    form = Question({FIELD: request.POST.get(FIELD, str(Stamp()))}, effects)
    if form.is_valid():
        return None
    names = ("action", "select_across", helpers.ACTION_CHECKBOX_NAME)
    again = [(name, value) for name in names for value in request.POST.getlist(name)]
    context = {"opts": model_admin.opts, "title": f"{verb}?", "verb": verb, "form": form, "again": again}
    return render(request, "admin/question.html", model_admin.admin_site.each_context(request) | context)


def _badge_column(name: str, model: type[Model]) -> Callable[[Model], str]:
    is_stored = any(field.name == name for field in model._meta.concrete_fields)

    @admin.display(description=name.replace("_", " "), ordering=name if is_stored else None)
    def badge(row: Model) -> str:
        value = row.get_ready_display() if isinstance(row, Node) and name == "ready" else getattr(row, name)
        if isinstance(row, Finding) and name == "severity" and row.gone_at:
            return f"was {value}"
        return state(work_word(value) if isinstance(row, Operation | Rollout) else value)

    badge.__name__ = name
    return badge


class _BadgedAdmin(admin.ModelAdmin[Any]):
    """Lists states as the console's own badges."""

    def get_list_display(self, request: HttpRequest) -> Any:
        states = ("state", "status", "severity", "agent_state", *(["ready"] if self.model is Node else []))
        numbers = {field.name for field in self.opts.concrete_fields if isinstance(field, IntegerField)}
        return [
            _badge_column(str(name), self.model) if name in states and name not in numbers else name
            for name in self.list_display
        ]


class ReadOnlyAdmin(_BadgedAdmin):
    """A Django admin for mirrored and derived rows, which cannot be added, edited or deleted through it.

    Actions still work. Sealed fields are never shown.
    """

    show_full_result_count = False
    view_on_site = False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        hidden = self.exclude or ()
        fields = self.opts.concrete_fields
        return self.fields or [f.name for f in fields if f.name not in hidden and not isinstance(f, SealedField)]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReviewedAdmin(_BadgedAdmin):
    """The base of every admin that edits. Its `form` must be a `ReviewedForm`, and it saves through a use case."""

    change_form_template = "admin/reviewed_form.html"
    secrets: Sequence[str] = ()
    secrets_are_alternatives = False

    def move_secrets(self, data: QueryDict) -> None:
        """Move any secret that was typed inside another field to a field of its own, from where it is kept."""

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """Django's own view, less its transaction: a preview calls Mesos or the cloud, and a use case has its own."""
        if request.method == "POST":
            data = request.POST = request.POST.copy()  # type: ignore[assignment]
            self.move_secrets(data)
            keep_secrets(request, data, self.secrets, alternatives=self.secrets_are_alternatives)
        response: HttpResponse = self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]
        return response


@admin.action(description="Sync now")
def sync_now(_: admin.ModelAdmin[Any], request: HttpRequest, sources: QuerySet[Any]) -> None:
    def queue(source: Source) -> str:
        schedule.request_sync(source, admin_actor(request))
        return f"A sync of {source} is queued."

    for_each(request, sources, queue)
