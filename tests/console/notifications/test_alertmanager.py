"""The Alertmanager channel, against a stand-in. test_real_alertmanager.py has the real one."""

from datetime import datetime, timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.findings import handling
from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding, Severity
from console.models.history import AuditEntry
from console.models.notifications import Channel, SentAlert
from console.models.operations import Operation
from console.models.restores import RestoreHold
from console.models.silences import Silence
from console.notifications import channels
from console.notifications.sending import send_news, wake_due_channels
from console.operations import lifecycle
from console.queue import broker
from console.restores import review
from providers.simulator.marathon import ExternalVolume
from providers.simulator.server import Fault, Reply, Server


class StandIn(Server):
    """Keeps the last word on each label set."""

    def __init__(self):
        self.alerts = {}
        super().__init__(self.take)
        self.channel_url = f"alertmanager://{self.address}"

    def take(self, request):
        posted = {frozenset(alert["labels"].items()): alert for alert in request.json()}
        assert len(posted) == len(request.json())
        assert all(moment(alert["startsAt"]) <= moment(alert["endsAt"]) for alert in posted.values())
        self.alerts |= posted
        return Reply()

    def firing(self, label="subject"):
        alerts = (alert for alert in self.alerts.values() if moment(alert["endsAt"]) > timezone.now())
        return sorted(alert["labels"].get(label, "") for alert in alerts)

    def notes(self, **labels):
        [alert] = (alert for key, alert in self.alerts.items() if key >= labels.items())
        return alert["annotations"]


moment = datetime.fromisoformat


@pytest.fixture
def manager():
    with StandIn() as server:
        yield server


@pytest.fixture
def prod(db):
    return changes.create(Cluster(name="prod"))


@pytest.fixture
def channel(prod, manager, settings):
    settings.PUBLIC_URL = "https://moorage.test"
    return channels.add_channel({"name": "pager", "url": manager.channel_url}, SYSTEM)


@pytest.fixture
def wait(channel, monkeypatch):
    """Lets seconds pass, in steps, with a turn for the channel whenever beat would wake a worker for it."""
    monkeypatch.setattr(broker, "wake", lambda job, *pks, **_: job == "moorage.notify" and send_news(*pks))
    with time_machine.travel(timezone.now(), tick=False) as clock:

        def wait(*steps):
            for seconds in steps or (4, 4):
                clock.shift(timedelta(seconds=seconds))
                wake_due_channels()

        wait.clock = clock
        yield wait


@pytest.fixture
def find(prod):
    def find(subject="a", kind="node_not_ready", severity="high", **values):
        values = {"cluster": prod, "title": "Trouble", "subject_kind": "nodes", "subject_id": 1} | values
        key, rank = str(Finding.objects.count()), Severity.values.index(severity)
        return changes.create(Finding(kind=kind, key=key, subject=subject, severity=severity, rank=rank, **values))

    return find


@pytest.fixture
def committed(django_capture_on_commit_callbacks):
    return lambda: django_capture_on_commit_callbacks(execute=True)


def close(finding):
    changes.update(finding, state="closed", gone_at=timezone.now())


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
        close(finding)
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
    close(first)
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
    close(dead)
    wait(3)
    changes.update(lasting, cause=None), changes.update(passing, cause=None)
    wait(3, 40)
    assert manager.firing() == []
    close(passing)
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


def test_limits_hold_and_an_edit_of_them_takes_effect(prod, channel, manager, wait, find):
    lab = changes.create(Cluster(name="lab"))
    channels.edit_channel(channel, {"clusters": [lab]}, SYSTEM)
    find("a"), find("b", cluster=lab), find("c", cluster=lab, severity="low")
    wait()
    assert [alert["labels"]["subject"] for alert in manager.alerts.values()] == ["b"]
    channels.edit_channel(channel, {"clusters": [prod]}, SYSTEM)
    wait(3)
    assert (manager.firing(), "limits" in manager.notes(subject="b")["ended"]) == (["a"], True)


@pytest.mark.slow
def test_an_alert_that_moves_to_another_channel_is_not_resolved_there(channel, manager, wait, find, committed):
    find()
    with StandIn() as elsewhere:
        third = channels.add_channel({"name": "third", "url": elsewhere.channel_url}, SYSTEM)
        channels.add_channel({"name": "heir", "url": manager.channel_url}, SYSTEM)
        wait()
        for each in (channel, third):
            channels.edit_channel(each, {"kinds": ["app_down"]}, SYSTEM)
        wait(3)
        assert (manager.firing(), elsewhere.firing()) == (["a"], [])
    with committed():
        channels.remove_channel(channel, SYSTEM)
    assert manager.firing() == ["a"]


def test_a_removed_clusters_alerts_are_resolved(manager, wait, find):
    finding = find()
    wait()
    changes.delete(finding)
    wait(3)
    assert (manager.firing(), manager.notes()["ended"]) == ([], "Its cluster or cloud was removed.")


@pytest.mark.slow
def test_pausing_moving_or_removing_a_channel_leaves_nothing_firing(channel, manager, wait, find, committed):
    def edit(**values):
        with committed():
            channels.edit_channel(channel, values, SYSTEM)

    find()
    wait()
    edit(url=f"alertmanager://bo:new-password@{manager.address}", name="renamed")
    assert manager.firing() == ["a"]
    edit(enabled=False)
    wait(31)
    assert (manager.firing(), manager.notes()["ended"]) == ([], "It may not be over, but its channel was paused.")
    edit(enabled=True)
    wait(3)
    assert manager.firing() == ["a"]
    with StandIn() as other:
        edit(url=other.channel_url)
        wait(3)
        assert (manager.firing(), other.firing()) == ([], ["a"])
        with committed():
            channels.remove_channel(channel, SYSTEM)
        assert (other.firing(), SentAlert.objects.count()) == ([], 0)


