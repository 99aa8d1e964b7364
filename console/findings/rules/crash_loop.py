from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import F
from django.db.models.functions import Trim
from django.utils import timezone

from console.db.bulk import among
from console.kinds.finding_rule import Link, Problem, rule
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.mesos import Task, app_url
from console.models.operations import Operation
from providers.mesos.masking import mask_message

WINDOW = timedelta(minutes=10)
FAILURES = 3
_FAILED = ("TASK_FAILED", "TASK_ERROR")


@rule(
    "crash_loop",
    Cluster,
    title="App is crash-looping",
    explanation=f"At least {FAILURES} of the app's tasks failed soon after starting, within {WINDOW.seconds // 60} "
    "minutes. Its page groups the failures by reason and node, and shows the end of the last one's stderr.",
)
def crash_loop(cluster: Cluster) -> Iterator[Problem]:
    # As expressions, these keep the database from the cluster's and the state's indexes, which reach far more tasks.
    tasks = Task.objects.alias(owner=F("cluster") + 0, outcome=Trim("state"))
    failed = tasks.filter(owner=cluster.pk, outcome__in=_FAILED, ended_at__gte=timezone.now() - WINDOW)
    # By framework, since one name in several is no one app: each Spark job has a "Task 0".
    messages: dict[tuple[int, str], list[str]] = defaultdict(list)
    columns = ("framework", "app", "started_at", "ended_at", "message")
    failures = list(failed.order_by("ended_at").values_list(*columns, named=True))
    mended = _recovered_at(cluster) if len(failures) >= FAILURES else {}
    for task in failures:
        ran_long = task.started_at and task.ended_at and task.ended_at - task.started_at > WINDOW
        mended_at = mended.get((task.framework, task.app))
        if not ran_long and not (mended_at and task.ended_at and task.ended_at <= mended_at):
            messages[task.framework, task.app].append(task.message)
    looping = {key: found[-1] for key, found in messages.items() if len(found) >= FAILURES}
    stored = cluster.apps.filter(framework__in={key[0] for key in looping}, name__in=among({key[1] for key in looping}))
    pages = {(app.framework_id, app.name): app.get_absolute_url() for app in stored}
    # A name has one finding, which quotes and leads to the app that began to fail last.
    by_name: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for (framework, name), last in reversed(looping.items()):
        by_name[name].append((pages.get((framework, name)) or app_url(cluster.name, name), last))
    for name, apps in by_name.items():
        page, last = apps[0]
        # Earlier releases stored messages unmasked.
        said = mask_message(last)[:300]
        text = f"{name} keeps failing soon after it starts." + (f" Its last message: {said}" if said else "")
        links = [Link(name, url) for url in dict(apps)]
        yield Problem(cluster, Severity.HIGH, text, Link("See failures", page), links, name=name)


def _recovered_at(cluster: Cluster) -> dict[tuple[int, str], datetime | None]:
    """When a recent recovery saw each app well again. Until then it failed for want of the dead host's volume."""
    recoveries = cluster.operations.filter(
        kind=Operation.Kind.RECOVER, state=Operation.State.SUCCEEDED, finished_at__gte=timezone.now() - WINDOW
    )
    ended = {
        app["pk"]: at
        for apps, at in recoveries.order_by("finished_at").values_list("params__apps", "finished_at")
        for app in apps
        if app["awaited"]
    }
    keys = cluster.apps.filter(pk__in=ended).values_list("pk", "framework", "name")
    return {(framework, name): ended[pk] for pk, framework, name in keys}
