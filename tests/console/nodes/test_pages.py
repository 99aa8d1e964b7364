import pytest

from console.models.findings import Finding
from console.models.node_settings import NODE_SETTINGS
from console.sources.clusters.setup import add_cluster
from tests.fixtures.estate import ADMIN


@pytest.fixture
def outage(estate):
    """The host a has died. One of its apps has restarted on b, and one runs nowhere."""
    estate.add_hosts("a", "b", "c")
    for name in ("shop", "orphan"):
        estate.mesos.launch(name, estate.agents["a"], labels={"traefik.frontend.rule": f"Host:{name}.example.test"})
    estate.nova.add_volume("<data>", attached_to=estate.servers["a"])
    estate.sync()
    estate.clock.shift(10)
    estate.mesos.make_unreachable(estate.agents["a"])
    estate.mesos.launch("shop", estate.agents["b"])
    estate.sync()
    return estate


def test_a_dead_nodes_page_says_what_was_on_it_and_where_that_is_now(outage, operator, viewer):
    page = operator.get(outage.node("a").get_absolute_url())
    places = {each.task.app: [place.node for place in each.restarted_on] for each in page.context["lost_tasks"]}
    assert places == {"orphan": [], "shop": ["b.mesos.test"]}
    for text in ("nowhere", "Move &lt;data&gt;", "Routes that lost a backend", "may still be writing"):
        assert text in page.text
    assert "/move/" not in viewer.get(outage.node("a").get_absolute_url()).text


def test_findings_are_set_aside_from_a_page_or_the_api(outage, operator, api):
    (finding,) = outage.findings("node_not_ready")
    page = operator.post(f"/findings/{finding.pk}/snooze/", {"hours": "4", "note": "On it"}, follow=True)
    assert "On it" in page.text
    assert Finding.objects.get(pk=finding.pk).state == "snoozed"
    assert api.post(f"/api/v1/findings/{finding.pk}/acknowledge/", {}).json()["state"] == "acknowledged"
    assert api.post(f"/api/v1/findings/{finding.pk}/snooze/", {"hours": 0}).status_code == 400


@pytest.mark.slow
def test_an_admin_pins_and_retires_from_pages(outage, admin):
    node = outage.node("a")
    assert "has no server" in admin.post(f"/nodes/{node.pk}/pin/", {"server": "nonesuch"}).text
    admin.post(f"/nodes/{node.pk}/pin/", {"server": " A "})
    assert outage.node("a").match == "pinned"
    assert "it is alive" in admin.post(f"/nodes/-/retire/?node={node.pk}&node={outage.node('b').pk}").text
    assert outage.names() == ["a", "b", "c"]
    assert (
        "Retired by admin: Scrapped"
        in admin.post(f"/nodes/-/retire/?node={node.pk}", {"reason": "Scrapped"}, follow=True).text
    )


def test_settings_are_previewed_before_they_are_saved(estate, admin):
    url = "/clusters/main/nodes/settings/"
    form = {name: getattr(estate.cluster, name) for name in NODE_SETTINGS} | {"static_nodes": "db 127.0.5.1"}
    assert "It would add 1." in admin.post(url, form).text
    assert "RE2" in admin.post(url, form | {"name_pattern": "(", "save": ""}).text
    assert estate.names() == []
    assert admin.post(url, form | {"save": ""}, follow=True).status_code == 200
    assert estate.names() == ["db"]


@pytest.mark.slow
def test_the_api_previews_changes_pins_and_retires(estate, api):
    estate.nova.add_server("vm")
    estate.sync()
    base = "/api/v1/clusters/main"
    preview = api.post(f"{base}/preview-nodes/", {"name_pattern": "vm"}).json()
    assert [change["action"] for change in preview["changes"]] == ["add", "link"]
    assert api.post(f"{base}/change-node-settings/", {"static_nodes": "a b c"}).status_code == 400
    api.post(f"{base}/change-node-settings/", {"retire_after": 60})
    assert api.post(f"{base}/change-node-settings/", {"heartbeat_grace": 9}).json()["retire_after"] == 60
    node = f"/api/v1/nodes/{estate.register('host').pk}"
    assert api.post(f"{node}/pin/", {"server": "vm"}).json()["server"] == "vm"
    assert api.post(f"{node}/unpin/").json()["server"] is None
    assert api.post(f"{node}/retire/", {}).json()["gone_at"]
    assert api.post(f"{base}/confirm-retirements/", {"count": 0}).status_code == 409


def test_a_registration_token_does_nothing_else_and_only_in_its_cluster(estate, api_as):
    add_cluster({"name": "other"}, ADMIN)
    host = api_as("operator", scope="register", cluster=estate.cluster)
    assert host.post("/api/v1/clusters/main/register/", {"name": "Web-1"}).json() == {"node": "web-1", "interval": 10}
    assert host.post("/api/v1/clusters/main/heartbeat/", {"name": "WEB-1."}).status_code == 200
    assert host.post("/api/v1/clusters/main/register/", {"name": "two words"}).status_code == 400
    assert host.post("/api/v1/clusters/other/register/", {"name": "web-1"}).status_code == 403
    assert host.post("/api/v1/clusters/main/sync-nodes/").status_code == host.get("/api/v1/nodes/").status_code == 403
