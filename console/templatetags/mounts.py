"""Whose volume it is. Templates `{% load mounts %}`."""

from django import template

from console.reports.mounts import claims_left, lines_of_app, lines_of_volume, volumes_of_task

register = template.Library()
register.simple_tag(lines_of_app)
register.simple_tag(lines_of_volume)
register.simple_tag(volumes_of_task)
register.simple_tag(claims_left)
