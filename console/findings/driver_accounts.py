"""Sets Kubernetes's VolumeAttachments against what Cinder lists, for the rule `attachment_mismatch`."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.db.bulk import among
from console.kinds.finding_rule import Link, Problem, link_to, undecided
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.disagreements import AT_REST
from console.models.findings import Severity
from console.models.history import Event
from console.models.kubernetes_objects import PersistentVolume, VolumeAttachment
from console.models.locations import locate
from console.models.nodes import Node
from console.workloads.volume_names import holders


def between_driver_and_cloud(cloud: Cloud, disputed: Collection[int]) -> Iterator[Problem]:
    stored = PersistentVolume.objects.filter(cluster__cloud=cloud).exclude(volume_id="")
    persistent = list(stored.order_by("pk").values_list("cluster", "name", "volume_id", "moved_at"))
    if not persistent:
        return
    at_rest = cloud.volumes.filter(gone_at=None, status__in=AT_REST).exclude(persistent_volume="")
    volumes = {each.volume_id: each for each in at_rest.defer("metadata") if each.pk not in disputed}
    for cluster in Cluster.objects.filter(pk__in={row[0] for row in persistent}):
        own = [row[1:] for row in persistent if row[0] == cluster.pk and row[2] in volumes]
        # Several PersistentVolumes may stand for one volume.
        ids = {name: volume_id for name, volume_id, _ in own}
        moves = sorted((at, volume_id) for _, volume_id, at in own if at)
        yield from _of_cluster(cloud, cluster, volumes, ids, {volume_id: at for at, volume_id in moves})


def _of_cluster(
    cloud: Cloud, cluster: Cluster, volumes: dict[str, Volume], ids: dict[str, str], moved_at: dict[str, datetime]
) -> Iterator[Problem]:
    matched = cluster.nodes.filter(server__isnull=False, match_doubt="", gone_at=None, agents__gone_at=None)
    servers = dict(matched.values_list("agents__hostname", "server__server_id"))
    asked: dict[str, set[str | None]] = defaultdict(set)
    attached: dict[str, set[str | None]] = defaultdict(set)
    attachments = VolumeAttachment.objects.filter(cluster=cluster, volume_name__in=among(ids))
    for name, host, is_attached, leaving in attachments.values_list("volume_name", "node_name", "attached", "leaving"):
        asked[ids[name]].add(servers.get(host))
        attached[ids[name]].update([servers.get(host)] if is_attached and not leaving else [])
    unread = not {"persistentvolumes", "volumeattachments"}.isdisjoint(cluster.unread_kinds)
    nodes = {server_id for host, server_id in servers.items() if host}
    for volume_id in sorted(set(ids.values())):
        volume = volumes[volume_id]
        missing = {each for each in attached[volume_id] if each} - holders(volume)
        # A node whose server is not known may be the one that holds it.
        unasked = set() if None in asked[volume_id] else (holders(volume) & nodes) - asked[volume_id]
        if missing or unasked:
            is_sure = not unread and _both_read(cloud, cluster, volume, moved_at.get(volume_id))
            node = Node.objects.filter(cluster=cluster, server__server_id=min(missing or unasked)).first()
            yield _problem(volume, node, bool(missing)) if is_sure and node else undecided(volume)


def _both_read(cloud: Cloud, cluster: Cluster, volume: Volume, moved_at: datetime | None) -> bool:
    """Whether each source was read well after the other's last change."""
    seen_at = timezone.now() if cluster.live else cluster.last_success
    if cluster.tasks_in_doubt or not (seen_at and cloud.last_success):
        return False
    moves = Event.objects.filter(Q(type=Event.Type.ADDED) | Q(changes__has_key="attached_to"), kind=Volume.KIND)
    if moves.filter(object_id=volume.pk, at__gt=seen_at - settings.APP_GRACE).exists():
        return False
    return moved_at is None or moved_at + settings.APP_GRACE <= cloud.last_success


def _problem(volume: Volume, node: Node, is_missing: bool) -> Problem:
    name = f"{volume}, of the claim {volume.claim}," if volume.claim else str(volume)
    if is_missing:
        remedy = (
            "Look at the pod. Then evict it to another node" if node.ready == Node.Ready.TRUE else "Recover the node"
        )
        message = (
            f"Kubernetes says that {name} is attached to {node}, but Cinder has it {locate(volume).phrase}. The "
            f"driver does not try again by itself, and a pod there may have lost its disk. {remedy}, so that the "
            "driver attaches the volume afresh."
        )
    else:
        message = (
            f"Cinder lists {name} on {node}, but Kubernetes has no VolumeAttachment there. So the driver will never "
            "detach it, and no pod on another node can have it. Check that the guest has not mounted it. Then "
            "detach it with the cloud's own tools."
        )
    severity = Severity.HIGH if is_missing or volume.claim else Severity.MEDIUM
    return Problem(
        volume, severity, message, Link("Review", volume.get_absolute_url()), [link_to(node)], node_id=node.pk
    )
