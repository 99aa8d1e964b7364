"""With trouble in three clusters, the overview tells a stranger what to do first."""

import os
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from console.history import changes
from console.models.clouds import Volume
from console.models.heartbeats import beat_heart
from console.models.silences import Silence
from console.web.pulse import COMPONENTS
from tests.browser.test_on_call_jobs import shows
from tests.browsing import PHONE, sign_in

pytestmark = pytest.mark.real


def picture(page, name):
    if folder := os.environ.get("MOORAGE_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


@pytest.fixture
def troubled(three_clusters):
    """`west` has lost a host with three apps, an app of `east` keeps failing, and `lab` is being rewired."""
    east, lab, west = three_clusters.values()
    for name in ("/cart", "/payments"):
        west.add(name, ["data-01"], constraints=[["hostname", "CLUSTER", "data-01"]])
    mailer = east.add("/mailer", ["web-01"])
    three_clusters.sync()
    ends_at = timezone.now() + timedelta(hours=2)
    changes.create(Silence(cluster=lab.cluster, ends_at=ends_at, author="on-call", reason="Rewiring the rack."))
    west.kill(), lab.kill()
    mailer.crash = "KeyError: 'SMTP_HOST'"
    east.mesos.end(mailer.tasks[0], "TASK_FAILED")
    for _ in range(3):
        east.marathon.reset_delay(mailer)
        east.marathon.tick(2)
    for site in (east, lab):
        site.nova.add_volume("scratch", status="detaching")
    three_clusters.sync()
    Volume.objects.filter(name="scratch").update(status_since=timezone.now() - timedelta(hours=1))
    three_clusters.sync()
    for component in COMPONENTS:
        beat_heart(component)
    return three_clusters


def test_a_stranger_can_say_what_to_do_first(page, live_server, django_user_model, troubled):
    django_user_model.objects.create_superuser("on-call", "only-for-this-test")
    sign_in(page, live_server.url, "only-for-this-test", "on-call")
    picture(page, "overview3")
    rows = page.locator("#causes > li")
    expect(rows).to_have_count(4)
    shows(rows.first, "Start here", "data-01", "Node not ready", "cluster west", "Down: cart, db, payments")
    shows(rows.nth(1), "mailer", "crash-looping", "cluster east")
    stuck = rows.filter(has_text="Volume stuck").locator(".where")
    assert sorted(stuck.all_inner_texts()) == ["cloud annex", "cloud metro"]
    shows(page.locator("#quiet"), "cluster lab", "silenced by on-call", "Rewiring the rack.")
    expect(page.locator("main .primary")).to_have_text("Recover")
    expect(page.locator("main .primary")).to_be_in_viewport()

    stranded = rows.first.get_by_role("link", name="Volume on a dead host")
    expect(stranded).to_be_hidden()
    rows.first.get_by_text("effects of this").click()
    # What was unfolded stays so while the page follows a change.
    troubled["east"].kill("web-02")
    troubled.sync()
    expect(rows).to_have_count(5)
    picture(page, "overview3-unfolded")
    stranded.click()
    picture(page, "effect")
    page.locator("#cause").get_by_role("link", name="Node not ready").click()
    shows(page.locator("#effects"), "App is down: cart", "db-data")
    picture(page, "cause")
    page.goto(f"{live_server.url}/findings/")
    picture(page, "findings3")

    page.set_viewport_size(PHONE)
    page.goto(f"{live_server.url}/?cluster=west")
    picture(page, "overview3-phone")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator("main .primary").click()
    shows(page.locator("main"), "data-01", "west", "db-data")
