from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.models.apps import JOB_KINDS, App
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.locations import locate
from console.models.mounts import Mount
from console.workloads.volume_places import with_places


@rule(
    "orphan_volume",
    Cloud,
    title="Volume whose app is gone",
    explanation="The app that mounted the volume no longer exists, and no other mounts it. It still holds that app's "
    "data, and is still paid for. Give it to another app, take it back from the old one, or delete it.",
)
def orphan_volume(cloud: Cloud) -> Iterator[Problem]:
    mounts = Mount.objects.filter(volume__cloud=cloud, volume__gone_at=None, app__gone_at__isnull=False)
    if not mounts.exists():
        return
    in_use = Exists(Mount.objects.filter(volume=OuterRef("volume"), app__gone_at=None))
    former: dict[Volume, dict[str, App]] = defaultdict(dict)
    for mount in with_places(mounts.exclude(in_use)).order_by("app__name", "pk"):
        if mount.volume:
            former[mount.volume][mount.app.name] = mount.app
    if not former:
        return
    # Any of its clusters may have an app that has taken the volume over.
    in_doubt = cloud.stale or any(map(_may_hide_an_owner, cloud.clusters.all()))
    for volume, apps in former.items():
        # Jobs and bare pods come and go, and their claim waits for the next.
        if volume.claim and all(app.workload_kind in (*JOB_KINDS, "Pod") for app in apps.values()):
            continue
        if in_doubt or volume.missing_since:
            yield undecided(volume)
            continue
        names = " and ".join(map(str, apps.values()))
        message = (
            f"{volume} ({volume.size:,} GB) belonged to {names}, which {'is' if len(apps) == 1 else 'are'} gone. "
            f"It is {locate(volume).phrase}. {volume.kept_by}"
        ).strip()
        action = Link("Review", f"{volume.get_absolute_url()}#apps")
        yield Problem(volume, Severity.LOW, message, action, [link_to(app) for app in apps.values()])


def _may_hide_an_owner(cluster: Cluster) -> bool:
    is_partial = not {"pods", "persistentvolumes"}.isdisjoint(cluster.unread_kinds)
    return cluster.tasks_in_doubt or cluster.marathon_stale or is_partial
