"""The volumes beneath a chain. Each says where it is, or whose it is, since the columns above may lead elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import prefetch_related_objects

from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.local_volumes import LocalVolume
from console.models.locations import Location, locate, places_of_each
from console.models.mesos import Task
from console.models.nodes import Node
from console.nodes import node_contents
from console.workloads.owners import volumes_of_task
from console.workloads.volume_places import mounts_of_apps

SHOWN = 3
NOT_ITS_SERVER = "not to the task's server"
_WHICH_IS_WHOSE = "Mesos does not tell which task has which volume"


@dataclass(frozen=True)
class Shelf:
    title: str = ""
    notes: dict[Volume | LocalVolume, str] = field(default_factory=dict)
    """Every volume. Only the first few need a note."""
    url: str = ""
    """The page that lists them all."""


def of_apps(apps: Sequence[App]) -> Shelf:
    """The volumes of some apps of one cluster."""
    wanted = frozenset(app.name for app in apps if app.volumes)
    mounts = mounts_of_apps(apps[0].cluster_id, wanted) if wanted else []
    volumes: dict[Volume | LocalVolume, int | None] = {}
    found = [mount for mount in mounts if mount.volume and mount.app in apps]
    found.sort(key=lambda mount: (mount.volume and mount.volume.name, mount.volume_id))
    mounting = {mount.app_id for mount in found if mount.current}
    for mount in found:
        if mount.volume and (mount.current or not (mount.app_id in mounting or mount.volume.gone_at)):
            volumes[mount.volume] = mount.app_id
    local = LocalVolume.objects.filter(app__in=apps, gone_at=None).prefetch_related("agent", "node")
    volumes |= {
        volume: volume.app_id
        for volume in sorted(local.order_by("persistence_id"), key=lambda each: each.tone == "good")
    }
    owners = [app for app in apps if app.pk in volumes.values()]
    notes, names = _places(list(volumes)), {app.pk: str(app) for app in apps}
    if len(owners) == 1:
        return Shelf(f"of {owners[0]}", notes, owners[0].get_absolute_url())
    return Shelf("", {volume: f"of {names[volumes[volume] or 0]}, {note}" for volume, note in notes.items()})


def of_task(task: Task, app: App) -> Shelf:
    in_use = app.local_volumes.filter(agent=task.agent_id or 0, in_use=True, gone_at=None)
    local = list(in_use.select_related("agent", "node").order_by("persistence_id"))
    notes = _places([*volumes_of_task(task, app), *local], task.node if task.is_live else None)
    if local and any(each != task for each in tasks_beside(local[0])):
        notes |= {volume: f"{notes[volume]}; {_WHICH_IS_WHOSE}" for volume in local}
    return Shelf(f"of {app}", notes, app.get_absolute_url())


def of_host(node: Node | None, server: Server | None) -> Shelf:
    attachments = list(node_contents.attachments().filter(server=server).select_related("volume")) if server else []
    # Those that an app is known to have come first, and a root disk last.
    attachments.sort(key=lambda each: (vars(each)["root"], not each.volume.apps))
    notes: dict[Volume | LocalVolume, str] = {}
    for each in attachments:
        whose = f"belongs to {', '.join(each.volume.apps)}" if each.volume.apps else "no app is known to mount it"
        notes[each.volume] = "the root disk" if vars(each)["root"] else whose
    for volume in node.local_volumes.filter(gone_at=None).prefetch_related("agent", "app") if node else ():
        name = volume.app or volume.named_app
        notes[volume] = f"local, belongs to {name}" if name else "local, no app is known to have it"
    host = node or server
    return Shelf("on this host", notes, host.get_absolute_url() if host else "")


def beside(location: Location, nodes: Sequence[Node], *, all_shown: bool) -> Shelf:
    """One cloud volume, beneath the nodes of the tasks that mount it."""
    return Shelf("", {location.volume: _place(location, nodes if all_shown else [])})


def of_local(volume: LocalVolume, tasks: Sequence[Task]) -> Shelf:
    note = _places([volume])[volume]
    return Shelf("", {volume: f"{note}; {_WHICH_IS_WHOSE}" if len(tasks) > 1 else note})


def tasks_beside(volume: LocalVolume) -> list[Task]:
    """The tasks that may have a local volume: its app's on its agent, unless nothing has it."""
    if volume.app is None or volume.gone_at or not volume.in_use:
        return []
    there = node_contents.tasks_held().filter(node=volume.node_id or 0, agent=volume.agent_id)
    return list(there.filter(framework=volume.app.framework_id, app=volume.app.name).order_by("pk"))


def _places(volumes: list[Volume | LocalVolume], node: Node | None = None) -> dict[Volume | LocalVolume, str]:
    prefetch_related_objects([each for each in volumes[:SHOWN] if isinstance(each, Volume)], places_of_each())
    return dict.fromkeys(volumes, "") | {
        each: _place(locate(each), [node] if node else [])
        if isinstance(each, Volume)
        else f"on the disk of {each.node or each.agent}"
        for each in volumes[:SHOWN]
    }


def _place(location: Location, expected: Sequence[Node]) -> str:
    """Where a volume is. It says so if that is none of the servers that it is expected on."""
    servers = {node.server_id for node in expected if node.trusted_server}
    held_by = {place.server.pk for place in location.places if place.server}
    away = location.state == "attached" and len(servers) == len(expected) > 0 and not servers & held_by
    return f"{location.phrase}, {NOT_ITS_SERVER}" if away else location.phrase
