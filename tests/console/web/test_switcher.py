"""The cluster switcher: its choice lives in the address, narrows what can be narrowed, and is never lost on the way."""

import html
import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.history import changes
from console.history.audit import SYSTEM
from console.jobs.nodes import review_findings
from console.kinds import all_kinds
from console.kinds.operations import OPERATIONS
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.refresh.runner import sync_now
from console.snapshots import actions as snapshots
from console.sources.clusters.setup import add_cluster, edit_cluster
from console.sources.removal import remove_source
from console.volumes import volume_actions
from console.web.carrying import carried, carried_in_page
from console.web.navigation import menu_for
from providers.simulator.server import Fault, Reply


def switcher_on(page):
    found = re.search(r'<details id="switcher".*?</details>', page.text, re.S)
    return found[0] if found else ""


def choices_on(page):
    links = re.findall(r'<a href="([^"]*)"[^>]*><span>([^<]*)</span>', switcher_on(page))
    return {name: html.unescape(address) for address, name in links}


def chosen_on(page):
    return re.search(r"<b>(.*?)</b></summary>", switcher_on(page))[1]


@pytest.fixture
def two(db):
    """Two clusters with nothing but a node `a` each."""
    clusters = [add_cluster({"name": name}, SYSTEM) for name in ("east", "west")]
    return [changes.create(Node(cluster=cluster, name="a")) for cluster in clusters]


def test_one_cluster_has_no_switcher_and_its_filter_can_be_removed(viewer):
    add_cluster({"name": "east"}, SYSTEM)
    page = viewer.get("/nodes/?cluster=east")
    assert not switcher_on(page)
    assert "cluster: east ×" in page.text
    assert 'href="/tasks/"' in page.text


def test_it_keeps_the_other_filters_and_starts_again_at_the_first_page(two, viewer):
    assert choices_on(viewer.get("/nodes/?q=a&sort=-name&page=2&cluster=east")) == {
        "All clusters": "/nodes/?q=a&sort=-name",
        "east": "/nodes/?q=a&sort=-name&cluster=east",
        "west": "/nodes/?q=a&sort=-name&cluster=west",
    }
    assert choices_on(viewer.get("/nodes/"))["All clusters"] == "/nodes/"


def test_nothing_but_the_address_holds_the_choice(two, viewer):
    assert chosen_on(viewer.get("/nodes/?cluster=east")) == "east"
    assert chosen_on(viewer.get("/nodes/")) == "All clusters"
    both = viewer.get("/nodes/?cluster=west&cluster=east")
    assert chosen_on(both) == "east and west"
    assert 'href="/tasks/?cluster=east&amp;cluster=west"' in both.text


def test_clearing_the_filters_keeps_the_cluster(two, viewer):
    page = viewer.get("/nodes/?cluster=east&q=zzz").text
    assert "Nothing in east matches" in page
    assert re.findall(r'href="([^"]*)">Clear', page) == ["/nodes/?cluster=east"] * 2
    assert ">Clear" not in viewer.get("/nodes/?cluster=east").text


def test_from_an_object_it_leads_to_the_other_clusters_list(two, viewer):
    own = two[0].get_absolute_url()
    assert choices_on(viewer.get(f"{own}?cluster=east")) == {
        "All clusters": own,
        "east": f"{own}?cluster=east",
        "west": "/nodes/?cluster=west",
    }


def test_it_follows_a_link_into_another_cluster(two, viewer):
    other = two[1].get_absolute_url()
    assert viewer.get(f"{other}?cluster=east").url == f"{other}?cluster=west"
    assert chosen_on(viewer.get(other)) == "All clusters"


def test_a_form_and_a_search_come_back_to_the_same_cluster(two, admin):
    node = two[0].get_absolute_url()
    assert admin.get("/search/?q=a&go=1&cluster=east").url == f"{node}?cluster=east"
    noted = admin.post(f"/notes/on/nodes/{two[0].pk}/?cluster=east", {"text": "Loud fan."})
    assert noted.url.startswith(f"{node}?cluster=east")


def test_a_page_that_cannot_narrow_says_so(two, admin):
    for address in ("/users/", "/status/", "/clusters/"):
        page = admin.get(f"{address}?cluster=east")
        assert (page.status_code, "not narrowed to east" in page.text) == (200, True), address
    assert "not narrowed" not in admin.get("/nodes/?cluster=east").text


def test_an_unknown_cluster_is_refused_wherever_it_would_narrow(two, viewer):
    for address in ("/", "/findings/", "/events/", "/capacity/", "/volumes/", "/search/", "/routes/-/lookup/"):
        page = viewer.get(address, {"cluster": ["east", "<prdo>\0"]})
        assert page.status_code == 400, address
        assert "no cluster named &#x27;&lt;prdo&gt;&#x27;. Known: east, west." in page.text
        assert choices_on(page)["All clusters"] == address
    assert "no cluster named" in viewer.get("/status/?cluster=prdo").text


