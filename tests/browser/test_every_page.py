"""Every page that links lead to: accessible in light and dark, within a phone's width, and free of script errors."""

import os
import re
from pathlib import Path

import pytest
import requests
from axe_playwright_python.sync_playwright import Axe

from tests.browsing import DESKTOP, PHONE
from tests.crawling import NOT_PAGES, crawl, route_of

pytestmark = pytest.mark.real

# Pages that only a form leads to, or that look quite different from their route's first example.
STARTS = (
    "/",
    "/?map=load",
    "/login/",
    "/api/docs/",
    "/search/?q=data",
    "/search/?q=nothing-of-the-kind",
    "/nodes/?ready=maybe&q=none",
    "/tasks/",
    "/tasks/?sort=colour",
    "/nodes/",
    "/routes/-/lookup/?url=api.shop.example/cart",
    "/no-such-page/",
)
# Django admin's pages are Django's own work.
SKIPPED = re.compile(f"{NOT_PAGES.pattern}|^/admin/")
# Outside the long lists, a phone must never have to scroll sideways to a sentence or a button.
OFF_SCREEN = """[...document.querySelectorAll(".card:not([aria-label=Results]) :is(td.wrap, td .button, td button)")]
    .find((cell) => cell.checkVisibility() && cell.getBoundingClientRect().right > innerWidth)?.innerText"""


@pytest.fixture(scope="module", autouse=True)
def add_what_the_demo_lacks(demo):
    demo.must("volume", "create", "scratch", "--size", "10")
    headers = {"Authorization": f"Bearer {demo.must('token', 'create', 'admin').strip()}"}
    for path, body in {
        "v1/resource-types/": {"name": "rack.site.example.com"},
        "site.example.com/v1/racks/": {"name": "r1", "spec": {"units": 42}},
        "v1/channels/": {"name": "hook", "url": "json://127.0.0.1:9/", "enabled": False},
    }.items():
        requests.post(f"{demo.url}/api/{path}", json=body, headers=headers, timeout=60).raise_for_status()


@pytest.mark.parametrize(
    ("size", "scheme", "with_axe"),
    [
        pytest.param(DESKTOP, "light", False, id="layout"),
        # axe takes most of the time.
        pytest.param(DESKTOP, "light", True, id="desktop", marks=pytest.mark.long),
        pytest.param(PHONE, "dark", True, id="phone", marks=pytest.mark.long),
    ],
)
def test_every_page(home, demo, size, scheme, with_axe):
    nodes = {node["name"].partition(".")[0]: node["id"] for node in demo.list("nodes")}
    [stuck] = demo.list("volumes", "status=detaching")
    starts = (
        *STARTS,
        f"/nodes/{nodes['data-01']}/",
        f"/nodes/{nodes['data-02']}/",
        f"/maintenance/?action=evacuate&node={nodes['data-01']}&node={nodes['data-02']}",
        f"/volumes/{stuck['id']}/",
        f"/volumes/{demo.list('volumes', 'name=orders-db-data')[0]['id']}/",
    )
    axe, faults = Axe(), []
    # Set MOORAGE_TEST_SCREENSHOTS to a folder, to look at them all.
    folder = os.environ.get("MOORAGE_TEST_SCREENSHOTS")
    # A page that changed under axe would confuse it.
    home.route("**/live.js", lambda route: route.fulfill(body="", content_type="text/javascript"))

    def visit(url):
        status = home.goto(demo.url + url).status
        if status != 200 and url not in STARTS:
            faults.append(f"{url}: status {status}")
        home.set_viewport_size(size)
        home.emulate_media(color_scheme=scheme)
        violations = axe.run(home, options={"resultTypes": ["violations"]}).response["violations"] if with_axe else []
        for fault in violations:
            if fault["impact"] in ("serious", "critical"):
                faults.append(f"{url} ({scheme}): {fault['id']} at {fault['nodes'][0]['html'][:120]}")
        if folder:
            home.screenshot(path=Path(folder, f"{scheme}{re.sub(r'[^a-z0-9]+', '-', url)[:50]}.png"), full_page=True)
        for window in (DESKTOP, PHONE):
            home.set_viewport_size(window)
            if home.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.append(f"{url}: wider than {window['width']} pixels")
        if hidden := home.evaluate(OFF_SCREEN):
            faults.append(f"{url}: {hidden!r} needs sideways scrolling")
        home.set_viewport_size(DESKTOP)
        return home.content()

    routes = {route_of(url) for url in crawl(visit, starts, skip=SKIPPED)}
    assert not faults, "\n".join(faults)
    assert len(routes) > 50
