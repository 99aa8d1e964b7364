"""With three clusters whose nodes, apps and volumes share names, each row and confirmation says whose it is."""

import html
import re

import pytest
from django.urls import NoReverseMatch, reverse

from console.balancers.setup import bind
from console.errors import Refused
from console.history.audit import SYSTEM
from console.kinds import all_kinds
from console.kinds.belonging import placed
from console.models.nodes import Node
from console.models.operations import Operation
from console.rollouts import actions as rollouts
from console.snapshots import actions as snapshots
from providers.simulator.cloud.balancers import Balancing
from tests.fixtures.commands import call_command, here_and_afar
from tests.fixtures.everything import all_routes
from tests.fixtures.three_clusters import CLOUD_OF

pytestmark = pytest.mark.slow

SOURCES = {*CLOUD_OF, *CLOUD_OF.values()}


def words_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def sources_in(markup):
    return SOURCES & set(re.findall(r"\w+", words_of(markup)))


def heading_of(page):
    return re.search(r'<div class="headline">.*?</div>', page.text, re.S)[0]


@pytest.fixture
def busy(three_clusters):
    """The same trouble, and the same work under way, in each cluster."""
    for site in three_clusters.values():
        site.mesos.create_volume(site.agents["web-01"], "queue")
        bind(
            {"cluster": site.cluster, "balancer_id": Balancing(site.nova).add_balancer("front").id, "port": 80}, SYSTEM
        )
        rollouts.start(SYSTEM, "drain", [site.node("web-02")], reason="Patch")
        snapshots.take(SYSTEM, site.volume, "before")
        site.kill()
    three_clusters.sync()
    return three_clusters


def test_every_row_of_every_list_and_search_names_its_source(busy, admin):
    lists = {"/search/?q=" + text for text in ("data-01", "db", "nightly", "web.apps.test", "marathon", "Patch")}
    for kind in all_kinds().values():
        if {"cluster", "cloud"} & kind.all_filters.keys() and kind.name != "clusters" and kind.rows().exists():
            try:
                lists.add(reverse(kind.name))
            except NoReverseMatch:
                continue
    assert len(lists) > 18
    faults = []
    for address in sorted(lists):
        bodies = re.findall(r"<tbody>.*?</tbody>", admin.get(address).text, re.S)
        rows = [row for body in bodies for row in re.findall(r"<tr\b.*?</tr>", body, re.S)]
        faults += [f"{address}: {words_of(row)}" for row in rows if not sources_in(row)]
        # On a shared cloud, the cloud's name alone would leave two of a name.
        if missing := CLOUD_OF.keys() - sources_in(" ".join(rows)):
            faults.append(f"{address} never names {missing}")
    assert not faults, "\n".join(faults)


