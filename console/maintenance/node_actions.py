"""What an admin can do about nodes, from a page, the admin or the API alike."""

from collections.abc import Mapping
from typing import Any

from console.db.validation import require_valid
from console.errors import Conflict, NotFound, Refused
from console.findings.engine import refresh_findings
from console.history import audit, changes
from console.maintenance.retiring import retire
from console.mirror import schedule
from console.models.clouds import Server
from console.models.clusters import Cluster
from console.models.node_settings import NODE_SETTINGS
from console.models.nodes import DELETED_STATUSES, Node
from console.models.users import Role
from console.nodes import retirement
from console.nodes.addresses import look_ahead
from console.nodes.merging import absorb
from console.nodes.planning import plan_nodes, update_nodes
from console.nodes.readiness import holding_source
from console.rights import Actor, may, require
from console.words import counted
from providers.text import clean


def find_server(cluster: Cluster, text: str) -> Server:
    """One of the cluster's cloud's servers, by id or name."""
    text = clean(text).strip()
    servers = Server.objects.filter(cloud=cluster.cloud_id or 0, gone_at=None)
    living = servers.exclude(status__in=DELETED_STATUSES).filter(not_found=False)
    found = list(servers.filter(server_id__iexact=text)[:1] or living.filter(name__iexact=text)[:2])
    if not text or not found:
        raise NotFound(f"The cloud of {cluster.name} has no server {text[:60]!r}.")
    if len(found) > 1:
        raise Refused(f"Several servers are called {text}. Give the id of one.")
    return found[0]


def live_holder(node: Node, server: Server | None) -> Node | None:
    """The working node that pinning this server to another would take it from."""
    others = Node.objects.filter(server=server or 0, ready=Node.Ready.TRUE, gone_at=None).exclude(pk=node.pk)
    return others.exclude(match=Node.Match.PINNED).select_related("cluster", "server").first()


def pin_match(node: Node, server: Server | None, actor: Actor) -> None:
    """Fix a node's server, or with None the fact that it has none."""
    require(actor, Role.ADMIN, node)
    with audit.acting(actor):
        _require_present(node)
        if server and (server.cloud_id != node.cluster.cloud_id or server.gone_at):
            raise Refused(f"{server} is not a server of the cloud of {node.cluster.name}.")
        holder = server and Node.objects.filter(server=server).exclude(pk=node.pk).select_related("cluster").first()
        if holder:
            if holder.match == Node.Match.PINNED and not holder.gone_at:
                raise Conflict(f"{server} is pinned to {holder} in {holder.cluster.name}. Unpin that first.")
            if holder.cluster_id == node.cluster_id and holder.sources in ([], ["cloud"]):
                # Nothing but this server made it a node, so the two are one host.
                absorb(holder.pk, node.pk)
            else:
                changes.update(holder, server=None, match="", match_reason="", match_doubt="")
        reason = f"Pinned by {actor.name}." if server else f"{actor.name} said that it has no server."
        changes.update(node, server=server, match=Node.Match.PINNED, match_reason=reason, match_doubt="")
        audit.record(actor, "pin match", node, f"{server} ({server.server_id})" if server else "no server")
        update_nodes(node.cluster)
    refresh_findings(node.cluster)


def unpin_match(node: Node, actor: Actor) -> None:
    require(actor, Role.ADMIN, node)
    with audit.acting(actor):
        if _require_present(node).match != Node.Match.PINNED:
            return
        changes.update(node, server=None, match="", match_reason="", match_doubt="")
        audit.record(actor, "unpin match", node)
        update_nodes(node.cluster)
    refresh_findings(node.cluster)


def retire_nodes(nodes: list[Node], actor: Actor, reason: str = "") -> None:
    """Retire nodes by hand, for hosts that no source can confirm gone. All are retired, or none."""
    require(actor, Role.ADMIN, *nodes)
    clusters = {node.cluster_id: node.cluster for node in nodes}
    with audit.acting(actor):
        pictures = {pk: plan_nodes(cluster) for pk, cluster in clusters.items()}
        for node in nodes:
            _require_present(node)
            picture = pictures[node.cluster_id]
            if why := holding_source(picture, picture.nodes.get(node.name, node)):
                raise Conflict(f"{node} cannot be retired, because {why}.")
            why = f"Retired by {actor.name}" + (f": {clean(reason).strip()}" if reason.strip() else ".")
            retire(node.cluster, node, why, actor)
    for cluster in clusters.values():
        refresh_findings(cluster)


def confirm_retirements(cluster: Cluster, count: int, actor: Actor) -> None:
    """Release the brake for the nodes now confirmed gone. `count` is how many of them the admin was shown."""
    require(actor, Role.ADMIN, cluster)
    with audit.acting(actor):
        if not Cluster.objects.filter(pk=cluster.pk, brake_since__isnull=False).exists():
            raise Conflict(f"The brake of {cluster.name} is not engaged.")
        held = list(retirement.confirmed_gone(cluster).filter(retirement_approved=False))
        if len(held) != count:
            raise Conflict(f"The brake now holds {counted(len(held), 'node')}, not {count}. Look again.")
        batch = changes.Batch()
        for node in held:
            batch.update(node, retirement_approved=True)
        batch.flush()
        changes.update(cluster, brake_since=None)
        audit.record(actor, "confirm retirements", cluster, ", ".join(node.name for node in held))
    refresh_findings(cluster)


def with_settings(cluster: Cluster, settings: Mapping[str, Any]) -> Cluster:
    """An unsaved copy of the cluster with these node settings, which are checked."""
    trial = Cluster.objects.select_related("cloud").get(pk=cluster.pk)
    for name, value in settings.items():
        if name not in NODE_SETTINGS:
            raise Refused(f"There is no node setting {name[:60]!r}. Known: {', '.join(NODE_SETTINGS)}.")
        setattr(trial, name, value)
    require_valid(trial, settings)
    return trial


def change_settings(cluster: Cluster, settings: Mapping[str, Any], actor: Actor) -> None:
    require(actor, Role.ADMIN, cluster)
    trial = with_settings(cluster, settings)
    looked_up = look_ahead(trial)
    with audit.acting(actor):
        stored = Cluster.objects.get(pk=cluster.pk)
        if changed := {
            name: getattr(trial, name) for name in settings if getattr(trial, name) != getattr(stored, name)
        }:
            changes.update(cluster, **changed)
            audit.record(actor, "change node settings", cluster, ", ".join(changed))
            update_nodes(trial, looked_up)
    refresh_findings(cluster)


def sync_nodes(cluster: Cluster, actor: Actor) -> None:
    """Ask every source again. Each sync ends by reconciling the nodes."""
    require(actor, Role.OPERATOR, cluster)
    # Reading the cloud changes nothing there, but only its own operators may overrule its pause.
    if cluster.cloud and (not cluster.cloud.paused or may(actor, Role.OPERATOR, cluster.cloud)):
        schedule.request_sync(cluster.cloud)
    schedule.request_sync(cluster, actor)


def _require_present(node: Node) -> Node:
    if not (stored := Node.objects.filter(pk=node.pk, gone_at=None).first()):
        raise Conflict(f"{node} has been retired, excluded or merged into another node.")
    return stored
