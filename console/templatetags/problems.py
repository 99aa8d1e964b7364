from typing import Any, NamedTuple

from django import template

from console.kinds import all_kinds
from console.links import list_url
from console.models.apps import App
from console.models.findings import Finding
from console.models.mesos import app_url

register = template.Library()

_SHOWN_SERVICES = 6


class _Hurt(NamedTuple):
    state: str
    links: list[tuple[str, str]]
    more: int


@register.inclusion_tag("findings/services.html")
def hurt_services(finding: Finding) -> dict[str, Any]:
    """The apps that a finding and its effects have taken down, and those that they degrade."""

    def url(name: str) -> str:
        return app_url(finding.cluster.name, name) if finding.cluster else list_url(App.KIND, name=name)

    down, degraded = finding.services_down, finding.services_degraded
    groups = []
    for state, names, count in (
        ("down", finding.services[:down], down),
        ("degraded", finding.services[down:], degraded),
    ):
        if count and not finding.gone_at:
            links = [(name, url(name)) for name in names[:_SHOWN_SERVICES]]
            groups.append(_Hurt(state, links, count - len(links)))
    return {"groups": groups}


@register.filter
def noun_at(url: str) -> str:
    """What a link leads to, such as "node" or "server": the two often have one name."""
    first, _, key = url.strip("/").partition("/")
    kind = all_kinds().get(first)
    return str(kind.model._meta.verbose_name) if kind and key.isdecimal() else ""
