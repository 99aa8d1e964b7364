from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from console.kinds.finding_clues import Clues, stale
from console.kinds.finding_rule import Link, Problem, link_to, rule
from console.models.clusters import Cluster
from console.models.findings import Severity

PATIENCE = timedelta(minutes=2)


@rule(
    "balancer_out_of_step",
    Cluster,
    title="A balancer is out of step",
    explanation=(
        "Its members have differed from the cluster's ready nodes for two minutes, or cannot be read. It may be "
        "sending traffic to a dead node, or none to a healthy one. Moorage keeps trying."
    ),
)
def balancer_out_of_step(cluster: Cluster) -> Iterator[Problem]:
    tended = cluster.balancers.filter(paused=False, cloud__paused=False)
    behind = tended.filter(out_of_step_since__lte=timezone.now() - PATIENCE)
    for balancer in behind.select_related("cloud"):
        changing = balancer.state == balancer.State.CHANGING
        yield Problem(
            balancer,
            Severity.HIGH if balancer.state == balancer.State.FAILING else Severity.MEDIUM,
            f"{balancer}: {'Its changes are taking a long time.' if changing else balancer.message}",
            Link("See its members", balancer.get_absolute_url()),
            [link_to(cluster), link_to(balancer.cloud)],
            clues=Clues(reasons=[stale(balancer.cloud)]),
        )
