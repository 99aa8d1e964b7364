"""A route's pages say what may keep a request from its answer."""

import pytest

from console.history.audit import SYSTEM
from console.routes.setup import SETTINGS, edit_settings
from tests.providers.formats.traefik.building import USER


def look_up(routed, url):
    return {
        one["route"]["name"]: one for one in routed.api.get("/api/v1/routes/-/lookup/", {"url": url}).json()["results"]
    }


@pytest.mark.slow
def test_a_route_is_doubtful_while_its_only_host_is_out_of_contact_and_stays_published(routed, viewer):
    task = routed.launch(healthy=True)
    routed.launch("spread"), routed.launch("spread", agent=1)
    routed.sync()
    before = routed.fetch().content
    routed.mesos.disconnect(routed.agents[0])
    routed.sync()
    web, spread = routed.route(), routed.route("spread")
    assert [(each.state, each.tone) for each in (web, spread)] == [("doubtful", "warn"), ("serving", "warn")]
    assert routed.fetch().content == before
    assert routed.findings("route_in_doubt").keys() == {"web"}
    assert "1 of its 2 backends" in viewer.get(spread.get_absolute_url()).text
    pages = [web.get_absolute_url(), "/routes/-/lookup/?url=web.example.test", "/apps/east/?app=web"]
    for page in [*pages, routed.row(task).get_absolute_url()]:
        text = viewer.get(page).text
        assert "502 or 504" in text, page
        assert not any(f'good">{word}<' in text for word in ("serving", "routed")), page
    routed.mesos.reconnect(routed.agents[0])
    routed.sync()
    assert (routed.route().tone, routed.findings("route_in_doubt")) == ("good", {})


@pytest.mark.slow
def test_a_route_that_was_lost_with_its_host_names_the_host(routed, viewer):
    routed.launch(), routed.launch("other", agent=1)
    routed.sync()
    routed.mesos.make_unreachable(routed.agents[0])
    routed.mesos.end(routed.mesos.tasks[0], "TASK_FAILED")
    routed.sync()
    findings = routed.findings("route_down")
    assert "lost with the host agent-1.mesos.test" in findings["web"].message
    assert "host" not in findings["other"].message.replace("Host:", "")
    for page in (routed.route().get_absolute_url(), "/routes/-/lookup/?url=web.example.test", "/apps/east/?app=web"):
        assert "lost with the host" in viewer.get(page).text, page


def test_an_app_whose_host_died_before_the_first_sync_is_down(routed):
    routed.launch()
    routed.mesos.make_unreachable(routed.agents[0])
    routed.sync()
    assert "cannot reach the task's host" in routed.findings("route_down")["web"].message


def test_an_app_that_serves_is_not_called_unrouted_for_a_task_that_is_starting(routed, viewer):
    routed.launch(), routed.launch(state="TASK_STAGING")
    routed.launch("off", {"enable": "false"}), routed.launch("off", {"enable": "false"}, state="TASK_STAGING")
    routed.sync()
    text = viewer.get("/apps/east/?app=web").text
    assert "not routed" not in text
    assert "to 1 backend, and leaves out 1 task" in text
    assert "traefik.enable is false" in viewer.get("/apps/east/?app=off").text


@pytest.mark.slow
def test_the_url_of_a_route_that_is_down_leads_to_that_route(routed, viewer):
    routed.launch("site", {"frontend.rule": "Host:shop.test"})
    routed.launch("idle", {"frontend.rule": "Host:shop.test"}, healthy=False)
    routed.launch("cart", {"frontend.rule": "Host:shop.test;PathPrefix:/cart"}, healthy=False)
    routed.sync()
    for url, app in (("https://shop.test/cart/1", "cart"), ("https://shop.test/", "site")):
        assert viewer.get("/search/", {"q": url, "go": ""}).url == routed.route(app).get_absolute_url()
    found = look_up(routed, "shop.test/cart")
    assert [(name, one["serves"], one["meant"]) for name, one in found.items()][:2] == [
        ("site", True, False),
        ("cart", False, True),
    ]
    assert "only while another is down" in found["site"]["why"]


def test_the_lookup_says_what_it_cannot_know_and_when_traefik_last_fetched(routed, viewer):
    routed.launch(labels={"frontend.whiteList.sourceRange": "192.0.2.0/24", "frontend.auth.basic": USER})
    routed.launch("plain", healthy=True)
    routed.sync()
    assert look_up(routed, "plain.example.test")["plain"]["caveats"] == []
    match = look_up(routed, "web.example.test")["web"]
    assert [caveat.rstrip(".")[-3:] for caveat in match["caveats"]] == ["403", "401", "502"]
    assert match["fetched_at"] is None
    routed.fetch()
    assert look_up(routed, "web.example.test")["web"]["fetched_at"]
    text = viewer.get("/routes/-/lookup/?url=web.example.test").text
    assert all(words in text for words in [*match["caveats"], "under a minute ago"])
    assert "serves it" not in text


def test_settings_that_do_nothing_for_these_tasks_say_so(routed):
    routed.launch("web.shop.prod")
    routed.sync()
    values = {name: getattr(routed.cluster, name) for name in SETTINGS}
    edit_settings(routed.cluster, values | {"groups_as_subdomains": True, "ip_sources": ["docker", "host"]}, SYSTEM)
    docker, groups = routed.api.get("/api/v1/clusters/east/routing/").json()["warnings"]
    assert (docker[:20], groups[:36]) == ("The IP source docker", "Groups as subdomains changes nothing")
