from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F
from django.db.models.functions import Trim
from django.utils import timezone

from console.db.bulk import among
from console.findings.app_reasons import strandings_of, volume_reason
from console.kinds.finding_clues import Clues, Reason, app_named, thing
from console.kinds.finding_rule import Link, Problem, rule
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.history import Event
from console.models.mesos import RESTARTED, Task, app_url
from console.routes.inputs import OUT_OF_CONTACT
from console.workloads.volume_places import volume_troubles
from providers.mesos.masking import mask_message

WINDOW = timedelta(minutes=10)
FAILURES = 3
_FAILED = ("TASK_FAILED", "TASK_ERROR")


class _Failure(NamedTuple):
    at: datetime
    message: str
    restarted: str = ""
    """The task, if it was restarted in place."""


class _Loop(NamedTuple):
    app: App | None
    failures: list[_Failure]
    reasons: list[Reason]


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
    failures: dict[tuple[int, str], list[_Failure]] = defaultdict(list)
    columns = ("framework", "app", "started_at", "ended_at", "message")
    for task in failed.order_by("ended_at").values_list(*columns, named=True):
        if task.ended_at and not (task.started_at and task.ended_at - task.started_at > WINDOW):
            failures[task.framework, task.app].append(_Failure(task.ended_at, task.message))
    looping = {key: found for key, found in failures.items() if len(found) >= FAILURES}
    looping |= _restarting(cluster) if cluster.words.restarts else {}
    stored = cluster.apps.filter(framework__in={key[0] for key in looping}, name__in=among({key[1] for key in looping}))
    apps = {(app.framework_id, app.name): app for app in stored}
    strandings = strandings_of(apps.values(), timezone.now() - 2 * WINDOW)
    troubles = volume_troubles(cluster, list(apps.values()))
    # A name has one finding, which quotes and leads to the app that began to fail last.
    by_name: dict[str, list[_Loop]] = defaultdict(list)
    for (framework, name), found in reversed(looping.items()):
        app = apps.get((framework, name))
        stranded, volumes = (strandings[app.pk], troubles.get(app.pk, [])) if app else ([], [])
        # What failed for want of a volume that has been freed since is over.
        found = [failure for failure in found if not any(each.gone_at and each.holds(failure.at) for each in stranded)]
        if len(found) >= FAILURES:
            reasons = [volume_reason(volume.pk) if volume else [] for _, volume in volumes]
            # A stranded volume's finding closes only after this rule has seen the volume free.
            reasons = [each.reason for each in stranded if not each.gone_at] or reasons
            by_name[name].append(_Loop(app, found, reasons or [[]]))
    for name, loops in by_name.items():
        pages = [loop.app.get_absolute_url() if loop.app else app_url(cluster.name, name) for loop in loops]
        # Earlier releases stored messages unmasked.
        said = mask_message(loops[0].failures[-1].message)[:300]
        text = f"{name} keeps failing soon after it starts."
        if task_id := loops[0].failures[-1].restarted:
            text += f" Its {cluster.words.task} {task_id} is restarted again and again."
        text += f" Its last message: {said}" if said else ""
        links, clues = [Link(name, url) for url in dict.fromkeys(pages)], _clues(cluster, name, loops)
        yield Problem(cluster, Severity.HIGH, text, Link("See failures", pages[0]), links, name=name, clues=clues)


def _restarting(cluster: Cluster) -> dict[tuple[int, str], list[_Failure]]:
    """The apps with a task that keeps being restarted in place, and so never ends."""
    columns = ("pk", "framework", "app", "task_id", "restarts", "containers", "reason", "message", "agent__state")
    tasks = list(cluster.tasks.filter(RESTARTED).order_by("pk").values_list(*columns, named=True))
    if not tasks:
        return {}
    now = timezone.now()
    events = Event.objects.filter(kind=Task.KIND, object_id__in=cluster.tasks.filter(RESTARTED).values("pk"))
    lately = Counter[int]()
    for pk, changes in events.filter(at__gte=now - WINDOW, changes__has_key="restarts").values_list(
        "object_id", "changes"
    ):
        before, after = changes["restarts"]
        lately[pk] += after - (before or 0)
    # Between two back-offs it runs for a moment, which is no recovery. The longest back-off is half the window.
    known = set(cluster.findings.filter(kind=crash_loop.kind, gone_at=None).values_list("subject", flat=True))
    found: dict[tuple[int, str], list[_Failure]] = {}
    for task in tasks:
        # What a lost host last said of its containers is no news, and the host has a finding of its own.
        if task.agent__state in OUT_OF_CONTACT:
            continue
        waits = [name for name, _, _, state in task.containers or () if state == "CrashLoopBackOff"]
        backs_off = waits and task.restarts + 1 >= FAILURES
        if backs_off or lately[task.pk] >= (1 if task.app in known else FAILURES):
            said = f"{task.reason}: {task.message}" if task.reason else task.message
            found.setdefault((task.framework, task.app), [_Failure(now, said, task.task_id)] * FAILURES)
    return found


def _clues(cluster: Cluster, name: str, loops: list[_Loop]) -> Clues:
    reasons = [reason for loop in loops for reason in loop.reasons]
    return Clues(
        reasons=reasons if all(reasons) else [],
        covers=[app_named(cluster.pk, name), *(thing(loop.app) for loop in loops if loop.app)],
        degraded=[name],
    )
