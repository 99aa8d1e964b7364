"""Does the damage to the fleet while the people on call repair it."""

import contextlib
import time
from collections import Counter

from console.backups import database
from console.models.operations import Operation
from console.operations import lifecycle
from providers.simulator.cloud import SimulatedCloud
from providers.simulator.marathon import MarathonSimulator
from providers.simulator.mesos import MesosSimulator
from providers.simulator.server import Fault
from tests.chaos.repairs import judge, story
from tests.chaos.repairs.fleet import HOSTS, Fleet, mirror
from tests.chaos.repairs.on_call import OnCall
from tests.chaos.repairs.stream import Stream
from tests.chaos.weather import Weather
from tests.chaos.workers import shared_clock

LONGEST_CALM = 400
MOST_DOWN = 2


def run(seed, seconds):
    """Returns the report, and the story of the run."""
    database.prepare()
    began = time.monotonic()
    with (
        shared_clock() as pass_seconds,
        MesosSimulator(seed) as mesos,
        MarathonSimulator(mesos) as marathon,
        SimulatedCloud(seed=seed + 1) as cloud,
        contextlib.closing(Storm(Fleet(mesos, marathon, cloud, seed), pass_seconds, seed)) as storm,
    ):
        storm.rage(seconds)
        storm.abate()
        operations = list(Operation.objects.order_by("pk"))
        record, on_call = storm.fleet.record, storm.on_call
        return {
            "seed": seed,
            "seconds": round(time.monotonic() - began),
            "simulated seconds": storm.fleet.second,
            "operations": _count(f"{operation.kind} {operation.state}" for operation in operations),
            "instances ended": _count(drop.cause for drop in record.drops),
            "at a minimum": len(judge.at_minimum(record)),
            "excused by an accident": len(judge.excused(record, operations, on_call.consents)),
            "on call": dict(sorted(on_call.done.items())),
            "damage": dict(sorted(storm.damage.items())),
            "violations": judge.violations(record, operations, on_call.consents, on_call.hooks),
        }, story.tell(record, operations, storm.diary + on_call.diary)


def _count(things):
    return dict(sorted(Counter(things).items()))


class Storm(Weather):
    def __init__(self, fleet, pass_seconds, seed):
        super().__init__(pass_seconds, seed)
        self.fleet, self.second = fleet, fleet.second
        self._back_at, self._next = {}, {"host": 20, "failover": 55}
        self.cluster = mirror(fleet)
        self.on_call = OnCall(fleet, self.cluster, seed)
        self.stream = Stream(fleet.mesos, self.cluster) if seed % 2 else None
        self.stand_before(fleet.mesos.leader, fleet.cloud.http, self.on_call.hook_server)

    def close(self):
        super().close()
        self.on_call.hook_server.close()

    def rage(self, seconds):
        self.raging, end = True, self.fleet.second + seconds
        while self.fleet.second < end:
            self.on_call.start_something()
            self._second()

    def abate(self):
        """Do no more harm, and let all that was begun come to an end."""
        self.raging, end = False, self.fleet.second + LONGEST_CALM
        while lifecycle.unfinished().exists() and self.fleet.second < end:
            self._second()

    def _second(self):
        self.on_call.attend(calm=not self.raging)
        self.pass_second()

    def tick(self):
        self._strike()
        self.fleet.tick()
        if self.stream:
            self.stream.catch_up()

    def look(self):
        self.fleet.record.look()

    def _strike(self):
        fleet, pick = self.fleet, self.random.choice
        for host, second in list(self._back_at.items()):
            if not fleet.is_down(host):
                del self._back_at[host]
                self.note("hosts back", host)
            elif second <= fleet.second or not self.raging:
                fleet.bring_back(host)
        if not self.raging:
            return
        if self._is_due("failover", 60, 150):
            self.note("failovers", "Mesos")
            fleet.fail_over()
        if self._is_due("host", 20, 50) and len(self._back_at) < MOST_DOWN:
            writers = [host for volume in ("orders", "ledger", "pages") for host in fleet.record.now("writers", volume)]
            host = pick(writers if writers and self.random.random() < 0.8 else HOSTS)
            how = pick([fleet.partition] * 4 + [fleet.crash, fleet.power_off])
            if not fleet.is_down(host):
                self.note(f"hosts lost by {how.__name__.replace('_', ' ')}", host)
                self._back_at[host] = fleet.second + pick([self.random.randint(6, 30), self.random.randint(30, 90)])
                how(host)
        if self.random.random() < 0.01:
            step = pick(["stop", "stop", "detach", "attach", "reboot"])
            self.note("changes that the cloud fails", step)
            fleet.cloud.misbehave(step)
        if self.random.random() < 0.01:
            self.note("Marathon's replies lost", "")
            fleet.marathon.http.faults.append(Fault("GET /v2/apps", lose_reply=True, times=2))

    def _is_due(self, what, least, most):
        if due := self._next[what] <= self.fleet.second:
            self._next[what] += self.random.randint(least, most)
        return due
