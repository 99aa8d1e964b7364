"""Giving a volume to an app, from the page of either, and taking it back."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from console.errors import Refused
from console.models.apps import App
from console.models.clouds import Volume
from console.needs import may_do, require_right
from console.operations.lifecycle import MAX_TEXT
from console.scaling.naming import BY_NUMBER, find_app
from console.volumes import giving
from console.volumes.naming import find_volume
from console.web.access import actor_of, requires_right
from console.web.forms import form_methods, posted, refusals_on, status_of
from console.web.reviewing import ReviewedForm
from console.web.switcher import switcher_of

MOST_SUGGESTIONS = 500
_GIVING = "Use this for a volume that was attached by hand, or to say which is meant where several share a name."


class _WordForm(ReviewedForm, forms.Form):
    reason = forms.CharField(required=False, max_length=MAX_TEXT, help_text="Kept in the audit log.")
    field_order = ["app", "volume", "reason"]


def _name_field(help_text: str) -> forms.CharField:
    widget = forms.TextInput({"list": "suggestions", "autofocus": True})
    return forms.CharField(max_length=255, widget=widget, help_text=help_text)


class _AppForm(_WordForm):
    app = _name_field("Its name, or its id in Marathon.")


class _VolumeForm(_WordForm):
    volume = _name_field("Its name or its id.")


@requires_right("give", Volume)
@form_methods
def give(request: HttpRequest, pk: int) -> HttpResponse:
    volume = get_object_or_404(Volume, pk=pk)
    apps = giving.possible_owners(volume)
    form = _AppForm(posted(request), row=volume)
    form.fields["app"].help_text = switcher_of(request).words.own("help", "app", str(form.fields["app"].help_text))

    def act(app: str, reason: str) -> str:
        return giving.give_volume(actor_of(request), volume, find_app(app, first=apps), reason=reason)

    clusters = [cluster for cluster in volume.cloud.clusters.all() if may_do(actor_of(request), "change", cluster)]
    listed = (
        apps.filter(cluster__in=clusters)
        .exclude(state=App.State.JOB)
        .order_by("name")
        .values_list("pk", "name", "cluster__name")
    )
    rows = [(f"{BY_NUMBER}{pk}", name, f"{name} in {cluster}") for pk, name, cluster in listed[:MOST_SUGGESTIONS]]
    context = {"title": f"Give {volume} to an app", "intro": f"{volume.whose} {_GIVING}", "suggestions": _unique(rows)}
    return _word_page(request, form, "app", act, volume, context)


@requires_right("give", App)
@form_methods
def give_to(request: HttpRequest, pk: int) -> HttpResponse:
    app = get_object_or_404(App.objects.select_related("cluster__cloud"), pk=pk)
    if (cloud := app.cluster.cloud) is None:
        raise Refused(f"Cluster {app.cluster} is linked to no cloud, so there is no volume to give.")
    form = _VolumeForm(posted(request), initial={"volume": request.GET.get("volume")}, row=app)

    def act(volume: str, reason: str) -> str:
        return giving.give_volume(actor_of(request), find_volume(volume, cloud), app, reason=reason)

    listed = cloud.volumes.filter(gone_at=None).order_by("name").values_list("volume_id", "name", "size")
    rows = [(key, name, f"{name or key}, {size:,} GB") for key, name, size in listed[:MOST_SUGGESTIONS]]
    context = {"title": f"Give {app} a volume", "intro": _GIVING, "suggestions": _unique(rows)}
    return _word_page(request, form, "volume", act, app, context)


@requires_right("take_back", Volume)
@form_methods
def take_back(request: HttpRequest, pk: int) -> HttpResponse:
    volume = get_object_or_404(Volume, pk=pk)
    apps = {str(app.pk): app for app in giving.owners(volume)}
    app = apps.get(request.GET.get("app") or next(iter(apps), ""))
    if app is None:
        messages.info(request, f"{volume} is not that app's, so there is nothing to take back.")
        return redirect(volume)
    require_right(actor_of(request), "take_back", volume, app)
    form = _WordForm(posted(request), row=volume)

    def act(reason: str) -> str:
        return giving.take_back_volume(actor_of(request), volume, app, reason=reason)

    intro = f"{volume} will no longer count as a volume of {app} in {app.cluster}."
    context = {"title": f"Take {volume} back from {app}", "intro": intro, "verb": "Take back"}
    return _word_page(request, form, None, act, app if request.GET.get("back") == "app" else volume, context)


def _word_page(
    request: HttpRequest,
    form: _WordForm,
    field: str | None,
    act: Callable[..., str],
    subject: App | Volume,
    context: dict[str, Any],
) -> HttpResponse:
    if form.is_valid():
        with refusals_on(form, field):
            messages.success(request, act(**form.cleaned_data))
            return redirect(subject)
    common = {"form": form, "subject": subject, "verb": "Give", "back": subject.get_absolute_url()}
    return render(request, "volumes/give.html", common | context, status=status_of(form))


def _unique(rows: list[tuple[Any, str, str]]) -> list[tuple[Any, str]]:
    """What to type for each (key, name, label): its name, unless another has that too."""
    counts = Counter(name for _, name, _ in rows)
    return [(name if name and counts[name] == 1 else key, label) for key, name, label in rows]


urlpatterns = [
    path("volumes/<int:pk>/give/", give, name="volume-give"),
    path("volumes/<int:pk>/take-back/", take_back, name="volume-take-back"),
    path("apps/<int:pk>/give-volume/", give_to, name="app-give-volume"),
]
