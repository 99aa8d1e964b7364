"""Fifty people browse and fifty watches are open during a first sync, while volumes are attached."""

import contextlib
import json
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import requests

from tests.benchmarks.bench import World
from tests.product import signed_in_session
from tests.stack import Stack
from tests.waiting import until

PEOPLE = WATCHES = 50
PAGES = (
    "/",
    "/nodes/",
    "/tasks/",
    "/servers/",
    "/volumes/",
    "/routes/",
    "/findings/",
    "/events/",
    "/search/?q=agent-12",
)
WATCHED = (
    "tasks",
    "nodes",
    "agents",
    "routes",
    "volumes",
    "servers",
    "operations",
    "findings",
    "clusters",
    "frameworks",
)
PULSE_SECONDS = 1.5
PULSES_PER_CLICK = 6


class Result(NamedTuple):
    requests: list[float]
    attaches: list[float]
    """Seconds until the cloud received each."""
    failures: list[str]
    watch_lines: int
    seconds: float


def run(bench):
    times, starts, failures, lines, seconds = measure(World(bench, bench.agents, bench.tasks))
    note = f"of {len(times):,}, and {lines:,} watch lines, in {seconds:.0f} s; {'; '.join(sorted(set(failures))[:3])}"
    bench.report("Failed requests", len(failures), "", at_most=0, note=note.rstrip("; "))
    bench.report("A request, median", statistics.median(times), "s")
    bench.report("A request, slowest", max(times), "s", at_most=2)
    note = " ".join(f"{seconds:.2f}" for seconds in starts)
    bench.report("An attach starts, slowest", max(starts), "s", at_most=2, note=note)


def measure(world):
    world.mesos.state_body(compressed=True)
    product = world.product
    for name in ("MOORAGE_WEB_PROCESSES", "MOORAGE_SYNC_WORKERS"):
        del product.env[name]
    product.must("shell", "-v0", "-c", "Cluster.objects.update(paused=True)")
    product.up()
    api, v1 = Stack(product), f"{product.url}/api/v1"
    api.add_admin()
    cookies = signed_in_session(product.url, product.password).cookies
    done, times, failures, opened, lines = threading.Event(), [], [], [], []

    def browse(number):
        """As the page's script does: a pulse, a reload if anything changed, and more slowly if answers are slow."""
        chance, session, seen = random.Random(number), requests.Session(), None
        session.cookies.update(cookies)
        page, wait = chance.choice(PAGES), chance.uniform(0, PULSE_SECONDS)

        def get(path):
            began = time.perf_counter()
            reply = session.get(product.url + path, timeout=60, allow_redirects=False)
            times.append(time.perf_counter() - began)
            assert reply.status_code == 200, f"{path}: {reply.status_code}"
            return reply

        while not done.wait(wait):
            began = time.perf_counter()
            with noting(failures):
                clicked = chance.randrange(PULSES_PER_CLICK) == 0
                page = chance.choice(PAGES) if clicked else page
                if (version := get("/pulse/").json()["version"]) != seen or clicked:
                    seen = get(page) and version
            wait = max(PULSE_SECONDS, min(2 * (time.perf_counter() - began), 5))

    def watch(number):
        kind, headers = WATCHED[number % len(WATCHED)], api.http.headers
        with noting(failures):
            since = requests.get(f"{v1}/{kind}/?limit=1", headers=headers, timeout=60).json()["version"]
            with requests.get(
                f"{v1}/{kind}/?watch=1&since={since}", headers=headers, stream=True, timeout=120
            ) as reply:
                assert reply.status_code == 200, f"watch of {kind}: {reply.status_code}"
                opened.append(kind)
                for line in reply.iter_lines(1 << 16):
                    if done.is_set():
                        return
                    assert not line.startswith(b'{"type": "ERROR"'), json.loads(line)
                    lines.append(kind)
                assert done.is_set(), f"the watch of {kind} ended early"

    free = iter(product.list("volumes", "status=available"))
    servers = iter(product.list("servers", "status=ACTIVE"))
    starts = []
    with ThreadPoolExecutor(PEOPLE + WATCHES) as pool:
        try:
            for number in range(WATCHES):
                pool.submit(watch, number)
            until(lambda: len(opened) + len(failures) >= WATCHES, 120, "the watches to open")
            for number in range(PEOPLE):
                pool.submit(browse, number)
            api.send("POST", f"{v1}/clusters/main/sync/")
            began = time.monotonic()
            while not any(one["finished_at"] for one in api.rows(f"{v1}/syncs/?cluster=main")):
                starts.append(_seconds_to_start_attach(api, v1, world.cloud, next(free), next(servers)))
                world.bench.progress(f"{len(times):,} requests so far; an attach started in {starts[-1]:.2f} s")
                time.sleep(3)
            seconds = time.monotonic() - began
        finally:
            done.set()
            [sync] = product.list("syncs", "cluster=main")
            product.down()
    assert sync["state"] == "succeeded", sync["error"]
    return Result(times, starts, failures, len(lines), seconds)


def _seconds_to_start_attach(api, v1, cloud, volume, server):
    """From sending our request until the cloud receives the console's."""
    began = time.perf_counter()
    api.send("POST", f"{v1}/volumes/{volume['id']}/attach/", {"target": server["server_id"]})
    until(
        lambda: any(one.volume_id == volume["volume_id"] for one in list(cloud.log)), 120, "the attach", interval=0.01
    )
    return time.perf_counter() - began


@contextlib.contextmanager
def noting(failures):
    try:
        yield
    except (AssertionError, requests.RequestException) as error:
        failures.append(str(error)[:80])
