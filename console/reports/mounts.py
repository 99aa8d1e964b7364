"""What the pages of an app, a task and a volume say of their mounts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from console.db.bulk import among
from console.models.apps import App
from console.models.clouds import Volume
from console.models.locations import places_of_each
from console.models.mesos import Task
from console.models.mounts import Mount
from console.workloads.claims import OtherClaim, other_claims
from console.workloads.volume_places import Use, read_uses, tasks_phrase, uses_of_apps

MOST_CANDIDATES = 10


@dataclass
class MountLine:
    """One app and one volume, in however many ways it knows that; or one name that is not settled."""

    mounts: list[Mount] = field(default_factory=list)
    away: str = ""
    """Where the app is without it, as in "runs on a"."""
    candidates: Sequence[Volume] = ()
    """The first of the volumes that an ambiguous name fits."""

    @property
    def mount(self) -> Mount:
        return self.mounts[0]

    @property
    def is_current(self) -> bool:
        return not self.mount.app.gone_at and any(mount.current for mount in self.mounts)

    @property
    def can_be_taken_back(self) -> bool:
        return self.mount.volume is not None and any(mount.can_be_taken_back for mount in self.mounts)

    @property
    def origins(self) -> str:
        return ", and ".join(dict.fromkeys(map(_origin, self.mounts)))


def _origin(mount: Mount) -> str:
    return f"through the claim {mount.claim}" if mount.claim else mount.get_origin_display()


def lines_of_app(app: App) -> list[MountLine]:
    if not app.volumes:
        return []
    lines = _lines([use for use in uses_of_apps(app.cluster_id, frozenset([app.name])) if use.mount.app_id == app.pk])
    if open_names := {line.mount.name for line in lines if line.mount.is_ambiguous}:
        fitting = Volume.objects.filter(cloud__clusters=app.cluster_id, name__in=among(open_names), gone_at=None)
        volumes = list(fitting.prefetch_related(places_of_each()).order_by("pk"))
        for line in lines:
            if line.mount.is_ambiguous:
                line.candidates = [volume for volume in volumes if volume.name == line.mount.name][:MOST_CANDIDATES]
    return sorted(lines, key=lambda line: str(line.mount))


def claims_left(app: App, lines: Sequence[MountLine]) -> list[OtherClaim]:
    """Its claims that none of its lines accounts for."""
    return other_claims(app, (mount.claim for line in lines for mount in line.mounts if mount.current))


def lines_of_volume(volume: Volume) -> list[MountLine]:
    """Its apps, and then those whose name for a volume may mean this one."""
    meant = Mount.objects.filter(volume=volume)
    if not volume.gone_at:
        unsettled = {"volume": None, "fits__gt": 1, "app__gone_at": None}
        meant |= Mount.objects.filter(name=volume.name, app__cluster__cloud=volume.cloud_id, **unsettled)
    uses: list[Use] = []
    for cluster_id in meant.order_by("app__cluster").values_list("app__cluster", flat=True).distinct():
        theirs = Mount.objects.filter(app__in=meant.values("app"), app__cluster=cluster_id)
        uses += read_uses(cluster_id, theirs.select_related("app__cluster", "volume"))
    pks = set(meant.values_list("pk", flat=True)) if uses else set()
    lines = _lines([use for use in uses if use.mount.pk in pks])
    return sorted(lines, key=lambda line: (line.mount.is_ambiguous, line.mount.app.name))


def volumes_of_task(task: Task) -> list[tuple[str, Volume | None]]:
    """Each of its volumes' names, with the volume where its app knows exactly one by that name."""
    if not task.volumes:
        return []
    mounts = Mount.objects.filter(app__framework=task.framework_id, app__name=task.app).select_related("volume")
    known: dict[str, set[Volume]] = defaultdict(set)
    for mount in mounts:
        for name in (mount.name, str(mount)):
            known[name] |= {mount.volume} if mount.volume else set()
    return [(name, next(iter(known[name])) if len(known[name]) == 1 else None) for name in task.volumes]


def _lines(uses: Sequence[Use]) -> list[MountLine]:
    lines: dict[tuple[int, int | str], MountLine] = defaultdict(MountLine)
    for use in uses:
        line = lines[use.mount.app_id, use.mount.volume_id or use.mount.name]
        line.mounts.append(use.mount)
        line.away = line.away or (tasks_phrase(use.without) if use.without else "")
    return list(lines.values())
