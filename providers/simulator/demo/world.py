"""What happens in the demo as time passes."""

import time
from dataclasses import dataclass

from providers.simulator.cloud import SimulatedCloud
from providers.simulator.cloud.balancers import Balancing
from providers.simulator.demo import BALANCER_ID, apps
from providers.simulator.demo.hosts import add_hosts, add_volumes
from providers.simulator.demo.scheduler import Scheduler
from providers.simulator.marathon import MarathonSimulator, RexRay
from providers.simulator.mesos import Agent, MesosSimulator
from providers.simulator.power import PowerLink

DOOMED_HOST = "data-01"
LAST_WORDS = "[17280412.551902] watchdog: BUG: soft lockup - CPU#3 stuck for 23s! [kworker/3:1:412]\n"
DRAINED_HOST = "worker-04"
PLACED = (
    (apps.DATABASE, DOOMED_HOST),
    (apps.CHECKOUT, DOOMED_HOST),
    (apps.HUDDLED, "worker-02"),
    (apps.HUDDLED, "worker-03"),
    (apps.HUDDLED, "worker-03"),
)
SECONDS_TO_UNREACHABLE = 10
SECONDS_TO_DRAIN = 6
SECONDS_TO_BOOT = 4
SECONDS_BETWEEN_CRASHES = 20
SECONDS_BETWEEN_JOBS = 7
SECONDS_BETWEEN_RELEASES = 120


@dataclass(frozen=True)
class Plan:
    nodes: int = 40
    tasks: int = 400
    volumes: int = 30
    host_dies_after: int = 20
    """In seconds, like `failover_every`. Zero means never."""
    failover_every: int = 600


