"""Grants, as admins manage them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from console.accounts import grants
from console.effects.grants import effects_of_taking_back
from console.errors import NotFound
from console.kinds.grants import GRANTS
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.grants import MAX_GROUP_LENGTH, all_grants
from console.models.users import Role, User
from console.web.access import actor_of, requires
from console.web.asking import Question, ask_first
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import list_page


class _GrantForm(forms.Form):
    user = forms.ModelChoiceField(User.objects.order_by("username"), required=False, empty_label="Choose a user")
    group = forms.CharField(
        label="Or a group",
        max_length=MAX_GROUP_LENGTH,
        required=False,
        help_text="Exactly as the sign-in provider names it. The grant does not itself let its members sign in.",
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
    )
    source = forms.ChoiceField(
        label="May operate",
        help_text="A cluster does not include its cloud. Recovering or evacuating a node needs both.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # By id, so that a form left open cannot reach a later source of the same name.
        every: list[Cluster | Cloud] = [*Cluster.objects.order_by("name"), *Cloud.objects.order_by("name")]
        self.sources = {f"{source.KIND}-{source.pk}": source for source in every}
        named = [(key, f"The {source._meta.model_name} {source}") for key, source in self.sources.items()]
        self.fields["source"].choices = [("", "Choose a cluster or a cloud"), *named]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["user"]) == bool(self.cleaned_data["group"]):
            raise forms.ValidationError("Give either a user or a group.")


@requires(Role.ADMIN)
@require_safe
def grant_list(request: HttpRequest) -> HttpResponseBase:
    return list_page(request, GRANTS, "grants/list.html")


@requires(Role.ADMIN)
@form_methods
def add(request: HttpRequest) -> HttpResponse:
    form = _GrantForm(posted(request), initial={name: request.GET.get(name) for name in ("user", "source")})
    if form.is_valid():
        with refusals_on(form):
            holder = form.cleaned_data["user"] or form.cleaned_data["group"]
            source = form.sources[form.cleaned_data["source"]]
            messages.success(request, grants.give(holder, Role.OPERATOR, source, actor_of(request)))
            return redirect(_back(request))
    context = {"form": form, "title": "Grant the operator role", "verb": "Grant", "back": _back(request)}
    return render(request, "plain_form.html", context)


@requires(Role.ADMIN)
@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    if (grant := all_grants().filter(pk=pk).first()) is None:
        raise NotFound("There is no such grant. It may have been taken back already.")
    question = Question(request.POST, effects_of_taking_back([grant]), grant)
    if page := ask_first(request, question, f"Take back {grant}?", "Take back", _back(request)):
        return page
    messages.success(request, grants.take_back(grant, actor_of(request)))
    return redirect(_back(request))


def _back(request: HttpRequest) -> str:
    """Grants are managed from several pages, which name themselves in `next`."""
    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and len(wanted) < 2000 else reverse("grants")


urlpatterns = [
    path("grants/", grant_list, name="grants"),
    path("grants/-/add/", add, name="grant-add"),
    path("grants/<int:pk>/remove/", remove, name="grant-remove"),
]
