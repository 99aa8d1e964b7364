"""What an Alertmanager gets of a host's death and of a rollout. test_real_alertmanager.py has the real one."""

import pytest

from console.history.audit import SYSTEM
from console.notifications import channels
from console.notifications.sending import send_news
from providers.simulator.marathon import ExternalVolume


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
