"""How long a task's change takes to reach Traefik's document, while a large cluster changes fast and is polled."""

import json
import statistics
import subprocess
import sys
import time

from tests.benchmarks.bench import World
from tests.stack import Stack
from tests.waiting import until

CHANGES_A_SECOND, SECONDS, SPARE_AGENTS = 200, 75, 500
IS_LIVE = "from console.models.clusters import Cluster; print(Cluster.objects.get().live)"
# In a process of its own, since the simulator holds Python's lock for seconds while it renders its state.
POLLER = r"""
import json, os, re, sys, time, requests
known = None
while True:
    reply = requests.get(sys.argv[1], headers={"Authorization": os.environ["AUTHORIZATION"]}, timeout=60)
    reply.raise_for_status()
    at, found = time.time(), set(re.findall(r"http://([\d.]+:\d+)", reply.text))
    print(json.dumps([at, [] if known is None else list(found ^ known)]), flush=True)
    known = found
    time.sleep(0.25)
"""


def run(bench):
    world = World(bench, bench.agents, bench.tasks)
    mesos, product = world.mesos, world.product
    # Nothing ends on these, so no address and port is used twice.
    spare = [mesos.add_agent(cpus=64, mem=65536) for _ in range(SPARE_AGENTS)]
    world.sync()
    for name in ("MOORAGE_WEB_PROCESSES", "MOORAGE_SYNC_WORKERS"):
        del product.env[name]
    product.up()
    api, v1 = Stack(product), f"{product.url}/api/v1"
    api.add_admin()
    until(lambda: product.must("shell", "-v0", "-c", IS_LIVE).strip() == "True", 180, "the event stream", interval=1)
    log = bench.folder / "documents"
    command = [sys.executable, "-c", POLLER, f"{v1}/clusters/main/traefik/?version=3"]
    environment = product.env | {"AUTHORIZATION": api.http.headers["Authorization"]}
    with log.open("w") as out, subprocess.Popen(command, stdout=out, env=environment) as poller:
        try:
            until(log.read_text, 60, "the first document")
            began = time.time()
            made = _change(bench, mesos, spare)
            ended = time.time()
            until(lambda: made.keys() <= _first_seen(log).keys(), 120, "the last change", interval=1)
        finally:
            poller.kill()
    seen = _first_seen(log)
    delays = [seen[backend] - at for backend, at in made.items()]
    polls = len(api.rows(f"{v1}/syncs/?cluster=main")) - 1
    note = f"median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s; {polls} polls of the state"
    bench.report("Changes", len(made) / (ended - began), "a second", at_least=0.9 * CHANGES_A_SECOND)
    bench.report("To the document, 99th percentile", statistics.quantiles(delays, n=100)[98], "s", at_most=2, note=note)


def _change(bench, mesos, spare):
    """Replace tasks at an even pace. Returns when each backend came or went."""
    old_tasks = mesos.random.sample(mesos.tasks, min(CHANGES_A_SECOND * SECONDS, bench.tasks) // 2)
    made, began = {}, time.time()
    for number, old in enumerate(old_tasks):
        time.sleep(max(began + 2 * number / CHANGES_A_SECOND - time.time(), 0))
        with mesos.lock:
            now = time.time()
            new = mesos.launch(old.name, spare[number % len(spare)], labels=old.labels, cpus=old.cpus, mem=old.mem)
            mesos.end(old, "TASK_KILLED")
        made |= {f"{task.agent.address}:{task.ports[0]}": now for task in (old, new)}
        if number % 1500 == 0:
            bench.progress(f"Made {len(made):,} changes")
    return made


def _first_seen(log):
    lines = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
    return {backend: at for at, backends in reversed(lines) for backend in backends}
