"""Pins, retirement, the node sync and self-registration."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers

from console.api.registry import Call, action, document, previews
from console.effects.base import Effect
from console.effects.saving import effects_of_saving
from console.kinds.mesos import CLUSTERS
from console.kinds.nodes import NODES
from console.maintenance import node_actions
from console.maintenance.local_data import RETIRE, data_at_risk
from console.maintenance.node_preview import preview_nodes
from console.models.clusters import Cluster
from console.models.node_settings import NODE_SETTINGS
from console.models.tokens import TokenScope
from console.models.users import Role
from console.nodes import registration
from console.rights import require


class NodePin(serializers.Serializer[Any]):
    server = serializers.CharField(allow_null=True, help_text="A server's id or name, or null for none.")


class NodeRetirement(serializers.Serializer[Any]):
    reason = serializers.CharField(default="", allow_blank=True, max_length=200)


class RetirementConfirmation(serializers.Serializer[Any]):
    count = serializers.IntegerField(
        help_text="How many nodes you saw the brake holding. The request is refused if that has changed."
    )


class NodeSettingValues(serializers.ModelSerializer[Cluster]):
    class Meta:
        model = Cluster
        fields = NODE_SETTINGS


class NodeSyncTrial(NodeSettingValues):
    live = serializers.BooleanField(default=True, help_text="Ask Mesos and the cloud, or go by what they last said.")

    class Meta:
        model = Cluster
        fields = (*NODE_SETTINGS, "live")


class NodeChange(serializers.Serializer[Any]):
    action = serializers.CharField(help_text="add, merge, link, unlink, readdress, exclude or retire.")
    node = serializers.CharField()
    node_id = serializers.IntegerField(allow_null=True)
    server = serializers.CharField(allow_null=True)
    reason = serializers.CharField(allow_blank=True)
    not_before = serializers.DateTimeField(allow_null=True, help_text="For a retirement whose timer runs.")


class NodeSyncPreview(serializers.Serializer[Any]):
    changes = NodeChange(many=True)


class NodeRegistration(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=254)
    address = serializers.CharField(default="", allow_blank=True, max_length=64)
    server_id = serializers.CharField(default="", allow_blank=True, max_length=255, help_text="Its id in the cloud.")
    cpus = serializers.IntegerField(default=0, min_value=0, max_value=100_000)
    mem = serializers.IntegerField(default=0, min_value=0, max_value=1 << 30, help_text="In MB.")


class NodeHeartbeat(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=254, help_text="As it was registered.")
    problem = serializers.CharField(default="", allow_blank=True, help_text="Why the host is not ready, if it is not.")


class NodeReceipt(serializers.Serializer[Any]):
    node = serializers.CharField(help_text="The node's name. Mesos's name for the host wins.")
    interval = serializers.FloatField(help_text="Seconds until the next heartbeat.")


@action(NODES, "pin", Role.ADMIN, body=NodePin)
def pin(call: Call) -> None:
    """Fix which server the node is."""
    wanted = call.data["server"]
    node_actions.pin_match(call.row, node_actions.find_server(call.row.cluster, wanted) if wanted else None, call.actor)


@action(NODES, "unpin", Role.ADMIN)
def unpin(call: Call) -> None:
    """Match the node by id, address and name again."""
    node_actions.unpin_match(call.row, call.actor)


@action(NODES, "retire", Role.ADMIN, body=NodeRetirement)
def retire(call: Call) -> None:
    """Retire a node that no source can confirm gone. Refused while a source still claims it."""
    node_actions.retire_nodes([call.row], call.actor, call.data["reason"])


@previews(retire)
def _preview_retirement(call: Call) -> list[Effect]:
    return [
        Effect("other", f"local data of {each.app}", each.warning, [row.persistence_id for row in each.volumes])
        for each in data_at_risk(RETIRE, [call.row])
    ]


@document(CLUSTERS, "node-settings", Role.VIEWER, returns=NodeSettingValues)
def node_settings(call: Call) -> dict[str, Any]:
    """Where the cluster's nodes come from, and when they are retired."""
    return {name: getattr(call.row, name) for name in NODE_SETTINGS}


@action(CLUSTERS, "change-node-settings", Role.ADMIN, body=NodeSettingValues, returns=NodeSettingValues)
def change_node_settings(call: Call) -> dict[str, Any]:
    """Change the node settings that are sent, and apply them at once."""
    node_actions.change_settings(call.row, call.data, call.actor)
    return node_settings(call)


@previews(change_node_settings)
def _preview_settings(call: Call) -> list[Effect]:
    return effects_of_saving(call.row, node_actions.with_settings(call.row, call.data))


@action(CLUSTERS, "preview-nodes", Role.OPERATOR, body=NodeSyncTrial, returns=NodeSyncPreview)
def preview(call: Call) -> dict[str, Any]:
    """What a node sync would add, link and retire, under any settings that are sent. It changes nothing."""
    require(call.actor, Role.OPERATOR, call.row)
    settings = dict(call.data)
    live = settings.pop("live")
    return {
        "changes": [
            asdict(change) for change in preview_nodes(node_actions.with_settings(call.row, settings), live=live)
        ]
    }


@action(CLUSTERS, "sync-nodes", Role.OPERATOR, status=202)
def sync_nodes(call: Call) -> None:
    """Queue a sync of the cluster and of its cloud."""
    node_actions.sync_nodes(call.row, call.actor)


@action(CLUSTERS, "confirm-retirements", Role.ADMIN, body=RetirementConfirmation)
def confirm_retirements(call: Call) -> None:
    """Release the brake for the nodes that it holds now."""
    node_actions.confirm_retirements(call.row, call.data["count"], call.actor)


@action(CLUSTERS, "register", Role.OPERATOR, body=NodeRegistration, returns=NodeReceipt, scope=TokenScope.REGISTER)
def register(call: Call) -> dict[str, Any]:
    """Announce a host. Repeating it is harmless."""
    node = registration.register(call.row, call.actor, **call.data)
    return {"node": node.name, "interval": registration.heartbeat_interval(call.row)}


@action(CLUSTERS, "heartbeat", Role.OPERATOR, body=NodeHeartbeat, returns=NodeReceipt, scope=TokenScope.REGISTER)
def heartbeat(call: Call) -> dict[str, Any]:
    """Say that a registered host is alive. 404 means that it must register again."""
    require(call.actor, Role.OPERATOR, call.row)
    node = registration.take_heartbeat(call.row, **call.data)
    return {"node": node.name, "interval": registration.heartbeat_interval(call.row)}
