"""What a rollout would meet, from the mirror, in a number of queries that does not grow with its nodes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from console.maintenance.local_data import DataAtRisk, volumes_at_risk
from console.maintenance.packing import not_checked
from console.maintenance.protection import without_room
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.local_volumes import LocalVolume
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.rollouts import actions
from console.rollouts.conditions import obstacles, open_nodes, why_not_start
from console.schedulers.nodes import TasksAtRisk
from console.schedulers.registry import scheduler_of
from console.workloads.budgets import Allowance, Budgets, Loss

_WORK = {
    Rollout.Action.DRAIN: "drained",
    Rollout.Action.REBOOT: "drained, rebooted through the cloud",
    Rollout.Action.HOOK: "drained, handed to the cluster's hook until that says done",
}
_OUT_OF_SERVICE = ("deactivated", "draining", "drained")
_Placements = Mapping[App, Counter[int | None]]
# Trying one takes a reading of the whole cluster. Every node is tried at its turn.
_TRIED_FOR_ROOM = 3


@dataclass
class Zone:
    name: str
    nodes: list[Node]
    at_once: int = 0
    """How many of its nodes minimums and budgets let go together now, in order, up to the most that can be asked."""
    limited_by: list[App] = field(default_factory=list)
    keeps_one_open: bool = False
    """Whether it is fewer because the last node that takes new tasks must wait."""


@dataclass
class Preview:
    action: str
    cluster: Cluster
    zones: list[Zone]
    """The nodes that can take part, in the order of their turns."""
    obstacles: list[tuple[Node, str]]
    """The rest, and why."""
    needs_consent: list[Loss]
    """Apps that can never spare some node, each with what that node would cost."""
    short_now: list[Loss]
    """Apps that cannot spare some node now, but could at full strength."""
    local_data: list[DataAtRisk]
    refusal: str
    """Why it cannot start now, whichever nodes are chosen."""
    losing_data: list[TasksAtRisk]
    """It stops at their nodes until a person accepts that."""

    @property
    def nodes(self) -> list[Node]:
        return [node for zone in self.zones for node in zone.nodes]

    @property
    def out_of_service(self) -> list[Node]:
        return [node for node in self.nodes if node.agent_state in _OUT_OF_SERVICE]

    @property
    def most_at_once(self) -> int:
        return max((zone.at_once for zone in self.zones), default=0)

    @property
    def limits(self) -> str:
        return self.cluster.words.own("rollout", "limits", "The minimums")

    @property
    def of_room(self) -> str:
        """How far it has checked that the tasks have somewhere to go, if its drains wait for that."""
        said = self.cluster.words.own("rollout", "room", "")
        return said and f"{said} {not_checked(self.cluster.words)}"

    @property
    def effect(self) -> str:
        return (
            f"Once its apps can spare it, each node is taken out of its balancers, {_WORK[Rollout.Action(self.action)]}"
            f", and {self.cluster.words.say('reactivated')}. Its turn ends when its apps are well again. "
            f"It works in one zone at a time.{self.cluster.words.own('effect', 'rollout', '')}"
        )


def preview(action: str, nodes: Sequence[Node], accepted: Collection[App] = ()) -> Preview:
    """Load each node's cluster with it. An app that needs consent is taken to have it when counting nodes at once."""
    actions.require_valid(action, nodes)
    cluster = nodes[0].cluster
    steps, why_not = scheduler_of(cluster).nodes, obstacles(cluster, action, nodes)
    able = [node for node in nodes if node.pk not in why_not]
    able.sort(key=lambda node: (not node.zone, node.zone, node.name))
    by_zone = defaultdict(list)
    for node in able:
        by_zone[node.zone].append(node)
    zones = [Zone(name, own) for name, own in by_zone.items()]
    chosen = {node.pk for node in able}
    budgets = steps.budgets(cluster, chosen, floors={app.pk: 0 for app in accepted})
    placements, leaving = budgets.placements(), budgets.leaving_nodes()
    losses = _with_room_tried(budgets, chosen, _worst_losses(placements, chosen, leaving, accepted))
    minimums = [
        Allowance(loss.app, loss.before - loss.leaving - (loss.app.minimum or 0), placements[loss.app])
        for loss in losses
        if not (loss.accepted or loss.is_lasting)
    ]
    _count_at_once(zones, [*minimums, *budgets.allowances()], open_nodes(cluster) - (leaving - chosen), steps.evicts)
    with_data = set(LocalVolume.objects.filter(cluster=cluster, gone_at=None).values_list("node", flat=True))
    return Preview(
        action,
        cluster,
        zones,
        obstacles=[(node, why_not[node.pk]) for node in nodes if node.pk in why_not],
        needs_consent=[loss for loss in losses if loss.is_lasting],
        short_now=[loss for loss in losses if loss.below_minimum and not loss.is_lasting],
        local_data=volumes_at_risk(Operation.Kind.DRAIN, [node for node in able if node.pk in with_data]),
        refusal=why_not_start(cluster, action),
        losing_data=steps.tasks_at_risk(cluster, chosen),
    )


