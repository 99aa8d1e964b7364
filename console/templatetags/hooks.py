from django import template

from console.rollouts import hooks

register = template.Library()
register.filter("awaits_hook", hooks.awaits_answer)
