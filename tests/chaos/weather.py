"""Plays beat on a simulated clock, hands the jobs to worker processes, and spoils their messages and requests."""

import gc
import importlib
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db import connection

from console.celery import app
from console.jobs import TICKS, probes
from console.operations import lifecycle
from providers.simulator.server import Reply
from tests.chaos.workers import Worker, catch_messages

SLOWEST_REPLY = 2
LONGEST_DELAY = 6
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


class Weather:
    """The base of a storm, which has a simulated world that it can `tick`, and a record of it that it can `look` at."""

    fates = FATES
    periodic = ("moorage.monitor_nodes", "moorage.routes.catch_up")

    def __init__(self, pass_seconds, seed):
        self.pass_seconds, self.random = pass_seconds, random.Random(seed)
        self.damage, self.diary, self.messages = Counter(), [], []
        self.raging, self.second = False, 0
        self.workers, self._jobs = (Worker(), Worker()), []
        self._first_fates, self._delayed = list(FIRST_FATES), defaultdict(list)
        catch_messages(self.messages)

    def stand_before(self, *servers):
        for server in servers:
            server.around = self._meddle
        # Loaded now, or each new worker would have to.
        importlib.import_module("providers.openstack.session")
        gc.freeze()

    def close(self):
        for worker in self.workers:
            worker.kill()

    def tick(self):
        """Let one second pass in the simulated world."""
        raise NotImplementedError

    def look(self):
        """Bring the record up to date, since a request has just been answered."""

    def pass_second(self):
        self._move_on()
        self._work(self.workers[0])

    def note(self, what, detail):
        self.damage[what] += 1
        self.diary.append((time.time(), f"STORM {what}: {detail}"))

    def _move_on(self):
        self.second += 1
        self.pass_seconds(1)
        for answer, request in self._delayed.pop(self.second, ()):
            answer(request)
        self.tick()

    def _work(self, worker):
        """One round of beat, and then the jobs that wait, in any order."""
        for tick in TICKS:
            if tick is not probes.probe_broker:  # which goes by the real time
                tick()
        schedule = app.conf.beat_schedule
        self.messages += [(name, ()) for name in self.periodic if self.second % schedule[name]["schedule"] == 0]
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
            self.note(fate, f"{request.method} {request.path} {request.body.decode()[:60]}")
        reply = None
        if fate == "requests delayed":
            self._delayed[self.second + self.random.randint(1, LONGEST_DELAY)].append((answer, request))
        elif fate not in ("requests lost", "workers killed before the request", "writes answered 503"):
            reply = answer(request)
            self.look()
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
        return self.random.choices(list(self.fates), self.fates.values())[0]

    def _dawdle(self, job):
        """While one worker waits for an answer that is already given, the world goes on, and so does the other."""
        job.may_suffer = False
        for _ in range(self.random.randint(1, SLOWEST_REPLY)):
            self._move_on()
            self._work(self.workers[1])
        connection.close()
