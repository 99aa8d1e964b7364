from typing import Any

from rest_framework import serializers

from console.api.registry import Call, action, creates, deletes, document, previews, updates
from console.effects.base import Effect
from console.effects.saving import effects_of_saving
from console.kinds.mesos import CLUSTERS
from console.mirror import schedule
from console.models.clusters import Cluster
from console.models.mesos import MaintenanceWindow
from console.models.users import Role
from console.serializers.clusters import ClusterBody, cluster_values
from console.sources.clusters import setup
from console.sources.removal import remove_source
from providers.errors import ProviderError


class ClusterRemoval(serializers.Serializer[None]):
    confirm = serializers.CharField(help_text="The cluster's name.")


class MissingRight(serializers.Serializer[Any]):
    group = serializers.CharField(allow_blank=True)
    resource = serializers.CharField()
    verbs = serializers.ListField(child=serializers.CharField())
    loss = serializers.CharField()


class ClusterTest(serializers.Serializer[None]):
    ok = serializers.BooleanField()
    message = serializers.CharField()
    missing_rights = MissingRight(many=True, required=False, help_text="Those that a Kubernetes login lacks, if any.")


class Window(serializers.ModelSerializer[MaintenanceWindow]):
    class Meta:
        model = MaintenanceWindow
        fields = ["hostname", "address", "starts_at", "ends_at", "down"]


class MaintenanceSchedule(serializers.Serializer[None]):
    windows = Window(many=True)


@creates(CLUSTERS, Role.ADMIN, ClusterBody)
def create(call: Call) -> Cluster:
    """Add a cluster, and queue its first sync."""
    cluster = setup.add_cluster(cluster_values(call.data), call.actor)
    schedule.sync_unless_paused(cluster)
    return cluster


@updates(CLUSTERS, Role.ADMIN, ClusterBody)
def update(call: Call) -> Cluster:
    """Change a cluster's settings. A new host in the endpoint, or a new URL, needs its secret again."""
    return setup.edit_cluster(call.row, cluster_values(call.data), call.actor)


@previews(create)
@previews(update)
def _preview(call: Call) -> list[Effect]:
    return effects_of_saving(call.row, setup.draft(cluster_values(call.data), call.row))


@deletes(CLUSTERS, Role.ADMIN, query=ClusterRemoval)
def delete(call: Call) -> None:
    """Forget a cluster, with its nodes, tasks and routes. Nothing changes in Mesos or Kubernetes."""
    remove_source(call.row, call.data["confirm"], call.actor)


@action(CLUSTERS, "test", Role.ADMIN, returns=ClusterTest)
def try_stored(call: Call) -> dict[str, Any]:
    """Read the state of Mesos and ask its Marathon, or ask Kubernetes for the login's rights. Nothing is stored."""
    return _outcome(call.row)


@action(CLUSTERS, "test-settings", Role.ADMIN, body=ClusterBody, returns=ClusterTest, on_row=False)
def try_settings(call: Call) -> dict[str, Any]:
    """Try the settings of a new cluster, without storing them."""
    return _outcome(setup.draft(cluster_values(call.data)))


@document(CLUSTERS, "maintenance", Role.VIEWER, returns=MaintenanceSchedule)
def maintenance(call: Call) -> dict[str, Any]:
    """The master's maintenance schedule, as of the last sync."""
    return {"windows": Window(call.row.maintenance_windows.order_by("starts_at", "hostname"), many=True).data}


def _outcome(cluster: Cluster) -> dict[str, Any]:
    try:
        trial = setup.trial_of(cluster)
    except ProviderError as error:
        return {"ok": False, "message": str(error)}
    missing = {"missing_rights": MissingRight(trial.missing, many=True).data} if trial.missing else {}
    return {"ok": True, "message": " ".join(trial.lines()), **missing}
