"""Kubernetes: syncs of a large cluster, how soon the lab's changes are stored, and pages beside kubectl."""

import json
import statistics
import subprocess
import sys
import time

from providers.simulator.kubernetes import manifests
from tests.benchmarks.bench import PEAK, Cost, cost_of, median
from tests.benchmarks.kubernetes_replies import PODS_PER_APP, Replies, samples_of
from tests.benchmarks.pages import PASSWORD
from tests.benchmarks.stream import streaming
from tests.labs.kubernetes.bulk import fill
from tests.labs.kubernetes.lab import KubernetesLab
from tests.product import signed_in_session
from tests.stack import Stack
from tests.waiting import until

ROUNDS, RUNS, CHANGES = 3, 7, 10
# Each page's objects are dropped before the next is read, which is the quickest that `json.loads` can be.
YARDSTICK = f"""
import gzip, json, pathlib, sys, time
wall = cpu = 0
for path in pathlib.Path(sys.argv[1]).iterdir():
    body = gzip.decompress(path.read_bytes())
    began, began_cpu = time.perf_counter(), time.process_time()
    json.loads(body)
    wall, cpu = wall + time.perf_counter() - began, cpu + time.process_time() - began_cpu
print(json.dumps([wall, cpu, {PEAK}]))
"""
SCHEDULED_SYNC = """
from console.models.clusters import Cluster
from console.refresh.runner import sync_if_due
Cluster.objects.update(requested_at=None, next_sync_at="2000-01-01T00:00Z")
assert not sync_if_due(Cluster.objects.get()).error
"""


def run_sync(bench):
    with KubernetesLab(bench.folder / "lab") as lab:
        samples = samples_of(lab)
    measure_syncs(bench, samples)


