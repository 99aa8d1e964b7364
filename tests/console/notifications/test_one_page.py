"""One cause is one page, though its signs show over several polls. And each page has its end."""

import pytest

from console.history.audit import SYSTEM
from console.notifications.channels import add_channel
from tests.fixtures.alerts import let_pass
from tests.fixtures.problems import finding, problems

pytestmark = pytest.mark.slow


def said(webhook):
    told = [problem for message in webhook.messages for problem in message["problems"]]
    return ["{reason} {labels[alertname]} {labels[subject]}".format(**problem) for problem in told]


@pytest.fixture
def listen(webhook, manager, clock):
    """Adds a webhook and an Alertmanager that hear of what is high."""

    def listen(**values):
        for name, url in {"hook": webhook.url, "manager": manager.channel_url}.items():
            add_channel({"name": name, "url": url, "findings": "high", **values}, SYSTEM)
        let_pass(clock, 10)

    return listen


def fail_db(outage):
    outage.clock.pass_seconds(1)
    outage.mesos.end(outage.db.tasks[0], "TASK_FAILED")
    outage.sync()
    let_pass(outage.clock, 50)
    outage.sync()


def test_a_route_waits_for_its_apps_grace_and_is_sent_with_it(outage, listen, webhook, manager):
    outage.sync()
    listen()
    fail_db(outage)
    assert (problems(), said(webhook), manager.firing()) == ({"route_down db": []}, [], [])
    let_pass(outage.clock, 20)
    outage.sync()
    let_pass(outage.clock, 20)
    assert (said(webhook), manager.firing("alertname")) == (["new app_down db"], ["app_down"])


def test_a_route_is_sent_by_itself_if_no_poll_comes_to_judge_its_app(outage, listen, webhook, manager):
    outage.sync()
    listen()
    fail_db(outage)
    let_pass(outage.clock, 90)
    assert (said(webhook), manager.firing("alertname")) == (["new route_down db"], ["route_down"])


@pytest.mark.parametrize("values", [{"fold_effects": False}, {"kinds": ["route_down"]}])
def test_a_channel_that_would_not_fold_a_route_does_not_wait(outage, listen, webhook, manager, values):
    outage.sync()
    listen(**values)
    fail_db(outage)
    assert (said(webhook), manager.firing("alertname")) == (["new route_down db"], ["route_down"])


@pytest.fixture
def lose(estate, listen, clock):
    """Two zones of 12 nodes. It loses some, and lets half a minute pass after the poll that shows that."""
    for name in (f"{zone}{number}" for zone in "ab" for number in range(12)):
        estate.agents[name] = estate.mesos.add_agent(name, attributes={"zone": name[0]})
    estate.sync()
    listen(kinds=["node_not_ready", "nodes_lost", "zone_lost"])

    def lose(*numbers):
        for number in numbers:
            estate.mesos.make_unreachable(estate.agents[f"a{number}"])
        estate.sync()
        let_pass(clock, 30)

    return lose


def test_a_loss_that_shows_over_several_polls_is_one_page(lose, webhook, manager):
    lose(0, 1), lose(2, 3), lose(4, 5), lose(*range(6, 12))
    assert (said(webhook), list(manager.alerts.values())[1:]) == (["new nodes_lost main"], [])
    assert (manager.firing("alertname"), finding("zone_lost a").cause) == (["nodes_lost"], finding("nodes_lost main"))


def test_a_lone_host_is_sent_at_once_and_a_few_once_a_poll_has_shown_no_more(lose, webhook, manager):
    lose(0)
    assert (said(webhook), manager.firing()) == (["new node_not_ready a0"], ["a0"])
    lose(1), lose(), lose()
    assert (said(webhook)[1:], manager.firing()) == (["new node_not_ready a1"], ["a0", "a1"])


def test_a_recovered_hosts_incident_is_resolved_though_it_stays_out_of_service(outage, pagerduty, webhook):
    outage.sync()
    for name, url in {"pager": pagerduty.channel_url, "hook": webhook.url}.items():
        add_channel({"name": name, "url": url, "kinds": ["node_not_ready"]}, SYSTEM)
    outage.kill()
    let_pass(outage.clock, 10)
    assert len(pagerduty.open) == 1
    assert outage.run(outage.recover()).state == "succeeded"
    outage.sync()
    let_pass(outage.clock, 40)
    assert (pagerduty.open, said(webhook)) == ({}, ["new node_not_ready a", "eased node_not_ready a"])
    assert webhook.messages[1]["title"] == "No longer urgent: Node not ready: a (main, high)"
    assert webhook.messages[1]["message"].startswith("It is low now. It has been recovered")
