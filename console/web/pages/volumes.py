"""Volumes, and the previews from which operations on them start."""

from collections.abc import Callable
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.errors import Refused
from console.kinds.clouds import VOLUMES
from console.kinds.filters import parse_integer
from console.models.clouds import Cloud, Server, Volume
from console.models.findings import Finding
from console.models.locations import locate, places_of_each
from console.models.operations import Inspection, Operation
from console.models.users import Role
from console.needs import may_do, require_right
from console.operations import lifecycle
from console.rights import Actor, may
from console.volumes import eligibility, inspection, previews, quotas, volume_actions
from console.volumes.diagnosis import IN_TRANSITION, Views, diagnose
from console.web.access import actor_of, requires, requires_right
from console.web.forms import form_methods, posted, refusals_on, status_of
from console.web.lists import YES_NO, Control, list_page
from console.web.operation_forms import CreateVolumeForm, DeleteVolumeForm, OperationForm
from console.web.switcher import switcher_of
from providers.text import clean

SHOWN_OPERATIONS = 10
SHOWN_TARGETS = 10
_SHOWN_SNAPSHOTS = 10
STATUSES = ("available", "in-use", *IN_TRANSITION, "error", "error_deleting", "error_extending")


@require_safe
def volume_list(request: HttpRequest) -> HttpResponseBase:
    clouds = list(Cloud.objects.order_by("name").values_list("name", flat=True))
    controls = [
        Control("cloud", "Cloud", clouds),
        Control("status", "Status", STATUSES),
        Control("attached", "Attached", YES_NO),
        Control("protected", "Protected", YES_NO),
    ]
    context = {"has_clouds": bool(clouds), "clouds": Cloud.objects.order_by("name")}
    return list_page(request, VOLUMES, "volumes/list.html", controls, context, prefetch=[places_of_each()])


@require_safe
def volume_detail(request: HttpRequest, pk: int) -> HttpResponse:
    context = _about(_volume(pk))
    volume, current = context["object"], context["current"]
    context["operations"] = list(volume.operations.order_by("-pk")[:SHOWN_OPERATIONS])
    snapshots = volume.snapshots.filter(gone_at=None)
    context["snapshots"] = list(snapshots.order_by("-created_at", "-pk")[:_SHOWN_SNAPSHOTS])
    context["snapshot_count"] = snapshots.count()
    context["at_rest"] = not (current or previews.why_not_at_rest(volume))
    context["protection"] = volume_actions.protection_entry(volume)
    lost = [holder for holder in context["holders"] if holder.warning and holder.node and holder.node.ready != "true"]
    context["to_evacuate"] = next((each for each in lost if not (current or each.root or each.node.gone_at)), None)
    if current and current.state == Operation.State.NEEDS_ATTENTION:
        context |= {"stuck": True, "views": current.views, "summary": current.error, "advice": current.advice}
        context["request_id"] = current.request_id
    elif not current and inspection.seems_stuck(volume):
        context |= _stuck_context(volume)
    return render(request, "volumes/detail.html", context)


def _stuck_context(volume: Volume) -> dict[str, Any]:
    looked = Inspection.objects.filter(volume=volume).first()
    if looked and volume.status_since and looked.looked_at < volume.status_since:
        looked = None  # it is about an earlier change
    views = msgspec.convert(looked.views, Views) if looked and looked.views else Views(volume.status, [])
    found = diagnose(views)
    return {
        "stuck": True,
        "inspection": looked,
        "views": looked and looked.views,
        "request_id": looked and looked.request_id,
        "summary": found.summary if found else f"Cinder has since said {views.status}. The next sync will show it.",
        "advice": found and found.advice,
    }


@requires_right("attach", Volume)
@form_methods
def attach(request: HttpRequest, pk: int) -> HttpResponse:
    volume = _volume(pk)

    def start(form: OperationForm) -> Operation:
        return volume_actions.attach(actor_of(request), volume, _posted_server(request, "target"), **form.common())

    return _preview(request, volume, "attach", OperationForm, start, _targets(request, volume))


@requires_right("detach", Volume)
@form_methods
def detach(request: HttpRequest, pk: int) -> HttpResponse:
    volume = _volume(pk)

    def start(form: OperationForm) -> Operation:
        return volume_actions.detach(actor_of(request), volume, _posted_server(request, "source"), **form.common())

    return _preview(request, volume, "detach", OperationForm, start)


@requires_right("move", Volume)
@form_methods
def move(request: HttpRequest, pk: int) -> HttpResponse:
    volume = _volume(pk)

    def start(form: OperationForm) -> Operation:
        target, source = _posted_server(request, "target"), _posted_server(request, "source")
        return volume_actions.move(actor_of(request), volume, target, source, **form.common())

    return _preview(request, volume, "move", OperationForm, start, _targets(request, volume))


