"""Maintenance of one node or a selection."""

from typing import Any

from rest_framework import serializers

from console.api.losses import accept_downtime_field, describe_loss, losses_field
from console.api.registry import Call, action
from console.errors import NotFound, Refused
from console.kinds.nodes import NODES
from console.kinds.operations import OPERATIONS
from console.maintenance import actions, protection
from console.maintenance.packing import not_checked
from console.maintenance.preview import Capacity, preview
from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.users import Role
from console.needs import require_right
from console.operations import lifecycle
from console.operations.registry import Procedure, all_procedures
from console.scaling.naming import find_apps
from console.silences.drafts import DURATION_HELP, parse_duration
from console.vocabulary import VOCABULARIES
from console.volumes import naming


class MaintenanceReason(serializers.Serializer[Any]):
    reason = serializers.CharField(
        max_length=lifecycle.MAX_TEXT, help_text="Tells others why this was done to the node."
    )


class Protection(serializers.Serializer[Any]):
    protect_apps = serializers.BooleanField(
        required=False,
        help_text="Refuse to take an app below its minimum, to strand or lose local data, or to act on stale data.",
    )
    accept_downtime = accept_downtime_field()
    accept_data_loss = serializers.BooleanField(
        required=False,
        help_text="With protect_apps: the local volumes now on the nodes may be stranded or lost. On Kubernetes, even "
        "without it: the pods now there that have no controller, or an emptyDir, may be evicted.",
    )


class ProtectedMaintenance(MaintenanceReason, Protection):
    pass


class HeldMaintenance(MaintenanceReason):
    hold_for = serializers.CharField(
        required=False, max_length=60, help_text=f"Hold the node out of service for this long. {DURATION_HELP}"
    )


class Drain(HeldMaintenance, ProtectedMaintenance):
    pass


class Evacuation(Drain):
    moves = serializers.DictField(
        child=serializers.CharField(max_length=255),
        required=False,
        help_text="Targets by volume, each named as on the command line. Other volumes stay.",
    )
    stop_dead_servers = serializers.BooleanField(
        required=False, help_text="Stop the server of a node that is out of contact, before moving its volumes."
    )


class MaintenanceSelection(Protection):
    action = serializers.ChoiceField([str(name) for name in actions.ACTIONS])
    nodes = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        min_length=1,
        max_length=actions.MAX_NODES,
        help_text="Their ids.",
    )


class Maintenance(MaintenanceSelection, Evacuation):
    at_once = serializers.IntegerField(
        default=actions.USUAL_AT_ONCE, min_value=1, max_value=actions.MAX_AT_ONCE, help_text="Nodes at a time."
    )


class MaintenancePreview(serializers.Serializer[Any]):
    effect = serializers.CharField()
    nodes = serializers.ListField(child=serializers.DictField(), help_text="id, name, dead, obstacle, tasks, volumes")
    tasks_to_be_killed = serializers.DictField(child=serializers.IntegerField(), help_text="Counts by app.")
    apps = losses_field()
    refusal = serializers.CharField(
        allow_null=True, help_text="Why the request would be refused with protect_apps, and the consent given here."
    )
    volumes = serializers.ListField(
        child=serializers.DictField(),
        help_text="volume_id, name, node, root, obstacle, suggested_target, apps, managed_by, warning",
    )
    local_data = serializers.ListField(
        child=serializers.DictField(),
        help_text="Local data that would be stranded or lost, by app: app, lost, volumes (their ids), warning",
    )
    emptied_routes = serializers.ListField(child=serializers.CharField())
    capacity = serializers.ListField(
        child=serializers.DictField(),
        help_text="cluster, agents, needed_cpus, needed_mem, spare_cpus, spare_mem, stranded, awaited, enough, "
        "unplaced (app, tasks, why), unchecked_constraints. With protect_apps, `enough` is also false if an app "
        "would fall below its minimum, or anything is in doubt.",
    )
    not_checked = serializers.CharField(help_text="What `capacity` leaves out.")


_BODIES: dict[str, type[MaintenanceReason]] = {
    Operation.Kind.DEACTIVATE: HeldMaintenance,
    Operation.Kind.DRAIN: Drain,
    Operation.Kind.EVACUATE: Evacuation,
    Operation.Kind.MARK_GONE: ProtectedMaintenance,
}


def _nodes(call: Call) -> list[Node]:
    found = Node.objects.in_bulk(call.data["nodes"])
    if missing := [pk for pk in call.data["nodes"] if pk not in found]:
        raise NotFound(f"There is no node {missing[0]}.")
    return [found[pk] for pk in dict.fromkeys(call.data["nodes"])]


