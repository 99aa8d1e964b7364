"""Snapshots, and the previews of taking, restoring and deleting one, and of extending or protecting a volume."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.kinds.snapshots import SNAPSHOTS
from console.models.clouds import Cloud, Volume
from console.models.locations import locate
from console.models.operations import Operation
from console.models.snapshots import Snapshot
from console.operations import claims, lifecycle
from console.snapshots import actions, previews
from console.volumes import quotas, volume_actions
from console.volumes.previews import GROW_THE_FILE_SYSTEM, why_not_extend
from console.web.access import actor_of, requires_right
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import Control, list_page
from console.web.operation_forms import OperationForm
from console.web.reviewing import ReviewedForm
from console.web.switcher import switcher_of

_SHOWN_OPERATIONS = 10
_STATUSES = ("available", "creating", "deleting", "error", "error_deleting")


class _TakeForm(OperationForm):
    field_order = ["name"]

    name = forms.CharField(label="Name of the snapshot", max_length=volume_actions.MAX_NAME)


class _RestoreForm(OperationForm):
    field_order = ["name", "size"]

    name = forms.CharField(label="Name of the new volume", max_length=volume_actions.MAX_NAME)
    size = forms.IntegerField(
        label="Size in GB", required=False, help_text="It must be at least the size of the snapshot."
    )


class _ExtendForm(OperationForm):
    field_order = ["size"]

    size = forms.IntegerField(label="New size in GB", help_text="Enter the new total size, not how much to add.")


class _DeleteForm(OperationForm):
    field_order = ["confirm"]

    confirm = forms.CharField(label="Type the snapshot's name", widget=forms.TextInput({"autocomplete": "off"}))


class _ProtectionForm(ReviewedForm, forms.Form):
    reason = forms.CharField(
        required=False, max_length=lifecycle.MAX_TEXT, help_text="Optional. Kept in the audit log."
    )


@require_safe
def snapshot_list(request: HttpRequest) -> HttpResponseBase:
    shown = switcher_of(request).shown_sources
    clouds = [cloud for cloud in Cloud.objects.order_by("name").only("name", "snapshots_error") if cloud in shown]
    controls = [Control("cloud", "Cloud", [cloud.name for cloud in clouds]), Control("status", "Status", _STATUSES)]
    return list_page(request, SNAPSHOTS, "snapshots/list.html", controls, {"clouds": clouds})


@require_safe
def snapshot_detail(request: HttpRequest, pk: int) -> HttpResponse:
    snapshot = _snapshot(pk)
    context = {
        "object": snapshot,
        "current": _holder(snapshot),
        "may_delete": not previews.why_not_delete(snapshot),
        "operations": list(snapshot.operations.order_by("-pk")[:_SHOWN_OPERATIONS]),
    }
    return render(request, "snapshots/detail.html", context)


@requires_right("snapshot", Volume)
@form_methods
def take(request: HttpRequest, pk: int) -> HttpResponse:
    volume = _volume(pk)
    form = _TakeForm(posted(request), initial={"name": previews.usual_name(volume)})
    return _started(form, lambda: actions.take(actor_of(request), volume, **form.cleaned_data)) or _preview(
        request,
        "snapshots/take.html",
        volume,
        form,
        current=_holder(volume),
        obstacle=previews.why_not_take(volume),
        warning=previews.consistency_warning(volume),
        usage=quotas.usage(volume.cloud, previews.demand_to_take([volume])),
    )


@requires_right("restore", Snapshot)
@form_methods
def restore(request: HttpRequest, pk: int) -> HttpResponse:
    snapshot = _snapshot(pk)
    initial = {"name": previews.usual_name(snapshot.volume or snapshot, "restored"), "size": snapshot.size}
    form = _RestoreForm(posted(request), initial=initial)
    form.fields["size"].widget.attrs["min"] = snapshot.size
    return _started(form, lambda: actions.restore(actor_of(request), snapshot, **form.cleaned_data)) or _preview(
        request,
        "snapshots/restore.html",
        snapshot,
        form,
        current=_holder(snapshot, sharing=True),
        obstacle=previews.why_not_restore(snapshot),
        usage=quotas.usage(snapshot.cloud, previews.demand_to_restore(snapshot)),
    )


@requires_right("delete_snapshot", Snapshot)
@form_methods
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    snapshot, form = _snapshot(pk), _DeleteForm(posted(request))
    return _started(form, lambda: actions.delete(actor_of(request), snapshot, **form.cleaned_data)) or _preview(
        request,
        "snapshots/delete.html",
        snapshot,
        form,
        current=_holder(snapshot),
        obstacle=previews.why_not_delete(snapshot),
    )


@requires_right("extend", Volume)
@form_methods
def extend(request: HttpRequest, pk: int) -> HttpResponse:
    volume, form = _volume(pk), _ExtendForm(posted(request))
    least = quotas.for_extension(volume.size, volume.size + 1, volume.volume_type)
    form.fields["size"].widget.attrs["min"] = volume.size + 1
    return _started(form, lambda: volume_actions.extend(actor_of(request), volume, **form.cleaned_data)) or _preview(
        request,
        "volumes/extend.html",
        volume,
        form,
        current=_holder(volume),
        obstacle=why_not_extend(volume) or quotas.why_no_room(volume.cloud, least),
        location=locate(volume),
        afterwards=GROW_THE_FILE_SYSTEM,
        usage=quotas.usage(volume.cloud, least),
    )


@requires_right("change", Volume)
@form_methods
def set_protection(request: HttpRequest, pk: int, protected: bool) -> HttpResponse:
    volume = _volume(pk)
    form = _ProtectionForm(posted(request), row=volume)
    if form.is_valid():
        with refusals_on(form):
            mark = volume_actions.protect if protected else volume_actions.unprotect
            messages.success(request, mark(actor_of(request), volume, reason=form.cleaned_data["reason"]))
            return redirect(volume)
    context = {"form": form, "object": volume, "protecting": protected, "verb": "Protect" if protected else "Unprotect"}
    if not protected:
        context["given"] = volume_actions.protection_entry(volume)
    return render(request, "volumes/protection.html", context)


def _started(form: OperationForm, start: Callable[[], Operation]) -> HttpResponse | None:
    """The way to the operation's page, or None if the form was not sent, or is refused."""
    if form.is_valid():
        with refusals_on(form):
            return redirect(start())
    return None


