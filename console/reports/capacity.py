"""What is free in a cluster, what fits, and what could be lost.

Mesos does not say which of an agent's used resources came out of a reservation. We take it that a role's tasks use
that role's reservation first. Placement constraints, ports and disk are not considered.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import F, Q
from django.db.models.functions import Trim
from django.db.models.lookups import In

from console.links import row_url
from console.models.apps import NODE_BOUND_KINDS
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task
from providers.mesos.records import LIVE_STATES

ANY_ROLE = "*"
ZONE = "zone"
UNSET = "(none)"
# Mesos keeps three decimal places.
ROUNDING = 0.0005
MAX_PACKED_GROUPS = 50
TAINTED = Q(taints__icontains='"NoSchedule"') | Q(taints__icontains='"NoExecute"')


class Amount(NamedTuple):
    cpus: float = 0
    mem: float = 0

    def minus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(max(self.cpus - times * other.cpus, 0), max(self.mem - times * other.mem, 0))

    def copies_of(self, size: "Amount") -> int:
        return min(
            (int((have + ROUNDING) / need) for have, need in zip(self, size, strict=True) if need > 0), default=0
        )


def total(amounts: Iterable[Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))


Shape = tuple[str, Amount]
"""A task's role and size."""


@dataclass
class AgentCapacity:
    """One agent's size, use, reservations and free resources."""

    name: str
    url: str
    labels: dict[str, str]
    """Its attributes, and its zone."""
    schedulable: bool
    size: Amount
    used: Amount
    reserved: dict[str, Amount]
    tasks: Counter[Shape] = field(default_factory=Counter)
    free: dict[str, Amount] = field(default_factory=dict)
    """Each reservation's unused part, and under `*` what any role may take."""
    node_id: int | None = None
    awaited: bool = False
    """A new leader has not heard from it yet, so what it has free is unknown, and not counted."""
    agent_pk: int | None = None
    tainted: bool = False
    """It takes only the tasks that tolerate its taints."""
    pinned: Counter[Shape] = field(default_factory=Counter)
    """Those of its tasks that belong to the host, such as a DaemonSet's, and need no room elsewhere without it."""

    def pools_for(self, role: str) -> list[str]:
        """The keys of `free` that a role may draw on: its reservations first, then `*`.

        A reservation for `eng` also serves `eng/web`.
        """
        return [*(name for name in self.reserved if f"{role}/".startswith(f"{name}/")), ANY_ROLE]

    def free_for(self, role: str) -> Amount:
        return total(self.free[name] for name in self.pools_for(role)) if self.reserved else self.free[ANY_ROLE]

    def take(self, role: str, size: Amount) -> None:
        """Count one more task against what is free."""
        _take(self.free, self.pools_for(role), size, 1)


@dataclass(frozen=True)
class Slot:
    room: AgentCapacity
    size: Amount


@dataclass(frozen=True)
class RoleSummary:
    name: str
    reserved: Amount
    free: Amount
    most_memory: Slot | None
    most_cpus: Slot | None


@dataclass(frozen=True)
class Group:
    """The agents that share a zone, or another attribute's value."""

    name: str
    agents: int
    size: Amount
    used: Amount
    free: Amount
    tasks: int
    stranded: Counter[Shape] | None
    """The tasks that would find no room elsewhere if the group were lost. None where there are too many groups."""

    @property
    def stranded_count(self) -> int:
        return self.stranded.total() if self.stranded else 0

    @property
    def stranded_roles(self) -> list[str]:
        return sorted({role for role, _ in self.stranded or ()})


@dataclass(frozen=True)
class Fit:
    rooms: list[AgentCapacity]
    copies: int
    blocked: dict[str, int]
    """For each role, on how many agents the task would fit but for that role's reservation."""


def agent_capacities(cluster: Cluster, *, emptiest: int | None = None) -> list[AgentCapacity]:
    """The agents that Mesos still lists, with their live tasks: all, or that many with the most unused memory."""
    agents = cluster.agents.filter(gone_at=None).exclude(state=Agent.State.UNREACHABLE)
    if emptiest:
        agents = agents.filter(pk__in=agents.order_by(F("used_mem") - F("mem"), "pk").values("pk")[:emptiest])
    columns = ("hostname", "state", "cpus", "mem", "used_cpus", "used_mem", "reserved", "attributes", "zone")
    rooms = {}
    agents = agents.annotate(tainted=TAINTED)
    for agent in agents.values_list("pk", "node_id", "node__server__zone", "tainted", *columns, named=True):
        labels = {name: str(value) for name, value in agent.attributes.items()}
        labels[ZONE] = agent.zone or labels.get(ZONE) or agent.node__server__zone or UNSET
        rooms[agent.pk] = AgentCapacity(
            name=agent.hostname,
            url=row_url("nodes", agent.node_id) if agent.node_id else row_url("agents", agent.pk),
            labels=labels,
            schedulable=agent.state == Agent.State.ACTIVE,
            size=Amount(agent.cpus, agent.mem),
            used=Amount(agent.used_cpus, agent.used_mem),
            reserved={role: Amount(part.get("cpus", 0), part.get("mem", 0)) for role, part in agent.reserved.items()},
            node_id=agent.node_id,
            awaited=agent.state == Agent.State.AWAITED,
            agent_pk=agent.pk,
            tainted=agent.tainted,
        )
    # As an expression, the state keeps the database from its index, which would visit every running task.
    on_few = Q(In(Trim("state"), LIVE_STATES), agent__in=rooms)
    live = Task.objects.filter(on_few if emptiest else Q(cluster=cluster, state__in=LIVE_STATES), gone_at=None)
    shapes = Counter(live.values_list("agent_id", "role", "cpus", "mem", "controller"))
    for (agent_id, role, cpus, mem, controller), count in shapes.items():
        if agent_id in rooms:
            rooms[agent_id].tasks[role or ANY_ROLE, Amount(cpus, mem)] += count
            if controller in NODE_BOUND_KINDS:
                rooms[agent_id].pinned[role or ANY_ROLE, Amount(cpus, mem)] += count
    for room in rooms.values():
        _work_out_free(room)
    return sorted(rooms.values(), key=lambda room: (-room.free[ANY_ROLE].mem, room.name))


