"""Which apps are unwell and why, across clusters."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Coalesce

from console.kinds.apps import UNWELL, URGENCY
from console.models.apps import App, AppProgress
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import app_url
from console.models.nodes import Node
from console.nodes.node_plan import CONNECTED
from console.workloads.causes import Cause, causes_of

ALARMS = ("app_down", "app_degraded")
"""The findings that say no more than an unwell app's state and causes do."""


class UnwellApp(NamedTuple):
    app: App
    since: datetime
    """When it lost its instances. Its state followed only after the grace."""
    causes: list[Cause] | None
    """None where only its page can tell."""
    alarm: Finding | None

    @property
    def dead_node_pk(self) -> int | None:
        """The lost host that is the cause, if one is."""
        hosts = (each.subject for each in self.causes or () if isinstance(each.subject, Node))
        dead = next((node.pk for node in hosts if not node.gone_at and node.agent_state not in CONNECTED), None)
        return dead or (self.alarm.node_id if self.alarm and not any(c.subject for c in self.causes or ()) else None)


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


def unwell_apps(most: int) -> list[UnwellApp]:
    """Those that are down, then those that are degraded, the newest first."""
    since = Coalesce("none_since", "short_since", "state_since")
    times = dict(App.objects.filter(UNWELL).order_by(URGENCY, since.desc(), "name").values_list("pk", since)[:most])
    found = App.objects.select_related("cluster__cloud").in_bulk(list(times))
    if not (apps := [found[pk] for pk in times if pk in found]):
        return []
    alarms = {finding.subject_id: finding for finding in alarms_of(list(times))}
    # Causes take up to ten queries for each cluster, so those of all but the first come from the apps' findings.
    first, causes = apps[0].cluster, {pk: _causes_in(alarm) for pk, alarm in alarms.items()}
    causes.update(causes_of(first, [app for app in apps if app.cluster == first]))
    return [UnwellApp(app, times[app.pk], causes.get(app.pk), alarms.get(app.pk)) for app in apps]


def _causes_in(alarm: Finding) -> list[Cause] | None:
    """An alarm's message is a sentence that names the app and counts its instances, and then the causes."""
    text = alarm.message.removeprefix(alarm.subject).partition(". ")[2]
    return [Cause(text)] if text else None


def crash_loops_of(apps: list[App]) -> Q:
    """Selects the crash loops of these apps, but for one that another app of the name has too."""
    return Q(kind="crash_loop", subject_url__in=[app.get_absolute_url() for app in apps], links__1__isnull=True)


def is_of_a_namesake(finding: Finding, app: App) -> bool:
    """Whether this is the crash loop of another framework's app. Only its links say whose it is."""
    own = (app.get_absolute_url(), app_url(app.cluster.name, app.name))
    return finding.kind == "crash_loop" and not any(link["url"] in own for link in finding.links)


def alarms_of(app_pks: list[int]) -> QuerySet[Finding]:
    return Finding.objects.filter(subject_kind=App.KIND, subject_id__in=app_pks, kind__in=ALARMS, gone_at=None)


def doubts(clusters: list[Cluster]) -> list[Doubt]:
    """Why an app of these clusters could be down without our knowing, though their syncs succeed."""
    derived = set(AppProgress.objects.values_list("cluster", flat=True))
    found = []
    for cluster in clusters:
        if cluster.recovering:
            found.append(Doubt(cluster, "is failing over"))
        elif cluster.endpoint and cluster.pk not in derived:
            found.append(Doubt(cluster, "has apps whose state is not worked out yet"))
        elif cluster.marathon_stale:
            found.append(Doubt(cluster, "has no fresh answer from its Marathon", cluster.marathon_read_at))
    return found
