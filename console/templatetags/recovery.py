"""Where a recovery stands. Templates `{% load recovery %}`."""

from django import template

from console.recovery.progress import progress

register = template.Library()
register.simple_tag(progress, name="recovery_progress")
