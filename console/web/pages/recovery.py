"""The preview from which a dead node's recovery starts, and a person's word that its host is off."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from console.db.once import reading_once
from console.errors import Refused
from console.models.clouds import Server, Volume
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.users import Role
from console.operations import lifecycle
from console.recovery import actions
from console.recovery.held_volumes import HeldVolume
from console.recovery.plan import Plan, plan
from console.schedulers.recovery_orders import orders_of
from console.volumes import naming
from console.web.access import actor_of, requires, requires_right
from console.web.forms import form_methods, posted, refusals_on, status_of
from console.web.operation_forms import OperationForm

_MOST_SUGGESTIONS = 200


class RecoveryForm(OperationForm):
    snapshot = forms.BooleanField(
        label="Snapshot each volume before it leaves",
        required=False,
        help_text="It keeps the disk as the crash left it. The apps stay down until the snapshots are made.",
    )
    accept_data_loss = forms.BooleanField(required=False)

    def word_for(self, found: Plan) -> None:
        consent = self.fields["accept_data_loss"]
        consent.label, consent.help_text = found.wording.consent, found.wording.consent_help


@requires_right("recover", Node)
@form_methods
def recover_page(request: HttpRequest, pk: int) -> HttpResponse:
    node, form = get_object_or_404(Node, pk=pk), RecoveryForm(posted(request))
    replayed = next(iter(lifecycle.replayed(actor_of(request), request.POST.get("key", ""))), None)
    if (earlier := replayed or actions.under_way(node)) and earlier.kind == Operation.Kind.RECOVER:
        asked = f"{earlier.requested_by} has asked for this already"
        if form.is_bound and not _asks_the_same(request, earlier):
            messages.warning(request, f"{asked}, with other choices. Yours were not applied.")
        elif not replayed:
            messages.info(request, f"{asked}, so it was not started again.")
        return redirect(earlier)
    with reading_once():
        found = plan(node)
    form.word_for(found)
    if form.is_valid():
        with refusals_on(form):
            return redirect(_start(request, form, found))
    others = Node.objects.filter(cluster=node.cluster_id, ready=Node.Ready.TRUE, gone_at=None).exclude(server=None)
    suggested = _MOST_SUGGESTIONS if any(held.may_be_sent for held in found.volumes) else 0
    context = {
        "form": form,
        "plan": found,
        "targets": [(held, _typed(request, held)) for held in found.volumes],
        "candidates": others.order_by("name").values_list("name", flat=True)[:suggested],
        "earlier": actions.latest(found.node),
    }
    return render(request, "recovery/preview.html", context, status=status_of(form))


def _asks_the_same(request: HttpRequest, earlier: Operation) -> bool:
    """The volumes may have left by now, so the fields are held against its orders, and not against a new plan."""
    orders, sent = orders_of(earlier), request.POST
    if (orders.snapshot, orders.accept_data_loss) != ("snapshot" in sent, "accept_data_loss" in sent):
        return False
    for order in orders.volumes:
        typed, volume = sent.get(f"target-{order.pk}", order.target).strip(), Volume.objects.filter(pk=order.pk).first()
        try:
            if volume and typed != order.target and naming.find_target(typed, volume).pk != order.target_pk:
                return False
        except Refused:
            return False
    return True


def _typed(request: HttpRequest, held: HeldVolume) -> str:
    """What the person put in a volume's field. If they left it alone, that is what is proposed now."""
    typed = request.POST.get(f"target-{held.volume.pk}", "").strip()
    return held.target_name if typed == request.POST.get(f"proposed-{held.volume.pk}", "") else typed


def _start(request: HttpRequest, form: RecoveryForm, found: Plan) -> Operation:
    moves: dict[Volume, Server | None] = {
        held.volume: naming.find_target(typed, held.volume) if typed else None
        for held in found.volumes
        if held.may_be_sent and (typed := _typed(request, held)) != held.target_name
    }
    return actions.start(
        actor_of(request),
        found.node,
        snapshot=form.cleaned_data["snapshot"],
        accept_data_loss=form.cleaned_data["accept_data_loss"],
        moves=moves,
        shown=request.POST.get("shown", ""),
        **form.common(),
    )


@requires(Role.OPERATOR)
@require_POST
def attest(request: HttpRequest, pk: int) -> HttpResponse:
    operation = get_object_or_404(Operation, pk=pk)
    actions.attest(actor_of(request), operation, request.POST.get("note", ""))
    return redirect(operation)


urlpatterns = [
    path("nodes/<int:pk>/recover/", recover_page, name="node-recover"),
    path("operations/<int:pk>/attest/", attest, name="operation-attest"),
]
