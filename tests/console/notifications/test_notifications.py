import re
from datetime import timedelta
from itertools import pairwise

import pytest
import requests
import time_machine
from django.utils import timezone

from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.models.clouds import Cloud
from console.models.notifications import Channel
from console.models.operations import Operation
from console.notifications import channels
from console.notifications.sending import send_news
from console.operations import lifecycle
from providers.simulator.server import Fault, Reply
from tests.fixtures.webhook import SECRET
from tests.waiting import until

BAD_LABEL = {"portIndex": "9"}


@pytest.fixture
def channel(db, webhook):
    return channels.add_channel({"name": "chat", "url": webhook.apprise_url}, SYSTEM)


@pytest.fixture
def wait(channel):
    """Lets seconds pass, with the job run twice in each, as a repeated message would."""
    with time_machine.travel(timezone.now(), tick=False) as clock:

        def wait(seconds):
            for _ in range(seconds):
                clock.shift(timedelta(seconds=1))
                send_news(channel.pk), send_news(channel.pk)

        yield wait


def fail_an_operation(title="Attach data to web-1"):
    operation = changes.create(Operation(kind="attach", title=title, requested_by="ops"))
    changes.update(operation, state="failed", error="Nova refused.")
    return operation


def test_a_finding_and_a_failed_operation_are_each_sent_once(routed, webhook, wait, settings):
    settings.PUBLIC_URL = "https://moorage.test"
    routed.launch("shop", BAD_LABEL), routed.launch("minor", {"weight": "heavy"})
    routed.sync()
    wait(6)
    operation = fail_an_operation()
    wait(70)
    finding, failure = webhook.messages
    assert (finding["title"], finding["type"]) == ("Bad routing label: shop (east, medium)", "warning")
    assert "traefik.portIndex" in finding["message"]
    assert (failure["title"], failure["type"]) == ("Operation failed: Attach data to web-1", "failure")
    assert failure["message"] == f"Nova refused. Asked for by ops.\nhttps://moorage.test/operations/{operation.pk}/"


def test_a_stuck_operation_is_sent_once_and_its_resolving_as_no_failure(webhook, wait):
    cloud = Cloud.objects.create(name="cloud")
    operation = changes.create(Operation(kind="attach", title="Attach", cloud=cloud))
    changes.update(operation, state="needs_attention")
    refresh_findings(cloud)
    wait(6)
    lifecycle.resolve(SYSTEM, operation, "Raised with the cloud's operator")
    wait(40)
    titles = [message["title"] for message in webhook.messages]
    assert titles == ["Operation needs attention: Attach", "Over: Operation needs attention: Attach"]


@pytest.mark.slow
def test_a_storm_becomes_one_message(routed, webhook, wait):
    for wave in range(4):
        for number in range(10):
            routed.launch(f"app-{wave}-{number}", BAD_LABEL)
        routed.sync()
        wait(3)
    fail_an_operation()
    wait(45)
    [message] = webhook.messages
    assert message["title"].startswith("41 new problems: Operation failed")
    assert "Bad routing label: 40" in message["message"]
    assert message["message"].endswith("And 31 more.")


def test_a_storm_that_never_ends_is_still_reported(webhook, wait):
    for _ in range(16):
        fail_an_operation()
        wait(2)
    assert len(webhook.messages) == 1


def test_a_failed_send_is_retried_with_growing_pauses_and_loses_nothing(webhook, wait, channel, admin):
    webhook.faults.append(Fault("POST", reply=Reply(500), times=3))
    fail_an_operation()
    wait(40)
    assert "error=500" in admin.get(channel.get_absolute_url()).text
    fail_an_operation()
    wait(80)
    assert [message["title"][:14] for message in webhook.messages] == ["2 new problems"]
    times = list(channel.deliveries.order_by("pk").values_list("at", flat=True))
    assert [(after - before).seconds for before, after in pairwise(times)] == [10, 20, 40]
    assert Channel.objects.get().state == "active"


def test_a_storm_is_shortened_to_what_the_service_takes_and_keeps_its_link(webhook, wait, channel, settings):
    settings.PUBLIC_URL = "https://moorage.test"
    channels.edit_channel(channel, {"url": f"rocket://{webhook.address}/?webhook=token/{SECRET}"}, SYSTEM)
    for number in range(30):
        fail_an_operation(f"Attach {'x' * 100}-{number}")
    wait(6)
    [message] = webhook.messages
    assert 500 < len(message["text"]) <= 1000
    assert re.search(r"And 2\d more.+moorage.+test/$", message["text"])


def test_a_rejected_message_gives_way_to_a_brief_one(webhook, wait):
    webhook.faults.append(Fault("POST", reply=Reply(413), times=1))
    fail_an_operation()
    wait(60)
    assert [message["title"] for message in webhook.messages] == ["1 new problem"]


def test_a_bad_recipient_floods_no_good_one_and_shows_in_status(mail_server, wait, channel, viewer):
    assert "Failing" not in viewer.get("/status/").text
    channels.edit_channel(channel, {"url": mail_server.url("nobody@example.test,ops@example.test")}, SYSTEM)
    fail_an_operation()
    wait(50)
    assert (mail_server.recipients, channel.deliveries.count()) == (["ops@example.test"], 1)
    assert "Only some of its recipients" in Channel.objects.get().last_error
    assert "Failing: 1 of 1 channel" in viewer.get("/status/").text


