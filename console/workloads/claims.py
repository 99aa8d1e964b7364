"""Joins pods to the cloud's volumes, through their claims and PersistentVolumes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from console.db.bulk import among, batches
from console.history import changes
from console.models.apps import App, AppDefinition
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.kubernetes_objects import Outdated, PersistentVolume, VolumeAttachment, VolumeClaim
from console.models.mesos import Task
from console.routes.inputs import open_tasks
from console.workloads.instances import AppKey
from console.workloads.volume_owners import store_owners

_AT_ONCE = 900
_POD_NUMBER = re.compile(r"-\d+$")


class OtherClaim(NamedTuple):
    """A claim that leads to none of the cloud's volumes."""

    name: str
    state: str
    text: str
    """To follow its name."""


def follow_volumes(cluster: Cluster) -> bool:
    """Take up the PersistentVolumes that have changed. Returns whether any of the cloud's volumes did."""
    changed, notes = False, Outdated.objects.filter(cluster=cluster)
    while notes.filter(what__in=(Outdated.What.VOLUME, Outdated.What.CLAIM)).exists():
        with changes.writing():
            ids = Outdated.take(cluster.pk, Outdated.What.VOLUME, _AT_ONCE)
            volumes = Volume.objects.filter(cloud__in=Cloud.objects.values("pk"), volume_id__in=among(ids))
            changed |= store_owners(list(volumes.values_list("pk", flat=True)))
            _review_claimants(cluster, Outdated.take(cluster.pk, Outdated.What.CLAIM, _AT_ONCE))
    return changed


def _review_claimants(cluster: Cluster, claims: Collection[str]) -> None:
    namespaces = among({claim.partition("/")[0] for claim in claims})
    tasks = open_tasks(cluster.pk).filter(claims__isnull=False, framework__framework_id__in=namespaces)
    rows = tasks.values_list("app", "framework__framework_id", "claims") if claims else ()
    names = {app for app, namespace, own in rows if any(f"{namespace}/{name}" in claims for name in own)}
    if claims:
        podless = cluster.apps.filter(framework__framework_id__in=namespaces, last_task_pk=None, running=0)
        names.update(podless.values_list("name", flat=True))
    cluster.apps.filter(name__in=among(names), gone_at=None).update(review_at=timezone.now())


def mark_new_volumes(cloud: Cloud) -> None:
    """Kubernetes often tells of a volume before the cloud's next poll does. Its cluster need not be linked."""
    unmarked = cloud.volumes.filter(persistent_volume="", volume_id__in=PersistentVolume.objects.values("volume_id"))
    for pks in batches(list(unmarked.values_list("pk", flat=True)), _AT_ONCE):
        with changes.writing():
            store_owners(pks)


def name_claimed_volumes(cluster: Cluster, apps: Iterable[App]) -> None:
    """Give these apps' open pods the `named_volumes` that their claims lead to. Call it inside `changes.writing`."""
    if not (names := {app.name for app in apps if app.workload_kind}):
        return
    tasks = open_tasks(cluster.pk).filter(app__in=among(names), claims__isnull=False)
    rows = list(tasks.values_list("pk", "framework__framework_id", "claims", "named_volumes"))
    if not rows:
        return
    claims = among({f"{namespace}/{name}" for _, namespace, own, _ in rows for name in own})
    bound = PersistentVolume.objects.filter(cluster=cluster, claim__in=claims, phase="Bound").exclude(volume_id="")
    volumes = {
        claim: [volume_id, driver] for claim, volume_id, driver in bound.values_list("claim", "volume_id", "driver")
    }
    for pk, namespace, own, before in rows:
        named = sorted(volumes[key] for name in set(own) if (key := f"{namespace}/{name}") in volumes) or None
        if named != before:
            Task.objects.filter(pk=pk).update(named_volumes=named)


