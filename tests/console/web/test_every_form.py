"""Every form, also one that is added later, acts once and cannot undo what its user never saw."""

import pytest
from django import forms
from django.contrib import admin as django_admin
from django.urls import get_resolver, resolve

from console.admin.base import ReadOnlyAdmin, ReviewedAdmin
from console.sources.clouds.forms import CloudForm
from console.sources.clusters.forms import ClusterForm, KubernetesForm
from console.web.reviewing import ReviewedForm
from tests.filling import Page
from tests.fixtures.everything import all_routes

# These are only built upon.
BASES = {CloudForm, ClusterForm, KubernetesForm, *ClusterForm.__bases__}


def descendants(cls):
    return {found for child in cls.__subclasses__() for found in (child, *descendants(child))}


def test_every_model_form_is_reviewed():
    assert get_resolver().url_patterns
    ours = {form for form in descendants(forms.BaseModelForm) if form.__module__.startswith("console.")}
    assert ours > BASES
    assert [form for form in ours - BASES if not issubclass(form, ReviewedForm)] == []


def test_django_admin_edits_only_through_reviewed_forms(admin):
    request = admin.get("/admin/").wsgi_request
    for model_admin in map(django_admin.site.get_model_admin, django_admin.site._registry):
        assert not any([model_admin.list_editable, model_admin.inlines, model_admin.has_delete_permission(request)])
        if model_admin.has_change_permission(request):
            assert isinstance(model_admin, ReviewedAdmin)
            assert issubclass(model_admin.form, ReviewedForm)
        else:
            assert isinstance(model_admin, ReadOnlyAdmin)


def edits_what_is_stored(form):
    """Whether it comes filled in, for an object that exists. An operation, which has a `key`, overwrites nothing."""
    match = resolve(form.url.partition("?")[0])
    adds = match.url_name.endswith(("add", "token", "snooze", "acknowledge"))
    filled = match.url_name.endswith("edit") or any(form.values.get(name) for name in form.visible)
    return (
        filled and bool(match.kwargs or match.url_name.startswith("account")) and not adds and "key" not in form.values
    )


@pytest.mark.real
def test_every_form_on_every_page_carries_what_the_checks_need(everything, admin):
    routes = [route for route in all_routes() if not route.startswith(("api/", "login/", "registration/"))]
    stamped, unstamped = set(), set()
    for url in map(everything.url, routes):
        reply = admin.get(url)
        if reply.status_code != 200 or not reply["Content-Type"].startswith("text/html"):
            continue
        for form in Page(admin, reply, url).forms:
            assert len(form.values["csrfmiddlewaretoken"]) == 64, form.url
            if edits_what_is_stored(form):
                (stamped if "seen" in form.values else unstamped).add(form.url)
    assert unstamped == set(), "Make these a ReviewedForm, or see console.web.asking."
    assert len(stamped) >= 11
