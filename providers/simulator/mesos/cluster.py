"""What can happen to agents and to the leading master."""

import ipaddress
from collections.abc import Mapping
from typing import Literal

from providers.simulator.mesos import v1
from providers.simulator.mesos.model import Agent, Json, LocalVolume, Presence, Status
from providers.simulator.mesos.workload import Workload, change

FIRST_AGENT = ipaddress.IPv4Address("127.0.1.1")
HOSTS_PER_SUBNET = 250


def agent_address(number: int) -> str:
    """The address of the Nth agent, counting from 127.0.1.1."""
    subnet, host = divmod(number - 1, HOSTS_PER_SUBNET)
    return str(FIRST_AGENT + subnet * 256 + host)


class Cluster(Workload):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.agent_port = 5051
        self.phase: Literal["serving", "no leader", "recovering"] = "serving"
        self.elections = 0
        self.started_at = self.elected_at = self.clock() - 86400
        self.hold_drains = False
        """Keep a draining agent's tasks alive until `finish_drain`."""
        self.schedule: list[Json] = []
        self.down_machines: list[Json] = []

    def find_agent(self, agent_id: str) -> Agent | None:
        return next((agent for agent in self.agents if agent.id == agent_id), None)

    @change
    def add_agent(
        self,
        hostname: str = "",
        address: str = "",
        *,
        port: int = 0,
        cpus: float = 4,
        mem: float = 8192,
        disk: float = 20480,
        attributes: Mapping[str, str | float] | None = None,
        reserved: Mapping[str, Mapping[str, float]] | None = None,
    ) -> Agent:
        """Register an agent. The Nth is agent-N.mesos.test at 127.0.1.N unless told otherwise."""
        number = len(self.agents) + 1
        agent = Agent(
            id=f"{self.master_id}-S{number - 1}",
            hostname=hostname or f"agent-{number}.mesos.test",
            address=address or agent_address(number),
            port=port or self.agent_port,
            resources={"cpus": float(cpus), "mem": float(mem), "disk": float(disk)},
            reserved={role: {name: float(n) for name, n in held.items()} for role, held in (reserved or {}).items()},
            attributes=dict(attributes or {}),
            registered_at=self.clock(),
        )
        self.agents.append(agent)
        self._send("AGENT_ADDED", lambda: {"agent": v1.agent_record(agent)})
        return agent

    @change
    def create_volume(
        self,
        agent: Agent,
        persistence_id: str,
        *,
        size: float = 512,
        role: str = "storage",
        path: str = "data",
        labels: Mapping[str, str] | None = None,
    ) -> LocalVolume:
        """Reserve `size` MB of an agent's disk, and make a persistent volume of it. Marathon's id is APP#PATH#UUID."""
        volume = LocalVolume(persistence_id, agent, role, float(size), path, dict(labels or {}))
        agent.volumes.append(volume)
        _reserve_disk(agent, role, volume.size)
        return volume

    @change
    def destroy_volume(self, volume: LocalVolume) -> None:
        """Destroy a persistent volume, and give up its reservation."""
        volume.agent.volumes.remove(volume)
        _reserve_disk(volume.agent, volume.role, -volume.size)

    @change
    def disconnect(self, agent: Agent) -> None:
        """Cut an agent off. It stays listed, inactive, and checkpointed tasks still count as running."""
        self._set_presence(agent, "disconnected")
        for task in [task for task in agent.tasks if not task.framework.checkpoint]:
            self._end_by_master(task, "TASK_LOST", "REASON_AGENT_DISCONNECTED", f"Agent {agent.hostname} disconnected")
        if agent.drain and not agent.tasks:
            self.finish_drain(agent)

    @change
    def make_unreachable(self, agent: Agent) -> None:
        """Drop an agent from the list and make its tasks unreachable, as when it has missed its pings."""
        lost = Status("TASK_UNREACHABLE", self.clock(), None, "REASON_AGENT_REMOVED", "health check timed out", True)
        for task in agent.tasks if agent.listed else ():
            task.framework.unreachable[task.id] = task.framework.tasks.pop(task.id)
            self._report(task, lost)
        self._set_presence(agent, "unreachable")

    @change
    def reconnect(self, agent: Agent) -> None:
        """Bring a disconnected, unreachable or awaited agent back under the same id, with its tasks."""
        was_listed = agent.listed
        self._set_presence(agent, "connected")
        agent.reregistered_at = self.clock()
        if not was_listed:
            agent.registered_at, agent.drain_started_at = agent.reregistered_at, 0  # Its registry has neither.
            for task in agent.tasks:
                task.framework.unreachable.pop(task.id, None)
                task.framework.listed = True
                task.statuses = [status for status in task.statuses if not status.from_master]
                task.state, task.rendered = task.statuses[-1].state if task.statuses else "TASK_STAGING", b""
                self._announce(task)
            self._send("AGENT_ADDED", lambda: {"agent": v1.agent_record(agent)})
        if agent.drain and not self.hold_drains:
            self.finish_drain(agent)

    @change
    def remove_agent(self, agent: Agent, why: str = "the agent unregistered") -> None:
        for task in list(agent.tasks):
            self._end_by_master(task, "TASK_LOST", "REASON_AGENT_REMOVED", f"Agent {agent.hostname} removed: {why}")
        self._set_presence(agent, "removed")
        self._send("AGENT_REMOVED", lambda: {"agent_id": {"value": agent.id}})

    @change
    def wipe(self, agent: Agent) -> Agent:
        """Register an agent's host again under a new id. The master drops the old id only if it still lists it."""
        if agent.listed:
            self.remove_agent(agent, "a new agent registered at the same address")
        return self.add_agent(
            agent.hostname,
            agent.address,
            port=agent.port,
            attributes=agent.attributes,
            reserved=agent.reserved,
            **agent.resources,
        )

    @change
    def mark_gone(self, agent: Agent) -> None:
        for task in list(agent.tasks):
            if task.id in task.framework.tasks or task.id in task.framework.unreachable:
                reason = "REASON_AGENT_REMOVED_BY_OPERATOR"
                self._end_by_master(task, "TASK_GONE_BY_OPERATOR", reason, "Agent has been marked gone")
        agent.tasks.clear()
        self.reactivate(agent)
        agent.still_awaited |= agent.presence == "awaited"
        self._set_presence(agent, "gone")

    @change
    def deactivate(self, agent: Agent) -> None:
        agent.deactivated, agent.rendered = True, b""

    @change
    def reactivate(self, agent: Agent) -> None:
        agent.deactivated, agent.drain, agent.rendered = False, None, b""

    @change
    def drain(self, agent: Agent, *, grace_seconds: float | None = None, mark_gone: bool = False) -> None:
        self.deactivate(agent)
        grace = {} if grace_seconds is None else {"max_grace_period": {"nanoseconds": int(grace_seconds * 1e9)}}
        agent.drain = {"state": "DRAINING", "config": {**grace, "mark_gone": mark_gone}}
        agent.drain_started_at = self.clock()
        if (agent.presence == "connected" and not self.hold_drains) or (agent.listed and not agent.tasks):
            self.finish_drain(agent)

    @change
    def finish_drain(self, agent: Agent) -> None:
        assert agent.drain, f"{agent.hostname} is not draining"
        for task in list(agent.tasks):
            self.end(task, "TASK_KILLED", reason="REASON_AGENT_DRAINING", message="Command terminated with signal 15")
        agent.drain, agent.rendered = {**agent.drain, "state": "DRAINED"}, b""
        if agent.drain["config"]["mark_gone"]:
            self.mark_gone(agent)

    @change
    def schedule_maintenance(self, *agents: Agent, start: float | None = None, seconds: float = 3600) -> None:
        times = {"start": self.clock() if start is None else start, "duration": seconds}
        self.schedule.append(
            {
                "machine_ids": [machine_id(agent) for agent in agents],
                "unavailability": {name: {"nanoseconds": int(value * 1e9)} for name, value in times.items()},
            }
        )

    @change
    def take_machine_down(self, agent: Agent) -> None:
        self.down_machines.append(machine_id(agent))
        self.remove_agent(agent, "Operator initiated 'Machine DOWN'")

    @property
    def scheduled_machines(self) -> list[Json]:
        return [machine for window in self.schedule for machine in window["machine_ids"]]

    @change
    def lose_leader(self) -> None:
        """Leave the cluster with no leader until `fail_over`."""
        self.phase = "no leader"
        self.end_streams()

    @change
    def fail_over(self) -> None:
        """Elect a new leader: phase 1 of a failover. It has not read its registry, so it shows an empty cluster."""
        self.end_streams()
        self.phase, self.master_id, self.elected_at = "recovering", self.new_uuid(), self.clock()
        self.elections += 1
        self.completed_frameworks.clear()
        for agent in self.agents:
            agent.still_awaited = False
            if agent.listed:
                self._set_presence(agent, "awaited")
        for framework in self.frameworks:
            framework.listed, framework.connected, framework.recovered = False, False, True
            framework.tasks.clear()
            framework.unreachable.clear()
            framework.completed.clear()

    @change
    def load_registry(self) -> None:
        """Let the new leader read its registry: phase 2 of a failover.

        Agents are then awaited, and their tasks are listed nowhere. Each `reconnect` is phase 3.
        """
        self.phase = "serving"

    @change
    def finish_failover(self) -> None:
        """End a failover by bringing back every awaited agent and every scheduler."""
        self.load_registry()
        for agent in self.agents:
            if agent.presence == "awaited":
                self.reconnect(agent)
        for framework in self.frameworks:
            framework.listed, framework.connected, framework.recovered = True, True, False
            self._send("FRAMEWORK_UPDATED", lambda: {"framework": v1.framework_record(framework)})  # noqa: B023

    def _set_presence(self, agent: Agent, presence: Presence) -> None:
        agent.presence, agent.rendered = presence, b""


def _reserve_disk(agent: Agent, role: str, more: float) -> None:
    held = agent.reserved.setdefault(role, {})
    held["disk"] = held.get("disk", 0) + more
    if not any(held.values()):
        del agent.reserved[role]
    agent.rendered = b""


def machine_id(agent: Agent) -> Json:
    return {"hostname": agent.hostname, "ip": agent.address}
