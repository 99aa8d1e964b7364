"""Pages, the API, Django admin and the command show the same plan, and start the same recovery."""

import io
import re
import threading

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.errors import Refused
from console.models.findings import Finding
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.recovery.plan import plan
from console.schedulers.recovery_orders import orders_of
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

pytestmark = pytest.mark.slow


def test_from_the_overview_to_the_offer_to_bring_the_host_back(outage, signed_in):
    node, client = outage.kill(), signed_in("admin")
    outage.clock.pass_seconds(100)
    outage.sync()
    url = f"/nodes/{node.pk}/recover/"
    assert f'href="{url}">Recover<' in client.get("/").text
    assert url in client.get(node.get_absolute_url()).text
    assert Finding.objects.get(kind="node_not_ready").action_url == url

    page, other_tab, held = Page.open(client, url), Page.open(client, url), f"target-{outage.site['held'].pk}"
    assert "Its server a is ACTIVE, and may still be writing." in page.text
    typo = page.send(reason="It hangs.", **{held: "bb"})
    assert "bb" in typo.text
    assert (typo.form().values[held], Operation.objects.count()) == ("bb", 0)
    started = typo.send(**{held: "b"})
    same, back, other = typo.send(**{held: "b"}), typo.send(snapshot="on", **{held: "b"}), other_tab.send()
    assert same.url == back.url == other.url == Page.open(client, url).url == started.url
    assert ["Yours were not applied" in each.text for each in (same, back, other)] == [False, True, True]
    assert "Follow recovery" in client.get(node.get_absolute_url()).text

    operation = outage.run(Operation.objects.get())
    assert (operation.state, operation.reason, outage.holders(outage.site.held)) == ("succeeded", "It hangs.", ["b"])
    done = Page.open(client, started.url)
    assert re.search(r"db ok 1 of 1 down for \d+ min", done.text)
    assert re.search(r"web ok 3 of 3 (never short|short for [^,]+, never down)", done.text)
    assert all(words in done.text for words in ("Bring it back", "Retire it"))
    outage.sync()
    assert Finding.objects.get(kind="node_not_ready").action_url == operation.get_absolute_url()
    assert "Bring back or retire" in client.get(node.get_absolute_url()).text
    outage.mesos.reconnect(outage.agents["a"])
    outage.sync()
    assert "Bring it back" not in Page.open(client, started.url).text
    outage.kill()
    assert "still out of service" not in Page.open(client, started.url).text
    assert url in client.get(node.get_absolute_url()).text


def test_a_page_left_open_starts_nothing_that_it_did_not_show(outage, signed_in):
    page = Page.open(signed_in("operator"), f"/nodes/{outage.kill().pk}/recover/")
    outage.cloud.add_volume("late", attached_to=outage.site.a)
    outage.sync()
    again = page.send()
    assert "have changed since you were shown the plan" in again.text
    outage.mesos.reconnect(outage.agents["a"])
    outage.sync()
    assert "a is not dead" in again.send().text
    assert not Operation.objects.exists()


def test_the_page_takes_a_persons_word_and_lets_them_stop_waiting(outage, signed_in):
    outage.kill()
    outage.cloud.misbehave("stop")
    outage.db.crash = "It is corrupt."
    operation, client = outage.run(outage.recover()), signed_in("operator")
    assert "I attest" not in Page.open(signed_in("viewer"), operation.get_absolute_url()).text
    Page.open(client, operation.get_absolute_url()).form("/attest/").send(note="Pulled its plug.")
    assert AuditEntry.objects.get(action="attest host is off").actor == "operator"
    outage.run(operation, until="well")
    ended = Page.open(client, operation.get_absolute_url()).form("/resolve/").send()
    assert all(words in ended.text for words in ("operator stopped waiting", "(when this ended)", "Recover again"))


def test_the_api_previews_starts_and_reports(outage, api_as):
    api, url = api_as("operator"), f"/api/v1/nodes/{outage.kill().pk}"
    shown = api.get(f"{url}/recovery-preview/").json()
    assert [(each["name"], each["action"]) for each in shown["volumes"]] == [("db-data", "release"), ("held", "leave")]
    assert api.post(f"{url}/recover/", {"moves": {"db-data": "b"}}).status_code == 400
    effects = api.post(f"{url}/recover/?preview=true", {"moves": {"held": "b"}, "snapshot": True}).json()["effects"]
    assert any("held is snapshotted, and then moves to b." in each["summary"] for each in effects)
    stop = api.post(f"/api/v1/servers/{outage.site['a'].pk}/stop/?preview=true").json()["effects"]
    assert any("starting elsewhere with its data: db." in each["summary"] for each in stop)
    assert not Operation.objects.exists()
    outage.cloud.misbehave("stop")
    reply = api.post(f"{url}/recover/", {"moves": {"held": None}})
    assert reply.status_code == 202
    operation = outage.run(Operation.objects.get(pk=reply.json()["id"]))
    url = f"/api/v1/operations/{operation.pk}"
    assert api.get(f"{url}/recovery/").json()["awaits_attestation"]
    assert [api.post(f"{url}/attest/", body).status_code for body in ({}, {"note": "Off."}, {"note": "Off."})] == [
        400,
        200,
        409,
    ]
    outage.turn(operation)
    outage.run(operation)
    report = api.get(f"{url}/recovery/").json()
    assert [(app["name"], app["is_back"], app["seconds_down"] > 0) for app in report["apps"]] == [
        ("db", True, True),
        ("web", True, False),
    ]
    assert api.get(f"/api/v1/operations/{operation.children.get().pk}/recovery/").status_code == 404


def test_django_admin_leads_to_the_plan(outage, admin):
    chosen = {"action": "recover", "_selected_action": [outage.kill().pk]}
    assert "It is stopped first." in admin.post("/admin/console/node/", chosen, follow=True).text
    assert not Operation.objects.exists()


@here_and_afar
def test_the_command_never_attests_by_itself_and_needs_no_worker(outage):
    outage.kill()
    outage.cloud.misbehave("stop")
    out, over = io.StringIO(), threading.Event()

    def schedule():
        while not over.wait(0.1):
            outage.marathon.tick()

    with pytest.raises(Refused, match=r"needs attention.*moorage node attest"):
        call_command("node", "recover", "a", "--yes", stdout=out)
    assert orders_of(Operation.objects.get()).attestation is None
    (scheduler := threading.Thread(target=schedule)).start()
    try:
        call_command("node", "attest", "a", "--note", "Pulled its plug.", stdout=out)
    finally:
        over.set()
        scheduler.join()
    assert all(words in out.getvalue() for words in ("db-data is released.", "Available again: db", "db: down for"))


def test_the_plan_takes_no_more_queries_for_more_apps(outage):
    def queries():
        node = outage.kill()
        with CaptureQueriesContext(connection) as made:
            return len(plan(node).apps), len(made)

    few = queries()
    outage.mesos.reconnect(outage.agents["a"])
    for number in range(5):
        outage.add(f"/more-{number}", constraints=[])
    outage.add("/web-2", on="ab")
    many = queries()
    assert many[0] > few[0]
    assert many[1] <= few[1]
