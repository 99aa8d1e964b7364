"""One lab's folder of settings, logs and process ids, shared by all of its processes."""

import base64
import contextlib
import http.client
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.labs.tools import born

PROJECT = Path(__file__).parents[3]


def records(response):
    """RecordIO: a decimal byte count, a newline, then that many bytes of JSON."""
    while size := response.readline().strip():
        yield json.loads(response.read(int(size)))


def _workplace(pid):
    try:
        return Path(f"/proc/{pid}/cwd").readlink()
    except OSError:  # It has just ended.
        return Path()


class RunFolder:
    def __init__(self, path):
        self.path = Path(path)

    def save(self, name, value):
        (self.path / f"{name}.tmp").write_text(json.dumps(value))
        (self.path / f"{name}.tmp").replace(self.path / name)

    def load(self, name):
        return json.loads((self.path / name).read_text())

    def note(self, **entry):
        """Add to the journal. One short write to a file opened for appending is never mixed with another's."""
        with (self.path / "journal").open("a") as journal:
            journal.write(json.dumps(entry) + "\n")

    def journal(self):
        path = self.path / "journal"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def child(self, role, *arguments):
        """The command line of one of the lab's own programs."""
        python = ["/usr/bin/env", f"PYTHONPATH={PROJECT}", sys.executable]
        return [*python, "-m", "tests.labs.mesos.child", str(self.path), role, *arguments]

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

    def stop_within(self, folder):
        """Stop the executors, and then the tasks, whose sandboxes are in this folder."""
        for kind in ("executor", "task"):
            for path in self.path.glob(f"{kind}-*.pid"):
                if (pid := self.alive(path.stem)) and folder.resolve() in _workplace(pid).parents:
                    self.stop(path.stem)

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

    def request(self, address, path, body=None, headers=(), timeout=60):
        headers = {"Content-Type": "application/json", "Accept": "application/json", **dict(headers)}
        if login := self.load("config")["login"]:
            headers["Authorization"] = "Basic " + base64.b64encode(":".join(login).encode()).decode()
        connection = http.client.HTTPConnection(address, timeout=timeout)
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        if response.status >= (400 if path.endswith("/redirect") else 300):
            raise OSError(f"{path}: {response.status} {response.read().decode()}")
        return response

    def leader(self):
        for address in self.load("config")["masters"]:
            with contextlib.suppress(OSError):
                return self.request(address, "/master/redirect", timeout=5).headers["Location"].strip("/")
        raise OSError("no leading master")
