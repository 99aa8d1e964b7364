"""The report on a night in which 500 nodes were lost with 4,000 apps, among a million events."""

import json
import time
from datetime import UTC, timedelta

NODES, APPS, EVENTS, CHANGES_OF_EACH_APP = 500, 4000, 1_000_000, 40


def run(bench):
    code = "from tests.benchmarks import report; report.fill(); report.measure()"
    product = bench.installation(PYTHONPATH=str(bench.checkout))
    for label, seconds, note in json.loads(product.must("shell", "-v0", "-c", code)):
        bench.report(label, seconds, "s", note=note)


def fill():
    from django.db import connection
    from django.utils import timezone

    from console.db import bulk
    from console.history import changes
    from console.models.apps import App
    from console.models.clusters import Cluster
    from console.models.findings import Finding
    from console.models.history import Event
    from console.models.mesos import Framework
    from console.models.usage import UsageSample

    start = timezone.now() - timedelta(hours=12)
    cluster = Cluster.objects.create(name="prod", endpoint="http://127.0.0.1:1", paused=True)
    owners = {"cluster": cluster, "framework": Framework.objects.create(cluster=cluster, framework_id="f")}
    well = {"state": "ok", "state_since": start, "available": 3, "minimum": 2}
    apps = App.objects.bulk_create(App(name=f"app-{n}", **owners, **well) for n in range(APPS))
    sizes = dict.fromkeys(("cpus", "used_cpus", "mem", "used_mem"), 1)
    minutes = [start + timedelta(minutes=n) for n in range(720)]
    UsageSample.objects.bulk_create(UsageSample(cluster=cluster, at=at, **sizes) for at in minutes)

    def findings(kind, count, causes=(None,)):
        values = {"kind": kind, "title": kind, "cluster": cluster, "opened_at": start, "message": "Words. " * 30}
        return Finding.objects.bulk_create(
            Finding(key=n, subject=n, subject_id=n, cause=causes[n % len(causes)], **values) for n in range(count)
        )

    nodes = findings("node_not_ready", NODES)
    effects = findings("app_down", APPS, nodes) + findings("route_down", APPS, nodes)

    def log(at, kind, diffs):
        moment = connection.ops.adapt_datetimefield_value(at)
        rows = [(moment, "MODIFIED", kind, pk, "name", json.dumps(diff), "", cluster.pk) for pk, diff in diffs]
        bulk.append(Event, ("at", "type", "kind", "object_id", "name", "changes", "actor", "cluster_id"), rows)

    with changes.writing():
        log(start, "findings", [(each.pk, {"cause_id": [None, each.cause_id]}) for each in effects])
        for step in range(CHANGES_OF_EACH_APP):
            counts, at = [0, 3] if step % 2 else [3, 0], minutes[step * 17 + 1]
            log(at, "apps", [(app.pk, {"available": counts, "running": counts, "nodes": counts}) for app in apps])
            log(at, "tasks", [(n, {}) for n in range(EVENTS // CHANGES_OF_EACH_APP - APPS)])


def measure():
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from console.reports.period.building import build_report
    from console.reports.period.layout import lay_out
    from console.reports.period.markdown import as_markdown
    from console.reports.period.times import read_period

    results = []
    for label, period in {"The whole night": ("12h", ""), "Its first hour": ("12h", "11h")}.items():
        began, worked = time.perf_counter(), time.process_time()
        with CaptureQueriesContext(connection) as queries:
            report = build_report(read_period(*period, UTC), "admin")
        text = as_markdown(lay_out(report, UTC))
        assert (len(report.problems), len(report.apps)) == (NODES, APPS)
        note = f"{time.process_time() - worked:.1f} s of own CPU, {len(queries)} queries, {len(text) // 1000} kB"
        results.append((label, time.perf_counter() - began, note))
    print(json.dumps(results))
