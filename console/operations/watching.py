"""How a step watches a cluster: it reads the mirror, and asks for a sync only when nothing else will tell."""

from datetime import datetime, timedelta

from django.utils import timezone

from console.mirror import schedule
from console.models.clusters import Cluster
from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, Turn, WaitForSync, since

# Merely watching for progress keeps a cluster syncing for at most one part in this many.
REST_PER_SYNC = 10


def cluster_of(turn: Turn) -> Cluster:
    if turn.operation.cluster is None:
        raise Failed("The cluster was removed from Moorage, so the result cannot be checked.")
    return turn.operation.cluster


def is_followed(cluster: Cluster) -> bool:
    """Whether a change to a task reaches the mirror at once. The stream does not tell of changes to agents."""
    return cluster.live and not cluster.stale


def require_sync(cluster: Cluster, step: Step, after: datetime) -> None:
    """Wait until the mirror has a whole poll that began since `after`, and all that derives from it."""
    has_it = cluster.last_success is not None and cluster.last_success >= after
    if has_it and not cluster.last_error and (not cluster.syncing or _ended_sync_since(cluster, after)):
        return
    ask_for_sync(cluster, step)
    raise WaitForSync(
        f"Waiting for a sync of {cluster}, to see the {cluster.words.tasks}. {cluster.last_error}".strip(),
        "Find out why the cluster is not synced. Moorage carries on as soon as it is.",
    )


def require_recent(cluster: Cluster, step: Step) -> None:
    """Wait until the mirror is only seconds old, and whole. Call it before a step that ends tasks on its word."""
    last = cluster.runs().filter(error="").exclude(finished_at=None).first()
    allowed = TIMING.recent + 2 * (last.seconds if last else 0)
    require_sync(cluster, step, timezone.now() - timedelta(seconds=allowed))
    if cluster.recovering:
        ask_for_sync(cluster, step)
        raise WaitForSync(
            f"{cluster} has a new leader, which has not heard from all its agents yet.",
            "See which agents are awaited on the cluster's page. Moorage carries on once they are back or given up.",
        )


def keep_watching(cluster: Cluster, step: Step) -> None:
    """See that the tasks' next change will reach the mirror."""
    if not is_followed(cluster):
        ask_for_sync(cluster, step, REST_PER_SYNC)


def ask_for_sync(cluster: Cluster, step: Step, rest: float = 1) -> None:
    """Ask, unless a sync is on its way or the last has only just ended. `rest` is in lengths of that one."""
    if cluster.requested_at or cluster.syncing:
        return
    last, now = cluster.runs().exclude(finished_at=None).first(), timezone.now()
    if last and last.finished_at and (last.started_at > step.started_at or rest > 1):
        pause = timedelta(seconds=max(rest * last.seconds, TIMING.poll(since(step.started_at))))
        if last.finished_at <= now < last.finished_at + pause:
            return
    schedule.request_sync(cluster)


def _ended_sync_since(cluster: Cluster, after: datetime) -> bool:
    """`last_success` is set before nodes, routes and apps are derived, so it does not say that they are."""
    return cluster.runs().filter(started_at__gte=after, error="").exclude(finished_at=None).exists()
