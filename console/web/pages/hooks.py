"""A cluster's hook, for admins, and a person's word on how it went."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from console.config.site import url_to_keep
from console.models.clusters import Cluster
from console.models.operations import Operation
from console.models.users import Role
from console.rollouts import hooks
from console.web.access import actor_of, requires
from console.web.forms import form_methods, posted, refusals_on
from console.web.kept_secrets import keep_secrets
from console.web.navigation import go_back
from console.web.reviewing import ReviewedForm
from providers.net.urls import MAX_URL_LENGTH


class HookForm(ReviewedForm, forms.Form):
    url = forms.CharField(
        label="URL",
        max_length=MAX_URL_LENGTH,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Such as https://ci.example/patch?key=SECRET. It is stored encrypted, and only its host is shown "
        "again. Leave it blank to keep the stored one.",
    )
    minutes = forms.IntegerField(
        label="Minutes for each node",
        min_value=1,
        max_value=hooks.MOST_MINUTES,
        help_text="If the hook has not answered by then, the node needs attention. A later answer still counts.",
    )
    console = forms.CharField(
        label="This console's address",
        max_length=300,
        required=False,
        help_text="The address that the hook calls back. Leave it blank to use MOORAGE_PUBLIC_URL.",
    )


@requires(Role.ADMIN)
@form_methods
def edit(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    console = cluster.hook_console_url or url_to_keep(request)
    if data := request.POST.copy():
        keep_secrets(request, data, ["url"], alternatives=True)
    initial = {"minutes": cluster.hook_minutes, "console": console}
    form = HookForm(data if request.method == "POST" else None, initial=initial, row=cluster)
    if form.is_valid():
        with refusals_on(form):
            hooks.set_hook(actor_of(request), cluster, **form.cleaned_data)
            messages.success(request, f"Rollouts of {cluster} can now call the hook at {cluster.hook_origin}.")
            return redirect(cluster)
    return render(request, "clusters/hook.html", {"form": form, "cluster": cluster})


@requires(Role.ADMIN)
@form_methods
def remove(request: HttpRequest, name: str) -> HttpResponse:
    cluster = get_object_or_404(Cluster, name=name)
    form = forms.Form(posted(request))
    if form.is_valid():
        with refusals_on(form):
            hooks.remove_hook(actor_of(request), cluster)
            messages.success(request, f"{cluster} has no hook now.")
            return redirect(cluster)
    return render(request, "clusters/remove_hook.html", {"form": form, "cluster": cluster})


@requires(Role.OPERATOR)
@require_POST
def answer(request: HttpRequest, pk: int, done: bool) -> HttpResponse:
    operation = get_object_or_404(Operation, pk=pk)
    (hooks.say_done if done else hooks.say_failed)(actor_of(request), operation, request.POST.get("note", ""))
    return go_back(request, operation.get_absolute_url())


urlpatterns = [
    path("clusters/<str:name>/hook/", edit, name="cluster-hook"),
    path("clusters/<str:name>/remove-hook/", remove, name="cluster-remove-hook"),
    path("operations/<int:pk>/done/", answer, {"done": True}, name="operation-done"),
    path("operations/<int:pk>/failed/", answer, {"done": False}, name="operation-failed"),
]
