"""Points a fresh console at the simulator."""

import contextlib
import shlex
import socket
import sys
from dataclasses import asdict

from django.conf import settings

from console.balancers.setup import bind
from console.config import environment
from console.errors import SettingError
from console.history import audit
from console.models.clusters import Cluster
from console.processes.supervisor import Child
from console.sources.clouds.setup import add_cloud
from console.sources.clusters.setup import add_cluster
from providers.simulator import demo
from providers.simulator.options import read_options


def forget_last_run() -> None:
    """Delete the demo's SQLite files.

    The simulated world starts again from its seed, so what was mirrored of the last one would be untrue.
    """
    for path in settings.HOME.glob("*.sqlite3*"):
        path.unlink()


def simulator() -> Child:
    """Store the simulated clusters and cloud, and return the process that plays them."""
    try:
        options = shlex.split(environment.text("MOORAGE_DEMO_OPTIONS"))
        read_options(options, alone=False)
    except ValueError as error:
        raise SettingError(f"MOORAGE_DEMO_OPTIONS cannot be used: {error}.") from None
    with contextlib.ExitStack() as held:
        mesos, cloud, marathon, kubernetes = (
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)
        )
    store_sources(mesos, cloud, marathon, kubernetes)
    named = {"mesos": mesos, "cloud": cloud, "marathon": marathon, "kubernetes": kubernetes}
    ports = (f"--{service}-port={port}" for service, port in named.items())
    return Child("The simulator", (sys.executable, "-P", "-m", "providers.simulator", *ports, *options))


def store_sources(
    mesos_port: int, cloud_port: int, marathon_port: int | None = None, kubernetes_port: int | None = None
) -> Cluster:
    """Returns the Mesos cluster."""
    cloud = add_cloud(asdict(demo.cloud_settings(cloud_port)) | {"name": "shop-cloud", "interval": 10}, audit.SYSTEM)
    cluster = {
        "name": "shop",
        "endpoint": f"127.0.0.1:{mesos_port}",
        "marathon_urls": f"http://127.0.0.1:{marathon_port}" if marathon_port else "",
        "cloud": cloud,
        "interval": 5,
        "domain": demo.DOMAIN,
        "name_pattern": demo.NODE_PATTERN,
        "exclude_pattern": demo.EXCLUDE_PATTERN,
    }
    stored = add_cluster(cluster, audit.SYSTEM)
    bind({"cluster": stored, "balancer_id": demo.BALANCER_ID, "port": 80}, audit.SYSTEM)
    if kubernetes_port:
        newer = {
            "name": "shop-k8s",
            "kubernetes_url": f"http://127.0.0.1:{kubernetes_port}",
            "kubernetes_token": demo.KUBERNETES_TOKEN,
            "cloud": cloud,
            "interval": 5,
            "name_pattern": demo.KUBERNETES_NODE_PATTERN,
        }
        add_cluster(newer, audit.SYSTEM)
    return stored
