"""Which other findings may explain an app that is short of instances, or keeps failing."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, F, Q
from django.utils import timezone
from msgspec.structs import replace

from console.findings.lost_nodes import NODE_FOLLOWS_TASKS, ahead_of_their_nodes, node_reason
from console.kinds.finding_clues import Clues, Reason, app_named, suspect, thing
from console.models.apps import App
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.held_tasks import LOST_WITH_NODE
from console.models.mesos import Framework
from console.models.mounts import Mount
from console.models.nodes import Node
from console.nodes.node_contents import tasks_held
from console.workloads.causes import Cause

# The deepest first.
_OF_A_VOLUME = (
    *("volume_operation_stuck", "volume_stranded", "volume_left_detached", "volume_changed_late"),
    *("volume_stuck", "attachment_mismatch", "volume_away_from_app"),
)
# A task that was started while its volume was out of reach takes this long to give up.
_FAILS_WITHIN = timedelta(minutes=2)
_MESOS_NOTICES_WITHIN = timedelta(seconds=90)


class Stranding(NamedTuple):
    """A time for which a volume was on a dead host."""

    volume_id: int
    node_id: int | None
    opened_at: datetime
    gone_at: datetime | None

    def holds(self, moment: datetime) -> bool:
        return self.opened_at - LOST_WITH_NODE <= moment <= (self.gone_at or moment) + _FAILS_WITHIN

    @property
    def reason(self) -> Reason:
        return [*volume_reason(self.volume_id), *node_reason(self.node_id)]


def volume_reason(volume_id: int, *, behind: str = "") -> Reason:
    """A volume's findings, or only those that lie deeper than the kind `behind`."""
    kinds = _OF_A_VOLUME[: _OF_A_VOLUME.index(behind)] if behind else _OF_A_VOLUME
    return [suspect(kind, thing(Volume, volume_id)) for kind in kinds]


def strandings_of(apps: Collection[App], since: datetime) -> dict[int, list[Stranding]]:
    """For each app, when its volumes were stranded, the latest first. Its trouble outlasts their release a little."""
    if not (mounting := [app.pk for app in apps if app.volumes]):
        return defaultdict(list)
    mounts = Mount.objects.filter(app__in=mounting, volume__isnull=False)
    recent = Finding.objects.filter(Q(gone_at=None) | Q(gone_at__gte=since), kind="volume_stranded")
    recent = recent.filter(subject_kind=Volume.KIND, subject_id__in=mounts.values("volume"))
    of_volume: dict[int, list[Stranding]] = defaultdict(list)
    of_app: dict[int, list[Stranding]] = defaultdict(list)
    for row in recent.order_by("-pk").values_list("subject_id", "node", "opened_at", "gone_at"):
        of_volume[row[0]].append(Stranding(*row))
    for app, volume in mounts.order_by("volume").values_list("app", "volume").distinct() if of_volume else ():
        of_app[app] += of_volume[volume]
    return of_app


def clues_of_apps(cluster: Cluster, apps: Sequence[App], causes: dict[int, list[Cause]]) -> dict[int, Clues]:
    """The clues of each app that `causes` has, in a fixed number of queries."""
    if not (short := [app for app in apps if app.pk in causes]):
        return {}
    lost = _lost_tasks(cluster, short)
    strandings = strandings_of(short, min(app.short_since or timezone.now() for app in short))
    early = ahead_of_their_nodes(cluster, {app.name for app in short})
    checked = cluster.app_definitions.filter(healthy__isnull=False).values_list("framework", "name")
    marathon_checks = set(checked) if lost else set()
    found = {}
    for app in short:
        since = app.short_since
        # Marathon's own check misses a dead host's task before Mesos misses the host.
        if since and lost.get(app.pk) and (app.framework_id, app.name) in marathon_checks:
            since += _MESOS_NOTICES_WITHIN
        clues = _clues(app, causes[app.pk], lost.get(app.pk, {}), strandings[app.pk])
        found[app.pk] = replace(clues, since=since, cause_due=NODE_FOLLOWS_TASKS if app.name in early else 0)
    return found


