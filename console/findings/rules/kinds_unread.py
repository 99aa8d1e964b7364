from collections.abc import Iterator

from console.kinds.finding_rule import Link, Problem, rule
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.words import sentence, some_of


@rule(
    "kinds_unread",
    Cluster,
    title="Part of a cluster cannot be read",
    explanation="What the console may not read is unknown, and not empty: pages show it as last seen, and trouble "
    "there opens no finding. Test, on the cluster's form, lists the rights that are missing. If they are withheld on "
    "purpose, acknowledge this.",
)
def kinds_unread(cluster: Cluster) -> Iterator[Problem]:
    if kinds := sorted(cluster.unread_kinds):
        message = f"The {some_of(kinds)} of {cluster} cannot be read. {sentence(cluster.unread_kinds[kinds[0]])}"
        yield Problem(cluster, Severity.MEDIUM, message, Link("See the cluster", cluster.get_absolute_url()))