def open_capacities(cluster: Cluster) -> list[AgentCapacity]:
    """As a task that tolerates no taint finds them: a tainted agent, such as the control plane's, has nothing free."""
    rooms = agent_capacities(cluster)
    for room in rooms:
        if room.tainted:
            room.schedulable = False
            _work_out_free(room)
    return rooms


def count_awaited(rooms: Sequence[AgentCapacity]) -> int:
    """While there are any, what fits does fit, but nothing is known not to."""
    return sum(room.awaited for room in rooms)


def _work_out_free(room: AgentCapacity) -> None:
    # Agents and tasks are read one after the other, and a task may have started in between.
    held = total(Amount(size.cpus * count, size.mem * count) for (_, size), count in room.tasks.items())
    room.used = Amount(*(max(one, round(other, 3)) for one, other in zip(room.used, held, strict=True)))
    unused = room.size.minus(room.used) if room.schedulable else Amount()
    room.free = {ANY_ROLE: Amount(), **room.reserved}
    if room.reserved:
        for (role, size), count in room.tasks.items():
            _take(room.free, room.pools_for(role), size, count)
    for role in room.reserved:
        room.free[role] = Amount(*map(min, room.free[role], unused))
        unused = unused.minus(room.free[role])
    room.free[ANY_ROLE] = unused


def _take(free: dict[str, Amount], pools: Sequence[str], size: Amount, count: int) -> None:
    wanted = Amount(size.cpus * count, size.mem * count)
    for name in pools:
        free[name], wanted = free[name].minus(wanted), wanted.minus(free[name])


def by_role(rooms: Sequence[AgentCapacity]) -> list[RoleSummary]:
    summaries = []
    for role in [ANY_ROLE, *sorted({role for room in rooms for role in room.reserved} - {ANY_ROLE})]:
        slots = [Slot(room, room.free_for(role)) for room in rooms]
        # A task needs some of both.
        usable = [slot for slot in slots if min(slot.size) > ROUNDING]
        summaries.append(
            RoleSummary(
                role,
                reserved=total(room.reserved[role] for room in rooms if role in room.reserved),
                free=total(slot.size for slot in slots),
                most_memory=max(usable, key=lambda slot: slot.size[::-1], default=None),
                most_cpus=max(usable, key=lambda slot: slot.size, default=None),
            )
        )
    return summaries


def fit(rooms: Sequence[AgentCapacity], size: Amount, role: str) -> Fit:
    fitting, copies, blocked = [], 0, Counter[str]()
    for room in rooms:
        if here := room.free_for(role).copies_of(size):
            fitting.append(room)
            copies += here
        elif total(room.free.values()).copies_of(size):
            blocked.update(name for name in room.reserved if name not in room.pools_for(role) and any(room.free[name]))
    return Fit(fitting, copies, dict(blocked))


def by_label(rooms: Sequence[AgentCapacity], label: str) -> list[Group]:
    members = defaultdict(list)
    for room in rooms:
        members[room.labels.get(label, UNSET)].append(room)
    groups = []
    for name, inside in sorted(members.items()):
        tasks, pinned = Counter[Shape](), Counter[Shape]()
        for room in inside:
            tasks.update(room.tasks)
            pinned.update(room.pinned)
        outside = (room for room in rooms if room.labels.get(label, UNSET) != name)
        groups.append(
            Group(
                name,
                agents=len(inside),
                size=total(room.size for room in inside),
                used=total(room.used for room in inside),
                free=total(amount for room in inside for amount in room.free.values()),
                tasks=tasks.total(),
                stranded=without_room(tasks - pinned, list(outside)) if len(members) <= MAX_PACKED_GROUPS else None,
            )
        )
    return groups


def without_room(tasks: Counter[Shape], rooms: Sequence[AgentCapacity]) -> Counter[Shape]:
    """Place the tasks, largest first, and return the rest. Totals alone would miss a task too big for any gap."""
    free = [dict(room.free) for room in rooms]
    stranded = Counter[Shape]()
    for (role, size), count in sorted(tasks.items(), key=lambda item: item[0][1][::-1], reverse=True):
        left = count if any(size) else 0
        for room, pools in zip(rooms, free, strict=True):
            if not left:
                break
            names = room.pools_for(role)
            if placed := min(left, total(pools[name] for name in names).copies_of(size)):
                _take(pools, names, size, placed)
                left -= placed
        if left:
            stranded[role, size] = left
    return stranded
