"""Watches and metrics under real gunicorn, on real PostgreSQL."""

import json
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.labs.servers import sql
from tests.waiting import until

pytestmark = pytest.mark.real

# Takes its version early and commits late, as a large batch of a sync does.
SLOW_WRITER = """
import sys, time, django
django.setup()
from console import audit, changes
from console.models.resources import ResourceType
from console.resources.objects import add_resource
for n in range(3):
    with changes.writing():
        add_resource(ResourceType.objects.get(), f"slow{n}", {"colour": "red"}, audit.SYSTEM)
        print(flush=True)
        time.sleep(1)
    time.sleep(0.3)
"""


@pytest.fixture
def site(stack, product, postgres):
    product.env |= {"MOORAGE_DATABASE_URL": postgres.new_database(), "MOORAGE_WEB_PROCESSES": "2"}
    stack.add_admin()
    return stack


def follow(stack, url, rows, seen):
    """Keep `rows` up to date, and come back from the last version whenever the watch ends."""
    while not seen.get("stop"):
        params = {"watch": 1, "since": seen["version"], "watch_seconds": 1}
        with requests.get(url, params, headers=stack.http.headers, stream=True, timeout=60) as response:
            for line in map(json.loads, response.iter_lines()):
                assert line["version"] >= seen["version"]
                if line["type"] == "DELETED":
                    rows.pop(line["object"]["name"], None)
                elif line["type"] != "BOOKMARK":
                    rows[line["object"]["name"]] = (line["object"]["version"], line["object"]["spec"])
                seen["version"] = line["version"]


@pytest.mark.long
def test_list_then_watch_ends_with_the_database_s_rows_despite_many_writers_and_a_slow_one(site, product):
    web, database = site.web(), product.env["MOORAGE_DATABASE_URL"]
    racks = web.url + site.send("POST", f"{web.url}/api/v1/resource-types/", {"name": "rack.ops.example.com"})["path"]
    for n in range(30):
        site.send("POST", racks, {"name": f"r{n}", "spec": {"colour": "red"}})
    stop, clients = threading.Event(), []

    def write(seed):
        rng, count = random.Random(seed), 0
        while not stop.is_set():
            name, spec = f"r{rng.randrange(40)}", {"colour": rng.choice(["red", "blue"]), "by": seed, "n": count}
            method = rng.choice(["POST", "POST", "PUT", "PUT", "PUT", "DELETE"])
            url = racks if method == "POST" else f"{racks}{name}/"
            response = requests.request(
                method, url, json={"name": name, "spec": spec}, headers=site.http.headers, timeout=60
            )
            assert response.status_code in (200, 201, 204, 404, 409), response.text
            count += response.ok
        return count

    environment = product.env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
    with (
        ThreadPoolExecutor(10) as pool,
        subprocess.Popen([sys.executable, "-c", SLOW_WRITER], env=environment, stdout=subprocess.PIPE) as slow,
    ):
        writers, followers = [pool.submit(write, seed) for seed in range(4)], []
        try:
            for query in ("", "q=red", "q=blue"):
                slow.stdout.readline()  # each list begins while the slow transaction is open
                first = site.send("GET", f"{racks}?{query}&limit=5")
                listed = first["results"] + site.rows(first["next"])
                rows = {row["name"]: (row["version"], row["spec"]) for row in listed}
                clients.append((query[2:], rows, seen := {"version": first["version"]}))
                followers.append(pool.submit(follow, site, f"{racks}?{query}", rows, seen))
            assert slow.wait(60) == 0
            stop.set()
            assert sum(writer.result() for writer in writers) > 20
            [[last]] = sql(database, "SELECT max(version) FROM console_event")
            until(lambda: all(seen["version"] == last for *_, seen in clients), 60, "the watches to catch up")
        finally:
            stop.set()
            for *_, seen in clients:
                seen["stop"] = True
    for follower in followers:
        follower.result()
    stored = sql(database, "SELECT name, version, spec_text FROM console_resource")
    assert {"slow0", "slow1", "slow2"} <= {name for name, *_ in stored}
    for word, rows, _ in clients:
        assert rows == {name: (version, json.loads(spec)) for name, version, spec in stored if word in spec}


def test_watches_hold_no_connection_starve_no_page_are_counted_across_processes_and_end_on_sigterm(site, product):
    web = site.web("--threads", "8")

    def metric(name):
        lines = site.http.get(f"{web.url}/metrics", timeout=60).text.splitlines()
        return float(next(line for line in lines if line.startswith(name)).split()[-1])

    watches = []

    def open_one():
        url = f"{web.url}/api/v1/nodes/?watch=1&since=0"
        response = requests.get(url, headers=site.http.headers, stream=True, timeout=60)
        assert response.status_code in (200, 429)
        watches.extend([response] if response.ok else [])
        return response.ok

    until(lambda: open_one() and len(watches) == 12, 120, "both processes to fill up", 0.01)
    assert not any(open_one() for _ in range(10))
    assert metric("moorage_open_watches") == 12
    for _ in range(20):
        assert requests.get(f"{web.url}/login/", timeout=60).status_code == 200
    assert metric('moorage_request_duration_seconds_count{method="GET",route="/login/"}') == 20
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    # Each process's pool has as many as it has used at once: for a request, the one before it, and a watch's read.
    assert sql(product.env["MOORAGE_DATABASE_URL"], others)[0][0] <= 2 * 3 < len(watches)
    watches.pop().close()
    until(lambda: metric("moorage_open_watches") == 11, 14, "the place to be freed before any bookmark")
    web.terminate()
    for response in watches:
        # A stream that was cut, and not ended, would raise here.
        assert json.loads(response.content.splitlines()[-1])["type"] == "BOOKMARK"
    assert web.wait(60) == 0


def test_a_body_may_come_in_chunks(site):
    web = site.web()
    chunks = iter([b'{"name": ', b'"rack.ops.example.com"}'])
    headers = {"Content-Type": "application/json"}
    assert site.http.post(f"{web.url}/api/v1/resource-types/", chunks, headers=headers, timeout=60).status_code == 201
