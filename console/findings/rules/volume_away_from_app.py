from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.findings.app_reasons import volume_reason
from console.findings.lost_nodes import node_reason
from console.kinds.finding_clues import Clues
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.links import row_url
from console.models.apps import App
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.disagreements import Disagreement
from console.models.findings import Severity
from console.models.history import Event
from console.models.locations import locate, places_of_each
from console.models.mounts import Mount
from console.models.operations import UNFINISHED, Operation
from console.workloads.mounters import Mounter
from console.workloads.volume_places import Use, read_uses, tasks_phrase

_COLUMNS = (
    *("origin", "name", "driver", "current", "deployed"),
    *(f"app__{name}" for name in ("name", "framework", "state", "wanted", "peaks", "short_since")),
    *(f"volume__{name}" for name in ("attached_to", "multiattach", "gone_at")),
)


@rule(
    "volume_away_from_app",
    Cluster,
    title="Volume away from its app",
    explanation="The app runs, or is being started, on a node whose server does not hold its volume. It cannot start, "
    "or it works without its data. Move the volume to the app, or the app to the volume. A driver attaches its own "
    "volumes, but cannot while another server holds them.",
)
def volume_away_from_app(cluster: Cluster) -> Iterator[Problem]:
    if cluster.cloud_id is None:
        return
    mounts = Mount.objects.filter(app__cluster=cluster, app__gone_at=None, volume__isnull=False)
    uses: dict[int | None, list[Use]] = defaultdict(list)
    for use in read_uses(cluster.pk, mounts.select_related("app", "volume").only(*_COLUMNS)):
        uses[use.mount.volume_id].append(use)
    suspects = {pk for pk, own in uses.items() if pk and any(use.without or _cannot_tell(use) for use in own)}
    if not suspects or (cloud := cluster.cloud) is None:
        return
    busy = set(Operation.objects.filter(state__in=UNFINISHED, cloud=cloud).values_list("volume", flat=True))
    read_at = None if cluster.tasks_in_doubt or cloud.stale else cloud.last_success
    volumes = cloud.volumes.filter(pk__in=suspects, gone_at=None).prefetch_related(places_of_each())
    disputed = dict(Disagreement.objects.filter(volume__in=suspects).values_list("volume", "confirmed"))
    unsettled = busy | disputed.keys() | _moved_since_mesos_spoke(cluster, suspects)
    for volume in volumes.order_by("name", "pk"):
        # Where it is cannot be said then, and `attachment_mismatch` tells why.
        if disputed.get(volume.pk) or (
            volume.status == "available" and any(use.running_with_nothing for use in uses[volume.pk])
        ):
            continue
        at_rest = locate(volume).state not in ("changing", "unknown") and not volume.missing_since
        sure = read_at and at_rest and volume.pk not in unsettled
        away = [use for use in uses[volume.pk] if read_at and _is_overdue(use, read_at)] if sure else []
        yield _problem(volume, away, uses[volume.pk]) if away else undecided(volume)


def _moved_since_mesos_spoke(cluster: Cluster, volumes: Collection[int]) -> set[int]:
    """Those that may have followed their app to a task which the mirror does not show yet."""
    now = timezone.now()
    seen_at = now if cluster.live else cluster.last_success or now
    # A move that falls between two polls leaves the status, and so `status_since`, as it was.
    moves = Event.objects.filter(Q(type=Event.Type.ADDED) | Q(changes__has_key="attached_to"), kind=Volume.KIND)
    recent = moves.filter(object_id__in=volumes, at__gt=seen_at - settings.APP_GRACE)
    return set(recent.values_list("object_id", flat=True))


def _cannot_tell(use: Use) -> bool:
    app = use.mount.app
    # An app that cannot get its volume fails and is started again, and has no task in between. In a deployment, no
    # task is known to need what only the definition names.
    has_no_task_yet = not use.tasks and (app.short_since is not None or app.state == App.State.DEPLOYING)
    return has_no_task_yet or (use.is_in_doubt and not use.is_served)


def _is_overdue(use: Use, read_at: datetime) -> bool:
    """Whether the cloud was read late enough to show an attach that was made for these tasks."""
    app = use.mount.app

    def began(task: Mounter) -> datetime | None:
        return task.started_at if task.state == "TASK_RUNNING" else app.short_since or task.started_at

    # A driver attaches a free volume as the task starts.
    tasks = use.without if use.held_by or not use.mount.driver else []
    has_waited = any(since + settings.APP_GRACE <= read_at for since in filter(None, map(began, tasks)))
    return has_waited and app.state != App.State.DEPLOYING


def _problem(volume: Volume, away: list[Use], uses: list[Use]) -> Problem:
    location, apps = locate(volume), {use.mount.app: use.without for use in away}
    where = " and ".join(f"{app} {tasks_phrase(tasks)}" for app, tasks in apps.items())
    message = f"{volume} is {location.phrase}, but its app {where}."
    if volume.managed_by:
        message += f" The driver {volume.managed_by} manages it."
    task = away[0].without[0]
    in_use = any(use.is_served for use in uses) and not volume.multiattach
    if volume.managed_by or in_use or any(place.obstacle for place in location.places):
        action = Link("Review", volume.get_absolute_url())
    elif location.places and not volume.multiattach:
        action = Link("Move", f"{row_url('volumes', volume.pk, 'move')}?{urlencode({'q': task.node})}")
    else:
        action = Link("Attach", f"{row_url('volumes', volume.pk, 'attach')}?{urlencode({'q': task.node})}")
    links = [*map(link_to, apps), *(link_to(place.server) for place in location.places if place.server)]
    # The holder is named too, since this finding stays for a moment after its recovery has freed the volume.
    holders = [each for place in location.places if place.node for each in node_reason(place.node.pk)]
    reason = [*volume_reason(volume.pk, behind="volume_away_from_app"), *holders]
    clues = Clues(reasons=[reason], degraded=sorted(app.name for app in apps))
    return Problem(volume, Severity.HIGH, message, action, links, node_id=task.node_id, clues=clues)
