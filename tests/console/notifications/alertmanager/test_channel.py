"""An Alertmanager channel that is edited, paused, removed, held or cut off leaves nothing wrongly firing."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from console.history import changes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.history import AuditEntry
from console.models.notifications import Channel, SentAlert
from console.models.restores import RestoreHold
from console.notifications import channels
from console.restores import review
from providers.simulator.server import Fault, Reply
from tests.fixtures.alertmanager import StandIn
from tests.fixtures.alerts import close_finding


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
    close_finding(before), find("b")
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
    close_finding(closed)
    wait(3)
    assert (manager.firing(), len(manager.alerts)) == ([kept.subject], 2)


@pytest.mark.slow
def test_its_pages_say_what_fires_and_what_removing_it_does(channel, wait, find, client, django_user_model):
    find("a"), (closed := find("b"))
    wait()
    close_finding(closed)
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
    close_finding(closed), find("b")
    with committed():
        channels.remove_channel(spare, SYSTEM)
    wait(31, 31)
    assert (len(manager.requests), review.pending(SYSTEM).alerts) == (0, {})
    review.release(SYSTEM)
    wait(3)
    assert manager.firing() == ["b"]
