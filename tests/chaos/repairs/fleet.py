"""The world that is repaired: nine hosts in three zones, their apps and volumes, and what can befall them."""

import math
import random

from console.history.audit import SYSTEM
from console.refresh.runner import sync_now
from console.sources.clouds.setup import add_cloud, values_of
from console.sources.clusters.setup import add_cluster
from providers.formats.cloud_files import read_cloud_text
from providers.simulator.marathon import ExternalVolume, RexRay
from providers.simulator.power import PowerLink
from providers.simulator.record import MINIMUM_LABEL, VOLUME_LABEL, Record

HOSTS = [f"{zone}{number}" for zone in "abc" for number in (1, 2, 3)]
SINGLE = ("orders-db", "ledger-db", "wiki")
"""The apps of one instance, which no drain can spare."""
SECONDS_TO_UNREACHABLE = 8
SECONDS_TO_BOOT = 3
LONGEST_START = 6
LONGEST_DRAIN = 3


def zone_of(host):
    return f"zone-{host[0]}"


def mirror(fleet):
    """Add the fleet's cloud and cluster to the console, and sync them."""
    cloud = add_cloud(values_of(read_cloud_text(fleet.cloud.clouds_yaml())) | {"name": "cloud", "interval": 15}, SYSTEM)
    values = {"name": "main", "endpoint": fleet.mesos.url, "marathon_urls": fleet.marathon.url, "interval": 8}
    cluster = add_cluster(values | {"cloud": cloud}, SYSTEM)
    for source in (cloud, cluster):
        assert not sync_now(source).error
        source.refresh_from_db()
    return cluster


