"""Many parts sharing the work, and each fault that the console must get over by itself."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from itertools import pairwise

import psutil
import pytest

from providers.simulator.server import Fault
from tests.labs.servers import Postgres, sql
from tests.product import Product, signed_in_session
from tests.waiting import until


def start_whole(stack, **settings):
    stack.product.env |= settings
    stack.add_admin()
    stack.worker("sync", "--concurrency", "2")
    stack.worker("operations", "--pool", "threads")
    stack.beat()
    return stack.web().url


def add_cluster(stack, site, mesos, name="prod", **values):
    mesos.launch("first", mesos.add_agent())
    body = {"name": name, "endpoint": mesos.url, "interval": 1, "timeout": 10, "streaming": False, **values}
    stack.send("POST", f"{site}/api/v1/clusters/", body)


def sees(stack, site, name, seconds=180):
    def listed():
        assert all_alive(stack)
        response = stack.http.get(f"{site}/api/v1/tasks/?name={name}", timeout=90)
        return response.ok and response.json()["results"]

    assert len(until(listed, seconds, f"the task {name}", 0.3)) == 1


def becomes(stack, site, component, healthy):
    def is_so():
        # A master is no component until it has been probed.
        return stack.send("GET", f"{site}/api/v1/status/{component}/", expect=(200, 404)).get("healthy") is healthy

    until(is_so, 120, f"{component} to be healthy={healthy}", 0.3)


def all_alive(stack):
    """But for those that the test has killed."""
    return all(process.poll() in (None, -signal.SIGKILL) for process in stack.processes)


@pytest.mark.long
def test_two_web_servers_three_workers_and_two_beats_share_50_clusters(stack, product, postgres, redis, start_mesos):
    database = postgres.new_database()
    product.env |= {"MOORAGE_DATABASE_URL": database, "MOORAGE_BROKER_URL": redis.url, "MOORAGE_LOG_LEVEL": "info"}
    stack.add_admin()
    workers = [stack.worker("sync", "--concurrency", "1") for _ in range(3)]
    stack.beat(), stack.beat()
    sites = [stack.web().url, stack.web().url]
    masters = [start_mesos(seed) for seed in range(50)]
    for number, mesos in enumerate(masters):
        add_cluster(stack, sites[number % 2], mesos, f"c{number}", interval=5, timeout=60)
    until(lambda: len(stack.rows(f"{sites[0]}/api/v1/tasks/")) == 50, 300, "every first sync", 1)
    for mesos in masters:
        mesos.launch("second", mesos.add_agent())
    until(lambda: len(stack.rows(f"{sites[1]}/api/v1/tasks/")) == 100, 300, "every second task", 1)

    assert sql(database, "SELECT count(*) FROM console_event WHERE kind = 'tasks' AND type = 'ADDED'") == [(100,)]
    runs = sql(
        database, "SELECT cluster_id, started_at, finished_at, error, requested FROM console_syncrun ORDER BY 1, 2"
    )
    assert {error for *_, error, _ in runs} == {""}
    for (cluster, started, finished, *_), (same, next_started, *_, requested) in pairwise(runs):
        if cluster == same:
            # Never two at once, and no sooner than with one beat.
            assert finished <= next_started
            assert requested or (next_started - started).total_seconds() >= 5
    lines = [json.loads(line) for line in product.log.splitlines() if line.startswith("{")]
    busy = {line["process"] for line in lines if "sync_id" in line}
    assert all(busy & {child.pid for child in psutil.Process(worker.pid).children()} for worker in workers)
    assert [line for line in lines if line["level"] == "error"] == []

    # A type added through one server is served by the other at once.
    path = stack.send("POST", f"{sites[0]}/api/v1/resource-types/", {"name": "rack.ops.example.com"})["path"]
    stack.send("POST", sites[1] + path, {"name": "r1"})


@pytest.mark.parametrize(
    "broker_name", [pytest.param("redis", marks=pytest.mark.real), pytest.param("rabbitmq", marks=pytest.mark.long)]
)
@pytest.mark.long
def test_a_restarted_broker_and_a_crashed_database(stack, mesos, request, broker_name):
    broker = request.getfixturevalue(broker_name)
    with Postgres() as postgres:
        site = start_whole(stack, MOORAGE_DATABASE_URL=postgres.new_database(), MOORAGE_BROKER_URL=broker.url)
        stack.start("moorage", "stream")
        add_cluster(stack, site, mesos)
        sees(stack, site, "first")

        # In the middle of a job, whose message can then not be acknowledged.
        mesos.leader.faults.append(Fault("GET .*/state", delay=2, times=1))
        until(lambda: mesos.leader.faults[0].times == 0, 60, "the next fetch")
        broker.stop()
        stack.send("POST", f"{site}/api/v1/clusters/prod/sync/", expect=[202])
        becomes(stack, site, "broker", False)
        assert stack.status(f"{site}/readyz") == 200
        mesos.launch("during-broker-outage", mesos.add_agent())
        broker.start()
        sees(stack, site, "during-broker-outage")

        postgres.stop()
        assert [stack.status(site + path) for path in ("/healthz", "/readyz", "/api/v1/tasks/")] == [200, 503, 503]
        until(lambda: "heartbeat was not stored" in stack.product.log, 60)
        mesos.launch("during-database-outage", mesos.add_agent())
        postgres.start()
        sees(stack, site, "during-database-outage")
        for component in ("broker", "beat", "sync-worker", "operations-worker", "stream"):
            becomes(stack, site, component, True)
        # Only a job of the operations worker looks at masters.
        becomes(stack, site, f"master:prod:{mesos.leader.address}", True)
        assert all_alive(stack)
        assert broker.password not in stack.product.log


@pytest.mark.long
@pytest.mark.parametrize("victim", ["whole worker", "its child"])
def test_a_worker_killed_in_the_middle_of_a_sync(stack, postgres, redis, mesos, victim):
    site = start_whole(stack, MOORAGE_DATABASE_URL=postgres.new_database(), MOORAGE_BROKER_URL=redis.url)
    worker = stack.processes[0]
    mesos.leader.faults.append(Fault("GET .*/state", delay=60, times=1))
    add_cluster(stack, site, mesos, timeout=20)
    until(lambda: any("state" in request.path for request in list(mesos.leader.requests)), 120, "the fetch")
    if victim == "whole worker":
        stack.kill(worker)
        becomes(stack, site, "sync-worker", False)
        stack.worker("sync", "--concurrency", "1")
    else:
        for child in psutil.Process(worker.pid).children():
            child.kill()
    sees(stack, site, "first")
    assert stack.rows(f"{site}/api/v1/syncs/")[-1]["error"].startswith("Interrupted")


@contextmanager
def small_disk(folder):
    as_root = ["sudo"] * bool(os.geteuid())
    folder.mkdir(exist_ok=True)
    subprocess.run([*as_root, "mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run([*as_root, "umount", "--lazy", folder], check=True)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space"):  # noqa: PT012
        while True:
            filler.write(bytes(65536))


def survive_a_full_disk(stack, site, mesos, disk):
    add_cluster(stack, site, mesos, domain="example.com")
    sees(stack, site, "first")
    until(lambda: stack.status(f"{site}/api/v1/clusters/prod/traefik/?version=3") == 200, 60, "the first routes")
    racks = site + stack.send("POST", f"{site}/api/v1/resource-types/", {"name": "rack.ops.example.com"})["path"]
    fill(disk)
    taken = []
    while True:
        body = {"name": f"r{len(taken)}", "spec": {"noise": os.urandom(200_000).hex()}}
        if not (response := stack.http.post(racks, json=body, timeout=120)).ok:
            break
        taken.append(body["name"])
    assert (response.status_code, response.json()["error"]["code"]) == (503, "unavailable")
    agent = mesos.add_agent()
    for number in range(2000):
        mesos.launch("many", agent, task_id=f"many.{number}", ports=0)
    mesos.launch("while-full", agent)
    until(lambda: "broke down" in stack.product.log or "moorage.sync" in stack.product.log, 120, "a sync to fail")
    for path in ("/healthz", "/api/v1/tasks/", "/api/v1/clusters/prod/traefik/?version=3", "/metrics"):
        assert stack.status(site + path) == 200, path
    becomes(stack, site, "database", False)
    assert "disk is full" in stack.send("GET", f"{site}/api/v1/status/database/")["message"]
    assert stack.status(f"{site}/readyz") == 200

    (disk / "filler").unlink()
    sees(stack, site, "while-full")
    until(lambda: len(stack.rows(f"{site}/api/v1/tasks/?name=many&limit=1000")) == 2000, 120, interval=1)
    assert [row["name"] for row in stack.rows(racks)] == taken
    for component in ("database", "broker", "beat", "sync-worker", "operations-worker"):
        becomes(stack, site, component, True)
    assert all_alive(stack)


@pytest.mark.long
def test_a_full_disk_under_sqlite_and_the_embedded_broker(stack, product, mesos):
    with small_disk(product.home) as disk:
        survive_a_full_disk(stack, start_whole(stack), mesos, disk)


@pytest.mark.long
def test_a_full_disk_under_postgresql_s_tables(stack, redis, mesos):
    with Postgres() as postgres, small_disk(postgres.folder / "disk") as disk:
        (space := disk / "space").mkdir()
        os.chown(space, postgres.folder.stat().st_uid, -1)
        sql(postgres.url(), f"CREATE TABLESPACE small LOCATION '{space}'")
        sql(postgres.url(), "CREATE DATABASE cramped TABLESPACE small")
        site = start_whole(stack, MOORAGE_DATABASE_URL=postgres.url("cramped"), MOORAGE_BROKER_URL=redis.url)
        survive_a_full_disk(stack, site, mesos, disk)


@pytest.mark.long
def test_up_outlives_a_restart_that_it_cannot_log_and_pages_name_the_full_disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        product = Product(disk / "home").up()
        try:
            browser = signed_in_session(product.url, product.password)

            def log_has_no_room():
                # A line logged before the disk fills leaves a half-used block, which later lines would fit in.
                product.log_path.write_text("")
                fill(disk)
                return product.log_path.stat().st_blocks == 0

            until(log_has_no_room, 30, "a log with no room")
            for _ in range(2):
                (beat := product.child("beat")).kill()
                until(lambda: product.child("beat") not in (None, beat), 60, "a restart")
            assert "restarting" not in product.log

            def refused_sign_in():
                form = {"username": "admin", "password": product.password}
                answer = browser.post(
                    f"{product.url}/login/", form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
                )
                return [answer] * (not answer.ok)

            (answer,) = until(refused_sign_in, 120, "the database's log to fill up")
            assert (answer.status_code, "disk is full" in answer.text) == (503, True)
            assert "disk is full" in browser.get(f"{product.url}/").text
            (disk / "filler").unlink()
            signed_in_session(product.url, product.password)
        finally:
            product.down()
