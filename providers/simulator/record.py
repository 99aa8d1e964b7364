"""What really happened in a simulated cluster and its cloud, whatever their replies said and whoever heard them."""

import bisect
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from providers.simulator.cloud.records import SimulatedServer
from providers.simulator.cloud.world import World
from providers.simulator.marathon.model import App, Instance, Spec
from providers.simulator.marathon.scheduler import Scheduler
from providers.simulator.mesos.model import Agent, Task

Fact = Literal["power", "boots", "contact", "agent", "tasks", "available", "holders", "writers"]
"""Of a host: whether it has `power`, its `boots`, whether it is in `contact` with Mesos, the state of its `agent`,
and how many `tasks` run on it. Of an app: how many are `available`. Of a volume: its `holders` and `writers`.
"""

VOLUME_LABEL = "moorage.volume"
MINIMUM_LABEL = "moorage.minimum"
ACCIDENT = "accident"


@dataclass(frozen=True)
class Drop:
    """An instance that stopped being available."""

    app: str
    host: str
    at: float
    left: int
    """How many were available then."""
    cause: str
    """The request that did it: drain, gone, kill, stop or reboot. Else what `look` was told to blame."""
    asked_at: float


@dataclass(frozen=True)
class Theft:
    """A volume that was detached from under a process that writes to it."""

    volume: str
    host: str
    at: float


@dataclass(eq=False)
class _Process:
    host: str
    volume: str
    """The one that it uses, if any."""
    writes: bool = False
    robbed: bool = False


def minimum_of(spec: Spec) -> int:
    return int(spec.labels.get(MINIMUM_LABEL, max(spec.instances - 1, 1)))


def volume_of(spec: Spec) -> str:
    return spec.external.name if spec.external else spec.labels.get(VOLUME_LABEL, "")


