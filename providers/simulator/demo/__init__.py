"""The demo's world: an online shop on two simulated clusters and their cloud, with a few things wrong."""

from providers.openstack.settings import CloudSettings
from providers.simulator.cloud.account import Account

DOMAIN = "shop.example"
NODE_PATTERN = r"(edge|data|worker)-\d+"
EXCLUDE_PATTERN = r"master-\d+"
KUBERNETES_NODE_PATTERN = r"kube-\d+"
KUBERNETES_TOKEN = "only-for-the-demo"
BALANCER_ID = "5f0c6a1e-7b52-4d0e-9a43-2c8e1d7b9f10"


def cloud_settings(port: int) -> CloudSettings:
    """How to log in to the demo's cloud."""
    account = Account("openstack", seed=0, step_seconds=0)
    return CloudSettings(
        f"http://127.0.0.1:{port}/identity/v3",
        username=account.username,
        password=account.password,
        project_name=account.project_name,
        user_domain_name=account.domain_name,
        project_domain_name=account.domain_name,
        region=account.region,
    )
