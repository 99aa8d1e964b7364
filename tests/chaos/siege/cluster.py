"""Nodes, their servers, apps, recoveries and rollouts, asked for alike on either scheduler."""

from console.maintenance import actions as maintenance
from console.maintenance import server_actions
from console.models.rollouts import Rollout
from console.recovery import actions as recovery
from console.recovery.fencing import awaits_attestation
from console.refresh.runner import sync_now
from console.rollouts import actions as rollouts
from console.scaling import app_actions
from console.sources.clusters.setup import add_cluster
from tests.chaos.siege import claims
from tests.chaos.siege.base import ANN, Siege

PLAIN_APPS = [f"plain-{number}" for number in range(12)]
DATABASES = ("orders-db", "ledger-db")
MOST_OUT = 3


class ClusterSiege(Siege):
    """A subclass has `simulated` (its cloud), `move()`, `facts()`, `partition(host)` and `mend(host)`.

    The facts of a host are its `power`, its `contact` with the scheduler, whether it is `open` to new work, and how
    many `tasks` run there. Those of an app are how many are `wanted`, the ids of those `available`, and its `restarts`.
    Those of a volume are its `holders` and its `writers`.
    """

    periodic = ("moorage.monitor_nodes",)
    node_actions = ("deactivate", "deactivate", "drain", "evacuate")

    def mirror(self, **values):
        cloud = self.mirror_cloud(self.simulated, interval=30)
        self.cluster = add_cluster(values | {"name": "main", "cloud": cloud, "interval": 8}, ANN)
        assert not sync_now(self.cluster).error
        self.cluster.refresh_from_db()
        self.servers = {server.name: server for server in self.simulated.servers.values()}
        self._lost, self._lost_until, self._next_loss, self._recovered = None, 0, 10, False
        self.look()

    def look(self):
        self.record.note(self.facts())

    def violations(self, operations):
        return claims.violations(self.record, self.simulated, operations)

    def tick(self):
        if self._lost and (self.second > self._lost_until or not self.raging):
            self.mend(self._lost)
            if self.record.now("contact", self._lost):
                self.note("hosts back", self._lost)
                self._lost, self._next_loss = None, self.second + self.random.randint(5, 15)
        elif self.raging and not self._lost and self.second >= self._next_loss:
            writing = [host for app in DATABASES for host in self.record.now("writers", app)]
            if writing and self.record.now("contact", host := self.random.choice(writing)):
                self.note("hosts cut off", host)
                self._lost, self._recovered = host, False
                self._lost_until = self.second + self.random.choice([12, 20, 45, 45])
                self.partition(host)
        if self.raging and self.by_chance(0.02):
            step = self.random.choice(["stop", "start", "reboot", "detach", "attach"])
            self.note("changes that the cloud fails", step)
            self.simulated.misbehave(step)
        self.move()
        self.look()

    def give_up(self, operation):
        if rollout := Rollout.objects.filter(operation=operation).first():
            self.attempt(rollouts.cancel, rollout)
            return
        can_attest = operation.kind == "recover" and awaits_attestation(operation)
        if not (can_attest and self.attempt(self._attest, operation)):
            super().give_up(operation)

    def _attest(self, actor, operation):
        """Whoever attests that a host is off has seen to it."""
        self.servers[str(operation.node)].status = "SHUTOFF"
        self.look()
        recovery.attest(actor, operation, "I pulled its plug.")
        return True

    def ask(self, unfinished):
        held = {operation.node_id for operation in unfinished}
        nodes = list(self.cluster.nodes.filter(gone_at=None).select_related("server", "cluster").order_by("name"))
        apps = list(self.cluster.apps.filter(gone_at=None).select_related("cluster", "framework").order_by("name"))
        self._see_to_rollouts(nodes, apps)
        fit = [node for node in nodes if node.pk not in held and self._is_fit(node)]
        if len(nodes) - len(fit) < MOST_OUT and self.by_chance(0.5):
            self._take_out(self.random.choice(fit), apps)
        held_apps = {operation.app_id for operation in unfinished}
        for app in apps:
            if claims.short_name(app) in PLAIN_APPS and app.pk not in held_apps and self.by_chance(0.5):
                self._change(app)
        for node in nodes:
            if node.pk not in held and not self._is_fit(node) and self.by_chance(0.5):
                self._repair(node)

    def _is_fit(self, node):
        return node.ready == node.Ready.TRUE and node.agent_state == "active"

    def _see_to_rollouts(self, nodes, apps):
        if not (going := Rollout.objects.filter(finished_at=None).first()):
            chosen = self.random.sample(nodes, 2)
            self.attempt(rollouts.start, self.random.choice(["drain", "reboot"]), chosen, accepted=apps)
        elif going.state == Rollout.State.PAUSED:
            self.attempt(self.random.choice([rollouts.cancel, rollouts.resume]), going)

    def _attend(self):
        if not self.raging:
            for rollout in Rollout.objects.filter(finished_at=None, state=Rollout.State.PAUSED):
                self.attempt(rollouts.cancel, rollout)
        return super()._attend()

    def _take_out(self, node, apps):
        action = self.random.choice([*self.node_actions, "stop", "reboot"])
        if action in ("stop", "reboot"):
            drain_first = action == "stop" and self.by_chance(0.5)
            self.attempt(server_actions.ask, action, node.server, drain_first=drain_first, accepted=apps)
        else:
            self.attempt(maintenance.start, action, [node], reason="Chaos.")

    def _repair(self, node):
        if node.name == self._lost:
            if node.ready != node.Ready.TRUE and not self._recovered:
                self._recovered = bool(self.attempt(recovery.start, node, snapshot=self.by_chance(0.3)))
        elif node.server.status != "ACTIVE":
            action = "start" if node.server.status == "SHUTOFF" else "reboot"
            self.attempt(server_actions.ask, action, node.server, hard=action == "reboot", protect_apps=False)
        elif node.ready == node.Ready.TRUE:
            self.attempt(maintenance.start, "reactivate", [node], reason="It is fit.")

    def _change(self, app):
        what = self.random.choice(["scale", "scale", "restart", "kill"])
        if what == "scale":
            wanted = self.record.now("wanted", claims.short_name(app))
            self.attempt(app_actions.scale, app, self.random.choice([n for n in (1, 2, 3) if n != wanted]))
        elif what == "restart":
            self.attempt(app_actions.restart, app)
        elif task := self.cluster.tasks.filter(app=app.name, ended_at=None, gone_at=None).order_by("pk").first():
            self.attempt(app_actions.kill, task)
