"""How single values look on every page. These tags are built in: templates need not load them."""

import html
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from console.tones import tone_of, word_of, work_word
from console.vocabulary import Vocabulary
from console.words import amount, size_of, some_of, tally

register = template.Library()
register.filter(tally)
register.filter(word_of)
register.filter(work_word)
register.filter("tone", tone_of)

NOTHING = mark_safe('<span class="muted">–</span>')
# static/moorage/times.js keeps these words fresh, and must agree.
UNITS = ((2 * 86_400, 86_400, "d"), (2 * 3_600, 3_600, "h"), (60, 60, "min"), (0, 1, "s"))


@register.simple_tag
def state(value: object, tone: str = "") -> SafeString:
    """A badge. Its tone comes from `console.tones`: the console's own pages never give one."""
    if value in (None, ""):
        return NOTHING
    look, text = html.escape(tone or tone_of(value)), html.escape(word_of(value))
    return mark_safe(f'<span class="state {look}">{text}</span>')


@register.filter
def said_in(wording: str, words: Vocabulary) -> str:
    """Fixed wording of ours in a scheduler's words. See `Vocabulary.say`."""
    return words.say(wording)


@register.filter
def noun(count: int, words: Vocabulary) -> str:
    """The word for so many tasks."""
    return words.task if count == 1 else words.tasks


@register.filter
def state_in(stored: str, words: Vocabulary) -> str:
    return words.state(stored)


@register.filter
def duration(seconds: float) -> str:
    unit, name = next((unit, name) for least, unit, name in UNITS if abs(seconds) >= least)
    return f"{int(abs(seconds) // unit)} {name}"


@register.simple_tag
def when(moment: datetime | None, full: bool = False) -> SafeString:
    """Show a time as relative, with the absolute time in the user's zone as a tooltip.

    With `full`, the absolute time is also written out.
    """
    if not moment:
        return NOTHING
    seconds = (timezone.now() - moment).total_seconds()
    relative = f"in {duration(seconds)}" if seconds < -1 else f"{duration(seconds)} ago"
    absolute = f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
    # Put together here, like a link. Only the zone's name is not of our making.
    title = html.escape(absolute)
    element = mark_safe(f'<time datetime="{moment.isoformat()}" title="{title}" data-relative>{relative}</time>')
    return format_html('{} <span class="muted nowrap">{}</span>', element, absolute) if full else element


@register.simple_tag
def link(row: Any, text: object = "") -> SafeString:
    if not row:
        return NOTHING
    gone = ' <span class="tag">gone</span>' if getattr(row, "gone_at", None) else ""
    # Put together here, since a page has hundreds and `format_html` takes several times as long.
    url, name = html.escape(row.get_absolute_url()), html.escape(str(text or row))
    # A table cuts a long name short.
    title = f' title="{name}"' if len(name) > 40 else ""
    return SafeString(f'<a href="{url}"{title}>{name}</a>{gone}')


@register.simple_tag
def copyable(text: object) -> SafeString:
    if text in (None, ""):
        return NOTHING
    button = '<button type="button" class="copy" data-copy="{0}" aria-label="Copy {0}" title="Copy"></button>'
    return format_html('<span class="copyable"><code>{0}</code>' + button + "</span>", text)


@register.simple_tag
def meter(used: float | None, total: float | None) -> SafeString:
    """A small bar with its percentage."""
    if not total:
        return NOTHING
    share = round(100 * (used or 0) / total)
    return format_html(
        '<span class="meter {}"><svg aria-hidden="true"><rect width="{}%" height="100%"/></svg>{}%</span>',
        tone_of("nearly full") if share >= 90 else "",
        min(max(share, 0), 100),
        share,
    )


@register.filter
def listed(names: Iterable[str]) -> str:
    return some_of(sorted(names))


@register.filter
def dash(value: object) -> object:
    return NOTHING if value in (None, "") else value


@register.filter
def number(value: float | None) -> str:
    """Format a number with thousands separators and at most two decimals, as in 1,234 or 0.25."""
    return amount(value) if isinstance(value, int | float) else NOTHING


@register.filter
def megabytes(value: float | None) -> str:
    return size_of(value) if isinstance(value, int | float) else NOTHING


@register.filter
def pairs(mapping: dict[str, str]) -> list[tuple[str, str]]:
    """For keys from outside: in a template, `.items` would give the value of a key of that name."""
    return list(mapping.items())
