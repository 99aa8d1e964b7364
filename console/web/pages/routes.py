"""Routes, "what serves this URL?", and each cluster's routing set-up."""

from itertools import chain
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from console.accounts import tokens
from console.config.site import site_url
from console.kinds.routes import ROUTES
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import Task
from console.models.route_settings import read_domain, read_ip_sources
from console.models.routes import Route
from console.models.tokens import TokenScope
from console.models.users import Role, User
from console.routes import doubts, fetches, lookup, setup
from console.web.access import actor_of, requires
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import YES_NO, Control, list_page
from console.web.reviewing import ReviewedForm
from console.web.switcher import switcher_of
from providers.errors import ConfigError
from providers.formats.traefik.matching import MAX_URL_LENGTH, read_request

SHOWN_MEMBERS = 200
SHOWN_ENDED = 5
SHOWN_IN_FULL = 3


class LookupForm(forms.Form):
    url = forms.CharField(label="URL or host name", max_length=MAX_URL_LENGTH)
    method = forms.CharField(max_length=32, required=False, widget=forms.TextInput({"placeholder": "GET"}))
    entry_point = forms.CharField(max_length=100, required=False, widget=forms.TextInput({"placeholder": "any"}))
    headers = forms.CharField(
        max_length=4000,
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Write one header on each line, as Name: value.",
    )


class RoutingForm(ReviewedForm, forms.ModelForm[Cluster]):
    ip_sources = forms.CharField(label="IP sources", help_text=Cluster._meta.get_field("ip_sources").help_text)

    class Meta:
        model = Cluster
        fields = setup.SETTINGS

    def clean_domain(self) -> str:
        return read_domain(self.cleaned_data["domain"])

    def clean_ip_sources(self) -> list[str]:
        sources = read_ip_sources(self.cleaned_data["ip_sources"])
        if problem := setup.problem_with_ip_sources(self.instance, sources):
            raise forms.ValidationError(problem)
        return sources


@require_safe
def route_list(request: HttpRequest) -> HttpResponseBase:
    named = switcher_of(request).names
    clusters = [each for each in Cluster.objects.order_by("name") if each.name in named or not named]
    statuses = fetches.statuses().in_bulk()
    publishing = [each for each in clusters if each.publishes_routes]
    proxies = [(each, statuses.get(each.pk), fetches.fetch_trouble(statuses.get(each.pk))) for each in publishing]
    controls = [
        Control("state", "State", Route.State.values),
        Control("faulty", "Label faults" if publishing == clusters else "Faults", YES_NO),
    ]
    context = {"clusters": clusters, "proxies": proxies, **_ingress_context(clusters)}
    return list_page(request, ROUTES, "routes/list.html", controls, context)


def _ingress_context(clusters: list[Cluster]) -> dict[str, Any]:
    return {
        "only_ingresses": bool(clusters) and not any(each.publishes_routes for each in clusters),
        "unread": [each for each in clusters if "ingresses" in each.unread_kinds],
    }


@require_safe
def route_detail(request: HttpRequest, pk: int) -> HttpResponse:
    route = get_object_or_404(Route.objects.select_related("cluster"), pk=pk)
    context = {"object": route, **_route_context(route)}
    if not route.is_ingress:
        return render(request, "routes/detail.html", context)
    clash = Finding.objects.filter(kind="ingress_clash", subject_kind=Route.KIND, subject_id=pk, gone_at=None).first()
    return render(request, "routes/ingress.html", context | {"clash": clash})


def _route_context(route: Route) -> dict[str, Any]:
    context = {
        "route": route,
        "cluster": route.cluster,
        **fetches.summary(route.cluster_id),
        "backends": route.serving_members[:SHOWN_MEMBERS],
        "left_out": route.left_out_members[:SHOWN_MEMBERS],
    }
    if route.is_published:
        return context | {"doubt": doubts.contact_doubt(route), "caveats": doubts.caveats(route)}
    if route.state == Route.State.UNKNOWN or not route.app:
        return context
    ended = Task.objects.filter(cluster=route.cluster, app=route.app).exclude(ended_at=None, gone_at=None)
    lost_hosts = doubts.lost_hosts([route]).get(route.pk)
    return context | {"ended": ended.select_related("node").order_by("-pk")[:SHOWN_ENDED], "lost_hosts": lost_hosts}


