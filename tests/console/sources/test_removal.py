import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.errors import Conflict
from console.history import changes
from console.history import removal as batches
from console.jobs.removal import continue_removals
from console.maintenance import actions
from console.models.clouds import Cloud, Server, Volume
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.history import AuditEntry, Event
from console.models.mesos import PrunedTask, Task
from console.models.nodes import Node
from console.models.operations import Operation
from console.operations import lifecycle
from console.sources import removal
from tests.fixtures.estate import ADMIN
from tests.fixtures.mirrored_cluster import running_ids, synced

pytestmark = pytest.mark.slow

LISTS = ("clusters", "nodes", "agents", "frameworks", "tasks", "routes", "findings")


@pytest.fixture
def large(estate, monkeypatch):
    """An estate too large to be removed within the request, at batches of two."""
    monkeypatch.setattr(batches, "BATCH_SIZE", 2)
    monkeypatch.setattr(removal, "ROWS_AT_ONCE", 1)
    estate.add_hosts("a", "b", "c")
    for number, agent in enumerate(2 * list(estate.agents.values())):
        estate.mesos.launch(f"app{number}", agent)
    estate.nova.add_volume("data", attached_to=estate.servers["a"])
    estate.sync()
    return estate


def names(api, kind):
    return [item.get("name", item["id"]) for item in api.get(f"/api/v1/{kind}/").json()["results"]]


def test_a_cluster_is_out_of_sight_and_its_name_free_before_its_rows_are_deleted(large, api, viewer):
    assert api.delete("/api/v1/clusters/main/?confirm=main").status_code == 204
    assert Task.objects.count() == 6
    assert {kind: names(api, kind) for kind in LISTS} == {kind: [] for kind in LISTS}
    assert "app0" not in viewer.get("/apps/").text + viewer.get("/search/?q=app").text
    assert AuditEntry.objects.filter(action="remove cluster", actor="admin", name="main").count() == 1
    assert "Deleting the records of the cluster main" in viewer.get("/status/").text

    assert api.post("/api/v1/clusters/", {"name": "main", "endpoint": large.mesos.url}).status_code == 201
    synced(Cluster.objects.get())
    assert len(api.get("/api/v1/tasks/?cluster=main").json()["results"]) == 6
    continue_removals()
    assert (len(running_ids()), Cluster._base_manager.count(), PrunedTask.objects.count()) == (6, 1, 0)
    assert "Deleting the records" not in viewer.get("/status/").text


@pytest.mark.parametrize("source", ["cluster", "cloud"])
def test_a_removal_can_stop_after_any_batch_and_raises_no_finding(large, source):
    survivor = large.cloud if source == "cluster" else large.cluster
    removal.remove_source(getattr(large, source), getattr(large, source).name, ADMIN)
    turns = 0
    while removal.being_removed():
        synced(survivor)
        # The servers of a removed cluster do belong to no cluster.
        assert set(Finding.objects.values_list("kind", flat=True)) <= {"stray_server"}
        removal.continue_removals(seconds=0)
        turns += 1
    assert turns > 2
    left = [model._base_manager.count() for model in (Cluster, Node, Task, Cloud, Server, Volume)]
    assert left == ([0, 0, 0, 1, 3, 1] if source == "cluster" else [1, 3, 6, 0, 0, 0])


def test_tasks_are_deleted_in_batches_with_one_event_each(large):
    with CaptureQueriesContext(connection) as queries:
        removal.remove_source(large.cluster, "main", ADMIN)
        continue_removals()
    assert sum(query["sql"].startswith("DELETE") and '"console_task"."id" IN' in query["sql"] for query in queries) == 3
    assert Event.objects.filter(type="DELETED", kind="tasks").count() == 6
    assert not Event.objects.filter(type="MODIFIED", kind="tasks", actor="", pk__gt=removed_at_version()).exists()


def removed_at_version():
    return Event.objects.get(type="DELETED", kind="clusters").pk


