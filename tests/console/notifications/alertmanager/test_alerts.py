"""Which alerts fire in an Alertmanager, with which labels, and when they are resolved."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.findings import handling
from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.models.clouds import Cloud
from console.models.notifications import SentAlert
from console.models.operations import Operation
from console.models.silences import Silence
from console.notifications import channels
from console.operations import lifecycle
from tests.fixtures.alerts import close_finding


def test_a_cause_is_one_alert_that_is_kept_firing_and_resolved(channel, manager, wait, find):
    dead = find(message="It is gone, @channel.", action_label="Recover", action_url="/nodes/1/recover/")
    effects = [find(name, "app_down", cause=dead) for name in ("db", "web")]
    wait()
    [[alert]] = (request.json() for request in manager.requests)
    assert alert["labels"] == {"alertname": "node_not_ready", "severity": "high", "subject": "a", "cluster": "prod"}
    assert alert["annotations"] == {
        "summary": "Trouble: a (prod, high)",
        "description": "It is gone, @\N{ZERO WIDTH SPACE}channel.",
        "effects": "- Trouble: web (prod, high)\n- Trouble: db (prod, high)",
        "action": "Recover",
        "action_url": "https://moorage.test/nodes/1/recover/",
        "link": f"https://moorage.test/findings/{dead.pk}/",
    }
    assert alert["generatorURL"] == alert["annotations"]["link"]

    manager.alerts.clear()  # a restart
    wait(10, 10, 11)
    assert (manager.firing(), len(manager.requests)) == (["a"], 2)
    assert manager.requests[-1].json()[0]["startsAt"] == alert["startsAt"]
    wait.clock.shift(timedelta(hours=23))  # with Moorage down
    assert manager.firing() == ["a"]

    for finding in (dead, *effects):
        close_finding(finding)
    wait(3)
    assert (manager.firing(), manager.notes()["ended"]) == ([], "It is over.")
    manager.alerts.clear()
    wait(31)
    assert (manager.firing(), manager.notes()["ended"]) == ([], "It is over.")
    wait(900)
    manager.requests.clear()
    wait(60, 60)
    assert (len(manager.requests), SentAlert.objects.count()) == (0, 0)
    assert [each.title for each in channel.deliveries.order_by("pk")] == ["1 alert firing", "1 alert resolved"]


def test_what_fires_keeps_firing_while_it_awaits_another_cause(manager, wait, find):
    finding = find("db")
    wait()
    changes.update(finding, awaits_cause=True)
    wait(31, 31)
    assert manager.firing() == ["db"]


def test_nothing_fires_before_its_cause_is_known(manager, wait, find):
    waiting, young = find("db", awaits_cause=True), find("web")
    wait(3)
    changes.update(young, cause=find("a"))
    wait(3, 3, 60)
    assert manager.firing() == ["a"]
    changes.update(waiting, awaits_cause=False)
    wait(3)
    assert (manager.firing(), len(manager.alerts)) == (["a", "db"], 2)


def test_a_new_severity_or_name_resolves_the_old_labels(prod, manager, wait, find):
    finding = find(severity="medium")
    wait()
    changes.update(finding, severity="high", rank=0)
    wait(3)
    assert manager.firing("severity") == ["high"]
    assert manager.notes(severity="medium")["ended"].startswith("It is not over")
    changes.update(prod, name="live")
    wait(31)
    assert manager.firing("cluster") == ["live"]
    changes.update(prod, name="prod")
    wait(31)
    assert (manager.firing("cluster"), "ended" in manager.notes(cluster="prod", severity="high")) == (["prod"], False)


def test_namesakes_never_share_labels_and_keep_their_own(manager, wait, find):
    first, second, third = find("data"), find("data"), find("data", severity="medium")
    wait()
    assert manager.firing("id") == ["", "", str(second.pk)]
    changes.update(third, severity="high", rank=0)
    wait(3)
    assert manager.firing("id") == ["", str(second.pk), str(third.pk)]
    close_finding(first)
    wait(3, 31)
    assert manager.firing("id") == [str(second.pk), str(third.pk)]


@pytest.mark.slow
def test_what_is_taken_up_or_explained_is_not_over_and_what_was_never_sent_stays_unsent(manager, wait, find):
    acknowledged, snoozed, explained = find("a"), find("b"), find("c")
    wait()
    handling.acknowledge(acknowledged, SYSTEM), handling.snooze(snoozed, SYSTEM, 1)
    changes.update(explained, cause=acknowledged)
    handling.snooze(find("d"), SYSTEM, 1)
    wait(31, 31)
    assert manager.firing() == ["a", "b", "c"]
    assert manager.notes(subject="a")["state"] == "acknowledged by moorage"
    assert manager.notes(subject="c")["cause"] == "Trouble: a (prod, high)"
    wait(3600)
    handling.wake_snoozed()
    wait(3)
    assert manager.firing() == ["a", "b", "c", "d"]


@pytest.mark.parametrize("was_sent", [True, False])
def test_an_effect_fires_only_if_it_outlives_its_cause_by_the_grace(manager, wait, find, settings, was_sent):
    settings.APP_GRACE = timedelta(seconds=60)
    dead = find("a", state="open" if was_sent else "acknowledged")
    lasting, passing = find("db", cause=dead), find("web", cause=dead)
    wait()
    close_finding(dead)
    wait(3)
    changes.update(lasting, cause=None), changes.update(passing, cause=None)
    wait(3, 40)
    assert manager.firing() == []
    close_finding(passing)
    wait(10, 10)
    assert (manager.firing(), len(manager.alerts)) == (["db"], 1 + was_sent)


def test_a_silence_ends_an_alert_until_the_problem_outlasts_it(prod, manager, wait, find):
    silence = Silence.objects.create(cluster=prod, ends_at=timezone.now())
    sent, unsent = find("a"), find("b", silence=silence)
    wait()
    changes.update(sent, silence=silence)
    wait(3)
    assert (manager.firing(), manager.notes()["ended"][:29]) == ([], "It is not over, but silenced.")
    changes.update(sent, silence=None), changes.update(unsent, silence=None)
    wait(3)
    assert manager.firing() == ["a", "b"]


def test_a_removed_clusters_alerts_are_resolved(manager, wait, find):
    finding = find()
    wait()
    changes.delete(finding)
    wait(3)
    assert (manager.firing(), manager.notes()["ended"]) == ([], "Its cluster or cloud was removed.")


@pytest.mark.slow
@pytest.mark.parametrize("findings", ["medium", "none"])
def test_a_stuck_operation_fires_until_it_is_resolved_and_a_failed_one_for_an_hour(channel, manager, wait, findings):
    channels.edit_channel(
        channel, {"findings": findings, "kinds": ["volume_operation_stuck", "operation_failed"]}, SYSTEM
    )
    cloud = Cloud.objects.create(name="os")
    stuck, failed = (changes.create(Operation(kind="attach", title=title, cloud=cloud)) for title in "ab")
    changes.update(stuck, state="needs_attention")
    lifecycle.finish(failed, Operation.State.FAILED, error="Nova refused.")
    refresh_findings(cloud)
    wait()
    assert manager.firing("alertname") == ["operation_failed", "volume_operation_stuck"]
    assert manager.firing("cloud") == ["os", "os"]
    wait(3600)
    assert manager.firing("alertname") == ["volume_operation_stuck"]
    lifecycle.resolve(SYSTEM, stuck, "Raised with the cloud's operator")
    refresh_findings(cloud)
    wait(3)
    assert manager.firing() == []


@pytest.mark.slow
def test_500_lost_nodes_are_one_request_and_few_queries(channel, manager, wait, find):
    nodes = [find(f"node-{n}", message="Mesos cannot reach its agent. " * 10) for n in range(500)]
    for node in nodes[:100]:
        find(f"app-{node.pk}", "app_down", cause=node)
    with CaptureQueriesContext(connection) as queries:
        wait(6)
    assert (len(manager.requests), len(manager.firing()), len(queries) < 60) == (1, 500, True)
    [delivery] = channel.deliveries.all()
    assert (delivery.title, delivery.body.splitlines()[-1]) == ("500 alerts firing", "And 490 more.")
