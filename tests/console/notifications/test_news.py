"""What a channel is told of a problem, from when it opens until it is over."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.findings import handling
from console.history import changes
from console.history.audit import SYSTEM
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.notifications import Channel, Notice
from console.models.operations import Operation
from console.models.silences import Silence
from console.notifications.channels import add_channel, edit_channel
from console.notifications.sending import send_news
from console.sources.removal import remove_source
from providers.simulator.server import Fault, Reply
from tests.fixtures.alerts import close_finding, open_finding

pytestmark = pytest.mark.slow


@pytest.fixture
def prod(clock):
    return Cluster.objects.create(name="prod")


@pytest.fixture
def channel(prod, webhook, pass_time, settings):
    settings.PUBLIC_URL = "https://moorage.test"
    added = add_channel({"name": "hook", "url": webhook.url}, SYSTEM)
    pass_time(10)
    return added


@pytest.fixture
def heard(webhook, pass_time):
    """Lets time pass, and gives what was said meanwhile, as "reason subject"."""

    def heard(seconds=40):
        before = len(webhook.messages)
        pass_time(seconds)
        problems = [problem for message in webhook.messages[before:] for problem in message["problems"]]
        return [f"{problem['reason']} {problem['labels']['subject']}" for problem in problems]

    return heard


def lose_host(cluster):
    action = {"action_label": "Recover", "action_url": "/nodes/1/recover/"}
    host = open_finding(cluster, "host", kind="node_not_ready", harm=2, **action)
    return host, open_finding(cluster, "db", cause=host), open_finding(cluster, "web", cause=host)


def test_a_cause_is_one_message_with_its_effects_its_action_and_its_end(prod, channel, heard, webhook):
    host, db, web = lose_host(prod)
    assert heard() == ["new host"]
    late = open_finding(prod, "late", cause=host)
    close_finding(db)
    assert heard() == []
    for finding in (host, web, late):
        close_finding(finding)
    assert heard(100) == ["over host"]
    opened, closed = webhook.messages
    assert (opened["version"], opened["title"], opened["type"]) == (
        "1.0",
        "Node not ready: host (prod, high)",
        "failure",
    )
    assert opened["message"].splitlines() == [
        "host is unwell.",
        "What to do: Recover. https://moorage.test/nodes/1/recover/",
        "It explains 2 other problems. App down: 2",
        "- App down: web (prod, high)",
        "- App down: db (prod, high)",
        f"https://moorage.test/findings/{host.pk}/",
    ]
    [problem], [ended] = opened["problems"], closed["problems"]
    assert problem["labels"] == {
        "alertname": "node_not_ready",
        "severity": "high",
        "subject": "host",
        "cluster": "prod",
    }
    assert (problem["id"], [effect["id"] for effect in problem["effects"]]) == (host.pk, [web.pk, db.pk])
    assert (closed["title"], closed["type"]) == ("Over: Node not ready: host (prod, high)", "success")
    assert (ended["status"], ended["key"], ended["labels"]) == ("resolved", problem["key"], problem["labels"])
    assert not Notice.objects.exists()


def test_the_cause_that_hurts_most_comes_first(prod, channel, heard, webhook):
    open_finding(prod, "old"), open_finding(prod, "harmful", "medium", harm=9), lose_host(prod)
    open_finding(prod, "mild", "medium")
    assert heard() == ["new harmful", "new host", "new old", "new mild"]
    assert webhook.messages[0]["title"] == "4 new problems: App down: harmful (prod, medium), and more"
    assert "\n  What to do: Recover. https://moorage.test/nodes/1/recover/\n" in webhook.messages[0]["message"]


def test_an_effect_that_outlives_its_cause_is_told_unless_it_soon_follows(prod, channel, heard):
    host, db, web = lose_host(prod)
    heard()
    close_finding(host)
    for effect in (db, web):
        changes.update(effect, cause=None)
    assert heard(30) == []
    close_finding(web)
    assert heard(100) == ["outlived_cause db", "over host"]
    close_finding(db)
    assert heard() == ["over db"]


def test_other_news_neither_waits_for_effects_to_follow_their_cause_nor_hurries_them(prod, channel, heard):
    host, db, web = lose_host(prod)
    heard()
    changes.update(db, cause=None), changes.update(web, cause=None)
    close_finding(host), open_finding(prod, "other")
    assert heard(10) == ["new other", "over host"]
    close_finding(web)
    assert heard(100) == ["outlived_cause db"]


def test_an_effect_that_was_told_before_its_cause_is_told_again_once_if_it_outlives_that(prod, channel, heard):
    db = open_finding(prod, "db")
    heard()
    host = open_finding(prod, "host")
    changes.update(db, cause=host)
    assert heard() == ["new host"]
    close_finding(host), changes.update(db, cause=None)
    assert heard(200) == ["outlived_cause db", "over host"]


def test_a_snooze_that_runs_out_is_told_but_not_one_that_a_person_ends(prod, channel, heard):
    db, web = open_finding(prod, "db"), open_finding(prod, "web")
    heard()
    handling.snooze(db, SYSTEM, 0.01), handling.snooze(web, SYSTEM, 1)
    assert heard() == []
    handling.wake_snoozed(), handling.reopen(web, SYSTEM)
    assert heard(100) == ["snooze_ended db"]


def test_what_outlasts_its_silence_is_told_and_what_does_not_is_never_mentioned(prod, channel, heard):
    silence = Silence.objects.create(kind="app_down", ends_at=timezone.now() + timedelta(hours=1))
    db, web = (open_finding(prod, name, silence=silence) for name in ("db", "web"))
    assert heard() == []
    close_finding(web), changes.update(db, silence=None)
    assert heard() == ["silence_ended db"]


def test_a_finding_waits_for_its_cause_and_is_not_lost_though_no_event_says_that_it_has_one(prod, channel, heard):
    db = open_finding(prod, "db", awaits_cause=True)
    assert heard(100) == []
    changes.update(db, awaits_cause=False)
    assert heard(10) == ["new db"]


def test_a_new_channel_hears_what_is_open_already(prod, webhook, heard):
    lose_host(prod), close_finding(open_finding(prod, "past"))
    handling.acknowledge(open_finding(prod, "taken up"), SYSTEM)
    changes.update(changes.create(Operation(title="stuck")), state="needs_attention")
    changes.update(changes.create(Operation(title="failed")), state="failed")
    channel = add_channel({"name": "hook", "url": webhook.apprise_url, "enabled": False}, SYSTEM)
    edit_channel(channel, {"enabled": True}, SYSTEM)
    assert heard() == ["already_open host", "already_open stuck"]
    assert webhook.messages[0]["title"].startswith("2 open problems: Node not ready: host")


def test_a_wider_limit_or_another_url_brings_what_is_open_but_the_same_url_does_not(prod, channel, heard, webhook):
    open_finding(prod, "db"), open_finding(prod, "mild", "low")
    assert heard() == ["new db"]
    edit_channel(channel, {"findings": "low", "url": webhook.url}, SYSTEM)
    assert heard() == ["already_open mild"]
    edit_channel(channel, {"url": f"{webhook.url}/other"}, SYSTEM)
    assert heard() == ["already_open db", "already_open mild"]


def test_after_a_pause_it_hears_the_end_of_what_it_was_told_and_nothing_of_the_rest(prod, channel, heard):
    db = open_finding(prod, "db")
    heard()
    edit_channel(channel, {"enabled": False}, SYSTEM)
    missed = open_finding(prod, "missed")
    close_finding(db)
    edit_channel(channel, {"enabled": True}, SYSTEM)
    open_finding(prod, "fresh")
    assert heard() == ["new fresh", "over db"]
    close_finding(missed)
    assert heard() == []


@pytest.mark.parametrize("scheme", ["http", "json"])
@pytest.mark.parametrize(
    ("fault", "expected"),
    [({"reply": Reply(503)}, []), ({"reply": Reply(504)}, ["over db"]), ({"lose_reply": True}, ["over db"])],
)
def test_an_end_is_told_only_if_the_start_may_have_arrived(prod, channel, heard, webhook, scheme, fault, expected):
    edit_channel(channel, {"url": f"{scheme}://{webhook.address}/"}, SYSTEM)
    webhook.faults.append(Fault("POST", times=1, **fault))
    db = open_finding(prod, "db")
    heard(10)
    close_finding(db)
    assert heard() == expected


def test_what_falls_below_the_channels_severity_ends_there_and_is_new_if_it_rises_again(prod, channel, heard):
    db = open_finding(prod, "db")
    heard()
    for severity, rank, expected in [("medium", 1, []), ("low", 2, ["eased db"]), ("high", 0, ["new db"])]:
        changes.update(db, severity=severity, rank=rank)
        assert heard() == expected
    changes.update(db, severity="low", rank=2)
    heard()
    close_finding(db)
    assert heard() == []


def test_a_removed_clusters_problem_is_not_called_over(prod, channel, heard, webhook):
    open_finding(prod, "db")
    heard()
    remove_source(prod, "prod", SYSTEM)
    assert heard() == ["removed db"]
    assert (webhook.messages[1]["title"], webhook.messages[1]["type"]) == (
        "No longer watched: App down: db (prod, high)",
        "info",
    )


def test_a_stuck_operation_is_one_problem_with_its_finding_and_can_be_silent(prod, channel, heard, webhook):
    move, drain = (changes.create(Operation(title=title, cluster=prod)) for title in ("move", "drain"))
    silence = Silence.objects.create(kind="app_down", ends_at=timezone.now() + timedelta(hours=1))
    of_move = open_finding(prod, "move", subject_kind="operations", subject_id=move.pk)
    of_drain = open_finding(prod, "drain", subject_kind="operations", subject_id=drain.pk, silence=silence)
    open_finding(prod, "data", cause=of_move)
    for operation in (move, drain):
        changes.update(operation, state="needs_attention")
    assert heard() == ["new move"]
    assert webhook.messages[0]["problems"][0]["effect_count"] == 1
    changes.update(of_drain, silence=None), changes.update(move, state="failed")
    assert heard() == ["silence_ended drain", "new move", "over move"]


def test_kinds_limit_operations_too(prod, channel, heard):
    edit_channel(channel, {"kinds": ["maintenance_stuck"]}, SYSTEM)
    open_finding(prod, "db")
    for state in ("failed", "needs_attention"):
        changes.update(changes.create(Operation(title=state, cluster=prod)), state=state)
    assert heard() == ["new needs_attention"]


def test_a_storm_costs_as_many_queries_as_one_problem_and_a_quiet_look_reads_no_finding(prod, channel, clock):
    cloud = Cloud.objects.create(name="os")
    changes.update(prod, cloud=cloud)
    node = Node.objects.create(cluster=prod, name="host")

    def queries_for(count):
        for number in range(count):
            open_finding(prod, f"app-{number}"), open_finding(cloud, f"volume-{number}", node=node)
        clock.pass_seconds(40)
        with CaptureQueriesContext(connection) as queries:
            send_news(channel.pk)
        return [query["sql"] for query in queries]

    assert len(queries_for(1)) == len(queries_for(30))
    assert "volume-29 (prod on os, high)" in Channel.objects.get().deliveries.latest("pk").body
    queries_for(0)
    assert {"console_finding" in sql for sql in queries_for(0)} == {False}
