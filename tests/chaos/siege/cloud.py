"""Volumes, snapshots and servers, on a cloud with no cluster."""

import itertools
import math

from console.maintenance import server_actions
from console.operations import lifecycle
from console.snapshots import actions as snapshots
from console.volumes import volume_actions as volumes
from providers.simulator.cloud import SimulatedCloud
from tests.chaos import judge
from tests.chaos.siege.base import Siege
from tests.chaos.weather import FATES

AT_ONCE = 24
VOLUMES = 40


class OpenStackSiege(Siege):
    dialect, periodic = "openstack", ()
    fates = FATES | {"": 120, "requests delayed": 8}

    def set_up(self, stack, seed):
        self.simulated = simulated = stack.enter_context(SimulatedCloud(self.dialect, seed, math.inf))
        simulated.populate(servers=24, volumes=VOLUMES, attached=0.6)
        simulated.failure_rate = 0.08
        self.first_holders = {volume.id: list(volume.attachments) for volume in simulated.volumes.values()}
        self.names, self._numbers = {}, itertools.count()
        self.cloud = self.mirror_cloud(simulated, interval=30)
        self.stand_before(simulated.http)
        self.look()

    def tick(self):
        self.simulated.step()
        if self.raging and self.by_chance(0.02):
            self.note("tokens revoked", "")
            self.simulated.revoke_tokens()

    def look(self):
        self.names |= {volume.id: volume.name for volume in self.simulated.volumes.values()}
        self.names |= {each.id: self.names[each.volume_id] for each in self.simulated.snapshots.values()}

    def violations(self, operations):
        self.simulated.settle()
        return judge.violations(operations, self.simulated.log, self.names, self.first_holders)

    def ask(self, unfinished):
        """One at a time for a volume with its snapshots, so that the judge can tell whose each change was."""
        busy = {judge.subject_of(operation, self.names) for operation in unfinished}
        busy |= {self.names.get(operation.params.get("snapshot_id")) for operation in unfinished}
        servers = list(self.cloud.servers.order_by("name"))
        rows = self.cloud.volumes.filter(gone_at=None).exclude(status="error_deleting").order_by("name")
        rows = list(rows.prefetch_related("snapshots"))
        free = [volume for volume in rows if volume.name not in busy]
        for volume in self.random.sample(free, max(min(AT_ONCE - len(unfinished), len(free)), 0)):
            use_case, *arguments = self._choose(volume, self.random.choice(servers), crowded=len(rows) > VOLUMES)
            key = f"click-{next(self._numbers)}"
            if operation := self.attempt(use_case, *arguments, key=key):
                if self.by_chance(0.05):
                    self.damage["double clicks"] += 1
                    assert self.attempt(use_case, *arguments, key=key) == operation
                if self.by_chance(0.02):
                    self.attempt(lifecycle.cancel, operation)

    def _choose(self, volume, server, crowded):
        name, pick = f"new-{next(self._numbers)}", self.random.choice
        if self.by_chance(0.18):
            action = {"ACTIVE": pick(["stop", "reboot"]), "SHUTOFF": "start"}.get(server.status, "stop")
            return server_actions.ask, action, server
        broken = volume.status.startswith("error")
        if taken := [each for each in volume.snapshots.all() if not each.gone_at and each.status != "error_deleting"]:
            if broken or self.by_chance(0.4):
                return snapshots.delete, taken[0], taken[0].name
            if self.by_chance(0.4):
                return snapshots.restore, taken[0], name
        elif not volume.attached_to and (broken or (crowded and self.by_chance(0.6))):
            return volumes.delete, volume, volume.name
        choices = [(snapshots.take, volume, name), (volumes.extend, volume, volume.size + 1)]
        choices += [(volumes.create, self.cloud, name, 100)] * (not crowded or self.by_chance(0.3))
        if volume.attached_to:
            return pick(choices + [(volumes.move, volume, server), (volumes.detach, volume)] * 2)
        return pick(choices + [(volumes.attach, volume, server)] * 4)


class RackspaceSiege(OpenStackSiege):
    dialect = "rackspace"
