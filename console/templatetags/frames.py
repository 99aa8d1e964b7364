"""The parts of the page frames. These tags are built in: templates need not load them."""

from typing import Any

from django import template
from django.conf import settings
from django.template import RequestContext
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.config import logs
from console.history.namesakes import Namesakes
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.models.grants import all_grants, grants_of
from console.models.history import Note
from console.models.sources import Source
from console.models.users import Role, User, role_allows
from console.needs import Lookups
from console.reports import timeline
from console.reports.chain import chain_of
from console.reports.timeline_lines import page_of_lines
from console.rights import may, user_actor
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.web import navigation
from console.web.access import may_open
from console.web.pulse import pulse_parts
from console.web.switcher import Switcher, switcher_of
from console.words import counted

register = template.Library()

SHOWN_RUNS = 8
SHOWN_ENTRIES = 12
SHOWN_NOTES = 20
_SHOWN_GRANTS = 20


register.simple_tag(logs.request_id)


@register.simple_tag(takes_context=True)
def switcher(context: RequestContext) -> Switcher:
    return switcher_of(context.request)


@register.simple_tag(takes_context=True)
def pulse(context: RequestContext) -> dict[str, SafeString]:
    return pulse_parts(switcher_of(context.request).shown_sources)


@register.simple_tag
def is_demo() -> bool:
    return settings.DEMO


@register.inclusion_tag("parts/menu.html", takes_context=True)
def menu(context: RequestContext) -> dict[str, Any]:
    sections = navigation.menu_for(getattr(context.request.user, "role", Role.VIEWER))
    words = switcher_of(context.request).chosen_words
    return {"sections": sections, "current": navigation.current_entry(context.request.path), "words": words}


@register.simple_tag(takes_context=True)
def url_with(context: RequestContext, name: str, value: object = None) -> str:
    """This list's first page, with one parameter set or, without a value, removed."""
    params = context.request.GET.copy()
    params.pop("page", None)
    params.pop(name, None)
    if value is not None:
        params[name] = str(value)
    return f"?{params.urlencode()}"


@register.simple_tag(takes_context=True)
def sort(context: RequestContext, key: str, label: str, css: str = "") -> SafeString:
    """A column heading that sorts by one of the kind's fields."""
    current = context.request.GET.get("sort", "")
    order = {key: "ascending", f"-{key}": "descending"}.get(current, "none")
    href = url_with(context, "sort", f"-{key}" if current == key else key)
    return format_html('<th scope="col" class="{}" aria-sort="{}"><a href="{}">{}</a></th>', css, order, href, label)


@register.inclusion_tag("parts/sync_card.html")
def sync_card(source: Source) -> dict[str, Any]:
    words = source.words if isinstance(source, Cluster) else USUAL_WORDS
    return {"source": source, "words": words, "runs": list(source.runs()[:SHOWN_RUNS])}


@register.inclusion_tag("parts/history_card.html")
def history_card(subject: object, switcher: Switcher | None = None) -> dict[str, Any]:
    if not isinstance(subject, Tracked):
        return {}
    selection = timeline.Selection(kind=subject.KIND, object_id=subject.pk)
    page = page_of_lines(selection, SHOWN_ENTRIES, own=True, clusters=switcher.clusters if switcher else None)
    return {"subject": subject, "entries": page.lines, "words": switcher.words if switcher else USUAL_WORDS}


@register.inclusion_tag("parts/notes_card.html", takes_context=True)
def notes_card(context: RequestContext, subject: object) -> dict[str, Any]:
    if not isinstance(subject, Tracked):
        return {}
    notes = list(Note.objects.filter(kind=subject.KIND, object_id=subject.pk).order_by("-pk")[:SHOWN_NOTES])
    if notes:
        namesakes = Namesakes()
        for note in notes:
            note.author = namesakes.label(note.author, note.at)
    return {"subject": subject, "notes": notes, "user": context.request.user}


@register.inclusion_tag("grants/operators.html", takes_context=True)
def operators_card(context: RequestContext, source: Source) -> dict[str, Any]:
    noun, request = str(source._meta.model_name), context.request
    grants = list(all_grants().filter(**{noun: source}))
    users = sum(bool(grant.user and grant.user.is_active) for grant in grants)
    counts = {"user": users, "group": sum(bool(grant.group) for grant in grants)}
    granted = " and ".join(counted(count, word) for word, count in counts.items() if count)
    shown = {"grants": grants[:_SHOWN_GRANTS], "total": len(grants), "granted": granted}
    return {"source": source, "noun": noun, "request": request, "user": request.user, **shown}


@register.inclusion_tag("grants/held.html", takes_context=True)
def grants_card(context: RequestContext, person: User) -> dict[str, Any]:
    groups = sorted(person.memberships.values_list("group", flat=True)) if person.oidc_identity else []
    shown = {"person": person, "grants": list(grants_of(person)), "groups": groups}
    return {"request": context.request, "user": context.request.user, **shown}


@register.inclusion_tag("parts/chain.html")
def chain(subject: object, words: Vocabulary = USUAL_WORDS) -> dict[str, Any]:
    return {"stages": chain_of(subject, words), "words": words}


@register.filter
def may_operate(user: User, row: object = None) -> bool:
    """Whether to offer an operator's action: on one row or, as on a list, on any."""
    actor = user_actor(user, "page")
    return may(actor, Role.OPERATOR, row) if isinstance(row, Tracked) else role_allows(actor.role, Role.OPERATOR)


@register.filter
def may_act_at(user: User, url: str) -> bool:
    """Whether the user operates somewhere, and the page at this address would let them in. See also `offer_at`."""
    return may_operate(user) and may_open(user_actor(user, "page"), url, Lookups())
