"""What the hosted services get, on stand-ins that hold their limits."""

import subprocess

import pytest

from console.history import changes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.notifications import Delivery
from console.models.operations import Operation
from console.notifications.channels import add_channel
from console.refresh.runner import sync_now
from providers.simulator.server import Fault, Reply
from tests.fixtures.alerts import close_finding, open_finding

pytestmark = pytest.mark.slow

SITE = "https://moorage.operations.example.test"


@pytest.fixture
def prod(clock, settings):
    settings.PUBLIC_URL = SITE
    return Cluster.objects.create(name="prod")


@pytest.fixture
def services(slack, discord, mail_server, pagerduty, webhook):
    """A channel for each, and a function that gives the texts that each has taken."""
    urls = [slack.channel_url, discord.channel_url, mail_server.url("ops@example.test"), pagerduty.channel_url]

    def add(**values):
        for number, url in enumerate([*urls, webhook.url]):
            add_channel({"name": f"channel-{number}", "url": url, **values}, SYSTEM)

    def texts():
        assert list(Delivery.objects.exclude(error="").values_list("error")) == []
        return {
            "slack": slack.texts,
            "discord": discord.texts,
            "mail": [mail.get_body(["plain"]).get_content() for mail in mail_server.messages],
            "pagerduty": [event.get("payload", {}).get("summary", "resolve") for event in pagerduty.events],
            "webhook": [message["message"] for message in webhook.messages],
        }

    return add, texts


def test_losing_500_nodes_at_once_is_one_message_for_each_service(
    clock, mesos, store_cluster, services, pass_time, settings, pagerduty
):
    settings.PUBLIC_URL, settings.APP_GRACE, (add, texts) = SITE, settings.APP_GRACE * 0, services
    agents = [mesos.add_agent(f"worker-{number:03}.{'rack-' * 8}mesos.test") for number in range(600)]
    for number in range(20):
        mesos.launch(f"app-{number}", agents[number])
    cluster = store_cluster(mesos, interval=86_400)
    assert not sync_now(cluster).error
    add()
    for agent in agents[:500]:
        mesos.make_unreachable(agent)
    assert not sync_now(cluster).error
    pass_time(80)
    cause = Finding.objects.get(kind="nodes_lost")
    assert cause.effects.filter(kind="node_not_ready").count() == 500
    for service, taken in texts().items():
        [text] = taken
        assert "Node not ready: 500" in text, service
        assert f"{SITE}{cause.get_absolute_url()}" in text, service
        assert cause.action_label in text, service
    for agent in agents[:500]:
        mesos.reconnect(agent)
    assert not sync_now(cluster).error
    pass_time(80)
    assert {service: len(taken) for service, taken in texts().items()} == dict.fromkeys(texts(), 2)
    assert pagerduty.open == {}


def test_the_longest_texts_unfolded_fit_too_and_keep_a_link(prod, services, pass_time, webhook):
    add, texts = services
    add(send_resolved=False, fold_effects=False)
    long = {"message": "<&é> " * 400, "action_label": "a" * 100, "action_url": f"/{'b' * 200}/"}
    with changes.writing():
        for number in range(500):
            open_finding(prod, f"{number}-{'<é>' * 80}", **long)
    pass_time()
    for service, taken in texts().items():
        [text] = taken
        assert text.strip().endswith(f"{SITE}/"), service
    [message] = webhook.messages
    assert len(webhook.requests[0].body) < 600_000
    assert len(message["problems"]) + message["problems_left_out"] == 500


def test_pagerduty_gets_an_incident_for_each_problem_within_its_rate(prod, pagerduty, pass_time):
    add_channel({"name": "pager", "url": pagerduty.channel_url}, SYSTEM)
    findings = [open_finding(prod, f"app-{number}") for number in range(130)]
    pass_time(150)
    assert (len(pagerduty.events), len(pagerduty.open), pagerduty.refusals) == (130, 130, [])
    first = pagerduty.events[0]
    assert first["links"] == [{"href": f"{SITE}{findings[-1].get_absolute_url()}"}]
    assert first["payload"]["custom_details"]["cluster"] == "prod"
    assert any(summary.startswith("App down: app-0 ") for summary in pagerduty.open.values())
    close_finding(findings[0])
    pass_time()
    assert len(pagerduty.open) == 129
    assert not any(summary.startswith("App down: app-0 ") for summary in pagerduty.open.values())


def test_a_failure_half_way_repeats_no_incident_and_a_rejected_one_keeps_its_key(prod, pagerduty, pass_time):
    add_channel({"name": "pager", "url": f"{pagerduty.channel_url}?dedup=mine&region=eu"}, SYSTEM)
    pagerduty.faults += [Fault("POST", reply=Reply(429), skip=2, times=1), Fault("POST", reply=Reply(400), times=1)]
    changes.update(changes.create(Operation(title="Attach")), state="failed")
    findings = [open_finding(prod, name) for name in "abc"]
    pass_time()
    assert (len(pagerduty.events), len(pagerduty.open)) == (4, 4)
    for finding in findings:
        close_finding(finding)
    pass_time()
    assert [key.startswith("moorage-failed-operation-") for key in pagerduty.open] == [True]


SEND = """
from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP
from django.utils import timezone
from console.history.audit import SYSTEM
from console.history.changes import create, update
from console.notifications.channels import add_channel
from console.notifications.sending import send_news

PAGERDUTY_API_LOOKUP["us"] = {pagerduty.url!r}
long_ago = timezone.now().replace(year=2001, day=1)
if finding := Finding.objects.first():
    update(finding, state="closed", gone_at=long_ago)
    Channel.objects.update(next_look_at=long_ago)  # the dead worker's lease has run out
else:
    create(Finding(cluster=Cluster.objects.create(name="prod"), subject_id=1, opened_at=long_ago))
    add_channel(dict(name="pager", url={pagerduty.channel_url!r}), SYSTEM)
send_news(Channel.objects.get().pk)
"""


@pytest.mark.real
def test_an_incident_resolves_though_its_worker_was_killed_before_it_had_the_reply(product, pagerduty):
    def take_and_kill(request, answer):
        answer(request)
        worker.kill()

    product.must("migrate")
    script = ("shell", "-v0", "-c", SEND.format(pagerduty=pagerduty))
    pagerduty.around = take_and_kill
    with subprocess.Popen([product.program, *script], env=product.env, cwd=product.home) as worker:
        assert worker.wait(300) == -9
    assert len(pagerduty.open) == 1
    pagerduty.around = None
    product.must(*script)
    assert (len(pagerduty.opened), pagerduty.open) == (1, {})
