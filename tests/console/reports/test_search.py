import pytest

from console.history.audit import SYSTEM
from console.models.apps import App
from console.models.clouds import Volume
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.routes import Route
from console.records.types import add_type
from tests.fixtures.mirrored_cluster import synced


@pytest.fixture
def lands_on(viewer):
    return lambda text: viewer.get("/search/", {"q": text, "go": "1"}).headers.get("Location")


def found(client, text, **more):
    groups = client.get("/search/", {"q": text, **more}).context["groups"]
    return {group.kind: [str(hit.row) for hit in group.hits] for group in groups}


@pytest.mark.slow
def test_what_an_alert_gives_leads_straight_to_its_page(shop, lands_on):
    node = Node.objects.get(name__startswith="worker-01")
    task = Task.objects.filter(app="checkout").first()
    volume = Volume.objects.get(name="orders-db-data")
    route = Route.objects.get(app="cart-api")
    expected = {
        node.address: node,
        f" {node.address}:5051 ": node,
        f"http://{node.address}:9100/metrics": node,
        node.name.upper(): node,
        node.server.name: node,
        node.server.server_id: node.server,
        task.task_id: task,
        task.task_id[-20:-4]: task,
        f'"{volume.volume_id[:13]}"': volume,
        "https://api.shop.example/cart/items?id=3": route,
        "partners.shop.example": Route.objects.get(app="partner-portal"),
    }
    assert {text: lands_on(text) for text in expected} == {
        text: row.get_absolute_url() for text, row in expected.items()
    }
    assert lands_on("spring-sale") == App.objects.get(name="spring-sale").get_absolute_url()


@pytest.mark.slow
def test_a_vague_search_lists_what_it_found(shop, viewer, lands_on):
    assert lands_on("worker") is None
    assert {"nodes", "servers", "apps", "tasks"} <= found(viewer, "worker").keys()
    assert [len(found(viewer, "worker", **more)["nodes"]) > 10 for more in ({}, {"all": 1})] == [False, True]
    assert found(viewer, "traefik.portIndex=2").popitem()[1][0].startswith("spring-sale.")
    assert [found(viewer, text) for text in ("no-such-thing", "%", "[::", "")] == [{}] * 4
    assert viewer.get("/search/", {"q": "x" * 501}).status_code == 400

    address = Node.objects.order_by("address").first().address
    assert Node.objects.filter(address__startswith=address).count() > 1
    assert len(found(viewer, address)["nodes"]) == 1


@pytest.mark.slow
def test_what_pages_show_can_be_searched_for(mesos, store_cluster, viewer):
    agent = mesos.add_agent("ÉCOLE-1", attributes={"rack": "r12-north"})
    mesos.launch("web", agent, task_id="web.1", labels={"team": "payments", "site": "ZÜRICH"})
    synced(cluster := store_cluster(mesos))
    task = Task.objects.get()
    Task.objects.update(address="172.17.42.9", container_id="0a1b2c3d-1111-2222-3333-444455556666")
    add_type("rack.ops.example", SYSTEM)
    by_label = "tasks by label, name, image or container"
    expected = {
        "0a1b2c3d-1111": (by_label, "web.1"),
        "mesos-0A1B2C3D-1111-2222-3333-444455556666": (by_label, "web.1"),
        " team = payments": (by_label, "web.1"),
        "team=pay": (by_label, "web.1"),
        "zürich": (by_label, "web.1"),
        "17.42.": ("tasks", "web.1"),
        cluster.leader: ("clusters", "main"),
        "école": ("agents", str(task.agent)),
        "r12-no": ("agents by attribute", str(task.agent)),
        "rack = r12": ("agents by attribute", str(task.agent)),
        "rack.ops": ("record types", "rack.ops.example"),
    }
    assert {text: (group, *found(viewer, text).get(group, ())) for text, (group, _) in expected.items()} == expected
    assert [found(viewer, text) for text in ("team=ayments", "rack=north")] == [{}, {}]


def test_more_than_a_hundred_hits_lead_to_a_list_of_them_all(mesos, store_cluster, viewer):
    agent = mesos.add_agent()
    for number in range(102):
        mesos.launch("web", agent, task_id=f"batch.{number}", labels={"team": "payments"})
    synced(store_cluster(mesos))
    for text in ("batch.", "team=pay"):
        page = viewer.get("/search/", {"q": text, "all": 1})
        [group] = page.context["groups"]
        assert (len(group.hits), "List them all" in page.text) == (100, True)
        assert viewer.get(group.list_url).context["page"].total == 102


def test_what_has_gone_is_still_found(shop, lands_on):
    volume = Volume.objects.filter(status="available").first()
    shop.cloud.remove_volume(shop.cloud.volumes[volume.volume_id])
    shop.pass_time()
    volume.refresh_from_db()
    assert volume.gone_at
    assert lands_on(volume.volume_id) == volume.get_absolute_url()
