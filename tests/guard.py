"""A process beside each test run, which ends all that the run has started once the run has ended, however that was.

It also ends a run that stays in one test for long after that test's time limit. pytest-timeout interrupts a test only
once, and its cleaning up may hang too.
"""

import contextlib
import functools
import os
import select
import signal
import subprocess
import sys
import time
import uuid

import psutil


@functools.cache
def _started():
    mark = f"TEST_RUN_{uuid.uuid4().hex}"
    command = [sys.executable, "-P", __file__, str(os.getpid()), mark]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True, **quiet)
    os.environ[mark] = "1"
    return process


def allow(seconds):
    """Give the run this long from now."""
    _started().stdin.write(f"allow {seconds}\n".encode())


def spare(pid):
    """Let a process and its children outlive the run."""
    _started().stdin.write(f"spare {pid}\n".encode())


def finish():
    if _started.cache_info().currsize:
        _started().stdin.close()
        _started().wait(60)


class _Guard:
    """It knows a process by a mark in its environment, or by having seen it below the run. Some hide their mark."""

    def __init__(self, pid, mark):
        self.run, self.mark = psutil.Process(pid), mark
        self.seen, self.spared = set(), {psutil.Process()}

    def watch(self):
        deadline, next_look = float("inf"), 0
        with open(0, "rb", buffering=0) as orders:
            while True:
                if select.select([orders], [], [], 1)[0]:
                    if not (words := orders.readline().split()):
                        return
                    if words[0] == b"allow":
                        deadline = time.monotonic() + float(words[1])
                    else:
                        with contextlib.suppress(psutil.Error):
                            self.spared.add(psutil.Process(int(words[1])))
                if time.monotonic() > next_look:
                    self.seen = set(filter(_is_alive, self.seen)) | _with_children([self.run])
                    next_look = time.monotonic() + 1
                if time.monotonic() > deadline:
                    self.run.send_signal(signal.SIGABRT)  # pytest then shows where each thread was
                    return

    def clean_up(self):
        # The first pause is for the labs, which stop their own processes and remove their folders.
        for ending, seconds in ((0, 2), (signal.SIGTERM, 10), (signal.SIGKILL, 2), (signal.SIGKILL, 0)):
            marked = [each for each in psutil.process_iter(["environ"]) if self.mark in (each.info["environ"] or ())]
            self.seen = _with_children([*self.seen - {self.run}, *marked]) - _with_children(self.spared)
            for process in self.seen:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(ending)
            deadline = time.monotonic() + seconds
            while any(map(_is_alive, self.seen)) and time.monotonic() < deadline:
                time.sleep(0.05)
            if not self.seen:
                return


def _is_alive(process):
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _with_children(processes):
    found = set()
    for process in filter(_is_alive, processes):
        with contextlib.suppress(psutil.Error):
            found |= {process, *process.children(recursive=True)}
    return found


if __name__ == "__main__":
    guard = _Guard(int(sys.argv[1]), sys.argv[2])
    try:
        guard.watch()
    finally:
        guard.clean_up()
