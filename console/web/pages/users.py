"""Users, as admins manage them."""

import re

from django import forms
from django.contrib import auth, messages
from django.db.models import Max, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from console.accounts import users
from console.history import namesakes
from console.kinds.users import USERS
from console.models.grants import StoredGrant
from console.models.history import ACCESS_ACTIONS, AuditEntry
from console.models.users import Role, User
from console.web.access import actor_of, requires
from console.web.account_forms import NewPasswordForm, NewUserForm
from console.web.asking import ask_first
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import YES_NO, Control, list_page
from console.web.reviewing import ReviewedForm

SHOWN_ACTIONS = 10


class _RoleForm(ReviewedForm, forms.Form):
    role = forms.ChoiceField(choices=[(role, role) for role in Role.values])


@requires(Role.ADMIN)
@require_safe
def user_list(request: HttpRequest) -> HttpResponseBase:
    controls = [Control("role", "Role", Role.values), Control("active", "Enabled", YES_NO)]
    return list_page(request, USERS, "users/list.html", controls)


@requires(Role.ADMIN)
@require_safe
def user_detail(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    context = {
        "person": person,
        "roles": Role.values,
        "tokens": person.tokens.select_related("cluster").order_by("-pk"),
        "changes": _changes_to(person).exclude(action__in=ACCESS_ACTIONS).order_by("-pk")[:SHOWN_ACTIONS],
    }
    return render(request, "users/detail.html", context)


def _changes_to(person: User) -> QuerySet[AuditEntry]:
    """The entries about the user and their own grants. An ended grant is known only by its name."""
    removals = AuditEntry.objects.filter(kind=User.KIND, action=namesakes.REMOVAL, name=person.username)
    grants = Q(kind=StoredGrant.KIND, name__regex=rf"^\w+ on the \w+ \S+ for {re.escape(person.username)}$")
    grants &= Q(pk__gt=removals.aggregate(last=Max("pk"))["last"] or 0)
    return AuditEntry.objects.filter(Q(kind=User.KIND, object_id=person.pk) | grants)


@requires(Role.ADMIN)
@require_safe
def _user_by_name(request: HttpRequest, name: str) -> HttpResponse:
    return redirect(users.user_named(name))


@requires(Role.ADMIN)
@form_methods
def add(request: HttpRequest) -> HttpResponse:
    form = NewUserForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            asked = form.cleaned_data
            person = users.add_user(asked["name"], asked["role"], asked["password"] or None, actor_of(request))
            messages.success(request, f"Added {person}.")
            return redirect(person)
    return render(request, "plain_form.html", {"form": form, "title": "Add a user", "back": reverse("users")})


@requires(Role.ADMIN)
@form_methods
def set_password(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    form = NewPasswordForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            users.set_password(person, form.cleaned_data["password"], actor_of(request))
            if person == request.user:
                auth.update_session_auth_hash(request, person)
            messages.success(request, f"Set the password of {person}, and ended their other sessions.")
            return redirect(person)
    context = {"form": form, "title": f"Set the password of {person}", "back": person.get_absolute_url()}
    return render(request, "plain_form.html", context)


@requires(Role.ADMIN)
@require_POST
def change(request: HttpRequest, pk: int, active: bool | None = None) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    form = _RoleForm(request.POST, initial={"role": person.role}, row=person)
    if page := ask_first(request, form, f"The role of {person}", "Change role", person.get_absolute_url()):
        return page
    users.change_user(person, actor_of(request), role=request.POST.get("role"), active=active)
    state = "enabled" if person.is_active else "disabled"
    messages.success(request, f"{person} has the role {person.role}, and is {state}.")
    return redirect("overview" if person == request.user and not person.is_admin else person)


@requires(Role.ADMIN)
@form_methods
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    if request.method != "POST":
        return render(request, "users/remove.html", {"person": person, "tokens": person.tokens.filter(revoked_at=None)})
    users.remove_user(person, actor_of(request))
    messages.success(request, f"Removed {person}.")
    return redirect("users")


urlpatterns = [
    path("users/", user_list, name="users"),
    path("users/-/add/", add, name="user-add"),
    path("users/<int:pk>/", user_detail, name="user"),
    path("users/<str:name>/", _user_by_name),
    path("users/<int:pk>/role/", change, name="user-role"),
    path("users/<int:pk>/disable/", change, {"active": False}, name="user-disable"),
    path("users/<int:pk>/enable/", change, {"active": True}, name="user-enable"),
    path("users/<int:pk>/password/", set_password, name="user-password"),
    path("users/<int:pk>/remove/", remove, name="user-remove"),
]
