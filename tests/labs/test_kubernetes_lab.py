"""The lab's own stand-ins. The simulated cloud takes the place of the OpenStack lab, which is slow to start."""

import pytest

from tests.labs.kubernetes.bulk import fill

pytestmark = pytest.mark.long


def test_a_lab_follows_its_cloud_and_can_be_filled(start_kubernetes_lab, simulated_openstack, tmp_path):
    server, volume = simulated_openstack.add_server("one", "127.0.1.1"), simulated_openstack.add_volume("data")
    (settings := tmp_path / "clouds.yaml").write_text(simulated_openstack.clouds_yaml())
    lab = start_kubernetes_lab(nodes=1, cloud=settings)

    lab.seed(volume.id)
    assert lab.get("nodes", "node-1")["spec"]["providerID"] == f"openstack:///{server.id}"
    assert list(volume.attachments) == [server.id]
    lab.delete("statefulsets", "shop/db")
    lab.wait("the detach", lambda: volume.status == "available")
    server.status = "SHUTOFF"
    lab.wait("the node to be missed", lambda: lab.node_readiness("node-1") == "Unknown")

    fill(lab, nodes=2, pods=25)
    assert lab.kubectl("get", "pods", "-n", "bulk").count("Running") == 25
