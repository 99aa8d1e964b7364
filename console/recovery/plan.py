"""What recovering a node would do, from the mirror. The preview shows it, and the operation carries it out."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from console.errors import Conflict
from console.maintenance.packing import pack
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.local_volumes import LocalVolume
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.routes import Route
from console.models.sources import Source
from console.nodes import retirement
from console.nodes.readiness import STARTING
from console.operations import claims
from console.recovery.held_volumes import HeldVolume, held_volumes, propose, redirect
from console.recovery.lost_apps import LostApp, lost_apps, lost_at, lost_routes
from console.recovery.places import Places
from console.schedulers.fencing import Outlook, Wording
from console.schedulers.nodes import CONNECTED
from console.schedulers.recovery_orders import AppOrder, Orders, VolumeOrder
from console.schedulers.registry import scheduler_of
from console.servers.power import ASLEEP, why_not_stop
from console.snapshots.actions import why_no_snapshot
from console.words import counted, size_of, some_of


@dataclass
class Plan:
    node: Node
    obstacle: str
    """Why it would be refused now, or blank."""
    agents: list[Agent] = field(default_factory=list)
    volumes: list[HeldVolume] = field(default_factory=list)
    apps: list[LostApp] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    local_volumes: list[LocalVolume] = field(default_factory=list)
    outlook: Outlook = field(default_factory=Outlook)
    is_dead: bool = False
    digest: str = ""
    """Of what is proposed, before a person's choices. It tells whether a preview still holds."""

    @property
    def nodes(self) -> list[Node]:
        return [self.node]

    @property
    def wording(self) -> Wording:
        return scheduler_of(self.node.cluster).fencing.wording

    @property
    def marks(self) -> bool:
        """Whether the scheduler is told that the host is off, and then empties the node itself."""
        return scheduler_of(self.node.cluster).fencing.mark is not None

    @property
    def lost_at(self) -> datetime:
        return lost_at(self.node)

    @property
    def short(self) -> list[LostApp]:
        return [each for each in self.apps if not each.is_back]

    @property
    def replaced(self) -> list[LostApp]:
        return [each for each in self.apps if each.is_back]

    @property
    def stops_server(self) -> bool:
        server = self.node.trusted_server
        return server is not None and not is_powered_off(server) and server.status not in ASLEEP

    @property
    def may_free(self) -> bool:
        return any(not held.obstacle for held in self.volumes)

    @property
    def leaving(self) -> list[HeldVolume]:
        return [held for held in self.volumes if held.leaves]

    @property
    def no_snapshot(self) -> str:
        """Why the volumes that leave could not be snapshotted first, or blank."""
        return why_no_snapshot([held.volume for held in self.leaving]) if self.leaving else ""

    @property
    def fence(self) -> str:
        server = self.node.trusted_server
        if not self.is_dead:
            return "Nothing is done to it."
        if server is None:
            return f"{why_no_server(self.node)} The recovery will wait for a person to attest that the host is off."
        if server.status in ASLEEP and not server.gone_at:
            return f"{why_not_stop(server.status)} The recovery will wait for that, or for a person's word."
        if is_powered_off(server):
            return f"Its server {server} is {'deleted' if server.gone_at else server.status}. That is checked again."
        return f"Its server {server} is {server.status}, and may still be writing. It is stopped first."

    @property
    def local_data(self) -> str:
        """What would be given up with `accept_data_loss`, or blank."""
        if losses := self.outlook.losses:
            names = some_of([loss.task.task_id for loss in losses])
            return f"{counted(len(losses), self.node.cluster.words.task)} would not come back as before: {names}."
        keepers = [str(each.app) for each in self.apps if each.has_local_data]
        if not (keepers or self.local_volumes):
            return ""
        size = size_of(sum(each.size for each in self.local_volumes))
        amount = f"{counted(len(self.local_volumes), 'local volume')} ({size})" if self.local_volumes else "local data"
        return f"The host's own disk has {amount}{f' of {some_of(keepers)}' if keepers else ''}, which cannot move."

    @property
    def warnings(self) -> list[str]:
        found, (not_ready, size) = [], retirement.count_not_ready(self.node.cluster)
        if not_ready > 1 and retirement.looks_dead(not_ready, size):
            whose = f"The fault may be the network's, or {self.node.cluster.words.scheduler}'s."
            found.append(f"{not_ready:,} of {size:,} nodes are not ready. {whose}")
        if any(agent.state == Agent.State.DISCONNECTED for agent in self.agents):
            found.append(self.wording.may_be_passing)
        if (server := self.node.trusted_server) and server.locked and not server.gone_at:
            found.append(
                f"{server} is locked, so Nova refuses to stop it and to detach its volumes. Unlock it in the cloud, "
                "and read this plan again after a sync."
            )
        return found + self.outlook.warnings

    def require_possible(self, snapshot: bool) -> None:
        if why := self.obstacle or (snapshot and self.no_snapshot):
            raise Conflict(why)

    def require_consent(self, accept_data_loss: bool, how: str = "") -> None:
        if self.outlook.losses and not accept_data_loss:
            raise Conflict(f"{self.local_data} {self.wording.if_kept} {how}".strip())

    def orders(self, snapshot: bool, accept_data_loss: bool) -> Orders:
        server = self.node.trusted_server
        return Orders(
            server_id=server.server_id if server else "",
            was_off=is_powered_off(server),
            dead_agents=[agent.agent_id for agent in self.agents],
            lost_at=self.lost_at,
            snapshot=snapshot,
            accept_data_loss=accept_data_loss,
            local_volumes=[each.pk for each in self.local_volumes],
            volumes=[
                VolumeOrder(
                    held.volume.pk,
                    str(held.volume),
                    held.leaves,
                    held.target.pk if held.target else None,
                    held.target_name,
                    held.driver,
                    [app.pk for app in held.needed_by],
                    "" if held.leaves else held.why,
                    held.own.handle if held.own else "",
                )
                for held in self.volumes
            ],
            apps=[
                AppOrder(each.app.pk, str(each.app), each.had, each.was_well, each.has_local_data, each.nowhere)
                for each in self.apps
            ],
            routes=[route.pk for route in self.routes],
            lost_tasks=[loss.task.pk for loss in self.outlook.losses if accept_data_loss],
        )


