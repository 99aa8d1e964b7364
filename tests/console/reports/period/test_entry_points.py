"""The report as people get it: the page, its downloads, the API and the command."""

import io
import json
import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.errors import Refused
from console.history import notes
from console.models.users import User
from console.recovery import actions
from console.reports.usage import take_samples
from console.rights import Actor
from tests.fixtures.commands import call_command, here_and_afar

BO = Actor("bo", "page")


def printed(*arguments):
    call_command("report", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.mark.slow
def test_a_host_dies_and_is_recovered_and_the_report_tells_it(outage, settings, api_as, viewer):
    settings.APP_GRACE = timedelta(0)
    node = outage.kill()
    during = api_as("viewer").get("/api/v1/report/").json()
    (cause,) = [each for each in during["inherited"]["open"] if each["severity"] == "high"]
    assert (cause["kind"], cause["subject"]) == ("node_not_ready", "a")
    assert ("app_down", "db") in [(each["kind"], each["subject"]) for each in cause["effects"]]
    for _ in range(5):
        outage.clock.pass_seconds(60)
        outage.sync()
        take_samples()
    notes.add_note(node, "Paged @bo for <this>.", BO)
    operation = outage.run(actions.start(BO, node, reason="It hangs."))
    assert operation.state == "succeeded"
    outage.sync()
    outage.clock.pass_seconds(30)

    report = api_as("viewer").get("/api/v1/report/?from=1h").json()
    (cause,) = [each for each in report["problems"] if each["severity"] == "high"]
    assert (cause["subject"], cause["closed_at"]) == ("a", None)
    (down,) = [each for each in cause["effects"] if each["kind"] == "app_down"]
    (db,) = report["apps"]  # web kept two of three
    assert (db["name"], db["fewest"], db["minimum"], db["times"], db["short_at_end"]) == ("db", 0, 1, 1, False)
    assert 300 < db["seconds_at_zero"] == db["seconds_below_minimum"] == pytest.approx(down["seconds"], abs=5)
    assert db["seconds_unknown"] == 0
    note, recovery = [each for each in report["actions"] if each["by"] == "bo"]
    assert (note["text"], note["reason"]) == ("bo wrote a note on the node a.", "Paged @bo for <this>.")
    assert (recovery["reason"], recovery["operation"]["state"]) == ("It hangs.", "succeeded")
    assert "Available again: db and web" in recovery["operation"]["text"]
    assert "db" not in [each["subject"] for cause in report["inherited"]["open"] for each in (cause, *cause["effects"])]
    assert report["inherited"]["running"] == []

    page, text = viewer.get("/report/").text, printed("--from", "1h")
    assert "Paged @bo for &lt;this&gt;." in page
    assert "Paged `@bo` for `<this>`." in text
    for words in ("Node not ready", "Reason: It hangs.", "1 app seen below the minimum", "Nothing is running"):
        assert words in page
        assert words in text


@pytest.mark.slow
def test_the_switcher_narrows_every_part(three_clusters, viewer, api_as):
    for name in ("east", "west"):
        three_clusters[name].kill()
        notes.add_note(three_clusters[name].node("data-01"), f"Seen in {name}.", BO)
    three_clusters.sync()
    page = viewer.get("/report/?cluster=west").text
    download = unescape(re.search(r'href="([^"]*export=json[^"]*)"', page)[1])
    for report in (viewer.get(download).json(), api_as("viewer").get("/api/v1/report/?cluster=west").json()):
        for part in (report["problems"], report["inherited"]["open"]):
            assert [each["where"] for each in part if each["kind"] == "node_not_ready"] == ["west"]
        assert [(app["name"], app["cluster"]) for app in report["apps"]] == [("db", "west")]
        assert [each["reason"] for each in report["actions"] if each["by"] == "bo"] == ["Seen in west."]
    assert "Seen in east." in viewer.get("/report/").text
    assert viewer.get("/report/?cluster=wset").status_code == 400


def test_typed_times_are_in_the_users_zone_and_lead_to_an_address_that_is_in_none(night, viewer):
    night.at(300)
    User.objects.update(time_zone="Europe/Berlin")
    address = viewer.get("/report/?from=2025-03-01T02:40&to=2025-03-01T03:10")["Location"]
    assert address == "/report/?from=2025-03-01T01:40:00Z&to=2025-03-01T02:10:00Z"
    assert 'name="from" value="2025-03-01T02:40"' in viewer.get(address).text
    markdown = viewer.get(f"{address}&export=md")
    assert markdown.text.startswith("# Report, 2025-03-01 02:40 to 2025-03-01 03:10")
    assert markdown["Content-Disposition"] == 'attachment; filename="report-2025-03-01-0240.md"'
    assert 'report/?from=2025-02-28T17:00:00Z&amp;to=2025-03-01T05:00:00Z">Copy link' in viewer.get("/report/").text


@pytest.mark.slow
def test_the_page_keeps_to_the_queries_that_any_page_may_make(outage, admin):
    outage.kill()
    outage.recover()
    with CaptureQueriesContext(connection) as queries:
        assert "Recover a" in admin.get("/report/").text
    assert len(queries) <= 45


def test_a_mistake_is_named(night, viewer, api_as):
    api = api_as("viewer")
    for query, words in (("from=soon", "is not a time"), ("from=1h&to=2h", "must begin before"), ("form=1h", "form")):
        for answer in (viewer.get(f"/report/?{query}"), api.get(f"/api/v1/report/?{query}")):
            assert (answer.status_code, words in answer.text) == (400, True)
    assert "not a time zone" in api.get("/api/v1/report/?zone=../x").text
    assert "no cluster named 'prdo'" in api.get("/api/v1/report/markdown/?cluster=prdo").text


def test_an_admins_token_with_the_scope_viewer_gets_no_access_part(night, api_as):
    clients = api_as("admin"), api_as("admin", scope="viewer")
    night.at(5)
    assert ["## Who had access" in each.get("/api/v1/report/markdown/").text for each in clients] == [True, False]


@pytest.mark.slow
@here_and_afar
def test_the_command_gives_what_the_api_does(night, api):
    night.at(10).open("db")
    night.at(60)
    arguments = "--from", "01:05", "--to", "30m", "--cluster", "prod", "--zone", "Europe/Berlin"
    query = "?from=01:05&to=30m&cluster=prod&zone=Europe/Berlin"
    assert json.loads(printed(*arguments, "--json")) == api.get(f"/api/v1/report/{query}").json()
    assert "- 01:10:00 **high** Down: db in prod, still open after 50 min." in printed(*arguments)
    with pytest.raises(Refused, match="no cluster named 'prdo'"):
        printed("--from", "1h", "--cluster", "prdo")


@pytest.mark.slow
def test_from_afar_a_viewer_gets_a_viewers_report(night, laptop):
    laptop.sign_in(User.objects.create(username="al"))
    assert json.loads(printed("--from", "1h", "--json"))["access"] is None
