"""A lab's folder of settings, logs and process ids, shared by all of its processes."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.labs.tools import born

PROJECT = Path(__file__).parents[2]


class ProcessFolder:
    def __init__(self, path):
        self.path = Path(path)

    def save(self, name, value):
        (self.path / f"{name}.tmp").write_text(json.dumps(value))
        (self.path / f"{name}.tmp").replace(self.path / name)

    def load(self, name):
        return json.loads((self.path / name).read_text())

    def track(self, name, pid):
        self.save(f"{name}.pid", [pid, born(pid)])

    def alive(self, name):
        pid, since = self.load(f"{name}.pid") if (self.path / f"{name}.pid").exists() else (0, None)
        return pid if since and born(pid) == since else None

    def start(self, name, argv):
        with (self.path / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, cwd=self.path
            )
        self.track(name, process.pid)
        return process

    def stop(self, name):
        if pid := self.alive(name):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            self.wait(f"{name} to end", lambda: not self.alive(name))

    def stop_all(self):
        for _ in range(2):  # the second pass ends anything started during the first
            for path in sorted(self.path.glob("*.pid")):
                self.stop(path.stem)

    def wait(self, what, check, seconds=120):
        deadline = time.monotonic() + seconds
        last_error = None
        while time.monotonic() < deadline:
            try:
                if result := check():
                    return result
            except (OSError, http.client.HTTPException) as error:
                last_error = error
            time.sleep(0.05)
        raise AssertionError(f"gave up waiting for {what}; the lab's logs are in {self.path}") from last_error