def test_a_renamed_cluster_is_followed_and_a_removed_one_is_named(two, viewer):
    add_cluster({"name": "lab"}, SYSTEM)
    edit_cluster(two[0].cluster, {"name": "orient"}, SYSTEM)
    page = viewer.get("/nodes/?cluster=east", follow=True)
    assert (chosen_on(page), page.redirect_chain) == ("orient", [("/nodes/?cluster=orient", 302)])
    assert "The cluster east is now called orient." in page.text
    remove_source(two[1].cluster, "west", SYSTEM)
    page = viewer.get("/?cluster=west")
    assert (page.status_code, "The cluster west was removed" in page.text) == (400, True)


def test_removing_the_chosen_cluster_leads_to_all(two, admin):
    gone = admin.post("/clusters/east/remove/?cluster=east", {"confirm": "east"})
    assert (gone.url, Cluster.objects.count()) == ("/clusters/", 1)


def test_the_live_check_tells_of_the_chosen_cluster_alone(two, viewer, django_assert_num_queries):
    Cluster.objects.update(last_error="No leader.")
    assert 'data-pulse="/pulse/?cluster=west"' in viewer.get("/nodes/?cluster=west").text
    with django_assert_num_queries(7):
        pulse = viewer.get("/pulse/?cluster=west").json()
    assert [("west" in pulse[part], "east" in pulse[part]) for part in ("freshness", "banners")] == [(True, False)] * 2


def test_fifty_clusters_cost_no_more_queries(two, viewer, django_assert_num_queries):
    with django_assert_num_queries(100, exact=False) as few:
        viewer.get("/nodes/?cluster=east")
    count = len(few)
    Cluster.objects.bulk_create(Cluster(name=f"c{number}") for number in range(48))
    with django_assert_num_queries(count):
        assert len(choices_on(viewer.get("/nodes/?cluster=east"))) == 51


_WORDS = st.text("abc-_.%", min_size=1, max_size=4)


@given(st.dictionaries(_WORDS, _WORDS, max_size=3), st.sampled_from(["", "#map"]), st.sampled_from(["/", "/a/", ""]))
def test_carrying_adds_the_cluster_once_and_changes_nothing_else(query, fragment, path):
    address = f"{path}?{'&'.join(f'{key}={value}' for key, value in query.items())}{fragment}"
    once = carried(address, ["east"])
    before, after = urlsplit(address), urlsplit(once)
    assert parse_qs(after.query) == parse_qs(before.query) | {"cluster": ["east"]}
    assert (after.path, after.fragment, carried(once, ["west"])) == (before.path, before.fragment, once)


def test_carrying_leaves_alone_what_is_no_page_of_ours():
    links = ("https://example.test/", "//example.test/", "#main", "/static/a.css", "/admin/", "/servers/?cloud=metro")
    page = "".join(f'<a href="{each}">' for each in links) + html.escape('<form><a href="/nodes/">')
    assert carried_in_page(page, ["east"]) == page


def belongs_to(sites, row):
    """Worked out from the simulators, and not as the product does it."""
    ids = {getattr(row, name, None) for name in ("server_id", "volume_id", "volume_ref")}
    for site in sites.values():
        if ids & {site.data.id, *(server.id for server in site.servers.values())}:
            return site.name
    return ""


@pytest.mark.slow
def test_a_shared_cloud_narrows_to_the_clusters_own_and_to_nobodys(three_clusters, viewer, api):
    west, metro = three_clusters["west"], three_clusters["west"].cloud
    for site in three_clusters.values():
        snapshots.take(SYSTEM, site.volume, f"of-{site.name}")
    spare = metro.volumes.get(name="spare")
    volume_actions.attach(SYSTEM, spare, west.node("web-01").server)
    volume_actions.create(SYSTEM, metro, "fresh", 10)

    def listed(kind, cluster):
        rows = viewer.get(f"/{kind}/?cluster={cluster}").context["page"].rows
        ids = [row.pk for row in rows]
        assert {each["id"] for each in api.get(f"/api/v1/{kind}/?cluster={cluster}").json()["results"]} == set(ids)
        exported = json.loads(viewer.get(f"/{kind}/?cluster={cluster}&export=json").getvalue())
        assert [each["id"] for each in exported] == ids
        return rows

    def owned(kind, cluster):
        return sorted((str(row), belongs_to(three_clusters, row), row.cloud.name) for row in listed(kind, cluster))

    for name, cloud in (("east", "metro"), ("west", "metro"), ("lab", "annex")):
        nodes = [(host, name, cloud) for host in ("data-01", "web-01", "web-02")]
        assert owned("servers", name) == [("bastion", "", cloud), *nodes]
        assert owned("volumes", name) == [("db-data", name, cloud), ("spare", "", cloud)]
        assert owned("snapshots", name) == [("nightly", name, cloud)]
    titles = {name: [row.title for row in listed("operations", name)] for name in three_clusters}
    assert titles == {
        "east": ["Create fresh (10 GB)", "Snapshot db-data as of-east"],
        "lab": ["Snapshot db-data as of-lab"],
        "west": ["Create fresh (10 GB)", "Attach spare to web-01", "Snapshot db-data as of-west"],
    }
    for name in three_clusters:
        watched = filter(OPERATIONS.predicate({"cluster": [name]}), OPERATIONS.rows().order_by("-pk"))
        assert [row.title for row in watched] == titles[name]
    assert "cannot filter by cluster" in api.get("/api/v1/volumes/?cluster=west&watch=1").json()["error"]["message"]

    # Held by a node, a volume is its cluster's. Detached, it stays with its app.
    west.nova.connect(west.nova.volumes[spare.volume_id], west.servers["web-01"])
    west.kill()
    west.nova.disconnect(west.data, west.servers["data-01"])
    three_clusters.sync()
    assert owned("volumes", "east") == [("db-data", "east", "metro")]
    assert owned("volumes", "west") == [("db-data", "west", "metro"), ("spare", "", "metro")]

    # A link to a server that is nothing to the chosen cluster leads out of it.
    stray = Server.objects.get(name="bastion", cloud=metro).get_absolute_url()
    assert (viewer.get(f"{stray}?cluster=east").status_code, viewer.get(f"{stray}?cluster=lab").url) == (200, stray)
    add_cluster({"name": "bare"}, SYSTEM)
    assert "No volumes in bare." in viewer.get("/volumes/?cluster=bare").text
    assert Volume.objects.count() == 5


