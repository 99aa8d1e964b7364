"""Nothing is cut off on a small laptop, and a long list can be read, filtered and acted on with a phone."""

import pytest
from playwright.sync_api import expect

from tests.browsing import LAPTOP, PHONE

pytestmark = pytest.mark.long

LISTS = ("tasks", "apps", "routes", "nodes", "agents", "servers", "volumes", "findings")
# The menu, a table or the page itself, where some of it can be reached only by scrolling that nobody expects.
CUT_OFF = """[document.documentElement, ...document.querySelectorAll(".scroll, .sidebar")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1
        || (box.matches(".sidebar") && box.scrollHeight > box.clientHeight))
    .map((box) => `${box.ariaLabel ?? box.innerText.slice(0, 40)} +${box.scrollWidth - box.clientWidth}`)"""


@pytest.fixture
def still(home):
    home.route("**/live.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
    return home


def test_the_menu_the_long_lists_and_the_pages_of_an_outage_fit_a_laptop(still, demo):
    still.set_viewport_size(LAPTOP)
    named = ("kube-01", "data-01", "loyalty/coupon-mailer", "orders-db")
    cut = {}
    for url in ("/", *(f"/search/?go=1&q={text}" for text in named), *(f"/{name}/" for name in reversed(LISTS))):
        still.goto(demo.url + url)
        cut[url] = still.evaluate(CUT_OFF)
    assert {url: boxes for url, boxes in cut.items() if boxes} == {}

    still.set_viewport_size({"width": 800, "height": 600})
    assert [box.split()[0] for box in still.evaluate(CUT_OFF)] == ["Main", "Results"]


def test_a_pods_statuses_fit_in_1200_pixels(still, demo):
    still.set_viewport_size({"width": 1200, "height": 800})
    for pod in demo.list("tasks", "app=loyalty/coupon-mailer") + demo.list("tasks", "app=loyalty/points-db"):
        still.goto(f"{demo.url}/tasks/{pod['id']}/")
        expect(still.locator("#statuses tr").first).to_be_visible()
        assert still.evaluate(CUT_OFF) == []


def test_a_long_list_shows_whole_rows_on_a_phones_first_screen(still, demo):
    still.set_viewport_size(PHONE)
    for name in LISTS:
        still.goto(f"{demo.url}/{name}/")
        assert still.evaluate(CUT_OFF) == [], name
        expect(still.locator("[aria-label=Results] tbody tr").first).to_be_in_viewport(ratio=1)


def test_a_phone_can_filter_sort_and_act_on_rows_that_keep_their_labels(home, demo):
    home.set_viewport_size(PHONE)
    home.goto(f"{demo.url}/nodes/")
    expect(home.get_by_label("Name regex")).to_be_hidden()
    home.get_by_role("button", name="More filters").click()
    home.get_by_label("Name regex").fill("worker-1.*")
    home.get_by_role("button", name="Apply").click()
    home.wait_for_url("**pattern=**")
    home.get_by_role("link", name="Address").click()
    home.wait_for_url("**sort=address**")

    drain = home.get_by_role("button", name="Drain selected")
    expect(drain).to_be_hidden()
    home.get_by_role("checkbox", name="Select worker-1").last.check()
    expect(drain).to_be_in_viewport(ratio=1)
    # A live page is redrawn from what the server sends, which has no labels.
    home.evaluate("main.dataset.version = 'outdated'")
    expect(home.locator("main")).not_to_have_attribute("data-version", "outdated")
    expect(home.locator("td[data-label=Zone]").last).to_contain_text("zone-")
    drain.click()
    expect(home.get_by_role("heading", level=1)).to_contain_text("Drain")
