import re

import pytest

from console.models.mesos import Agent
from console.reports import node_map


def test_an_empty_console_says_what_to_do_first(admin, viewer):
    assert 'href="/clusters/-/add/"' in admin.get("/").text
    assert "Ask an admin" in viewer.get("/").text


@pytest.mark.slow
def test_problems_come_first_and_the_worst_of_them_at_the_top(shop, viewer):
    shop.pass_time(35)
    page = viewer.get("/")
    assert re.findall(r'<section class="card" id="([\w-]+)"', page.text) == [
        "problems",
        "sources",
        "capacity",
        "map",
        "recent",
    ]
    order = [(-finding.harm, finding.rank) for finding in page.context["problems"]]
    assert order == sorted(order)
    assert 'title="data-01.shop.internal: not ready"' in page.text


@pytest.mark.slow
def test_a_full_map_keeps_the_troubled_nodes_and_then_the_busiest(shop, monkeypatch):
    shop.pass_time(35)
    monkeypatch.setattr(node_map, "MAX_TILES", 10)
    found = node_map.node_map(by_load=True)
    assert len(found.tiles) == 10
    assert len(found.tiles) + found.left_out == shop.cluster.nodes.filter(gone_at=None).count()
    assert {("data-01", "bad"), ("worker-04", "warn")} <= {(tile.name.split(".")[0], tile.tone) for tile in found.tiles}
    busiest = max(max(one.used_cpus / one.cpus, one.used_mem / one.mem) for one in Agent.objects.filter(state="active"))
    assert max(tile.load or 0 for tile in found.tiles) == busiest


@pytest.mark.slow
def test_an_action_is_offered_only_to_those_who_may_take_it(shop, viewer, operator, admin):
    shop.pass_time(35)
    offered = [
        [label in client.get("/").text for label in (">Move<", ">Pin its server<")]
        for client in (viewer, operator, admin)
    ]
    assert offered == [[False, False], [True, False], [True, True]]
