"""Removes a large cluster and then its cloud from a running console, while a small cluster must stay fresh."""

import contextlib
import time
from datetime import UTC, datetime

import psutil
import requests

from providers.simulator.mesos import MesosSimulator
from providers.simulator.mesos.bulk import populate
from tests.benchmarks.bench import World
from tests.product import signed_in_session

INTERVAL = 5


def run(bench):
    world = World(bench, bench.agents, bench.tasks)
    first_sync, product = world.sync(), world.product
    small = bench.stack.enter_context(MesosSimulator())
    populate(small, agents=5, tasks=50)
    product.must("cluster", "add", "small", small.url, "--interval", INTERVAL)
    product.must("sync", "small")
    # Or a poll would be under way as the console starts, and its memory be taken for the removal's.
    product.must("shell", "-v0", "-c", "Cluster.objects.filter(name='main').update(paused=True)")
    product.up()
    browser, api = signed_in_session(product.url, product.password), requests.Session()
    api.headers["Authorization"] = f"Bearer {product.must('token', 'create', 'admin').strip()}"

    def get(path):
        return api.get(f"{product.url}/api/v1/{path}", timeout=120).json()

    for kind, name in (("clusters", "main"), ("clouds", "cloud")):
        began, since, peak, oldest = time.perf_counter(), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}Z", 0, 0
        assert api.delete(f"{product.url}/api/v1/{kind}/{name}/?confirm={name}", timeout=120).status_code == 204
        answered = time.perf_counter() - began
        assert {task["cluster"] for task in get("tasks/?sort=id")["results"]} == {"small"}
        assert len(product.list("tasks")) == 50
        while "Deleting the records" in browser.get(f"{product.url}/status/", timeout=120).text:
            age = datetime.now(UTC) - datetime.fromisoformat(get("clusters/small/")["last_success"])
            peak, oldest = max(peak, _largest_process(product)), max(oldest, age.total_seconds())
            time.sleep(1)
        seconds = time.perf_counter() - began
        opened = get(f"events/?kind=findings&type=ADDED&after={since}&limit=1000")["results"]
        # The servers of a removed cluster do belong to no cluster.
        false = [event for event in opened if not event["name"].startswith("Server in no cluster")]
        bench.report(
            f"Removing {name}: the answer", answered / first_sync.seconds, "first syncs", note=f"{answered:.1f} s"
        )
        bench.report("  all rows deleted", seconds / first_sync.seconds, "first syncs", note=f"{seconds:.0f} s")
        share = peak / first_sync.peak_bytes
        bench.report("  the largest process", share, "x first sync", at_most=1, note=f"{peak / 1e6:.0f} MB")
        bench.report("  the other cluster's oldest data", oldest / INTERVAL, "intervals", at_most=3)
        bench.report("  false findings", len(false), "", at_most=0)
    bench.report("Writers that gave up waiting", product.log.count("database is locked"), "", at_most=0)


def _largest_process(product):
    sizes = [0]
    for process in product.children():
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
    return max(sizes)
