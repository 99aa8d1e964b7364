"""Fifty clusters on PostgreSQL and Redis, with two sync workers, of which one is killed in the middle of a sync."""

import time

import psycopg

from providers.simulator.mesos import MesosSimulator
from providers.simulator.mesos.bulk import populate, replace_tasks
from providers.simulator.server import Fault
from tests.labs.servers import Redis
from tests.stack import Stack
from tests.waiting import until

CLUSTERS, AGENTS, TASKS = 50, 20, 400
INTERVALS_BEFORE, INTERVALS_AFTER = 2, 4
INTERVAL = 30
SYNCING = "SELECT COUNT(*) FROM console_cluster WHERE lease_token != ''"
OLDEST = "SELECT EXTRACT(EPOCH FROM MAX(NOW() - last_success))::float FROM console_cluster"


def run(bench):
    redis = bench.stack.enter_context(Redis())
    product = bench.installation(MOORAGE_BROKER_URL=redis.url)
    stack = bench.stack.enter_context(Stack(product))
    stack.add_admin()
    clusters = f"{stack.web().url}/api/v1/clusters/"
    stack.worker("operations", "--pool", "threads")
    doomed, spared = (stack.worker("sync", "--concurrency", "2") for _ in range(2))
    stack.beat()
    bench.progress(f"Adding {CLUSTERS} clusters of {AGENTS} agents and {TASKS} tasks")
    simulators = [bench.stack.enter_context(MesosSimulator()) for _ in range(CLUSTERS)]
    for number, mesos in enumerate(simulators):
        populate(mesos, agents=AGENTS, tasks=TASKS)
        settings = {"endpoint": mesos.url, "interval": INTERVAL, "streaming": False}
        stack.send("POST", clusters, {"name": f"cluster-{number}", **settings})
    db = bench.stack.enter_context(psycopg.connect(product.env["MOORAGE_DATABASE_URL"], autocommit=True))

    def value(query):
        return db.execute(query).fetchone()[0]

    def oldest_during(intervals):
        oldest = 0
        for second in range(intervals * INTERVAL):
            replace_tasks(simulators[second % CLUSTERS], 0.02)
            oldest = max(oldest, value(OLDEST))
            if second % INTERVAL == 0:
                bench.progress(f"The oldest data so far was {oldest:.0f} s old")
            time.sleep(1)
        return oldest / INTERVAL

    until(lambda: value("SELECT COUNT(last_success) FROM console_cluster") == CLUSTERS, 180, "the first syncs")
    bench.report("The oldest data, with two workers", oldest_during(INTERVALS_BEFORE), "intervals", at_most=2)
    # Each worker has two processes, so of three syncs at once the doomed one has at least one.
    for mesos in simulators:
        mesos.leader.faults.append(Fault("/state", delay=1))
    until(lambda: value(SYNCING) >= 3, 2 * INTERVAL, "three syncs at once", interval=0.01)
    stack.kill(doomed)
    for mesos in simulators:
        mesos.leader.faults.clear()
    oldest = oldest_during(INTERVALS_AFTER)
    interrupted = value("SELECT COUNT(*) FROM console_syncrun WHERE error LIKE 'Interrupted%'")
    assert spared.poll() is None
    bench.report("Syncs that died with their worker", interrupted, "", at_least=1)
    bench.report("The oldest data, after one was killed", oldest, "intervals", at_most=2)