def plan(node: Node, moves: Mapping[Volume, Server | None] | None = None) -> Plan:
    """`moves` overrules the proposals for the volumes that it names, and raises `Refused` if it cannot be done."""
    node = Node.objects.select_related("cluster__cloud", "server").get(pk=node.pk)
    agents = list(node.agents.filter(gone_at=None).exclude(state=Agent.State.GONE).order_by("pk"))
    if why := _why_not_dead(node, agents):
        return Plan(node, why)
    part = scheduler_of(node.cluster).fencing
    outlook = part.outlook(node)
    places, volumes = Places(node), held_volumes(node, outlook.volumes)
    on_disk = node.local_volumes.filter(agent__in=agents, gone_at=None).order_by("persistence_id")
    local = list(on_disk) if node.cluster.words.local_volumes else []
    owners = [app for held in volumes if held.owners.current and not node.match_doubt for app in held.owners.apps]
    apps = lost_apps(node, owners, {each.app_id for each in local}, places, outlook)
    if part.places_as_we_reckon:
        _note_lack_of_room(node, apps)
    propose(node, volumes, apps, places)
    obstacle = hindrance(node.cluster) or outlook.obstacle or _why_held(node, volumes)
    found = Plan(node, obstacle, agents, volumes, apps, lost_routes(node, apps), local, outlook, is_dead=True)
    fates = [(held.volume.pk, held.released, held.target_name) for held in volumes]
    losses = [(loss.task.pk, loss.why) for loss in outlook.losses]
    found.digest = hashlib.sha256(repr([found.fence, found.local_data, fates, *losses]).encode()).hexdigest()[:16]
    if moves:
        redirect(node, volumes, moves)
    return found


def sources_of(cluster: Cluster) -> list[Source]:
    return [cluster, *filter(None, [cluster.cloud])]


def hindrance(cluster: Cluster) -> str:
    """Why a node of this cluster that looks dead cannot be taken for dead now, or blank."""
    for source in sources_of(cluster):
        if source.stale:
            cause = "It is paused." if source.paused else source.last_error
            unknown = "what is dead" if source is cluster else "which servers run, or where their volumes are"
            return f"The data of {source} is stale, so Moorage cannot tell {unknown}. {cause}".strip()
    if cluster.recovering:
        return f"{cluster} has a new leader, which has not heard from all its agents yet."
    if cluster.brake_since:
        return f"The brake of {cluster} is engaged: so much of it looks dead that the fault may lie elsewhere."
    return ""


def is_powered_off(server: Server | None) -> bool:
    """A server that is only asleep writes nothing now, but would carry on from where it was."""
    return server is not None and server.is_off and (server.gone_at is not None or server.status not in ASLEEP)


def why_no_server(node: Node) -> str:
    if node.match_doubt:
        return f"{node} may not be the server {node.server}, so that is left alone. {node.match_doubt}"
    return f"{node} has no server that Moorage could stop. {node.match_reason}".strip()


def _note_lack_of_room(node: Node, apps: list[LostApp]) -> None:
    if short := {each.app.name: each for each in apps if not (each.is_back or each.nowhere)}:
        for unplaced in pack(node.cluster, [node.pk]).unplaced:
            if unplaced.app in short:
                short[unplaced.app].no_room = unplaced.why


def _why_held(node: Node, volumes: list[HeldVolume]) -> str:
    """A host may die in the middle of a drain, or of a move."""
    whole = claims.exclusive(node) + claims.exclusive(node.trusted_server)
    held = claims.rival(whole + claims.shared(*(each.volume for each in volumes if each.leaves)))
    if held is None:
        return ""
    other = held.operation
    way = "Cancel that first." if other.acted_at and other.cancellable else "Let that end, or resolve it."
    return f"{held} is held by operation {other.pk} ({other}, by {other.requested_by}). {way}"


def _why_not_dead(node: Node, agents: list[Agent]) -> str:
    if node.gone_at:
        return f"{node} is {node.condition}. Move any volume that it still holds from that volume's page."
    if listed := [agent.state for agent in agents if agent.state in CONNECTED]:
        return scheduler_of(node.cluster).fencing.why_not_yet(node, listed, is_powered_off(node.trusted_server))
    if node.ready == Node.Ready.TRUE or node.ready_reason in ("", STARTING):
        return f"{node} is not known to be dead. {node.ready_reason}".strip()
    return ""
