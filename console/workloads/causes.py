"""Why an app has too few instances, as far as the database can say. Its page and its findings give the same reasons."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from console.db.bulk import among
from console.models.apps import App, AppDefinition
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.models.mesos import Framework, Task
from console.models.nodes import Node
from console.routes.inputs import open_tasks
from console.vocabulary import Vocabulary
from console.words import counted
from console.workloads.instances import AppKey, OpenTask, alike_tasks, is_available, lost_hosts
from console.workloads.volume_places import volume_troubles
from providers.mesos.masking import mask_message

# A task that ended this long before its app was seen to be short may still be why.
LOOK_BACK = timedelta(minutes=10)
MOST_NAMED = 3
_MEANINGS = {
    "Running": ", but not ready",
    "CrashLoopBackOff": ", since a container keeps exiting",
    **dict.fromkeys(("ErrImagePull", "ImagePullBackOff", "InvalidImageName"), ", since an image cannot be pulled"),
}


class Cause(NamedTuple):
    text: str
    """Whole sentences, which do not change with the clock."""
    subject: Tracked | None = None
    """Where to look next."""
    nature: Literal["", "volume", "ended", "unhealthy"] = ""
    """Set where that decides which other finding may explain the app."""


def causes_of(cluster: Cluster, apps: Sequence[App]) -> dict[int, list[Cause]]:
    """The causes for each of a cluster's apps that is short, the deepest first, in a fixed number of queries."""
    short = {(app.framework_id, app.name): app for app in apps if app.short_since and not app.gone_at}
    if not short:
        return {}
    names = among({name for _, name in short})
    definitions = {(d.framework_id, d.name): d for d in cluster.app_definitions.filter(name__in=names, removed=False)}
    frameworks = cluster.frameworks.in_bulk({framework for framework, _ in short})
    tasks = _telling_tasks(cluster, short.values())
    volumes = volume_troubles(cluster, list(short.values()))
    return {
        app.pk: [
            *_dead_hosts(app, tasks[key], cluster.words),
            *(Cause(text, volume, "volume") for text, volume in volumes.get(app.pk, [])[:MOST_NAMED]),
            *_absent_framework(frameworks[app.framework_id], cluster.words),
            *_broken_tasks(app, tasks[key], definitions.get(key), cluster.words),
            *_marathon_checks(cluster, app, definitions.get(key)),
            *_scheduler_word(cluster, definitions.get(key)),
        ]
        for key, app in short.items()
    }


def _telling_tasks(cluster: Cluster, apps: Collection[App]) -> dict[AppKey, dict[Task, int]]:
    """Each app's tasks that are not available, then its last if that ended badly.

    One stands for all that have the same trouble or the same dead host, and has their number: there may be thousands.
    """
    lost, rows = lost_hosts(cluster.pk), open_tasks(cluster.pk).filter(app__in=among({app.name for app in apps}))
    alike: dict[tuple[object, ...], dict[int, int]] = defaultdict(dict)
    for status, *columns, newest, nodes in alike_tasks(rows, lost, "status"):
        if not is_available(task := OpenTask(newest, *columns), lost):
            trouble = task.node_id if task.node_id in lost.nodes else status or _trouble(task)
            alike[task.framework_id, task.app, trouble][newest] = nodes.count(",") + 1
    counts = {max(sizes): sum(sizes.values()) for sizes in alike.values()}
    last_pks = [app.last_task_pk for app in apps if app.last_task_pk and _ended_badly(app)]
    found: dict[AppKey, dict[Task, int]] = defaultdict(dict)
    loaded = Task.objects.filter(pk__in=[*counts, *last_pks]).select_related("node")
    for row in sorted(loaded, key=lambda row: (row.pk not in counts, row.pk)):
        if row.pk in counts or row.ended_at or row.gone_at:
            found[row.framework_id, row.app][row] = counts.get(row.pk, 1)
    return found


def _ended_badly(app: App) -> bool:
    is_recent = app.short_since and app.last_ended_at and app.last_ended_at > app.short_since - LOOK_BACK
    unexpected = (App.Ending.FAILED, App.Ending.LOST, *([App.Ending.FINISHED] if app.wanted else []))
    return app.last_ending in unexpected and bool(is_recent or app.wanted is None)


def _dead_node(app: App, task: Task) -> Node | None:
    """The task's node, if that is why the task does not count."""
    was_cut_off = not (task.ended_at or task.gone_at) or app.last_ending == App.Ending.LOST
    return task.node if was_cut_off and task.node and task.node.ready != Node.Ready.TRUE else None