def awaited_volumes(
    cluster: Cluster, apps: Iterable[App], definitions: Mapping[AppKey, AppDefinition]
) -> dict[AppKey, list[list[str]]]:
    """For the workloads that no pod has spoken for yet, the id and driver of each volume that their claims lead to."""
    wanted: dict[str, list[AppKey]] = defaultdict(list)
    for app in apps:
        key = app.framework_id, app.name
        for claim in _awaited_claims(app, definitions.get(key)):
            wanted[f"{app.name.partition('/')[0]}/{claim}"].append(key)
    found: dict[AppKey, list[list[str]]] = defaultdict(list)
    bound = PersistentVolume.objects.filter(cluster=cluster, phase="Bound").exclude(volume_id="")
    for claim, volume_id, driver in bound.values_list("claim", "volume_id", "driver") if wanted else ():
        for key in {*wanted.get(claim, ()), *wanted.get(_POD_NUMBER.sub("-*", claim), ())}:
            found[key].append([volume_id, driver])
    return dict(found)


def _awaited_claims(app: App, definition: AppDefinition | None) -> list[str]:
    if definition is None or definition.removed or not definition.workload_kind or app.running or app.last_task_pk:
        return []
    return [name for name, _ in definition.volumes]


def claims_by_volume(cluster: Cluster, volume_ids: Collection[str]) -> dict[str, str]:
    """The name, within its namespace, of the claim that each of these volumes has or last had."""
    volumes = PersistentVolume.objects.filter(cluster=cluster, volume_id__in=among(volume_ids))
    rows = volumes.values_list("volume_id", "claim") if volume_ids else ()
    return {volume_id: claim.partition("/")[2] for volume_id, claim in rows}


def driver_errors(cluster: Cluster, volumes: Iterable[Volume]) -> dict[str, list[str]]:
    """What the driver has failed to do with each of these, in sentences, by its PersistentVolume's name."""
    found: dict[str, list[str]] = defaultdict(list)
    names = {volume.persistent_volume for volume in volumes} - {""}
    if names and "volumeattachments" not in cluster.unread_kinds:
        attachments = VolumeAttachment.objects.filter(cluster=cluster, volume_name__in=among(names))
        for each in attachments.filter(~Q(attach_error="") | ~Q(detach_error="")).order_by("name"):
            if error := each.detach_error if each.leaving else each.attach_error:
                what = "detach it from" if each.leaving else "attach it to"
                found[each.volume_name].append(f"The driver cannot {what} {each.node_name}: {error.rstrip('.')}.")
    return found


def other_claims(app: App, settled: Iterable[str] = ()) -> list[OtherClaim]:
    """The claims of an app's open pods, or of its first, that are not bound, or whose storage is not Cinder.

    Those that are `settled` are known to lead to one of the cloud's volumes, and cost no query.
    """
    if not app.workload_kind:
        return []
    tasks = app.tasks().filter(ended_at=None, gone_at=None, claims__isnull=False)
    named = {name for own in tasks.values_list("claims", flat=True) for name in own}
    # A StatefulSet makes a pod's own claims when it makes the pod.
    named = named or {name for name in _awaited_claims(app, app.definition()) if not name.endswith("*")}
    if not (names := sorted(named.difference(settled))):
        return []
    namespace, unread = app.framework.framework_id, app.cluster.unread_kinds
    bound = PersistentVolume.objects.filter(cluster=app.cluster_id, phase="Bound")
    volumes = {each.claim: each for each in bound.filter(claim__in=among([f"{namespace}/{name}" for name in names]))}
    stored = VolumeClaim.objects.filter(cluster=app.cluster_id, namespace=namespace, name__in=among(names))
    phases = dict(stored.values_list("name", "phase"))
    found = []
    for name in names:
        volume, phase = volumes.get(f"{namespace}/{name}"), phases.get(name)
        if volume and not volume.volume_id:
            by = f", by the driver {volume.driver}" if volume.driver else ""
            found.append(OtherClaim(name, "bound", f"is bound to {volume}, which is kept outside Cinder{by}."))
        elif not volume and (phase == "Bound" or "persistentvolumeclaims" in unread):
            found.append(OtherClaim(name, "unknown", "leads to a volume that is not known."))
        elif not volume:
            texts = {None: "does not exist.", "Lost": "has lost its PersistentVolume."}
            state = "not found" if phase is None else "lost" if phase == "Lost" else "waiting"
            found.append(OtherClaim(name, state, texts.get(phase, "is not bound to a volume yet.")))
    return found
