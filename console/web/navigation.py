"""The menu, and the way back from a form."""

from dataclasses import replace
from functools import cache

from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from console.kinds import all_kinds
from console.kinds.base import MenuEntry
from console.models.users import Role, role_allows

SECTION_ORDER = ("", "Workload", "Machines", "Set-up", "Admin")
# Pages that list no kind, with who may see each. A kind brings its own entry.
OTHER_ENTRIES = (
    (MenuEntry("", "Overview", 10, "overview"), Role.VIEWER),
    (MenuEntry("", "Report", 50, "report"), Role.VIEWER),
    (MenuEntry("Machines", "Capacity", 60, "capacity"), Role.VIEWER),
    (MenuEntry("Set-up", "Status", 40, "status"), Role.VIEWER),
    (MenuEntry("Set-up", "API", 50, "api-docs"), Role.VIEWER),
    (MenuEntry("Admin", "Django admin", 30, "admin:index"), Role.ADMIN),
)
# Pages that belong to a menu entry with another path.
ENTRY_OF = {
    "": "/",
    "api": "/api/docs/",
    "resources": "/resource-types/",
    "maintenance": "/nodes/",
    "housekeeping": "/findings/",
    "local-volumes": "/volumes/",
}


@cache
def menu_for(role: str) -> dict[str, dict[str, str]]:
    """Each section's labels, by address."""
    entries = [
        (replace(kind.menu, route=kind.menu.route or kind.name), Role(kind.role))
        for kind in all_kinds().values()
        if kind.menu
    ]
    shown = [entry for entry, needed in (*entries, *OTHER_ENTRIES) if role_allows(role, needed)]
    sections: dict[str, dict[str, str]] = {}
    for entry in sorted(shown, key=lambda entry: (SECTION_ORDER.index(entry.section), entry.rank)):
        sections.setdefault(entry.section, {})[reverse(entry.route)] = entry.label
    return sections


def current_entry(path: str) -> str:
    first = path.split("/")[1]
    return ENTRY_OF.get(first, f"/{first}/")


def list_above(path: str) -> str:
    """The menu's page for a path, or else the overview."""
    entry = current_entry(path)
    return entry if any(entry in links for links in menu_for(Role.VIEWER).values()) else "/"


def go_back(request: HttpRequest, fallback: str = "/") -> HttpResponseRedirect:
    """Return to the page that held the form."""
    referrer = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(referrer, {request.get_host()})
    return HttpResponseRedirect(referrer if ours else fallback)
