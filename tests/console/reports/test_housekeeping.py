"""Idle volumes and stray servers, on the page, in its exports and in the API."""

import csv
import gzip
import io
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.backups.writing import write_backup
from console.findings import handling
from console.history.audit import SYSTEM
from console.models.clouds import Server, Volume
from console.models.findings import Finding
from console.models.history import Event
from console.refresh.runner import sync_now

API = "/api/v1/findings/-/housekeeping/"
METADATA = {"owner": "<b>ann</b>", "items": "3", "admin_pass": "canary-1", "db": "pg://app:canary-2@db"}


def ago(days):
    return timezone.now() - timedelta(days=days, hours=1)


def leave(nova, name, size=40, flavor="large", **fields):
    nova.add_volume(name, size, created=ago(100), updated=ago(30), **fields)
    return nova.add_server(name, flavor=flavor, created=ago(90), **fields)


@pytest.fixture
def wasteful(simulated_cloud, store_cloud):
    leave(simulated_cloud, "=old", metadata=METADATA)
    leave(simulated_cloud, "small", 10, "small")
    simulated_cloud.add_volume("new", 500)
    cloud = store_cloud(simulated_cloud)
    assert sync_now(cloud).error == ""
    # Rackspace does not say when a volume last changed, so there the idle time counts from the first sync.
    Volume.objects.exclude(name="new").update(status_since=ago(30))
    assert sync_now(cloud).error == ""
    return cloud


def csv_of(client, query=""):
    text = b"".join(client.get(f"/housekeeping/?export=csv{query}").streaming_content).decode()
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.slow
def test_each_has_its_size_flavor_age_and_metadata_and_they_add_up(wasteful, viewer, api_as):
    handling.acknowledge(Finding.objects.get(kind="volume_idle", subject="small"), SYSTEM, "Kept for the tax office.")
    found = api_as("viewer").get(API).json()
    assert found == viewer.get("/housekeeping/?export=json").json()
    volume, server = found["volumes"][0], found["servers"][0]
    assert [volume[name] for name in ("subject", "size", "flavor", "age_days", "idle_days")] == [
        "=old",
        40,
        "SATA",
        100,
        30,
    ]
    assert [server[name] for name in ("flavor", "cpus", "mem", "size", "age_days")] == ["large", 16, 65536, 320, 90]
    assert volume["metadata"] == server["metadata"] == METADATA | {"admin_pass": "********", "db": "pg://********@db"}
    assert (found["volumes"][1]["state"], found["volumes"][1]["note"]) == ("acknowledged", "Kept for the tax office.")

    rows = {(row["type"], row["subject"]): row for row in csv_of(viewer)}
    assert json.loads(rows["server", "'=old"]["metadata"]) == server["metadata"]
    assert [rows["total", "volumes"][name] for name in ("count", "size", "cpus")] == ["2", "50", ""]
    assert [rows["total", "servers"][name] for name in ("count", "size", "cpus", "mem")] == ["2", "360", "18", "69632"]
    page = viewer.get("/housekeeping/").text
    assert all(
        words in page for words in ("50 GB", "68\N{NO-BREAK SPACE}GB", "100 days", "&lt;b&gt;ann", "items</span> 3")
    )
    assert 'href="/housekeeping/"' in viewer.get("/").text


@pytest.mark.slow
def test_unknown_is_not_zero(wasteful, viewer, api):
    Server.objects.filter(name="small").update(cpus=None, metadata=None, created_at=None)
    Server.objects.update(mem=None)
    Volume.objects.filter(name="small").update(size=0)
    totals = api.get(API).json()["totals"]
    assert (totals["servers"]["cpus"], totals["servers"]["mem"]) == (
        {"known": 16, "unknown": 1},
        {"known": None, "unknown": 2},
    )
    assert totals["volumes"]["size"] == {"known": 40, "unknown": 1}
    total = csv_of(viewer)[-1]
    assert (total["mem"], total["note"]) == ("", "Not known, and so not counted: cpus of 1, mem of 2.")
    page = viewer.get("/housekeeping/").text
    assert all(words in page for words in ("16 <small>and 1 unknown", "Their memory<b>unknown", "not read yet"))


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_secret_in_metadata_is_never_stored_and_a_change_makes_no_event(wasteful, simulated_cloud, tmp_path):
    events = Event.objects.count()
    for server in simulated_cloud.servers.values():
        server.metadata = {"owner": "bob", "token": "canary-3"}
    sync_now(wasteful)
    assert (Server.objects.first().metadata["owner"], Event.objects.count()) == ("bob", events)
    write_backup(path := tmp_path / "backup.gz")
    assert b"canary" not in gzip.decompress(path.read_bytes())


@pytest.mark.slow
def test_it_follows_the_chosen_cluster_in_a_fixed_number_of_queries(three_clusters, viewer, api):
    def queries():
        with CaptureQueriesContext(connection) as made:
            viewer.get("/housekeeping/?cluster=west")
        return len(made)

    for name, nova in three_clusters.novas.items():
        leave(nova, f"in-{name}")
    three_clusters.sync()
    before = min(queries(), queries())
    found = api.get(f"{API}?cluster=lab").json()
    assert [each["subject"] for each in found["volumes"] + found["servers"]] == ["in-annex", "in-annex", "bastion"]
    assert {row["cloud"] for row in csv_of(viewer, "&cluster=west")} == {"metro", ""}
    assert api.get(API).json()["totals"]["servers"]["count"] == 4
    page = viewer.get("/housekeeping/?cluster=west").text
    assert ("in-metro" in page, "in-annex" in page) == (True, False)
    for number in range(5):
        leave(three_clusters.novas["metro"], f"more-{number}")
    three_clusters.sync()
    assert queries() == before
    assert (api.get(f"{API}?cluster=typo").status_code, viewer.get("/housekeeping/?clutser=lab").status_code) == (
        400,
        400,
    )
