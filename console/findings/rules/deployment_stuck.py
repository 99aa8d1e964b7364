"""An app is not called down or degraded while it deploys, so a deployment that gets nowhere needs its own rule."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Max, Q
from django.utils import timezone

from console.db.bulk import among
from console.kinds.finding_clues import Clues, app_named
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.mesos import Task
from console.routes.inputs import open_tasks
from console.workloads.causes import MOST_NAMED, pods_phrase

PATIENCE = timedelta(minutes=3)
"""Time for an autoscaler to add a node, or for a registry to answer again."""
_HOPELESS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


@rule(
    "deployment_stuck",
    Cluster,
    title="Deployment is stuck",
    explanation=f"The app is being deployed, and for {PATIENCE.seconds // 60} minutes its new pods have found no node, "
    "have lacked their image or their configuration, or have been refused. Kubernetes keeps trying, and undoes "
    "nothing. Mend the cause, or go back with kubectl rollout undo.",
)
def deployment_stuck(cluster: Cluster) -> Iterator[Problem]:
    if not cluster.words.restarts:
        return
    unfinished = cluster.app_definitions.filter(~Q(deployment_id="") | ~Q(stalled=""), removed=False, is_job=False)
    definitions = {each.name: each for each in unfinished.only("name", "stalled", "waiting_for", "deployment_since")}
    if not definitions:
        return
    blocked, long_ago = _blocked_pods(cluster, set(definitions)), timezone.now() - PATIENCE
    for app in cluster.apps.filter(name__in=among(definitions), gone_at=None):
        definition, pods = definitions[app.name], blocked[app.name][:MOST_NAMED]
        why = [pods_phrase(pod, count, cluster.words) for pod, count in pods]
        if definition.waiting_for and (definition.deployment_since or long_ago) <= long_ago:
            why.append(definition.waiting_for)
        if cluster.tasks_in_doubt:
            yield undecided(app)
        elif why:
            yield _problem(app, why, [link_to(pod) for pod, _ in pods])


def _blocked_pods(cluster: Cluster, apps: set[str]) -> dict[str, list[tuple[Task, int]]]:
    """For each app, one pod for each status that has lasted too long, with how many have it."""
    hopeless = Q(status__in=[*_HOPELESS, *(f"Init:{status}" for status in _HOPELESS)])
    pods = open_tasks(cluster.pk).filter(
        Q(status="Pending", mesos_agent_id="") | hopeless, app__in=among(apps), started_at__lt=timezone.now() - PATIENCE
    )
    counts = dict(pods.values("app", "status").annotate(last=Max("pk"), count=Count("pk")).values_list("last", "count"))
    found = defaultdict(list)
    for pod in Task.objects.filter(pk__in=counts).select_related("node").order_by("status"):
        found[pod.app].append((pod, counts[pod.pk]))
    return found


def _problem(app: App, why: list[str], links: list[Link]) -> Problem:
    wanted = app.wanted or 0
    message = f"{app} cannot start its new pods, and has {app.available:,} of {wanted:,} available. {' '.join(why)}"
    clues = Clues(
        covers=[app_named(app.cluster_id, app.name)],
        down=[] if app.available else [app.name],
        degraded=[app.name] if 0 < app.available < wanted else [],
    )
    severity = Severity.HIGH if app.available < max(app.minimum or 0, 1) else Severity.MEDIUM
    return Problem(app, severity, message, Link("See the app", app.get_absolute_url()), links, clues=clues)
