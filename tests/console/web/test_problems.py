"""The overview and the findings' pages lead with causes, in all clusters or in one."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from console.findings import handling
from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.models.findings import Finding
from console.models.silences import Silence
from tests.console.web.test_apps import words

pytestmark = pytest.mark.slow


@pytest.fixture
def troubled(three_clusters):
    """Each cluster has lost `data-01`. That of `east` had two apps more than the others, and `lab`'s one."""
    for site, names in (("east", ("/cart", "/pay")), ("lab", ("/wiki",))):
        for name in names:
            three_clusters[site].add(name, ["data-01"], constraints=[["hostname", "CLUSTER", "data-01"]])
    three_clusters.sync()
    for site in three_clusters.values():
        site.kill()
    three_clusters.sync()
    return three_clusters


def node_of(name):
    return Finding.objects.get(kind="node_not_ready", cluster__name=name)


def urgent(findings):
    return [(each.kind, each.cluster_name) for each in findings if each.severity == "high"]


def dead_nodes(*clusters):
    return [("node_not_ready", name) for name in clusters]


def test_causes_lead_in_the_order_of_their_harm_and_narrow_to_a_cluster(troubled, operator, api):
    home, listing = operator.get("/"), operator.get("/findings/")
    assert urgent(home.context["problems"]) == urgent(listing.context["page"].rows) == dead_nodes("east", "lab", "west")
    assert "Start here data-01 Node not ready. cluster east Down: cart, db, pay" in words(home, "problems")
    assert home.text.count('class="button primary"') == 1

    west = operator.get("/?cluster=west")
    assert urgent(west.context["problems"]) == dead_nodes("west")
    assert (west.context["counts"]["nodes"], [name for name, _ in west.context["maps"]]) == (3, ["west"])
    assert [source.name for source in west.context["sources"]] == ["west", "metro"]
    assert not {"east", "lab", "annex", "cart"} & set(words(west, "main").split())
    rows = operator.get("/findings/?cluster=west").context["page"].rows
    assert {row.cluster_name or row.cloud.name for row in rows} == {"west", "metro"}

    # A filter that leaves a cause out shows its effects by themselves.
    stranded = operator.get("/findings/?kind=volume_stranded")
    assert sorted(row.cluster_name for row in stranded.context["page"].rows) == ["east", "lab", "west"]
    assert stranded.text.count("An effect of") == 3

    exported = csv.DictReader(io.StringIO(operator.get("/findings/?export=csv").getvalue().decode()))
    everything = Finding.objects.filter(gone_at=None).count()
    assert len(list(exported)) == len(api.get("/api/v1/findings/").json()["results"]) == everything

    effect = Finding.objects.get(kind="app_down", subject="cart")
    assert "effect of Node not ready: data-01. Deal with that first. Recover" in words(
        operator.get(effect.get_absolute_url()), "main"
    )
    assert effect in operator.get(node_of("east").get_absolute_url()).context["effects"]


def test_what_is_silent_or_in_hand_stays_in_sight_apart(troubled, viewer, api):
    ends_at = timezone.now() + timedelta(hours=2, minutes=1)
    changes.create(Silence(cluster=troubled["lab"].cluster, ends_at=ends_at, author="ana", reason="<b>Rewiring</b>"))
    refresh_findings(troubled["lab"].cluster)
    handling.acknowledge(node_of("east"), SYSTEM, "On it.")

    home = viewer.get("/")
    assert urgent(home.context["problems"]) == dead_nodes("west")
    assert urgent(home.context["quiet"]) == dead_nodes("east", "lab")
    quiet = words(home, "quiet")
    assert "acknowledged by moorage: On it." in quiet
    assert "silenced by ana, ends in 2 h" in quiet
    assert "<b>Rewiring" not in home.text
    assert urgent(viewer.get("/findings/").context["page"].rows) == dead_nodes("west", "east", "lab")
    silent = api.get("/api/v1/findings/?silent=true&kind=node_not_ready").json()["results"]
    assert [row["cluster"] for row in silent] == ["lab"]

    narrowed = words(viewer.get("/?cluster=lab"), "problems")
    assert ("Nothing new calls for action" in narrowed, "all clear" in narrowed) == (True, False)
