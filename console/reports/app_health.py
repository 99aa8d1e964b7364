"""Which apps are unwell, across clusters."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from console.kinds.apps import UNWELL, URGENCY
from console.models.apps import App, AppProgress
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import app_url
from console.models.routes import Route
from console.words import some_of

ALARMS = ("app_down", "app_degraded")
"""The findings that say no more than an unwell app's state and causes do."""


class Doubt(NamedTuple):
    cluster: Cluster
    phrase: str
    last_answer: datetime | None = None


def count_apps(apps: QuerySet[App]) -> Counter[str]:
    """Present apps by state. `short` counts again those that lack instances, and are not yet called unwell for it."""
    counts = Counter[str]()
    for state, count, short in (
        apps.filter(gone_at=None).values_list("state").annotate(Count("pk"), Count("short_since"))
    ):
        counts[state] = count
        counts["short"] += short if state in (App.State.OK, App.State.DEPLOYING) else 0
    return counts


def unreported(apps: QuerySet[App]) -> QuerySet[App]:
    """The unwell ones with no finding, as while its rule cannot tell. Those that are down come first."""
    alarms = Finding.objects.filter(subject_kind=App.KIND, kind__in=ALARMS, gone_at=None)
    unwell = apps.filter(UNWELL).exclude(pk__in=alarms.values("subject_id"))
    return unwell.select_related("cluster").order_by(URGENCY, "name")


def findings_of(app: App) -> list[Finding]:
    """The worst of the open findings on an app, its routes and its volumes."""
    # Those of its routes, and a crash loop, know it only by its name.
    by_name = Q(cluster=app.cluster_id, subject=app.name, subject_kind__in=(Cluster.KIND, Route.KIND))
    own = Q(subject_kind=App.KIND, subject_id=app.pk)
    if app.volumes:
        own |= Q(subject_kind=Volume.KIND, subject_id__in=app.mounts.values("volume"))
    current = Finding.objects.filter(by_name | own, gone_at=None).select_related("silence", "planned_by")
    return [each for each in current.order_by("rank", "-pk")[:10] if not is_of_a_namesake(each, app)]


def is_of_a_namesake(finding: Finding, app: App) -> bool:
    """Whether this is the crash loop of another framework's app. Only its links say whose it is."""
    own = (app.get_absolute_url(), app_url(app.cluster.name, app.name))
    return finding.kind == "crash_loop" and not any(link["url"] in own for link in finding.links)


def doubts(clusters: list[Cluster]) -> list[Doubt]:
    """Why an app of these clusters could be down without our knowing, though their syncs succeed."""
    derived = set(AppProgress.objects.values_list("cluster", flat=True))
    found = []
    for cluster in clusters:
        if cluster.recovering:
            found.append(Doubt(cluster, "is failing over"))
        elif cluster.unread_kinds:
            found.append(Doubt(cluster, f"does not let us read its {some_of(sorted(cluster.unread_kinds))}"))
        elif cluster.has_scheduler and cluster.pk not in derived:
            found.append(Doubt(cluster, "has apps whose state is not worked out yet"))
        elif cluster.marathon_stale:
            found.append(Doubt(cluster, "has no fresh answer from its Marathon", cluster.marathon_read_at))
    return found