def test_a_refusal_changes_nothing(large, api):
    assert api.post(f"/api/v1/nodes/{large.node('a').pk}/deactivate/", {"reason": "kernel"}).status_code == 202
    version = changes.latest_version()
    assert api.delete("/api/v1/clusters/main/?confirm=main").status_code == 409
    assert api.delete("/api/v1/clusters/main/?confirm=other").status_code == 400
    assert (changes.latest_version(), len(running_ids()), Cluster.objects.get().paused) == (version, 6, False)


def test_no_operation_starts_on_a_source_that_was_removed_meanwhile(large):
    node = large.node("a")
    draft = Operation(kind=actions.Kind.DEACTIVATE, cluster=large.cluster, node=node, title="Deactivate a")
    removal.remove_source(large.cluster, "main", ADMIN)
    with pytest.raises(Conflict, match="main has just been removed"):
        lifecycle.submit(ADMIN, draft)


def test_secrets_and_tokens_go_at_once(large, api_as):
    traefik = api_as("admin", scope="routes", cluster=large.cluster)
    removal.remove_source(large.cloud, large.cloud.name, ADMIN)
    removal.remove_source(large.cluster, "main", ADMIN)
    assert list(Cloud._base_manager.values_list("credentials", "token")) == [("", "")]
    assert traefik.get("/api/v1/routes/").status_code == 401


def test_a_watch_hears_of_every_row(large, api, watch):
    clusters, tasks = watch("/api/v1/clusters/"), watch("/api/v1/tasks/?cluster=main")
    assert (len(clusters.news()), len(tasks.news())) == (1, 6)
    api.delete("/api/v1/clusters/main/?confirm=main")
    assert [(line["type"], line["object"]["name"]) for line in clusters.news()] == [("DELETED", "main")]
    tasks.news()
    continue_removals()
    assert [line["type"] for line in tasks.news()] == 6 * ["DELETED"]
    assert clusters.news() == []


def test_links_to_what_was_removed_say_so(large, admin):
    task, server = Task.objects.first(), Server.objects.first()
    admin.post("/clusters/main/remove/", {"confirm": "main"})
    admin.post(f"/clouds/{large.cloud}/remove/", {"confirm": large.cloud.name})
    links = {
        "/clusters/main/": "<b>main</b> was removed from Moorage by admin",
        "/clusters/main/edit/": "This cluster was removed",
        f"/go/clusters/{large.cluster.pk}/": "This cluster was removed",
        task.get_absolute_url(): "went with the cluster main, which was removed from Moorage by admin",
        f"/go/tasks/{task.pk}/": "This task was removed",
        server.get_absolute_url(): f"went with the cloud {large.cloud}",
    }
    for _ in ("while the job is at work", "and afterwards"):
        for url, words in links.items():
            page = admin.get(url)
            assert (page.status_code, words in page.text) == (410, True), url
        continue_removals()
    assert admin.get("/clusters/never/").status_code == admin.get("/tasks/999999/").status_code == 404


def test_a_second_click_on_remove_is_told_what_happened(large, admin):
    admin.post("/clusters/main/remove/", {"confirm": "main"})
    assert "This cluster was removed" in admin.post("/clusters/main/remove/", {"confirm": "main"}, follow=True).text


@pytest.mark.long
def test_an_upgrade_brings_back_live_tasks_that_a_broken_removal_marked_as_pruned(upgrade_from, mesos, store_cluster):
    mesos.launch("web", mesos.add_agent())
    cluster = store_cluster(mesos)
    synced(cluster)
    PrunedTask.objects.create(cluster=cluster, digest=Task.objects.get().digest)
    Task.objects.all().delete()
    synced(cluster)
    assert running_ids() == []
    upgrade_from("0001")
    synced(cluster)
    assert len(running_ids()) == 1


def test_a_pin_goes_with_its_cloud(large):
    changes.update(large.node("a"), match=Node.Match.PINNED)
    removal.remove_source(large.cloud, large.cloud.name, ADMIN)
    continue_removals()
    assert (large.node("a").server, large.node("a").match) == (None, "")
