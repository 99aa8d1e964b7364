"""Whether apps' volumes are where their tasks are. Findings, causes and pages all go by this."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Prefetch, QuerySet

from console.db.bulk import among
from console.db.once import read_once
from console.models.apps import App
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.locations import Place, locate, places_of_each
from console.models.mesos import Task
from console.models.mounts import Mount
from console.models.nodes import Node
from console.routes.inputs import open_tasks
from console.workloads.claims import driver_errors
from console.workloads.instances import LostHosts, lost_hosts
from console.workloads.mounters import Mounter, needing, read_mounters
from console.workloads.volume_names import holders
from providers.mesos.records import LIVE_STATES

# Other drivers keep their volumes elsewhere, so it is no fault that the cloud lacks them.
_CLOUD_DRIVER = re.compile(r"^$|rex-?ray|cinder|openstack|rackspace", re.IGNORECASE)
_ORDER = ("name", "origin", "pk")


@dataclass
class Use:
    """One app's use of one volume, or of a name that is not settled."""

    mount: Mount
    tasks: Sequence[Mounter]
    """Those that need it."""
    others: Sequence[Mount]
    """All of the app's mounts."""
    at_hand: Mapping[int, Sequence[Mount]]
    """By a task's row, the mounts that it needs and whose volumes its server holds."""

    @cached_property
    def held_by(self) -> set[str]:
        return holders(self.mount.volume) if self.mount.volume else set()

    @property
    def is_served(self) -> bool:
        """Whether the server of any of its tasks holds it."""
        return any(task.server_id in self.held_by for task in self.tasks)

    @property
    def is_in_doubt(self) -> bool:
        """Whether a task's server is not known, and so may be the one that holds it."""
        return any(not task.server_id for task in self.tasks)

    @cached_property
    def without(self) -> list[Mounter]:
        """The tasks whose server is known not to hold it, and should."""
        volume = self.mount.volume
        if volume is None or volume.gone_at or (not volume.multiattach and (self.is_served or self.is_in_doubt)):
            return []
        lacking = [task for task in self.tasks if task.server_id and task.server_id not in self.held_by]
        return [task for task in lacking if not self._has_its_own(task)]

    @property
    def running_with_nothing(self) -> list[Mounter]:
        """The tasks that run though their driver's volume is attached nowhere, which no driver allows."""
        free = self.mount.driver and self.mount.volume and not self.held_by
        return [task for task in self.without if task.state == "TASK_RUNNING"] if free else []

    @property
    def own_tasks(self) -> list[Mounter]:
        """Those whose volume it is, rather than another instance's."""
        mount, holding = self.mount, [task for task in self.tasks if task.server_id in self.held_by]
        has_namesake = any(each.name == mount.name and each is not mount for each in self.others)
        is_spoken_for = _may_be_one_of_many(mount) and any(task.state == "TASK_RUNNING" for task in holding)
        if holding and (has_namesake or is_spoken_for):
            return holding
        return [task for task in self.tasks if task.server_id in self.held_by or not self._has_its_own(task)]

    @cached_property
    def _has_several_instances(self) -> bool:
        app, nodes = self.mount.app, {task.node_id for task in self.tasks if task.state in LIVE_STATES}
        return bool(max(app.wanted or 0, len(nodes), app.peaks[0][0] if app.peaks else 0) > 1)

    def _has_its_own(self, task: Mounter) -> bool:
        """Whether the task is one of several instances with a volume each, and its server holds another of those."""
        any_will_do = self._has_several_instances and _may_be_one_of_many(self.mount)
        return any(
            other.name == self.mount.name or (any_will_do and not _is_shared(other))
            for other in self.at_hand.get(task.pk, ())
        )


def _may_be_one_of_many(mount: Mount) -> bool:
    """A container needs every volume that it names, but a label or an operator names those of all instances."""
    return not mount.is_a_tasks_own and not _is_shared(mount)


def _is_shared(mount: Mount) -> bool:
    return bool(mount.volume and mount.volume.multiattach)


def uses_of(mounts: Sequence[Mount], tasks: Sequence[Mounter], lost: LostHosts | None = None) -> list[Use]:
    """The uses of all of one app's mounts. With `lost`, only tasks that are alive on a host in touch count."""
    at_hand: dict[int, list[Mount]] = defaultdict(list)
    uses = [
        Use(mount, [task for task in needing(mount, tasks) if lost is None or task.is_alive(lost)], mounts, at_hand)
        for mount in mounts
    ]
    for use in uses:
        for task in use.tasks:
            if task.server_id in use.held_by:
                at_hand[task.pk].append(use.mount)
    return uses


@read_once
def mounts_of_apps(cluster_id: int, names: frozenset[str]) -> list[Mount]:
    """The mounts of a cluster's apps of these names, as `with_places` loads them."""
    mounts = Mount.objects.filter(app__cluster=cluster_id, app__name__in=among(names))
    return list(with_places(mounts).order_by(*_ORDER))


