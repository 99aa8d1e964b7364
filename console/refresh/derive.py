"""Brings matches, routes, apps and findings up to date with the mirror."""

from console.findings.engine import refresh_findings
from console.mirror.marathon.reading import Reading
from console.mirror.marathon.storing import Outcome
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.sources import Source
from console.refresh.node_controller import reconcile_nodes
from console.routes.derivation import refresh_routes
from console.workloads.claims import mark_new_volumes
from console.workloads.derivation import refresh_apps
from console.workloads.local_data import join_local_volumes


def after_sync(source: Source) -> None:
    if isinstance(source, Cluster):
        nodes_and_routes(source)
        apps_and_findings(source)
    elif isinstance(source, Cloud):
        mark_new_volumes(source)
        for cluster in source.clusters.all():
            reconcile_nodes(cluster)
            refresh_apps(cluster)
        refresh_findings(source)


def nodes_and_routes(cluster: Cluster) -> None:
    reconcile_nodes(cluster)
    refresh_routes(cluster)


def apps_and_findings(cluster: Cluster) -> None:
    refresh_apps(cluster)
    join_local_volumes(cluster)
    refresh_findings(cluster)


def after_marathon(reading: Reading) -> Outcome:
    """Wait for a reading that no sync is waiting for, and store it."""
    outcome = reading.store()
    # A sync that is under way has half of its tasks written, and derives the apps itself.
    if not any(cluster.syncing for cluster in Cluster.objects.filter(pk=reading.cluster.pk)):
        apps_and_findings(reading.cluster)
    return outcome