class Fleet:
    """Fills empty simulators. Nothing moves but by `tick` and by requests, and `record` sees it all."""

    def __init__(self, mesos, marathon, cloud, seed=0):
        self.mesos, self.marathon, self.cloud, self.random = mesos, marathon, cloud, random.Random(seed)
        self.second = 0
        self.cut_off = set()
        self._due, self._election_began = {}, None
        cloud.step_seconds, mesos.hold_drains, marathon.rexray = math.inf, True, RexRay(cloud)
        self.servers = {}
        for host in HOSTS:
            agent = mesos.add_agent(host, attributes={"zone": zone_of(host)})
            mesos.serve_sandboxes(agent)
            self.servers[host] = cloud.add_server(host, agent.address, zone=zone_of(host))
        self.power = PowerLink(mesos, cloud, SECONDS_TO_BOOT)
        self._add_apps()
        self.record = Record(marathon, cloud)
        for _ in range(LONGEST_START + 3):
            self.tick()

    def _add_apps(self):
        def add(name, instances, *constraints, labels=(), **fields):
            route = {"traefik.enable": "true", "traefik.frontend.rule": f"Host:{name}.example.test"}
            fields |= {"labels": route | dict(labels), "constraints": constraints, "max_launch_delay": 4}
            return self.marathon.add_app(name, instances=instances, health_check=True, healthy=None, **fields)

        def add_single(name, host, volume, **fields):
            self.cloud.add_volume(volume, attached_to=self.servers[host])
            self.marathon.launch(add(name, 1, ("zone", "CLUSTER", zone_of(host)), **fields), self.agent(host))

        add_single("orders-db", "a1", "orders", external=ExternalVolume("orders"))
        add_single("ledger-db", "b1", "ledger", external=ExternalVolume("ledger"))
        add_single("wiki", "c1", "pages", labels={VOLUME_LABEL: "pages"})
        self.cloud.add_volume("unused", attached_to=self.servers["a1"])
        add("kafka", 3, ("hostname", "UNIQUE"))
        add("web", 5, ("hostname", "UNIQUE"))
        add("api", 9, labels={MINIMUM_LABEL: "6"})
        add("index", 2, ("hostname", "UNIQUE"), ("hostname", "LIKE", "[bc]3"), persistent=512)

    def agent(self, host):
        return next(agent for agent in reversed(self.mesos.agents) if agent.hostname == host)

    def volume(self, name):
        return next(volume for volume in self.cloud.volumes.values() if volume.name == name)

    def tick(self):
        """Let one second pass."""
        self.second += 1
        with self.mesos.lock:
            for move in (self.cloud.step, self._follow_power, self._elect, self._follow_agents, self.marathon.tick):
                move()
                self.record.look()
            self._answer_checks()
            self.record.look()

    def partition(self, host):
        """Cut a host off from Mesos. Its server runs on, and so do its tasks, writing."""
        self.cut_off.add(host)
        if self.agent(host).presence == "connected":
            self.mesos.disconnect(self.agent(host))
        self.record.look()

    def crash(self, host):
        """Halt a host, while the cloud goes on saying that its server is active."""
        self.record.dark.add(host)
        self.partition(host)

    def restart(self, host, blame):
        """Restart a host from within, if it runs."""
        server = self.servers[host]
        if server.is_running and host not in self.record.dark:
            server.boot()
            self.record.look(blame)
            self._follow_power()

    def power_off(self, host):
        self.servers[host].status = "SHUTOFF"
        self.record.look()
        self._follow_power()

    def bring_back(self, host):
        """Boot a host that is halted or off, unless the cloud is busy with it, or else heal its partition."""
        server, agent = self.servers[host], self.agent(host)
        if server.task_state or self.mesos.phase != "serving" or (agent in self.power.away and server.is_running):
            return
        if host in self.record.dark or not server.is_running:
            server.boot()
            self._follow_power()
        elif host in self.cut_off:
            self.cut_off.remove(host)
            # An agent that was marked gone is told to shut down, and starts afresh.
            (self.mesos.wipe if agent.presence == "gone" else self.mesos.reconnect)(agent)
        self.record.look()

    def is_down(self, host):
        return host in self.cut_off or not self.servers[host].is_running

    def fail_over(self):
        if self._election_began is None:
            self._election_began = self.second
            self.mesos.lose_leader()

    def _follow_power(self):
        """A boot cures whatever ailed a host."""
        self.power.tick()
        for host, server in self.servers.items():
            if self.agent(host) in self.power.away and server.is_running and not server.task_state:
                self.cut_off.discard(host)
                self.record.dark.discard(host)

    def _elect(self):
        if self._election_began is None:
            return
        elapsed, mesos = self.second - self._election_began, self.mesos
        awaited = [agent for agent in mesos.agents if agent.presence == "awaited"]
        able = [agent for agent in awaited if agent.hostname not in self.cut_off and agent not in self.power.away]
        if elapsed == 2:
            mesos.fail_over()
        elif elapsed == 4:
            mesos.load_registry()
        elif elapsed > 4 and able:
            for agent in self.random.sample(able, min(len(able), 3)):
                mesos.reconnect(agent)
        elif elapsed > 4:
            for agent in awaited:
                mesos.make_unreachable(agent)
            mesos.finish_failover()
            self._election_began = None

    def _follow_agents(self):
        for agent in self.mesos.agents if self.mesos.phase == "serving" else ():
            if self._has_lasted((agent, "silence"), agent.presence == "disconnected", SECONDS_TO_UNREACHABLE):
                self.mesos.make_unreachable(agent)
            draining = agent.presence == "connected" and agent.drain and agent.drain["state"] == "DRAINING"
            if self._has_lasted((agent, "drain"), draining, self.random.randint(0, LONGEST_DRAIN)):
                self.mesos.finish_drain(agent)

    def _answer_checks(self):
        """A task passes its check after a while. One whose volume people attach waits for that too."""
        for task in self.mesos.tasks:
            if task.state == "TASK_RUNNING" and task.agent.presence == "connected" and not task.statuses[-1].healthy:
                volume = task.labels.get(VOLUME_LABEL)
                has_it = not volume or task.agent.hostname in self.record.now("holders", volume)
                if self._has_lasted(task, has_it, self.random.randint(0, LONGEST_START)):
                    self.mesos.set_health(task, True)

    def _has_lasted(self, what, holds, seconds):
        if not holds:
            self._due.pop(what, None)
        return holds and self._due.setdefault(what, self.second + seconds) <= self.second
