"""The on-call jobs on Mesos, each from the overview and within the clicks that docs/runbooks.md gives it."""

import csv
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browsing import open_page, sign_in
from tests.on_call import (
    Runbook,
    card,
    ends_well,
    filter_by,
    move_volume,
    problem,
    roll_out,
    search,
    shows,
    silence_node,
    snapshot_and_restore,
)

pytestmark = pytest.mark.real

RUNBOOK = Runbook("Mesos")


def test_the_budget_fails_a_job_that_takes_more_clicks(home):
    with pytest.raises(AssertionError), RUNBOOK.job(1, home):  # noqa: PT012
        home.get_by_role("link", name="Nodes", exact=True).click()
        home.get_by_role("link", name="Tasks and pods", exact=True).click()


def test_1_what_was_on_the_dead_host(home):
    with RUNBOOK.job(1, home):
        problem(home, "Node not ready").get_by_role("link", name="data-01").click()
        shows(card(home, "Facts"), "Last contact", "unreachable", "active")
        lost = card(home, "What was on it").get_by_role("row")
        shows(lost.filter(has_text="checkout"), "Started since on")
        shows(lost.filter(has_text="orders-db"), "nowhere")
        shows(card(home, "Apps").get_by_role("row").filter(has_text="orders-db"), "0 of 1")
        shows(card(home, "Volumes"), "orders-db-data")
        shows(card(home, "Routes that lost a backend"), "checkout")


@pytest.mark.long
def test_2_move_a_volume_to_a_healthy_node(home, demo):
    volume = next(each for each in demo.list("volumes", "status=in-use") if each["name"].startswith("image-cache"))
    move_volume(RUNBOOK, home, volume["name"])


def test_3_diagnose_a_volume_that_is_stuck_detaching(home):
    with RUNBOOK.job(3, home):
        problem(home, "Volume stuck").get_by_role("link", name="kafka-spill").click()
        shows(card(home, "Diagnosis"), "Nova says", "Cinder says", "detaching", "Safe next step")
        # It had been stuck for 40 minutes when the demo started, and the tests share one demo.
        shows(home.locator("main"), re.compile(r"Detaching since\s*([4-9]\d min|\d h)"))


def test_4_see_what_is_behind_a_host_name(home):
    with RUNBOOK.job(4, home):
        search(home, "https://partners.shop.example/login")
        expect(home.get_by_role("heading", level=1)).to_have_text("partner-portal")
        shows(home.locator("main"), "Host:partners.shop.example", "health check", ".shop.internal")


def test_5_learn_why_a_deployment_has_no_route(home):
    with RUNBOOK.job(5, home):
        search(home, "spring-sale")
        shows(home.locator("main"), "traefik.portIndex", "last fetched")


def test_6_find_why_a_service_is_crash_looping(home):
    with RUNBOOK.job(6, home):
        problem(home, "crash-looping").get_by_role("link", name="invoice-worker").first.click()
        shows(card(home, "Failures by reason"), "Container exited with status 1", "First")
        shows(card(home, "Failures by node"), ".shop.internal")
        shows(home.locator("main"), "KeyError: 'tax_table'")


def test_7_drain_many_hosts_by_select_preview_confirm(home):
    # One click opens the list; then select, preview, accept and confirm.
    with RUNBOOK.job(7, home):
        home.get_by_role("link", name="Nodes", exact=True).click()
        filter_by(home, "worker-2.*")
        home.get_by_label("Select all on this page").click()
        home.get_by_role("button", name="Drain selected").click()
        shows(home.locator("main"), "to be killed", "held", "Spare capacity", "cannot be cancelled", "backend")
        home.get_by_label("Reason").fill("Kernel patch")
        home.get_by_label("Accept the downtime of all").check()
        home.get_by_role("button", name=re.compile(r"Drain \d+ nodes")).click()
        shows(home.locator("main"), "admin", "succeeded")


@pytest.mark.long
def test_8_know_whether_to_believe_the_page_after_a_failover(product, page):
    product.env["MOORAGE_DEMO_OPTIONS"] = "--failover-every 30 --host-dies-after 0"
    product.up("--demo")
    sign_in(page, product.url, product.password)
    with RUNBOOK.job(8, page):
        shows(page.locator("#freshness"), re.compile(r"shop\s+.*\d+ s ago", re.S), "shop-cloud")
        expect(page.locator("#banners")).to_contain_text(
            re.compile(r"elected \d+ s ago\. \d+ agents are still"), timeout=150_000
        )
        running = page.get_by_role("link", name="tasks and pods running").locator("b").inner_text()
        assert int(running) > 380

        beat = product.child("beat")
        beat.suspend()
        try:
            shows(page.locator("#banners"), "Not running: beat")
        finally:
            beat.resume()


def test_9_see_what_changed_in_a_window_and_who_did_it(home, demo, browser):
    now = datetime.now(UTC)
    here = open_page(browser, timezone_id="UTC", permissions=["clipboard-read", "clipboard-write"])
    sign_in(here, demo.url, demo.password)
    with RUNBOOK.job(9, here):
        here.get_by_role("link", name="Timeline", exact=True).click()
        here.get_by_label("From").fill(f"{now - timedelta(minutes=30):%Y-%m-%dT%H:%M}")
        here.get_by_label("To", exact=True).fill(f"{now + timedelta(minutes=10):%Y-%m-%dT%H:%M}")
        with here.expect_navigation():
            here.keyboard.press("Enter")
        demo.must("sync", "shop-cloud")
        shows(here.locator("main .lines"), "shop-cloud", "command", "task")
        here.get_by_role("button", name="Copy link").click()
    home.goto(here.evaluate("navigator.clipboard.readText()"))
    expect(home.get_by_label("From")).not_to_be_empty()
    assert f"after={now - timedelta(minutes=30):%Y-%m-%dT%H:%M}:00Z" in home.url
    assert here.faults == []
    here.context.close()


