"""A pod's log in the browser: followed, but not while it is being read."""

import pytest
from playwright.sync_api import expect

from console.models.mesos import Task
from providers.simulator.kubernetes import manifests
from tests.browsing import sign_in
from tests.fixtures.mirrored_cluster import synced

pytestmark = pytest.mark.long


def test_the_end_is_followed_until_the_pod_is_deleted(
    page, live_server, django_user_model, kubernetes, store_kubernetes
):
    django_user_model.objects.create_superuser("admin", "only-for-this-test")
    kubernetes.apply(manifests.stateful_set("shop/db"))
    kubernetes.logs["db"] = "".join(f"line {number} <b>\n" for number in range(300))
    synced(store_kubernetes(kubernetes))
    sign_in(page, live_server.url, "only-for-this-test")
    page.goto(f"{live_server.url}/tasks/{Task.objects.get().pk}/")
    log, note = page.get_by_role("region", name="The text of the log"), page.locator("log-tail [role=status]")
    expect(log).to_contain_text("line 299 <b>")
    page.get_by_role("link", name="Open the log").click()
    page.wait_for_url("**/log/")

    log.evaluate("text => text.scrollTop = 0")
    expect(note).to_contain_text("Paused")
    kubernetes.logs["db"] += "the last word\n"
    log.evaluate("text => text.scrollTop = text.scrollHeight")
    expect(log).to_contain_text("the last word")

    with kubernetes.lock:
        kubernetes.delete("pods", "shop/db-0")
        kubernetes.logs["db"] = "the successor's\n"
    expect(note).to_contain_text("now belongs to a newer pod")
    expect(log).to_contain_text("the last word")
