"""Starting a rollout, steering it, and reading how each of its nodes stands."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from console.api.losses import accept_downtime_field
from console.api.registry import Call, action, creates, document, previews
from console.effects.base import Effect
from console.effects.rollouts import of_rollout
from console.errors import Refused
from console.kinds.rollouts import ROLLOUTS
from console.models.apps import App
from console.models.nodes import Node
from console.models.rollouts import Rollout, RolloutNode
from console.models.users import Role
from console.needs import require_right
from console.operations import lifecycle
from console.rollouts import actions, picture, selection
from console.rollouts.hooks import say_done
from console.rollouts.members import left_out
from console.rollouts.preview import Preview, data_in_the_way, preview
from console.scaling.naming import find_apps

_ONE_NODE = "One of the rollout's nodes, named as on the command line."


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}]})
class _NameOrId(serializers.CharField):
    def run_validation(self, data: Any = None) -> Any:
        return data if type(data) is int and 0 < data < 2**63 else super().run_validation(data)


class _Values(serializers.ListField):
    """A filter's value, or several that are alternatives."""

    child = serializers.CharField(max_length=1000)

    def to_internal_value(self, data: Any) -> list[Any]:
        values = data if isinstance(data, list) else [data]
        return super().to_internal_value([str(each).lower() if isinstance(each, bool) else each for each in values])


class RolloutReason(serializers.Serializer[Any]):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=lifecycle.MAX_TEXT, help_text="Kept in the audit log."
    )


class RolloutConsent(RolloutReason):
    accept_downtime = accept_downtime_field()
    accept_data_loss = serializers.BooleanField(
        default=False,
        help_text="The apps whose pods on its nodes now have an emptyDir, or no controller, may lose them.",
    )


class RolloutRequest(RolloutConsent):
    action = serializers.ChoiceField(Rollout.Action.values)
    nodes = serializers.ListField(
        child=_NameOrId(max_length=255),
        required=False,
        min_length=1,
        max_length=actions.MAX_NODES,
        help_text="Their ids as numbers, or their names. Give this or `filter`.",
    )
    filter = serializers.DictField(child=_Values(), required=False, help_text="The filters of the list of nodes.")
    cluster = serializers.CharField(
        default="", max_length=255, help_text="The cluster, if the nodes' names exist in several."
    )
    at_once = serializers.IntegerField(
        default=1, min_value=1, max_value=actions.MAX_AT_ONCE, help_text="The most nodes at a time."
    )


class RolloutPlan(serializers.Serializer[Any]):
    effect = serializers.CharField()
    cluster = serializers.CharField()
    nodes = serializers.ListField(
        child=serializers.IntegerField(), help_text="Those that can take part, in order. Start with these ids."
    )
    zones = serializers.ListField(child=serializers.DictField(), help_text="zone, nodes (names), at_once, limited_by")
    obstacles = serializers.ListField(child=serializers.DictField(), help_text="id, name, obstacle")
    apps = serializers.ListField(
        child=serializers.DictField(),
        help_text="Those that cannot spare some node: id, name, before, after, minimum, needs_consent, accepted, "
        "and without_room if that many replacements would fit nowhere",
    )
    out_of_service = serializers.ListField(child=serializers.CharField(), help_text="These nodes will stay so.")
    local_data = serializers.ListField(child=serializers.CharField())
    needs_data_consent = serializers.ListField(
        child=serializers.DictField(), help_text="app, warning. It stops at their nodes without accept_data_loss."
    )
    refusal = serializers.CharField(allow_null=True, help_text="Why it cannot start now: no hook, or a stale source.")


class RolloutSkip(RolloutReason):
    node = serializers.CharField(max_length=255, help_text=_ONE_NODE)


class RolloutDone(serializers.Serializer[Any]):
    node = serializers.CharField(max_length=255, help_text=_ONE_NODE)
    note = serializers.CharField(default="", allow_blank=True, max_length=lifecycle.MAX_TEXT)


class MemberFilter(serializers.Serializer[Any]):
    state = serializers.ChoiceField(RolloutNode.State.values, required=False)


class RolloutMembers(serializers.Serializer[Any]):
    results = serializers.ListField(
        child=serializers.DictField(),
        help_text="name, node (its id), zone, state, latest, operation, left_out, started_at, finished_at",
    )
    seconds_left = serializers.IntegerField(allow_null=True, help_text="At the pace so far, or null.")


def _chosen(call: Call) -> tuple[list[Node], list[App]]:
    data = call.data
    if ("nodes" in data) == ("filter" in data):
        raise Refused("Give either `nodes` or `filter`.")
    if "filter" in data:
        nodes = selection.by_filter(data["filter"], data["cluster"])
    else:
        nodes = selection.by_id([each for each in data["nodes"] if isinstance(each, int)], data["cluster"])
        nodes += selection.by_name([each for each in data["nodes"] if isinstance(each, str)], data["cluster"])
    return list(dict.fromkeys(nodes)), find_apps(data.get("accept_downtime", []), [selection.cluster_of(nodes)])