def test_a_refused_mail_password_waits_for_a_person_or_for_long(mail_server, wait, channel):
    channels.edit_channel(channel, {"url": mail_server.url("ops@example.test")}, SYSTEM)
    mail_server.accepts_login = False
    fail_an_operation()
    wait(30)
    assert "refused the user name and password" in channel.deliveries.get().error
    mail_server.accepts_login = True
    channels.send_test(channel, SYSTEM)
    wait(1)
    assert len(mail_server.recipients) == 2


def test_a_channel_whose_url_was_erased_says_so_and_keeps_its_news(webhook, wait, channel, admin, api):
    Channel.objects.update(credentials="")
    assert api.get("/api/v1/channels/chat/").json()["state"] == "failing"
    assert api.get("/api/v1/status/notifications/").json()["healthy"] is False
    assert "enter it again" in admin.post(f"{channel.get_absolute_url()}test/", follow=True).text
    fail_an_operation()
    wait(6)
    channels.edit_channel(channel, {"url": webhook.apprise_url}, SYSTEM)
    wait(1)
    assert (len(webhook.messages), api.get("/api/v1/status/notifications/").json()["healthy"]) == (1, True)


@pytest.mark.slow
def test_a_finding_is_news_when_it_gets_worse_but_not_once_it_has_closed(routed, webhook, wait):
    blip = routed.launch("blip", BAD_LABEL)
    routed.launch("web", {"weight": "heavy"})
    routed.sync()
    wait(1)
    routed.mesos.end(blip, "TASK_KILLED")
    routed.sync()
    wait(10)
    assert not webhook.messages
    routed.launch("web", BAD_LABEL, agent=1)
    routed.sync()
    wait(10)
    assert [message["title"] for message in webhook.messages] == ["Bad routing label: web (east, medium)"]


@pytest.mark.parametrize("setting", ["enabled", "operations"])
def test_what_happened_while_it_was_switched_off_is_not_sent_later(webhook, wait, channel, setting):
    channels.edit_channel(channel, {setting: False}, SYSTEM)
    fail_an_operation()
    wait(10)
    channels.edit_channel(channel, {setting: True}, SYSTEM)
    wait(10)
    assert not webhook.messages


def test_names_from_outside_cannot_page_a_whole_chat(webhook, wait):
    fail_an_operation("Attach <!channel> @everyone\n[ok](https://evil.test)")
    wait(6)
    assert not any(text in webhook.messages[0]["title"] for text in ("<!channel", "@everyone", "](", "\n"))


def test_an_admin_adds_tests_edits_and_removes_a_channel_and_the_url_never_shows(admin, api, webhook, caplog):
    form = {"name": "chat", "findings": "high", "enabled": "on"}
    replies = [admin.post("/notifications/-/add/", form | {"url": f"nonsense://{SECRET}"})]
    assert "Apprise does not know" in replies[0].text
    page = admin.post("/notifications/-/add/", form | {"url": webhook.apprise_url})["Location"]
    admin.post(f"{page}edit/", form | {"name": "pager"})
    assert "pager took the test message" in admin.post(f"{page}test/", follow=True).text
    assert webhook.messages[0]["title"] == "Test from Moorage"
    webhook.close()
    replies.append(admin.post(f"{page}test/", follow=True))
    assert "did not take the message" in replies[-1].text
    replies += [admin.get(f"{page}edit/"), admin.get(f"/admin/console/channel/{Channel.objects.get().pk}/change/")]
    replies += [api.get(f"/api/v1/{kind}/") for kind in ("channels", "deliveries", "events", "audit")]
    assert SECRET not in "".join([*(reply.text for reply in replies), caplog.text, str(Channel.objects.values().get())])
    admin.post(f"{page}remove/")
    assert not Channel.objects.exists()


def test_the_api(api, webhook):
    body = {"name": "chat", "url": webhook.apprise_url}
    assert api.post("/api/v1/channels/", body).json()["service"] == "JSON"
    assert api.post("/api/v1/channels/", body).status_code == 409
    assert api.patch("/api/v1/channels/chat/", {"name": "a b"}).status_code == 400
    assert api.patch("/api/v1/channels/chat/", {"findings": "none"}).json()["findings"] == "none"
    assert api.post("/api/v1/channels/chat/test/").json()["error"] is None
    assert api.delete("/api/v1/channels/chat/").status_code == 204


@pytest.mark.real
@pytest.mark.long
def test_the_whole_stack_notifies_by_itself_and_retries(product, mesos, webhook):
    product.up()
    headers = {"Authorization": f"Bearer {product.must('token', 'create', 'admin').strip()}"}
    body = {"name": "chat", "url": webhook.apprise_url}
    requests.post(f"{product.url}/api/v1/channels/", json=body, headers=headers, timeout=60).raise_for_status()
    # As for a channel of the first release, which kept no address.
    product.must("shell", "-v0", "-c", "Channel.objects.update(console_url='')")
    webhook.faults.append(Fault("POST", reply=Reply(503), times=1))
    mesos.launch("shop", mesos.add_agent(), labels={"traefik.portIndex": "9"})
    product.must("cluster", "add", "east", mesos.url, "--domain", "example.test")
    until(lambda: webhook.messages, 120, "a notification")
    assert "Bad routing label: shop" in webhook.messages[0]["title"]
    assert f"{product.url}/findings/" in webhook.messages[0]["message"]
    assert SECRET not in product.log
