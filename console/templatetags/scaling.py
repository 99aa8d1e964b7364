"""What can be done to an app or a task. Templates `{% load scaling %}`."""

from django import template

from console.errors import Conflict
from console.models.apps import App
from console.models.mesos import Task
from console.models.operations import Operation
from console.scaling import offers

register = template.Library()


@register.simple_tag
def why_no_scaling(app: App) -> str:
    return offers.obstacle(Operation.Kind.SCALE, app)


@register.simple_tag
def why_no_kill(task: Task) -> str:
    try:
        return offers.obstacle(Operation.Kind.KILL, offers.app_of(task), task)
    except Conflict as refusal:
        return str(refusal)


@register.simple_tag
def why_no_restart(app: App) -> str:
    return offers.obstacle(Operation.Kind.RESTART, app)
