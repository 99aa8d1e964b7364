"""A channel for one cluster hears nothing of another, however it is set up."""

import json

import pytest

from console.history import changes
from console.history.audit import SYSTEM
from console.kinds.finding_rule import known_kinds
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.history import AuditEntry
from console.models.notifications import Channel
from console.models.operations import Operation
from console.notifications.audience import heard_findings
from console.notifications.channels import add_channel
from console.sources.removal import remove_source
from tests.filling import Page
from tests.fixtures.alerts import open_finding
from tests.fixtures.webhook import Webhook

URL = "json://127.0.0.1:9/"


@pytest.fixture
def prod(db):
    open_finding(Cluster.objects.create(name="test"))
    return Cluster.objects.create(name="prod", cloud=Cloud.objects.create(name="os"))


@pytest.mark.slow
def test_a_channel_for_one_cluster_hears_nothing_of_another_on_its_cloud(clock, three_clusters, webhook, pass_time):
    east = three_clusters["east"]
    with Webhook() as for_all:
        add_channel({"name": "all", "url": for_all.url}, SYSTEM)
        add_channel({"name": "east", "url": webhook.url, "clusters": [east.cluster], "clouds": [east.cloud]}, SYSTEM)
        pass_time()
        webhook.messages.clear(), for_all.messages.clear()
        for site in three_clusters.values():
            site.kill()
            snapshot = changes.create(Operation(title="Snapshot db-data", cloud=site.cloud, volume=site.volume))
            changes.update(snapshot, state="failed")
        three_clusters.sync()
        pass_time()
    [message], [everything] = webhook.messages, for_all.messages
    assert not any(name in json.dumps(message) for name in ("west", "lab ", '"lab"', "annex"))
    assert message["title"] == "2 new problems: Node not ready: data-01 (east, high), and more"
    assert "Operation failed: Snapshot db-data (east on metro)" in message["message"]
    host = message["problems"][0]
    assert {effect["cluster"] for effect in host["effects"]} == {"east"}
    assert {"volume_stranded", "app_down"} <= {effect["labels"]["alertname"] for effect in host["effects"]}
    assert sorted(problem["cluster"] for problem in everything["problems"]) == sorted(["east", "lab", "west"] * 2)


def test_the_api_takes_and_gives_names(api, prod):
    made = api.post("/api/v1/channels/", {"name": "pager", "url": URL, "clusters": ["prod"], "kinds": ["app_down"]})
    names = ("clusters", "clouds", "kinds", "send_resolved", "fold_effects")
    assert [made.json()[name] for name in names] == [["prod"], [], ["app_down"], True, True]
    changed = api.patch("/api/v1/channels/pager/", {"clouds": ["os"], "send_resolved": False}).json()
    assert [changed[name] for name in names] == [["prod"], ["os"], ["app_down"], False, True]
    assert AuditEntry.objects.latest("pk").detail == "Changed: send_resolved, clouds."
    for_all = api.patch("/api/v1/channels/pager/", {"clusters": [], "clouds": []}).json()
    assert (for_all["clusters"], heard_findings(Channel.objects.get()).count()) == ([], 1)
    assert for_all["version"] != changed["version"]


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ({"clusters": ["prdo"]}, "There is no cluster 'prdo'"),
        ({"clusters": [""]}, "blank"),
        ({"clusters": [None]}, "null"),
        ({"clusters": "prod"}, "list"),
        ({"clouds": ["os"] * 201}, "at most 200"),
        ({"kinds": ["app_dwon"]}, "There is no kind 'app_dwon'"),
    ],
)
def test_a_wrong_limit_is_refused(api, prod, limit, said):
    reply = api.post("/api/v1/channels/", {"name": "pager", "url": URL, **limit})
    assert (reply.status_code, said in reply.text, Channel.objects.count()) == (400, True, 0)


def test_a_stuck_operation_has_a_kind_that_can_be_chosen():
    assert {"operation_failed", "volume_operation_stuck", "app_operation_stuck", "maintenance_stuck"} <= {
        *known_kinds()
    }


@pytest.mark.slow
def test_the_form_sets_limits_and_its_defaults_and_keeps_the_consoles_address(admin, prod):
    page = Page.open(admin, "/notifications/-/add/").send(name="pager", url=URL, clusters=prod.pk, kinds="app_down")
    channel = Channel.objects.get()
    assert (channel.shown_clusters, channel.kinds, channel.link("/x/")) == (
        ["prod"],
        ["app_down"],
        "http://testserver/x/",
    )
    assert "Clusters prod Clouds Only what concerns its clusters Kinds App is down" in page.text
    assert "Failed operations No Says when over Yes Folds effects Yes" in page.text
    admin.post(f"/notifications/{channel.pk}/edit/", {"name": "pager", "findings": "high", "enabled": "on"})
    assert Channel.objects.filter(findings="high", clusters=prod, send_resolved=True).exists()
    assert "Clusters: prod. Kinds: app_down." in admin.get(f"/admin/console/channel/{channel.pk}/change/").text
    assert "Clusters: prod." in admin.get(f"/admin/console/channel/?clusters__id__exact={prod.pk}").text


@pytest.mark.slow
def test_removing_its_only_cluster_does_not_make_it_a_channel_for_all(admin, api, prod):
    channel = add_channel({"name": "pager", "url": URL, "clusters": [prod]}, SYSTEM)
    edit = f"/notifications/{channel.pk}/edit/"
    opened_before = Page.open(admin, edit)
    remove_source(prod, "prod", SYSTEM)
    open_finding(Cluster.objects.create(name="prod"))
    opened_before.send(findings="high")
    assert "It hears of nothing" in Page.open(admin, edit).send(findings="low").text
    assert api.patch("/api/v1/channels/pager/", {"operations": False}).json()["clusters"] == ["prod (removed)"]
    assert not heard_findings(Channel.objects.get(findings="low"))
    form = Page.open(admin, edit).form()
    del form.values["clusters"]
    form.send()
    assert heard_findings(Channel.objects.get()).count() == 2