def test_every_page_and_confirmation_about_an_object_names_its_sources(busy, admin):
    west = busy["west"]
    cluster, volume, both = west.cluster, west.volume, {"west", "metro"}
    subjects = {
        "nodes": (west.node("data-01"), {"west"}),
        "agents": (cluster.agents.first(), {"west"}),
        "apps": (west.app("web"), {"west"}),
        "tasks": (west.app("web").tasks().filter(ended_at=None).last(), {"west"}),
        "frameworks": (cluster.frameworks.first(), {"west"}),
        "routes": (cluster.routes.first(), {"west"}),
        "rollouts": (cluster.rollouts.get(), {"west"}),
        "local-volumes": (cluster.local_volumes.get(), {"west"}),
        "balancers": (cluster.balancers.get(), both),
        "servers": (west.node("data-01").server, both),
        "volumes": (volume, both),
        "snapshots": (volume.snapshots.get(), both),
        "operations": (volume.operations.get(), both),
        "findings": (west.cloud.findings.get(kind="volume_stranded", node__cluster=cluster), both),
    }
    node = west.node("web-01").pk
    wanted = {f"/{page}node={node}": {"west"} for page in ("maintenance/?", "nodes/-/retire/?", "rollouts/-/start/?")}
    for route in all_routes():
        if (found := re.match(r"([\w-]+)/<int:pk>/(?!sandbox|log/\w)", route)) and found[1] in subjects:
            row, sources = subjects[found[1]]
            wanted["/" + route.replace("<int:pk>", str(row.pk))] = sources
    pages = {address: admin.get(address, follow=True) for address in wanted}
    named = {address: sources_in(heading_of(page)) for address, page in pages.items() if page.status_code == 200}
    assert len(named) > 40
    assert {address: found for address, found in named.items() if found != wanted[address]} == {}

    twins = "&".join(f"node={site.node('web-01').pk}" for site in busy.values())
    for address in (f"/maintenance/?{twins}", f"/nodes/-/retire/?{twins}"):
        rows = [row for row in re.findall(r"<tr>.*?</tr>", admin.get(address).text, re.S) if ">web-01</a>" in row]
        assert [sources_in(row) for row in rows] == [{"east"}, {"lab"}, {"west"}], address

    def told(address, **sent):
        page = admin.post(address, sent, follow=True)
        return words_of(re.search(r'<div id="messages">(.*?)</div>', page.text, re.S)[1])

    assert sources_in(told(f"/volumes/{volume.pk}/protect/")) == both
    # The next page is about something else, and the balancer is no more.
    assert sources_in(told(f"/balancers/{cluster.balancers.get().pk}/unbind/")) == both


@here_and_afar
def test_an_evacuation_sends_a_volume_to_its_own_clusters_node_of_that_name(three_clusters, admin):
    west = three_clusters["west"]
    address = f"/maintenance/?action=evacuate&node={west.node('data-01').pk}"
    page = admin.get(address)
    [(_, proposed)] = page.context["targets"]
    accept = f"{west.app('db').pk}:0"
    sent = {"key": page.context["form"]["key"].value(), "confirmed": west.node("data-01").pk, "accept": accept}
    started = admin.post(address, sent | {f"target-{west.volume.pk}": proposed, "reason": "New kernel"})
    assert started.status_code == 302, started.context["form"].errors
    assert Operation.objects.get(kind="move").target == west.node(proposed).server
    with pytest.raises(Refused, match=r"more than one server or node: web-01 \(.*\) in \w+st; web-01 \(.*\) in \w+st"):
        call_command("volume", "move", west.data.id, "web-01")


@here_and_afar
def test_a_command_names_the_source_before_it_asks(three_clusters, capsys, monkeypatch):
    west = three_clusters["west"]
    west.kill()
    three_clusters.sync()
    task, shown = west.app("web").tasks().filter(ended_at=None).last().task_id, []
    volume, snapshot, server = west.data.id, west.volume.snapshots.get().snapshot_id, west.servers["web-01"].id
    commands = [
        "node drain web-01 --cluster west --accept-downtime web",
        "node recover data-01 --cluster west",
        "app scale web 0 --cluster west",
        "app restart web --cluster west",
        f"task kill {task}",
        "rollout start web-01 --action drain --cluster west",
        f"server reboot {server} --ignore-apps",
        f"volume detach {volume}",
        f"volume extend {volume} --size 500",
        f"volume delete-snapshot {snapshot}",
    ]
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: shown.append(capsys.readouterr().out + prompt) or "no")
    for command in commands:
        shown.clear()
        with pytest.raises(Refused) as refusal:
            call_command(*command.split())
        assert shown, f"{command}: {refusal.value}"
        assert sources_in(shown[0]) - {"metro"} == {"west"}, command


def test_with_one_cluster_and_one_cloud_a_name_is_enough(estate, viewer):
    estate.add_hosts("a")
    estate.sync()
    node = Node.objects.get()
    assert placed(node) == node.name
    assert 'id="whose"' not in viewer.get(node.get_absolute_url()).text
    assert "source-column" not in viewer.get("/servers/").text
