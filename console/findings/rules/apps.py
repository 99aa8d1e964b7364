from collections.abc import Iterator

from django.db.models import F, Q, QuerySet

from console.findings.app_reasons import clues_of_apps
from console.kinds.finding_clues import Clues
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.links import list_url
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.mesos import Task
from console.models.nodes import Node
from console.words import counted, some_of
from console.workloads.causes import Cause, causes_of

# Past this many, the apps that are at risk only by a minimum that nobody chose share one finding.
MOST_SLIGHT_RISKS = 10


def _in_state(cluster: Cluster, *states: str) -> QuerySet[App]:
    # The sum keeps the database on the index of states: nearly every app of a cluster is well.
    return App.objects.alias(owner=F("cluster") + 0).filter(owner=cluster.pk, state__in=states, gone_at=None)


def _cannot_tell(cluster: Cluster, app: App) -> bool:
    return cluster.tasks_in_doubt or app.state == App.State.DEPLOYING


def _wants_may_have_changed(cluster: Cluster, app: App) -> bool:
    return app.wanted is not None and cluster.marathon_stale


def _problem(app: App, severity: Severity, lead: str, causes: list[Cause], clues: Clues) -> Problem:
    subjects = list(dict.fromkeys(cause.subject for cause in causes if cause.subject))
    return Problem(
        app,
        severity,
        " ".join([lead, *(cause.text for cause in causes)]),
        Link("See why", app.get_absolute_url()),
        list(map(link_to, subjects)),
        node_id=next((subject.pk for subject in subjects if isinstance(subject, Node)), None),
        clues=clues,
    )


@rule(
    "app_down",
    Cluster,
    title="App is down",
    explanation="No instance of the app has been available for longer than the grace. An instance is available when it "
    "runs on a ready node, and passes its health check if it has one. Its page says why.",
)
def app_down(cluster: Cluster) -> Iterator[Problem]:
    apps = list(_in_state(cluster, App.State.DOWN, App.State.DEPLOYING).exclude(none_since=None))
    causes = causes_of(cluster, [app for app in apps if not _cannot_tell(cluster, app)])
    clues = clues_of_apps(cluster, apps, causes)
    for app in apps:
        # Marathon often dies with the same host. Broken tasks need no word from it; an empty app may be meant.
        has_broken = any(isinstance(cause.subject, Node | Task) for cause in causes.get(app.pk, ()))
        if _cannot_tell(cluster, app) or (_wants_may_have_changed(cluster, app) and not has_broken):
            yield undecided(app)
        else:
            wanted = f", and wants {app.wanted:,}" if app.wanted else ""
            yield _problem(
                app, Severity.HIGH, f"{app} has no instance available{wanted}.", causes[app.pk], clues[app.pk]
            )


@rule(
    "app_degraded",
    Cluster,
    title="App is degraded",
    explanation="The app has had fewer instances available than it wants for longer than the grace, or, where no "
    "scheduler says what it wants, fewer than its minimum. Its page says why.",
)
def app_degraded(cluster: Cluster) -> Iterator[Problem]:
    apps = list(_in_state(cluster, App.State.DEGRADED, App.State.DEPLOYING).exclude(short_since=None))
    sure = [app for app in apps if not (_cannot_tell(cluster, app) or _wants_may_have_changed(cluster, app))]
    causes = causes_of(cluster, sure)
    clues = clues_of_apps(cluster, sure, causes)
    if cluster.tasks_in_doubt or cluster.marathon_stale:
        # One that has gone down since must not look mended while `app_down` cannot tell.
        reported = cluster.findings.filter(kind=app_down.kind, gone_at=None).values("subject_id")
        apps += _in_state(cluster, App.State.DOWN).exclude(pk__in=reported)
    for app in apps:
        if app.pk not in causes:
            yield undecided(app)
            continue
        has = f"{app.available:,} of {counted(app.wanted, 'instance')}" if app.wanted else None
        lead = f"{app} has {has or counted(app.available, 'instance')} available"
        if app.available < (app.minimum or 0):
            yield _problem(
                app, Severity.HIGH, f"{lead}, below its minimum of {app.minimum:,}.", causes[app.pk], clues[app.pk]
            )
        else:
            yield _problem(app, Severity.MEDIUM, f"{lead}.", causes[app.pk], clues[app.pk])


@rule(
    "quorum_at_risk",
    Cluster,
    title="One failure would break an app's minimum",
    explanation="So many of the app's instances are on one node, or in one zone, that losing it would leave fewer than "
    "its minimum. Spread them, as with Marathon's constraints hostname:UNIQUE or GROUP_BY on the zone. If it can do "
    "with fewer, set its minimum: unless somebody has, that is one less than it wants.",
)
def quorum_at_risk(cluster: Cluster) -> Iterator[Problem]:
    at_risk = cluster.apps.filter(risk_instances__gt=0, gone_at=None)
    assumed = Q(minimum_source__in=(App.MinimumSource.WANTED, App.MinimumSource.RECENT))
    slight = assumed & Q(available__gt=2 * F("risk_instances"))
    if len(at_risk.filter(slight).values_list("pk")[: MOST_SLIGHT_RISKS + 1]) > MOST_SLIGHT_RISKS:
        yield _many_at_risk(cluster, at_risk.filter(slight).exclude(state=App.State.DEPLOYING))
        at_risk = at_risk.exclude(slight)
    for app in at_risk:
        if _cannot_tell(cluster, app) or _wants_may_have_changed(cluster, app):
            yield undecided(app)
            continue
        place = f"{'on the node' if app.risk_kind == 'node' else 'in the zone'} {app.risk_place}"
        message = (
            f"{app} has {app.risk_instances:,} of its {app.available:,} available instances {place}. Losing that "
            f"{app.risk_kind} would leave {app.available - app.risk_instances:,}, and its minimum is {app.minimum:,}."
        )
        is_chosen = app.minimum_source in (App.MinimumSource.SETTING, App.MinimumSource.LABEL)
        severity = Severity.MEDIUM if is_chosen or app.risk_instances == app.available else Severity.LOW
        yield Problem(app, severity, message, Link("See where it runs", app.get_absolute_url()))


def _many_at_risk(cluster: Cluster, apps: QuerySet[App]) -> Problem:
    names = list(apps.order_by("name").values_list("name", flat=True)[:3])
    if not names or cluster.tasks_in_doubt or cluster.marathon_stale:
        return undecided(cluster)
    message = (
        f"Many apps, such as {some_of(names)}, have more than one instance on one node or in one zone, though fewer "
        "than half. Nobody has set their minimum, so it is taken to be all but one."
    )
    page = list_url(App.KIND, cluster=cluster.name, at_risk="true")
    return Problem(cluster, Severity.LOW, message, Link("List them", page))