def _preview(call: Call) -> Preview:
    nodes, accepted = _chosen(call)
    require_right(call.actor, f"{call.data['action']}_rollout", *nodes)
    return preview(call.data["action"], nodes, accepted)


@creates(ROLLOUTS, Role.OPERATOR, RolloutRequest, status=202)
def start(call: Call) -> Rollout:
    """Start a rollout. If any node cannot take part, none is begun: the preview lists those that can."""
    nodes, accepted = _chosen(call)
    options = {name: call.data[name] for name in ("at_once", "reason")}
    if call.data["accept_data_loss"]:
        options["may_lose_data"] = [each.app for each in _preview(call).losing_data]
    return actions.start(call.actor, call.data["action"], nodes, accepted=accepted, **options)


@previews(start, checks_rights=True)
def preview_start(call: Call) -> list[Effect]:
    return of_rollout(_preview(call), call.data["at_once"], call.data["accept_data_loss"])


@action(ROLLOUTS, "preview", Role.OPERATOR, RolloutRequest, returns=RolloutPlan, on_row=False)
def plan(call: Call) -> dict[str, Any]:
    """What a rollout would meet, as of the last sync. It changes nothing."""
    found = _preview(call)
    return {
        "effect": found.effect,
        "cluster": found.cluster.name,
        "nodes": [node.pk for node in found.nodes],
        "zones": [
            {
                "zone": zone.name or None,
                "nodes": [node.name for node in zone.nodes],
                "at_once": min(zone.at_once, call.data["at_once"]),
                "limited_by": [app.name for app in zone.limited_by if zone.at_once < call.data["at_once"]],
            }
            for zone in found.zones
        ],
        "obstacles": [{"id": node.pk, "name": node.name, "obstacle": why} for node, why in found.obstacles],
        "apps": [
            {
                "id": loss.app.pk,
                "name": loss.app.name,
                "before": loss.before,
                "after": loss.after,
                "minimum": loss.app.minimum,
                "needs_consent": loss.is_lasting,
                "accepted": loss.accepted,
                **({"without_room": loss.homeless} if loss.homeless else {}),
            }
            for loss in (*found.needs_consent, *found.short_now)
        ],
        "out_of_service": [node.name for node in found.out_of_service],
        "local_data": [each.warning for each in found.local_data],
        "needs_data_consent": [{"app": each.app, "warning": each.warning} for each in found.losing_data],
        "refusal": found.refusal or None,
    }


@action(ROLLOUTS, "pause", Role.OPERATOR, RolloutReason)
def pause(call: Call) -> None:
    """Begin no more nodes. Those in progress are brought back into service."""
    actions.pause(call.actor, call.row, call.data["reason"])


@action(ROLLOUTS, "resume", Role.OPERATOR, RolloutConsent)
def resume(call: Call) -> None:
    """Go on, trying failed nodes again. It also accepts more downtime for a rollout that is running."""
    accepted = find_apps(call.data.get("accept_downtime", []), [call.row.cluster])
    losing = [each.app for each in data_in_the_way(call.row)] if call.data["accept_data_loss"] else []
    actions.resume(call.actor, call.row, accepted, call.data["reason"], losing)


@action(ROLLOUTS, "cancel", Role.OPERATOR, RolloutReason)
def cancel(call: Call) -> None:
    """Begin no more, and end once the nodes in progress are back in service. The result names any that is not."""
    actions.cancel(call.actor, call.row, reason=call.data["reason"])


@action(ROLLOUTS, "skip", Role.OPERATOR, RolloutSkip)
def skip(call: Call) -> None:
    """Go on without a node that waits, has failed or needs attention. It stays as it is, drained or not."""
    actions.skip(call.actor, selection.find_member(call.row, call.data["node"]), reason=call.data["reason"])


@action(ROLLOUTS, "done", Role.OPERATOR, RolloutDone)
def done(call: Call) -> None:
    """Say that the hook's work on one node is done."""
    say_done(call.actor, selection.latest_try(selection.find_member(call.row, call.data["node"])), call.data["note"])


@document(ROLLOUTS, "members", Role.VIEWER, RolloutMembers, MemberFilter)
def members(call: Call) -> dict[str, Any]:
    """Every node of the rollout, in the order of their turns."""
    out = {member.pk for member in left_out(call.row)}
    left = None if call.row.finished else picture.seconds_left(picture.tiles(call.row))
    return {
        "results": [
            {
                "name": member.name,
                "node": member.node_id,
                "zone": member.zone or None,
                "state": member.state,
                "latest": picture.latest(member) or None,
                "operation": member.operation_id,
                "left_out": member.pk in out,
                "started_at": member.started_at,
                "finished_at": member.finished_at,
            }
            for member in picture.members(call.row).filter(**call.data)
        ],
        "seconds_left": left and round(left),
    }