def hurt_within_grace(cluster: Cluster, nodes: Sequence[Node]) -> dict[int, list[App]]:
    """For each lost node, the apps that it has just left short or empty, and whose own findings do not say so yet."""
    # The sum keeps the database from the cluster's index: nearly every app is well.
    apps = App.objects.alias(owner=F("cluster") + 0).filter(owner=cluster.pk, review_at__isnull=False, gone_at=None)
    emptied = Q(state=App.State.DEGRADED, none_since__isnull=False)
    short = list(apps.filter(Q(state=App.State.OK, short_since__isnull=False) | emptied).order_by("name"))
    lost, well_at = _lost_tasks(cluster, short) if short else {}, {node.pk: node.last_ready_at for node in nodes}
    hurt: dict[int, list[App]] = defaultdict(list)
    for app in short:
        for pk in lost.get(app.pk, ()):
            if (began := app.none_since or app.short_since) and began > (well_at.get(pk) or began):
                hurt[pk].append(app)
    return hurt


def _lost_tasks(cluster: Cluster, apps: Sequence[App]) -> dict[int, dict[int, int]]:
    """For each app, how many tasks it lost with each node. One that it has been whole without since does not count."""
    dead = cluster.nodes.filter(ready__in=(Node.Ready.FALSE, Node.Ready.UNKNOWN), gone_at=None)
    held = tasks_held().filter(node__in=dead).values_list("framework", "app", "node", "node__ready_since")
    by_key = {(app.framework_id, app.name): app for app in apps}
    lost: dict[int, dict[int, int]] = defaultdict(dict)
    for framework, name, node, lost_at, count in held.annotate(Count("pk")).order_by("node"):
        app = by_key.get((framework, name))
        if app and app.short_since and lost_at and lost_at >= app.short_since - LOST_WITH_NODE:
            lost[app.pk][node] = count
    return lost


def _clues(app: App, causes: list[Cause], lost: dict[int, int], strandings: list[Stranding]) -> Clues:
    looping = suspect("crash_loop", app)
    abandoned = suspect("framework_gone", thing(Framework, app.framework_id))
    stuck = suspect("deployment_stuck", app)
    own = [looping, abandoned, stuck, suspect("stale_marathon", thing(Cluster, app.cluster_id))]
    volumes = list(_volume_reasons(app, causes, strandings))
    reasons = [*map(node_reason, lost), *volumes]
    natures = {cause.nature for cause in causes}
    # Tasks that lack their volume fail in every way.
    if not volumes:
        failed_since = "ended" in natures and not _ended_before(app)
        lacks_more = bool(app.wanted and app.wanted - app.available > sum(lost.values()))
        if "unhealthy" in natures:
            reasons.append([looping])
        elif not lost or failed_since or lacks_more:
            reasons.append(own)
    is_down = app.state == App.State.DOWN
    return Clues(
        reasons=reasons,
        also=[looping, abandoned],
        covers=[app_named(app.cluster_id, app.name)],
        down=[app.name] if is_down else [],
        degraded=[] if is_down else [app.name],
    )


def _ended_before(app: App) -> bool:
    return bool(app.last_ended_at and app.short_since and app.last_ended_at < app.short_since)


def _volume_reasons(app: App, causes: list[Cause], strandings: list[Stranding]) -> Iterator[Reason]:
    failed_at = app.last_ended_at if app.last_ending == App.Ending.FAILED else None
    stranded = {}
    for each in reversed(strandings):
        was_over = each.gone_at and app.short_since and each.gone_at < app.short_since
        # A task that has failed since the volume's release has a reason of its own.
        has_failed_since = failed_at and failed_at > each.opened_at and not each.holds(failed_at)
        if not (was_over or has_failed_since):
            stranded[each.volume_id] = each
    yield from (each.reason for each in stranded.values())
    for cause in causes:
        if cause.nature == "volume" and not (cause.subject and cause.subject.pk in stranded):
            yield volume_reason(cause.subject.pk) if cause.subject else [suspect("crash_loop", app)]
