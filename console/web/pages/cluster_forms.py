"""Add, edit, test and remove a cluster."""

import copy
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import path

from console.errors import Refused
from console.models.clusters import Cluster
from console.models.users import Role
from console.sources.clusters import kubernetes, marathon, setup
from console.sources.clusters.forms import ClusterForm, move_login_out_of_endpoint
from console.sources.removal import remove_source
from console.web.access import actor_of, requires
from console.web.forms import form_methods
from console.web.kept_secrets import keep_secrets
from console.web.pages import kubernetes_forms
from console.web.reviewing import ReviewedForm
from console.web.source_forms import after_saving, folded, removal_page
from providers import textfile
from providers.errors import ConfigError, ProviderError
from providers.formats.mesos_config import read_cloud_config

MAIN_FIELDS = ("name", "endpoint", "marathon_urls", "cloud", "domain")
FOLDED_FIELDS = {
    "Login": ("username", "password", "token_file", "login_to_agents", "zookeeper_login"),
    "TLS": ("tls", "ca_certificate"),
    "Marathon's login and TLS": (
        *("marathon_username", "marathon_password", "marathon_token", "forget_marathon_token"),
        *("marathon_token_file", "marathon_ca_certificate"),
    ),
    "Polling": ("interval", "timeout", "detection_timeout", "cache_ttl", "streaming"),
    "From a Kubernetes settings file": ("config",),
}
SUGGESTED = (
    "The Marathon URL is what a framework says of itself, and nothing has called it. Check it before you test or save: "
    "Moorage will send Marathon's login there."
)


class PageForm(ReviewedForm, ClusterForm):
    config = forms.FileField(
        label="Settings file",
        required=False,
        help_text="Its [mesos-cloud] section gives the endpoint, the timeout and the cache time.",
    )
    kept = forms.CharField(required=False, widget=forms.HiddenInput)

    class Meta(ClusterForm.Meta):
        # Nodes and routing have pages of their own.
        fields = [*MAIN_FIELDS, *(name for names in FOLDED_FIELDS.values() for name in names)]

    def wants_effects(self) -> bool:
        return "test" not in self.data


@requires(Role.ADMIN)
@form_methods
def cluster_form(request: HttpRequest, name: str = "") -> HttpResponse:
    stored = get_object_or_404(Cluster, name=name) if name else None
    if (stored.scheduler if stored and stored.has_scheduler else request.GET.get("scheduler")) == "kubernetes":
        return _kubernetes_form(request, stored)
    if request.method != "POST":
        form = PageForm(instance=stored)
        if stored and "marathon" in request.GET and (suggested := marathon.stored_suggestion(stored)):
            # Set after the form has noted what is stored, so that it counts as typed.
            form.initial["marathon_urls"] = suggested
            return _show(request, form, stored, warnings=[SUGGESTED])
        return _show(request, form, stored)
    data, outcome = request.POST.copy(), dict[str, Any]()
    try:
        outcome["warnings"] = _fill_from_upload(request, data)
    except ConfigError as error:
        outcome["failure"] = f"The file cannot be used: {error}."
    move_login_out_of_endpoint(data)
    keep_secrets(request, data, setup.SECRETS, alternatives=False)
    form = PageForm(data, instance=copy.copy(stored))
    try:
        if form.is_valid() and "failure" not in outcome:
            if "test" not in data:
                return _save(request, form.cleaned_data, stored, outcome["warnings"])
            outcome["success"] = setup.try_cluster(form.draft)
    except (ProviderError, Refused) as error:
        outcome["failure"] = f"{'The test failed' if 'test' in data else 'Not saved'}: {error}"
    return _show(request, form, stored, **outcome)


def _kubernetes_form(request: HttpRequest, stored: Cluster | None) -> HttpResponse:
    data, page_form = request.POST.copy(), kubernetes_forms.KubernetesPageForm
    said = kubernetes_forms.take_kubeconfig(request, data, stored) if request.method == "POST" else {}
    if said or request.method != "POST":
        # Drawn again as it was sent, with no complaint about what the kubeconfig has yet to give.
        form = page_form(initial={"streaming": False, **data.dict()} if said else None, instance=stored)
    else:
        form = page_form(data, instance=copy.copy(stored))
    try:
        if form.is_valid() and "test" in data:
            trial = setup.trial_of(form.draft)
            said = {"success": trial.summary, "warnings": trial.warnings, "missing": trial.missing}
        elif form.is_valid():
            return _save(request, form.cleaned_data, stored, [])
    except (ProviderError, Refused) as error:
        said = {"failure": f"{'The test failed' if 'test' in data else 'Not saved'}: {error}"}
    context = {
        "form": form,
        "source": stored,
        "noun": "cluster",
        "folded": folded(form, kubernetes_forms.FOLDED_FIELDS),
        "login": stored and kubernetes.stored_login(stored),
        "filled_ca": data.get("filled_ca", ""),
    }
    return render(request, "clusters/kubernetes_form.html", context | said)


def _fill_from_upload(request: HttpRequest, data: QueryDict) -> list[str]:
    if not (uploads := request.FILES.getlist("config")):
        return []
    config = read_cloud_config(textfile.decode(uploads[0].read(textfile.MAX_BYTES + 1)))
    for name, value in setup.values_of(config).items():
        data[name] = str(value)
    return [f"In the file, {warning}." for warning in config.warnings]


def _save(request: HttpRequest, values: dict[str, Any], stored: Cluster | None, warnings: list[str]) -> HttpResponse:
    actor = actor_of(request)
    cluster = setup.edit_cluster(stored, values, actor) if stored else setup.add_cluster(values, actor)
    return after_saving(request, cluster, warnings, is_new=stored is None)


def _show(request: HttpRequest, form: PageForm, stored: Cluster | None, **context: Any) -> HttpResponse:
    has_token = stored and stored.marathon_credentials and not stored.marathon_username
    if not (has_token or form["marathon_token"].value()):
        form.fields[marathon.FORGET_TOKEN].widget = forms.HiddenInput()
    context["suggested"] = stored and not form["marathon_urls"].value() and marathon.stored_suggestion(stored)
    layout = {"main": [form[name] for name in MAIN_FIELDS], "folded": folded(form, FOLDED_FIELDS)}
    return render(
        request, "clusters/form.html", {"form": form, "source": stored, "noun": "cluster", **layout, **context}
    )


@requires(Role.ADMIN)
@form_methods
def removal_form(request: HttpRequest, name: str) -> HttpResponse:
    return removal_page(request, get_object_or_404(Cluster, name=name), remove_source)


urlpatterns = [
    path("clusters/-/add/", cluster_form, name="cluster-add"),
    path("clusters/<str:name>/edit/", cluster_form, name="cluster-edit"),
    path("clusters/<str:name>/remove/", removal_form, name="cluster-remove"),
]
