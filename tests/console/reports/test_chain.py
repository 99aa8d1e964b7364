"""No page sets a task beside another's volume, and each that shows both says whose the volume is."""

from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.models.apps import App
from console.models.clouds import Volume
from console.models.mesos import Task
from console.models.routes import Route
from console.reports.chain import chain_of
from providers.simulator.mesos.containers import docker_volume


@pytest.fixture
def site(estate):
    """On host a, db has its volume, and web shares the host with it and with a volume of nobody's."""
    estate.add_hosts("a", "b", "c")
    for name in ("data", "scratch"):
        estate.nova.add_volume(name, attached_to=estate.servers["a"])
    estate.launch = partial(estate.mesos.launch, labels={"traefik.frontend.rule": "Host:shop.example.test"})
    estate.db = estate.launch("db", estate.agents["a"], container=docker_volume("data"), task_id="db.1")
    estate.launch("web", estate.agents["a"], task_id="web.1")
    estate.sync()
    return estate


def chain(subject):
    subject = type(subject).objects.get(pk=subject.pk)
    return [" ".join(str(row).removesuffix(".mesos.test") for row in stage.rows) for stage in chain_of(subject)]


def notes(subject):
    return [note for _, _, note in chain_of(subject)[-1].lines]


@pytest.mark.slow
def test_the_chain_is_the_same_from_every_link(site):
    assert [stage.name for stage in chain_of(site.node("a"))] == ["Route", "App", "Task", "Node", "Server", "Volume"]
    for row in (
        Route.objects.get(app="db"),
        App.objects.get(name="db"),
        Task.objects.get(app="db"),
        Volume.objects.get(name="data"),
    ):
        assert chain(row) == ["db", "db", "db.1", "a", "a", "data"]
    for row in (Route.objects.get(app="web"), App.objects.get(name="web"), Task.objects.get(app="web")):
        assert chain(row) == ["web", "web", "web.1", "a", "a", ""]
    assert chain(Volume.objects.get(name="scratch")) == ["", "", "", "a", "a", "scratch"]
    for host in (node := site.node("a"), node.server, node.agents.get()):
        assert chain(host)[1:] == ["db web", "db.1 web.1", "a", "a", "data scratch"]
        assert notes(host) == ["belongs to db", "no app is known to mount it"]

    # An app with no task keeps its volume, and the host that it was lost with.
    app, volume = App.objects.get(name="db"), Volume.objects.get(name="data")
    site.mesos.mark_gone(site.agents["a"])
    site.sync()
    assert chain(app) == chain(volume) == chain(Route.objects.get(app="db")) == ["db", "db", "db.1", "a", "a", "data"]
    site.launch("db", site.agents["b"], container=docker_volume("data"), task_id="db.2")
    site.sync()
    assert chain(app) == chain(volume) == ["db", "db", "db.2", "b", "b", "data"]
    assert notes(volume) == notes(Task.objects.get(task_id="db.2")) == ["attached to a, not to the task's server"]


@pytest.mark.parametrize("name", ["log", "log-{}"])
def test_each_instance_is_shown_with_its_own_volume_alone(estate, name):
    site = estate
    site.add_hosts("b", "c")
    held = {host: site.nova.add_volume(name.format(host), attached_to=site.servers[host]) for host in "bc"}
    for host in held:
        site.mesos.launch("kafka", site.agents[host], task_id=host, labels={"moorage.volume": name.format(host)})
    site.sync()
    for host in held:
        task, volume = Task.objects.get(task_id=host), Volume.objects.get(volume_id=held[host].id)
        assert (chain_of(task)[-1].rows, chain_of(volume)[2].rows) == ([volume], [task])
    assert sorted(notes(App.objects.get(name="kafka"))) == ["attached to b", "attached to c"]


def test_a_chain_takes_no_more_queries_for_more_apps_and_tasks(site):
    def counts():
        found = []
        for row in (
            site.node("a"),
            App.objects.get(name="db"),
            Route.objects.get(app="db"),
            Volume.objects.get(name="data"),
        ):
            with CaptureQueriesContext(connection) as queries:
                assert {bool(stage.lines) for stage in chain_of(row)} == {True}
            found.append(len(queries))
        return found

    before = counts()
    for number in range(8):
        site.nova.add_volume(f"v{number}", attached_to=site.servers["a"])
        site.mesos.launch(f"app{number}", site.agents["a"], container=docker_volume(f"v{number}"))
        site.launch("db", container=docker_volume(f"v{number}"))
    site.sync()
    assert counts() == before
    assert [stage.more for stage in chain_of(App.objects.get(name="db"))] == [0, 0, 7, 1, 1, 6]


@pytest.mark.slow
def test_taking_a_volume_from_its_app_warns_and_names_the_driver(site, operator, api):
    data, scratch = Volume.objects.order_by("name")
    node, warning = site.node("a"), "db is using it on a.mesos.test. The driver rexray manages it"
    evacuation = {"action": "evacuate", "nodes": [node.pk]}
    for url in (
        f"/volumes/{data.pk}/move/",
        f"/volumes/{data.pk}/detach/",
        f"/maintenance/?action=evacuate&node={node.pk}",
    ):
        assert operator.get(url).text.count(warning) == 1
    assert "is using it" not in operator.get(f"/volumes/{scratch.pk}/move/").text
    held = api.post("/api/v1/nodes/-/maintenance-preview/", evacuation).json()["volumes"]
    assert [(each["apps"], each["managed_by"]) for each in held] == [(["db"], "rexray"), ([], None)]
    assert (warning in held[0]["warning"], held[1]["warning"]) == (True, None)
    for url in (node.get_absolute_url(), node.server.get_absolute_url(), f"/maintenance/?action=drain&node={node.pk}"):
        assert f'"App"><a href="{App.objects.get(name="db").get_absolute_url()}">db</a>' in operator.get(url).text

    site.mesos.end(site.db, "TASK_KILLED")
    site.sync()
    [holder] = api.get(f"/api/v1/volumes/{data.pk}/preview/").json()["holders"]
    assert holder["app_warning"].startswith("db last mounted it. The driver rexray")
