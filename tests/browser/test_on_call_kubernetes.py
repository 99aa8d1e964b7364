"""The on-call jobs on Kubernetes, each from the overview and within the clicks that docs/runbooks.md gives it.

They share the demo and run in this order: kube-01 is dead until job 14, and the drain of job 7 comes last.
"""

import csv
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from console.history import changes
from console.models.clouds import Volume
from console.refresh.runner import sync_now
from console.volumes.inspection import inspect_stuck_volumes
from tests.browsing import sign_in
from tests.console.web.test_kubernetes_words import MESOS_WORDS, visible_text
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

pytestmark = pytest.mark.long

# These show both of the demo's clusters, or may be filled in for either.
OF_BOTH = re.compile(r"\d/(report/|silences/.*add/.*)?$")


def speaks_no_mesos(page):
    if not OF_BOTH.search(page.url):
        assert MESOS_WORDS.findall(visible_text(page.locator("main").inner_html())) == []


RUNBOOK = Runbook("Kubernetes", speaks_no_mesos)


@pytest.fixture
def alone(page, live_server, django_user_model, kubernetes_shop):
    """A console of its own, for trouble that would disturb the demo."""
    django_user_model.objects.create_superuser("admin", "only-for-this-test")
    sign_in(page, live_server.url, "only-for-this-test")
    return page


def test_1_what_was_on_the_dead_host(home, demo):
    with RUNBOOK.job(1, home):
        problem(home, "Node not ready").get_by_role("link", name="kube-01", exact=True).click()
        shows(card(home, "Facts"), "Last contact", "unreachable", "active")
        lost = card(home, "What was on it").get_by_role("row")
        shows(lost.filter(has_text="points-db"), "nowhere")
        shows(lost.filter(has_text="node-exporter"), "kube-02")
        shows(card(home, "Volumes"), "points-db-data", "Follows its pod")
    home.goto(f"{demo.url}/search/?q=points-db-0")
    shows(home.locator(".hits"), "not ready")


def test_2_move_a_volume_unless_it_is_a_claims(home):
    move_volume(RUNBOOK, home, "points-exports")
    search(home, "points-db-data")
    shows(home.locator("#driver"), "To move it, evict its pod or drain the node")
    expect(home.get_by_role("link", name="Move", exact=True)).to_have_count(0)


def test_3_diagnose_a_claims_volume_that_is_stuck_detaching(alone, kubernetes_shop):
    [volume] = kubernetes_shop.kubernetes.cloud.volumes.values()
    volume.status = "detaching"
    kubernetes_shop.sync()
    changes.update(Volume.objects.get(), status_since=datetime.now(UTC) - timedelta(minutes=40))
    kubernetes_shop.sync()
    inspect_stuck_volumes()
    with RUNBOOK.job(3, alone):
        problem(alone, "Volume stuck").get_by_role("link", name="db-data").first.click()
        shows(card(alone, "Diagnosis"), "Nova says", "Cinder says", "detaching", "Safe next step")
        shows(alone.locator("#driver"), "shop/db-data", f"The driver says that {kubernetes_shop.db_node} has it")


def test_4_see_what_is_behind_a_host_name(home):
    with RUNBOOK.job(4, home):
        search(home, "https://coupons.shop.example/claim")
        shows(card(home, "Facts"), "Ingress", "Service", "loyalty/coupon-mailer")
        shows(card(home, "Left out"), "The pod is not ready: CrashLoopBackOff", "kube-0")


def test_5_learn_why_a_deployment_has_no_route(home):
    with RUNBOOK.job(5, home):
        search(home, "tier-badges")
        shows(card(home, "Findings"), "The Service loyalty/tier-badges does not exist")


def test_6_find_why_a_service_is_crash_looping(home):
    with RUNBOOK.job(6, home):
        problem(home, "crash-looping").get_by_role("link", name="loyalty/coupon-mailer").first.click()
        shows(home.locator("main"), "CrashLoopBackOff", "OOMKilled", "exit code 137")
        home.get_by_role("link", name="Log of the crashed run").click()
        shows(home.locator("main"), "loading 1,840,112 recipients")


def test_8_know_whether_to_believe_the_page_when_the_api_server_is_down(alone, kubernetes_shop):
    with RUNBOOK.job(8, alone):
        shows(alone.locator("#freshness"), re.compile(r"k8s\s+\d+ s ago"))
        kubernetes_shop.kubernetes.stop("apiserver")
        assert sync_now(kubernetes_shop.cluster).error
        shows(alone.locator("#banners"), "k8s cannot be synced, so its data is from")
        shows(alone.locator("#capacity"), "3 / 3")
        assert MESOS_WORDS.findall(visible_text(alone.content())) == []


def test_9_see_what_changed_in_a_window_and_who_did_it(home, demo):
    home.context.grant_permissions(["clipboard-read", "clipboard-write"])
    demo.must("sync", "shop-k8s")
    with RUNBOOK.job(9, home):
        home.keyboard.press("c")
        home.locator("#switcher").get_by_role("link", name="shop-k8s").press("Enter")
        home.wait_for_url("**cluster=shop-k8s")
        home.get_by_role("link", name="Timeline", exact=True).click()
        home.get_by_label("From").fill(f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M}")
        with home.expect_navigation():
            home.keyboard.press("Enter")
        shows(home.locator("main .lines"), "The node kube-01 stopped being ready", "command")
        home.get_by_role("button", name="Copy link").click()
    link = home.evaluate("navigator.clipboard.readText()")
    assert ("cluster=shop-k8s" in link, "after=" in link) == (True, True)


