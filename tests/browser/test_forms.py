"""Forms, used badly: two tabs, Back, a double click and a reload."""

import os
import re
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from providers.simulator.mesos import MesosSimulator
from tests.browsing import sign_in
from tests.product import Product
from tests.waiting import until

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """An installation of its own, since these tests move every route."""
    with MesosSimulator() as mesos:
        agent = mesos.add_agent()
        for app in ("shop", "blog"):
            mesos.launch(app, agent)
        product = Product(tmp_path_factory.mktemp("forms") / "home", migrated=True)
        product.must("cluster", "add", "east", mesos.url, "--domain", "example.test")
        try:
            product.up()
            until(lambda: product.list("routes"), 60, "the first sync", interval=1)
            yield product
        finally:
            product.down()
    assert "Traceback" not in product.log


@pytest.fixture
def tab(console, page):
    sign_in(page, console.url, console.password)
    return page


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def photograph(page, name):
    if folder := os.environ.get("MOORAGE_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"form-{name}.png"), full_page=True)


@pytest.mark.parametrize(
    ("path", "domain", "interval"),
    [("/clusters/east/edit/", "one.test", 11), ("/admin/console/cluster/1/change/", "two.test", 12)],
)
def test_one_form_edited_in_two_tabs(console, tab, path, domain, interval):
    other = tab.context.new_page()
    for each in (tab, other):
        each.goto(console.url + path)
    old = tab.locator("#id_domain").input_value()

    tab.locator("#id_domain").fill(domain)
    press(tab, "Save")
    expect(tab.locator("#effects")).to_contain_text(f"shop: Host:shop.{old} → Host:shop.{domain}")
    photograph(tab, f"effects-{interval}")
    assert console.list("clusters")[0]["domain"] == old
    press(tab, "Save with these effects")

    if "admin" not in path:
        other.get_by_text("Polling").click()
    other.get_by_label("Interval").fill(str(interval))
    press(other, "Save")
    expect(other.locator("#conflict tbody tr")).to_have_text(re.compile(rf"Domain\s*{domain}\s*{old}\s*The stored one"))
    expect(other.get_by_label("Interval")).to_have_value(str(interval))
    expect(other.locator("#id_domain")).to_have_value(domain)
    photograph(other, f"conflict-{interval}")
    press(other, "Save")

    stored = console.list("clusters")[0]
    assert (stored["domain"], stored["interval"]) == (domain, interval)


def test_back_and_save_undoes_nothing(console, tab):
    tab.goto(f"{console.url}/resource-types/-/add/")
    tab.get_by_label("Name", exact=True).fill("rack.ops.example.com")
    press(tab, "Save")
    tab.goto(f"{tab.url}add/")
    tab.get_by_label("Name", exact=True).fill("r1")
    press(tab, "Save")
    edit, other = f"{tab.url}edit/", tab.context.new_page()
    for page, spec in ((tab, '{"row": 1}'), (other, '{"row": 2}')):
        page.goto(edit)
        page.get_by_label("Spec").fill(spec)
        press(page, "Save")

    tab.go_back()
    press(tab, "Save")

    assert console.list("resources")[0]["spec"] == {"row": 2}


def test_a_double_click_and_a_reload_make_one_token_and_its_page_stays_live(console, tab):
    tab.goto(f"{console.url}/clusters/east/routing/")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Make a token").dblclick()
    token = re.search(r"moor_\w{48}", tab.content())[0]
    tab.reload()
    assert token in tab.content()
    assert len(console.list("tokens")) == 1

    expect(tab.locator("#routing-state")).to_contain_text("never")
    headers = {"Authorization": f"Bearer {token}", "User-Agent": "Go-http-client/1.1"}
    requests.get(f"{console.url}/api/v1/clusters/east/traefik/", headers=headers, timeout=30).raise_for_status()
    expect(tab.locator("#routing-state")).to_contain_text("under a minute ago")
    assert token in tab.content()
    photograph(tab, "snippets")

    tab.goto(f"{console.url}/clusters/east/routing/")
    press(tab, f"Revoke {token[:11]}")
    expect(tab.locator("#effects")).to_contain_text("follows no task any more")
    photograph(tab, "revoke")
    press(tab, "Revoke")
    assert console.list("tokens")[0]["state"] == "revoked"