class Record:
    """Call `look` after every change. Hosts go by their servers' names, apps by their names in Mesos.

    It keeps its own list of processes, since nobody else's is true: a task that Mesos has given up, or was told is
    gone, runs on until its host loses power or hears of it. Once it has had its volume, it writes until then.
    """

    def __init__(self, marathon: Scheduler, cloud: World) -> None:
        self.marathon, self.mesos, self.cloud = marathon, marathon.mesos, cloud
        self.history: dict[tuple[Fact, str], list[tuple[float, Hashable]]] = defaultdict(list)
        self.drops: list[Drop] = []
        self.thefts: list[Theft] = []
        self.dark: set[str] = set()
        """The hosts on which nothing runs, though the cloud says that they do. Safe to change directly."""
        self._processes: dict[Task, _Process] = {}
        self._started: set[Task] = set()
        self._available: dict[Instance, tuple[App, str, Task]] = {}
        self._silent: set[str] = set()
        self._draining_since: dict[str, float] = {}
        self._ended_actions: set[str] = set()
        self._now = self.mesos.clock()
        self.look()

    def now(self, fact: Fact, name: str) -> Hashable:
        return self.history[fact, name][-1][1]

    def during(self, fact: Fact, name: str, since: float, until: float) -> list[Hashable]:
        """Each value that a fact had between two times, in order."""
        changes = self.history[fact, name]
        first, last = (bisect.bisect_right(changes, moment, key=lambda each: each[0]) for moment in (since, until))
        return [value for _, value in changes[max(first - 1, 0) : last]]

    def look(self, blame: str = ACCIDENT) -> None:
        """Note what has changed since the last look."""
        with self.mesos.lock, self.cloud.lock:
            self._now = self.mesos.clock()
            servers = {
                address: server
                for server in self.cloud.servers.values()
                for addresses in server.addresses.values()
                for address in addresses
            }
            hosts = {agent: servers[agent.address] for agent in self.mesos.agents if agent.address in servers}
            newest = {server.name: (agent, server) for agent, server in hosts.items()}
            cut = {name for name, (agent, server) in newest.items() if self._look_at_host(agent, server)}
            self._look_at_processes(hosts, cut)
            for name in newest:
                self._note("tasks", name, sum(process.host == name for process in self._processes.values()))
            self._look_at_volumes()
            self._look_at_apps(hosts, cut, blame)
            self._ended_actions = {
                each.request_id for server in hosts.values() for each in server.actions if each.result
            }

    def _look_at_host(self, agent: Agent, server: SimulatedServer) -> bool:
        """Returns whether nothing that ran on it can still be running."""
        name, state = server.name, _state_of(agent)
        if agent.presence == "connected":
            self._silent.discard(name)
        elif agent.presence in ("disconnected", "unreachable"):
            self._silent.add(name)
        if agent.drain:
            self._draining_since.setdefault(name, self._now)
        else:
            self._draining_since.pop(name, None)
        has_power = server.is_running and name not in self.dark
        self._note("power", name, has_power)
        self._note("agent", name, state)
        self._note("contact", name, has_power and name not in self._silent and state != "gone")
        return self._note("boots", name, server.boots) or not has_power

    def _look_at_processes(self, hosts: dict[Agent, SimulatedServer], cut: set[str]) -> None:
        for app in self.marathon.apps.values():
            for instance in app.instances:
                for task in instance.tasks:
                    if task.state == "TASK_RUNNING" and task not in self._started and task.agent in hosts:
                        self._started.add(task)
                        self._processes[task] = _Process(hosts[task.agent].name, volume_of(instance.spec))
        for task, process in list(self._processes.items()):
            if process.host in cut or (task not in task.agent.tasks and process.host not in self._silent):
                del self._processes[task]

    def _look_at_volumes(self) -> None:
        for volume in self.cloud.volumes.values():
            name = volume.name or volume.id
            holders = sorted(self.cloud.servers[each].name for each in volume.attachments)
            users = [process for process in self._processes.values() if process.volume == name]
            for process in users:
                process.writes |= process.host in holders
                if process.writes and process.host not in holders and not process.robbed:
                    process.robbed = True
                    self.thefts.append(Theft(name, process.host, self._now))
            self._note("holders", name, tuple(holders))
            self._note("writers", name, tuple(sorted(process.host for process in users if process.writes)))

    def _look_at_apps(self, hosts: dict[Agent, SimulatedServer], cut: set[str], blame: str) -> None:
        before = self._available
        self._available = {
            instance: (app, hosts[instance.agent].name, instance.tasks[0])
            for app in self.marathon.apps.values()
            for instance in app.instances
            if instance.ready
            and all(task in self._processes for task in instance.tasks)
            and hosts[instance.agent].name not in self._silent
        }
        counts = dict.fromkeys(self.marathon.apps.values(), 0)
        for app, _, _ in self._available.values():
            counts[app] += 1
        for app, count in counts.items():
            self._note("available", app.spec.name, count)
        for instance, (app, host, task) in before.items():
            if instance not in self._available:
                cause, asked_at = self._request_behind(task, hosts[task.agent], host in cut) or (blame, self._now)
                self.drops.append(Drop(app.spec.name, host, self._now, counts.get(app, 0), cause, asked_at))

    def _request_behind(self, task: Task, server: SimulatedServer, cut: bool) -> tuple[str, float] | None:
        """Which request ended a task, and when it was made."""
        reason = task.statuses[-1].reason
        if reason == "REASON_AGENT_DRAINING":
            return "drain", self._draining_since.get(server.name, self._now)
        if reason == "REASON_AGENT_REMOVED_BY_OPERATOR":
            return "gone", self._now
        if any(request.path.endswith(task.id) for request in getattr(self.marathon, "writes", ())):
            return "kill", self._now
        for action in server.actions if cut else ():
            if action.name in ("stop", "reboot") and action.request_id not in self._ended_actions:
                return action.name, action.started.timestamp()
        return None

    def _note(self, fact: Fact, name: str, value: Hashable) -> bool:
        """Returns whether it has changed."""
        changes = self.history[fact, name]
        if changes and changes[-1][1] == value:
            return False
        changes.append((self._now, value))
        return len(changes) > 1


def _state_of(agent: Agent) -> str:
    if agent.presence in ("gone", "removed"):
        return "gone"
    if agent.drain:
        return str(agent.drain["state"]).lower()
    return "deactivated" if agent.deactivated else "open"
