"""How long gunicorn takes over each page, against the yardstick."""

import contextlib
import re
import statistics
import time
from collections import defaultdict

from tests.benchmarks.bench import World
from tests.crawling import NOT_PAGES, crawl
from tests.product import signed_in_session
from tests.stack import Stack

RUNS = 7
PASSWORD = "only-for-the-benchmark"
# Forms and Django admin are not measured, nor is a sandbox, which is a call to an agent.
SKIPPED = re.compile(
    f"{NOT_PAGES.pattern}|^/admin/|/sandbox/|/-/|/(add|edit|remove|delete|password|pin|retire|settings)/"
)
# These preview an action or report on a period. They are reported, but are no list, detail or search page.
UNLIMITED = re.compile(r"^/(maintenance|report)/|/(attach|move)/")
_JOBS = "from console.celery import app; app.tasks"


def run(bench):
    world = World(bench, bench.agents, bench.tasks)
    world.sync()
    measure_pages(bench, world, at_most=0.03)


def measure_pages(bench, world, at_most):
    yardstick = world.yardstick.seconds
    bench.report("The job that indexes tasks for search", index_tasks(world).seconds / yardstick, "x yardstick")
    stored = world.command("shell", "-v0", "-c", f"{_JOBS}['moorage.store_capacity']()")
    bench.report("The job that works out capacity", stored.seconds / yardstick, "x yardstick")
    [medians] = page_times(bench, [world], RUNS)
    for path, seconds in medians.items():
        limit = None if UNLIMITED.search(path) else at_most
        bench.report(path[:41], seconds / yardstick, "x yardstick", at_most=limit, note=f"{seconds * 1000:.0f} ms")
    bench.report("The median page", statistics.median(medians.values()) / yardstick, "x yardstick", at_most=at_most)


def index_tasks(world):
    return world.command("shell", "-v0", "-c", f"{_JOBS}['moorage.index_tasks']()")


def page_times(bench, worlds, runs):
    """For each world, the median seconds by path. The links of the first are followed, and all are asked in turn."""
    with contextlib.ExitStack() as servers:
        sites = []
        for world in worlds:
            world.product.must("user", "add", "reader", "--role", "admin", "--password-stdin", stdin=PASSWORD)
            # Every release knows its settings under this name.
            url = servers.enter_context(Stack(world.product)).web(config="console.running.gunicorn").url
            sites.append((url, signed_in_session(url, PASSWORD, "reader"), defaultdict(list)))

        def get(path):
            for _ in range(runs):
                for url, session, times in reversed(sites):
                    began = time.perf_counter()
                    reply = session.get(url + path, timeout=300)
                    if reply.status_code == 200:
                        times[path].append(time.perf_counter() - began)
                    else:  # another version may lack a page
                        assert url != sites[0][0], path
            return reply.text

        for number, _ in enumerate(crawl(get, _starts(worlds[0].product), skip=SKIPPED), 1):
            if number % 10 == 0:
                bench.progress(f"Timed {number} pages")
    return [{path: statistics.median(each) for path, each in times.items()} for _, _, times in sites]


def _starts(product):
    [node] = product.list("nodes", "id=7")
    task = product.list("tasks", f"node={node['name']}", "state=TASK_RUNNING")[0]
    [route] = product.list("routes", f"app={task['app']}")
    host = route["rule"].partition(":")[2].partition(";")[0]
    searches = (node["name"], node["address"], task["task_id"][-16:], task["app"], host)
    searches += ("app-4", "traefik.enable=true", "nothing-of-the-kind")
    return (
        "/",
        "/?map=load",
        "/pulse/",
        "/tasks/?state=TASK_RUNNING&cluster=main",
        f"/tasks/?node={node['name']}",
        f"/tasks/?q={task['task_id'][-16:]}",
        "/tasks/?page=1000",
        "/tasks/?sort=-started_at",
        "/tasks/?failed=true",
        *(f"/search/?q={text}" for text in searches),
    )
