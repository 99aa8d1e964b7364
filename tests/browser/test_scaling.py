"""Scaling and killing in Chromium, with real workers and the event stream."""

import pytest
from playwright.sync_api import expect

from tests.browsing import sign_in
from tests.product import Product
from tests.waiting import until

pytestmark = pytest.mark.real


@pytest.mark.long
def test_the_preview_follows_what_is_typed_so_that_one_click_confirms(mesos, marathon, page, tmp_path):
    mesos.add_agent()
    web = marathon.add_app("/shop/web", instances=2)
    marathon.settle()
    marathon.settles_after_writes = True
    product = Product(tmp_path / "home", migrated=True)
    product.must("cluster", "add", "east", mesos.url, "--domain", "example.test", "--marathon", marathon.url)
    try:
        product.up()
        [app] = until(lambda: product.list("apps"), 60, "the first sync", interval=1)
        sign_in(page, product.url, product.password)
        page.goto(f"{product.url}/apps/{app['id']}/")
        page.get_by_role("link", name="Scale", exact=True).click()
        page.wait_for_load_state()
        page.keyboard.type("0")
        expect(page.locator("#preview")).to_contain_text("This stops web.shop.")
        page.get_by_label("Instances").fill("3")
        expect(page.locator("#preview")).to_contain_text("Marathon starts 1 more, to make 3.")
        page.get_by_role("button", name="Scale", exact=True).dblclick()
        expect(page.get_by_role("status").filter(has_text="has 3 instances available")).to_be_visible(timeout=60_000)

        page.goto(f"{product.url}/tasks/{product.list('tasks')[0]['id']}/")
        page.get_by_role("link", name="Kill", exact=True).click()
        page.get_by_role("button", name="Kill", exact=True).click()
        expect(page.locator(".banner.good")).to_contain_text("It was replaced by", timeout=60_000)
    finally:
        product.down()
    assert ([write.method for write in marathon.writes], len(web.tasks)) == (["PATCH", "DELETE"], 3)
    assert "Traceback" not in product.log
