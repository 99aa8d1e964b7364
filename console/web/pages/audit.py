"""The audit log, and one entry with its values before and after."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_safe

from console.api.registry import visible_to
from console.history.namesakes import REMOVAL, Namesakes
from console.kinds.history import AUDIT
from console.models.clusters import Cluster
from console.models.history import ACCESS_ACTIONS, AuditEntry
from console.models.users import User
from console.reports.action_sentences import actions_in
from console.web.access import user_of
from console.web.lists import Control, list_page
from console.web.switcher import switcher_of

SHOWN_FORMER_NAMES = 20


@require_safe
def audit_list(request: HttpRequest) -> HttpResponseBase:
    user, switcher = user_of(request), switcher_of(request)
    actions = actions_in({cluster.words for cluster in switcher.chosen or switcher.clusters})
    actions -= set(() if user.is_admin else ACCESS_ACTIONS)
    controls = [
        Control("actor", "Person", _people() if user.is_admin else None),
        Control("action", "Action", sorted(actions)),
        Control("after", "From", type="datetime-local"),
        Control("before", "To", type="datetime-local"),
    ]
    if user.is_admin:
        shown = [("", "everything"), ("false", "changes"), ("true", "sign-ins and log reads")]
        controls.insert(0, Control("access", "Show", shown))
    present = [cluster.name for cluster in switcher_of(request).clusters]
    former = AuditEntry.objects.filter(kind=Cluster.KIND).exclude(name__in=present).values_list("name", flat=True)
    context = {
        "former_names": former.distinct().order_by("name")[:SHOWN_FORMER_NAMES],
        "namesakes": SimpleLazyObject(Namesakes),
    }
    fixed = visible_to(AUDIT, user.role, user.username)
    return list_page(request, AUDIT.seen_by(user.role), "audit/list.html", controls, context, fixed=fixed)


def _people() -> list[str]:
    """Every user's name, and those of removed ones."""
    removed = AuditEntry.objects.filter(kind=User.KIND, action=REMOVAL).values_list("name", flat=True)
    return sorted({*User.objects.values_list("username", flat=True), *removed})


@require_safe
def audit_entry(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    entry = get_object_or_404(AUDIT.select(visible_to(AUDIT, user.role, user.username)), pk=pk)
    return render(request, "audit/entry.html", {"entry": entry, "namesakes": Namesakes()})


urlpatterns = [path("audit/", audit_list, name="audit"), path("audit/<int:pk>/", audit_entry, name="audit-entry")]
