from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.kinds.mesos import TASKS
from console.mirror.mesos.runs import repeats
from console.mirror.mesos.times import moment
from console.models.apps import App
from console.models.mesos import FAILED_STATES, Task, app_url
from console.tones import PodStatus
from console.web.lists import YES_NO, Control, list_page
from console.web.switcher import switcher_of
from providers.mesos.records import ENDED_STATES, LIVE_STATES, UNCERTAIN_STATES

SHOWN_RUNS = 10
STATES = ("TASK_RUNNING", "TASK_STAGING", "TASK_STARTING", "TASK_KILLING", *sorted(UNCERTAIN_STATES | ENDED_STATES))
_POD_STATUSES = (
    *("CrashLoopBackOff", "Error", "OOMKilled", "ImagePullBackOff", "ErrImagePull"),
    *("CreateContainerConfigError", "ContainerCreating", "Evicted"),
)
_OWN_ENDINGS = ("TASK_FINISHED", "TASK_FAILED")
PHRASES = {
    "TASK_STAGING": "is being set up",
    "TASK_STARTING": "is starting",
    "TASK_RUNNING": "is running",
    "TASK_KILLING": "is being killed",
    "TASK_UNREACHABLE": "cannot be reached, and may still be running",
    "TASK_UNKNOWN": "is in a state that Mesos does not know",
    "TASK_FINISHED": "finished",
    "TASK_FAILED": "failed",
    "TASK_KILLED": "was killed",
    "TASK_ERROR": "was refused as invalid",
    "TASK_DROPPED": "was dropped before it could start",
    "TASK_GONE": "was lost with its agent",
    "TASK_GONE_BY_OPERATOR": "was given up, when an operator marked its agent gone,",
    "TASK_LOST": "was lost",
}


def _words(constant: str) -> str:
    """REASON_COMMAND_EXECUTOR_FAILED reads "command executor failed". Kubernetes's Unschedulable stays as it is."""
    return (
        constant.partition("_")[2].replace("_", " ").lower() if constant.startswith(("TASK_", "REASON_")) else constant
    )


@require_safe
def task_list(request: HttpRequest) -> HttpResponseBase:
    words = switcher_of(request).words
    # A scheduler with states of its own has no others.
    states = [state for state in STATES if state in words.states or not words.states]
    controls = [
        Control("state", "State", [(state, _words(words.state(state))) for state in states]),
        *([Control("status", "Trouble", _POD_STATUSES)] if words.restarts else []),
        Control("healthy", words.healthy.capitalize(), YES_NO),
        *([Control("framework", words.framework.capitalize())] if words.restarts else []),
        Control("label", "Label"),
    ]
    return list_page(request, TASKS, "tasks/list.html", controls)


@require_safe
def task_detail(request: HttpRequest, pk: int) -> HttpResponse:
    task = get_object_or_404(Task.objects.select_related("cluster", "framework", "agent", "node"), pk=pk)
    # Written as a range, since SQLite would otherwise walk all the framework's tasks in order.
    framework = (task.framework_id, task.framework_id)
    runs = Task.objects.filter(task_id=task.task_id, framework__pk__range=framework)
    runs = runs.exclude(pk=pk).select_related("node")
    app = App.objects.filter(framework=task.framework_id, name=task.app).only("pk").first()
    out_of_contact = task.is_live and task.agent and task.agent.state in ("disconnected", "unreachable")
    context = {
        "object": task,
        "phrase": _phrase(task),
        "check": _check(task),
        "out_of_contact": out_of_contact,
        # Only a kubelet changes what a pod says of its containers, so that stays as it was when the kubelet was lost.
        "containers_are_past": out_of_contact or (task.gone_at and task.state not in _OWN_ENDINGS),
        "containers": [(*counts, PodStatus(state)) for *counts, state in task.containers or ()],
        "reason": _words(task.reason),
        "app_url": app.get_absolute_url() if app else app_url(task.cluster.name, task.app),
        "history": _history(task),
        "logs": ("stderr", "stdout") if task.state in FAILED_STATES else ("stdout", "stderr"),
        "other_runs": list(runs.order_by("-pk")[:SHOWN_RUNS]),
        "ran_for": (task.ended_at - task.started_at).total_seconds() if task.ended_at and task.started_at else None,
    }
    return render(request, "tasks/detail.html", context)


def _phrase(task: Task) -> str:
    words = task.cluster.words
    if task.is_live and task.status and task.status != words.state(task.state):
        return f"is in {task.status}"
    phrase = words.own("task state", task.state, words.say(PHRASES.get(task.state, "")))
    return phrase.removesuffix("" if task.node else ",")


def _check(task: Task) -> str:
    if task.is_live and task.healthy is False:
        return task.cluster.words.own("check", "failing", "Its health check is failing.")
    if task.is_live and task.has_health_check and task.healthy is None:
        return task.cluster.words.own("check", "awaited", "Its health check has given no verdict yet.")
    return ""


def _history(task: Task) -> list[dict[str, Any]]:
    """A task's status history for its page, newest first and without repeats."""
    entries = task.statuses[:1] + [
        entry for before, entry in zip(task.statuses, task.statuses[1:], strict=False) if not repeats(entry, before)
    ]
    if task.is_live and entries and entries[-1][0] not in LIVE_STATES:
        entries.append([task.state, None, task.healthy, "", "It came back with its agent."])
    if task.status:
        # A pod's entries have its status of the time in place of a reason.
        entries = [[PodStatus(status), at, healthy, "", message] for _, at, healthy, status, message in task.statuses]
    return [
        {"state": state, "at": moment(timestamp), "healthy": healthy, "reason": _words(reason), "message": message}
        for state, timestamp, healthy, reason, message in reversed(entries)
    ]


urlpatterns = [path("tasks/", task_list, name="tasks"), path("tasks/<int:pk>/", task_detail, name="task")]
