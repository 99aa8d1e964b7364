from collections.abc import Iterator

from django.db.models import Q

from console.findings.app_reasons import volume_reason
from console.findings.lost_nodes import NODE_FOLLOWS_SERVER, node_reason, recovered_nodes
from console.kinds.finding_clues import Clues
from console.kinds.finding_rule import Link, Problem, link_to, rule
from console.links import maintenance_url, row_url
from console.models.clouds import Cloud
from console.models.clusters import Cluster, words_of
from console.models.findings import Severity
from console.models.locations import Location, Place, locate, places_of_each
from console.models.nodes import Node
from console.nodes import node_contents
from console.nodes.early_losses import unseen_agents
from console.nodes.readiness import NO_AGENT_IN_ANY_WORDS, SILENT, STOPPED_STATUSES

# A node that the name pattern has dropped was never ours to worry about.
_STILL_A_HOST = Q(gone_at=None) | ~Q(ready_reason__in=NO_AGENT_IN_ANY_WORDS)


@rule(
    "volume_stranded",
    Cloud,
    title="Volume on a dead host",
    explanation="No task can use the volume where it is, and no other server can attach it. Move it to a healthy "
    "node. A host that Mesos has lost may still be writing to it: stop its server first.",
)
def volume_stranded(cloud: Cloud) -> Iterator[Problem]:
    # A dead node's agent is awaited again after a failover.
    lost = Q(ready=Node.Ready.FALSE, agent_state__in=("disconnected", "unreachable", "gone", "awaited"))
    dead_nodes = Node.objects.filter(
        lost | Q(ready_reason__in=(SILENT, *NO_AGENT_IN_ANY_WORDS)), excluded=False, match_doubt=""
    )
    clusters = list(cloud.clusters.all())
    suspects = {each.server.pk for cluster in clusters for each in unseen_agents(cluster) if each.server}
    off = Q(status__in=STOPPED_STATUSES) | Q(gone_at__isnull=False)
    stopped = cloud.servers.filter(
        off | Q(pk__in=dead_nodes.filter(_STILL_A_HOST).values("server")) | Q(pk__in=suspects)
    )
    if not (dead := set(stopped.values_list("pk", flat=True))):
        return
    recovered = recovered_nodes()
    stranded = node_contents.movable_attachments().filter(server__in=stopped).values("volume")
    for volume in cloud.volumes.filter(pk__in=stranded).prefetch_related(places_of_each()).order_by("name", "pk"):
        location = locate(volume)
        places = [each for each in location.places if each.server and each.server.pk in dead]
        if places:
            yield _problem(location, places[0], suspects, clusters, recovered)


def _problem(
    location: Location, place: Place, suspects: set[int], clusters: list[Cluster], recovered: set[int]
) -> Problem:
    volume, server, node = location.volume, place.server, place.node
    assert server is not None
    held = {"shelved": "is reserved for", "unknown": "was last seen on"}.get(location.state, "is attached to")
    in_service, settled = node is not None and not node.gone_at, location.state in ("attached", "shelved")
    urgent = in_service
    if server.gone_at or server.status in STOPPED_STATUSES:
        message = f"{volume} {held} {server}, which is {'deleted' if server.gone_at else server.status}."
    elif server.pk in suspects:
        message, urgent = f"{volume} {held} {server}, which has the address of tasks that Mesos cannot reach.", True
    elif node and node.ready_reason in NO_AGENT_IN_ANY_WORDS:
        agent = words_of(node.cluster_id, clusters).say("Mesos agent")
        message, urgent = (
            f"{volume} {held} {node}, which has no {agent}. Its server is {server.status}.",
            any(cluster.unreachable_strangers for cluster in clusters),
        )
    else:
        message = f"{volume} {held} {node}, which is not ready. Its server is still {server.status}."
    # Both can stop the server first, which is also what lets Nova detach from one in ERROR.
    # A driver's volume is not for a person to move, and a recovery only releases it.
    for_its_driver = bool(volume.managed_by) and node is not None and node.ready != Node.Ready.TRUE
    if node and in_service and (place.may_be_writing or for_its_driver) and settled:
        action = Link("Recover", row_url("nodes", node.pk, "recover"))
        if node.ready == Node.Ready.TRUE:
            action = Link("Evacuate", maintenance_url("evacuate", node.pk))
    elif place.may_be_writing or place.obstacle or volume.persistent_volume or not settled:
        action = Link("Review", volume.get_absolute_url())
    else:
        action = Link("Move", row_url("volumes", volume.pk, "move"))
    severity, links = Severity.HIGH if urgent else Severity.MEDIUM, [link_to(row) for row in (node, server) if row]
    node_id = node.pk if node else None
    # A recovery succeeds only if no app needs what it leaves.
    if node_id in recovered:
        severity = Severity.LOW
    # The cloud may tell of a stopped server before Mesos misses its agent.
    is_ahead = node and node.ready == Node.Ready.TRUE and node.from_mesos and server.is_off
    clues = Clues(
        cause_due=NODE_FOLLOWS_SERVER if is_ahead else 0,
        reasons=[[*node_reason(node_id), *volume_reason(volume.pk, behind="volume_stranded")]],
        since=node.ready_since if node and node.ready != Node.Ready.TRUE else None,
    )
    return Problem(volume, severity, f"{message} {volume.whose}".strip(), action, links, node_id=node_id, clues=clues)
