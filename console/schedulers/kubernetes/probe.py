from urllib.parse import urlsplit

from console.models.clusters import Cluster
from console.words import sentence
from providers.kubernetes.errors import Forbidden, KubernetesError


class ApiServerProber:
    """One URL stands for all of a cluster's API servers."""

    def ask(self, cluster: Cluster, seconds: float) -> dict[str, str]:
        return {urlsplit(cluster.kubernetes_url).netloc: _why_unusable(cluster, seconds)}

    def forgets_the_dead(self, cluster: Cluster) -> bool:
        return False


def _why_unusable(cluster: Cluster, seconds: float) -> str:
    try:
        cluster.kubernetes_client().request("GET", "/readyz", accept="*/*", timeout=seconds, limit=2**20)
    except Forbidden:  # it answers, and a cluster may keep this path to its own admins
        return ""
    except KubernetesError as error:
        return "It answers, but says that it is not ready (HTTP 500)." if error.status == 500 else sentence(error)
    return ""
