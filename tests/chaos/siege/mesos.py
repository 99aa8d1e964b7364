"""The fleet of the repairs' storm, with more apps to scale, restart and kill."""

from console.maintenance import actions as maintenance
from providers.simulator.cloud import SimulatedCloud
from providers.simulator.marathon import ExternalVolume, MarathonSimulator
from providers.simulator.mesos import MesosSimulator
from tests.chaos.repairs.fleet import HOSTS, Fleet, zone_of
from tests.chaos.siege.cluster import DATABASES, PLAIN_APPS, ClusterSiege


class _Fleet(Fleet):
    def _add_apps(self):
        checked = {"health_check": True, "healthy": None, "max_launch_delay": 4}
        for name, host in zip(DATABASES, ("a1", "b1"), strict=True):
            self.cloud.add_volume(name, attached_to=self.servers[host])
            there = {"constraints": [("zone", "CLUSTER", zone_of(host))], "external": ExternalVolume(name)}
            self.marathon.launch(self.marathon.add_app(name, instances=1, **checked, **there), self.agent(host))
        self.marathon.add_app("web", instances=4, **checked)
        for name in PLAIN_APPS:
            self.marathon.add_app(name, instances=2, max_launch_delay=4)


class MesosSiege(ClusterSiege):
    def set_up(self, stack, seed):
        mesos = stack.enter_context(MesosSimulator(seed))
        self.marathon = stack.enter_context(MarathonSimulator(mesos))
        self.simulated = stack.enter_context(SimulatedCloud(seed=seed + 1))
        self.fleet = _Fleet(mesos, self.marathon, self.simulated, seed)
        self.partition, self.mend = self.fleet.partition, self.fleet.bring_back
        self.mirror(endpoint=mesos.url, marathon_urls=self.marathon.url)
        self.stand_before(mesos.leader, self.marathon.http, self.simulated.http)

    def move(self):
        if self.raging and self.by_chance(0.004):
            self.note("failovers", "Mesos")
            self.fleet.fail_over()
        self.fleet.tick()

    def _repair(self, node):
        if node.server.status == "SHUTOFF" and node.agent_state == "unreachable" and self.by_chance(0.5):
            self.attempt(maintenance.start, "mark_gone", [node], reason="It is off.")
        else:
            super()._repair(node)

    def facts(self):
        record = self.fleet.record
        record.look()
        facts = {(fact, host): record.now(fact, host) for fact in ("power", "contact", "tasks") for host in HOSTS}
        facts |= {(fact, name): record.now(fact, name) for fact in ("holders", "writers") for name in DATABASES}
        for host in HOSTS:
            facts["open", host], facts["gone", host] = (record.now("agent", host) == word for word in ("open", "gone"))
        for app in self.marathon.apps.values():
            name = app.spec.name
            live = [each for each in app.instances if each.ready and facts["contact", each.agent.hostname]]
            facts["available", name] = sorted(each.tasks[0].id for each in live)
            facts["wanted", name] = app.spec.instances
            if app.deployment and app.deployment.action == "Restart":
                facts["restarts", name] = app.deployment.id
            elif ("restarts", name) not in self.record.history:
                facts["restarts", name] = None
        return facts