@pytest.mark.slow
def test_every_page_of_the_menu_narrows_or_says_that_it_does_not(three_clusters, admin):
    for site in three_clusters.values():
        site.kill()
        snapshots.take(SYSTEM, site.volume, "before")
    three_clusters.sync()
    addresses = [address for links in menu_for("admin").values() for address in links if address != "/admin/"]
    addresses += ["/local-volumes/", "/syncs/", "/search/?q=data", "/search/?q=db", "/search/?q=traefik.enable=true"]
    addresses += ["/search/?q=web.apps.test", "/search/?q=127.0.1.2", "/routes/-/lookup/?url=web.apps.test"]
    foreign = {
        row.get_absolute_url()
        for kind in all_kinds().values()
        for row in kind.rows()
        if hasattr(row, "get_absolute_url")
        and (str(getattr(row, "cluster", None) or belongs_to(three_clusters, row)) in ("east", "lab"))
    }
    assert len(foreign) > 50
    whole, faults = [], []
    for address in addresses:
        page = admin.get(f"{address}{'&' if '?' in address else '?'}cluster=west")
        assert (page.status_code, chosen_on(page)) == (200, "west"), address
        text = page.text.replace(switcher_on(page), "")
        links = [html.unescape(each) for each in re.findall(r'<a\b[^>]*\bhref="([/?][^"]*)"', text)]
        if 'id="not-narrowed"' in text:
            whole.append(address)
            continue
        faults += [f"{address} shows {link}" for link in links if urlsplit(link).path in foreign]
        words = re.sub(r"<[^>]*>", " ", text)
        faults += [f"{address} names {name}" for name in re.findall(r"\b(?:east|lab|annex)\b", words)]
        keeping = re.compile(r"cluster=west|cloud=metro|object_id=|^/admin/")
        leaving = re.findall(r'href="([^"]*)">\w+ (?:in )?all clusters', text)
        faults += [
            f"{address} loses it at {x}" for x in links if not keeping.search(x) and html.escape(x) not in leaving
        ]
        for form in re.findall(r"<form\b.*?</form>", text, re.S):
            if 'method="post"' not in form and re.findall(r'name="cluster"(?: value="(\w+)")?', form) != ["west"]:
                faults.append(f"{address} has a form that loses or picks it: {form[:80]}")
    assert not faults, "\n".join(sorted(set(faults)))
    assert whole == [
        "/clusters/",
        "/clouds/",
        "/resource-types/",
        "/status/",
        "/api/docs/",
        "/users/",
        "/notifications/",
    ]


@pytest.mark.slow
def test_capacity_and_the_switcher_compare_the_clusters(three_clusters, viewer):
    three_clusters["west"].kill()
    three_clusters.sync()
    compared = viewer.get("/capacity/").context["usage"]
    assert [(cluster.name, now.cpus) for cluster, now in compared] == [("east", 12), ("lab", 12), ("west", 8)]
    assert viewer.get("/capacity/?cluster=west").context["cluster"].name == "west"

    # A cloud that cannot be synced is a problem of each cluster on it.
    three_clusters.novas["metro"].http.faults.append(Fault(".*", reply=Reply(500)))
    assert sync_now(three_clusters["west"].cloud).error
    review_findings()
    counts = viewer.get("/pulse/?problems=1&cluster=lab").json()
    assert counts == {name: len(viewer.get(f"/?cluster={name}").context["problems"]) for name in three_clusters}
    assert counts["west"] > counts["east"] > counts["lab"] == 0
