import pytest

from console.errors import Conflict
from console.history.changes import latest_version
from console.maintenance import node_actions
from console.models.history import Note
from tests.fixtures.estate import ADMIN


def link_of(estate, name):
    node = estate.node(name)
    return node.server and node.server.name, node.match


@pytest.mark.slow
def test_a_recorded_id_beats_an_address_which_beats_a_name(estate):
    agent = estate.mesos.add_agent("Web-1.mesos.test")
    estate.nova.add_server("WEB-1", "127.9.0.1", "127.9.1.1")
    estate.sync()
    assert link_of(estate, "web-1") == ("WEB-1", "name")
    # A name alone leaves the match in doubt, so no traffic is sent to that server's public address.
    assert (estate.node("web-1").address, estate.node("web-1").external_address) == (agent.address, agent.address)

    estate.nova.add_server("vm-17", agent.address)
    by_id = estate.nova.add_server("vm-18", "127.9.0.2", "127.9.1.2")
    estate.sync()
    assert link_of(estate, "web-1") == ("vm-17", "address")
    assert estate.node("web-1").match_reason == f"Both have the address {agent.address}."
    assert estate.node("web-1").external_address == agent.address

    estate.register("web-1.mesos.test", server_id=by_id.id)
    estate.wait(0)
    assert (*link_of(estate, "web-1"), estate.node("web-1").external_address) == ("vm-18", "id", "127.9.1.2")


@pytest.mark.slow
def test_names_in_different_domains_are_different_hosts(estate):
    estate.mesos.add_agent("web-1.mesos.test")
    estate.nova.add_server("web-1.other.test", "127.9.0.1")
    estate.sync()
    assert link_of(estate, "web-1") == (None, "")


@pytest.mark.parametrize(("names", "address"), [(["a", "b"], "127.0.1.1"), (["web", "web"], "127.9.0.1")])
@pytest.mark.slow
def test_two_candidates_mean_no_link_until_one_is_pinned(estate, names, address):
    estate.mesos.add_agent("web")
    chosen, _ = (estate.nova.add_server(name, address) for name in names)
    estate.sync()
    assert link_of(estate, "web") == (None, "ambiguous")
    assert len(estate.findings("ambiguous_match")) == 1

    node_actions.pin_match(estate.node("web"), node_actions.find_server(estate.cluster, chosen.id), ADMIN)
    estate.sync()
    assert (estate.node("web").server.server_id, estate.findings("ambiguous_match")) == (chosen.id, [])

    node_actions.unpin_match(estate.node("web"), ADMIN)
    assert link_of(estate, "web") == (None, "ambiguous")


@pytest.mark.slow
def test_two_live_nodes_at_one_address_both_go_without(estate):
    estate.add_hosts("a")
    estate.mesos.add_agent("b", estate.agents["a"].address, port=1)
    estate.sync()
    assert link_of(estate, "a") == link_of(estate, "b") == (None, "ambiguous")


@pytest.mark.slow
def test_a_pin_takes_a_server_from_a_guess_but_not_from_a_pin(estate):
    estate.add_hosts("a", "b")
    estate.sync()
    node_actions.pin_match(estate.node("b"), server := estate.node("a").server, ADMIN)
    assert (link_of(estate, "a"), link_of(estate, "b")) == ((None, ""), ("a", "pinned"))
    with pytest.raises(Conflict, match="pinned to b"):
        node_actions.pin_match(estate.node("a"), server, ADMIN)


@pytest.mark.slow
def test_two_nodes_can_swap_servers(estate):
    estate.add_hosts("a", "b")
    estate.sync()
    a, b = estate.servers.values()
    a.addresses, b.addresses = b.addresses, a.addresses
    estate.sync()
    assert (link_of(estate, "a"), link_of(estate, "b")) == (("b", "address"), ("a", "address"))


@pytest.mark.slow
def test_a_dead_nodes_address_on_a_new_server_does_not_link_them(estate):
    estate.add_hosts("a", "b", "c")
    estate.sync()
    estate.destroy("a")
    estate.sync()
    estate.nova.add_server("newcomer", estate.agents["a"].address)
    estate.sync()
    assert link_of(estate, "a") == ("a", "address")


@pytest.mark.slow
def test_a_renamed_host_takes_its_server_along(estate):
    estate.add_hosts("old")
    estate.sync()
    estate.mesos.remove_agent(estate.agents["old"])
    estate.mesos.add_agent("new", estate.agents["old"].address)
    estate.sync()
    assert (link_of(estate, "old"), link_of(estate, "new")) == ((None, ""), ("old", "address"))


@pytest.mark.slow
def test_four_sources_make_one_node_under_mesoss_name(estate):
    server = estate.nova.add_server("VM-17", "127.0.1.1")
    estate.configure(name_pattern=r"vm-\d+", static_nodes="Rack3-Top 127.0.1.1")
    estate.sync()
    estate.register("localname", server_id=server.id)
    estate.wait(0)
    (early,) = estate.cluster.nodes.all()
    Note.objects.create(kind="nodes", object_id=early.pk, author="admin", text="The fan is loud.")

    estate.mesos.add_agent("Worker-A.mesos.test", "127.0.1.1")
    estate.sync()
    (node,) = estate.cluster.nodes.all()
    assert (node.name, node.sources) == ("worker-a.mesos.test", ["mesos", "cloud", "static", "registration"])
    assert (node.server.name, Note.objects.get().object_id) == ("VM-17", node.pk)
    estate.heartbeat("localname")
    estate.sync()
    assert estate.names() == ["worker-a"]


def test_a_listed_host_is_not_merged_with_a_namesake_of_another_server(estate):
    estate.nova.add_server("vm", "127.9.0.1")
    estate.nova.add_server("a.other.test", "127.9.0.2")
    estate.configure(static_nodes="a 127.9.0.1", name_pattern=".*")
    estate.sync()
    settled = latest_version()
    estate.wait(10)
    assert (estate.names(), latest_version()) == (["a", "a.other.test"], settled)


def test_a_node_made_from_a_server_merges_into_the_node_pinned_to_it(estate):
    estate.mesos.add_agent("a")
    estate.nova.add_server("vm-1", "127.9.0.1")
    estate.configure(name_pattern="vm-.*")
    estate.sync()
    assert estate.names() == ["a", "vm-1"]
    node_actions.pin_match(estate.node("a"), estate.node("vm-1").server, ADMIN)
    assert (estate.names(), estate.node("a").sources) == (["a"], ["mesos", "cloud"])


@pytest.mark.parametrize(("said", "match"), [("::ffff:127.9.0.1", "address"), ("0.0.0.0", "name")])
def test_a_host_may_register_with_a_mapped_or_wildcard_address(estate, said, match):
    estate.nova.add_server("web-1", "127.9.0.1")
    estate.register("web-1", address=said)
    estate.sync()
    assert (*link_of(estate, "web-1"), estate.node("web-1").address) == ("web-1", match, "127.9.0.1")