def test_10_list_stray_servers_and_idle_volumes(alone, kubernetes_shop):
    cloud = kubernetes_shop.kubernetes.cloud
    cloud.add_server("never-joined")
    cloud.add_volume("forgotten").updated = datetime.now(UTC) - timedelta(days=60)
    for _ in range(2):
        kubernetes_shop.sync()
    with RUNBOOK.job(10, alone):
        alone.get_by_role("link", name="Housekeeping").click()
        shows(alone.locator("main"), "never-joined", "forgotten", " GB")
        assert MESOS_WORDS.findall(visible_text(alone.content())) == []
    with alone.expect_download() as download:
        alone.get_by_role("link", name="CSV").click()
    with download.value.path().open() as file:
        assert {row["subject"] for row in csv.DictReader(file)} >= {"never-joined", "forgotten"}


def test_11_learn_whether_a_pod_fits_and_a_zone_can_be_lost(home):
    with RUNBOOK.job(11, home):
        home.locator("#capacity").get_by_role("link", name="shop-k8s").click()
        expect(home.get_by_label("Memory, GB")).to_have_value("16")
        shows(home.locator("#fit"), "could start", "kube-0")
        shows(home.locator("#roles"), "Largest pod")
        expect(home.locator("#groups .state").filter(has_text="be lost")).to_have_count(2)


def test_12_go_from_an_address_or_part_of_a_name_to_a_page_to_share(home, demo):
    pod = demo.list("tasks", "app=loyalty/points-api", "state=TASK_RUNNING")[0]
    with RUNBOOK.job(12, home):
        for text in (pod["address"], pod["uid"], pod["task_id"][-12:]):
            search(home, text)
            expect(home.get_by_role("heading", level=1)).to_have_text(pod["task_id"])
        shows(home.locator("#chain"), "Route", "loyalty/points-api", pod["node"])


def test_13_see_which_services_are_down_and_why(home):
    with RUNBOOK.job(13, home):
        shows(problem(home, "kube-01"), "Node not ready", re.compile("Down:.*loyalty/points-db"), "points-db-data")
        shows(problem(home, "coupon-mailer"), "crash-looping", "OOMKilled")


def test_14_get_a_stateful_set_serving_again_once_however_often_it_is_asked_for(home, demo):
    other_tab, button = home.context.new_page(), {"role": "button", "name": "Stop kube-01 and recover"}
    with RUNBOOK.job(14, home):
        host = problem(home, "Node not ready").filter(has_text=re.compile("Down:.*loyalty/points-db"))
        host.get_by_role("link", name="Recover").click(timeout=180_000)
        shows(home.locator("#volumes"), "points-db-data", "with its pod")
        RUNBOOK.passes(home, "14-preview")
        other_tab.goto(home.url)
        home.get_by_role(**button).click()
        home.wait_for_url("**/operations/**")
        other_tab.get_by_role(**button).dblclick()
        shows(other_tab.locator("#messages"), "has asked for this already")
        assert other_tab.url == home.url
        ends_well(home)
        shows(home.locator("#apps").get_by_role("row").filter(has_text="points-db"), "1 of 1")
        shows(home.locator("#afterwards"), "Bring it back", "Retire it")
    home.go_back()
    shows(home.locator("main"), "admin asked for this", "succeeded")
    assert len(demo.list("operations", "kind=recover", "cluster=shop-k8s")) == 1
    [pod] = demo.list("tasks", "app=loyalty/points-db", "state=TASK_RUNNING")
    assert pod["node"] == "kube-02"
    assert [server["status"] for server in demo.list("servers", "name=kube-01")] == ["SHUTOFF"]


def test_15_reboot_hosts_unattended(home):
    roll_out(RUNBOOK, home, "kube-0[34]")


def test_16_take_a_snapshot_of_a_claims_volume_and_restore_it(home):
    snapshot_and_restore(RUNBOOK, home, "points-db-data")


def test_17_silence_a_host_until_morning(home, demo):
    silence_node(RUNBOOK, home, demo, "kube-04")


def test_18_learn_what_the_last_shift_left(home):
    with RUNBOOK.job(18, home):
        home.get_by_role("link", name="Shift handover").click()
        shows(card(home, "What you inherit"), "loyalty/coupon-mailer", "Ingress leads nowhere")
        shows(card(home, "Problems in the period"), "Node not ready: kube-01")


def test_7_drain_many_hosts_by_select_preview_confirm(home, demo):
    with RUNBOOK.job(7, home):
        home.get_by_role("link", name="Nodes", exact=True).click()
        filter_by(home, "kube-0[34]")
        home.get_by_label("Select all on this page").click()
        home.get_by_role("button", name="Drain selected").click()
        shows(home.locator("main"), "evicted", "held", "Spare capacity", "can be cancelled")
        RUNBOOK.passes(home, "7-preview")
        home.get_by_label("Reason").fill("Kernel patch")
        home.get_by_role("button", name="Drain 2 nodes").click()
        home.wait_for_url("**/operations/**")
        expect(home.locator("main .state").filter(has_text="succeeded")).to_have_count(2, timeout=180_000)
    assert {pod["node"] for pod in demo.list("tasks", "app=loyalty/points-api", "state=TASK_RUNNING")} == {"kube-02"}
    for name in ("kube-03", "kube-04"):
        search(home, name)
        home.get_by_role("link", name="Uncordon", exact=True).first.click()
        home.get_by_label("Reason").fill("Patched")
        home.get_by_role("button", name="Uncordon", exact=True).dblclick()
        ends_well(home)
    assert [node["agent_state"] for node in demo.list("nodes", "pattern=kube-0[34]")] == ["active", "active"]
