"""An admin sets up a channel in the demo, which has no public URL, and follows the link in its first message."""

import pytest
from playwright.sync_api import expect

from tests.waiting import until

pytestmark = pytest.mark.real


def test_a_new_channel_hears_what_is_open_with_links_that_work(demo, home, webhook):
    home.goto(f"{demo.url}/notifications/-/add/")
    home.get_by_label("Name", exact=True).fill("on-call")
    home.get_by_label("URL").fill(webhook.url)
    home.get_by_role("group", name="Only these clusters").get_by_label("shop", exact=True).check()
    home.get_by_text("Limit it to some kinds").click()
    for title in ("Node not ready", "App is down"):
        home.get_by_label(title, exact=True).check()
    home.get_by_role("button", name="Save").click()
    expect(home.locator(".facts")).to_contain_text("App is down, Node not ready")
    page = home.url
    until(lambda: webhook.messages, 120, "the first message")
    problem = webhook.messages[0]["problems"][0]
    assert problem["url"] in webhook.messages[0]["message"]
    home.goto(problem["url"])
    expect(home.get_by_role("heading", level=1)).to_contain_text(problem["labels"]["subject"])
    home.goto(f"{page}remove/")
    home.get_by_role("button", name="Remove").click()
    assert home.faults == []
