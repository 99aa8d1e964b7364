"""The cluster switcher among 50 clusters: by keyboard, in two tabs, on a phone, and while the page updates itself."""

import os
import re
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.refresh.runner import sync_now
from console.sources.clusters.setup import edit_cluster
from console.sources.removal import remove_source
from tests.browsing import PHONE, sign_in

pytestmark = [pytest.mark.real, pytest.mark.django_db(transaction=True)]


def look_at(page, name):
    # Its preload copies the stylesheet inline, which the page's policy forbids.
    faults = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    assert [fault["id"] for fault in faults if fault["impact"] in ("serious", "critical")] == []
    assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")
    if folder := os.environ.get("MOORAGE_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"switcher-{name}.png"))


def test_the_switcher(page, live_server, three_clusters, django_user_model):
    url, west = live_server.url, three_clusters["west"]
    names = ["north-west", "w" * 63, *(f"edge-{number:02}" for number in range(45))]
    Cluster.objects.bulk_create(Cluster(name=name, paused=name == "edge-02") for name in names)
    django_user_model.objects.create_user("admin", password="only-for-this-test", role="admin")
    sign_in(page, url, "only-for-this-test")
    page.goto(f"{url}/nodes/?sort=name")
    rows, summary = page.locator("[aria-label=Results] tbody tr"), page.locator("#switcher summary")
    expect(rows).to_have_count(9)

    page.keyboard.press("c")
    look_at(page, "open")
    page.keyboard.type("wset")
    expect(page.get_by_text("No cluster has such a name.")).to_be_visible()
    page.get_by_label("Find a cluster").fill("West")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("link", name="north-west").first).to_be_focused()
    page.keyboard.press("Escape")
    expect(summary).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Find a cluster")).to_be_focused()
    page.keyboard.press("Enter")
    page.wait_for_url(f"{url}/nodes/?sort=name&cluster=west")
    expect(rows).to_have_count(3)

    other = page.context.new_page()
    other.goto(f"{url}/nodes/?cluster=east")
    expect(other).to_have_title("Nodes · east · Moorage")
    other.close()
    page.get_by_label("Filter", exact=True).fill("data")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{url}/nodes/?cluster=west&q=data&sort=name")

    west.kill()
    for source in (west.cluster, west.cloud):
        assert sync_now(source).error == ""
    expect(rows).to_contain_text(["not ready"])
    rows.get_by_role("link", name="data-01").first.click()
    expect(page.locator("#whose")).to_have_text("cluster west")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Volumes").click()
    page.wait_for_url(f"{url}/volumes/?cluster=west")
    summary.click()
    expect(page.locator("#switcher a").filter(has_text="problem")).to_have_text([re.compile(r"^west\d problems?$")])
    look_at(page, "problems")
    page.mouse.click(900, 800)
    expect(page.get_by_label("Find a cluster")).to_be_hidden()

    edit_cluster(Cluster.objects.get(name="west"), {"name": "sunset"}, SYSTEM)
    expect(page.get_by_text("The cluster west is now called sunset.")).to_be_visible()
    expect(summary).to_have_text("Cluster sunset")
    assert page.url == f"{url}/volumes/?cluster=sunset"
    remove_source(Cluster.objects.get(name="sunset"), "sunset", SYSTEM)
    expect(page.get_by_role("alert").filter(has_text="The cluster sunset was removed")).to_be_visible()
    look_at(page, "removed")

    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    summary.click()
    look_at(page, "phone-open")
    page.get_by_role("link", name="w" * 63).first.click()
    expect(page.get_by_text("No volumes in www")).to_be_visible()
    look_at(page, "phone")
