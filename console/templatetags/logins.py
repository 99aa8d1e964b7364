from django import template

from console.sources.clusters.kubernetes import stored_login

register = template.Library()
register.simple_tag(stored_login)