def test_alerts_that_cannot_be_withdrawn_are_on_record(channel, manager, wait, find, committed):
    find()
    wait()
    manager.close()
    with committed():
        channels.remove_channel(channel, SYSTEM)
    entry = AuditEntry.objects.latest("pk")
    assert (entry.action, entry.name, Channel.objects.count()) == ("abandon alerts", "pager", 0)
    assert entry.detail.startswith("1 alert may fire for another 24 hours. Alertmanager did not take the alerts")


@pytest.mark.slow
def test_a_channel_removed_in_the_middle_of_a_send_leaves_nothing_firing(
    transactional_db, channel, manager, wait, find
):
    def remove_first(request, answer):
        manager.around = None
        channels.remove_channel(channel, SYSTEM)
        connection.close()
        return answer(request)

    find()
    manager.around = remove_first
    wait()
    assert (len(manager.requests), manager.firing()) == (3, [])


def test_an_outage_of_alertmanager_loses_nothing(channel, manager, wait, find):
    before = find("a")
    manager.faults.append(Fault("POST", lose_reply=True))
    wait()
    assert manager.firing() == ["a"]
    manager.faults[:] = [Fault("POST", reply=Reply(503))]
    close(before), find("b")
    wait(30, 1800, 1800)
    channel.refresh_from_db()
    assert (channel.state, channel.problem) == ("failing", "Alertmanager did not take the alerts: HTTP 503.")
    manager.faults.clear()
    wait(30)
    channel.refresh_from_db()
    assert (manager.firing(), channel.state) == (["b"], "active")


def test_a_clock_set_back_neither_stops_nor_spoils_alerts(manager, wait, find):
    kept, closed = find("a"), find("b")
    wait()
    wait.clock.shift(timedelta(hours=-1))
    Channel.objects.update(next_look_at=timezone.now())  # as beat does
    manager.alerts.clear()
    close(closed)
    wait(3)
    assert (manager.firing(), len(manager.alerts)) == ([kept.subject], 2)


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
def test_its_pages_say_what_fires_and_what_removing_it_does(channel, wait, find, client, django_user_model):
    find("a"), (closed := find("b"))
    wait()
    close(closed)
    wait(3)
    client.force_login(django_user_model.objects.create(username="root", role="admin"))
    assert "<dt>Alerts firing</dt><dd>1</dd>" in client.get(channel.get_absolute_url()).text
    assert "its alerts are resolved" in client.get(f"{channel.get_absolute_url()}remove/").text


def test_a_test_is_a_low_alert_that_ends_by_itself(channel, manager, wait):
    assert channels.send_test(channel, SYSTEM).error == ""
    assert (manager.firing("alertname"), manager.firing("severity")) == (["moorage_test"], ["low"])
    assert "asked for this test of the channel pager" in manager.notes()["description"]
    wait(301)
    assert manager.firing() == []


@pytest.mark.slow
def test_a_held_console_sends_nothing_and_catches_up_when_released(channel, manager, wait, find, committed):
    spare = channels.add_channel({"name": "spare", "url": f"{manager.channel_url}/spare"}, SYSTEM)
    closed = find("a")
    wait()
    RestoreHold.objects.create(backup_made_at=timezone.now())
    manager.requests.clear()
    close(closed), find("b")
    with committed():
        channels.remove_channel(spare, SYSTEM)
    wait(31, 31)
    assert (len(manager.requests), review.pending(SYSTEM).alerts) == (0, {})
    review.release(SYSTEM)
    wait(3)
    assert manager.firing() == ["b"]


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


def look(clock, channel):
    clock.pass_seconds(6)
    send_news(channel.pk)


@pytest.mark.long
def test_no_step_of_a_hosts_death_and_recovery_is_another_alert(outage, manager):
    """Marathon tries `logs` elsewhere again and again, and it fails for want of its volume."""
    outage.cloud.add_volume("logs-data")
    outage.add("/logs", external=ExternalVolume("logs-data"))
    channel = channels.add_channel({"name": "pager", "url": manager.channel_url}, SYSTEM)
    outage.kill()
    for _ in range(8):
        outage.clock.pass_seconds(10)
        outage.marathon.tick(4)
        outage.sync()
        look(outage.clock, channel)
    assert (manager.firing(), "crash-looping: logs" in manager.notes()["effects"]) == (["a"], True)
    recovery = outage.recover()
    for _ in range(40):
        outage.sync()  # a recovery goes only by a sync that is seconds old
        outage.turn(recovery)
        outage.sync()
        look(outage.clock, channel)
        if recovery.finished:
            break
    assert (recovery.state, manager.firing()) == ("succeeded", [])
    assert [alert["annotations"]["summary"] for alert in manager.alerts.values()] == ["Node not ready: a (main, high)"]
    assert "It has been recovered" in manager.notes()["ended"]


@pytest.mark.slow
def test_a_clean_rollout_sends_nothing(rack, manager):
    rack.run_app("web", 5, labels={"moorage.minimum": "1"})
    channel = channels.add_channel({"name": "pager", "url": manager.channel_url}, SYSTEM)
    rollout = rack.start("reboot", ["a1", "b1"])
    rack.run(rollout, until=lambda: look(rack.clock, channel) or rollout.finished)
    assert (rollout.state, [request.json() for request in manager.requests]) == ("succeeded", [])
