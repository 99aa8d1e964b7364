"""What Traefik and Prometheus poll. Both come from the database alone, so they outlast a Mesos outage."""

from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.routes import PublishedRoute, RoutingStatus
from console.models.tokens import Token, TokenScope
from console.models.users import Role
from console.rights import may, token_actor
from console.routes import fetches
from console.routes.inputs import open_tasks, read_inputs
from providers.formats.traefik.document import assemble
from providers.formats.traefik.prometheus import TargetGroup, target_group, task_target

NOTE_FETCH_EVERY = fetches.NOTE_FETCH_EVERY
NODE_EXPORTER_PORT = 9100
_DRAIN_STATES = ("deactivated", "draining", "drained")


def is_ready(cluster: Cluster) -> bool:
    """Whether the cluster's routes have been derived at least once.

    Until then an answer would be empty, and an empty answer removes every route and target.
    """
    return RoutingStatus.objects.filter(cluster=cluster, ready=True).exists()


def traefik_document(cluster: Cluster, version: int, token: Token, by_traefik: bool = True) -> bytes:
    """The document as this token may see it. Only a fetch `by_traefik` is noted, or debugging would hide an outage."""
    rows = sorted(
        PublishedRoute.objects.filter(cluster=cluster).values_list("router", "holds_secrets", f"traefik_{version}")
    )
    trusted = token.scope_name == TokenScope.ROUTES or may(token_actor(token), Role.OPERATOR, cluster)
    if by_traefik:
        # A pool's part begins with no router.
        withheld = 0 if trusted else sum(secret and not part.startswith("\n") for _, secret, part in rows)
        fetches.note_fetch(cluster, version, token, withheld)
    return assemble(part for _, secret, part in rows if trusted or not secret)


def task_targets(cluster: Cluster) -> list[TargetGroup]:
    if not cluster.publishes_routes:
        return []
    groups: dict[object, TargetGroup] = {}
    sources = cluster.route_settings.ip_sources
    inputs = read_inputs(open_tasks(cluster.pk).filter(state="TASK_RUNNING", labels__fast_icontains='"prometheus.'))
    for pk, each in sorted(inputs.items()):
        _, task_id, app, _, _, node = each.member
        names = _names(cluster, "task", node) | {"app": app, "__meta_moorage_task_id": task_id}
        if isinstance(group := task_target(each.record, sources, names), dict):
            # A pod's labels reach all of its containers, which share an address.
            key = each.record.pod or pk, *group["targets"], group["labels"].get("__metrics_path__")
            groups.setdefault(key, group)
    return list(groups.values())


def node_targets(cluster: Cluster, port: int = NODE_EXPORTER_PORT) -> list[TargetGroup]:
    """Prometheus targets for the cluster's nodes that have an address.

    Nodes that are not ready stay in, so that `up == 0` can raise the alarm. Zone and drain state are for
    relabelling: as plain labels they would start new series on an upgrade, and at each drain.
    """
    nodes = Node.objects.filter(cluster=cluster, gone_at=None).exclude(address="").order_by("name")
    columns = ("name", "address", "ready", "zone", "agent_state")
    return [
        target_group(
            f"[{address}]:{port}" if ":" in address else f"{address}:{port}",
            {
                **_names(cluster, "node", name),
                "__meta_moorage_ready": ready,
                "__meta_moorage_zone": zone,
                "__meta_moorage_drain_state": agent_state if agent_state in _DRAIN_STATES else "none",
            },
        )
        for name, address, ready, zone, agent_state in nodes.values_list(*columns)
    ]


def _names(cluster: Cluster, kind: str, node: str | None) -> dict[str, str]:
    return {"cluster": cluster.name, "node": node or "", "__meta_moorage_kind": kind}
