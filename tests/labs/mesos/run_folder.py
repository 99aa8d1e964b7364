"""A Mesos lab's folder, with its journal and its way to the masters."""

import base64
import contextlib
import http.client
import json
import sys
from pathlib import Path

from tests.labs.process_folder import PROJECT, ProcessFolder


def records(response):
    """RecordIO: a decimal byte count, a newline, then that many bytes of JSON."""
    while size := response.readline().strip():
        yield json.loads(response.read(int(size)))


def _workplace(pid):
    try:
        return Path(f"/proc/{pid}/cwd").readlink()
    except OSError:  # It has just ended.
        return Path()


class RunFolder(ProcessFolder):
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

    def stop_within(self, folder):
        """Stop the executors, and then the tasks, whose sandboxes are in this folder."""
        for kind in ("executor", "task"):
            for path in self.path.glob(f"{kind}-*.pid"):
                if (pid := self.alive(path.stem)) and folder.resolve() in _workplace(pid).parents:
                    self.stop(path.stem)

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
