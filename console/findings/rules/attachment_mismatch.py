from collections.abc import Iterator
from dataclasses import replace

from django.conf import settings

from console.db.bulk import among
from console.findings.driver_accounts import between_driver_and_cloud
from console.kinds.finding_clues import Clues, suspect
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.links import row_url
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.disagreements import AT_REST, Disagreement, explain
from console.models.findings import Severity
from console.models.mesos import Task
from console.models.mounts import Mount
from console.models.operations import UNFINISHED
from console.workloads.mounters import Mounter
from console.workloads.owners import owners_of
from console.workloads.volume_places import Use, read_uses, tasks_phrase


@rule(
    "attachment_mismatch",
    Cloud,
    title="Accounts of a volume differ",
    explanation="The scheduler, Nova and Cinder do not agree on where this volume is, so none of them can be trusted "
    "alone. Look in the guest before anything is attached, detached or reset: a server may be writing to it.",
)
def attachment_mismatch(cloud: Cloud) -> Iterator[Problem]:
    disputed = list(Disagreement.objects.filter(volume__cloud=cloud).select_related("volume"))
    problems = [
        *_between_nova_and_cinder(cloud, disputed),
        *_between_task_and_cloud(cloud, {each.pk for each in disputed}),
        *between_driver_and_cloud(cloud, {each.pk for each in disputed}),
    ]
    busy = set(cloud.operations.filter(state__in=UNFINISHED).values_list("volume", flat=True)) if problems else set()
    for problem in problems:
        volume = problem.subject
        assert isinstance(volume, Volume)
        # What an operation has read since the last poll is of one side alone.
        overtaken = volume.read_at and cloud.last_success and volume.read_at > cloud.last_success
        in_doubt = cloud.stale or volume.missing_since or volume.unconfirmed_request
        clues = Clues(reasons=[[suspect("volume_operation_stuck", volume)]])
        yield undecided(volume) if in_doubt or overtaken or volume.pk in busy else replace(problem, clues=clues)


def _between_nova_and_cinder(cloud: Cloud, disputed: list[Disagreement]) -> Iterator[Problem]:
    if not disputed:
        return
    ids = {server_id for each in disputed for server_id in each.nova_only + each.cinder_only}
    servers = {each.server_id: each for each in cloud.servers.filter(server_id__in=among(ids)).select_related("node")}
    owners = owners_of(each.volume for each in disputed)
    for each in disputed:
        volume, whose = each.volume, owners[each.pk]
        if not (volume.gone_at or volume.status in AT_REST):
            continue
        if not each.confirmed:
            yield undecided(volume)
            continue
        names = (", ".join(str(servers.get(key, key)) for key in side) for side in (each.nova_only, each.cinder_only))
        facts, advice = explain("deleted" if volume.gone_at else volume.status, *names)
        concerned = [servers[key] for key in each.nova_only + each.cinder_only if key in servers]
        yield Problem(
            volume,
            Severity.HIGH if whose.current else Severity.MEDIUM,
            f"{volume}{f', of {whose.names}' if whose.current else ''}: {facts} {advice}",
            Link("Review", volume.get_absolute_url()),
            [link_to(row) for row in (*concerned, *whose.apps)],
            node_id=next((server.node.pk for server in concerned if hasattr(server, "node")), None),
        )


def _between_task_and_cloud(cloud: Cloud, disputed: set[int]) -> Iterator[Problem]:
    """A driver attaches a volume before its task starts, and detaches it only after the task has ended."""
    free = Mount.objects.filter(current=True, volume__cloud=cloud, volume__status="available", volume__gone_at=None)
    free = free.filter(app__running__gt=0).exclude(driver="").exclude(origin=Mount.Origin.CLAIM)
    for cluster in Cluster.objects.filter(pk__in=free.values("app__cluster")):
        mounts = Mount.objects.filter(app__in=free.values("app"), app__cluster=cluster, volume__isnull=False)
        for use in read_uses(cluster.pk, mounts.select_related("app", "volume")):
            volume, tasks = use.mount.volume, use.running_with_nothing
            if (
                volume
                and tasks
                and not use.mount.is_claimed
                and volume.status == "available"
                and volume.pk not in disputed
            ):
                yield (
                    _unattached(cluster, use, volume, tasks)
                    if _both_read(cloud, cluster, volume, tasks)
                    else undecided(volume)
                )


def _both_read(cloud: Cloud, cluster: Cluster, volume: Volume, tasks: list[Mounter]) -> bool:
    """Whether each source was read well after the other's change: the task's start, and the volume's detach."""
    started = min(filter(None, (task.started_at for task in tasks)), default=None)
    if cluster.tasks_in_doubt or not (started and cloud.last_success and cluster.last_success):
        return False
    freed = volume.status_since or started
    return started + settings.APP_GRACE <= cloud.last_success and freed + settings.APP_GRACE <= cluster.last_success


def _unattached(cluster: Cluster, use: Use, volume: Volume, tasks: list[Mounter]) -> Problem:
    app, task = use.mount.app, tasks[0]
    words = cluster.words
    who = f"{words.scheduler} says" if task.names(use.mount.name) or use.mount.claim else "Mesos and Marathon say"
    return Problem(
        volume,
        Severity.HIGH,
        f"{who} that {app} {tasks_phrase(tasks)} with {volume}, through the driver {use.mount.driver}, but Nova "
        f"and Cinder show the volume attached nowhere. The {words.task} may have lost its disk, or be writing to the "
        f"host's own. Look at its mount on {task.node}, and save what it wrote there before you restart it.",
        Link("Review", volume.get_absolute_url()),
        [link_to(app), Link(f"Its {words.task}", row_url(Task.KIND, task.pk))],
        node_id=task.node_id,
    )