@read_once
def uses_of_apps(cluster_id: int, names: frozenset[str]) -> list[Use]:
    return _uses(cluster_id, mounts_of_apps(cluster_id, names))


def read_uses(cluster_id: int, mounts: QuerySet[Mount]) -> list[Use]:
    """The uses of a cluster's mounts, in a fixed number of queries. `mounts` must hold all of each app's."""
    return _uses(cluster_id, mounts.order_by(*_ORDER))


def _uses(cluster_id: int, mounts: Iterable[Mount]) -> list[Use]:
    by_app: dict[App, list[Mount]] = defaultdict(list)
    for mount in mounts:
        by_app[mount.app].append(mount)
    if not by_app:
        return []
    lost = lost_hosts(cluster_id)
    tasks = read_mounters(open_tasks(cluster_id).filter(app__in=among({app.name for app in by_app})))
    return [use for app, own in by_app.items() for use in uses_of(own, tasks[app.framework_id, app.name], lost)]


def with_places(mounts: QuerySet[Mount]) -> QuerySet[Mount]:
    """The mounts with their apps and volumes, and with what `locate` needs."""
    volumes = Volume.objects.prefetch_related(places_of_each())
    return mounts.select_related("app").prefetch_related(Prefetch("volume", volumes))


def tasks_phrase(tasks: Sequence[Mounter]) -> str:
    """Such as "runs on a and b", to follow an app's name."""
    nodes = sorted({task.node or "" for task in tasks})
    listed = " and ".join(nodes) if len(nodes) <= 2 else f"{nodes[0]} and {len(nodes) - 1:,} more nodes"
    return f"{'runs' if any(task.state == 'TASK_RUNNING' for task in tasks) else 'is being started'} on {listed}"


def volume_troubles(cluster: Cluster, apps: Sequence[App]) -> dict[int, list[tuple[str, Volume | None]]]:
    """For each app, the sentences that say how a volume keeps it from running, in a fixed number of queries."""
    mounting = [app for app in apps if app.volumes]
    if not mounting or cluster.cloud is None or cluster.cloud.last_success is None:
        return {}
    uses = uses_of_apps(cluster.pk, frozenset(app.name for app in mounting))
    failed_pks = [app.last_task_pk for app in mounting if app.last_task_pk and app.last_ending == App.Ending.FAILED]
    failed = read_mounters(Task.objects.filter(pk__in=failed_pks))
    age = " That is as the cloud last said, which may be out of date." if cluster.cloud.stale else ""
    found: dict[int, dict[object, tuple[str, Volume | None]]] = defaultdict(dict)
    errors = driver_errors(cluster, (use.mount.volume for use in uses if use.mount.volume))
    for use in uses:
        mount = use.mount
        troubles = _troubles(use, failed[mount.app.framework_id, mount.app.name], str(cluster.cloud))
        text = next(troubles, "")
        if mount.volume and (refusals := errors.get(mount.volume.persistent_volume)):
            text = " ".join([text or f"Its volume {mount.volume} is {locate(mount.volume).phrase}.", *refusals])
        if text:
            found[mount.app_id].setdefault(mount.volume or mount.name, (text + age, mount.volume))
    return {pk: list(own.values()) for pk, own in found.items()}


def _troubles(use: Use, failed: Sequence[Mounter], cloud: str) -> Iterator[str]:
    mount, volume = use.mount, use.mount.volume
    if mount.is_claimed and not mount.current:
        return  # the pod that lacks a volume exists, and names it
    if mount.is_ambiguous:
        yield f"Its volume is in doubt: cloud {cloud} has {mount.fits:,} named {mount}."
    if volume is None:
        if _CLOUD_DRIVER.search(mount.driver):
            yield f"Its volume {mount} is missing: cloud {cloud} has none of that name."
        return
    if volume.gone_at:
        yield f"Its volume {volume} was deleted."
    location = locate(volume)
    if not volume.multiattach and not use.is_served:
        for place in location.places:
            if death := _death(place):
                held = "is still attached to" if location.state == "attached" else "was last seen on"
                yield f"Its volume {volume} {held} {place.name}, {death}."
    if use.without:
        yield f"Its volume {volume} is {location.phrase}, but the app {tasks_phrase(use.without)}."
    # Between two attempts it has no task.
    if use.held_by and not use.tasks and not volume.multiattach:
        for task in next(each for each in uses_of(use.others, failed) if each.mount is mount).without:
            last = "pod" if mount.claim else "task"
            yield f"Its volume {volume} is {location.phrase}, but its last {last} was started on {task.node}."


def _death(place: Place) -> str:
    """Why nothing runs on a volume's holder, or blank."""
    server, node = place.server, place.node
    if server and server.is_off:
        return f"which is {'deleted' if server.gone_at else server.status}"
    if node and not node.match_doubt and not node.excluded and (node.gone_at or node.ready != Node.Ready.TRUE):
        return f"whose node is {node.condition}"
    return ""
