"""Custom resource types and their objects."""

import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from console.db.json_text import parse_json
from console.effects.base import Effect
from console.errors import Refused
from console.kinds.resources import RESOURCE_TYPES, RESOURCES
from console.models.resources import Resource, ResourceType
from console.models.users import Role
from console.records import objects, types
from console.rights import require
from console.web.access import actor_of, requires, requires_right
from console.web.forms import form_methods, posted, refusals_on
from console.web.lists import Control, list_page
from console.web.reviewing import ReviewedForm
from console.web.stamps import digest
from console.words import counted

SHOWN_OBJECTS = 50
SHOWN_CHARACTERS = 2000


class JsonText(forms.CharField):
    widget = forms.Textarea({"rows": 14, "class": "mono", "spellcheck": "false"})

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return parse_json(text, "This", exact=True) if text else None
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None


class TypeForm(ReviewedForm, forms.Form):
    description = forms.CharField(max_length=1000, required=False)
    schema = JsonText(required=False, help_text="Optional: a JSON Schema that each record's spec must fit.")


class NewTypeForm(TypeForm):
    field_order = ["name"]
    name = forms.CharField(
        help_text="A kind followed by a domain of yours. For example, rack.ops.example.com defines the kind Rack."
    )


class SpecForm(ReviewedForm, forms.Form):
    spec = JsonText(help_text="A JSON object.")


class NewResourceForm(SpecForm):
    field_order = ["name"]
    name = forms.CharField()


class ChangeForm(SpecForm):
    version = forms.IntegerField(widget=forms.HiddenInput)


class RemovalForm(ReviewedForm, forms.Form):
    row: ResourceType
    counted: int | None = None

    confirmation = forms.CharField(label="Type its name to confirm")

    def effects(self) -> list[Effect]:
        records = dict(self.row.resources.order_by("name").values_list("name", "version"))
        self.counted = len(records)
        summary = f"This deletes the type and its {counted(len(records), 'record')}, for good."
        return [Effect("other", digest(str(records)), summary, list(records))]


class DeletionForm(ReviewedForm, forms.Form):
    row: Resource

    version = forms.IntegerField(widget=forms.HiddenInput)

    def effects(self) -> list[Effect]:
        spec = [self.row.spec_text[:SHOWN_CHARACTERS]]
        return [Effect("other", str(self.row.version), "This deletes the record for good. It holds:", spec)]


def _pretty(value: Any) -> str:
    return "" if value is None else json.dumps(value, indent=2, ensure_ascii=False)


def _form_page(request: HttpRequest, form: ReviewedForm, save: Callable[..., Any], **context: Any) -> HttpResponse:
    """Show a form or, on a valid submission, save it and redirect.

    `save` takes the fields, and returns where to go next. A refusal keeps what was typed.
    """
    if not form.is_bound:
        form.show_effects()
    if form.is_valid():
        with refusals_on(form):
            return redirect(save(actor=actor_of(request), **form.cleaned_data))
    return render(request, "resources/form.html", {"form": form, **context}, status=400 if form.errors else 200)


@require_safe
def type_list(request: HttpRequest) -> HttpResponseBase:
    return list_page(request, RESOURCE_TYPES, "resources/types.html")


@require_safe
def type_detail(request: HttpRequest, name: str) -> HttpResponse:
    type_ = get_object_or_404(ResourceType, name=name)
    shown, count = type_.resources.order_by("name")[:SHOWN_OBJECTS], type_.resources.count()
    context = {"object": type_, "schema": _pretty(type_.schema), "resources": list(shown), "count": count}
    return render(request, "resources/type.html", context)


@requires(Role.ADMIN)
@form_methods
def type_add(request: HttpRequest) -> HttpResponse:
    return _form_page(request, NewTypeForm(posted(request)), types.add_type, title="Add a record type")


@requires(Role.ADMIN)
@form_methods
def type_edit(request: HttpRequest, name: str) -> HttpResponse:
    type_ = get_object_or_404(ResourceType, name=name)

    def save(**values: Any) -> ResourceType:
        types.edit_type(type_, **values)
        return type_

    initial = {"description": type_.description, "schema": _pretty(type_.schema)}
    return _form_page(
        request, TypeForm(posted(request), initial=initial, row=type_), save, title=f"Edit {type_}", type=type_
    )


@requires(Role.ADMIN)
@form_methods
def type_remove(request: HttpRequest, name: str) -> HttpResponse:
    type_ = get_object_or_404(ResourceType, name=name)

    form = RemovalForm(posted(request), row=type_)

    def remove(**values: Any) -> str:
        types.remove_type(type_, count=form.counted, **values)
        messages.success(request, f"{type_} and its records were removed.")
        return reverse("resource-types")

    return _form_page(request, form, remove, title=f"Remove {type_}", type=type_, deletes=True)


@require_safe
def resource_list(request: HttpRequest) -> HttpResponseBase:
    names = ResourceType.objects.order_by("name").values_list("name", flat=True)
    return list_page(request, RESOURCES, "resources/list.html", [Control("type", "Type", list(names))])


@require_safe
def resource_detail(request: HttpRequest, pk: int) -> HttpResponse:
    resource: Resource = get_object_or_404(RESOURCES.rows(), pk=pk)
    return render(request, "resources/detail.html", {"object": resource, "spec": _pretty(resource.spec)})


@requires(Role.OPERATOR)
@form_methods
def resource_add(request: HttpRequest, name: str) -> HttpResponse:
    type_ = get_object_or_404(ResourceType, name=name)
    require(actor_of(request), Role.OPERATOR, type_)

    def add(**values: Any) -> Resource:
        return objects.add_resource(type_, **values)

    return _form_page(
        request, NewResourceForm(posted(request), initial={"spec": "{}"}), add, title=f"New {type_.kind}", type=type_
    )


@requires_right("change", Resource)
@form_methods
def resource_edit(request: HttpRequest, pk: int) -> HttpResponse:
    resource: Resource = get_object_or_404(RESOURCES.rows(), pk=pk)

    def save(**values: Any) -> Resource:
        objects.change_resource(resource, **values)
        return resource

    initial = {"spec": _pretty(resource.spec), "version": resource.version}
    return _form_page(
        request,
        ChangeForm(posted(request), initial=initial, row=resource),
        save,
        title=f"Edit {resource}",
        type=resource.type,
    )


@requires_right("change", Resource)
@form_methods
def resource_delete(request: HttpRequest, pk: int) -> HttpResponse:
    resource: Resource = get_object_or_404(RESOURCES.rows(), pk=pk)

    def delete(**values: Any) -> ResourceType:
        objects.delete_resource(resource, **values)
        messages.success(request, f"{resource} was deleted.")
        return resource.type

    form = DeletionForm(posted(request), initial={"version": resource.version}, row=resource)
    return _form_page(request, form, delete, title=f"Delete {resource}", type=resource.type, deletes=True)


urlpatterns = [
    path("resource-types/", type_list, name="resource-types"),
    path("resource-types/-/add/", type_add, name="resource-type-add"),
    path("resource-types/<str:name>/", type_detail, name="resource-type"),
    path("resource-types/<str:name>/edit/", type_edit, name="resource-type-edit"),
    path("resource-types/<str:name>/remove/", type_remove, name="resource-type-remove"),
    path("resource-types/<str:name>/add/", resource_add, name="resource-add"),
    path("resources/", resource_list, name="resources"),
    path("resources/<int:pk>/", resource_detail, name="resource"),
    path("resources/<int:pk>/edit/", resource_edit, name="resource-edit"),
    path("resources/<int:pk>/delete/", resource_delete, name="resource-delete"),
]
