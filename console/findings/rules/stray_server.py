from collections.abc import Iterator

from django.db.models import Q

from console.kinds.finding_rule import Link, Problem, rule, undecided
from console.links import list_url, row_url
from console.mirror.hosts import is_excluded
from console.models.clouds import Cloud
from console.models.findings import Severity


@rule(
    "stray_server",
    Cloud,
    title="Server in no cluster",
    explanation="The server runs, and is paid for, but no node of any cluster is linked to it. Start a Mesos agent on "
    "it or pin it to its node. If it has another job, such as being a master, add it to a cluster's exclusion pattern.",
)
def stray_server(cloud: Cloud) -> Iterator[Problem]:
    clusters = list(cloud.clusters.order_by("name"))
    awaits_a_cluster = any(
        (each.has_scheduler and each.freshness == "waiting") or "nodes" in each.unread_kinds for each in clusters
    )
    action = (
        Link("Node settings", row_url("clusters", clusters[0].name, "nodes/settings"))
        if clusters
        else Link("Clusters", list_url("clusters"))
    )
    without_node = Q(node=None) | Q(node__gone_at__isnull=False, node__excluded=False)
    for server in cloud.servers.filter(without_node, status="ACTIVE", gone_at=None).only("name", "server_id", "cloud"):
        if awaits_a_cluster:
            yield undecided(server)
        elif not any(is_excluded(cluster, server.name) for cluster in clusters):
            yield Problem(server, Severity.LOW, f"{server} is active, but belongs to no cluster.", action)
