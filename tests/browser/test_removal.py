"""Removing a source leaves every page telling the truth, while its rows are being deleted and afterwards."""

import signal

import pytest
from playwright.sync_api import expect

from providers.simulator.mesos import MesosSimulator
from providers.simulator.mesos.bulk import populate
from tests.browsing import sign_in
from tests.waiting import until

pytestmark = pytest.mark.real

LONG_NAME = "very-long-" * 19 + "name"


@pytest.mark.long
def test_a_removed_cluster_is_gone_from_every_page_and_its_links_say_so(product, page, mesos):
    populate(mesos, agents=20, tasks=3000)
    with MesosSimulator() as other:
        other.launch(LONG_NAME, other.add_agent("kept-1"), task_id=LONG_NAME)
        product.must("cluster", "add", "old", mesos.url, "--interval", 3600)
        product.must("cluster", "add", "kept", other.url, "--interval", 3600)
        product.must("sync")
        tasks = product.list("tasks", "cluster=old")
        product.up()
        sign_in(page, product.url, product.password)
        tab = page.context.new_page()
        tab.goto(f"{product.url}/clusters/old/remove/")

        worker = [product.child("--queues=sync"), *product.child("--queues=sync").children()]
        for process in worker:
            process.send_signal(signal.SIGSTOP)
        try:
            page.goto(f"{product.url}/clusters/old/remove/")
            page.get_by_label("Type old to confirm").fill("old")
            page.get_by_role("button", name="Remove").dblclick()
            expect(page.get_by_text("Removed old.")).to_be_visible()
            page.goto(f"{product.url}/status/")
            expect(page.get_by_text("Deleting the records of the cluster old")).to_be_visible()
            assert_only_the_other_cluster_shows(page, product, tasks)
        finally:
            for process in worker:
                process.send_signal(signal.SIGCONT)

        tab.get_by_label("Type old to confirm").fill("old")
        tab.get_by_role("button", name="Remove").click()
        expect(tab.get_by_role("heading", name="This cluster was removed")).to_be_visible()

        status = f"{product.url}/status/"
        until(lambda: "Deleting the records" not in page.request.get(status).text(), 120, "the job", interval=1)
        assert_only_the_other_cluster_shows(page, product, tasks)
        page.goto(f"{product.url}/events/?only=actions&q=old")
        page.locator("main .lines").get_by_role("link", name="old").first.click()
        expect(page.get_by_text("was removed from Moorage by admin")).to_be_visible()

        # A long name leaves room for the other columns, and a small screen for signing out.
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(f"{product.url}/tasks/")
        expect(page.locator("main tbody").get_by_role("link", name="kept-1")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
    assert "Traceback" not in product.log


def assert_only_the_other_cluster_shows(page, product, removed_tasks):
    for kind in ("clusters", "nodes", "agents", "frameworks", "apps", "tasks"):
        page.goto(f"{product.url}/{kind}/")
        expect(page.locator("main tbody tr")).to_have_count(1)
    assert [len(product.list(kind)) for kind in ("tasks", "findings")] == [1, 0]
    page.goto(f"{product.url}/")
    expect(page.locator("#freshness a[href^='/clusters/']")).to_have_count(1)
    page.goto(f"{product.url}/search/?q={removed_tasks[0]['task_id']}")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    for task in (removed_tasks[0], removed_tasks[-1]):
        assert page.goto(f"{product.url}/tasks/{task['id']}/").status == 410
        expect(page.get_by_text("went with the cluster old")).to_be_visible()
