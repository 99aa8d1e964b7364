"""The schedulers that there are. Code above this package asks for a cluster's, and never which it is."""

from console.models.clusters import Cluster
from console.schedulers.protocol import Scheduler

SCHEDULERS = {
    "mesos": Scheduler(
        name="mesos",
    ),
    "kubernetes": Scheduler(
        name="kubernetes",
    ),
    "none": Scheduler(
        name="none",
    ),
}


def scheduler_of(cluster: Cluster) -> Scheduler:
    return SCHEDULERS[cluster.scheduler]