def test_10_list_stray_servers_and_idle_volumes(home):
    with RUNBOOK.job(10, home):
        home.get_by_role("link", name="Housekeeping").click()
        shows(home.locator("main"), "old-reports", "metal-01", "Ambiguous match", "Idle volume", " GB")
    with home.expect_download() as download:
        home.get_by_role("link", name="CSV").click()
    with download.value.path().open() as file:
        assert "old-reports" in {row["subject"] for row in csv.DictReader(file)}


def test_11_learn_whether_a_task_fits_and_a_zone_can_be_lost(home):
    with RUNBOOK.job(11, home):
        home.locator("#capacity").get_by_role("link", name="shop", exact=True).click()
        expect(home.get_by_label("Memory, GB")).to_have_value("16")
        shows(home.locator("#fit"), re.compile("could start|No agent has"), "The reservation for storage")
        shows(home.locator("#roles"), "storage", "Largest task")
        expect(home.locator("#groups .state").filter(has_text="be lost")).to_have_count(3)


def test_12_go_from_an_address_or_part_of_an_id_to_a_page_to_share(home, demo, browser):
    task = next(one for one in demo.list("tasks", "app=storefront", "state=TASK_RUNNING") if "worker-1" in one["node"])
    [node] = demo.list("nodes", f"name={task['node']}")
    with RUNBOOK.job(12, home):
        search(home, task["task_id"][-18:])
        shows(home.locator("#chain"), "storefront", node["name"], node["server"])
        search(home, node["address"])
        expect(home.get_by_role("heading", level=1)).to_have_text(node["name"])
    home.get_by_label("New note").fill("Paged for this at 03:00")
    home.get_by_role("button", name="Add note").click()
    shows(home.locator("#notes"), "Paged for this")

    demo.must("user", "add", "viewer", "--role", "viewer", "--password-stdin", stdin="only-for-this-test\n")
    colleague = open_page(browser)
    sign_in(colleague, demo.url, "only-for-this-test", "viewer")
    colleague.goto(home.url)
    shows(colleague.locator("#notes"), "Paged for this at 03:00")
    expect(colleague.get_by_role("button", name="Add note")).to_have_count(0)
    colleague.context.close()


@pytest.mark.long
def test_13_see_which_services_are_down_and_why(home):
    with RUNBOOK.job(13, home):
        shows(problem(home, re.compile("Down:.*orders-db")), "data-01", "Node not ready", "orders-db-data")
        shows(problem(home, re.compile("Down:.*partner-portal")), "Route has no backends", "health check")


def test_14_get_the_dead_database_serving_again(home, demo):
    with RUNBOOK.job(14, home):
        host = problem(home, "Node not ready").filter(has_text=re.compile("Down:.*orders-db"))
        host.get_by_role("link", name="Recover").click(timeout=180_000)
        shows(home.locator("#fence"), "data-01 is ACTIVE", "stopped first")
        shows(home.locator("#volumes"), "orders-db-data", "released", "rexray")
        home.get_by_role("button", name="Stop data-01 and recover").click()
        ends_well(home)
        shows(home.locator("#apps").get_by_role("row").filter(has_text="orders-db"), "1 of 1", "down for")
        shows(home.locator("main"), "Available again: orders-db")
        shows(home.locator("#afterwards"), "Bring it back", "Retire it")
    [task] = demo.list("tasks", "app=orders-db", "state=TASK_RUNNING")
    assert not task["node"].startswith("data-01")
    assert [server["status"] for server in demo.list("servers", "name=data-01")] == ["SHUTOFF"]


@pytest.mark.long
def test_15_reboot_hosts_unattended(home):
    roll_out(RUNBOOK, home, "worker-1[23].*")


@pytest.mark.long
def test_16_take_a_snapshot_and_restore_it(home):
    snapshot_and_restore(RUNBOOK, home, "import-scratch")


@pytest.mark.long
def test_17_silence_a_host_until_morning(home, demo):
    silence_node(RUNBOOK, home, demo, "worker-04.shop.internal")


def test_18_learn_what_the_last_shift_left(home, demo):
    silence = demo.must("silence", "add", "--for", "1h", "--kind", "shared_host_name", "--reason", "Renaming tonight")
    with RUNBOOK.job(18, home):
        home.get_by_role("link", name="Shift handover").click()
        shows(card(home, "What you inherit"), "As of now", "Silences", "Reason: Renaming tonight")
        shows(card(home, "Problems in the period"), "Node not ready: data-01")
        shows(card(home, "Apps below their minimum"), "orders-db")
        shows(card(home, "Who did what, and why"), "Renaming tonight")
    with home.expect_download() as download:
        home.get_by_role("link", name="Markdown").click()
    assert "Reason: Renaming tonight" in download.value.path().read_text()
    home.emulate_media(media="print")
    expect(home.get_by_role("navigation", name="Main")).to_be_hidden()
    expect(home.get_by_role("button", name="Apply")).to_be_hidden()
    demo.must("silence", "end", silence.split()[-1])