def in_the_way(rollout: Rollout) -> list[Loss]:
    """The apps that cannot spare some node that a rollout has yet to take, and whose downtime is not accepted."""
    chosen = _to_come(rollout)
    budgets = scheduler_of(rollout.cluster).nodes.budgets(rollout.cluster, chosen)
    worst = _worst_losses(budgets.placements(), chosen, set(), rollout.accepted.all())
    losses = _with_room_tried(budgets, chosen, worst, _failed(rollout))
    return sorted((loss for loss in losses if loss.forbids), key=lambda loss: not loss.is_lasting)


def data_in_the_way(rollout: Rollout) -> list[TasksAtRisk]:
    """What the nodes that a rollout has yet to take would lose, and nobody has accepted."""
    found = scheduler_of(rollout.cluster).nodes.tasks_at_risk(rollout.cluster, _to_come(rollout))
    return [each for each in found if each.app not in rollout.may_lose_data]


def _to_come(rollout: Rollout) -> set[int]:
    members = rollout.members.filter(state__in=("waiting", "failed")).exclude(node=None)
    return set(members.values_list("node", flat=True))


def _failed(rollout: Rollout) -> list[int]:
    return list(rollout.members.filter(state="failed").exclude(node=None).values_list("node", flat=True))


def _with_room_tried(budgets: Budgets, chosen: set[int], worst: list[Loss], first: Sequence[int] = ()) -> list[Loss]:
    """The losses at the pace of a drain, or worse where a few nodes' tasks would not fit: `first`, then the fullest."""
    losses, load = {loss.app: budgets.paced(loss) for loss in worst}, Counter[int]()
    placements = budgets.placements()
    for app in (app for app, loss in losses.items() if loss.later and not loss.accepted):
        load.update({pk: count for pk, count in placements[app].items() if pk and pk in chosen and count > 1})
    for pk in sorted(load, key=lambda pk: (pk not in first, -load[pk], pk))[:_TRIED_FOR_ROOM]:
        for loss in without_room(budgets.cluster, [pk], set(), budgets.losses([pk])):
            if loss.homeless and (known := losses.get(loss.app)) and loss.after < known.after:
                losses[loss.app] = replace(loss, accepted=known.accepted)
    return list(losses.values())


def _worst_losses(placements: _Placements, chosen: set[int], leaving: set[int], accepted: Iterable[App]) -> list[Loss]:
    """For each app with a minimum, what the chosen node with most of its instances would cost."""
    excused, others = {app.pk for app in accepted}, leaving - chosen
    found = [
        Loss(
            app,
            before=by_node.total() - app.unpassed,
            ending=most,
            leaving=sum(by_node[node] for node in others.intersection(by_node)) if others else 0,
            accepted=app.pk in excused,
        )
        for app, by_node in placements.items()
        if app.minimum and (most := max(map(by_node.__getitem__, chosen.intersection(by_node)), default=0))
    ]
    return sorted(found, key=lambda loss: (loss.app.name, loss.app.pk))


def _count_at_once(zones: Sequence[Zone], limits: Sequence[Allowance], open_pks: set[int], evicts: bool) -> None:
    """Take each zone's nodes in order, passing over those that an app cannot spare as well."""
    held = defaultdict(list)
    for index, limit in enumerate(limits):
        for pk in limit.by_node:
            held[pk].append(index)
    for zone in zones:
        spare, refusals, still_open = [limit.spare for limit in limits], Counter[App](), open_pks.copy()
        for node in zone.nodes:
            needs = {index: 1 if evicts else limits[index].by_node[node.pk] for index in held[node.pk]}
            short = next((index for index, count in needs.items() if count > spare[index]), None)
            if short is not None:
                refusals[limits[short].app] += 1
                continue
            if zone.at_once and still_open == {node.pk}:
                zone.keeps_one_open = True
                continue
            for index in held[node.pk]:
                spare[index] -= limits[index].by_node[node.pk]
            still_open.discard(node.pk)
            zone.at_once += 1
            if zone.at_once == actions.MAX_AT_ONCE:
                break
        else:
            zone.limited_by = [app for app, _ in refusals.most_common(3)]
