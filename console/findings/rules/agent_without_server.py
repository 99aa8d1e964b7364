from collections.abc import Iterator

from django.db.models import Q

from console.kinds.finding_clues import Clues, stale
from console.kinds.finding_rule import Link, Problem, rule
from console.links import row_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.nodes import Node


@rule(
    "agent_without_server",
    Cluster,
    title="Agent with no server",
    explanation="No server in the cluster's cloud has this host's id, address or name, so volumes cannot be attached "
    "to it. Pin its server. If the host is not in the cloud, pin it to no server.",
)
def agent_without_server(cluster: Cluster) -> Iterator[Problem]:
    if not (cluster.cloud and cluster.cloud.last_success):
        return
    unmatched = Q(server=None, match="") | Q(server__gone_at__isnull=False, ready=Node.Ready.TRUE)
    nodes = cluster.nodes.filter(unmatched, from_mesos=True, gone_at=None).exclude(agent_state="gone")
    for node in nodes.only("name", "cluster", "server", "match_reason"):
        why = "Its server was deleted." if node.server_id else node.match_reason
        message = f"{node} has {cluster.words.say('a Mesos agent')}, but no server in {cluster.cloud}. {why}".strip()
        action = Link("Pin its server", row_url("nodes", node.pk, "pin"))
        yield Problem(node, Severity.LOW, message, action, clues=Clues(reasons=[stale(cluster.cloud)]))
