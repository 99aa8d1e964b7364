"""Where a task's logs are. Templates `{% load logs %}`."""

from urllib.parse import urlencode

from django import template
from django.urls import reverse

from console.models.apps import App
from console.models.mesos import Task
from console.schedulers.registry import scheduler_of

register = template.Library()


@register.filter
def has_sandbox(task: Task) -> bool:
    return scheduler_of(task.cluster).logs.has_sandboxes


@register.filter
def crashed_log_url(row: Task | App | None) -> str:
    """The log of the run that crashed, in a task or in the app's most restarted one. Blank if none has."""
    if row is None or (logs := scheduler_of(row.cluster).logs).has_sandboxes:
        return ""
    if isinstance(row, App):
        restarted = row.tasks().filter(ended_at=None, gone_at=None, restarts__gt=0).exclude(healthy=True)
        return crashed_log_url(restarted.order_by("-restarts").first())
    container = logs.crashed(row)
    return container and f"{reverse('task-log', args=[row.pk])}?{urlencode({'container': container, 'previous': 1})}"
