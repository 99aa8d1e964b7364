"""Where a volume is. Templates `{% load volumes %}`."""

from django import template
from django.utils.safestring import SafeString

from console.models.clouds import Volume
from console.models.locations import locate
from console.templatetags.values import state

register = template.Library()
register.filter("location", locate)


@register.simple_tag
def volume_state(volume: Volume) -> SafeString:
    """A badge with Cinder's status, unless that would mislead."""
    match locate(volume).state:
        case "deleted":
            return state("deleted")
        case "unknown":
            return state("unknown")
    return state(volume.status)
