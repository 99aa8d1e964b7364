"""A move that the cloud fails half way, followed to the end by the pages' own advice."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.browsing import sign_in

pytestmark = pytest.mark.real


@pytest.fixture
def cloud(simulated_openstack, product, page):
    cloud = simulated_openstack
    cloud.old, cloud.new = cloud.add_server("db-old", "127.0.1.1"), cloud.add_server("db-new", "127.0.1.2")
    cloud.data = cloud.add_volume("orders", attached_to=cloud.old)
    product.env["MOORAGE_OPERATION_TIMEOUT"] = "3"
    product.up()
    (product.home / "clouds.yaml").write_text(cloud.clouds_yaml())
    product.must("cloud", "add", "shop", "--config", "clouds.yaml")
    product.must("sync")
    sign_in(page, product.url, product.password)
    return cloud


def says(page, *texts, never=()):
    for text in texts:
        expect(page.locator("main")).to_contain_text(text)
    for text in never:
        expect(page.locator("main")).not_to_contain_text(text)
    if folder := os.environ.get("MOORAGE_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/move-{re.sub(r'[^a-z]+', '-', texts[0].lower())[:50]}.png", full_page=True)


def send_to(page, action, server):
    page.get_by_role("radio", name=server).check()
    page.get_by_role("button", name=action, exact=True).click()


@pytest.mark.long
def test_every_page_tells_the_truth_until_the_volume_is_where_it_was_wanted(cloud, product, page):
    cloud.misbehave("attach", "stick", target=cloud.new)
    cloud.misbehave("attach", "fail", target=cloud.old)
    page.goto(f"{product.url}/volumes/")
    page.get_by_role("link", name="orders").click()
    volume_url = page.url
    says(page, "orders is attached to db-old.")
    page.get_by_role("link", name="Move", exact=True).click()
    send_to(page, "Move", "db-new")

    # The detach works, and the attach sticks.
    says(page, "Cinder still says attaching to db-new. The volume is being attached", "detach it through Nova")
    move_url = page.url
    page.goto(volume_url)
    says(page, "orders is being attached", "needs attention", "resolves it", never=["orders is attached to"])
    expect(page.get_by_role("link", name="Move", exact=True)).to_have_count(0)

    # The cloud's administrator does as the page says. Moorage lets go by itself, but cannot put the volume back.
    page.goto(move_url)
    cloud.disconnect(cloud.data, cloud.new)
    says(page, "could not be put back on db-old", "The volume was left attached nowhere.", never=["Safe next step"])
    page.goto(volume_url)
    says(page, "orders is attached nowhere.", never=["stuck", "holds this volume"])
    page.goto(f"{product.url}/volumes/")
    says(page, "available", never=["db-old", "db-new"])

    page.goto(product.url)
    says(page, "A failed move left a volume attached nowhere")
    expect(page.locator("#problems")).not_to_contain_text("needs attention")
    page.locator("#problems").get_by_role("link", name="Attach", exact=True).click()
    send_to(page, "Attach", "db-new")
    says(page, "Attached to db-new as /dev/sdb.", "succeeded")
    assert list(cloud.data.attachments) == [cloud.new.id]

    page.goto(move_url)
    says(page, "orders is attached to db-new.", "failed", never=["Attach it"])
    product.must("sync")
    assert [each for each in product.list("findings", "gone=false") if each["kind"].startswith("volume")] == []
