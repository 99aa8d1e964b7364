"""Whether the tasks of some nodes would find a place elsewhere, by placing each on one agent as a scheduler must.

Like a scheduler, it takes the first agent that will do, and so may miss a cleverer arrangement.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from console.db.bulk import among
from console.models.apps import NODE_BOUND_KINDS
from console.models.clusters import Cluster
from console.models.local_volumes import LocalVolume
from console.models.operations import Operation
from console.operations import lifecycle
from console.reports import capacity
from console.reports.capacity import ANY_ROLE, ROUNDING, AgentCapacity, Amount
from console.routes.inputs import open_tasks
from console.schedulers.nodes import Fields, PlacementRule
from console.schedulers.registry import scheduler_of
from console.vocabulary import Vocabulary
from console.words import amount, counted, size_of, some_of
from console.workloads.instances import AppKey, lost_hosts
from providers.mesos.records import LIVE_STATES

NOT_CHECKED = (
    "Ports, reserved disk, maintenance windows, where a cloud volume can attach, and the placement rules of frameworks "
    "other than Marathon are not checked."
)


def not_checked(words: Vocabulary) -> str:
    return words.own("maintenance", "not checked", NOT_CHECKED)


@dataclass(frozen=True)
class Unplaced:
    """Instances of one app that fit nowhere, for one reason."""

    app: str
    task_ids: list[str]
    why: str


@dataclass
class Packing:
    agents: int
    """Those that stay, and take new tasks."""
    needed: Amount
    spare: Amount
    awaited: int
    unplaced: list[Unplaced] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """The constraints that were not understood, each with its app."""


class _Need(NamedTuple):
    """What one instance asks for. A pod's containers go together."""

    ours: bool
    """Whether it is on the chosen nodes, and not on one that something else is emptying."""
    app: AppKey
    role: str
    size: Amount
    disk: float
    gpus: float
    tied: bool
    """To its host, by local data."""
    rules: tuple[PlacementRule, ...]
    """Besides those of its app."""


@dataclass
class _Host:
    room: AgentCapacity
    fields: Fields
    disk: float
    gpus: float
    _free: dict[str, Amount] = field(default_factory=dict)
    """By role, until the next task is placed here."""

    def holds(self, need: _Need) -> bool:
        if need.role not in self._free:
            self._free[need.role] = self.room.free_for(need.role)
        free = self._free[need.role]
        lack = max(need.size.cpus - free.cpus, need.size.mem - free.mem, need.disk - self.disk, need.gpus - self.gpus)
        return lack <= ROUNDING

    def take(self, need: _Need) -> None:
        self.room.take(need.role, need.size)
        self.disk, self.gpus, self._free = self.disk - need.disk, self.gpus - need.gpus, {}


def pack(
    cluster: Cluster, node_pks: Collection[int], leaving: Collection[int] = (), closed: Collection[int] = ()
) -> Packing:
    """Place these nodes' tasks, in a fixed number of queries.

    The nodes `leaving` take none, and their own tasks go first. Those `closed` take none, and keep their own.
    """
    chosen, words = set(node_pks), cluster.words
    emptied = chosen | set(leaving)
    shut = emptied | set(closed)
    rooms = [room for room in capacity.agent_capacities(cluster) if room.node_id not in shut]
    hosts, fields = _hosts(cluster, rooms)
    resident = cluster.app_definitions.filter(resident=True, removed=False).values_list("framework", "name")
    needs = _needs(cluster, chosen, emptied, set(resident if words.local_volumes else ()))
    peers = partial(_peers, cluster, emptied, fields)
    rules = scheduler_of(cluster).nodes.placement_rules(cluster, {need.app for need in needs}, peers)
    found = Packing(
        len(hosts),
        capacity.total(need.size for need, instances in needs.items() if need.ours for _ in instances),
        capacity.total(free for host in hosts for free in host.room.free.values()),
        capacity.count_awaited(rooms),
    )
    roomy: dict[object, list[_Host]] = defaultdict(hosts.copy)
    for need in sorted(needs, key=lambda need: _order(need, need.app in rules)):
        own = [*rules.get(need.app, []), *need.rules]
        usable = [rule for rule in own if rule.is_understood]
        candidates = roomy[need.role, need.size, need.disk, need.gpus]
        left = needs[need][0 if need.tied else _place(need, len(needs[need]), usable, candidates) :]
        if need.ours:
            found.unchecked += [f"{rule} of {need.app[1]}" for rule in own if not rule.is_understood]
        if need.ours and left:
            task_ids = sorted(task_id for instance in left for task_id in instance)
            nowhere = words.say(f"No other {words.host} takes new tasks.")
            why = _why_not(need, usable, candidates, words) if hosts else nowhere
            found.unplaced.append(Unplaced(need.app[1], task_ids, why))
    found.unplaced.sort(key=lambda each: each.app)
    found.unchecked = sorted(set(found.unchecked))
    return found


def _order(need: _Need, has_rules: bool) -> tuple[float, ...]:
    """Those with the fewest choices first, and then the largest."""
    return need.ours, not need.rules, not has_rules, -need.size.mem, -need.size.cpus


