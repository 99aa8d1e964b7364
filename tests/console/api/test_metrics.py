import re
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from console.errors import Refused
from console.history import changes
from console.models.apps import App
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import Framework
from console.models.nodes import Node
from console.models.silences import Silence


@pytest.fixture
def scrape(api_as):
    """Gives a metric's samples, by their labels' values in the order of the labels' names."""
    scraper = api_as("viewer", scope="metrics")

    def samples(name):
        families = {family.name: family for family in text_string_to_metric_families(scraper.get("/metrics").text)}
        found = families[f"moorage_{name}"].samples
        by_labels = {tuple(filter(None, sample.labels.values())): sample.value for sample in found}
        assert len(by_labels) == len(found), "Prometheus refuses a series that comes twice"
        return by_labels

    samples.text = lambda: scraper.get("/metrics").text
    return samples


def add_apps(cluster, names, framework="marathon", **values):
    owner = Framework.objects.create(cluster=cluster, name=framework, framework_id=f"f{Framework.objects.count()}")
    values = {"state": "ok", "state_since": timezone.now(), "wanted": 2, "available": 2, "minimum": 1} | values
    App.objects.bulk_create(App(cluster=cluster, framework=owner, name=name, **values) for name in names)


def add_finding(kind, **values):
    values = {"key": str(Finding.objects.count()), "severity": "high", "subject_id": 1} | values
    return Finding.objects.create(kind=kind, **values)


@pytest.mark.slow
def test_a_dead_host_shows_in_apps_nodes_and_capacity(outage, scrape):
    outage.sync()
    usable = scrape("cpus_usable")["main",]
    outage.kill()
    assert scrape("app_instances_wanted") == {("db", "main", "marathon"): 1, ("web", "main", "marathon"): 3}
    available = {("db", "main", "marathon"): 0, ("web", "main", "marathon"): outage.app("web").available}
    assert scrape("app_instances_available") == available
    nodes = scrape("nodes_by_state")
    assert (nodes["main", "ready"], sum(nodes.values())) == (2, sum(scrape("nodes").values()))
    assert nodes["main", outage.node.condition.replace(" ", "_")] == 1
    assert scrape("cpus_usable")["main",] == pytest.approx(usable * 2 / 3)


@pytest.mark.slow
def test_a_drained_node_is_usable_only_for_what_it_runs_and_its_route_has_no_backend(routed, scrape):
    routed.launch("web", agent=0, cpus=1, mem=256), routed.launch("api", agent=1, cpus=0.5, mem=128)
    routed.sync()
    assert (scrape("routes_without_backend"), scrape("cpus_allocated")) == ({("east",): 0}, {("east",): 1.5})
    whole = scrape("memory_usable_bytes")["east",]
    routed.mesos.drain(routed.agents[1])
    routed.sync()
    assert (scrape("routes_without_backend"), scrape("routes")["east", "serving"]) == ({("east",): 1}, 1)
    assert scrape("memory_allocated_bytes") == {("east",): 256 * 2**20}
    assert scrape("memory_usable_bytes") == {("east",): whole / 2}
    assert {state: count for (_, state), count in scrape("nodes_by_state").items() if count} == {
        "ready": 1,
        "drained": 1,
    }
    assert scrape("nodes") == {("east", "true"): 2}


def test_node_discovery_carries_zone_and_drain_state_and_changes_no_series(routed):
    routed.mesos.drain(routed.mesos.add_agent("zoned", attributes={"zone": "az-2"}))
    routed.sync()
    *_, plain, zoned = (one["labels"] for one in routed.api.get("/api/v1/clusters/east/prometheus/?kind=nodes").json())
    assert (zoned["__meta_moorage_zone"], zoned["__meta_moorage_drain_state"]) == ("az-2", "drained")
    assert (plain.get("__meta_moorage_zone"), plain["__meta_moorage_drain_state"]) == (None, "none")
    assert [name for name in zoned if not name.startswith("__")] == ["cluster", "node"]