class DemoWorld:
    """Fills empty simulators with the demo and moves it on. The same seeds and plan give the same ids."""

    def __init__(
        self, mesos: MesosSimulator, cloud: SimulatedCloud, plan: Plan, marathon: MarathonSimulator | None = None
    ) -> None:
        self.mesos, self.cloud, self.plan = mesos, cloud, plan
        self.second = 0
        self._silent_since: dict[Agent, int] = {}
        self._draining_since: dict[Agent, int] = {}
        self._election_began: int | None = None
        with mesos.lock, cloud.lock:
            self.hosts = add_hosts(mesos, cloud, plan.nodes)
            add_volumes(cloud, self.hosts, plan.volumes)
            Balancing(cloud).add_balancer("shop-front", [("192.0.2.10", 80)], BALANCER_ID)
            mesos.clock = lambda: time.time() - 3 * 86400  # the apps' versions are older than their tasks
            self.scheduler = Scheduler(mesos, apps.apps_for(plan.tasks), marathon)
            self.marathon = self.scheduler.marathon
            self.marathon.rexray = RexRay(cloud)
            self._make_history()
        mesos.hold_drains = True
        self.power = PowerLink(mesos, cloud, SECONDS_TO_BOOT)

    def tick(self) -> None:
        """Let one second pass."""
        self.second += 1
        self.cloud.advance()
        with self.mesos.lock:
            if self.plan.failover_every and self.second % self.plan.failover_every == 0:
                self._election_began = self.second
            if self._election_began is not None:
                self._fail_over(self.second - self._election_began)
                return
            self._lose_hosts()
            self._finish_drains()
            self.scheduler.reconcile()
            if self.second % SECONDS_BETWEEN_RELEASES == 0:
                self.scheduler.release(self.mesos.random.choice([app.name for app in apps.APPS if app.scales]))
            if self.second >= self.plan.host_dies_after:
                self._fail_health_checks()
            self._write_logs()
            if self.second % SECONDS_BETWEEN_CRASHES == 0:
                self._crash()
            if self.second % SECONDS_BETWEEN_JOBS == 0:
                self._run_batch_job()

    def _make_history(self) -> None:
        mesos = self.mesos
        now = time.time()

        def set_clock(seconds_ago: float) -> None:
            mesos.clock = lambda: now - seconds_ago

        for agent in mesos.agents:
            agent.registered_at = now - mesos.random.uniform(3, 40) * 86400
        set_clock(2 * 86400)
        mesos.drain(self.hosts[DRAINED_HOST].agent)
        for app, host in PLACED:
            self.scheduler.launch(app, self.hosts[host].agent)
        set_clock(5 * 3600)
        self.marathon.settle()
        for crashes_ago in range(6, 0, -1):
            set_clock(crashes_ago * SECONDS_BETWEEN_CRASHES)
            self._crash()
            self.marathon.settle()
        mesos.clock = time.time
        mesos.launch(
            "pod-metrics", self.hosts["worker-01"].agent, framework="kubernetes", executor="Kubelet-Executor", ports=0
        )
        mesos.schedule_maintenance(self.hosts["edge-03"].agent, start=now + 2 * 86400)

    def _lose_hosts(self) -> None:
        """Disconnect the agents of hosts that have died, and later make them unreachable.

        The doomed host hangs while its server stays ACTIVE, until it is booted. Any other follows its server's power.
        """
        self.power.tick()
        doomed = self.hosts[DOOMED_HOST]
        hangs = 0 < self.plan.host_dies_after <= self.second and not doomed.server.boots
        if hangs and doomed.agent.presence == "connected":
            self.mesos.disconnect(doomed.agent)
            doomed.server.console += LAST_WORDS
        silent = [*self.power.away, *[doomed.agent] * hangs]
        self._silent_since = {agent: self._silent_since.get(agent, self.second) for agent in silent}
        for agent, since in self._silent_since.items():
            if agent.presence in ("disconnected", "awaited") and self.second - since >= SECONDS_TO_UNREACHABLE:
                self.mesos.make_unreachable(agent)

    def _finish_drains(self) -> None:
        for agent in self.mesos.agents:
            draining = agent.drain and agent.drain["state"] == "DRAINING" and agent.presence == "connected"
            if draining and self.second - self._draining_since.setdefault(agent, self.second) >= SECONDS_TO_DRAIN:
                self.mesos.finish_drain(agent)
                del self._draining_since[agent]

    def _fail_health_checks(self) -> None:
        self.scheduler.deployed[apps.AILING.name].healthy = False
        for task in self.scheduler.running(apps.AILING):
            if "stderr" not in task.files:
                task.files["stderr"] = b"health check failed: the certificate of partner-gateway has expired\n"
                self.mesos.set_health(task, False)

    def _crash(self) -> None:
        for task in self.scheduler.running(apps.CRASHING):
            task.files["stderr"] = apps.CRASH_REPORT
            reason = "REASON_COMMAND_EXECUTOR_FAILED"
            self.mesos.end(task, "TASK_FAILED", reason=reason, message="Container exited with status 1")

    def _run_batch_job(self) -> None:
        running = [task for task in self.mesos.framework("chronos").tasks.values() if task.agent.active]
        if len(running) > 1:
            self.mesos.end(running[0], message="Command exited with status 0")
        job = apps.App(self.mesos.random.choice(apps.BATCH_JOBS), 1, cpus=0.5, mem=512)
        # A job that is lost with the doomed host would muddle the story.
        if (agent := self.scheduler.place(job)) and agent is not self.hosts[DOOMED_HOST].agent:
            self.mesos.launch(
                job.name, agent, framework="chronos", ports=0, cpus=job.cpus, mem=job.mem, labels=job.labels
            )

    def _write_logs(self) -> None:
        tasks = [task for task in self.mesos.tasks if task.agent.presence == "connected"]
        stamp = time.strftime("%H:%M:%S", time.gmtime())
        for task in self.mesos.random.sample(tasks, min(len(tasks), 40)):
            line = f"{stamp} handled {self.mesos.random.randint(20, 900)} requests\n".encode()
            if len(log := task.files.get("stdout", b"")) < 64 * 1024:
                task.files["stdout"] = log + line

    def _fail_over(self, elapsed: int) -> None:
        mesos = self.mesos
        awaited = [a for a in mesos.agents if a.presence == "awaited" and a not in self._silent_since]
        if elapsed == 0:
            mesos.lose_leader()
        elif elapsed == 3:
            mesos.fail_over()
        elif elapsed == 6:
            mesos.load_registry()
        elif elapsed > 9 and awaited:
            for agent in awaited[: len(mesos.agents) // 15 + 1]:
                mesos.reconnect(agent)
        elif elapsed > 9:
            for agent in self._silent_since:
                if agent.presence == "awaited":
                    mesos.make_unreachable(agent)
            mesos.finish_failover()
            self._election_began = None