def _preview(
    request: HttpRequest, template: str, subject: Volume | Snapshot, form: OperationForm, **context: Any
) -> HttpResponse:
    return render(request, template, {"object": subject, "form": form, **context})


def _holder(row: Volume | Snapshot, sharing: bool = False) -> Operation | None:
    held = claims.rival(claims.shared(row) if sharing else claims.exclusive(row))
    return held.operation if held else None


def _volume(pk: int) -> Volume:
    return get_object_or_404(Volume.objects.select_related("cloud"), pk=pk)


def _snapshot(pk: int) -> Snapshot:
    return get_object_or_404(Snapshot.objects.select_related("cloud", "volume"), pk=pk)


urlpatterns = [
    path("snapshots/", snapshot_list, name="snapshots"),
    path("snapshots/<int:pk>/", snapshot_detail, name="snapshot"),
    path("snapshots/<int:pk>/restore/", restore, name="snapshot-restore"),
    path("snapshots/<int:pk>/delete/", delete, name="snapshot-delete"),
    path("volumes/<int:pk>/snapshot/", take, name="volume-snapshot"),
    path("volumes/<int:pk>/extend/", extend, name="volume-extend"),
    path("volumes/<int:pk>/protect/", set_protection, {"protected": True}, name="volume-protect"),
    path("volumes/<int:pk>/unprotect/", set_protection, {"protected": False}, name="volume-unprotect"),
]
