"""Which services are down and why, with no click on the overview, and scaling one, with two on its page."""

import re

import pytest
from playwright.sync_api import expect

from tests.on_call import card, shows, within

pytestmark = pytest.mark.real


def test_which_services_are_down_and_why(home):
    with within(home, clicks=0):
        row = home.locator("#causes > li").filter(has_text=re.compile("Down:.*orders-db"))
        shows(row, "Node not ready", "data-01", "orders-db-data")
        expect(row).to_be_in_viewport()
    row.get_by_role("link", name="orders-db", exact=True).click()
    shows(home.locator("#verdict"), "No instance is available", "data-01", "orders-db-data")
    shows(card(home, "Available against wanted"), "fewer than it wanted")


def test_scale_an_app(home, demo):
    [app] = demo.list("apps", "name=lock-service")
    home.goto(f"{demo.url}/apps/{app['id']}/")
    with within(home, clicks=2):
        home.get_by_role("link", name="Scale").click()
        home.get_by_role("spinbutton").fill("4")
        shows(home.locator("#preview"), "Marathon starts 1 more, to make 4.")
        home.get_by_label("Reason").fill("Two members share a node.")
        home.get_by_role("button", name="Scale").click()
        shows(home.locator(".headline"), "succeeded")
    home.locator("main").get_by_role("link", name="lock-service", exact=True).first.click()
    shows(home.locator("#verdict"), "4 of 4 instances are available")
    shows(card(home, "History"), "now wants 4 instances instead of 3")
    # The open page follows, and the other tests get the demo back as it was.
    demo.must("app", "scale", "lock-service", "3", "--yes")
    shows(home.locator("#verdict"), "3 of 3 instances are available")
