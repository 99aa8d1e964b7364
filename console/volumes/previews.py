"""What a volume operation would touch, from the mirror. The operation itself checks again with the cloud."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Case, F, Q, QuerySet, When

from console.models.clouds import Server, Volume
from console.models.locations import locate
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.volumes import eligibility
from console.volumes.managed import why_not_by_hand
from console.words import counted, some_of
from console.workloads.owners import mounters_of, owners_of
from providers.rackspace.client import RackspaceClient

PEER = 1
SHOWN_TASKS = 12
ACTIONS = ("attach", "move", "detach", "delete")
PROTECTED = "The volume is protected, so it cannot be deleted through Moorage. Unprotect it first."
GROW_THE_FILE_SYSTEM = "The file system on it, and any partition, must still be grown on its server."


@dataclass(frozen=True)
class Holder:
    """What has the volume, with the tasks that run there."""

    name: str
    server: Server | None
    node: Node | None
    device: str
    root: bool
    tasks: list[Task]
    task_count: int
    obstacle: str = ""
    app_warning: str = ""
    """Names the app that uses the volume there, and the driver that manages it. Blank if there is neither."""

    @property
    def warning(self) -> str:
        """A warning that the server may still be writing to the volume. Blank only if it is known to be off or gone."""
        if self.server and self.server.is_off:
            return ""
        if self.server and self.server.status == "PAUSED":
            return f"{self.name} is paused, perhaps with the disk mounted. What it has not yet written would be lost."
        if self.node and self.node.ready != Node.Ready.TRUE:
            why = "its node is not ready, but its server has not been stopped"
        elif self.node and self.task_count:
            why = f"{counted(self.task_count, self.node.cluster.words.task)} run{'s' * (self.task_count == 1)} there"
        else:
            why = "its server has not been stopped"
        return f"{self.name} may still be writing to the volume: {why}. Detaching a mounted disk can lose data."


def open_tasks(node_pks: Collection[int]) -> QuerySet[Task]:
    """The tasks that run on these nodes, or may: an unreachable task counts."""
    return Task.objects.filter(node__in=node_pks, ended_at=None, gone_at=None)


def holders_of(volume: Volume) -> list[Holder]:
    holders, owners = [], owners_of([volume])[volume.pk]
    mounters = mounters_of([owners])[volume.pk]
    for at in locate(volume).places:
        tasks = open_tasks([at.node.pk] if at.node else [])
        shown = list(tasks.order_by("name", "pk")[:SHOWN_TASKS])
        warning = owners.warning(mounters, at.server, str(at.node or at.name))
        holders.append(
            Holder(at.name, at.server, at.node, at.device, at.root, shown, tasks.count(), at.obstacle, warning)
        )
    return holders


def obstacle(action: str, volume: Volume, holders: list[Holder]) -> str:
    """Why the action cannot work, as of the last sync, or blank."""
    location = locate(volume)
    if location.state == "deleted":
        return "The volume no longer exists."
    if reason := why_not_by_hand(volume, action):
        return reason
    if location.state == "unknown":
        return f"It is {location.phrase}."
    if action == "delete" and (kept := why_kept(volume)):
        return kept
    usable = ("available", "in-use", "error", "error_extending") if action == "delete" else ("available", "in-use")
    if volume.status not in usable and location.state != "shelved":
        return f"Cinder says {volume.status}, and takes no such request in that status."
    fixed = " ".join(holder.obstacle for holder in holders) if all(holder.obstacle for holder in holders) else ""
    if action in ("move", "detach"):
        return fixed if holders else "It is not attached to any server."
    if holders and not (action == "attach" and volume.multiattach):
        advice = "Move it instead." if action == "attach" else "Detach it first."
        return f"It is {location.phrase}. {fixed or advice}"
    return ""


def why_kept(volume: Volume) -> str:
    """Why a volume must not be deleted wherever it is, or blank."""
    if volume.protected:
        return PROTECTED
    if reason := why_not_by_hand(volume, "delete"):
        return reason
    # Where the mirror is in doubt, the operation's own look decides.
    known = volume.snapshots.filter(gone_at=None, missing_since=None, cloud__snapshots_error="")
    return has_snapshots([str(each) for each in known.order_by("pk").only("name", "snapshot_id", "volume")])


def has_snapshots(names: list[str]) -> str:
    if not names:
        return ""
    held = f"{counted(len(names), 'snapshot')} ({some_of(names)})"
    return f"The volume has {held}, and Cinder deletes no volume that has snapshots. Delete those first."


def why_not_at_rest(volume: Volume) -> str:
    """Why Cinder would neither extend the volume nor take a snapshot of it, or blank."""
    location = locate(volume)
    if location.state == "deleted":
        return f"{volume} no longer exists."
    if location.state in ("unknown", "shelved"):
        return f"{location} Cinder takes this request only for a volume that is available or in use."
    if volume.status not in ("available", "in-use"):
        return f"Cinder says that {volume} is {volume.status}, and takes no such request in that status."
    return ""


def why_not_extend(volume: Volume, size: int | None = None) -> str:
    """Why the volume cannot be extended at all, or to this size, quotas apart. Blank if it can, or has that size."""
    cloud = volume.cloud
    if reason := why_not_by_hand(volume, "extend"):
        return reason
    if cloud.dialect == RackspaceClient.dialect:
        return "Rackspace's Block Storage cannot extend a volume. Take a snapshot, and restore that to a larger one."
    if reason := why_not_at_rest(volume):
        return reason
    if size is not None and size < volume.size:
        return f"{volume} has {volume.size:,} GB, and a volume cannot shrink. Give the size that it is to end with."
    if size != volume.size and volume.status == "in-use" and cloud.extends_attached is False:
        return f"{locate(volume)} The Cinder of {cloud} is too old to extend an attached volume. Detach it first."
    return ""


def targets_for(volume: Volume, search: str = "") -> QuerySet[Server]:
    """The servers that can take the volume, the likeliest first.

    Each has `in_doubt`, which is true if it is in another zone and the cloud may refuse that.
    """
    holders = volume.attachments.values("server_ref")
    servers = eligibility.eligible_servers(volume.cloud, eligibility.binding_zone(volume)).exclude(
        server_id__in=holders
    )
    if search := search.strip():
        columns = ("name", "server_id", "address", "public_address", "node__name")
        servers = servers.filter(Q(*((f"{column}__icontains", search) for column in columns), _connector=Q.OR))
    ranked = best_first(servers, Server.objects.filter(attachments__volume=volume).select_related("node").first())
    zones_may_matter = bool(volume.zone and eligibility.zone_doubt(volume.cloud))
    in_doubt = Case(When(zone__in=["", volume.zone], then=False), default=zones_may_matter)
    return ranked.annotate(in_doubt=in_doubt).order_by("in_doubt", *ranked.query.order_by)


def best_first(servers: QuerySet[Server], holder: Server | None) -> QuerySet[Server]:
    """Ready nodes that take tasks come first, those like the `holder` before others, and then the fewest volumes.

    Each has a `rank`, which is at most `PEER` for a ready node of the holder's cluster.
    """
    working = Agent.objects.filter(state=Agent.State.ACTIVE, gone_at=None).exclude(node=None).values("node")
    ready = Q(node__ready=Node.Ready.TRUE, node__gone_at=None, node__match_doubt="", node__in=working)
    peer = ready & Q(node__cluster=node.cluster_id) if (node := getattr(holder, "node", None)) else ready
    twin = peer & Q(flavor=holder.flavor) if holder else peer
    ranks = [twin, peer, ready, Q(status="ACTIVE")]
    rank = Case(*(When(condition, then=place) for place, condition in enumerate(ranks)), default=len(ranks))
    return servers.annotate(rank=rank).order_by("rank", F("volume_count"), "name", "pk")