def measure_syncs(bench, samples):
    bench.progress(f"Copying the lab's objects into {bench.agents:,} nodes and {bench.tasks:,} pods")
    replies = bench.stack.enter_context(Replies(samples, bench.agents, bench.tasks))
    pages = bench.folder / "pages"
    pages.mkdir()
    for (kind, start), body in replies.pages.items():
        (pages / f"{kind}-{start}").write_bytes(body)
    yardsticks, firsts = [], []
    for _ in range(ROUNDS):
        product = bench.installation(migrated=True)
        product.must("cluster", "add", "main", "--server", replies.url, "--token-stdin", stdin="unused")
        firsts.append(_sync(bench, product))
        yardsticks.append(Cost(*json.loads(subprocess.check_output([sys.executable, "-c", YARDSTICK, pages]))))
    assert {record["counts"]["tasks added"] for _, record in firsts} == {bench.tasks}
    assert {(app["state"], app["wanted"], app["available"]) for app in product.list("apps")} == {
        ("ok", PODS_PER_APP, PODS_PER_APP)
    }
    yardstick, churn = median(yardsticks), bench.tasks // 100
    bench.report("Yardstick", yardstick.seconds, "s", note=f"{replies.size / 1e6:.0f} MB in {len(replies.pages)} pages")

    def report_time(label, cost, record=None, at_most=None):
        phases = ", ".join(f"{name} {s:.2f}" for name, s in record["phases"] if s >= 0.05) if record else ""
        note = f"{cost.seconds:.2f} s; CPU {cost.cpu_seconds / yardstick.cpu_seconds:.2f} x; {phases}"
        bench.report(label, cost.seconds / yardstick.seconds, "x yardstick", at_most=at_most, note=note.rstrip("; "))

    report_time("First sync", *sorted(firsts, key=lambda run: run[0].seconds)[ROUNDS // 2], at_most=4)
    peak = max(cost.peak_bytes for cost, _ in firsts)
    bench.report("Its peak memory", peak / replies.size, "x the replies", at_most=1.5, note=f"{peak / 1e6:.0f} MB")
    replies.replace_pods(0.01)
    cost, record = _sync(bench, product)
    assert record["counts"]["tasks added"] == record["counts"]["tasks gone"] == churn
    report_time("Listing again with 1% of pods replaced", cost, record)
    report_time("Listing again with none replaced", *_sync(bench, product))
    with streaming(product) as db:
        lines = replies.replace_pods(0.01)
        began = time.perf_counter()
        replies.events.put(lines)
        reached = f"SELECT 1 FROM console_listing WHERE kind = 'pods' AND version = {replies.version}"
        until(lambda: db.execute(reached).fetchall(), 120, interval=0.01)
        seconds = time.perf_counter() - began
        assert db.execute("SELECT COUNT(*) FROM console_task").fetchone()[0] == bench.tasks + 2 * churn
        bench.report("Watching 1% of pods being replaced", seconds / yardstick.seconds, "x yardstick", at_most=0.4)
        report_time("The scheduled sync after that", cost_of(product, "shell", "-v0", "-c", SCHEDULED_SYNC), at_most=1)
    report_time("  of which starting the program", cost_of(product, "list", "clusters"))


def _sync(bench, product):
    cost = cost_of(product, "sync", "main")
    bench.progress(f"Synced in {cost.seconds:.1f} s")
    return cost, max(product.list("syncs"), key=lambda record: record["id"])


def run_watch(bench):
    """Each delay runs from before the request that makes the change."""
    lab = bench.stack.enter_context(KubernetesLab(bench.folder / "lab"))
    lab.seed()
    delays = []
    with streaming(_connected(bench, lab)) as db:

        def timed(query, change, *arguments):
            assert not db.execute(query).fetchall()
            began = time.perf_counter()
            change(*arguments)
            until(lambda: db.execute(query).fetchall(), interval=0.002)
            delays.append(time.perf_counter() - began)

        for number in range(CHANGES):
            name, cordon = f"shop/probe-{number}", number % 2 == 0
            pod = f"SELECT 1 FROM console_task WHERE task_id = '{name}'"
            timed(pod, lab.apply, manifests.pod(name))
            timed(f"{pod} AND gone_at IS NOT NULL", lab.delete, "pods", name, True)
            node = f"SELECT 1 FROM console_agent WHERE agent_id = 'node-1' AND cordoned = {cordon}"
            timed(node, lab.patch, "nodes", "node-1", {"spec": {"unschedulable": cordon}})
    note = f"{len(delays)} changes, with a median of {statistics.median(delays):.3f} s; nothing was polling"
    bench.report("From the request to the row (slowest)", max(delays), "s", at_most=1, note=note)


def run_pages(bench):
    """The lab gets as many pods as `--agents` says, 5,000 by default, with 50 to a node."""
    lab, pods = bench.stack.enter_context(KubernetesLab(bench.folder / "lab")), bench.agents
    bench.progress(f"Filling the lab with {pods:,} pods")
    fill(lab, max(pods // 50, 1), pods)
    bench.progress("Syncing")
    product = _connected(bench, lab)
    cost_of(product, "shell", "-v0", "-c", "from console.celery import app; app.tasks['moorage.index_tasks']()")
    product.must("user", "add", "reader", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    url = bench.stack.enter_context(Stack(product)).web(config="console.processes.gunicorn").url
    session = signed_in_session(url, PASSWORD, "reader")
    # Each with what its answer must hold.
    calls = {
        "kubectl": (lambda: lab.kubectl("get", "pods", "-A"), "app-7-3 "),
        "The list of pods": (lambda: session.get(f"{url}/tasks/", timeout=60).text, "bulk/app-"),
        "A search for a pod": (lambda: session.get(f"{url}/search/?q=app-7-3", timeout=60).text, "bulk/"),
        "A search with many matches": (lambda: session.get(f"{url}/search/?q=app-1", timeout=60).text, "bulk/"),
    }
    bench.progress("Timing")
    times = {label: [] for label in calls}
    for _ in range(RUNS):
        for label, (call, expected) in calls.items():
            began = time.perf_counter()
            assert expected in call(), label
            times[label].append(time.perf_counter() - began)
    kubectl = statistics.median(times.pop("kubectl"))
    bench.report("kubectl get pods -A", kubectl, "s", note=f"{pods:,} pods")
    for label, each in times.items():
        seconds = statistics.median(each)
        bench.report(label, kubectl / seconds, "x faster", at_least=10, note=f"{seconds * 1000:.0f} ms")


def _connected(bench, lab):
    product = bench.installation(migrated=True)
    (product.home / "kubeconfig").write_text(lab.kubeconfig())
    product.must("cluster", "add", "main", "--kubeconfig", product.home / "kubeconfig")
    product.must("sync")
    return product
