"""Signing in, by password or by OIDC, and out."""

import logging
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth import views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from console.accounts import single_sign_on, throttle
from console.config.site import site_url
from console.errors import Refused
from console.history import audit_access
from console.models.users import User
from console.rights import Via
from providers import oidc
from providers.errors import ConfigError, ProviderError
from providers.text import clean

log = logging.getLogger(__name__)

# Groups are read only at sign-in, so this bounds how long a role outlasts a change at the provider.
OIDC_SESSION = timedelta(hours=12)
# Each open tab may have begun a sign-in of its own.
OPEN_ATTEMPTS = 5
# Anybody can begin a sign-in, and each leaves a row until then.
_ATTEMPT_LASTS = timedelta(minutes=30)
_LONGEST_NAME = 150


class SignInForm(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "That name and password do not match."}
    retry_after = 0
    via: Via = "page"

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if len(name) > _LONGEST_NAME:
            raise ValidationError(f"A name has at most {_LONGEST_NAME} characters.")
        return name

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request
        name, address = self.cleaned_data["username"], self.request.META.get("REMOTE_ADDR", "")
        try:
            throttle.begin_attempt(name, address)
            cleaned = super().clean()
        except throttle.Throttled as refusal:
            self.retry_after = refusal.seconds
            self._audit_failure(name, "Too many attempts.")
            raise ValidationError(str(refusal)) from None
        except ValidationError:
            log.warning("A sign-in from %s failed.", address)
            self._audit_failure(name, "Wrong password.")
            raise
        throttle.forgive(name, address)
        return cleaned

    def _audit_failure(self, name: str, why: str) -> None:
        try:
            user = User.objects.get_by_natural_key(name)
        except User.DoesNotExist:
            audit_access.failed_sign_in(None, self.via, why if self.retry_after else "No user has the name.")
        else:
            audit_access.failed_sign_in(user, self.via, why if user.is_active else "The user is disabled.")


class _AdminSignInForm(SignInForm):
    via = "admin"


class SignInView(views.LoginView):
    form_class = SignInForm
    template_name = "sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(single_sign_on=bool(settings.OIDC_ISSUER), **context)

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        self.request.session.set_expiry(None)  # a single sign-on that was given up has left a short one
        audit_access.signed_in(form.get_user(), form.via, "With a password.")
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.retry_after:
            response.status_code, response["Retry-After"] = 429, form.retry_after
        return response


@login_not_required
def admin_sign_in(request: HttpRequest) -> HttpResponseBase:
    """Stands in for Django admin's own login, which would have neither the throttle nor single sign-on."""
    if request.user.is_authenticated and not request.user.is_admin:
        raise PermissionDenied("Django admin needs the admin role.")
    return SignInView.as_view(next_page="admin:index", form_class=_AdminSignInForm)(request)


@login_not_required
@require_GET
def oidc_begin(request: HttpRequest) -> HttpResponse:
    attempt = oidc.Attempt()
    try:
        url = oidc.authorization_url(_client(request), attempt)
    except (Refused, ConfigError, ProviderError) as error:
        return _failed(request, error)
    earlier = request.session.get("oidc", [])[1 - OPEN_ATTEMPTS :]
    request.session["oidc"] = [*earlier, {"attempt": asdict(attempt), "next": request.GET.get("next", "")[:2000]}]
    if not request.user.is_authenticated:
        request.session.set_expiry(_ATTEMPT_LASTS)
    return HttpResponseRedirect(url)


@login_not_required
@require_GET
def oidc_return(request: HttpRequest) -> HttpResponse:
    begun = {each["attempt"]["state"]: each for each in request.session.get("oidc", [])}
    claims = None
    try:
        if (ours := begun.pop(request.GET.get("state", ""), None)) is None:
            raise Refused("This sign-in was not begun in this browser, or is already used. Try again.")
        request.session["oidc"] = list(begun.values())
        if not request.GET.get("code"):
            raise Refused(f"The sign-in provider refused ({request.GET.get('error', 'no reason given')[:60]}).")
        claims = oidc.redeem(_client(request), oidc.Attempt(**ours["attempt"]), request.GET["code"])
        user = single_sign_on.user_for(claims)
    except (Refused, ConfigError, ProviderError) as error:
        known = User.objects.filter(oidc_identity=clean(f"{claims['iss']} {claims['sub']}", 1000)) if claims else None
        # Before the provider has named somebody, the error may quote whatever the address held.
        why = "Single sign-on gave no access." if claims else "Single sign-on did not finish."
        audit_access.failed_sign_in(known.first() if known else None, "page", why)
        return _failed(request, error)
    auth.login(request, user)
    audit_access.signed_in(user, "page", "By single sign-on.")
    request.session.set_expiry(OIDC_SESSION)
    safe = url_has_allowed_host_and_scheme(ours["next"], {request.get_host()}, request.is_secure())
    return HttpResponseRedirect(ours["next"] if safe else reverse("overview"))


def _client(request: HttpRequest) -> oidc.Client:
    if not settings.OIDC_ISSUER:
        raise Refused("Single sign-on is not set up here.")
    return oidc.Client(
        settings.OIDC_ISSUER,
        settings.OIDC_CLIENT_ID,
        settings.OIDC_CLIENT_SECRET,
        tuple(settings.OIDC_SCOPES),
        redirect_uri=site_url(request) + reverse("oidc-return"),
    )


def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    context = {"form": SignInForm(request), "problem": str(error), "single_sign_on": bool(settings.OIDC_ISSUER)}
    return render(request, "sign_in.html", context, status=400 if isinstance(error, Refused) else 502)


urlpatterns = [
    path("login/", SignInView.as_view(), name="login"),
    path("login/oidc/", oidc_begin, name="oidc-begin"),
    path("login/oidc/callback/", oidc_return, name="oidc-return"),
    path("admin/login/", admin_sign_in),
    path("logout/", views.LogoutView.as_view(), name="logout"),
]
