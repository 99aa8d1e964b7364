"""What becomes of each volume of a dead node's server: it is released, moved or left."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import prefetch_related_objects

from console.errors import Conflict, Refused
from console.maintenance.actions import why_immovable
from console.models.apps import App
from console.models.clouds import Server, Volume
from console.models.locations import places_of_each
from console.models.nodes import Node
from console.nodes.node_contents import attachments
from console.recovery.lost_apps import LostApp
from console.recovery.places import Places
from console.schedulers.fencing import OwnVolume
from console.volumes import eligibility, naming
from console.volumes.previews import PEER, best_first
from console.workloads.mounters import Mounter
from console.workloads.owners import Owners, owners_of
from console.workloads.volume_places import uses_of_apps


@dataclass
class HeldVolume:
    volume: Volume
    owners: Owners
    root: bool
    obstacle: str
    """Why it cannot leave at all, or blank."""
    own: OwnVolume | None = None
    """Set if only the scheduler's driver may move it."""
    needed_by: list[App] = field(default_factory=list)
    released: bool = False
    target: Server | None = None
    why: str = ""
    """A sentence that gives the reason for its fate."""

    @property
    def leaves(self) -> bool:
        return self.released or self.target is not None

    @property
    def driver(self) -> str:
        return self.own.driver if self.own else self.owners.driver

    @property
    def is_followed(self) -> bool:
        return self.released and self.own is not None

    @property
    def may_be_sent(self) -> bool:
        """Whether a person may say where it goes."""
        return not (self.obstacle or self.released)

    @property
    def target_name(self) -> str:
        return str(getattr(self.target, "node", self.target) or "")


def held_volumes(node: Node, own: Mapping[str, OwnVolume]) -> list[HeldVolume]:
    """The volumes of the node's server and the scheduler's `own`, each left until `propose` says otherwise."""
    held = list(attachments().filter(server=node.server).select_related("volume__cloud")) if node.server else []
    volumes, roots = [each.volume for each in held], {each.volume for each in held if vars(each)["root"]}
    if elsewhere := own.keys() - {volume.volume_id for volume in volumes}:
        others = Volume.objects.filter(cloud=node.cluster.cloud_id or 0, volume_id__in=elsewhere, gone_at=None)
        volumes += [each for each in others.select_related("cloud").order_by("name", "pk") if each not in volumes]
    prefetch_related_objects(volumes, places_of_each())
    owners = owners_of(volumes)
    doubt = node.match_doubt and f"It is attached to {node.server}, which may not be this host."
    found = []
    for volume in volumes:
        its = own.get(volume.volume_id)
        obstacle = its.why_left if its else doubt or why_immovable(volume, node, stopping=True)
        found.append(HeldVolume(volume, owners[volume.pk], volume in roots, obstacle, its))
    return found


def propose(node: Node, volumes: Sequence[HeldVolume], apps: Sequence[LostApp], places: Places) -> None:
    by_app = {each.app: each for each in apps}
    targets = _Targets(node, volumes, places)
    for held in volumes:
        users = [by_app[app] for app in held.owners.apps if app in by_app and (held.owners.current or by_app[app].lost)]
        if held.volume.multiattach:
            users = [each for each in users if not each.is_back or targets.lacking[held.volume.pk]]
        held.needed_by = [] if held.root else [each.app for each in users]
        if held.obstacle:
            held.why = "It is the root disk." if held.root else held.obstacle
        elif held.own:
            held.released, held.why = True, f"The driver {held.driver} moves it. Moorage only follows it."
        elif held.owners.driver and any(not app.gone_at for app in held.owners.apps):
            held.released, held.why = True, f"The driver {held.owners.driver} attaches it where its app starts."
        elif users:
            held.target, held.why = targets.choose(held.volume, users[0])
        else:
            held.why = "No app needs it elsewhere." if held.volume.multiattach else "No app uses it."