def _dead_hosts(app: App, tasks: Collection[Task], words: Vocabulary) -> Iterator[Cause]:
    nodes = list(dict.fromkeys(node for task in tasks if (node := _dead_node(app, task))))
    for node in nodes[:MOST_NAMED]:
        yield Cause(f"Its host {node} is {node.condition}. {node.gone_reason or node.ready_reason}".strip(), node)
    if more := nodes[MOST_NAMED:]:
        yield Cause(f"It also had {words.tasks} on {counted(len(more), 'more lost host')}.")


def _absent_framework(framework: Framework, words: Vocabulary) -> Iterator[Cause]:
    its = f"Its {words.framework} {framework}"
    if framework.has_ended:
        yield Cause(f"{its} has ended, so nothing will start it again.", framework)
    elif framework.state != Framework.State.ACTIVE:
        yield Cause(f"{its} is {framework.state}, so nothing replaces its {words.tasks}.", framework)


def _broken_tasks(
    app: App, tasks: dict[Task, int], definition: AppDefinition | None, words: Vocabulary
) -> Iterator[Cause]:
    for task, count in sorted(tasks.items(), key=lambda pair: not (pair[0].ended_at or pair[0].gone_at)):
        if _dead_node(app, task):
            continue
        if task.ended_at or task.gone_at:
            yield Cause(_last_words(app, task, definition, words), task, "ended")
        else:
            text = pods_phrase(task, count, words)
            yield Cause(text, task, "unhealthy" if task.state == "TASK_RUNNING" and task.healthy is False else "")


def pods_phrase(task: Task, count: int, words: Vocabulary) -> str:
    """A sentence on `count` open tasks that have the same trouble as this one."""
    trouble = _by_status(task) if task.status else f"{_trouble(task)}."
    return f"{counted(count, words.task)} {'is' if count == 1 else 'are'} {trouble}"


def _by_status(task: Task) -> str:
    """Ends a sentence with a pod's status, what that means, and what Kubernetes says of it."""
    meaning = _MEANINGS.get(task.status.removeprefix("Init:"), "")
    if task.status == "Pending" and task.node is None:
        meaning = ", with no node"
    status = task.status if task.status in ("Pending", "Running", "Terminating") else f"in {task.status}"
    said = task.message[:300].rstrip(". ")
    return f"{status}{meaning}: {said}." if said else f"{status}{meaning}."


def _trouble(task: Task | OpenTask) -> str:
    if task.state in ("TASK_STAGING", "TASK_STARTING"):
        return "still starting"
    if task.state == "TASK_KILLING":
        return "being killed"
    if task.state == "TASK_RUNNING" and task.healthy is False:
        return "failing the health check"
    if task.state == "TASK_RUNNING" and task.healthy is None and task.has_health_check:
        return "yet to pass the health check"
    return "out of Mesos's reach"


def _last_words(app: App, task: Task, definition: AppDefinition | None, words: Vocabulary) -> str:
    # Marathon's copy is masked by the app's values too. Earlier releases stored Mesos's unmasked.
    copy = definition and definition.failure_task_id == task.task_id and definition.failure_message
    message = copy or mask_message(task.message)
    if task.state == "TASK_KILLED" and app.last_ending == App.Ending.FAILED:
        verb = words.own("failure", "killed", "was killed for failing its health check")
    elif app.last_ending == App.Ending.FINISHED:
        verb = "exited by itself"
    else:
        verb = "failed" if app.last_ending == App.Ending.FAILED else "was lost"
    where = f" on {task.node}" if task.node else ""
    return f"Its last {words.task} to end {verb}{where}" + (f": {message[:300].rstrip('. ')}." if message else ".")


def _marathon_checks(cluster: Cluster, app: App, definition: AppDefinition | None) -> Iterator[Cause]:
    failing = min(app.unpassed, definition.unhealthy) if definition else 0
    for count, trouble in ((failing, "failing"), (app.unpassed - failing, "not yet seen to pass")):
        if count:
            text = f"{counted(count, 'task')} {'is' if count == 1 else 'are'} {trouble} Marathon's health check."
            text = f"When Marathon last answered: {text}" if cluster.marathon_stale else text
            yield Cause(text, None, "unhealthy" if trouble == "failing" else "")


def _scheduler_word(cluster: Cluster, definition: AppDefinition | None) -> Iterator[Cause]:
    if definition is None or cluster.marathon_stale:
        return
    if definition.stalled:
        yield Cause(definition.stalled)
    if definition.waiting_for:
        yield Cause(definition.waiting_for)
    if definition.deployment_is_overdue:
        yield Cause(cluster.words.say("Marathon's deployment of it has run past its deadline."))
