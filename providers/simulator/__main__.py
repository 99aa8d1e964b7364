"""Runs the demo's simulated Mesos cluster, Marathon, Kubernetes cluster and cloud until stopped."""

import contextlib
import signal
import sys
import time

from providers.errors import ConfigError
from providers.simulator.cloud import SimulatedCloud
from providers.simulator.demo.apps import ROLES
from providers.simulator.demo.kubernetes import DemoKubernetes
from providers.simulator.demo.world import DemoWorld, Plan
from providers.simulator.kubernetes import SimulatedKubernetes
from providers.simulator.marathon import MarathonSimulator
from providers.simulator.mesos import MesosSimulator
from providers.simulator.options import PROGRAM, read_options


def main() -> None:
    try:
        given = read_options(sys.argv[1:])
    except ConfigError as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        sys.exit(2)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        mesos = MesosSimulator(given.seed, name="shop", port=given.mesos_port)
        mesos.lock.acquire()  # Nobody gets an answer from a world that is half made.
        marathon = MarathonSimulator(mesos, roles=ROLES, port=given.marathon_port)
        cloud = SimulatedCloud(seed=given.seed + 1, step_seconds=1.5, port=given.cloud_port)
        kube = SimulatedKubernetes(0, cloud, seed=given.seed + 2, port=given.kubernetes_port)
    except (OSError, OverflowError) as error:
        ports = f"{given.mesos_port}, {given.marathon_port}, {given.cloud_port} and {given.kubernetes_port}"
        sys.exit(f"The simulator cannot listen on ports {ports}: {error}")
    plan = Plan(given.nodes, given.tasks, given.volumes, given.host_dies_after, given.failover_every)
    with kube.lock, cloud.lock:
        world = DemoWorld(mesos, cloud, plan, marathon)
        loyalty = DemoKubernetes(kube, cloud, plan.host_dies_after)
    mesos.leader.faults += given.mesos_fault
    marathon.http.faults += given.marathon_fault
    cloud.http.faults += given.cloud_fault
    kube.http.faults += given.kubernetes_fault
    cloud.cell_down, cloud.failure_rate = given.cell_down, given.failure_rate
    mesos.lock.release()
    schedulers = f"Mesos at {mesos.url}, Marathon at {marathon.url}, Kubernetes at {kube.url}"
    print(f"Simulating {schedulers} and OpenStack at {cloud.auth_url}", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        # The story begins when somebody watches, however long a console takes to start.
        while not any(request.path.endswith("/state") for request in list(mesos.leader.requests)):
            time.sleep(0.1)
        while True:
            time.sleep(1)
            world.tick()
            loyalty.tick()


if __name__ == "__main__":
    main()
