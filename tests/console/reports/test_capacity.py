import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from console.history import changes
from console.models.clusters import Cluster
from console.models.usage import UsageSample
from console.refresh.runner import sync_now
from console.reports import capacity, capacity_summary, usage
from console.reports.capacity import Amount
from console.web.charts import chart

pytestmark = pytest.mark.django_db
GB = 1024


@pytest.fixture
def mirror(mesos):
    cluster = changes.create(Cluster(name="east", endpoint=mesos.url))

    def rooms():
        assert sync_now(cluster).error == ""
        return capacity.agent_capacities(cluster)

    return rooms


def test_a_task_must_fit_on_one_agent_whatever_the_total(mesos, mirror):
    for _ in range(3):
        mesos.launch("web", mesos.add_agent(cpus=8, mem=16 * GB), cpus=1, mem=4 * GB)
    rooms = mirror()
    [unreserved] = capacity.by_role(rooms)
    assert (unreserved.free, unreserved.most_memory.size) == ((21, 36 * GB), (7, 12 * GB))
    assert capacity.fit(rooms, Amount(1, 16 * GB), "*").copies == 0
    assert capacity.fit(rooms, Amount(1, 6 * GB), "*").copies == 6


def test_a_reservation_serves_its_role_and_blocks_others(mesos, mirror):
    agent = mesos.add_agent(cpus=8, mem=32 * GB, reserved={"storage": {"cpus": 4, "mem": 24 * GB}})
    mesos.launch("db", agent, cpus=1, mem=4 * GB, role="storage")
    mesos.launch("web", agent, cpus=1, mem=2 * GB)
    rooms = mirror()
    assert {role.name: role.free for role in capacity.by_role(rooms)} == {"*": (3, 6 * GB), "storage": (6, 26 * GB)}
    assert capacity.fit(rooms, Amount(1, 16 * GB), "*").blocked == {"storage": 1}
    copies = {role: capacity.fit(rooms, Amount(1, 16 * GB), role).copies for role in ("storage", "storage/db", "store")}
    assert copies == {"storage": 1, "storage/db": 1, "store": 0}


def test_an_agent_out_of_service_offers_nothing(mesos, mirror):
    mesos.deactivate(mesos.add_agent(cpus=8, mem=16 * GB))
    [unreserved] = capacity.by_role(mirror())
    assert (unreserved.free, unreserved.most_memory) == ((0, 0), None)


def test_a_zone_can_be_lost_only_if_each_of_its_tasks_finds_a_gap(mesos, mirror):
    mesos.launch("big", mesos.add_agent(cpus=8, mem=32 * GB, attributes={"zone": "a"}), cpus=1, mem=12 * GB)
    for _ in range(3):
        mesos.launch("small", mesos.add_agent(cpus=8, mem=10 * GB, attributes={"zone": "b"}), cpus=0.1, mem=GB)
    a, b = capacity.by_label(mirror(), "zone")
    assert b.free.mem > a.used.mem
    assert (a.stranded_count, a.stranded_roles, b.stranded_count) == (1, ["*"], 0)


def test_a_script_gets_the_same_answers(mesos, mirror, api):
    big = mesos.add_agent("big", cpus=8, mem=32 * GB, attributes={"rack": "a"})
    mesos.add_agent("small", cpus=8, mem=8 * GB, attributes={"rack": "b"})
    mesos.launch("db", big, cpus=1, mem=12 * GB)
    mirror()
    found = api.get("/api/v1/clusters/east/capacity/?by=rack").json()
    assert found["roles"][0]["most_memory"] == {"hostname": "big", "size": {"cpus": 7, "mem": 20 * GB}}
    assert {group["name"]: group["stranded_tasks"] for group in found["groups"]} == {"a": 1, "b": 0}
    assert api.get("/api/v1/clusters/east/capacity/?by=rakc").status_code == 400
    fit = api.get(f"/api/v1/clusters/east/fit/?cpus=1&mem={10 * GB}").json()
    assert fit == {"copies": 2, "hostnames": ["big"], "blocked": {}}


