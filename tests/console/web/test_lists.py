"""The list frame and its exports, which every kind shares."""

import csv
import io
import json

import pytest

from console.errors import Refused
from console.history import changes
from console.kinds import all_kinds
from console.models.clouds import Cloud, Server
from console.refresh.runner import sync_now
from tests.fixtures.commands import call_command, here_and_afar

pytestmark = pytest.mark.django_db


@pytest.fixture
def servers(simulated_openstack, store_cloud):
    def mirror(*names):
        for name in names:
            simulated_openstack.add_server(name)
        assert sync_now(store_cloud(simulated_openstack)).error == ""

    return mirror


def names(client, query=""):
    return [server.name for server in client.get(f"/servers/{query}").context["page"].rows]


def listed(capsys, *arguments):
    call_command("list", *arguments)
    return capsys.readouterr().out


def test_filters_sorting_and_paging_live_in_the_url(servers, viewer):
    servers(*(f"web-{number:03}" for number in range(60)), "store-1")
    assert names(viewer, "?q=STORE") == ["store-1"]
    assert names(viewer, "?name=web-001&name=web-002") == ["web-001", "web-002"]
    assert names(viewer, "?q=web&sort=-name&page=2") == [f"web-{number:03}" for number in range(9, -1, -1)]
    assert names(viewer, "?page=99") == names(viewer, "?page=2")
    assert 'href="?q=web&amp;sort=-name&amp;page=2"' in viewer.get("/servers/?q=web&sort=-name").text


def test_what_has_gone_is_listed_only_when_asked_for(servers, viewer):
    servers("here", "left")
    changes.update(Server.objects.get(name="left"), gone_at=Cloud.objects.get().last_success)
    assert [names(viewer, query) for query in ("", "?gone=true", "?gone=only")] == [
        ["here"],
        ["here", "left"],
        ["left"],
    ]


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("colour=red", "Cannot filter"),
        ("sort=colour", "Cannot sort"),
        ("id=x", "a whole number"),
        ("q=%00", "valid text"),
    ],
)
def test_a_filter_that_cannot_be_used_is_named_rather_than_ignored(viewer, query, says):
    page = viewer.get(f"/servers/?{query}")
    assert (page.status_code, says in page.text) == (400, True)


def test_an_export_holds_every_filtered_row_and_no_formula(servers, viewer):
    hostile = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", 'a";=1']
    servers(*hostile, *(f"web-{number}" for number in range(60)))
    reply = viewer.get("/servers/?export=csv")
    assert reply.streaming
    exported = [row["name"] for row in csv.DictReader(io.StringIO(reply.getvalue().decode()))]
    assert len(exported) == 66
    assert not [name for name in exported if name.lstrip()[0] in "=+-@"]
    assert {"'=1+1", 'a";=1'} <= set(exported)
    assert [row["name"] for row in json.loads(viewer.get("/servers/?q=1%2B1&export=json").getvalue())] == ["=1+1"]


@here_and_afar
def test_the_command_prints_the_same_rows_and_keeps_escapes_off_the_terminal(servers, viewer, capsys):
    servers("red\x1b[31m", "plain")
    assert json.loads(listed(capsys, "servers", "--json")) == json.loads(viewer.get("/servers/?export=json").getvalue())
    assert json.loads(listed(capsys, "servers", "name=nobody", "--json")) == []
    assert "\x1b" not in listed(capsys, "servers")
    with pytest.raises(Refused, match="FIELD=VALUE"):
        call_command("list", "servers", "plain")
    with pytest.raises(Refused, match=r"Known: .*servers"):
        call_command("list", "sewers")


@pytest.mark.slow
def test_every_filter_selects_the_same_rows_in_the_database_as_in_memory(shop):
    """Watches replay filters in memory, so the two must agree."""
    shop.pass_time(35)
    compared = 0
    for kind in all_kinds().values():
        rows = list(kind.rows().order_by("pk")[:500])
        for field in kind.fields:
            values = {field.value(row) for row in rows[:: len(rows) // 3 + 1] if field.type not in (list, dict)}
            for value in values - {None} if field.name in kind.all_filters else ():
                params = {field.name: [str(value)]}
                selected = kind.select(params).filter(pk__lte=rows[-1].pk).order_by("pk").values_list("pk", flat=True)
                assert list(selected) == [row.pk for row in filter(kind.predicate(params), rows)], (kind.name, params)
                compared += 1
    assert compared > 200


@pytest.mark.parametrize("url", ["/apps/", "/events/"])
def test_the_lists_that_are_not_a_kind_refuse_a_misspelt_filter_too(viewer, url):
    page = viewer.get(f"{url}?clutser=east")
    assert (page.status_code, "Cannot filter" in page.text) == (400, True)
