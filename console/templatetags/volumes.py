"""Where a volume is. Templates `{% load volumes %}`."""

from django import template
from django.utils.safestring import SafeString

from console.models.clouds import Volume
from console.models.locations import locate
from console.templatetags.values import state
from console.volumes import managed

register = template.Library()
register.filter("location", locate)
register.filter("driver_doubt", managed.doubt)
register.simple_tag(managed.account_of)


@register.simple_tag
def volume_state(volume: Volume) -> SafeString:
    """A badge with Cinder's status, unless that would mislead."""
    match locate(volume).state:
        case "deleted":
            return state("deleted")
        case "unknown":
            return state("unknown")
    return state(volume.status)
