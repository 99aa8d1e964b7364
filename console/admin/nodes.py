from urllib.parse import urlencode

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from console.admin.base import ReadOnlyAdmin, admin_actor, for_each
from console.maintenance import node_actions
from console.models.nodes import Node, NodeTimers
from console.models.operations import Operation
from console.web.pages.rollout_start import preview_url

# They must fit in an address.
_MAX_SELECTED = 200


def _to_preview(request: HttpRequest, action: str, nodes: QuerySet[Node]) -> HttpResponse | None:
    """Go to the console's own preview, so that the admin has the same warnings and asks for the same consent."""
    pks = list(nodes.values_list("pk", flat=True)[: _MAX_SELECTED + 1])
    if len(pks) > _MAX_SELECTED:
        messages.error(request, f"Choose at most {_MAX_SELECTED} nodes at a time, or start a rollout.")
        return None
    return redirect(f"{reverse('maintenance')}?{urlencode({'action': action, 'node': pks}, doseq=True)}")


@admin.register(Node)
class NodeAdmin(ReadOnlyAdmin):
    list_display = ["name", "cluster", "address", "ready", "agent_state", "server", "match", "gone_at"]
    list_filter = ["cluster", "ready", "match", "has_kubelet", ("gone_at", admin.EmptyFieldListFilter)]
    list_select_related = ["cluster", "server"]
    search_fields = ["name", "address", "server__name", "server__server_id"]
    actions = ["deactivate", "drain", "evacuate", "reactivate", "recover", "roll_out", "pin", "unpin"]

    @admin.action(description="Deactivate or cordon")
    def deactivate(self, request: HttpRequest, nodes: QuerySet[Node]) -> HttpResponse | None:
        return _to_preview(request, Operation.Kind.DEACTIVATE, nodes)

    @admin.action(description="Drain")
    def drain(self, request: HttpRequest, nodes: QuerySet[Node]) -> HttpResponse | None:
        return _to_preview(request, Operation.Kind.DRAIN, nodes)

    @admin.action(description="Evacuate")
    def evacuate(self, request: HttpRequest, nodes: QuerySet[Node]) -> HttpResponse | None:
        return _to_preview(request, Operation.Kind.EVACUATE, nodes)

    @admin.action(description="Reactivate or uncordon")
    def reactivate(self, request: HttpRequest, nodes: QuerySet[Node]) -> HttpResponse | None:
        return _to_preview(request, Operation.Kind.REACTIVATE, nodes)

    @admin.action(description="Recover")
    def recover(self, request: HttpRequest, nodes: QuerySet[Node]) -> HttpResponse | None:
        if len(pks := list(nodes.values_list("pk", flat=True)[:2])) != 1:
            messages.error(request, "Recover one node at a time, so that each plan is read.")
            return None
        return redirect("node-recover", pks[0])

    @admin.action(description="Start a rollout")
    def roll_out(self, request: HttpRequest, nodes: QuerySet[Node]) -> HttpResponse:
        return redirect(preview_url(request, nodes.values_list("pk", flat=True)))

    @admin.action(description="Pin to the present server")
    def pin(self, request: HttpRequest, nodes: QuerySet[Node]) -> None:
        def act(node: Node) -> str:
            node_actions.pin_match(node, node.server, admin_actor(request))
            return f"{node} is pinned to {node.server or 'no server'}."

        for_each(request, nodes, act)

    @admin.action(description="Unpin")
    def unpin(self, request: HttpRequest, nodes: QuerySet[Node]) -> None:
        def act(node: Node) -> str:
            node_actions.unpin_match(node, admin_actor(request))
            return f"{node} is matched automatically."

        for_each(request, nodes, act)


@admin.register(NodeTimers)
class NodeTimersAdmin(ReadOnlyAdmin):
    list_display = ["cluster", "monitored_at", "listening_since", "in_touch_since"]
    list_filter = [("in_touch_since", admin.EmptyFieldListFilter)]
    list_select_related = ["cluster"]
    search_fields = ["cluster__name"]
