"""Menus, search and links come from the kinds and from named routes."""

import ast
import re
from pathlib import Path

import pytest
from django.urls import resolve, reverse

from console import links
from console.kinds import all_kinds
from console.models.operations import Operation

ROOT = Path(__file__).parents[3]


@pytest.mark.slow
def test_a_kinds_menu_entry_leads_to_its_list_for_those_who_may_read_it(everything, viewer, admin):
    for kind in filter(lambda kind: kind.menu, all_kinds().values()):
        address = reverse(kind.menu.route or kind.name)
        assert admin.get(address).status_code == 200
        assert f'href="{address}"' in admin.get("/capacity/").text
        assert (f'href="{address}"' in viewer.get("/capacity/").text) == (kind.role == "viewer"), kind.name


@pytest.mark.slow
def test_search_finds_a_row_of_every_kind_that_says_how(everything, viewer):
    Operation.objects.update(request_id="req-1")
    searched = [kind for kind in all_kinds().values() if kind.search]
    assert len(searched) > 5
    for kind in searched:
        row = kind.select({}).earliest("pk")
        [name] = kind.select({}).filter(pk=row.pk).values_list(kind.search.names[0], flat=True)
        found = viewer.get("/search/", {"q": name})
        assert row.get_absolute_url() in (found.headers.get("Location") or found.text), kind.name


@pytest.mark.slow
def test_every_rows_own_address_opens(everything, admin):
    for name, row in everything.rows.items():
        if hasattr(row, "get_absolute_url") and (address := row.get_absolute_url()):
            assert admin.get(address, follow=True).status_code == 200, name


@pytest.mark.slow
def test_every_address_built_below_the_pages_is_a_route():
    """Findings and models cannot use named routes, so each call of `console.links` is tried here."""
    tried = 0
    for path in (ROOT / "console").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            name = ast.unparse(call.func).removeprefix("links.") if isinstance(call, ast.Call) else ""
            if name in ("list_url", "row_url") and isinstance(call.args[0], ast.Constant):
                arguments = [each.value if isinstance(each, ast.Constant) else 1 for each in call.args]
                assert resolve(getattr(links, name)(*arguments)).url_name, f"{path.name}: {ast.unparse(call)}"
                tried += 1
    assert tried > 10


def test_no_template_spells_out_an_address():
    spelled = [
        f"{path.name}: {found}"
        for path in (ROOT / "templates").rglob("*.html")
        for found in re.findall(r'\b(?:href|action|formaction|src)="/[^"]*"', path.read_text())
    ]
    assert spelled == []
