"""Pages offer an operator of one cluster or cloud all that they may do, nothing else, and say what is missing."""

import html
import re
from datetime import timedelta
from urllib.parse import urljoin, urlsplit

import pytest
from django.db import transaction
from django.urls import resolve

from console.findings.silencing import add_silence
from console.history.audit import SYSTEM
from console.maintenance import actions as maintenance
from console.models.findings import Finding
from console.models.silences import Silence
from console.rollouts import actions as rollouts
from tests.filling import Page

pytestmark = pytest.mark.slow

TARGET = re.compile(r'<(a|form|button|task-log)\b[^>]*?\b(?:href|action|formaction|data-url)="([^"#]+)')


def offered(client, url):
    """The addresses on a page that take more than a viewer, each with the tag that leads there."""
    reply = client.get(url, follow=True)
    assert reply.status_code == 200, url
    found = {(tag, urljoin(url, html.unescape(target))) for tag, target in TARGET.findall(reply.text)}
    return {(tag, target) for tag, target in found if target.startswith("/") and is_guarded(target)}


def is_guarded(target):
    return hasattr(resolve(urlsplit(target).path).func, "required_role")


def status_of(client, tag, target):
    with transaction.atomic():
        reply = client.get(target)
        if tag != "a" and reply.status_code != 403 and "/maintenance/" not in target and "/start/" not in target:
            reply = client.post(target, {"text": "A note.", "note": "A note.", "hours": "1"})
        transaction.set_rollback(True)
    return reply.status_code


def line_on(client, url):
    found = re.search(r'<div id="withheld".*?</div>', client.get(url, follow=True).text)
    return html.unescape(re.sub(r"<[^>]*>", "", found[0])) if found else ""


@pytest.fixture
def east(three_clusters):
    """A cluster with a dead host, and work under way. Gives the pages of its rows and its cloud's, and the lists."""
    site = three_clusters["east"]
    site.kill()
    three_clusters.sync()
    node, other = site.node("data-01"), site.node("web-01")
    [operation] = maintenance.start(SYSTEM, "deactivate", [other], reason="Fans")
    rows = [
        *(site.cluster, site.cloud, node, other, node.server, site.app("db"), site.app("web"), operation),
        *(site.volume, site.volume.snapshots.get(), site.cloud.volumes.get(name="spare")),
        site.cluster.tasks.filter(state="TASK_RUNNING").earliest("pk"),
        rollouts.start(SYSTEM, "reboot", [site.node("web-02")], reason="Kernel"),
        add_silence(SYSTEM, Silence(cluster=site.cluster, kind="crash_loop"), timedelta(hours=1), "Known."),
        *Finding.objects.filter(kind__in=("node_not_ready", "volume_stranded"), gone_at=None),
    ]
    lists = [f"/{kind}/?cluster=east" for kind in ("nodes", "volumes", "findings", "rollouts", "silences")]
    site.pages = [*(row.get_absolute_url() for row in rows), *lists, "/?cluster=east", "/clusters/east/nodes/"]
    return site


def test_an_operator_of_the_right_scope_is_offered_what_a_global_one_is(east, operator, signed_in):
    scoped = signed_in("operator", on=[east.cluster, east.cloud])
    routes = set()
    for url in east.pages:
        wanted = offered(operator, url)
        assert offered(scoped, url) == wanted, url
        routes |= {resolve(urlsplit(target).path).url_name for _, target in wanted}
    assert routes > {"node-recover", "volume-move", "volume-give", "server-reboot", "rollout-cancel", "sandbox"}


@pytest.mark.parametrize("scope", ["cluster", "cloud", "elsewhere"])
def test_nothing_that_is_offered_is_refused_and_what_is_withheld_is_explained(east, scope, three_clusters, signed_in):
    lab = three_clusters["lab"]
    client = signed_in("operator", on=[lab.cluster, lab.cloud] if scope == "elsewhere" else [getattr(east, scope)])
    everywhere, targets = signed_in("operator"), set()
    for url in east.pages:
        targets |= (found := offered(client, url))
        if any("/notes/" not in target for _, target in offered(everywhere, url) - found):
            assert "the operator role on" in client.get(url, follow=True).text, url
    # The forms that these lead to have buttons of their own.
    for tag, target in list(targets):
        if tag == "a" and re.search("/maintenance/|/rollouts/-/|/(move|detach)/", target):
            targets |= offered(client, target)
    assert [target for tag, target in targets if status_of(client, tag, target) == 403] == []
    assert len(targets) > (1 if scope == "elsewhere" else 10)


def test_the_missing_right_is_named_and_choices_are_narrowed(east, signed_in, viewer, operator):
    client, node = signed_in("operator", on=[east.cluster]), east.node("data-01")
    page, missing = node.get_absolute_url(), "the operator role on the cloud metro too, since it stops the server."
    rest = "So do other actions here. You have it on the cluster east."
    assert line_on(client, page) == f"Recovering data-01 needs {missing} {rest}"
    assert f"The suggested action needs {missing}" in Page.open(client, "/").text
    assert line_on(viewer, page) == "Actions here need the operator role, and yours is viewer."
    assert line_on(operator, page) == ""

    ticks = re.findall(r'name="node" value="(\d+)"', client.get("/nodes/").text)
    assert set(map(int, ticks)) == set(east.cluster.nodes.values_list("pk", flat=True))
    choices = client.get("/rollouts/-/start/?all=1").text.partition("<main")[2]
    assert re.findall(r"all=1&amp;cluster=(\w+)", choices) == ["east"]
    both = signed_in("operator", on=[east.cluster, east.cloud])
    for url in ("/silences/-/add/", "/volumes/-/create/", "/account/tokens/add/", f"/volumes/{east.volume.pk}/give/"):
        options = " ".join(re.findall(r"<option[^>]*>([^<]*)", both.get(url).text.partition("<main")[2]))
        names = set(options.split()) & {"east", "west", "lab", "metro", "annex"}
        assert names, url
        assert names <= {"east", "metro"}, url
