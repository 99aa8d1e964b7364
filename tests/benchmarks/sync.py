"""A cluster's first sync and a re-sync, whole: `moorage sync`, from its start to routes and findings."""

from datetime import datetime
from operator import sub

from providers.simulator.mesos.bulk import replace_tasks
from tests.benchmarks.bench import Cost, World, median

# A shared machine's speed drifts, so the yardstick, the whole and the tenth take turns, and the medians count.
ROUNDS = 3
LARGE_AGENTS = 35_000
FIRST_SYNC_AT_MOST = {"sqlite": 3, "postgresql": 4.5}


def run(bench):
    whole, tenth = World(bench, bench.agents, bench.tasks), World(bench, bench.agents // 10, bench.tasks // 10)
    yardsticks, firsts, resyncs = [], {whole: [], tenth: []}, {whole: [], tenth: []}
    for number in range(ROUNDS):
        for world in (whole, tenth):
            if number:
                world.install()
            firsts[world].append((world.sync(), world.records()[-1]))
        yardsticks.append(whole.measure_yardstick())
    for _ in range(ROUNDS):
        for world in (whole, tenth):
            replace_tasks(world.mesos, 0.01)
            resyncs[world].append((world.sync(), world.records()[-1]))
        yardsticks.append(whole.measure_yardstick())
    assert {record["counts"]["tasks added"] for _, record in firsts[whole]} == {bench.tasks}
    assert {record["counts"]["tasks added"] for _, record in resyncs[whole]} == {round(bench.tasks / 100)}
    assert {route["state"] for route in whole.product.list("routes")} == {"serving"}
    assert {(app["state"], app["wanted"] - app["available"]) for app in whole.product.list("apps")} == {("ok", 0)}
    assert not whole.product.list("tasks", "state=TASK_RUNNING", "not_routed=not_running")

    yardstick, body = median(yardsticks), len(whole.mesos.state_body())
    note = f"{bench.agents:,} agents and {bench.tasks:,} tasks in {body / 1e6:.0f} MB"
    bench.report("Yardstick", yardstick.seconds, "s", note=f"{note}; peak {yardstick.peak_bytes / 1e6:.0f} MB")

    def report_time(label, cost, record=None, at_most=None):
        phases = ", ".join(f"{name} {seconds:.2f}" for name, seconds in record["phases"]) if record else ""
        note = f"{cost.seconds:.2f} s; CPU {cost.cpu_seconds / yardstick.cpu_seconds:.2f} x; {phases}"
        bench.report(label, cost.seconds / yardstick.seconds, "x yardstick", at_most=at_most, note=note.rstrip("; "))

    report_time("First sync", *_middle(firsts[whole]), at_most=FIRST_SYNC_AT_MOST[bench.database])
    start = median([whole.command("list", "clusters") for _ in range(ROUNDS)])
    resync, record = _middle(resyncs[whole])
    report_time("Starting the program", start)
    report_time("Re-sync with 1% replaced, less the start", Cost(*map(sub, resync, start)), record, at_most=0.4)
    report_time("Unchanged re-sync, less the start", Cost(*map(sub, whole.sync(), start)))
    report_time("First sync of the cloud", whole.first_cloud_sync)
    peak, small_peak = (max(cost.peak_bytes for cost, _ in firsts[world] + resyncs[world]) for world in (whole, tenth))
    bench.report("Peak memory of a sync", peak / body, "x the body", at_most=2.4, note=f"{peak / 1e6:.0f} MB")

    # Starting the program costs the same at any size, and would flatter these.
    for label, runs in (("First sync", firsts), ("Re-sync", resyncs)):
        large, small = (_seconds(_middle(runs[world])[1]) for world in (whole, tenth))
        note = f"{small:.2f} s to {large:.2f} s, without starting the program"
        bench.report(f"{label}, from a tenth to the whole", large / small, "x", at_most=12, note=note)
    bench.report("Peak memory, from a tenth to the whole", peak / small_peak, "x", at_most=12)


def run_large(bench):
    """Many more agents for the same tasks. It runs once, and has no targets."""
    world = World(bench, LARGE_AGENTS, bench.tasks)
    first = world.sync()
    replace_tasks(world.mesos, 0.01)
    resync = world.sync()
    costs = {"First sync": first, "Re-sync with 1% of tasks replaced": resync, "Cloud": world.first_cloud_sync}
    for label, cost in costs.items():
        bench.report(label, cost.seconds / world.yardstick.seconds, "x yardstick", note=f"{cost.seconds:.2f} s")
    peak = max(first.peak_bytes, resync.peak_bytes)
    bench.report("Peak memory of a sync", peak / len(world.mesos.state_body()), "x the body")


def _middle(runs):
    """The cost and the record of the run that took the median time."""
    return sorted(runs, key=lambda run: run[0].seconds)[len(runs) // 2]


def _seconds(record):
    return (
        datetime.fromisoformat(record["finished_at"]) - datetime.fromisoformat(record["started_at"])
    ).total_seconds()
