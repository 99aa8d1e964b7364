import csv
import io
from datetime import timedelta

import pytest

from console.kinds import all_kinds
from console.models.mesos import Task


@pytest.fixture
def prod(estate):
    estate.add_hosts("a")
    for name in ("web", "api"):
        estate.mesos.launch(name, estate.agents["a"], labels={"team": "payments"})
    estate.sync()
    return estate


def test_a_typo_is_refused_and_not_shown_as_all_clear(prod, api, viewer):
    typos = {
        "findings/?severity=hgih": "one of high, medium, low, not 'hgih'",
        "findings/?kind=route_dwon": "route_down",
        "findings/?concerns_cluster=prdo": "no cluster named 'prdo'. Known: main.",
        "findings/?cluster=prdo": "no cluster named 'prdo'. Known: main.",
        "tasks/?state=TASK_FAILED&state=RUNNING": "TASK_RUNNING",
        "volumes/?cloud=nope": "no cloud named 'nope'",
        "nodes/?ready=maybe": "one of true, false, unknown",
        "operations/?kind=atach": "attach",
    }
    for query, words in typos.items():
        reply = api.get(f"/api/v1/{query}")
        assert (reply.status_code, words in reply.json()["error"]["message"]) == (400, True), query
        assert viewer.get(f"/{query}").status_code == 400, query
    for url in (
        "/apps/?cluster=prdo",
        "/events/?kind=taks",
        "/events/?only=action",
        "/api/v1/tasks/?cluster=x&watch=1&since=1",
    ):
        assert (api if url.startswith("/api") else viewer).get(url).status_code == 400, url


def test_every_list_with_a_source_refuses_an_unknown_one(prod, api):
    asked = [
        f"{kind.name}/?{name}=x" for kind in all_kinds().values() for name in {"cluster", "cloud"} & {*kind.all_filters}
    ]
    assert len(asked) > 10
    assert [query for query in asked if api.get(f"/api/v1/{query}").status_code != 400] == []


def test_other_filters_take_any_value_and_a_choice_takes_what_is_stored(prod, api):
    Task.objects.filter(name="web").update(state="TASK_FROM_THE_FUTURE")
    queries = (
        "state=TASK_FROM_THE_FUTURE",
        "state=TASK_FAILED",
        "name=nope",
        "label=team=payments ",
        "label=team = payments",
    )
    assert [len(api.get(f"/api/v1/tasks/?{query}").json()["results"]) for query in queries] == [1, 0, 0, 2, 2]


def test_a_clusters_findings_include_the_stuck_volume_of_its_node(prod, api):
    prod.nova.add_volume("data", attached_to=prod.servers["a"], status="detaching")
    prod.nova.add_volume("loose", status="creating")
    prod.sync()
    prod.clock.shift(timedelta(hours=1))
    prod.sync()
    assert len(prod.findings("volume_stuck")) == 2
    assert [each["subject"] for each in api.get("/api/v1/findings/?cluster=main").json()["results"]] == ["data"]
    concerning = api.get("/api/v1/findings/?concerns_cluster=main").json()["results"]
    assert sorted(each["subject"] for each in concerning) == ["data", "loose"]


def test_the_export_of_apps_is_sorted_like_the_page(prod, viewer):
    for sort, names in (("name", ["api", "web"]), ("-name", ["web", "api"])):
        text = viewer.get("/apps/", {"sort": sort, "export": "csv"}).getvalue().decode("utf-8-sig")
        assert [row["name"] for row in csv.DictReader(io.StringIO(text))] == names


def test_the_timeline_has_presets_and_its_link_has_an_end(prod, viewer):
    prod.clock.shift(timedelta(minutes=30))
    page = viewer.get("/events/?kind=tasks").context
    counts = [len(viewer.get(url).context["entries"]) for _, _, url in page["spans"][1:]]
    assert counts == [0, *3 * [len(page["entries"])]]
    prod.clock.shift(timedelta(minutes=1))
    prod.mesos.launch("later", prod.agents["a"])
    prod.sync()
    assert (
        viewer.get(page["share"]).context["entries"]
        == page["entries"]
        != viewer.get("/events/?kind=tasks").context["entries"]
    )
