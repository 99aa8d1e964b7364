"""Notification channels, for admins."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from console.config.site import url_to_keep
from console.kinds.finding_rule import known_kinds
from console.kinds.notifications import CHANNELS
from console.models.clouds import Cloud
from console.models.clusters import Cluster, words_of_all_clusters
from console.models.notifications import Channel
from console.models.users import Role
from console.notifications import channels
from console.web.access import actor_of, requires
from console.web.forms import form_methods, refusals_on
from console.web.kept_secrets import keep_secrets
from console.web.lists import list_page
from console.web.navigation import go_back
from console.web.reviewing import ReviewedForm
from console.web.stamps import FIELD as STAMP
from console.web.switcher import switcher_of
from providers.notify import MAX_URL_LENGTH

# The choice that stands for the removed clusters or clouds of a channel that has no other.
_REMOVED = "removed"
_ADDED_SINCE_RELEASE_1 = ("clusters", "clouds", "kinds", "send_resolved", "fold_effects")


class _Limit(forms.MultipleChoiceField):
    def __init__(self, label: str, help_text: str) -> None:
        boxes = forms.CheckboxSelectMultiple({"class": "choice-grid"})
        super().__init__(label=label, help_text=help_text, required=False, widget=boxes)


class ChannelForm(ReviewedForm, forms.ModelForm[Channel]):
    url = forms.CharField(
        label="URL",
        max_length=MAX_URL_LENGTH,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="A webhook such as https://example.com/hook, alertmanager://HOST:9093, or an Apprise URL such as "
        "slack://TOKEN_A/TOKEN_B/TOKEN_C, mailtos://USER:PASSWORD@example.com or "
        "pagerduty://INTEGRATION_KEY@API_KEY. "
        "It is stored encrypted and never shown again; when editing, leave it blank to keep it.",
    )

    clusters = _Limit("Only these clusters", "It also hears of a cloud's problems that concern their nodes or apps.")
    clouds = _Limit("Only these clouds", "With no cluster and no cloud chosen, it hears of all.")
    kinds = _Limit("Only these kinds", "This limits operations too. With none chosen, it hears of all.")

    class Meta:
        model = Channel
        fields = ("name", "url", "findings", "operations", "send_resolved", "fold_effects", "enabled", "kinds")
        help_texts = {
            "send_resolved": "PagerDuty then gets an incident for each problem, which resolves by itself.",
            "fold_effects": "A dead host is then one problem, with the apps and volumes that it took down beneath it.",
            "enabled": "Turning it off resolves the alerts that it has in an Alertmanager.",
        }

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name in ("send_resolved", "fold_effects") and not self.instance.pk:
            return True
        if not isinstance(field, _Limit):
            return super().get_initial_for_field(field, field_name)
        choices, chosen = _kind_choices(self.instance) if field_name == "kinds" else _sources(self.instance, field_name)
        field.choices = choices
        return chosen

    def values(self) -> dict[str, Any]:
        """For `add_channel` and `edit_channel`."""
        values = dict(self.cleaned_data)
        for link, model in (("clusters", Cluster), ("clouds", Cloud)):
            if (chosen := values.pop(link)) != [_REMOVED]:
                # One that has been removed meanwhile is refused, and does not just drop out.
                values[link] = list(model._base_manager.filter(pk__in=set(chosen) - {_REMOVED}))
        # A script that posts the first release's form leaves the rest as they are.
        unknown = [name for name in _ADDED_SINCE_RELEASE_1 if STAMP not in self.data and name not in self.data]
        return {name: value for name, value in values.items() if name not in unknown}


def _sources(channel: Channel, link: str) -> tuple[list[tuple[str, str]], list[str]]:
    """The choices of clusters or clouds, and those that the channel has."""
    model = Cluster if link == "clusters" else Cloud
    choices = [(str(pk), name) for pk, name in model.objects.order_by("name").values_list("pk", "name")]
    chosen = [str(source.pk) for source in getattr(channel, link).all()] if channel.pk else []
    if channel.pk and not chosen and (removed := getattr(channel, f"shown_{link}")):
        return [*choices, (_REMOVED, ", ".join(removed))], [_REMOVED]
    return choices, chosen


def _kind_choices(channel: Channel) -> tuple[list[tuple[str, str]], list[str]]:
    chosen = {kind: title for kind, title in known_kinds().items() if kind in channel.kinds}
    return sorted((chosen | known_kinds(words_of_all_clusters())).items(), key=lambda choice: choice[1]), list(
        channel.kinds
    )


@requires(Role.ADMIN)
@require_safe
def channel_list(request: HttpRequest) -> HttpResponseBase:
    return list_page(request, CHANNELS, "notifications/list.html")


@requires(Role.ADMIN)
@require_safe
def channel_detail(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    titles = known_kinds() | known_kinds(switcher_of(request).words)
    context = {
        "channel": channel,
        "kinds": sorted(titles.get(kind, kind) for kind in channel.kinds),
        "deliveries": channel.deliveries.order_by("-pk"),
        "firing": channel.alerts.filter(ended_at=None).exclude(sent_at=None).count() if channel.is_alertmanager else 0,
    }
    return render(request, "notifications/detail.html", context)


@requires(Role.ADMIN)
@form_methods
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    channel = None if pk is None else get_object_or_404(Channel, pk=pk)
    title, back = (f"Edit {channel}", channel.get_absolute_url()) if channel else ("Add a channel", reverse("channels"))
    if data := request.POST.copy():
        keep_secrets(request, data, ["url"], alternatives=True)
    form = ChannelForm(data if request.method == "POST" else None, instance=channel)
    if form.is_valid():
        with refusals_on(form):
            values = form.values() | {"console_url": url_to_keep(request)}
            if channel:
                channels.edit_channel(channel, values, actor_of(request))
            else:
                channel = channels.add_channel(values, actor_of(request))
            messages.success(request, f"Saved {channel}. Send a test to see that it works.")
            return redirect(channel)
    return render(request, "notifications/form.html", {"form": form, "title": title, "back": back})


@requires(Role.ADMIN)
@require_POST
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    if channels.send_test(channel, actor_of(request), url_to_keep(request)).error:
        return redirect(channel)  # its page says why
    messages.success(request, f"{channel} took the test message.")
    return go_back(request, channel.get_absolute_url())


@requires(Role.ADMIN)
@form_methods
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    if request.method != "POST":
        return render(request, "notifications/remove.html", {"channel": channel})
    channels.remove_channel(channel, actor_of(request))
    messages.success(request, f"Removed {channel}.")
    return redirect("channels")


urlpatterns = [
    path("notifications/", channel_list, name="channels"),
    path("notifications/-/add/", edit, name="channel-add"),
    path("notifications/<int:pk>/", channel_detail, name="channel"),
    path("notifications/<int:pk>/edit/", edit, name="channel-edit"),
    path("notifications/<int:pk>/test/", send_test, name="channel-test"),
    path("notifications/<int:pk>/remove/", remove, name="channel-remove"),
]