def test_a_large_clusters_page_uses_stored_figures_until_they_are_old_or_an_agent_shuts(mesos, mirror, viewer):
    agents = [mesos.add_agent(cpus=1, mem=16 * GB) for _ in range(capacity_summary.STORED_ABOVE_AGENTS + 1)]
    mirror()
    capacity_summary.store_summaries()
    mesos.launch("web", agents[0], cpus=1, mem=GB)
    mirror()

    def shown(query=""):
        text = viewer.get(f"/capacity/{query}").text
        return int(re.search(r"(\d+) such tasks could start", text)[1]), "were worked out" in text

    assert shown() == shown("?period=week") == (501, True)
    assert shown("?by=zone&cpus=1&gb=16&role=*") == (500, False)
    with time_machine.travel(timezone.now() + timedelta(minutes=3)):
        assert shown() == (500, False)
    mesos.deactivate(agents[1])
    mirror()
    assert shown() == (499, False)


def test_the_page_explains_a_size_that_it_cannot_read(mesos, mirror, viewer):
    mesos.add_agent(cpus=8, mem=16 * GB)
    mirror()
    assert "1 such task could start" in viewer.get("/capacity/").text
    assert "GB: Enter a number" in viewer.get("/capacity/?gb=lots").text


def test_only_fresh_clusters_are_sampled_and_only_once_a_minute(mesos, mirror):
    mesos.launch("web", mesos.add_agent(cpus=8), cpus=2)
    mirror()
    usage.take_samples()
    usage.take_samples()
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        usage.take_samples()
    assert list(UsageSample.objects.values_list("cpus", "used_cpus")) == [(8, 2)]


@time_machine.travel("2025-03-20T12:00Z", tick=False)
def test_old_samples_are_thinned_to_their_peaks():
    cluster = changes.create(Cluster(name="east"))
    starts = [timezone.now() - timedelta(days=days, hours=2) for days in (0, 2, 10, 500)]
    UsageSample.objects.bulk_create(
        UsageSample(
            cluster=cluster, at=start + timedelta(minutes=n), cpus=9, used_cpus=7 * (n == 20), mem=9, used_mem=1
        )
        for start in starts
        for n in range(60)
    )
    usage.thin_samples()
    kept = [UsageSample.objects.filter(at__range=(start, start + timedelta(hours=1))) for start in starts]
    assert [samples.count() for samples in kept] == [60, 4, 1, 0]
    assert UsageSample.objects.filter(used_cpus=7).count() == 3


def test_a_chart_breaks_where_samples_are_missing():
    now = timezone.now()
    points = [(now - timedelta(minutes=ago), 5, 10) for ago in (10, 9, 1, 0)]
    assert chart(points, now).used == "M0.0,60.0 60.0,60.0h0M540.0,60.0 600.0,60.0h0"


def test_while_agents_are_awaited_nothing_is_said_not_to_fit(mesos, mirror, viewer, api):
    mesos.launch("web", mesos.add_agent(cpus=8, mem=32 * GB))
    mirror()
    mesos.fail_over()
    mesos.load_registry()
    mirror()
    page = viewer.get("/capacity/").text
    assert "not known yet" in page
    assert not any(verdict in page for verdict in ("does not fit", "nothing fits", "cannot be lost"))
    assert "Not known while Mesos waits for 1 agent" in viewer.get("/").text
    assert api.get("/api/v1/clusters/east/fit/?cpus=1&mem=1").json()["awaited"] == 1


def test_the_overview_counts_no_room_on_agents_that_take_no_tasks(mesos, mirror, viewer):
    mesos.launch("web", mesos.add_agent(cpus=8), cpus=6)
    mesos.launch("web", resting := mesos.add_agent(cpus=8), cpus=2)
    mesos.deactivate(resting)
    mesos.drain(mesos.add_agent(cpus=8))
    [unreserved] = capacity.by_role(mirror())
    page = viewer.get("/")
    [(_, now)] = page.context["usage"]
    assert (now.free_cpus, now.free_mem) == unreserved.free
    for text in ("80%", "2 free", "<b>1<small> / 3</small></b>nodes ready, 2 out of service"):
        assert text in page.text
