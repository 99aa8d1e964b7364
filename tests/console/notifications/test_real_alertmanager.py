"""Debian's Alertmanager, judged by what it passes on to a receiver."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.utils import timezone

from console.history import changes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.notifications import channels
from console.notifications.sending import send_news
from providers.simulator.marathon import ExternalVolume, RexRay
from providers.simulator.power import PowerLink
from tests.labs.monitoring import Alertmanager
from tests.product import signed_in_session
from tests.waiting import until

pytestmark = pytest.mark.real


@pytest.fixture
def manager(webhook):
    with Alertmanager(webhook.url, prefix="/am") as server:
        yield server


def heard(webhook, status):
    return [alert for message in list(webhook.messages) for alert in message["alerts"] if alert["status"] == status]


@contextmanager
def each_second(*ticks):
    def run():
        while not done.wait(1):
            for tick in ticks:
                tick()

    done, thread = threading.Event(), threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(60)


@pytest.mark.long
def test_a_dead_host_is_one_alert_until_it_is_recovered_whoever_restarts(
    product, manager, webhook, mesos, marathon, simulated_openstack, tmp_path
):
    cloud = simulated_openstack
    agents = {name: mesos.add_agent(name) for name in "abc"}
    for name, agent in agents.items():
        cloud.add_server(name, agent.address)
    power, marathon.rexray = PowerLink(mesos, cloud), RexRay(cloud)
    volume = cloud.add_volume("db-data")
    routed = {"labels": {"traefik.enable": "true"}}
    for name, fields in {"/db": {"external": ExternalVolume("db-data")}, "/shop": routed, "/api": routed}.items():
        marathon.launch(marathon.add_app(name, instances=1, **fields), agents["a"])
    marathon.tick(2)
    [dead_server] = volume.attachments

    (config := tmp_path / "clouds.yaml").write_text(cloud.clouds_yaml())
    product.env["MOORAGE_APP_GRACE"] = "0"
    product.must("cloud", "add", "os", "--config", config)
    product.must("cluster", "add", "prod", mesos.url, "--cloud", "os", "--marathon", marathon.url, "--interval", 2)
    product.must("sync")
    product.up()
    token = product.must("token", "create", "admin").strip()
    api = signed_in_session(product.url, product.password)
    api.headers["Authorization"] = f"Bearer {token}"
    assert api.post(f"{product.url}/api/v1/channels/", json={"name": "am", "url": manager.channel_url}, timeout=60).ok

    # Marathon's clock stands still, so nothing is replaced until the recovery.
    mesos.disconnect(agents["a"])
    until(lambda: heard(webhook, "firing"), 120, "the alert", 0.2)
    mesos.make_unreachable(agents["a"])
    until(lambda: manager.firing()[0]["annotations"].get("effects", "").count("App is down") == 3, 120, interval=0.5)
    [alert] = manager.firing()
    labels = {"alertname": "node_not_ready", "severity": "high", "subject": "a", "cluster": "prod"}
    assert (alert["labels"], alert["annotations"]["action"]) == (labels, "Recover")
    assert "db-data" in alert["annotations"]["effects"]
    assert api.get(alert["annotations"]["action_url"], timeout=60).status_code == 200

    manager.stop(), manager.start()
    until(manager.firing, 120, "the alert to be sent again", 0.5)
    product.down()
    assert [each["labels"] for each in manager.firing()] == [labels]
    assert heard(webhook, "resolved") == []

    with each_second(cloud.advance, power.tick, marathon.tick):
        product.must("node", "recover", "a", "--yes", "--reason", "It hangs.")
    assert len(volume.attachments) == 1
    assert dead_server not in volume.attachments
    manager.stop(), manager.start()
    product.must("sync")  # on a slow machine its data would be stale by now, which is a problem of its own
    product.up()
    until(lambda: heard(webhook, "resolved"), 120, "the resolution", 0.2)
    told = [(each["status"], each["labels"]) for message in webhook.messages for each in message["alerts"]]
    assert (told, manager.firing()) == ([("firing", labels), ("resolved", labels)], [])


def test_500_alerts_with_any_text_are_accepted_and_resolved_when_their_channel_goes(transactional_db, manager, webhook):
    prod, opened_at = changes.create(Cluster(name="prod")), timezone.now() - timedelta(hours=1)
    names = ["twin", "twin", "", 'é"{{ . }}\n\\', *(f"node-{n}" for n in range(496))]
    values = {"kind": "node_not_ready", "severity": "high", "subject_id": 1, "cluster": prod, "opened_at": opened_at}
    Finding.objects.bulk_create(Finding(key=str(n), subject=name, **values) for n, name in enumerate(names))
    channel = channels.add_channel({"name": "am", "url": manager.channel_url}, SYSTEM)
    send_news(channel.pk)
    [message] = until(lambda: list(webhook.messages), what="the alerts")
    assert sorted(alert["labels"].get("subject", "") for alert in message["alerts"]) == sorted(names)

    channels.remove_channel(channel, SYSTEM)
    assert manager.firing() == []
    until(lambda: len(heard(webhook, "resolved")) == 500, what="their resolution")


def test_a_test_reaches_the_receiver_and_a_wrong_prefix_says_so(db, manager, webhook):
    channel = channels.add_channel({"name": "am", "url": manager.channel_url.removesuffix("/am")}, SYSTEM)
    assert "Check the URL's port and path prefix." in channels.send_test(channel, SYSTEM).error
    channels.edit_channel(channel, {"url": manager.channel_url}, SYSTEM)
    assert channels.send_test(channel, SYSTEM).error == ""
    [alert] = until(lambda: heard(webhook, "firing"), what="the test")
    assert alert["labels"]["alertname"] == "moorage_test"
