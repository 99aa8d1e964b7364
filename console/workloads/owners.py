"""Whose a cloud volume is, and which tasks mount it, for whatever sets volumes beside tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Q

from console.db.bulk import among
from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.mesos import Task
from console.models.mounts import Mount
from console.words import some_of
from console.workloads.mounters import Mounter, read_mounters
from console.workloads.volume_places import Use, uses_of


@dataclass(frozen=True)
class Owners:
    """The mounts of one volume: the present ones or, if it has none, the last."""

    mounts: Sequence[Mount] = ()
    volume_driver: str = ""
    """That of its PersistentVolume, which it has even with no mount."""

    def __bool__(self) -> bool:
        return bool(self.mounts)

    @property
    def apps(self) -> list[App]:
        return list(dict.fromkeys(mount.app for mount in self.mounts))

    @property
    def names(self) -> str:
        return some_of([str(app) for app in self.apps])

    @property
    def current(self) -> bool:
        return any(mount.current for mount in self.mounts)

    @property
    def driver(self) -> str:
        """Blank once a PersistentVolume is deleted, though its mounts still say who attached it."""
        return self.volume_driver or next(
            (each.driver for each in self.mounts if each.driver and not each.is_claimed), ""
        )

    def warning(self, mounters: Iterable[Mounter], server: Server | None, place: str) -> str:
        """What to know before taking the volume from a server. Blank if no app uses it there, and it has no driver."""
        writing = server.server_id if server and not server.is_off else None
        if users := sorted({task.app for task in mounters if task.matched_server_id == writing}) if writing else []:
            whose = f"{some_of(users)} {'is' if len(users) == 1 else 'are'} using it on {place}."
        elif not self:
            whose = "No app is known to mount it."
        else:
            whose = f"It belongs to {self.names}." if self.current else f"{self.names} last mounted it."
        if not self.driver:
            return whose if users else ""
        return (
            f"{whose} The driver {self.driver} manages it, and attaches it wherever the app starts. "
            "A change made by hand goes behind the driver's back, and the driver may undo it."
        )


def owners_of(volumes: Iterable[Volume]) -> dict[int, Owners]:
    """By the volume's row, in one query."""
    drivers = {volume.pk: volume.managed_by if volume.persistent_volume else "" for volume in volumes}
    found: dict[int, list[Mount]] = {pk: [] for pk in drivers}
    for mount in Mount.objects.filter(volume__in=found).select_related("app").order_by("app__name", "pk"):
        found[mount.volume_id or 0].append(mount)
    return {
        pk: Owners([each for each in mounts if each.current] or mounts, drivers[pk]) for pk, mounts in found.items()
    }


def mounters_of(owners: Iterable[Owners]) -> dict[int, list[Mounter]]:
    """The open tasks that mount each of these volumes, by its row. Those on a lost host count, since they may write."""
    found: dict[int, dict[int, Mounter]] = defaultdict(dict)
    for use in _uses({app for each in owners for app in each.apps}):
        found[use.mount.volume_id or 0].update((task.pk, task) for task in use.own_tasks)
    return defaultdict(list, {pk: list(tasks.values()) for pk, tasks in found.items()})


def volumes_of_task(task: Task, app: App) -> list[Volume]:
    """Its app's volumes, less those that it does not name, and those that are another instance's."""
    uses = [use for use in _uses([app], task) if any(each.pk == task.pk for each in use.own_tasks)]
    return list(dict.fromkeys(use.mount.volume for use in uses if use.mount.volume))


def _uses(apps: Collection[App], also: Task | None = None) -> list[Use]:
    by_app = defaultdict(list)
    mounts = Mount.objects.filter(app__in=apps, volume__isnull=False).select_related("app", "volume")
    for mount in mounts.order_by("name", "pk"):
        by_app[mount.app].append(mount)
    if not by_app:
        return []
    runs = Task.objects.filter(
        cluster__in={app.cluster_id for app in by_app}, app__in=among({app.name for app in by_app})
    )
    tasks = read_mounters(runs.filter(Q(ended_at=None, gone_at=None) | Q(pk=also.pk if also else 0)))
    return [use for app, own in by_app.items() for use in uses_of(own, tasks[app.framework_id, app.name])]
