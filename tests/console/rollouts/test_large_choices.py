"""Thousands of nodes fit in a form and an address, and cost no more queries than a few."""

import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.models.nodes import Node
from console.models.rollouts import Rollout
from console.rollouts import picture, selection
from console.rollouts.picture import Tile
from console.templatetags.rollouts import node_tiles, roughly
from tests.filling import Page

START = "/rollouts/-/start/"


def add_nodes(cluster, count, prefix="n"):
    nodes = (Node(cluster=cluster, name=f"{prefix}{n}", zone=f"z{n % 2}", agent_state="active") for n in range(count))
    return Node.objects.bulk_create(nodes)


def queries(client, url):
    with CaptureQueriesContext(connection) as made:
        assert client.get(url).status_code == 200
    return len(made)


@pytest.mark.slow
def test_thousands_of_scattered_nodes_start_from_django_admin(rack, admin):
    rack.run_app("web", 3)
    few = rack.start()
    urls = (f"{START}?all=1", "/rollouts/{}/", "/rollouts/{}/nodes/", "/rollouts/")
    before = [queries(admin, url.format(few.pk)) for url in urls]
    nodes = add_nodes(rack.cluster, 3000)
    action = {"action": "roll_out", "select_across": 1, "index": 0, "_selected_action": nodes[0].pk}
    url = admin.post("/admin/console/node/?zone=z1", action).url
    assert len(url) < 100
    assert "1,500 nodes" in Page.open(admin, url).send().text
    many = Rollout.objects.latest("pk")
    assert set(many.members.values_list("node", flat=True)) == {node.pk for node in nodes if node.zone == "z1"}
    assert admin.get(many.get_absolute_url()).text.count(': waiting."') == 1500
    after = [queries(admin, url.format(many.pk)) for url in urls]
    assert max(more - fewer for fewer, more in zip(before, after, strict=True)) <= 1  # a second page is counted
    with CaptureQueriesContext(connection) as made:
        assert len(selection.by_name([node.name for node in nodes])) == 3000
    assert len(made) == 2


def test_nodes_of_two_clusters_are_taken_one_cluster_at_a_time(rack, store_cluster, operator, api):
    other = store_cluster(rack.mesos, name="other")
    [twin] = Node.objects.bulk_create([Node(cluster=other, name="a1", agent_state="active")])
    url = f"{START}?node={twin.pk}&node={rack.nodes('a2')[0].pk}"
    assert "These nodes are of 2 clusters" in Page.open(operator, url).text
    assert "1 node of other" in Page.open(operator, f"{url}&cluster=other").text

    def answer(**choice):
        return api.post("/api/v1/rollouts/-/preview/", {"action": "drain", **choice}).json()

    assert "matches more than one node" in answer(nodes=["a1"])["error"]["message"]
    assert "one cluster" in answer(filter={"name": "a1"})["error"]["message"]
    assert answer(nodes=["a1"], cluster="other")["nodes"] == [twin.pk]


def test_the_time_left_goes_by_the_nodes_done_and_leaves_out_pauses():
    now = timezone.now()

    def left(*spans):
        times = ((state, *(ago and now - timedelta(minutes=ago) for ago in rest)) for state, *rest in spans)
        seconds = picture.seconds_left([picture.Tile("n", "", state, "", 1, 1, *rest) for state, *rest in times])
        return seconds and roughly(seconds)

    waiting, skipped = ("waiting", None, None), ("skipped", None, None)
    assert left(("working", 5, None), waiting) is None
    assert left(("done", 500, 490), ("done", 20, 10), skipped, *[waiting] * 9) == "about 1 h 30 min"
    assert left(("done", 20, 10), ("done", 20, 10), *[waiting] * 4) == "about 20 min"
    assert left(("done", 20, 10), ("done", 20, 10), waiting) == "about 10 min"
    assert left(("done", 60, 50), ("working", 40, None)) is None


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["a.shop.internal", "b.shop.internal"], ["a", "b"]),
        (["a.east", "a.west"], ["a.east", "a.west"]),
        (["10.0.0.7"], ["10.0.0.7"]),
    ],
)
def test_tiles_leave_out_only_a_domain_that_all_share(names, shown):
    tiles = [Tile(name, "", "waiting", "", None, None, None, None) for name in names]
    assert re.findall("<span>(.*?)</span>", node_tiles(tiles, len(tiles))) == shown
