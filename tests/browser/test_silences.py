"""Silencing a dead host from its finding, and holding a node, in a real browser."""

import os

import pytest
from playwright.sync_api import expect

from console.models.findings import Finding
from console.models.nodes import Node

pytestmark = pytest.mark.real


def keep_picture(page, name):
    if folder := os.environ.get("MOORAGE_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/silences-{name}.png", full_page=True)


def test_the_form_shows_what_it_would_cover_as_it_is_filled_in(page, live_server, outage, operator, settings):
    settings.APP_GRACE *= 0
    outage.mesos.deactivate(outage.agents["c"])
    outage.kill()
    name = settings.SESSION_COOKIE_NAME
    page.context.add_cookies([{"name": name, "value": operator.cookies[name].value, "url": live_server.url}])
    page.goto(live_server.url + Finding.objects.get(kind="node_not_ready").get_absolute_url())
    page.get_by_role("link", name="Silence", exact=True).click()
    covered = page.locator("#covered")
    expect(covered).to_contain_text("It would cover 5 findings now")
    keep_picture(page, "add")

    page.get_by_label("Kind").select_option("app_down")
    expect(covered).to_contain_text("It would cover 1 finding now")
    page.get_by_label("Node", exact=True).fill("nowhere")
    expect(covered).to_contain_text("no node 'nowhere'")
    page.get_by_label("Node", exact=True).fill("a")
    page.get_by_label("Kind").select_option("")
    page.get_by_label("Reason").fill("The mainboard is being replaced.")
    page.get_by_role("button", name="Silence", exact=True).dblclick()
    expect(covered).to_contain_text("Covers 5 findings now")
    keep_picture(page, "detail")
    for row in (outage.node, outage.app("db")):
        page.goto(live_server.url + row.get_absolute_url())
        keep_picture(page, row.KIND)

    page.goto(live_server.url + Node.objects.get(name="c").get_absolute_url())
    page.get_by_role("link", name="Hold", exact=True).click()
    page.get_by_label("Reason").fill("Its disk is suspect.")
    keep_picture(page, "hold")
    page.get_by_role("button", name="Hold", exact=True).click()
    expect(page.get_by_role("link", name="Held out of service")).to_be_visible()
    keep_picture(page, "held")
    page.goto(f"{live_server.url}/silences/")
    expect(page.locator("tbody tr")).to_have_count(2)
    keep_picture(page, "list")
