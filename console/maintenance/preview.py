"""What maintenance of some nodes would cost, from the mirror, in a number of queries that does not grow with them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Count, Max, Q, prefetch_related_objects

from console.maintenance import actions, bringing_back, protection
from console.maintenance.local_data import AtRisk, data_at_risk
from console.maintenance.packing import Unplaced, pack
from console.models.apps import NODE_BOUND_KINDS
from console.models.clouds import Attachment, Server, Volume
from console.models.locations import places_of_each, with_root
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import RolloutNode
from console.models.routes import Route
from console.nodes.node_contents import tasks_held
from console.operations import lifecycle
from console.operations.registry import all_procedures
from console.reports import capacity as report
from console.routes.impact import routes_emptied_by
from console.schedulers.registry import scheduler_of
from console.tones import tone_of
from console.vocabulary import Vocabulary, shared_words
from console.volumes import eligibility
from console.volumes.previews import PEER, best_first
from console.workloads.owners import Owners, mounters_of, owners_of

Kind = Operation.Kind
ENDS_TASKS = protection.PROTECTED
CANDIDATES = 200


@dataclass
class NodeLine:
    node: Node
    agents: list[Agent]
    dead: bool
    obstacle: str
    tasks: int = 0
    volumes: int = 0
    taken_out_by: Operation | None = None
    """For a reactivation: the operation that took the node out of service, if one did."""
    left_out_by: RolloutNode | None = None
    """Its place in a rollout, if that operation was a rollout's."""
    under_way: Operation | None = None
    """The same action, asked for earlier and not finished. A new request joins it."""


@dataclass
class HeldVolume:
    volume: Volume
    node: Node
    device: str
    root: bool
    suggestion: Server | None = None
    obstacle: str = ""
    """For an evacuation: why it cannot move."""
    owners: Owners = field(default_factory=Owners)
    warning: str = ""
    """For an evacuation: the app that mounts it, and the driver that manages it."""

    @property
    def follows_pod(self) -> bool:
        """Whether the scheduler's driver moves it, and nobody else may."""
        return bool(self.volume.persistent_volume)


@dataclass(frozen=True)
class Capacity:
    """One cluster's room on the agents that stay active."""

    cluster: str
    agents: int
    needed_cpus: float
    needed_mem: float
    spare_cpus: float
    spare_mem: float
    stranded: int = 0
    """How many of the tasks would find no agent that can take them."""
    awaited: int = 0
    unplaced: Sequence[Unplaced] = ()
    unchecked: Sequence[str] = ()
    downtime: bool = False
    """Whether an app would be down, or below its minimum, until its tasks had started elsewhere."""
    in_doubt: bool = False

    @property
    def outlook(self) -> tuple[str, str]:
        """A few words and their tone, which is good only if nothing is amiss."""
        if self.in_doubt or (self.awaited and not self.enough):
            words = "not known yet"
        elif not self.enough:
            words = "too little"
        else:
            words = "only after downtime" if self.downtime else "not fully checked" if self.unchecked else "enough"
        return words, tone_of(words)

    @property
    def enough(self) -> bool:
        """Of room alone."""
        return (
            not self.stranded
            and self.needed_cpus <= self.spare_cpus + report.ROUNDING
            and self.needed_mem <= self.spare_mem
        )


@dataclass(frozen=True)
class AppLoss:
    app: str
    tasks: int


