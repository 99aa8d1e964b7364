"""Runs the named parts of the benchmarks, each under a time limit."""

import argparse
import faulthandler
import os
import pkgutil
import platform
import signal
import sys
from contextlib import contextmanager
from typing import NamedTuple

from tests.benchmarks.bench import DATABASES, Bench
from tests.parts import chosen_parts

LIMIT_SECONDS = 570
SECONDS_TO_CLEAN_UP = 25


class Part(NamedTuple):
    function: str
    database: str = "sqlite"


def on_each_database(name, function):
    return {f"{name}-{database}": Part(function, database) for database in DATABASES}


USUAL = {
    **on_each_database("sync", "sync:run"),
    **on_each_database("pages", "pages:run"),
    **on_each_database("crowd", "crowd:run"),
}
PARTS = {
    **USUAL,
    **on_each_database("apps", "apps:run"),
    **on_each_database("history", "history:run"),
    **on_each_database("kubernetes-sync", "kubernetes:run_sync"),
    **on_each_database("kubernetes-watch", "kubernetes:run_watch"),
    **on_each_database("kubernetes-pages", "kubernetes:run_pages"),
    **on_each_database("large", "sync:run_large"),
    **on_each_database("removal", "removal:run"),
    **on_each_database("report", "report:run"),
    **on_each_database("rollout-nodes", "rollout:run_nodes"),
    **on_each_database("rollout-preview", "rollout:run_preview"),
    **on_each_database("stream", "stream:run"),
    **on_each_database("traefik", "traefik:run"),
    "many-clusters": Part("many_clusters:run", "postgresql"),
    "horizon-lab": Part("horizon:set_up_lab"),
    "horizon-servers": Part("horizon:add_servers"),
    "horizon-volumes": Part("horizon:add_volumes"),
    "horizon-lists": Part("horizon:run"),
    **on_each_database("compare-sync", "compare:syncs"),
    **on_each_database("compare-pages", "compare:pages"),
    **on_each_database("compare-crowd", "compare:crowds"),
}


class OutOfTime(BaseException):
    """Not an Exception, so that no retry loop takes it for a passing fault."""


@contextmanager
def time_limit(seconds):
    def interrupt(*_):
        raise OutOfTime

    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(seconds)
    # If cleaning up hangs too, show where, and exit.
    faulthandler.dump_traceback_later(seconds + SECONDS_TO_CLEAN_UP, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        signal.alarm(0)
        faulthandler.cancel_dump_traceback_later()


def parts_named(names):
    return chosen_parts(names, PARTS) or list(USUAL)


def run_part(name, options):
    """Returns what it missed."""
    function, database = PARTS[name]
    each = 30 if name.startswith("kubernetes") else 20
    bench = Bench(database, options.agents, options.tasks or each * options.agents, options.against)
    try:
        with time_limit(options.limit), bench:
            pkgutil.resolve_name(f"tests.benchmarks.{function}")(bench)
    except OutOfTime:
        bench.missed.append(f"its time limit of {options.limit} s")
    bench.progress("Ended")
    return [f"{label} ({name})" for label in bench.missed]


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: the first six")
    parser.add_argument("--agents", type=int, default=5000, help="and as many servers; default: %(default)s")
    parser.add_argument("--tasks", type=int, help="default: 20 for each agent, or 30 pods for each node")
    parser.add_argument("--database", choices=DATABASES, action="append", help="leave out the other's parts")
    parser.add_argument("--limit", type=int, default=LIMIT_SECONDS, help="seconds for each part; default: %(default)s")
    parser.add_argument(
        "--against", action="append", default=[], metavar="COMMIT", help="for the compare parts; a folder will do too"
    )
    options = parser.parse_args(arguments)
    try:
        names = [name for name in parts_named(options.names) if PARTS[name].database in (options.database or DATABASES)]
    except ValueError as error:
        parser.error(str(error))
    if not options.against and any(name.startswith("compare") for name in names):
        parser.error("the compare parts need --against")

    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    missed = []
    for number, name in enumerate(names, 1):
        print(f"\n{name} (part {number} of {len(names)})", flush=True)
        missed += run_part(name, options)
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else None)


if __name__ == "__main__":
    main()
