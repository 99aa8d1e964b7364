from collections.abc import Iterator
from datetime import timedelta

from console.kinds.finding_clues import Clues, stale, suspect
from console.kinds.finding_rule import Link, Problem, rule, undecided
from console.models.clusters import Cluster
from console.models.findings import Severity

# An election, or a restart, is over well within this.
LASTS = timedelta(minutes=2)
SERIOUS_AFTER = timedelta(minutes=10)


@rule(
    "stale_marathon",
    Cluster,
    title="Marathon cannot be read",
    explanation="Apps show what Marathon wanted at its last answer, and cannot be scaled or restarted from here. Tasks "
    "and routes still follow Mesos. If Marathon itself is down, nothing replaces a task that ends. Mend the cause that "
    "the error names.",
)
def stale_marathon(cluster: Cluster) -> Iterator[Problem]:
    if cluster.paused or not (cluster.marathon_failing_since and cluster.marathon_asked_at):
        return
    lasted = cluster.marathon_asked_at - cluster.marathon_failing_since
    if cluster.marathon_readings > cluster.marathon_settled:
        yield undecided(cluster)
    elif lasted >= LASTS:
        own = cluster.frameworks.filter(framework_id=cluster.marathon_framework_id)
        gone = [suspect("framework_gone", framework) for framework in own]
        yield Problem(
            cluster,
            Severity.HIGH if lasted >= SERIOUS_AFTER else Severity.MEDIUM,
            f"What is wanted of the apps of {cluster} may be out of date. {cluster.marathon_error}",
            Link("Check and sync", cluster.get_absolute_url()),
            clues=Clues(reasons=[[*gone, *stale(cluster)]], explains_after=cluster.marathon_read_at),
        )
