"""The schedulers that there are. Code above this package asks for a cluster's, and never which it is."""

from console.models.clusters import Cluster
from console.schedulers.kubernetes import mirror as kubernetes_mirror
from console.schedulers.kubernetes.apps import KubernetesApps
from console.schedulers.kubernetes.fencing import KubernetesFencing
from console.schedulers.kubernetes.logs import PodLogs
from console.schedulers.kubernetes.nodes import KubernetesNodes
from console.schedulers.kubernetes.probe import ApiServerProber
from console.schedulers.mesos import mirror as mesos_mirror
from console.schedulers.mesos.apps import MarathonApps
from console.schedulers.mesos.fencing import WITHOUT_MESOS, MesosFencing
from console.schedulers.mesos.logs import SandboxLogs
from console.schedulers.mesos.nodes import MesosNodes
from console.schedulers.mesos.probe import MasterProber
from console.schedulers.probe import NothingToProbe
from console.schedulers.protocol import Scheduler

SCHEDULERS = {
    "mesos": Scheduler(
        name="mesos",
        mirror=mesos_mirror.mirror,
        look=mesos_mirror.look,
        follow=mesos_mirror.FOLLOW,
        probe=MasterProber(),
        apps=MarathonApps(),
        logs=SandboxLogs(),
        fencing=MesosFencing(),
        nodes=MesosNodes(),
    ),
    "kubernetes": Scheduler(
        name="kubernetes",
        mirror=kubernetes_mirror.mirror,
        look=kubernetes_mirror.look,
        follow=kubernetes_mirror.FOLLOW,
        probe=ApiServerProber(),
        apps=KubernetesApps(),
        logs=PodLogs(),
        fencing=KubernetesFencing(),
        nodes=KubernetesNodes(),
    ),
    "none": Scheduler(
        name="none",
        mirror=mesos_mirror.mirror,
        look=None,
        follow=None,
        probe=NothingToProbe(),
        apps=MarathonApps(),
        logs=SandboxLogs(),
        fencing=WITHOUT_MESOS,
        nodes=MesosNodes(),
    ),
}


def scheduler_of(cluster: Cluster) -> Scheduler:
    return SCHEDULERS[cluster.scheduler]
