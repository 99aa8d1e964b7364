"""Add, edit, test and remove a cloud."""

import copy
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import path

from console.errors import Refused
from console.models.clouds import Cloud
from console.models.users import Role
from console.sources.clouds import setup
from console.sources.clouds.forms import CloudForm
from console.sources.removal import remove_source
from console.web.access import actor_of, requires
from console.web.forms import form_methods
from console.web.kept_secrets import keep_secrets
from console.web.reviewing import ReviewedForm
from console.web.source_forms import after_saving, folded, removal_page
from providers import textfile
from providers.errors import ConfigError, ProviderError
from providers.formats.cloud_files import MAX_FILES, read_uploads
from providers.openstack.settings import SECRETS

LOGIN_FIELDS = ("auth_url", "region", "username", "password", "api_key", "project_name", "user_domain_name")
FOLDED_FIELDS = {
    "Application credential": ("application_credential_id", "application_credential_name", SECRETS[2]),
    "Ids and domains": ("user_id", "project_id", "user_domain_id", "project_domain_name", "project_domain_id"),
    "Connection": ("interface", "ca_certificate", "verify_tls", "interval", "timeout"),
    "Load balancers": ("subnet_id", "create_monitor", "monitor_delay", "monitor_timeout", "monitor_max_retries"),
}


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class PageForm(ReviewedForm, CloudForm):
    config = forms.FileField(
        label="Settings files",
        required=False,
        widget=_SeveralFiles,
        help_text="A clouds.yaml, cloud.conf, openrc or Kubernetes Secret. Also select any files that it needs, "
        "such as secure.yaml or a CA certificate.",
    )
    entry = forms.CharField(required=False, max_length=255, help_text="The cloud or file to use, if there are several.")
    # Holds the secrets, encrypted, since a form that is shown again has lost its file and passwords.
    kept = forms.CharField(required=False, widget=forms.HiddenInput)

    def wants_effects(self) -> bool:
        return "test" not in self.data


@requires(Role.ADMIN)
@form_methods
def cloud_form(request: HttpRequest, name: str = "") -> HttpResponse:
    stored = get_object_or_404(Cloud, name=name) if name else None
    if request.method != "POST":
        return _show(request, PageForm(instance=stored), stored)
    data = request.POST.copy()
    try:
        warnings = _fill_from_upload(request, data, stored)
    except ConfigError as error:
        keep_secrets(request, data, SECRETS, alternatives=True)
        unticked = {
            name: False for name, field in PageForm.base_fields.items() if isinstance(field, forms.BooleanField)
        }
        form = PageForm(initial=unticked | data.dict(), instance=stored)
        return _show(request, form, stored, failure=f"The file cannot be used: {error}.")
    keep_secrets(request, data, SECRETS, alternatives=True)
    form, outcome = PageForm(data, instance=copy.copy(stored)), {}
    try:
        if form.is_valid() and "test" in data:
            outcome["success"] = setup.try_cloud(form.draft)
        elif form.is_valid():
            return _save(request, form.cleaned_data, stored, warnings)
    except (ProviderError, Refused) as error:
        outcome["failure"] = f"{'The test failed' if 'test' in data else 'Not saved'}: {error}"
    return _show(request, form, stored, warnings=warnings, **outcome)


def _fill_from_upload(request: HttpRequest, data: QueryDict, stored: Cloud | None) -> list[str]:
    """Fill the form's data from uploaded cloud settings files, and return warnings about them.

    What they say replaces what the form held, but for a secret, region or CA that was just typed.
    """
    if not (uploads := request.FILES.getlist("config")):
        return []
    region = data.get("region", "")
    contents = [(each.name or "", each.read(textfile.MAX_BYTES + 1)) for each in uploads[: MAX_FILES + 1]]
    file = read_uploads(contents, data.get("entry", "").strip(), "" if stored and region == stored.region else region)
    typed = [*SECRETS] if any(map(data.get, SECRETS)) else []
    old_ca = stored.ca_certificate.split() if stored else []
    if not file.settings.ca_certificate or data.get("ca_certificate", "").split() not in ([], old_ca):
        typed.append("ca_certificate")
    for name, value in setup.values_of(file).items():
        if name not in typed:
            data[name] = "" if value in (None, False) else str(value)
    missing = [f"it holds no {file.missing_secret}"] if file.missing_secret and SECRETS[0] not in typed else []
    return [f"In the upload, {warning}." for warning in (*file.warnings, *missing)]


def _save(request: HttpRequest, values: dict[str, Any], stored: Cloud | None, warnings: list[str]) -> HttpResponse:
    actor = actor_of(request)
    cloud = setup.edit_cloud(stored, values, actor) if stored else setup.add_cloud(values, actor)
    return after_saving(request, cloud, warnings, is_new=stored is None)


def _show(request: HttpRequest, form: PageForm, stored: Cloud | None, **context: Any) -> HttpResponse:
    layout = {"login": [form[name] for name in LOGIN_FIELDS], "folded": folded(form, FOLDED_FIELDS)}
    return render(request, "clouds/form.html", {"form": form, "source": stored, "noun": "cloud", **layout, **context})


@requires(Role.ADMIN)
@form_methods
def remove_cloud(request: HttpRequest, name: str) -> HttpResponse:
    return removal_page(request, get_object_or_404(Cloud, name=name), remove_source)


urlpatterns = [
    path("clouds/-/add/", cloud_form, name="cloud-add"),
    path("clouds/<str:name>/edit/", cloud_form, name="cloud-edit"),
    path("clouds/<str:name>/remove/", remove_cloud, name="cloud-remove"),
]
