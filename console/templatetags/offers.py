"""Shows a button only to those who may use it, and tells the others which right they lack.

These tags are built in. They ask `console.needs`, as the use cases do, and hold no rule of their own.

    {% offer "recover" node %}<a href="...">Recover</a>{% endoffer %}
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django import template
from django.http import QueryDict
from django.template import RequestContext
from django.urls import Resolver404, resolve
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.errors import Refused
from console.models.base import Tracked
from console.models.findings import Finding
from console.models.users import Role, role_allows
from console.needs import Lookups, may_do, why_refused
from console.rights import Actor, may
from console.silences import drafts
from console.web.access import actor_of, may_open

register = template.Library()

_MOST_LINES = 3
_SUGGESTION = "The suggested action"
_YOURS = " You have it on "


@dataclass
class _Offers:
    """What one request has looked up, and what it has withheld."""

    actor: Actor
    lookups: Lookups = field(default_factory=Lookups)
    withheld: list[tuple[str, str]] = field(default_factory=list)
    """Each action that was not offered, and the right that it needs."""

    @property
    def operates(self) -> bool:
        return role_allows(self.actor.role, Role.OPERATOR)

    @property
    def is_scoped(self) -> bool:
        return self.operates and not may(self.actor, Role.OPERATOR)

    def allows(self, action: str, *rows: Tracked) -> bool:
        return may_do(self.actor, action, *rows, lookups=self.lookups)

    def withhold(self, action: str, *rows: Tracked, doing: str = "") -> str:
        if not self.operates:
            rows = ()  # they lack the role wherever it is, and naming a row may cost a query
        what, lack = _split(why_refused(self.actor, action, *rows, lookups=self.lookups))
        self.withheld.append((doing if doing and self.operates else what, lack))
        return ""

    def lack_at(self, url: str) -> str:
        """The right that the page at this address would miss, or blank. A page that anybody may read misses none."""
        parts = urlsplit(url)
        if may_open(self.actor, url, self.lookups):
            return ""
        try:
            page = resolve(parts.path)
        except Resolver404:
            return ""
        if not role_allows(self.actor.role, role := getattr(page.func, "required_role", Role.VIEWER)):
            return f"the {role} role."
        action, model, pks = page.func.read_asked(page.kwargs, QueryDict(parts.query))  # type: ignore[attr-defined]
        rows = filter(None, (self.lookups.outline(model, pk) for pk in pks))
        return _split(why_refused(self.actor, action, *rows, lookups=self.lookups))[1]


@register.simple_block_tag(takes_context=True)
def offer(context: RequestContext, content: SafeString, action: str, *rows: Any, doing: str = "") -> str:
    """Its content, if the user may do this to all the rows or lists of rows. `doing` names it in the refusal."""
    offers, found = _offers(context), [one for row in rows for one in (row if isinstance(row, list) else [row]) if one]
    if not content.strip() or offers.allows(action, *found):
        return content
    return offers.withhold(action, *found, doing=doing)


@register.simple_block_tag(takes_context=True)
def offer_on_any(
    context: RequestContext, content: SafeString, action: str, rows: Iterable[Tracked] = (), doing: str = ""
) -> str:
    """For a form on which one of the rows is yet to be chosen. With no rows, any grant will do.

    The rows are read only for a user with grants.
    """
    offers = _offers(context)
    if not offers.is_scoped:
        return content if offers.operates else offers.withhold(action)
    choices = list(rows)
    if not choices or any(offers.allows(action, row) for row in choices):
        return content
    return offers.withhold(action, choices[0], doing=doing)


@register.simple_block_tag(takes_context=True)
def offer_at(context: RequestContext, content: SafeString, url: str, explained: bool = False) -> str:
    """For a finding's suggested action, which is known only by its address. `explained` leaves it to `why_not_at`."""
    offers = _offers(context)
    if may_open(offers.actor, url, offers.lookups):
        return content if offers.operates else ""
    if not offers.operates:
        return offers.withhold("change")
    if not explained and (lack := offers.lack_at(url)):
        offers.withheld.append((_SUGGESTION, lack))
    return ""


@register.simple_tag(takes_context=True)
def why_not_at(context: RequestContext, url: str) -> str:
    """The line for one of many suggested actions, to stand beside it. A viewer gets one for the whole page instead."""
    offers = _offers(context)
    lack = offers.lack_at(url) if offers.operates else ""
    return lack and f"{_SUGGESTION} needs {lack.partition(_YOURS)[0]}"


@register.simple_tag(takes_context=True)
def allowed(context: RequestContext, action: str, rows: Iterable[Tracked]) -> list[Tracked]:
    """Those of a list's rows to which the user may do this."""
    offers = _offers(context)
    verdicts = {row: offers.allows(action, row) for row in rows}
    if refused := [row for row, verdict in verdicts.items() if not verdict]:
        offers.withhold(action, *refused)
    return [row for row, verdict in verdicts.items() if verdict]


@register.simple_tag(takes_context=True)
def refusal(context: RequestContext, action: str, *rows: Tracked) -> str:
    """`{% refusal "sandbox" task as why %}`: why an action would be refused, or blank, for a page to say itself."""
    offers = _offers(context)
    return why_refused(offers.actor, action, *rows, lookups=offers.lookups)


@register.simple_tag(takes_context=True)
def silence_for(context: RequestContext, finding: Finding) -> Tracked:
    """The row whose right it takes to silence a finding: that of a cloud's finding may be a cluster's silence."""
    if not _offers(context).is_scoped:
        return finding
    try:
        return drafts.draft_silence(**drafts.names_for_finding(finding))
    except Refused:  # the form says why
        return finding


@register.simple_block_tag(takes_context=True)
def after_withheld(context: RequestContext, content: SafeString) -> str:
    """Its content, after a line for each right that was missed in it or above it."""
    withheld: list[tuple[str, str]] = getattr(vars(context.request).get("_offers"), "withheld", [])
    if not withheld:
        return content
    by_right: dict[str, dict[str, str]] = {}
    for what, lack in withheld:
        by_right.setdefault(re.split(rf"(?: too)?(?:, since |\.{_YOURS})", lack)[0], {}).setdefault(what, lack)
    lines = [_line(refusals) for refusals in by_right.values()][:_MOST_LINES]
    lines[-1] += next(("".join(lack.partition(_YOURS)[1:]) for _, lack in withheld if _YOURS in lack), "")
    paragraphs = format_html_join("", "<p>{}</p>", ([line] for line in lines))
    return format_html('<div id="withheld" class="withheld">{}</div>{}', paragraphs, content)


def _line(refusals: dict[str, str]) -> str:
    """One sentence for all that lacks the same right. A refusal calls an action that has no name "This"."""
    what = next((what for what in refusals if what != "This"), "This")
    lack = refusals[what].partition(_YOURS)[0]
    if what == "This":
        return f"Actions here need {lack}"
    return f"{what} needs {lack}{' So do other actions here.' if len(refusals) > 1 else ''}"


def _split(refusal: str) -> tuple[str, str]:
    """What is refused, and the right that it needs."""
    what, role, where = refusal.rpartition(" needs the operator role")
    return what, role.removeprefix(" needs ") + where


def _offers(context: RequestContext) -> _Offers:
    kept = vars(context.request)
    if "_offers" not in kept:
        kept["_offers"] = _Offers(actor_of(context.request))
    found: _Offers = kept["_offers"]
    return found
