"""Plays beat, hands out the jobs, and does the damage."""

import contextlib
import gc
import importlib
import random
import time
from collections import Counter
from dataclasses import dataclass

from django.db import connection

from console.backups import database
from console.celery import app
from console.jobs import TICKS, probes
from console.models.operations import Operation
from console.operations import lifecycle
from providers.simulator.cloud import SimulatedCloud
from providers.simulator.marathon import MarathonSimulator
from providers.simulator.mesos import MesosSimulator
from providers.simulator.server import Fault, Reply
from tests.chaos.repairs import judge, story
from tests.chaos.repairs.claims import SLOWEST_REPLY
from tests.chaos.repairs.fleet import HOSTS, Fleet, mirror
from tests.chaos.repairs.on_call import OnCall
from tests.chaos.repairs.stream import Stream
from tests.chaos.repairs.workers import Worker, catch_messages, shared_clock

PERIODIC = ("moorage.monitor_nodes", "moorage.routes.catch_up")
LONGEST_CALM = 400
MOST_DOWN = 2
# What befalls a request that changes something. The first few of each run are certain, so that a short one has them.
FATES = {
    "": 60,
    "workers killed before the reply": 10,
    "replies lost": 12,
    "workers killed before the request": 5,
    "requests lost": 5,
    "writes answered 503": 3,
    "slow replies": 5,
}
# The odds of a message's arriving not at all, once and twice. Without the second job, apps lag behind their tasks.
COPIES = {lifecycle.JOB: (4, 92, 4), "moorage.routes": (60, 40, 0)}
FIRST_FATES = ("replies lost", "workers killed before the reply")


@dataclass
class _Job:
    worker: Worker
    may_suffer: bool
    slow_read: int | None = None
    """How many reads come before the one whose answer is late."""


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


class Storm:
    def __init__(self, fleet, pass_seconds, seed):
        self.fleet, self.pass_seconds, self.random = fleet, pass_seconds, random.Random(seed)
        self.damage, self.diary, self.messages = Counter(), [], []
        self.raging = False
        self._first_fates, self._back_at, self._next = list(FIRST_FATES), {}, {"host": 20, "failover": 55}
        catch_messages(self.messages)
        self.cluster = mirror(fleet)
        self.on_call = OnCall(fleet, self.cluster, seed)
        self.stream = Stream(fleet.mesos, self.cluster) if seed % 2 else None
        self.workers, self._jobs = (Worker(), Worker()), []
        for server in (fleet.mesos.leader, fleet.cloud.http, self.on_call.hook_server):
            server.around = self._meddle
        # Loaded now, or each new worker would have to.
        importlib.import_module("providers.openstack.session")
        gc.freeze()

    def close(self):
        for worker in self.workers:
            worker.kill()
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
        self._move_on()
        self._work(self.workers[0])

    def _move_on(self):
        self.pass_seconds(1)
        self._strike()
        self.fleet.tick()

    def _work(self, worker):
        """One round of the stream and of beat, and then the jobs that wait, in any order."""
        if self.stream:
            self.stream.catch_up()
        for tick in TICKS:
            if tick is not probes.probe_broker:  # which goes by the real time
                tick()
        schedule = app.conf.beat_schedule
        self.messages += [(name, ()) for name in PERIODIC if self.fleet.second % schedule[name]["schedule"] == 0]
        waiting, self.messages[:] = sorted(set(self.messages)), []
        self.random.shuffle(waiting)
        for job, arguments in waiting:
            copies = self.random.choices([0, 1, 2], COPIES[job])[0] if self.raging and job in COPIES else 1
            if copies != 1:
                self.damage["messages repeated" if copies else "messages dropped"] += 1
            for _ in range(copies):
                self._do(worker, job, arguments)

    def _do(self, worker, name, arguments):
        job = _Job(worker, may_suffer=self.raging and not self._jobs)
        if not self._jobs:
            for each in self.workers:
                each.start()
        # A cloud's sync asks several things at once, in no fixed order.
        if job.may_suffer and (name == lifecycle.JOB or "clusters" in arguments) and self.random.random() < 0.06:
            job.slow_read = self.random.randrange(3)
        self._jobs.append(job)
        try:
            self.messages += worker.do(name, arguments)
        finally:
            self._jobs.pop()

    def _meddle(self, request, answer):
        """Stands between a worker and a simulator. Returns the reply, or None to hang up."""
        job = self._jobs[-1] if self._jobs else None
        fate = self._fate_of(request, job) if job and job.may_suffer else ""
        if fate:
            self._note(fate, f"{request.method} {request.path} {request.body.decode()[:60]}")
        reply = None
        if fate not in ("requests lost", "workers killed before the request", "writes answered 503"):
            reply = answer(request)
            self.fleet.record.look()
        if fate.startswith("workers killed"):
            job.worker.kill()
        elif fate == "slow replies":
            self._dawdle(job)
        elif fate == "writes answered 503":
            return Reply(503, b"Service Unavailable")
        return reply if fate in ("", "slow replies") else None

    def _fate_of(self, request, job):
        if request.method == "GET" or b'"GET_' in request.body or "/identity/" in request.path:
            if job.slow_read is None:
                return ""
            job.slow_read -= 1
            return "slow replies" if job.slow_read == -1 else ""
        if self._first_fates:
            return self._first_fates.pop(0)
        return self.random.choices(list(FATES), FATES.values())[0]

    def _dawdle(self, job):
        """While one worker waits for an answer that is already given, the world goes on, and so does the other."""
        job.may_suffer = False
        for _ in range(self.random.randint(1, SLOWEST_REPLY)):
            self._move_on()
            self._work(self.workers[1])
        connection.close()

    def _strike(self):
        fleet, pick = self.fleet, self.random.choice
        for host, second in list(self._back_at.items()):
            if not fleet.is_down(host):
                del self._back_at[host]
                self._note("hosts back", host)
            elif second <= fleet.second or not self.raging:
                fleet.bring_back(host)
        if not self.raging:
            return
        if self._is_due("failover", 60, 150):
            self._note("failovers", "Mesos")
            fleet.fail_over()
        if self._is_due("host", 20, 50) and len(self._back_at) < MOST_DOWN:
            writers = [host for volume in ("orders", "ledger", "pages") for host in fleet.record.now("writers", volume)]
            host = pick(writers if writers and self.random.random() < 0.8 else HOSTS)
            how = pick([fleet.partition] * 4 + [fleet.crash, fleet.power_off])
            if not fleet.is_down(host):
                self._note(f"hosts lost by {how.__name__.replace('_', ' ')}", host)
                self._back_at[host] = fleet.second + pick([self.random.randint(6, 30), self.random.randint(30, 90)])
                how(host)
        if self.random.random() < 0.01:
            step = pick(["stop", "stop", "detach", "attach", "reboot"])
            self._note("changes that the cloud fails", step)
            fleet.cloud.misbehave(step)
        if self.random.random() < 0.01:
            self._note("Marathon's replies lost", "")
            fleet.marathon.http.faults.append(Fault("GET /v2/apps", lose_reply=True, times=2))

    def _is_due(self, what, least, most):
        if due := self._next[what] <= self.fleet.second:
            self._next[what] += self.random.randint(least, most)
        return due

    def _note(self, what, detail):
        self.damage[what] += 1
        self.diary.append((time.time(), f"STORM {what}: {detail}"))
