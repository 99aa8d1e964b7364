"""Search, the timeline and an app's page give through the API what they give in a browser."""

from urllib.parse import urlsplit

import pytest

from console.accounts import users
from console.history import notes
from console.history.audit import SYSTEM
from console.refresh.runner import sync_now
from console.rights import Actor

pytestmark = pytest.mark.slow


@pytest.fixture
def lost(three_clusters):
    three_clusters["west"].kill()
    three_clusters.sync()
    return three_clusters["west"]


def test_search_has_the_pages_hits_and_its_clear_winner(lost, viewer, api_as):
    api = api_as("viewer")
    for query in ("q=data-01", "q=db&cluster=west", "q=traefik.enable&labels=1", "q=127.0.3.1", "q=nothing-at-all"):
        groups = viewer.get(f"/search/?{query}").context["groups"]
        answer = api.get(f"/api/v1/search/?{query}").json()
        assert [[hit["object"]["url"] for hit in group["hits"]] for group in answer["groups"]] == [
            [hit.row.get_absolute_url() for hit in group.hits] for group in groups
        ]
        assert bool(groups) == ("nothing" not in query)
    node = lost.node("data-01")
    best = api.get("/api/v1/search/?q=data-01&cluster=west").json()["best"]
    assert best == {"kind": "nodes", "id": node.pk, "name": "data-01", "url": node.get_absolute_url()}
    few = api.get("/api/v1/search/?q=data-01&limit=1").json()
    assert (few["best"], few["groups"][0]["has_more"]) == (None, True)
    assert api.get(f"/api/v1{few['groups'][0]['list_url']}").json()["results"]
    for wrong in ("", "q=a&cluster=wset", "q=a&limit=101", "query=a"):
        assert api.get(f"/api/v1/search/?{wrong}").status_code == 400


def test_the_timeline_has_the_pages_lines_and_hides_the_same(lost, signed_in, api_as):
    users.add_user("newcomer", "viewer", None, SYSTEM)
    notes.add_note(lost.node("data-01"), "Paged.", Actor("bo", "page"))
    for role in ("viewer", "admin"):
        api, browser = api_as(role), signed_in(role)
        for query in ("cluster=west", "only=people", "only=problems&last=1h", "person=bo", "kind=tasks&cluster=west"):
            lines = browser.get(f"/events/?{query}").context["entries"]
            results = api.get(f"/api/v1/timeline/?{query}&limit=200").json()["results"][: len(lines)]
            assert [(each["key"], each["text"]) for each in results] == [(e.key, str(e.sentence)) for e in lines] != []
        assert ("newcomer" in api.get("/api/v1/timeline/?only=actions").text) == (role == "admin")
    for wrong in ("only=poeple", "cluster=wset", "after=soon", "kind=nods", "persn=bo"):
        assert api.get(f"/api/v1/timeline/?{wrong}").status_code == 400


def test_following_next_gives_every_line_once_and_a_fold_unfolds(lost, api):
    whole = api.get("/api/v1/timeline/?cluster=west&limit=200").json()
    paged, address = [], "/api/v1/timeline/?cluster=west&limit=7"
    while address:
        page = api.get(address).json()
        paged += page["results"]
        address = page["next"] and f"/api/v1/timeline/?{urlsplit(page['next']).query}"
    assert (paged, whole["next"]) == (whole["results"], None)
    fold = next(line for line in paged if line["folded"] and line["name"])
    assert len(api.get(fold["unfolded"]).json()["results"]) == fold["folded"]


def test_each_can_be_switched_off(api, settings):
    settings.API_DISABLED = ["core/search"]
    assert [api.get(f"/api/v1/{path}").status_code for path in ("search/?q=a", "timeline/")] == [404, 200]
    assert {each["name"] for each in api.get("/api/v1/").json()["resources"]} & {"search", "report"} == {"report"}


def test_all_that_an_apps_page_shows_can_be_had(lost, viewer, api_as):
    api, db = api_as("viewer"), lost.app("db")
    page = viewer.get(db.get_absolute_url()).context

    def read(name, app=db):
        return api.get(f"/api/v1/apps/{app.pk}/{name}").json()

    health = read("health/")
    assert [cause["text"] for cause in health["causes"]] == [cause.text for cause in page["causes"]]
    assert (health["causes"][0]["kind"], health["causes"][0]["id"]) == ("nodes", lost.node("data-01").pk)
    assert (health["condition"], health["why_no_scaling"], health["definition"]["is_pod"]) == ("down", "", False)
    assert page["alarm"].pk in [each["id"] for each in health["findings"]]
    web = read("instances/", lost.app("web"))
    assert [each["name"] for each in web["nodes"] if not each["available"]] == ["data-01"]
    assert (web["tasks"][0]["node"], web["tasks"][0]["available"], web["tasks"][-1]["available"]) == (
        "data-01",
        False,
        True,
    )
    (mount,) = read("volumes/")["mounts"]
    assert (mount["name"], mount["volume"], mount["location"]) == ("db-data", lost.volume.pk, "attached to data-01")
    steps = read("availability/?span=hour")["steps"]
    assert (steps[0]["available"], steps[-1]["available"], steps[-1]["wanted"]) == (1, 0, 1)
    assert api.get(f"/api/v1/apps/{db.pk}/availability/?span=year").status_code == 400
    for path in (
        "routes/?cluster=west&app=web",
        "tasks/?cluster=west&app=db",
    ):
        assert api.get(f"/api/v1/{path}").json()["results"]

    lost.mesos.end(lost.marathon.apps["/web"].tasks[1], "TASK_FAILED")
    sync_now(lost.cluster)
    failures = read("failures/", lost.app("web"))
    shown = viewer.get(lost.app("web").get_absolute_url()).context
    assert (failures["recent"], failures["last_task"]) == (shown["object"].failures, shown["last_failure"].pk)
    assert [each["name"] for each in failures["by_node"]] == [each.label for each in shown["by_node"]]
