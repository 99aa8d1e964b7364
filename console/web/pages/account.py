"""A user's own password, time zone and tokens. Admins reach other users' tokens through the same views."""

from datetime import timedelta

from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from console.accounts import tokens, users
from console.effects.tokens import effects_of_revoking
from console.models.clusters import Cluster
from console.models.grants import held_by
from console.models.tokens import Token
from console.models.users import Role, User
from console.rights import require
from console.web.access import actor_of, requires, user_of
from console.web.account_forms import OwnPasswordForm, TimeZoneForm, TokenForm
from console.web.asking import Question, ask_first
from console.web.forms import form_methods, posted, refusals_on, status_of
from console.web.reviewing import ReviewedForm


class _ZoneForm(ReviewedForm, TimeZoneForm):
    pass


@require_safe
def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    context = {
        "zone_form": TimeZoneForm(initial={"time_zone": user.time_zone}),
        "tokens": user.tokens.select_related("cluster").order_by("-pk"),
    }
    return render(request, "users/account.html", context)


@require_POST
def set_time_zone(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = _ZoneForm(request.POST, initial={"time_zone": user.time_zone}, row=user)
    if page := ask_first(request, form, "Your time zone", "Save", reverse("account")):
        return page
    users.set_time_zone(user, request.POST.get("time_zone", ""))
    messages.success(request, "Saved your time zone.")
    return redirect("account")


@form_methods
def change_password(request: HttpRequest) -> HttpResponse:
    user, form = user_of(request), OwnPasswordForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            old, new, address = form.cleaned_data["old"], form.cleaned_data["password"], request.META["REMOTE_ADDR"]
            users.change_own_password(user, old, new, address, actor_of(request))
            auth.update_session_auth_hash(request, user)
            messages.success(request, "Changed your password, and ended your other sessions.")
            return redirect("account")
    return render(
        request, "plain_form.html", {"form": form, "title": "Change your password", "back": reverse("account")}
    )


@requires(Role.ADMIN)
def admin_change_password(request: HttpRequest) -> HttpResponse:
    """Stands in for Django admin's own form, which would be neither throttled nor audited."""
    return redirect("account-password")


@form_methods
def add_own_token(request: HttpRequest) -> HttpResponse:
    return _add_token(request, user_of(request), back=reverse("account"))


@requires(Role.ADMIN)
@form_methods
def add_token_for(request: HttpRequest, pk: int) -> HttpResponse:
    owner = get_object_or_404(User, pk=pk)
    return _add_token(request, owner, back=owner.get_absolute_url())


def _add_token(request: HttpRequest, owner: User, back: str) -> HttpResponse:
    form = TokenForm(posted(request))
    granted = Cluster.objects.filter(pk__in=[cluster_id for _, cluster_id, _ in held_by(owner)]).order_by("name")
    form.offer(tokens.scopes_for(owner), None if owner.is_operator else granted)
    if form.is_valid():
        with refusals_on(form):
            asked = form.cleaned_data
            expiry = timezone.now() + timedelta(days=days) if (days := asked.pop("days")) else None
            token, secret = tokens.create_token(owner, actor_of(request), expires_at=expiry, **asked)
            return render(request, "users/new_token.html", {"token": token, "secret": secret, "back": back})
    context = {"form": form, "title": f"New token for {owner}", "back": back, "verb": "Make the token"}
    return render(request, "plain_form.html", context, status=status_of(form))


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    if token.user != request.user:
        require(actor_of(request), Role.ADMIN, refusal="Only an admin may revoke another user's token.")
    back = reverse("account") if token.user == request.user else (token.user or token).get_absolute_url()
    question = Question(request.POST, effects_of_revoking([token]), token)
    if page := ask_first(request, question, f"Revoke {token}?", "Revoke", back):
        return page
    tokens.revoke_token(token, actor_of(request))
    messages.success(request, f"Revoked the token {token}.")
    return redirect(back)


urlpatterns = [
    path("account/", account, name="account"),
    path("account/time-zone/", set_time_zone, name="account-time-zone"),
    path("account/password/", change_password, name="account-password"),
    path("admin/password_change/", admin_change_password),
    path("account/tokens/add/", add_own_token, name="account-token"),
    path("users/<int:pk>/tokens/add/", add_token_for, name="user-token"),
    path("tokens/<int:pk>/revoke/", revoke_token, name="token-revoke"),
]