def _start(call: Call, kind: str, nodes: list[Node]) -> list[Operation]:
    moves: dict[Volume, Server] = {}
    clouds = {node.cluster.cloud for node in nodes} if call.data.get("moves") else set()
    for name, target in call.data.get("moves", {}).items():
        volume = naming.find_volume(name, next(iter(clouds)) if len(clouds) == 1 else None)
        if volume in moves:
            raise Refused(f"{volume} is named twice.")
        moves[volume] = naming.find_target(target, volume)
    names = ("reason", "at_once", "stop_dead_servers", "protect_apps", "accept_data_loss")
    options = {name: call.data[name] for name in names if name in call.data}
    if "hold_for" in call.data:
        options["hold_for"] = parse_duration(call.data["hold_for"])
    return actions.start(call.actor, kind, nodes, moves=moves, accepted=_accepted(call, nodes), **options)


def _accepted(call: Call, nodes: list[Node]) -> list[App]:
    names = call.data.get("accept_downtime")
    return find_apps(names, Cluster.objects.filter(pk__in={node.cluster_id for node in nodes})) if names else []


def _describe_room(room: Capacity, protecting: bool) -> dict[str, Any]:
    figures = ("cluster", "agents", "needed_cpus", "needed_mem", "spare_cpus", "spare_mem", "stranded", "awaited")
    return {name: getattr(room, name) for name in figures} | {
        "enough": room.outlook[1] == "good" if protecting else room.enough,
        "unplaced": [{"app": each.app, "tasks": each.task_ids, "why": each.why} for each in room.unplaced],
        "unchecked_constraints": list(room.unchecked),
    }


def _add_node_action(procedure: Procedure) -> None:
    def start(call: Call) -> Operation:
        return _start(call, procedure.kind, [call.row])[0]

    on_kubernetes = VOCABULARIES["kubernetes"].own("effect", procedure.kind, "")
    start.__doc__ = f"{procedure.label}. {procedure.effect} {on_kubernetes}".strip()
    body = _BODIES.get(procedure.kind, MaintenanceReason)
    action(NODES, procedure.kind.replace("_", "-"), procedure.role, body, status=202, returns=OPERATIONS)(start)


for _kind in actions.ACTIONS:
    _add_node_action(all_procedures()[_kind])


@action(NODES, "maintenance", Role.OPERATOR, Maintenance, status=202, returns=[OPERATIONS], on_row=False)
def start_maintenance(call: Call) -> list[Operation]:
    """Start one operation for each node, a few at a time in the order given. If any node is refused, none starts."""
    return _start(call, call.data["action"], _nodes(call))


@action(NODES, "maintenance-preview", Role.OPERATOR, MaintenanceSelection, returns=MaintenancePreview, on_row=False)
def preview_maintenance(call: Call) -> dict[str, Any]:
    """What maintenance of these nodes would cost, as of the last sync. It changes nothing."""
    kind, nodes = call.data["action"], _nodes(call)
    require_right(call.actor, kind, *nodes)
    consent = protection.consent_to(kind, nodes, _accepted(call, nodes), call.data.get("accept_data_loss", False))
    found = preview(kind, nodes, consent)
    refusal = protection.refusal(found.verdict, found.suits_rollout)
    return {
        "effect": found.effect,
        "nodes": [
            {
                "id": line.node.pk,
                "name": line.node.name,
                "dead": line.dead,
                "obstacle": line.obstacle or None,
                "tasks": line.tasks,
                "volumes": line.volumes,
            }
            for line in found.lines
        ],
        "tasks_to_be_killed": {loss.app: loss.tasks for loss in found.apps},
        "apps": [describe_loss(loss) for loss in found.verdict.losses],
        "refusal": str(refusal) if refusal else None,
        "volumes": [
            {
                "volume_id": held.volume.volume_id,
                "name": held.volume.name,
                "node": held.node.name,
                "root": held.root,
                "obstacle": held.obstacle or None,
                "suggested_target": held.suggestion and held.suggestion.server_id,
                "apps": [app.name for app in held.owners.apps],
                "managed_by": held.owners.driver or None,
                "warning": held.warning or None,
            }
            for held in found.volumes
        ],
        "local_data": [
            {
                "app": each.app or None,
                "lost": each.lost,
                "volumes": [row.pk for row in each.volumes],
                "warning": each.warning,
            }
            for each in found.local_data
        ],
        "emptied_routes": [str(route) for route in found.routes],
        "capacity": [_describe_room(room, call.data.get("protect_apps", False)) for room in found.capacity],
        "not_checked": not_checked(found.words),
    }