@dataclass
class Preview:
    action: str
    lines: list[NodeLine]
    apps: list[AppLoss] = field(default_factory=list)
    volumes: list[HeldVolume] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    capacity: list[Capacity] = field(default_factory=list)
    candidates: list[Server] = field(default_factory=list)
    local_data: list[AtRisk] = field(default_factory=list)
    verdict: protection.Verdict = field(default_factory=protection.Verdict)
    unmarking: list[str] = field(default_factory=list)
    """A sentence for each node that a recovery left marked as off."""
    staying: int = 0
    """The tasks that belong to their hosts, and that a drain leaves."""

    @property
    def suits_rollout(self) -> bool:
        """Whether taking the nodes in turn could spare an app that taking them together would not."""
        return self.action == Kind.DRAIN and len(self.nodes) > 1 and bool(self.verdict.short)

    @property
    def data_needing_consent(self) -> list[int]:
        return self.verdict.data_needing_consent

    @property
    def words(self) -> Vocabulary:
        return shared_words(line.node.cluster.scheduler for line in self.lines)

    @property
    def other_actions(self) -> list[tuple[str, str]]:
        """Each one's kind and label."""
        lacking = [scheduler_of(line.node.cluster).nodes.lacks for line in self.lines]
        kinds = (kind for kind in actions.ACTIONS if not all(kind in lacks for lacks in lacking))
        return [(kind, actions.label_of(kind, self.words)) for kind in kinds if kind != self.action]

    @property
    def evicts(self) -> bool:
        return any(scheduler_of(node.cluster).nodes.evicts for node in self.nodes)

    @property
    def label(self) -> str:
        return actions.label_of(self.action, self.words)

    @property
    def effect(self) -> str:
        key, usual = self.action, all_procedures()[self.action].effect
        if self.action == Kind.EVACUATE and self.nodes and all(line.dead for line in self.lines if not line.obstacle):
            key = "evacuate dead"
            usual = "Mesos cannot drain a node that it has lost. Its server can be stopped, and then its volumes move."
        return " ".join(dict.fromkeys(line.node.cluster.words.own("effect", key, usual) for line in self.lines))

    @property
    def ends_tasks(self) -> bool:
        return self.action in ENDS_TASKS

    @property
    def nodes(self) -> list[Node]:
        """Those that the action can apply to."""
        return [line.node for line in self.lines if not line.obstacle]

    @property
    def task_count(self) -> int:
        return sum(loss.tasks for loss in self.apps)

    @property
    def tasks_out_of_reach(self) -> int:
        """Those on dead nodes, which an evacuation cannot kill."""
        dead = (line for line in self.lines if line.dead and not line.obstacle)
        return sum(line.tasks for line in dead) if self.action == Kind.EVACUATE else 0

    @property
    def has_followers(self) -> bool:
        return any(held.follows_pod for held in self.volumes)

    @property
    def movable(self) -> list[HeldVolume]:
        return [held for held in self.volumes if not held.follows_pod]

    @property
    def immovable(self) -> list[HeldVolume]:
        return [held for held in self.volumes if held.obstacle and not (held.root or held.follows_pod)]

    @property
    def dead_and_running(self) -> list[Node]:
        """Out of contact with Mesos, though their servers have not been stopped."""
        dead = (line.node for line in self.lines if line.dead and not line.obstacle)
        return [node for node in dead if node.server and not node.server.is_off]


def preview(action: str, nodes: Sequence[Node], consent: protection.Consent | None = None) -> Preview:
    actions.require_valid(action, nodes)
    actions.load_agents(nodes)
    lines = [
        NodeLine(node, actions.agents_of(node), actions.is_dead(node), actions.obstacle(action, node)) for node in nodes
    ]
    found = Preview(action, lines)
    reached = [line for line in lines if not line.obstacle and not (line.dead and action == Kind.EVACUATE)]
    pks = [line.node.pk for line in reached] if found.ends_tasks else []
    there = tasks_held().filter(node__in=pks, ended_at=None, gone_at=None)
    found.volumes, found.local_data = _held_volumes(found.nodes), data_at_risk(action, found.nodes)
    tasks = dict(tasks_held().filter(node__in=nodes).values_list("node").annotate(Count("pk")).order_by())
    volumes = Counter(held.node.pk for held in found.volumes)
    for line in lines:
        line.tasks, line.volumes = tasks.get(line.node.pk, 0), volumes[line.node.pk]
    if found.ends_tasks:
        found.verdict = _judge(action, lines, consent or protection.Consent())
    if action == Kind.REACTIVATE:
        _find_reasons(lines)
        found.unmarking = bringing_back.what_happens(found.nodes)
    else:
        found.capacity = _capacity(found, set(pks))
    if found.ends_tasks:
        found.staying = there.filter(controller__in=NODE_BOUND_KINDS).count() if found.evicts else 0
        by_app = (
            there.exclude(controller__in=NODE_BOUND_KINDS)
            .values_list("app")
            .annotate(tasks=Count("pk"))
            .order_by("-tasks", "app")
        )
        found.apps = [AppLoss(app, count) for app, count in by_app]
        found.routes = [route for route in routes_emptied_by(pks) if route.app not in found.verdict.kept_up]
    if action == Kind.EVACUATE:
        _find_obstacles(found.volumes)
        _warn_of_owners(found.volumes)
        found.candidates = _suggest_targets(found.volumes, nodes)
    return found


def _held_volumes(nodes: list[Node]) -> list[HeldVolume]:
    by_server = {node.server_id: node for node in nodes if node.server_id}
    attachments = Attachment.objects.filter(server__in=by_server, volume__gone_at=None).select_related("volume__cloud")
    held = list(with_root(attachments).order_by("server__name", "volume__name", "pk"))
    owners = owners_of(each.volume for each in held)
    return [
        HeldVolume(
            each.volume, by_server[each.server_id or 0], each.device, vars(each)["root"], owners=owners[each.volume_id]
        )
        for each in held
    ]


def _warn_of_owners(volumes: list[HeldVolume]) -> None:
    moving = [held for held in volumes if held.owners and not (held.root or held.obstacle)]
    mounters = mounters_of(held.owners for held in moving)
    for held in moving:
        held.warning = held.owners.warning(mounters[held.volume.pk], held.node.server, str(held.node))


