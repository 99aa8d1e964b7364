"""A preview lists what the save or the sync then does."""

from console.maintenance import node_actions
from console.maintenance.node_preview import preview_nodes


def previewed(estate, **settings):
    found = preview_nodes(node_actions.with_settings(estate.cluster, settings))
    return [(change.action, change.node, change.server) for change in found]


def test_a_host_listed_by_name_alone_is_looked_up_before_the_preview_and_the_save(estate):
    estate.nova.add_server("vm", "127.0.0.1")
    estate.sync()
    assert previewed(estate, static_nodes="localhost") == [("add", "localhost", None), ("link", "localhost", "vm")]
    estate.configure(static_nodes="localhost")
    assert estate.node("localhost").server.name == "vm"


def test_a_listed_name_that_resolves_to_an_agent_adds_no_node(estate):
    estate.mesos.add_agent("a", "127.0.0.1")
    estate.sync()
    assert previewed(estate, static_nodes="localhost") == []
    estate.configure(static_nodes="localhost")
    assert (estate.names(), estate.node("a").sources) == (["a"], ["mesos", "static"])


def test_a_changed_address_is_previewed(estate):
    estate.configure(static_nodes="db 127.0.5.1")
    (change,) = preview_nodes(node_actions.with_settings(estate.cluster, {"static_nodes": "db 127.0.5.2"}))
    assert (change.action, change.reason) == ("readdress", "Its address becomes 127.0.5.2, from 127.0.5.1.")


def test_narrowing_the_pattern_retires_the_nodes_that_only_it_made_and_widening_it_brings_them_back(estate):
    estate.add_hosts("web-1")
    for name in ("web-2", "db-1"):
        estate.nova.add_server(name)
    estate.configure(name_pattern=".*")
    estate.sync()
    before = estate.node("web-2")
    assert previewed(estate, name_pattern="db-.*") == [("retire", "web-2", None)]
    estate.configure(name_pattern="db-.*")
    assert estate.names() == ["db-1", "web-1"]
    estate.configure(name_pattern=".*")
    assert (estate.names(), estate.node("web-2")) == (["db-1", "web-1", "web-2"], before)


def test_the_live_preview_parts_hosts_of_one_name_as_the_sync_does(estate):
    for _ in range(2):
        estate.mesos.add_agent("clone")
    added = [change.node for change in preview_nodes(estate.cluster, live=True)]
    estate.sync()
    assert added == estate.names() == ["clone", "clone@127.0.1.2"]


def test_a_second_preview_that_fails_says_why(estate, operator):
    url = "/clusters/main/nodes/preview/"
    estate.mesos.lose_leader()
    page = operator.post(url, headers={"Referer": f"http://testserver{url}"}, follow=True)
    assert (page.status_code, "No leader elected" in page.text) == (200, True)
