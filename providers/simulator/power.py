"""Ties each simulated agent to the power of the simulated server that has its address."""

from providers.simulator.cloud.records import SimulatedServer
from providers.simulator.cloud.world import World
from providers.simulator.mesos import Agent, MesosSimulator


class PowerLink:
    """Call `tick` as time passes. An agent whose server is not running disconnects, and returns once it runs again.

    After a boot it has no tasks. After a pause it still has them all.
    """

    def __init__(self, mesos: MesosSimulator, cloud: World, boot_ticks: int = 0) -> None:
        self.mesos, self.cloud = mesos, cloud
        self.boot_ticks = boot_ticks
        """How many ticks pass between a server's being ACTIVE and its agent's registering."""
        self.never_boots: set[str] = set()
        """The ids of servers that become ACTIVE while their agent stays away."""
        self.away: dict[Agent, int] = {}
        """The agents that their server's power keeps away, and the ticks that each has left once that is back."""
        self._boots: dict[Agent, int] = {agent: server.boots for agent, server in self._hosts()}

    def tick(self) -> None:
        with self.mesos.lock, self.cloud.lock:
            self.cloud.advance()
            for agent, server in self._hosts():
                booted = server.boots != self._boots.setdefault(agent, server.boots)
                running = server.is_running and server.id in self.cloud.servers
                if not running or (booted and agent not in self.away):
                    self.away[agent] = self.boot_ticks
                if agent not in self.away:
                    continue
                if agent.presence == "connected":
                    self.mesos.disconnect(agent)
                if not running or server.id in self.never_boots or self.mesos.phase != "serving":
                    continue
                if self.away[agent]:
                    self.away[agent] -= 1
                else:
                    self._bring_back(agent, server, booted)

    def _bring_back(self, agent: Agent, server: SimulatedServer, booted: bool) -> None:
        del self.away[agent]
        self._boots[agent] = server.boots
        for task in list(agent.tasks) if booted else ():
            self.mesos.end(task, "TASK_LOST", reason="REASON_AGENT_RESTARTED", message="The agent's host was rebooted")
        if agent.presence in ("gone", "removed"):  # told to shut down, it forgets its id and starts afresh
            self._boots[self.mesos.wipe(agent)] = server.boots
        else:
            self.mesos.reconnect(agent)

    def _hosts(self) -> list[tuple[Agent, SimulatedServer]]:
        everything = [*self.cloud.deleted_servers.values(), *self.cloud.servers.values()]
        servers = {address: each for each in everything for listed in each.addresses.values() for address in listed}
        newest = {(agent.address, agent.port): agent for agent in self.mesos.agents}
        return [(agent, servers[agent.address]) for agent in newest.values() if agent.address in servers]
