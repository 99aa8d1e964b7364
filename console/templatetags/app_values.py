"""How apps look on every page. Templates `{% load app_values %}`."""

from html import escape
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.kinds.apps import URGENCY
from console.links import list_url
from console.models.apps import App
from console.models.mesos import Framework
from console.models.nodes import Node
from console.models.routes import Route
from console.reports.chain import apps_on
from console.templatetags.values import link, state
from console.tones import tone_of
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.workloads.causes import Cause

register = template.Library()

_SHOWN_APPS = 10


def _is_in_doubt(app: App) -> bool:
    return app.cluster.tasks_in_doubt or (app.wanted is not None and app.cluster.marathon_stale)


def _word(app: App) -> str:
    """Never "ok" on old data. Load the app's cluster with it."""
    return "last seen ok" if app.condition == App.State.OK and _is_in_doubt(app) else app.condition


@register.simple_tag
def app_tone(app: App) -> str:
    return tone_of(_word(app))


@register.simple_tag
def app_state(app: App) -> SafeString:
    return state(_word(app))


@register.simple_tag
def app_count(app: App) -> SafeString:
    """Available out of wanted."""
    if app.state == App.State.JOB:
        return format_html("{}", f"{app.available:,}")
    if app.wanted is not None:
        return format_html('<b>{}</b> <span class="muted">of</span> {}', f"{app.available:,}", f"{app.wanted:,}")
    return format_html(
        '<b>{}</b> <span class="muted" title="No scheduler says how many it wants">of ?</span>', f"{app.available:,}"
    )


@register.simple_tag
def cause(reason: Cause, words: Vocabulary = USUAL_WORDS) -> SafeString:
    """A cause's sentences, with a link to where to look next: on its name if they have it, or else after them."""
    if reason.subject is None:
        return SafeString(escape(reason.text))
    before, name, after = reason.text.partition(f" {reason.subject} ")
    if name:
        return format_html("{} {} {}", before, link(reason.subject), after)
    label = words.say(f"See the {reason.subject._meta.verbose_name}")
    return format_html("{} {}.", reason.text, link(reason.subject, label))


@register.filter
def constraint(parts: list[str]) -> str:
    return ":".join(filter(None, parts))


@register.inclusion_tag("apps/card.html")
def apps_card(subject: Node | Framework) -> dict[str, Any]:
    """The apps on a node, or of a framework, those that need a person first."""
    if isinstance(subject, Node):
        present, query = [app for app in apps_on(subject) if not app.gone_at], {"node": subject.name}
        shown, total = present[:_SHOWN_APPS], len(present)
    else:
        apps, query = subject.apps.filter(gone_at=None), {"framework_id": subject.framework_id}
        shown = list(apps.select_related("cluster").order_by(URGENCY, "name")[:_SHOWN_APPS])
        total = apps.count() if len(shown) == _SHOWN_APPS else len(shown)
    return {"apps": shown, "total": total, "url": list_url(App.KIND, cluster=subject.cluster.name, **query)}


@register.simple_tag
def apps_of_route(route: Route) -> list[App]:
    """A route goes by its app's name, which several frameworks may have."""
    named = App.objects.filter(cluster=route.cluster_id, name=route.app).select_related("cluster", "framework")
    apps = list(named.order_by(URGENCY, "-pk")[:_SHOWN_APPS])
    return [app for app in apps if not app.gone_at] or apps[:1]