@requires_right("delete", Volume)
@form_methods
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    volume = _volume(pk)

    def start(form: OperationForm) -> Operation:
        return volume_actions.delete(actor_of(request), volume, form.cleaned_data["confirm"], **form.common())

    return _preview(request, volume, "delete", DeleteVolumeForm, start)


@requires(Role.OPERATOR)
@form_methods
def create(request: HttpRequest) -> HttpResponse:
    own = [source.name for source in switcher_of(request).shown_sources if isinstance(source, Cloud)]
    cloud = request.GET.get("cloud") or (own[0] if len(own) == 1 else None)
    if not may(actor := actor_of(request), Role.OPERATOR):
        cloud = _cloud_of(actor, cloud)
    form = CreateVolumeForm(posted(request), initial={"cloud": cloud}).with_zones()
    form.zones = {each: zones for each, zones in form.zones.items() if may_do(actor, "create", each)}
    form.fields["cloud"].widget.choices = [(each.name, each.name) for each in form.zones]
    if form.is_valid():
        with refusals_on(form):
            return redirect(volume_actions.create(actor, **form.arguments()))
    types = sorted({name for names in Cloud.objects.values_list("volume_types", flat=True) for name in names})
    limits = {cloud: quotas.on_volumes(cloud) for cloud in form.zones}
    context = {"form": form, "types": types, "quotas": limits}
    return render(request, "volumes/create.html", context, status=status_of(form))


def _cloud_of(actor: Actor, wanted: str | None) -> str | None:
    """The cloud to start the form with: the wanted one, or else one of the actor's. With none, the form is refused."""
    clouds = sorted(Cloud.objects.all(), key=lambda each: (not may_do(actor, "create", each), each.name != wanted))
    require_right(actor, "create", *clouds[:1])
    return clouds[0].name


def _preview(
    request: HttpRequest,
    volume: Volume,
    action: str,
    form_class: type[OperationForm],
    start: Callable[[OperationForm], Operation],
    more: dict[str, Any] | None = None,
) -> HttpResponse:
    # Find only draws the page again, with what was typed.
    finding = "find" in request.POST
    form = form_class(initial={"reason": request.POST.get("reason", "")}) if finding else form_class(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(start(form))
    context = _about(volume) | {"form": form, "action": action} | (more or {})
    context["obstacle"] = previews.obstacle(action, volume, context["holders"])
    return render(request, "volumes/preview.html", context)


def _volume(pk: int) -> Volume:
    return get_object_or_404(Volume.objects.select_related("cloud"), pk=pk)


def _about(volume: Volume) -> dict[str, Any]:
    holders = previews.holders_of(volume)
    offered = [action for action in previews.ACTIONS if not previews.obstacle(action, volume, holders)]
    current = lifecycle.unfinished().filter(volume=volume).first()
    mismatches = Finding.objects.filter(cloud=volume.cloud_id, kind="attachment_mismatch", gone_at=None)
    return {
        "mismatch": mismatches.filter(subject_id=volume.pk).first(),
        "object": volume,
        "holders": holders,
        "current": current,
        "offered": [] if current else offered,
    }


def _targets(request: HttpRequest, volume: Volume) -> dict[str, Any]:
    search = clean(request.POST.get("q", request.GET.get("q", "")))
    found = previews.targets_for(volume, search)
    zone = eligibility.binding_zone(volume)
    elsewhere = eligibility.eligible_servers(volume.cloud, "").exclude(zone__in=["", volume.zone])
    return {
        "search": search,
        "no_way_back": locate(volume).state == "shelved" and not eligibility.crosses_zones(volume.cloud),
        "other_zones": elsewhere.count() if volume.zone else 0,
        "zone_doubt": eligibility.zone_doubt(volume.cloud),
        "targets": list(found.prefetch_related("node__cluster")[:SHOWN_TARGETS]),
        "target_count": found.count(),
        "zone": zone,
        "limit": volume.cloud.max_volumes_per_server,
    }


def _posted_server(request: HttpRequest, name: str) -> Server:
    try:
        return Server.objects.get(pk=parse_integer(request.POST.get(name, "")))
    except (ValueError, Server.DoesNotExist):
        raise Refused(f"Choose the server to take it {'to' if name == 'target' else 'from'}.") from None


urlpatterns = [
    path("volumes/", volume_list, name="volumes"),
    path("volumes/-/create/", create, name="volume-create"),
    path("volumes/<int:pk>/", volume_detail, name="volume"),
    path("volumes/<int:pk>/attach/", attach, name="volume-attach"),
    path("volumes/<int:pk>/detach/", detach, name="volume-detach"),
    path("volumes/<int:pk>/move/", move, name="volume-move"),
    path("volumes/<int:pk>/delete/", delete, name="volume-delete"),
]
