"""What the benchmarks share: installations, a large simulated world, the yardstick and the report."""

import compileall
import contextlib
import copy
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from providers.simulator.cloud import SimulatedCloud
from providers.simulator.marathon import MarathonSimulator
from providers.simulator.marathon.bulk import adopt_tasks
from providers.simulator.mesos import MesosSimulator
from providers.simulator.mesos.bulk import populate
from tests.labs.servers import Postgres
from tests.product import Product

DATABASES = ("sqlite", "postgresql")
TASKS_PER_APP = 25

# A child's `ru_maxrss` starts from its parent's, so each reads its own peak.
PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024"
YARDSTICK = f"""
import json, sys, time
body = open(sys.argv[1], "rb").read()
wall, cpu = time.perf_counter(), time.process_time()
state = json.loads(body)
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, {PEAK}]))
"""
COMMAND = f"""
import time
from console.cli import main
main()
print([time.process_time(), {PEAK}])
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of that one process: PostgreSQL's and the simulator's share is only in `seconds`."""
    peak_bytes: int


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cost_of(product, *arguments):
    """The cost of one `moorage` command, from the start of its process."""
    # -P, or the working folder's code would win over another version's.
    command, began = [sys.executable, "-P", "-c", COMMAND, *arguments], time.perf_counter()
    done = subprocess.run(command, env=product.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Cost(time.perf_counter() - began, *json.loads(done.stdout.splitlines()[-1]))


class World:
    """A simulated cluster, with its Marathon, and cloud, and an installation that knows them as `main` and `cloud`."""

    def __init__(self, bench, agents, tasks, source=None):
        """`source` is a folder with another version of the code, which the installation then runs."""
        bench.progress(f"Simulating {agents:,} agents and {tasks:,} tasks")
        self.mesos = bench.stack.enter_context(MesosSimulator())
        populate(self.mesos, agents=agents, tasks=tasks, tasks_per_app=TASKS_PER_APP)
        self.marathon = bench.stack.enter_context(MarathonSimulator(self.mesos))
        adopt_tasks(self.marathon)
        self.cloud = bench.stack.enter_context(SimulatedCloud())
        self.cloud.populate(agents, 2 * agents)
        self.bench, self.source = bench, source
        self.install()

    @property
    def knows_apps(self):
        return self.source is None or (self.source / "console" / "workloads").exists()

    def run_by(self, source):
        """The same cluster and cloud, with an installation of another version of the code."""
        other = copy.copy(self)
        other.source = source
        other.install()
        return other

    def install(self):
        """Start again with an installation that has synced only the cloud."""
        self.product = self.bench.installation(
            **{"PYTHONPATH": str(self.source)} if self.source else {"migrated": True}
        )
        settings = self.product.home / "clouds.yaml"
        settings.write_text(self.cloud.clouds_yaml())
        self.product.must("cloud", "add", "cloud", "--config", settings)
        marathon = ("--marathon", self.marathon.url) if self.knows_apps else ()
        self.product.must("cluster", "add", "main", self.mesos.url, "--cloud", "cloud", "--timeout", 600, *marathon)
        self.first_cloud_sync = self.command("sync", "cloud")

    def command(self, *arguments):
        return cost_of(self.product, *arguments)

    def sync(self):
        self.mesos.state_body(compressed=True)  # so that the simulator's work is not timed
        cost = self.command("sync", "main")
        self.bench.progress(f"Synced in {cost.seconds:.1f} s" + (f" with {self.source.name}" if self.source else ""))
        return cost

    def records(self):
        return sorted(self.product.list("syncs", "cluster=main"), key=lambda record: record["id"])

    def measure_yardstick(self):
        """`json.loads` of the state, in a fresh process."""
        path = self.product.home / "state.json"
        path.write_bytes(self.mesos.state_body())
        cost = Cost(*json.loads(subprocess.check_output([sys.executable, "-c", YARDSTICK, path])))
        path.unlink()
        return cost

    @cached_property
    def yardstick(self):
        return median([self.measure_yardstick() for _ in range(3)])


class Bench:
    def __init__(self, database, agents, tasks, against=()):
        self.database, self.agents, self.tasks, self._against = database, agents, tasks, against
        self.checkout = Path(__file__).parents[2]
        self._began = time.monotonic()
        self.stack, self.missed, self._numbers = contextlib.ExitStack(), [], itertools.count()

    def __enter__(self):
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-bench-")))
        self._postgres = self.stack.enter_context(Postgres(fsync="on")) if self.database == "postgresql" else None
        return self

    def __exit__(self, *_):
        self.stack.close()

    def installation(self, **settings):
        """An empty one on this run's database. It is stopped at the end."""
        if self._postgres:
            settings["MOORAGE_DATABASE_URL"] = self._postgres.new_database()
        product = Product(self.folder / f"home-{next(self._numbers)}", **settings)
        self.stack.callback(product.down)
        return product

    def other_sources(self):
        """A folder for each version that `--against` named."""
        folders = [Path(name).resolve() if Path(name).is_dir() else self._checked_out(name) for name in self._against]
        # Or one version would be compiled at each start, where Python is set to write no bytecode.
        for folder, package in itertools.product([*folders, Path.cwd()], ("console", "providers")):
            compileall.compile_dir(folder / package, quiet=1)
        return folders

    def _checked_out(self, commit):
        folder = self.folder / "sources" / commit
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(["git", "archive", commit]), check=True)
        return folder

    def progress(self, text):
        print(f"  [{time.monotonic() - self._began:3.0f} s] {text}", file=sys.stderr, flush=True)

    def report(self, label, value, unit, *, at_most=None, at_least=None, note=""):
        missed = (at_most is not None and value > at_most) or (at_least is not None and value < at_least)
        limit = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}" if at_least else ""
        verdict = f"{'MISSED' if missed else 'ok'}: {limit}" if limit else ""
        print(f"  {label:42}{value:8.3f} {unit:12}{verdict:22}{note}".rstrip(), flush=True)
        self.missed += [label] * missed
