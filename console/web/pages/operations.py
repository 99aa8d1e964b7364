"""Operations and their progress."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from console.kinds.operations import OPERATIONS
from console.models.operations import Operation
from console.models.users import Role
from console.operations import lifecycle
from console.operations.registry import all_procedures
from console.web.access import actor_of, requires
from console.web.lists import Control, list_page
from console.web.navigation import go_back
from console.web.switcher import switcher_of
from providers.text import clean

CONTROLS = [
    Control("state", "State", [(value, str(label).lower()) for value, label in Operation.State.choices]),
]


@require_safe
def operation_list(request: HttpRequest) -> HttpResponseBase:
    words, procedures = switcher_of(request).words, sorted(all_procedures().items())
    kinds = Control("kind", "Kind", [(kind, words.tell(procedure.label.lower())) for kind, procedure in procedures])
    context = {}
    if batch := clean(request.GET.get("batch", "")):
        members = list(Operation.objects.filter(batch=batch).defer("params"))
        context = {
            "batch": members,
            "finished": sum(member.finished for member in members),
            "cancellable": [member for member in members if member.cancellable and not member.acted_at],
        }
    return list_page(request, OPERATIONS, "operations/list.html", [*CONTROLS, kinds], context)


@require_safe
def operation_detail(request: HttpRequest, pk: int) -> HttpResponse:
    operation = get_object_or_404(OPERATIONS.rows().select_related("parent"), pk=pk)
    context = {"object": operation, "moves": list(operation.children.order_by("pk"))}
    return render(request, [f"operations/kinds/{operation.kind}.html", "operations/detail.html"], context)


@requires(Role.OPERATOR)
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    operation = get_object_or_404(Operation, pk=pk)
    lifecycle.cancel(actor_of(request), operation)
    return redirect(operation)


@requires(Role.OPERATOR)
@require_POST
def resolve(request: HttpRequest, pk: int) -> HttpResponse:
    operation = get_object_or_404(Operation, pk=pk)
    lifecycle.resolve(actor_of(request), operation, request.POST.get("note", ""))
    return redirect(operation)


@requires(Role.OPERATOR)
@require_POST
def cancel_batch(request: HttpRequest) -> HttpResponse:
    count = lifecycle.cancel_batch(actor_of(request), clean(request.POST.get("batch", "")))
    messages.success(request, f"Cancelled {count} that had not begun.")
    return go_back(request, reverse("operations"))


urlpatterns = [
    path("operations/", operation_list, name="operations"),
    path("operations/-/cancel-batch/", cancel_batch, name="operations-cancel-batch"),
    path("operations/<int:pk>/", operation_detail, name="operation"),
    path("operations/<int:pk>/cancel/", cancel, name="operation-cancel"),
    path("operations/<int:pk>/resolve/", resolve, name="operation-resolve"),
]
