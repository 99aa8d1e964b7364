"""How long after real Mesos reports a task's change the database shows it."""

import contextlib
import sqlite3
import statistics
import subprocess
import threading
import time

import psycopg

from providers.errors import ProviderError
from providers.mesos.events import TaskUpdated
from providers.mesos.stream import subscribe
from tests.fixtures.mesos_states import client_for
from tests.labs.mesos.lab import MesosLab
from tests.waiting import until

TASKS = 15


def run(bench):
    product = bench.installation()
    (bench.folder / "lab").mkdir()
    lab = bench.stack.enter_context(MesosLab(bench.folder / "lab", masters=1, agents=2))
    product.must("cluster", "add", "lab", lab.endpoint)
    product.must("sync")
    with streaming(product) as db:
        bench.progress("Following real Mesos")
        reported, stored, done = {}, {}, threading.Event()
        threading.Thread(target=_listen, args=(lab, reported), daemon=True).start()
        threading.Thread(target=_launch_and_kill, args=(lab, done), daemon=True).start()
        deadline = time.monotonic() + 300
        while not (done.is_set() and len(stored) == 2 * TASKS):
            assert time.monotonic() < deadline, f"only {len(stored)} changes were stored"
            query = "SELECT task_id, state FROM console_task WHERE state IN ('TASK_RUNNING', 'TASK_KILLED')"
            for change in db.execute(query).fetchall():
                stored.setdefault(tuple(change), time.monotonic())
            time.sleep(0.002)
    delays = [stored[change] - reported[change] for change in stored]
    note = f"{len(delays)} changes, the slowest in {max(delays):.3f} s; nothing was polling"
    bench.report("From Mesos's event to the row (median)", statistics.median(delays), "s", at_most=1, note=note)


@contextlib.contextmanager
def streaming(product):
    """Runs `moorage stream`, and gives a connection to the database once the cluster is being followed."""
    with subprocess.Popen([product.program, "stream"], env=product.env) as process, _database(product) as db:
        try:
            followed = "SELECT 1 FROM console_cluster WHERE stream_owner != '' AND stream_error = ''"
            until(lambda: db.execute(followed).fetchall(), 120)
            yield db
        finally:
            process.terminate()


def _database(product):
    if url := product.env.get("MOORAGE_DATABASE_URL"):
        return psycopg.connect(url, autocommit=True)
    return contextlib.closing(sqlite3.connect(product.home / "moorage.sqlite3"))


def _listen(lab, reported):
    """A subscriber of our own notes when Mesos says it."""
    client = client_for(lab.endpoint)
    with client.deadline() as deadline, contextlib.suppress(ProviderError):
        for event in subscribe(client, deadline):
            if isinstance(event, TaskUpdated):
                reported.setdefault((event.task_id, event.state), time.monotonic())


def _launch_and_kill(lab, done):
    for task_id in [lab.launch("web") for _ in range(TASKS)]:
        time.sleep(0.1)
        lab.kill_task(task_id)
    done.set()
