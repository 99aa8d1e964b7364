from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.conf import settings
from django.db.models import Max, Q
from django.utils import timezone

from console.findings.lost_nodes import node_reason
from console.kinds.finding_clues import Clues, app_named
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.history import Event
from console.models.mesos import Framework
from console.words import counted, some_of

ABSENT = {
    Framework.State.DISCONNECTED.value: "has disconnected from Mesos",
    Framework.State.INACTIVE.value: "is inactive, and gets no offers",
    Framework.State.AWAITED.value: "has not registered with Mesos's new leader",
}
_MOST_POLLS = 100


@rule(
    "framework_gone",
    Cluster,
    title="Framework is gone",
    explanation="A framework's scheduler is away, so a task of its apps that ends is not replaced. Start the scheduler "
    "again. Once the framework's failover timeout has passed, Mesos kills all its tasks. If it was removed on purpose "
    "there is nothing to do: its apps are given up after a day.",
)
def framework_gone(cluster: Cluster) -> Iterator[Problem]:
    away = cluster.frameworks.filter(~Q(state=Framework.State.ACTIVE) | Q(gone_at__isnull=False))
    if not away.exists():
        return
    apps = App.objects.filter(framework__in=away, gone_at=None).exclude(state=App.State.JOB)
    ended = Q(framework__state=Framework.State.COMPLETED) | Q(framework__gone_at__isnull=False)
    # A batch framework that ends kills its tasks too.
    was_service = Q(wanted=None, last_was_service=True)
    hurt = apps.filter((~ended & ~Q(state=App.State.STOPPED)) | Q(wanted__gt=0) | (ended & was_service))
    apps_of: dict[int, list[App]] = defaultdict(list)
    for app in hurt.order_by("name").only("name", "framework_id"):
        apps_of[app.framework_id].append(app)
    if not apps_of:
        return
    # A scheduler that elects a new leader is away for some seconds, so it must be seen away after the grace too.
    seen_at = cluster.last_success if settings.APP_GRACE and not cluster.live else None
    events = Event.objects.filter(kind=Framework.KIND, object_id__in=apps_of)
    recent = events.filter(at__range=((seen_at or timezone.now()) - settings.APP_GRACE, timezone.now()))
    within_grace = set(recent.values_list("object_id", flat=True))
    left_at = dict(events.values_list("object_id").annotate(Max("at")))
    polls = list(cluster.runs().filter(error="").values_list("finished_at", flat=True)[:_MOST_POLLS])
    hosts = dict(cluster.nodes.filter(name__in=away.values("hostname")).values_list("name", "pk"))
    for framework in away.filter(pk__in=apps_of):
        if cluster.tasks_in_doubt or (framework.pk in within_grace and not framework.has_ended):
            yield undecided(framework)
            continue
        own = apps_of[framework.pk]
        listed = f"{counted(len(own), 'app')}: {some_of([str(app) for app in own])}"
        if framework.has_ended:
            message = f"{framework} has ended. Nothing runs its {listed}."
        else:
            message = f"{framework} {ABSENT[framework.state]}. Nothing replaces the tasks of its {listed}."
        action = Link("See the framework", framework.get_absolute_url())
        clues = Clues(
            reasons=[node_reason(hosts.get(framework.hostname))],
            since=left_at.get(framework.pk),
            explains_after=_last_poll_before(left_at.get(framework.pk), polls),
            covers=[app_named(cluster.pk, app.name) for app in own] if framework.has_ended else [],
        )
        yield Problem(framework, Severity.HIGH, message, action, list(map(link_to, own)), clues=clues)


def _last_poll_before(moment: datetime | None, polls: list[datetime | None]) -> datetime | None:
    return max((end for end in polls if moment and end and end < moment), default=None)