def redirect(node: Node, volumes: Sequence[HeldVolume], moves: Mapping[Volume, Server | None]) -> None:
    """Put a person's choices in place of what was proposed. None leaves a volume where it is."""
    by_volume = {held.volume: held for held in volumes}
    for volume, target in moves.items():
        held = by_volume.get(volume)
        if held is None:
            raise Conflict(f"{volume} is not attached to {node}'s server.")
        if held.own:
            raise Refused(f"The driver {held.driver} manages {volume}, and decides where it goes.")
        if held.released:
            raise Refused(f"The driver {held.owners.driver} manages {volume}, so it is only released.")
        if target and held.obstacle:
            raise Conflict(f"{volume} cannot be moved. {held.obstacle}")
        if target != held.target:
            held.target, held.why = target, "That was chosen for it." if target else "It was chosen to stay."
    planned: Counter[Server] = Counter()
    for held in volumes:
        if held.target:
            _require_able(node, held.volume, held.target, planned[held.target])
            planned[held.target] += 1


def find_moves(node: Node, named: Iterable[tuple[str, str]]) -> dict[Volume, Server | None]:
    """The `moves` that pairs of a volume's and a target's names mean. A blank target leaves the volume."""
    moves: dict[Volume, Server | None] = {}
    for name, target in named:
        volume = naming.find_volume(name, node.cluster.cloud)
        if volume in moves:
            raise Refused(f"{volume} is named twice.")
        moves[volume] = naming.find_target(target, volume) if target else None
    return moves


def _require_able(node: Node, volume: Volume, target: Server, planned: int) -> None:
    if target == node.server:
        raise Refused(f"{volume} cannot go to {target}, which is the dead node's own server.")
    if target.cloud_id != volume.cloud_id:
        raise Refused(f"{target} is in cloud {target.cloud}, and {volume} in {volume.cloud}.")
    if why := eligibility.why_not_take(target, volume, planned):
        raise Conflict(f"{volume} cannot go to {target}, which {why}.")


class _Targets:
    """Chooses a server for each volume that people attach, and remembers what it has chosen."""

    def __init__(self, node: Node, volumes: Sequence[HeldVolume], places: Places) -> None:
        self._node, self._places = node, places
        self._planned: Counter[Server] = Counter()
        self._chosen: dict[App, list[Server]] = defaultdict(list)
        self.lacking: dict[int | None, list[Mounter]] = defaultdict(list)
        """By a volume's row, the tasks that need it and are on a server without it."""
        self._peers: dict[App, set[int | None]] = defaultdict(set)
        names = frozenset(app.name for held in volumes for app in held.owners.apps)
        for use in uses_of_apps(node.cluster_id, names) if names else ():
            self.lacking[use.mount.volume_id] += use.without
            self._peers[use.mount.app].update(task.node_id for task in use.tasks)

    def choose(self, volume: Volume, user: LostApp) -> tuple[Server | None, str]:
        app, chosen, lacking = user.app, self._chosen[user.app], self.lacking[volume.pk]
        if not lacking and user.is_back:
            return None, f"{app} runs on no server that is known to lack it."
        peers = self._peers[app]
        wanted = {task.node_id for task in lacking} or self._places.with_room(app, user.definition, peers)
        able = eligibility.eligible_servers(volume.cloud, eligibility.binding_zone(volume))
        ranked = best_first(able.filter(node__cluster=self._node.cluster_id), self._node.server).select_related("node")
        holders, most = {each["server_id"] for each in volume.attached_to}, volume.cloud.max_volumes_per_server
        servers = [
            server
            for server in ranked.filter(node__match_doubt="")
            if server.node.pk in wanted
            and (lacking or vars(server)["rank"] <= PEER)
            and server.server_id not in holders
            and vars(server)["volume_count"] + self._planned[server] < most
        ]
        if not servers and lacking:
            return None, f"{app} runs on {lacking[0].node}, whose server cannot take it."
        if not servers:
            return None, f"No server that could take it is one where {app} may run. {user.nowhere}".strip()
        # One instance needs all its volumes together, and several need one each.
        best = min(servers, key=lambda server: (server in chosen) == (user.lost > 1))
        chosen.append(best)
        self._planned[best] += 1
        return best, f"{app} runs there now." if lacking else f"{app} may run there."
