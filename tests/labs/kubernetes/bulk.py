"""Fills a lab for benchmarks."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from providers.simulator.kubernetes import manifests, reports
from providers.simulator.kubernetes.kinds import KINDS, name_of
from tests.labs.kubernetes.layout import PARTS


def fill(lab, nodes, pods):
    """Add nodes bulk-N, and running pods in the namespace `bulk`. Only etcd and the API server go on running."""
    lab.apply(manifests.manifest("Namespace", "bulk"))
    for part in PARTS[2:]:
        lab.stop(part)

    def host(number):
        return f"127.{2 + number // 62500}.{number // 250 % 250}.{1 + number % 250}"

    def add_node(number):
        node = reports.node(f"bulk-{number}", host(number), None, str(uuid.uuid4()), f"zone-{number % 3}")
        lab.call("POST", KINDS["nodes"].path(), node)

    def add_pod(number):
        pod = manifests.pod(f"bulk/app-{number // 20}", nodeName=f"bulk-{number % nodes}")
        pod["metadata"]["name"] += f"-{number % 20}"
        pod = lab.call("POST", KINDS["pods"].path("bulk"), pod)
        lab.patch("pods", f"{name_of(pod)}/status", {"status": reports.pod_status(pod, host(number % nodes))})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_node, range(nodes)))
        list(pool.map(add_pod, range(pods)))
