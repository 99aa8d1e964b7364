"""The form of a Kubernetes cluster, and the manifests that give Moorage its rights there."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import path
from django.views.decorators.http import require_safe

from console.models.clusters import Cluster
from console.models.users import Role
from console.sources.clusters import kubernetes
from console.sources.clusters.forms import KubernetesForm, secret_lines
from console.web import kept_secrets
from console.web.access import requires
from console.web.envelopes import Envelope
from console.web.reviewing import ReviewedForm
from console.web.stamps import as_text, digest
from console.words import sentence
from providers import textfile
from providers.errors import ConfigError
from providers.formats.kubeconfig import UnusableLogin, list_contexts, read_kubeconfig
from providers.kubernetes.rights import manifests

FOLDED_FIELDS = {
    "Another login": ("token_file", kubernetes.CERTIFICATE, kubernetes.KEY),
    "TLS and polling": ("kubernetes_server_name", "interval", "timeout", "cache_ttl", "streaming"),
}
_WAITING = "waiting_kubeconfig"


class KubernetesPageForm(ReviewedForm, KubernetesForm):
    kubeconfig_file = forms.FileField(label="Upload it", required=False)
    kubeconfig = secret_lines("Or paste it", "As “kubectl config view --minify --flatten” prints it.")
    kept = forms.CharField(required=False, widget=forms.HiddenInput)

    class Meta(KubernetesForm.Meta):
        fields = [
            *("name", "cloud", "kubernetes_url", "ca_certificate"),
            *(name for names in FOLDED_FIELDS.values() for name in names),
        ]
        labels = {"streaming": "Watch for changes"}
        help_texts = {
            "token_file": "The path of a token file on the console's machine. It is read at each use, so the token can "
            "be renewed.",
            "streaming": "Shows changes at once, and not only with the next poll.",
        }

    def wants_effects(self) -> bool:
        return "test" not in self.data

    def clean_kubernetes_url(self) -> str:
        if not (url := str(self.cleaned_data["kubernetes_url"])):
            raise forms.ValidationError("Give the API server's URL, or a kubeconfig.")
        return url


def take_kubeconfig(request: HttpRequest, data: QueryDict, stored: Cluster | None) -> dict[str, Any]:
    """Fill the form's data from a kubeconfig, if one came, and keep its secrets. Returns what the page should say.

    With `failure` or `contexts` in that, the form is not ready to be checked.
    """
    envelope, context, said = Envelope(request, _WAITING), str(data.get("context", "")), dict[str, Any]()
    try:
        if text := _newly_given(request, data):
            context = data[kept_secrets.FIELD] = ""  # a login from earlier was meant for another server
        elif _WAITING in data and not (text := envelope.open(str(data[_WAITING]), kept_secrets.KEPT_FOR) or ""):
            raise ConfigError("it is no longer kept; give it again")
        kept_secrets.keep_secrets(request, data, kubernetes.SECRETS, alternatives=True)
        if not text:
            return {}
        names, current = list_contexts(text)
        if len(names) > 1 and not context:
            return {"contexts": names, "current_context": current, _WAITING: envelope.close(text)}
        said = _fill(data, text, context, stored)
    except ConfigError as error:
        said = {"failure": f"The kubeconfig cannot be used: {error}."}
    kept_secrets.keep_secrets(request, data, kubernetes.SECRETS, alternatives=True)
    return said


def _newly_given(request: HttpRequest, data: QueryDict) -> str:
    pasted = str(data.pop("kubeconfig", [""])[-1]).strip("\r\n")
    if not (uploads := request.FILES.getlist("kubeconfig_file")):
        return textfile.decode(pasted.encode()) if pasted.strip() else ""
    if pasted.strip():
        raise ConfigError("one was uploaded and another pasted; give one")
    if not (text := textfile.decode(uploads[0].read(textfile.MAX_BYTES + 1))):
        raise ConfigError("the file is empty")
    return text


def _fill(data: QueryDict, text: str, context: str, stored: Cluster | None) -> dict[str, Any]:
    """What the kubeconfig says replaces what the form held, but for a login or a CA that was typed with it."""
    typed = {
        name: str(data[name])
        for name in (*kubernetes.SECRETS, "token_file", "ca_certificate")
        if as_text(data.get(name)) not in ("", as_text(getattr(stored, name, "")))
    }
    # A CA that an earlier kubeconfig filled in was not typed.
    if digest(typed.get("ca_certificate")) == data.get("filled_ca"):
        typed.pop("ca_certificate", None)
    said = {}
    try:
        config = read_kubeconfig(text, context, typed)
    except UnusableLogin as error:
        config = error.without_login
        said["failure"] = f"The kubeconfig's server is filled in below, but its login cannot be used. {sentence(error)}"
    data["filled_ca"] = digest(config.ca_certificate)
    for name, value in ({"token_file": ""} | config.cluster_fields() | typed).items():
        data[name] = value
    return said


@requires(Role.ADMIN)
@require_safe
def rbac(request: HttpRequest) -> HttpResponse:
    text = manifests(acting="read-only" not in request.GET)
    headers = {"Content-Disposition": 'attachment; filename="moorage-rbac.yaml"'}
    return HttpResponse(text, content_type="application/yaml", headers=headers)


urlpatterns = [path("clusters/-/rbac/", rbac, name="cluster-rbac")]
