"""The schedulers that there are. Code above this package asks for a cluster's, and never which it is."""

from console.models.clusters import Cluster
from console.schedulers.mesos.nodes import MesosNodes
from console.schedulers.protocol import Scheduler

SCHEDULERS = {
    "mesos": Scheduler(
        name="mesos",
        nodes=MesosNodes(),
    ),
    "kubernetes": Scheduler(
        name="kubernetes",
        nodes=MesosNodes(),
    ),
    "none": Scheduler(
        name="none",
        nodes=MesosNodes(),
    ),
}


def scheduler_of(cluster: Cluster) -> Scheduler:
    return SCHEDULERS[cluster.scheduler]
