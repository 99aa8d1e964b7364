"""The drawn parts of a rollout's page. Templates `{% load rollouts %}`."""

import html
from collections.abc import Sequence

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.links import row_url
from console.models.nodes import Node
from console.rollouts import picture
from console.rollouts.picture import Standing, Tile
from console.tones import tone_of

register = template.Library()
register.filter(picture.latest)

# Up to so many nodes, each tile has room for a name, and then for a large mark.
_NAMED, _LARGE = 60, 600


@register.simple_tag
def node_tiles(tiles: Sequence[Tile], total: int) -> SafeString:
    """One zone's tiles. Put together here, since a template would take a second over 5,000."""
    named, drawn = total <= _NAMED, []
    domain = _shared_domain(tiles) if named else ""
    for tile in tiles:
        name = html.escape(tile.name.removesuffix(domain))
        title = html.escape(f"{tile.name}: {tile.state}. {tile.note}".strip())
        kind, pk = ("operations", tile.operation_id) if tile.operation_id else ("nodes", tile.node_id)
        href = f' href="{row_url(kind, pk)}"' if pk else ""
        # The table of all nodes serves the keyboard better than hundreds of stops would.
        rest = f'><span>{name}</span><span class="unseen">: {tile.state}</span>' if named else ' tabindex="-1">'
        drawn.append(f'<a class="{tone_of(tile.state)}"{href} title="{title}"{rest}</a>')
    size = "named" if named else "large" if total <= _LARGE else "small"
    return SafeString(f'<div class="fleet {size}">{"".join(drawn)}</div>')


def _shared_domain(tiles: Sequence[Tile]) -> str:
    """Such as `.shop.internal`, if every name ends so. It tells none apart, and would double each tile's width."""
    domains = {"".join(tile.name.partition(".")[1:]) for tile in tiles}
    return domain if len(domains) == 1 and not (domain := domains.pop())[-1:].isdigit() else ""


@register.filter
def names(nodes: Sequence[Node]) -> str:
    return ", ".join(node.name for node in nodes)


@register.filter
def reasons(obstacles: Sequence[tuple[Node, str]]) -> str:
    return " ".join(why for _, why in obstacles)


@register.simple_tag
def against_minimum(standing: Standing) -> SafeString:
    """A bar of its available instances out of those it should have, with a stroke at its minimum."""
    full = standing.full or 1
    return format_html(
        '<svg class="gauge {}" aria-hidden="true"><rect class="track" y="25%" width="100%" height="50%"/>'
        '<rect y="25%" width="{}%" height="50%"/><line x1="{mark}%" x2="{mark}%" y2="100%"/></svg>',
        tone_of("below its minimum" if standing.spare < 0 else "short" if standing.available < full else "ok"),
        round(100 * standing.available / full),
        mark=round(100 * standing.minimum / full),
    )


@register.filter
def roughly(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 1:
        return "under a minute"
    hours, rest = divmod(minutes if minutes < 60 else round(minutes / 10) * 10, 60)
    return " ".join(["about", *[f"{hours:,} h"] * bool(hours), *[f"{rest} min"] * (bool(rest) and hours < 10)])
