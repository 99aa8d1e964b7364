"""Runs the named parts of the long tests. Each takes under 10 minutes on two idle cores."""

import argparse
import subprocess
import sys
import time

from tests.parts import chosen_parts

SIEGE = "chaos/siege/test_siege.py::test_no_false_result_and_no_second_writer"
API_FUZZ = "console/api/test_schema.py::test_schemathesis_finds_no_500_and_no_breach_of_the_schema"
ON_POSTGRESQL = "production/test_on_postgresql.py::test_the_ordinary_suite_passes_on_postgresql"

# How the names of each part's tests begin, below tests/. The longest beginning that fits decides.
PARTS = {
    "chaos-workers": ["chaos/"],
    **{f"chaos-{world}": [f"{SIEGE}[{world}-"] for world in ("openstack", "rackspace", "mesos", "kubernetes")},
    "fuzz-parsers": ["fuzz/", "providers/"],
    **{f"fuzz-api-{half}": [f"{API_FUZZ}[{half}"] for half in "ab"},
    "month": ["production/test_month.py"],
    "mirror": ["console/mirror/", "console/nodes/"],
    "alerts": ["console/findings/", "console/notifications/", "console/silences/"],
    "repairs": ["console/maintenance/", "console/recovery/", "console/rollouts/", "test_repairs.py"],
    "console": ["console/"],
    "browser-pages": ["browser/"],
    "browser-accessibility": ["browser/test_every_page.py::test_every_page[desktop"],
    "browser-mesos": ["browser/test_on_call_jobs.py"],
    "browser-kubernetes": ["browser/test_on_call_kubernetes.py"],
    "outages": ["production/test_recovery.py"],
    "production": ["production/", "console/backups/"],
    "install": ["test_", "benchmarks/", "labs/", "releases/"],
    "upgrade": ["test_installation.py::test_it_upgrades"],
    **{f"postgresql-{number}": [f"{ON_POSTGRESQL}[slow-{number}]"] for number in range(1, 6)},
    "lab-openstack": [],
    "lab-kubernetes": [],
}
# A lab is slow to start, so the tests that have its fixture make a part, wherever they are.
LABS = {"running_openstack": "lab-openstack", "running_kubernetes": "lab-kubernetes"}
USUAL_MINUTES = 10


def parts_of(name, fixtures=()):
    """The parts that a test belongs to. There should be just one."""
    if labs := [part for fixture, part in LABS.items() if fixture in fixtures]:
        return labs[:1]
    fits = [(len(start), part) for part in PARTS for start in PARTS[part] if name.startswith(f"tests/{start}")]
    return [part for length, part in fits if length == max(fits)[0]]


def parts_named(names):
    return chosen_parts(names, PARTS) or list(PARTS)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.long", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    try:
        parts = parts_named(parser.parse_args().names)
    except ValueError as error:
        parser.error(str(error))
    results = []
    for number, part in enumerate(parts, 1):
        print(f"\n{part} (part {number} of {len(parts)})", flush=True)
        began, options = time.monotonic(), ["-v", "-n", "2", "--dist", "loadgroup", "--durations", "5"]
        status = subprocess.call([sys.executable, "-m", "pytest", "-m", "long", f"--part={part}", *options])
        results.append((part, status, (time.monotonic() - began) / 60))
    print()
    for part, status, minutes in results:
        slow = f", which is over {USUAL_MINUTES}" * (minutes > USUAL_MINUTES)
        print(f"{part:18} {'FAILED' if status else 'passed'} in {minutes:.1f} minutes{slow}")
    sys.exit(any(status for _, status, _ in results))


if __name__ == "__main__":
    main()
