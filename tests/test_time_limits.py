"""Runs of pytest that hang or are killed, each with a test that leaves processes behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.labs.tools import born
from tests.waiting import until

TEST = """
import os, pathlib, subprocess, time
from tests import guard

def start(**options):
    script = "sleep 100 >/dev/null 2>&1 & echo $!"
    return int(subprocess.check_output(script, shell=True, start_new_session=True, **options))

def test_it():
    orphan, spared = start(), start()
    unmarked = subprocess.Popen(["/bin/sleep", "100"], env={{}}, start_new_session=True).pid
    guard.spare(spared)
    pathlib.Path("pids").write_text(f"{{orphan}} {{unmarked}} {{spared}}")
    {}
"""
ENDINGS = {
    "hangs": ("time.sleep(100)", 1),
    "hangs in cleaning up too": ("with subprocess.Popen(['sleep', '100']): time.sleep(100)", -signal.SIGABRT),
    "is killed": ("time.sleep(2.2); os.kill(os.getpid(), 9)", -signal.SIGKILL),
}


def test_this_test_has_a_limit():
    assert signal.getitimer(signal.ITIMER_REAL)[0] > 0


@pytest.mark.long
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_run_ends_and_leaves_only_what_it_was_told_to(tmp_path, ending):
    code, status = ENDINGS[ending]
    (tmp_path / "test_it.py").write_text(TEST.format(code))
    plugins = ["--disable-plugin-autoload", "-p", "timeout", "-p", "tests.fixtures.time_limits"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "--timeout=5"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        timeout=60,
    )
    *left, spared = map(int, (tmp_path / "pids").read_text().split())
    assert done.returncode == status, done.stdout
    until(lambda: [born(pid) for pid in left] == [None, None], 30, "the processes to end")
    assert born(spared)
    os.kill(spared, signal.SIGKILL)