def test_findings_count_by_source_and_kind_and_only_untended_causes_as_causes(db, scrape):
    prod, cloud = changes.create(Cluster(name="prod")), changes.create(Cloud(name="os"))
    node = Node.objects.create(cluster=prod, name="a")
    dead = add_finding("node_not_ready", cluster=prod, node=node)
    add_finding("app_down", cluster=prod, cause=dead), add_finding("app_down", cluster=prod, awaits_cause=True)
    add_finding("app_down", cluster=prod, state="acknowledged")
    add_finding("app_down", cluster=prod, silence=Silence.objects.create(cluster=prod, ends_at=timezone.now()))
    add_finding("app_down", cluster=prod, state="closed", gone_at=timezone.now())
    add_finding("volume_stranded", cloud=cloud, node=node, cause=dead)
    add_finding("volume_idle", cloud=cloud, severity="low")
    assert scrape("findings_by_kind") == {
        ("prod", "node_not_ready", "high", "open"): 1,
        ("prod", "app_down", "high", "open"): 2,
        ("prod", "app_down", "high", "acknowledged"): 1,
        ("prod", "app_down", "high", "silenced"): 1,
        ("os", "prod", "volume_stranded", "high", "open"): 1,
        ("os", "volume_idle", "low", "open"): 1,
    }
    causes = scrape("causes")
    assert {labels: count for labels, count in causes.items() if count} == {("prod", "high"): 1, ("os", "low"): 1}
    assert causes["os", "high"] == 0
    assert scrape("findings") == {("high",): 5, ("medium",): 0, ("low",): 1}


def test_apps_of_one_name_are_added_up_and_odd_names_stay_text(db, scrape):
    prod, odd = changes.create(Cluster(name="prod")), 'a"} 1\nmoorage_up{b="\\'
    add_apps(prod, ["web"]), add_apps(prod, ["web"], available=1), add_apps(prod, [odd], "spark", wanted=None)
    assert scrape("app_instances_available") == {("web", "prod", "marathon"): 3, (odd, "prod", "spark"): 2}
    assert scrape("app_instances_wanted") == {("web", "prod", "marathon"): 4}


@pytest.mark.slow
def test_beyond_the_limit_the_unwell_apps_keep_their_series(db, scrape, settings):
    settings.METRICS_MAX_APPS = 3
    prod = changes.create(Cluster(name="prod"))
    add_apps(prod, "abcd"), add_apps(prod, "y", state="degraded"), add_apps(prod, "z", state="down", wanted=None)
    add_apps(prod, ["Task 0"], state="job"), add_apps(prod, ["old"], gone_at=timezone.now())
    assert sorted(app for app, *_ in scrape("app_instances_available")) == ["a", "y", "z"]
    assert (scrape("apps_left_out"), scrape("apps")["prod", "ok"]) == ({(): 3}, 4)
    settings.METRICS_MAX_APPS = 0
    assert (scrape("app_instances_available"), scrape("apps_left_out")) == ({}, {(): 6})


def test_neither_queries_nor_series_grow_with_rows(db, scrape, settings):
    settings.METRICS_MAX_APPS = 2

    def add_cluster(name, size):
        cluster = changes.create(Cluster(name=name))
        add_apps(cluster, map(str, range(size)))
        for node in Node.objects.bulk_create(Node(cluster=cluster, name=str(n), zone=str(n)) for n in range(size)):
            add_finding("node_not_ready", cluster=cluster, node=node)
        scrape.text()
        with CaptureQueriesContext(connection) as queries:
            text = scrape.text()
        return len(queries), len(re.findall(rf'^(?!moorage_app_instances)\w+{{.*"{name}"', text, re.M))

    assert add_cluster("small", 2) == add_cluster("large", 40)
    assert len(re.findall("^moorage_app_instances", scrape.text(), re.M)) == 3 * 2


def test_the_manual_lists_every_metric(db, scrape):
    served = set(re.findall(r"^# TYPE (\w+)(?<!_created) ", scrape.text(), re.M))
    page = (Path(__file__).parents[3] / "docs/monitoring.md").read_text()
    assert served == set(re.findall(r"`(moorage_\w+)`", page))


@pytest.mark.slow
def test_only_a_backup_that_succeeded_has_an_age(transactional_db, scrape, tmp_path):
    with pytest.raises(Refused, match="There is no folder"):
        call_command("backup", f"{tmp_path}/missing/")
    assert scrape("backup_age_seconds") == {(): float("inf")}
    with time_machine.travel(timezone.now(), tick=False) as clock:
        call_command("backup", f"{tmp_path}/")
        clock.shift(timedelta(hours=2))
        assert scrape("backup_age_seconds") == {(): 7200}
        clock.shift(timedelta(hours=-3))
        assert scrape("backup_age_seconds") == {(): float("inf")}


@pytest.mark.slow
def test_a_database_that_takes_no_write_is_still_backed_up(transactional_db, tmp_path, capsys):
    switch = "PRAGMA query_only = {}" if connection.vendor == "sqlite" else "SET default_transaction_read_only = {}"
    with connection.cursor() as cursor:
        cursor.execute(switch.format("on"))
        try:
            call_command("backup", f"{tmp_path}/")
        finally:
            cursor.execute(switch.format("off"))
    assert len(list(tmp_path.iterdir())) == 1
    assert "The backup is whole, but /metrics will not know of it, nor will the audit." in capsys.readouterr().err
