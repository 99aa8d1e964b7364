from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from console.errors import Refused
from console.history.namesakes import Namesakes
from console.history.subjects import find_subject, tracked_models
from console.kinds import kinds_hidden_from
from console.models.history import Note
from console.models.users import User
from console.reports import timeline
from console.reports.timeline import Entry, Selection
from console.reports.timeline_lines import Page, page_of_lines
from console.reports.timeline_query import CURSORS, ONLY, PARSERS, SPANS, read_selection
from console.web.access import user_of
from console.web.lists import EXPORTS, PAGE_SIZE, Control, download, filter_bar, refuse_unknown_filters
from console.web.switcher import switcher_of

EXPORTED = ("at", "type", "person", "via", "kind", "object_id", "name", "what", "detail")
_SUBJECTS = {"": "Everything", "people": "What people did", "problems": "Problems", "hosts": "Hosts"}


@require_safe
def timeline_page(request: HttpRequest) -> HttpResponseBase:
    page, problem, switcher = Page([], {}), "", switcher_of(request)
    try:
        selection = _selection(request)
        if (form := request.GET.get("export", "")) in EXPORTS:
            everything = timeline.stream(replace(selection, below_event=None, below_action=None))
            return download("timeline", form, EXPORTED, map(_record, everything))
        page = page_of_lines(selection, PAGE_SIZE, name_sources=switcher.has_namesakes, clusters=switcher.clusters)
    except Refused as refusal:
        problem = str(refusal)
    kinds = tracked_models().keys() - {Note.KIND} - kinds_hidden_from(user_of(request).role)
    controls = [
        Control("after", "From", type="datetime-local"),
        Control("before", "To", type="datetime-local"),
        Control("only", "Show", [(value, switcher.words.say(label)) for value, label in ONLY]),
        Control("kind", "Kind", sorted(((kind, switcher.words.say(kind)) for kind in kinds), key=lambda pair: pair[1])),
        Control("person", "Person", _people() if user_of(request).is_admin else None),
    ]
    context = {
        "entries": page.lines,
        "problem": problem,
        "subjects": [
            (value, label, _preset(request, "only", value, "kind", "app")) for value, label in _SUBJECTS.items()
        ],
        "spans": [
            (value, label, _preset(request, "last", value, "after", "before"))
            for value, label in [("", "Any time"), *((name, f"Last {label}") for name, (label, _) in SPANS.items())]
        ],
        "older": _older(request, page.older) if page.older else "",
        "share": "" if problem else _link_to_share(request, selection),
        **filter_bar({k: v for k, v in request.GET.lists() if k in PARSERS and k not in CURSORS}, controls, True),
    }
    return render(request, "timeline/page.html", context, status=400 if problem else 200)


def _people() -> list[str]:
    """Every user's name, which is for admins alone."""
    return sorted([*User.objects.values_list("username", flat=True), *Namesakes().labels()])


def _selection(request: HttpRequest) -> Selection:
    refuse_unknown_filters(request, PARSERS)
    return read_selection(request.GET, user_of(request).role, switcher_of(request).asked)


def _preset(request: HttpRequest, name: str, value: str, *replaced: str) -> str:
    params = request.GET.copy()
    for each in (name, *replaced, *CURSORS):
        params.pop(each, None)
    if value:
        params[name] = value
    return f"{request.path}?{params.urlencode(safe=':')}".removesuffix("?")


def _older(request: HttpRequest, cursors: dict[str, int]) -> str:
    params = request.GET.copy()
    for name, value in cursors.items():
        params[name] = str(value)
    return f"?{params.urlencode()}"


def _link_to_share(request: HttpRequest, selection: Selection) -> str:
    """This timeline's URL with absolute times and an end, so that a colleague sees the same, later and elsewhere."""
    params, now = request.GET.copy(), timezone.now().replace(microsecond=0) + timedelta(seconds=1)
    params.pop("last", None)
    for name, moment in (("after", selection.after), ("before", selection.before or now)):
        if moment:
            params[name] = moment.isoformat().replace("+00:00", "Z")
    return request.build_absolute_uri(f"{request.path}?{params.urlencode(safe=':')}")


def _record(entry: Entry) -> dict[str, Any]:
    what = "; ".join(map(str, entry.changes))
    computed = {"at": entry.at.isoformat(), "type": "action" if entry.is_action else "change", "what": what}
    return {name: computed.get(name, getattr(entry, name, None)) for name in EXPORTED}


@require_safe
def go_to_subject(request: HttpRequest, kind: str, pk: int) -> HttpResponse:
    if kind in kinds_hidden_from(user_of(request).role):
        raise PermissionDenied(f"Your role cannot read {kind}.")
    return redirect(find_subject(kind, pk))


urlpatterns = [
    path("events/", timeline_page, name="timeline"),
    path("go/<str:kind>/<int:pk>/", go_to_subject, name="go"),
]
