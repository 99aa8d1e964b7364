from console.models.clusters import Cluster


class MasterProber:
    def ask(self, cluster: Cluster, seconds: float) -> dict[str, str]:
        return cluster.client().probe_masters(seconds)

    def forgets_the_dead(self, cluster: Cluster) -> bool:
        return cluster.endpoint.startswith("zk://")
