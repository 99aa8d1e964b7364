from collections.abc import Iterator

from django.db.models import Q
from django.utils import timezone

from console.findings.planned_work import FORGOTTEN_AFTER
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.links import maintenance_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.nodes import OUT_OF_SERVICE
from console.models.operations import UNFINISHED, Operation

_PUT_BACK = (Operation.Kind.REACTIVATE, Operation.Kind.ROLLOUT_NODE)


@rule(
    "node_left_drained",
    Cluster,
    title="Node left drained",
    explanation="Mesos offers none of a drained or deactivated node's resources until somebody reactivates it, even "
    "after a reboot. Reactivate it when the work on it is done.",
)
def node_left_drained(cluster: Cluster) -> Iterator[Problem]:
    nodes = list(cluster.nodes.filter(agent_state__in=(*OUT_OF_SERVICE, "awaited"), gone_at=None))
    if not nodes:
        return
    # One that has ended since the last sync may have put its node back.
    unseen = Q(kind__in=_PUT_BACK, finished_at__gt=cluster.last_success or timezone.now())
    maintenance = cluster.operations.filter(Q(state__in=UNFINISHED) | unseen, volume=None)
    in_hand = set(maintenance.values_list("node", flat=True))
    # A failover starts an agent's clock again.
    pressing = cluster.findings.filter(kind="node_left_drained", gone_at=None, severity=Severity.MEDIUM)
    long_known = set(pressing.values_list("node", flat=True))
    holds = cluster.silences.filter(hold=True, node__agent_state__in=(*OUT_OF_SERVICE, "awaited")).order_by("pk")
    last_holds = {hold.node_id: hold for hold in holds}
    words = cluster.words
    for node in nodes:
        hold, since = last_holds.get(node.pk), node.agent_state_since
        if hold and hold.is_active:
            continue
        if node.pk in in_hand or node.agent_state in ("draining", "awaited"):
            yield undecided(node)
            continue
        message, links = f"{node} is {words.state(node.agent_state)}, so it takes no new {words.tasks}.", []
        forgotten = node.pk in long_known or bool(since and timezone.now() - since > FORGOTTEN_AFTER)
        if hold and not hold.ended_by and since and since <= hold.ends_at:
            message += f" The hold by {hold.author} ran out on {hold.ends_at:%Y-%m-%d at %H:%M} UTC: {hold.reason}"
            forgotten, links = True, [link_to(hold)]
        action = Link(words.say("Reactivate"), maintenance_url("reactivate", node.pk))
        yield Problem(node, Severity.MEDIUM if forgotten else Severity.LOW, message, action, links)