@require_safe
def look_up(request: HttpRequest) -> HttpResponse:
    form = LookupForm(request.GET if "url" in request.GET else None)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        asked = form.cleaned_data
        try:
            headers = lookup.read_headers(asked["headers"].splitlines())
            wanted = read_request(asked["url"], asked["method"] or "GET", headers, asked["entry_point"])
        except ConfigError as error:
            form.add_error(None, str(error))
        else:
            found = [lookup.look_up(wanted, each) for each in switcher_of(request).chosen] or [lookup.look_up(wanted)]
            matches = sorted(chain.from_iterable(found), key=lambda match: not match.meant)
            best = [match for match in matches if match.meant or match.serves][:SHOWN_IN_FULL] or matches[:1]
            shown = [_route_context(match.route) | {"match": match} for match in best]
            context |= {"wanted": wanted, "matches": matches, "best": shown}
            if not matches:
                context |= _ingress_context(list(switcher_of(request).chosen or Cluster.objects.order_by("name")))
    return render(request, "routes/lookup.html", context, status=400 if form.errors else 200)


@require_safe
def routing(request: HttpRequest, name: str) -> HttpResponse:
    return _routing_page(request, get_object_or_404(Cluster, name=name))


@requires(Role.ADMIN)
@require_POST
def make_token(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    options: dict[str, Any] = {"name": f"Traefik for {cluster}", "scope": TokenScope.ROUTES, "cluster": cluster}
    return _routing_page(request, cluster, tokens.create_token(None, actor_of(request), **options)[1])


def _routing_page(request: HttpRequest, cluster: Cluster, token: str = "") -> HttpResponse:
    states = [state for state in Route.State.values if state != Route.State.UNKNOWN]
    counts = {state: Count("pk", filter=Q(state=state)) for state in states}
    context = {
        "cluster": cluster,
        **fetches.summary(cluster.pk),
        "warnings": setup.warnings(cluster),
        "counts": cluster.routes.filter(gone_at=None).aggregate(**counts),
        "snippets": setup.snippets(cluster, site_url(request), token or setup.TOKEN),
        "has_token": bool(token),
        "tokens": cluster.tokens.filter(user=None, revoked_at=None).order_by("-pk"),
        "former_admins": User.objects.exclude(role=Role.ADMIN, is_active=True).values_list("username", flat=True),
    }
    return render(request, "routes/routing.html", context)


@requires(Role.ADMIN)
@form_methods
def edit_routing(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    if not cluster.publishes_routes:
        messages.info(request, f"{cluster} has no routing settings, since Moorage publishes no routes for it.")
        return redirect("routing", cluster.name)
    form = RoutingForm(posted(request), instance=cluster, initial={"ip_sources": ", ".join(cluster.ip_sources)})
    if form.is_valid():
        with refusals_on(form):
            setup.edit_settings(cluster, form.cleaned_data, actor_of(request))
            messages.success(request, "Saved. The routes follow in a moment.")
            return redirect("routing", cluster.name)
    return render(request, "routes/settings.html", {"form": form, "cluster": cluster})


urlpatterns = [
    path("routes/", route_list, name="routes"),
    path("routes/-/lookup/", look_up, name="route-lookup"),
    path("routes/<int:pk>/", route_detail, name="route"),
    path("clusters/<str:name>/routing/", routing, name="routing"),
    path("clusters/<str:name>/routing/edit/", edit_routing, name="routing-edit"),
    path("clusters/<str:name>/routing/token/", make_token, name="routing-token"),
]
