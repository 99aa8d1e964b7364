"""Lists Kubernetes's objects, and watches them."""

from console.mirror import mesos
from console.mirror.kubernetes import lists
from console.mirror.kubernetes.follower import Follower
from console.mirror.run import Run
from console.models.clusters import Cluster
from console.schedulers.follow import Follow


def mirror(cluster: Cluster, run: Run) -> None:
    if cluster.master_id:
        # It had Mesos until now. With no endpoint, this retires what came from there.
        mesos.mirror(cluster, run)
    lists.mirror(cluster, run)


def _settings(cluster: Cluster) -> object:
    server = cluster.kubernetes_url, cluster.kubernetes_server_name, cluster.ca_certificate
    return server, cluster.kubernetes_credentials, cluster.token_file, cluster.timeout


FOLLOW = Follow(Follower, _settings)