def _find_obstacles(volumes: list[HeldVolume]) -> None:
    rows = [held.volume for held in volumes]
    prefetch_related_objects(rows, places_of_each())
    busy = {each.volume_id: each for each in lifecycle.unfinished().filter(volume__in=rows)}
    for held in volumes:
        held.obstacle = actions.why_immovable(held.volume, held.node, stopping=actions.is_dead(held.node))
        if operation := busy.get(held.volume.pk):
            held.obstacle = f"It is held by operation {operation.pk} ({operation}). {held.obstacle}".strip()


def _judge(action: str, lines: list[NodeLine], consent: protection.Consent) -> protection.Verdict:
    earlier = lifecycle.unfinished().filter(node__in=[line.node for line in lines], kind=action)
    by_node = {each.node_id: each for each in earlier}
    for line in lines:
        line.under_way = by_node.get(line.node.pk)
    new = [line for line in lines if not (line.obstacle or line.under_way)]
    return protection.judge(action, [line.node for line in new], [line.node for line in new if not line.dead], consent)


def _find_reasons(lines: list[NodeLine]) -> None:
    """A rollout counts only if it left the node out. One that found it out of service hides nobody's reason."""
    nodes = [line.node for line in lines]
    members = RolloutNode.objects.filter(node__in=nodes, left_out=True).exclude(operation=None)
    left_out = {member.operation_id: member for member in members.select_related("rollout")}
    acted = Q(state=Operation.State.SUCCEEDED) | Q(acted_at__isnull=False) & ~Q(kind=Kind.REACTIVATE)
    kinds = (Kind.DEACTIVATE, Kind.DRAIN, Kind.EVACUATE, Kind.REACTIVATE)
    counting = Operation.objects.filter(acted & Q(kind__in=kinds) | Q(pk__in=left_out), node__in=nodes)
    newest = Operation.objects.filter(pk__in=counting.values("node").annotate(newest=Max("pk")).values("newest"))
    by_node = {each.node_id: each for each in newest.exclude(kind=Kind.REACTIVATE)}
    for line in lines:
        if operation := by_node.get(line.node.pk):
            line.taken_out_by, line.left_out_by = operation, left_out.get(operation.pk)


def _capacity(found: Preview, emptied: set[int]) -> list[Capacity]:
    """`emptied` are the nodes whose tasks need a place. The others that were chosen only take no new ones."""
    verdict, rooms = found.verdict, []
    if any(line.under_way for line in found.lines):
        # They need no consent now, but what they cost is no less.
        in_contact = [line.node for line in found.lines if not (line.obstacle or line.dead)]
        verdict = protection.judge(found.action, found.nodes, in_contact, verdict.consent)
    hit = {
        loss.app.cluster_id for loss in verdict.losses if loss.below_minimum or (loss.app.minimum == loss.after == 0)
    }
    for cluster in dict.fromkeys(node.cluster for node in found.nodes):
        packed = pack(cluster, emptied, verdict.leaving, closed={node.pk for node in found.nodes})
        rooms.append(
            Capacity(
                cluster.name,
                packed.agents,
                *packed.needed,
                *packed.spare,
                stranded=sum(len(each.task_ids) for each in packed.unplaced),
                awaited=packed.awaited,
                unplaced=packed.unplaced,
                unchecked=packed.unchecked,
                downtime=cluster.pk in hit,
                in_doubt=cluster.pk in verdict.doubts,
            )
        )
    return rooms


def _suggest_targets(volumes: list[HeldVolume], leaving: Sequence[Node]) -> list[Server]:
    """Spread the volumes over ready nodes of their own cluster. Returns every server that was considered."""
    pools: dict[tuple[object, ...], list[Server]] = {}
    planned: Counter[int] = Counter()
    for held in volumes:
        volume, server = held.volume, held.node.server
        if held.root or held.obstacle or server is None:
            continue
        key = (volume.cloud_id, volume.zone, server.zone, server.flavor, held.node.cluster_id)
        if key not in pools:
            eligible = eligibility.eligible_servers(volume.cloud, eligibility.binding_zone(volume))
            staying = eligible.exclude(pk__in=[node.server_id for node in leaving if node.server_id])
            pools[key] = list(best_first(staying, server).select_related("node")[:CANDIDATES])
        holders = {each["server_id"] for each in volume.attached_to}
        load = {
            each: (vars(each)["rank"], vars(each)["volume_count"] + planned[each.pk])
            for each in pools[key]
            if vars(each)["rank"] <= PEER and each.server_id not in holders
        }
        roomy = (each for each in load if load[each][1] < volume.cloud.max_volumes_per_server)
        if best := min(roomy, key=load.__getitem__, default=None):
            held.suggestion = best
            planned[best.pk] += 1
    return list(dict.fromkeys(server for pool in pools.values() for server in pool))