def _hosts(cluster: Cluster, rooms: list[AgentCapacity]) -> tuple[list[_Host], dict[int | None, Fields]]:
    """Those of the rooms that take new tasks, and what constraints can see of every agent."""
    lost = lost_hosts(cluster.pk)
    deactivations = lifecycle.unfinished().filter(cluster=cluster, kind=Operation.Kind.DEACTIVATE)
    closed = {*lost.nodes, *deactivations.exclude(node=None).values_list("node", flat=True)}
    fields: dict[int | None, Fields] = defaultdict(dict)
    free = {}
    columns = ("pk", "hostname", "region", "zone", "attributes", "taints", "disk", "used_disk", "gpus", "used_gpus")
    for agent in cluster.agents.filter(gone_at=None).values_list(*columns, named=True):
        fields[agent.pk] = scheduler_of(cluster).nodes.fields_of(agent)
        # An agent that offers no disk does not say how much it has.
        disk = max(agent.disk - agent.used_disk, 0) if agent.disk else float("inf")
        free[agent.pk] = disk, max(agent.gpus - agent.used_gpus, 0)
    return [
        _Host(room, fields[room.agent_pk], *free[room.agent_pk])
        for room in rooms
        if room.schedulable and room.node_id not in closed and room.agent_pk in free
    ], fields


def _needs(cluster: Cluster, chosen: set[int], emptied: set[int], tied: set[AppKey]) -> dict[_Need, list[list[str]]]:
    """The instances on the emptied nodes, each as its tasks' ids, by what they ask for."""
    volumes = LocalVolume.objects.filter(node__in=emptied, in_use=True, gone_at=None)
    with_data = set(volumes.values_list("app__framework", "app__name", "agent") if cluster.words.local_volumes else ())
    tasks = open_tasks(cluster.pk).filter(node__in=emptied).exclude(controller__in=NODE_BOUND_KINDS).order_by("pk")
    if scheduler_of(cluster).nodes.evicts:  # one with no controller is not replaced, and one that is ending has been
        tasks = tasks.exclude(controller="").exclude(state="TASK_KILLING")
    columns = ("pk", "task_id", "framework_id", "app", "role", "node_id", "agent_id", "pod_labels", "executor_id")
    instances = defaultdict(list)
    for task in tasks.values_list(*columns, "state", "cpus", "mem", "disk", "gpus", named=True):
        if task.node_id in chosen or task.state in LIVE_STATES:
            instances[task.framework_id, task.agent_id, task.executor_id if task.pod_labels else task.pk].append(task)
    needs, rules = defaultdict(list), scheduler_of(cluster).nodes.task_rules(cluster, emptied)
    for own in instances.values():
        first, app = own[0], (own[0].framework_id, own[0].app)
        cpus, mem, disk, gpus = map(sum, zip(*(task[-4:] for task in own), strict=True))
        is_tied = app in tied or (*app, first.agent_id) in with_data
        role, size = first.role or ANY_ROLE, Amount(cpus, mem)
        need = _Need(first.node_id in chosen, app, role, size, disk, gpus, is_tied, rules.get(first.pk, ()))
        needs[need].append([task.task_id for task in own])
    return needs


def _peers(
    cluster: Cluster, emptied: set[int], fields: Mapping[int | None, Fields], apps: Collection[AppKey]
) -> dict[AppKey, list[Fields]]:
    """The agent of each instance of these apps that stays where it is."""
    tasks = open_tasks(cluster.pk).filter(app__in=among({name for _, name in apps}), state__in=LIVE_STATES)
    columns = ("pk", "framework_id", "app", "node_id", "agent_id", "pod_labels", "executor_id")
    instances = {
        ((framework, name), agent, executor if in_pod else pk)
        for pk, framework, name, node, agent, in_pod, executor in tasks.values_list(*columns)
        if node not in emptied
    }
    found = defaultdict(list)
    for app, agent, _ in instances:
        found[app].append(fields[agent])
    return found


def _place(need: _Need, count: int, rules: list[PlacementRule], hosts: list[_Host]) -> int:
    """Place up to `count`, and say how many. It drops from `hosts` those that it finds too full for this size."""
    placed, before = 0, -1
    while before < placed < count:
        before, seen, roomy = placed, 0, []
        while placed < count and seen < len(hosts):
            host, seen = hosts[seen], seen + 1
            while (has_room := host.holds(need)) and placed < count and all(r.allows(host.fields) for r in rules):
                host.take(need)
                for rule in rules:
                    rule.place(host.fields)
                placed += 1
            roomy += [host] * has_room
        hosts[:seen] = roomy
        # Only an even spread can open a host that was closed a moment ago.
        if not any(rule.can_reopen for rule in rules):
            break
    return placed


def _why_not(need: _Need, rules: list[PlacementRule], hosts: list[_Host], words: Vocabulary) -> str:
    if need.tied:
        return "Its data is on its host, so it can start nowhere else."
    if roomy := [host for host in hosts if host.holds(need)]:
        broken = Counter(str(rule) for rule in rules for host in roomy if not rule.allows(host.fields))
        return f"No {words.host} with room meets {some_of([rule for rule, _ in broken.most_common()])}."
    wanted = [f"{amount(need.size.cpus)} CPUs", size_of(need.size.mem)]
    wanted += [f"{size_of(need.disk)} of disk"] * bool(need.disk) + [counted(int(need.gpus), "GPU")] * bool(need.gpus)
    role = f" for the role {need.role}" if need.role != ANY_ROLE else ""
    return f"No {words.host} would have {some_of(wanted)} left{role}."
