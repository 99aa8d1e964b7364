"""A cluster's routing settings, and the settings that Traefik and Prometheus need in order to poll it."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from console.history import audit, changes
from console.models.clusters import Cluster
from console.models.users import Role
from console.rights import Actor, require
from providers.formats.traefik.addresses import IP_SOURCES

SETTINGS = ("domain", "exposed_by_default", "groups_as_subdomains", "ip_sources")
TOKEN = "TOKEN"
EXAMINED_TASKS = 1000


def edit_settings(cluster: Cluster, values: Mapping[str, Any], actor: Actor) -> None:
    """Save a cluster's routing settings.

    `values` must be valid and in their stored form. The change's event makes routes follow within a second or two.
    """
    require(actor, Role.ADMIN, cluster)
    with audit.acting(actor):
        if changes.update(cluster, **{name: values[name] for name in SETTINGS}):
            detail = ", ".join(f"{name}: {values[name]}" for name in SETTINGS)
            audit.record(actor, "edit routing", cluster, detail)


def problem_with_ip_sources(stored: Cluster, wanted: Sequence[str]) -> str:
    """Why a change to these IP sources is refused, or nothing. An unknown name beside a known one is only skipped."""
    if list(wanted) == stored.ip_sources or set(wanted) & set(IP_SOURCES):
        return ""
    return f"No task would have an address, so every route would go. Name one of {', '.join(IP_SOURCES)}."


def warnings(cluster: Cluster) -> list[str]:
    """Which of a cluster's routing settings do nothing, going by its newest running tasks."""
    found = cluster.route_warnings()
    running = cluster.tasks.filter(state="TASK_RUNNING", gone_at=None).order_by("-pk")
    if not (newest := running.values("docker_address", "mesos_address")[:EXAMINED_TASKS]):
        return found
    for source in ("docker", "mesos"):
        if source in cluster.ip_sources and not any(dict(task)[f"{source}_address"] for task in newest):
            found.append(f"The IP source {source} gives the newest tasks no address. Current Mesos fills only netinfo.")
    if cluster.groups_as_subdomains and not cluster.routes.filter(gone_at=None, app__contains="/").exists():
        found.append(
            "Groups as subdomains changes nothing here, since no app's discovery name has a slash. Marathon sends "
            "/prod/shop/web as web.shop.prod whatever this says."
        )
    return found


def snippets(cluster: Cluster, site: str, token: str = TOKEN) -> dict[str, str]:
    """`site` is the console's own URL, with no slash at the end."""
    base = f"{site}/api/v1/clusters/{cluster.name}"
    # Traefik 2 refuses to start with the headers option, but sends a URL's credentials.
    with_login = base.replace("://", f"://traefik:{token}@", 1)
    bearer = {"Authorization": f"Bearer {token}"}
    # Older releases of Prometheus do not default the type for service discovery.
    login = {"type": "Bearer", "credentials": token}
    jobs = [
        {
            "job_name": f"{cluster.name}-{kind}",
            "http_sd_configs": [{"url": f"{base}/prometheus/?kind={kind}", "authorization": {**login}}],
        }
        for kind in (("tasks", "nodes") if cluster.publishes_routes else ("nodes",))
    ]
    documents = {
        "traefik_3": {"providers": {"http": {"endpoint": f"{base}/traefik/?version=3", "headers": bearer}}},
        "traefik_2": {"providers": {"http": {"endpoint": f"{with_login}/traefik/?version=2"}}},
        "prometheus": {"scrape_configs": jobs},
    }
    return {name: yaml.safe_dump(document, sort_keys=False, width=1000) for name, document in documents.items()}
